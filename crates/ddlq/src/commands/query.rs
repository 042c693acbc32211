//! `ddlq query`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use datafusion::common::runtime::SpawnedTask;
use ddlq_sql::ClickHouseSql;
use futures::TryStreamExt;

use crate::source::Sources;
use crate::{output, values};
use ddlq_config::text_file;
use ddlq_format::Format;

#[derive(Args)]
pub struct QueryArgs {
    /// One statement, or several with semicolons between them
    #[arg(allow_hyphen_values = true, required_unless_present = "file")]
    sql: Option<String>,
    /// Read the SQL from a file; - is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// A format of ClickHouse's, such as Pretty, Vertical, CSVWithNames, JSONEachRow, Markdown, Native or Parquet
    /// [default: Pretty on a terminal, else TabSeparated]
    #[arg(long)]
    format: Option<Format>,
}

pub async fn run(sources: &Sources, arguments: QueryArgs) -> Result<()> {
    let script = match (arguments.sql, arguments.file) {
        (Some(sql), None) => values::sql(sql)?,
        (None, Some(path)) => text_file::read(&path, "SQL file")?,
        _ => bail!("give the SQL either as an argument or with --file"),
    };
    let statements = ddlq_sql::split_statements(&script);
    if statements.is_empty() {
        bail!("there is no statement in the SQL; check the options' spelling, or try SHOW TABLES");
    }
    let _connecting = connect_while_planning(sources, statements[0]);
    let sql = sources.sql()?;
    for statement in statements {
        print(&sql, statement, arguments.format).await.map_err(|error| locate(error, &script, statement))?;
    }
    Ok(())
}

/// Connecting takes about as long as planning, so it starts first if `statement` is likely to read. A failure is left for
/// the query to meet. Of a fleet it is not yet known which sources are needed.
fn connect_while_planning(sources: &Sources, statement: &str) -> Option<SpawnedTask<()>> {
    let tokens = ddlq_protocol::script::statement_tokens(statement);
    let reads_a_table = tokens.first()?.is_any(&["SELECT", "WITH"]) && tokens.iter().any(|token| token.is("FROM"));
    let store = Arc::clone(sources.only()?.queue.store());
    reads_a_table.then(|| SpawnedTask::spawn(async move { drop(store.session().await) }))
}

/// Says where in `script` the failed statement, which is a slice of it, starts.
pub fn locate(error: anyhow::Error, script: &str, statement: &str) -> anyhow::Error {
    match script[..statement.as_ptr().addr() - script.as_ptr().addr()].matches('\n').count() {
        0 => error,
        lines_before => error.context(format!("in the statement that starts on line {}", lines_before + 1)),
    }
}

/// Runs one statement, and returns its number of rows. Its own FORMAT clause wins over `format`.
pub async fn print(sql: &ClickHouseSql, statement: &str, format: Option<Format>) -> Result<usize> {
    let query = sql.plan(statement).await?;
    let own_format = query.format().map(str::parse).transpose().map_err(|problem: String| anyhow!(problem))?;
    for notice in query.notices() {
        output::say(&format!("note: {notice}"));
    }
    let format = own_format.or(format).unwrap_or_else(output::default_format);
    let mut printer = output::printer_in_zone(format, query.declared_schema().clone(), sql.options().timezone)?;
    let gaps = query.gaps();
    let mut batches = query.execute().await?;
    while let Some(batch) = batches.try_next().await? {
        printer.batch(&batch)?;
        // Lets the shell's Ctrl-C in.
        tokio::task::yield_now().await;
    }
    let rows = printer.finish()?;
    for message in gaps.take_messages() {
        output::warn(&message);
    }
    Ok(rows)
}
