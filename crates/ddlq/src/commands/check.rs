//! `ddlq check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::AnsiColor;
use anyhow::{Result, bail};
use clap::Args;
use ddlq_config::text_file;
use ddlq_format::printable;
use ddlq_protocol::script::split_statements;
use ddlq_queue::diagnosis::Outlook;

use super::doctor::COULD_NOT_TELL;
use crate::source::Source;
use crate::{output, values};

#[derive(Args)]
pub struct CheckArgs {
    /// The statements, as they would be submitted
    #[arg(required_unless_present = "file")]
    sql: Option<String>,
    /// Read them from a file; - is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// The database of unqualified names
    #[arg(long, default_value = "default")]
    database: String,
}

pub async fn run(source: &Source, arguments: CheckArgs) -> Result<ExitCode> {
    let script = match (arguments.sql, arguments.file) {
        (Some(sql), None) => values::sql(sql)?,
        (None, Some(path)) => text_file::read(&path, "SQL file")?,
        _ => bail!("give the statements either as an argument or with --file"),
    };
    let statements = split_statements(&script);
    if statements.is_empty() {
        bail!("there is no statement to check; give one with ON CLUSTER, or for a Replicated database");
    }
    let forecasts =
        source.replication().forecast(&statements, &arguments.database, &source.diagnosis_options()).await?;
    let mut lines = Vec::new();
    for forecast in &forecasts {
        let (label, colour) = match forecast.outlook {
            Outlook::Finishes => ("would finish", AnsiColor::Green),
            Outlook::MayBlock => ("may block", AnsiColor::Yellow),
            Outlook::CouldNotTell => ("could not tell", AnsiColor::Magenta),
            Outlook::Stuck => ("would not finish", AnsiColor::Red),
        };
        lines.push(format!("{}: {}", output::paint(label, colour.on_default().bold()), printable(&forecast.statement)));
        lines.extend(
            forecast.reasons.iter().map(|reason| format!("  {}", output::name_flags(printable(reason).into()))),
        );
    }
    let worst = forecasts.iter().map(|forecast| forecast.outlook).max();
    if worst == Some(Outlook::Stuck) {
        lines.push("ddlq doctor names the cause and the remedy.".into());
    }
    output::write_if_read(&(lines.join("\n") + "\n"))?;
    Ok(ExitCode::from(match worst {
        Some(Outlook::Finishes) => 0,
        Some(Outlook::MayBlock) => 1,
        Some(Outlook::Stuck) => 2,
        Some(Outlook::CouldNotTell) | None => COULD_NOT_TELL,
    }))
}
