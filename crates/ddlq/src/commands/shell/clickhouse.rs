//! The shell in ClickHouse's dialect.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use ddlq_format::Format;
use ddlq_sql::ClickHouseSql;

use super::helper::SqlHelper;
use super::input::Input;
use super::prompt::{Prompt, run_cancellably};
use crate::commands::{query, submit};
use crate::output;
use crate::source::{Source, Sources};

const HELP: &str = "\
End a statement with ; or, for one value per line, with \\G. Tab completes names, and Ctrl-C cancels a query.
  \\d         list the tables
  \\d TABLE   list its columns
  \\q         quit (or Ctrl-D)
Try: SELECT entry, host, status, query FROM system.distributed_ddl_queue WHERE status != 'Finished';";

const DEMO_HELP: &str =
    "The demo's workers are real. Try: CREATE DATABASE test ON CLUSTER pair; and then the same ON CLUSTER main;";
/// Half of the demo's cluster `main` is stuck, so a longer wait would show nothing more.
const DEMO_TIMEOUT_SECONDS: i64 = 2;

pub async fn interact(sources: &Sources) -> Result<()> {
    let demo = demo_in(sources);
    if demo.is_some() {
        output::say(DEMO_HELP);
    }
    let sql = sources.sql()?;
    let mut prompt = Prompt::new("ddlq> ", SqlHelper::new(&sql).await?, "history")?;
    while let Some(line) = prompt.read()? {
        match Input::command(&line).unwrap_or(Input::Sql(line)) {
            Input::Quit => break,
            Input::Help => output::say(HELP),
            Input::Sql(script) => run_cancellably(run_timed(demo.clone(), sql.clone(), script)).await?,
        }
    }
    Ok(())
}

/// Only the demo takes ON CLUSTER statements from the shell.
fn demo_in(sources: &Sources) -> Option<Arc<Source>> {
    sources.only().filter(|source| source.arguments.demo).cloned()
}

async fn run_timed(demo: Option<Arc<Source>>, sql: ClickHouseSql, script: String) -> Result<()> {
    for statement in ddlq_sql::split_statements(&script) {
        let started = Instant::now();
        let rows = execute(demo.as_deref(), &sql, statement, None).await?;
        let noun = if rows == 1 { "row" } else { "rows" };
        output::say(&format!("{rows} {noun} in {:.3} s\n", started.elapsed().as_secs_f64()));
    }
    Ok(())
}

pub async fn run_script(sources: &Sources, script: &str) -> Result<()> {
    let format = match std::env::var("DDLQ_FORMAT") {
        Ok(name) => Some(name.parse().map_err(|problem: String| anyhow!(problem))?),
        Err(_) => None,
    };
    let sql = sources.sql()?;
    for statement in ddlq_sql::split_statements(script) {
        // A closed pipe does not end the script: later statements may be ON CLUSTER, and exit 0 would say that they ran.
        if let Err(error) = execute(demo_in(sources).as_deref(), &sql, statement, format).await
            && !output::is_closed_pipe(&error)
        {
            return Err(query::locate(error, script, statement));
        }
    }
    Ok(())
}

/// Runs one statement of the shell, and returns its number of rows.
async fn execute(demo: Option<&Source>, sql: &ClickHouseSql, statement: &str, format: Option<Format>) -> Result<usize> {
    let scanned = ddlq_protocol::Statement::new(statement);
    if let Some(source) = demo
        && scanned.kind().is_some()
        && scanned.cluster().is_some()
    {
        let mut options = ddlq_executor::SubmitOptions::default();
        options.timeout = DEMO_TIMEOUT_SECONDS;
        return submit::print(source, statement, &options, format).await;
    }
    query::print(sql, statement, format).await
}
