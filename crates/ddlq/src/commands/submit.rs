//! `ddlq submit`.

use std::cmp::Ordering;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use ddlq_executor::{HostResult, Initiator, OutputMode, SubmitOptions, Submitted};
use ddlq_protocol::script::split_statements;
use ddlq_queue::{WaitError, WaitScope};
use ddlq_sql::Value;

use crate::output::{self, ProgressLine};
use crate::signals::on_shutdown_signal;
use crate::source::Source;
use crate::values;
use ddlq_config::text_file;
use ddlq_format::Format;

#[derive(Args)]
pub struct SubmitArgs {
    /// One statement with an ON CLUSTER clause
    #[arg(required_unless_present = "file")]
    sql: Option<String>,
    /// Run the statements of a file in order, and stop at the first failure; - is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// 0 does not wait, and a negative one waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = 180, allow_negative_numbers = true)]
    timeout: i64,
    /// ClickHouse's distributed_ddl_output_mode: throw, none, null_status_on_timeout, never_throw, throw_only_active,
    /// null_status_on_timeout_only_active or none_only_active
    #[arg(long, value_name = "MODE", default_value = "throw")]
    output_mode: OutputMode,
    /// The database of unqualified names, where the cluster has no default_database
    #[arg(long, default_value = "default")]
    database: String,
    /// The format of the rows [default: Pretty on a terminal, else TabSeparated]
    #[arg(long)]
    format: Option<Format>,
    /// The entry format to write [default: 5 if every host has registered, else as in their newest entry, else 1]
    #[arg(long, value_name = "1-8")]
    entry_format: Option<u64>,
    /// A setting for the workers, such as log_comment=release-7; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = setting)]
    setting: Vec<(String, String)>,
    /// Allow ATTACH and FETCH PARTITION, and in entry format 1 a CREATE TABLE … AS that may split replicas
    #[arg(long)]
    force: bool,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.trim().is_empty() && !name.contains(char::is_control));
    pair.map(|(name, value)| (name.trim().into(), value.into())).ok_or("write NAME=VALUE")
}

pub async fn run(source: &Source, arguments: SubmitArgs) -> Result<()> {
    let mut options = SubmitOptions::default();
    options.timeout = arguments.timeout;
    options.output_mode = arguments.output_mode;
    options.database = arguments.database;
    options.format_version = arguments.entry_format;
    options.settings = arguments.setting;
    options.force = arguments.force;
    let sql = match (arguments.sql, arguments.file) {
        (Some(sql), None) => values::sql(sql)?,
        (None, Some(path)) => {
            let script = text_file::read(&path, "SQL file")?;
            let statements = split_statements(&script);
            if statements.len() > 1 {
                return run_in_order(source, &statements, &options, arguments.format).await;
            }
            script
        }
        _ => bail!("give the statement either as an argument or with --file"),
    };
    print(source, &sql, &options, arguments.format).await.map(drop)
}

/// Every statement is checked before the first is queued.
async fn run_in_order(
    source: &Source,
    statements: &[&str],
    options: &SubmitOptions,
    format: Option<Format>,
) -> Result<()> {
    if options.timeout == 0 || options.output_mode != OutputMode::Throw {
        bail!(
            "to stop at a failure, a file of statements needs every host's answer; leave out --timeout 0 and --output-mode"
        );
    }
    let initiator = Initiator::new(source.queue.clone(), source.topology("submit")?);
    let total = statements.len();
    for (sql, number) in statements.iter().zip(1..) {
        initiator
            .check(sql, options)
            .with_context(|| format!("nothing was submitted, because of statement {number} of {total}"))?;
    }
    let stop = on_shutdown_signal()?;
    for (sql, number) in statements.iter().zip(1..) {
        let masked = source.queue.secrets().statement(sql);
        output::say(&format!("Statement {number} of {total}: {}", masked.lines().next().unwrap_or_default()));
        let result = stop.run_until_cancelled(apply(source, sql, options, format)).await;
        if let Err(error) = result.unwrap_or_else(|| Err(anyhow!("the wait for it was interrupted"))) {
            output::say(&what_was_applied(number, total));
            return Err(error.context(format!("statement {number} of {total} did not succeed")));
        }
    }
    output::say(&format!("All {total} statements were applied on every host."));
    Ok(())
}

/// Submits a statement, and returns once every replica has its change. The hosts' marks alone do not show that.
async fn apply(source: &Source, sql: &str, options: &SubmitOptions, format: Option<Format>) -> Result<()> {
    let mut submitted = submit(source, sql, options).await?;
    match print_results(&mut submitted, format).await {
        Err(error) if !output::is_closed_pipe(&error) => return Err(error),
        _ => {}
    }
    let mut scope = WaitScope::default();
    scope.entry = Some(submitted.entry().into());
    let timeout = u64::try_from(options.timeout).ok().map(Duration::from_secs);
    let mut progress = ProgressLine::start();
    let result = source.replication().wait(&scope, timeout, |state| progress.set(state.to_string())).await;
    drop(progress);
    match result {
        Err(WaitError::TableUnreadable { fault, .. }) => {
            output::warn(&format!("every host has marked it, but whether each replica has it is unknown: {fault}"));
            Ok(())
        }
        other => Ok(other.map(drop)?),
    }
}

fn what_was_applied(failed: usize, total: usize) -> String {
    let range = |first: usize, last: usize| match last.cmp(&first) {
        Ordering::Less => "none".to_owned(),
        Ordering::Equal => format!("statement {first}"),
        Ordering::Greater => format!("statements {first} to {last}"),
    };
    format!(
        "Applied on every host: {}. Not submitted: {}. Statement {failed} may have taken effect on some hosts, or may yet; \
         run ddlq doctor before you submit it again.",
        range(1, failed - 1),
        range(failed + 1, total)
    )
}

/// Submits a statement and prints the hosts' rows. Returns their number.
pub async fn print(source: &Source, sql: &str, options: &SubmitOptions, format: Option<Format>) -> Result<usize> {
    print_results(&mut submit(source, sql, options).await?, format).await
}

async fn submit(source: &Source, sql: &str, options: &SubmitOptions) -> Result<Submitted> {
    let submitted = Initiator::new(source.queue.clone(), source.topology("submit")?).submit(sql, options).await?;
    output::say(&format!("Queued as {}.", submitted.entry()));
    if let Some(risk) = submitted.blocking_risk() {
        output::warn(&format!("{risk}, and every later statement on a host waits until it is done"));
    }
    Ok(submitted)
}

async fn print_results(submitted: &mut Submitted, format: Option<Format>) -> Result<usize> {
    let format = format.unwrap_or_else(output::default_format);
    let is_table = matches!(format, Format::Pretty | Format::PrettyOrVertical);
    let mut printer = output::printer(format, Arc::new(schema()))?;
    let verdict = loop {
        match submitted.next().await {
            Ok(Some(results)) => {
                for result in &results {
                    printer.row(&values(result))?;
                    // A table is drawn at the end, so say meanwhile who has finished.
                    if is_table && result.outcome.is_some() && result.hosts_remaining > 0 {
                        output::say(&format!("{} has finished; {} to go", result.host, result.hosts_remaining));
                    }
                }
                // A closed pipe must not hide a failure that is yet to come.
                let _ = printer.flush();
            }
            other => break other,
        }
    };
    let rows = printer.finish();
    verdict?;
    Ok(rows?)
}

fn schema() -> Schema {
    Schema::new(vec![
        Field::new("host", DataType::Utf8, true),
        Field::new("port", DataType::Int64, true),
        Field::new("status", DataType::Int64, true),
        Field::new("error", DataType::Utf8, true),
        Field::new("num_hosts_remaining", DataType::Int64, true),
        Field::new("num_hosts_active", DataType::Int64, true),
    ])
}

fn values(result: &HostResult) -> [Value<'_>; 6] {
    let outcome = result.outcome.as_ref();
    [
        result.host.name.as_str().into(),
        Value::Int(result.host.port.into()),
        outcome.map_or(Value::Null, |outcome| Value::Int(outcome.code.into())),
        outcome.map_or(Value::Null, |outcome| outcome.message.as_str().into()),
        Value::Int(result.hosts_remaining as i128),
        Value::Int(result.hosts_active as i128),
    ]
}
