//! `ddlq doctor`.

mod block;
mod fleet;
mod paragraph;
mod picture;
mod report;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use datafusion::arrow::array::RecordBatch;
use ddlq_queue::diagnosis::Verdict;
use report::Report;

use crate::output;
use crate::signals::on_shutdown_signal;
use crate::source::{Source, Sources};
use crate::values::positive_seconds;
use ddlq_format::Format;

pub const COULD_NOT_TELL: u8 = 3;

#[derive(Args)]
pub struct DoctorArgs {
    /// Print the rows of system.ddl_findings in this format instead of the report
    #[arg(long)]
    format: Option<Format>,
    /// Report every finding, however many screens it takes
    #[arg(long)]
    all: bool,
    /// Look again and again, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// The pause between two looks
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = positive_seconds)]
    interval: Duration,
}

pub async fn run(sources: &Sources, arguments: DoctorArgs) -> Result<ExitCode> {
    if !arguments.watch {
        return look(sources, &arguments).await;
    }
    let stop = on_shutdown_signal()?;
    let mut code = ExitCode::from(COULD_NOT_TELL);
    while let Some(result) = stop.run_until_cancelled(look(sources, &arguments)).await {
        code = match result {
            Err(error) if !output::is_closed_pipe(&error) => {
                // The last report must not stay up as if it were current.
                clear_screen(&arguments)?;
                output::report_error(&error);
                ExitCode::from(COULD_NOT_TELL)
            }
            other => other?,
        };
        stop.run_until_cancelled(tokio::time::sleep(arguments.interval)).await;
    }
    Ok(code)
}

fn clear_screen(arguments: &DoctorArgs) -> io::Result<()> {
    if arguments.watch && output::terminal_width().is_some() {
        write!(io::stdout(), "\x1B[H\x1B[2J")?;
    }
    io::stdout().flush()
}

async fn look(sources: &Sources, arguments: &DoctorArgs) -> Result<ExitCode> {
    let verdict = match sources.only() {
        Some(source) => look_at_one(source, arguments).await?,
        None => fleet::look(sources, arguments).await?,
    };
    Ok(ExitCode::from(match verdict {
        Verdict::Healthy => 0,
        Verdict::Warning => 1,
        Verdict::Critical => 2,
        Verdict::CouldNotTell => COULD_NOT_TELL,
    }))
}

async fn look_at_one(source: &Source, arguments: &DoctorArgs) -> Result<Verdict> {
    let options = source.diagnosis_options();
    let (reading, findings) = source.replication().diagnose(&options).await?;
    clear_screen(arguments)?;
    match arguments.format {
        Some(format) => {
            for note in reading.notes() {
                output::say(&format!("note: {}", output::name_flags(note.clone())));
            }
            print_rows(&[ddlq_tables::findings_batch(&findings)?], format, arguments)?;
        }
        None => print(&Report::new(source, &reading, &findings, &options, arguments).render(), arguments)?,
    }
    Ok(Verdict::of(&findings))
}

/// `batches` has at least one.
fn print_rows(batches: &[RecordBatch], format: Format, arguments: &DoctorArgs) -> io::Result<()> {
    let mut printer = output::printer(format, batches[0].schema())?;
    let printed = batches.iter().try_for_each(|batch| printer.batch(batch));
    unless_unread(printed.and_then(|()| printer.finish().map(drop)), arguments)
}

fn print(text: &str, arguments: &DoctorArgs) -> io::Result<()> {
    unless_unread(io::stdout().write_all(text.as_bytes()), arguments)
}

/// A script that reads only the first line still needs the verdict.
fn unless_unread(printed: io::Result<()>, arguments: &DoctorArgs) -> io::Result<()> {
    match printed {
        Err(error) if error.kind() == ErrorKind::BrokenPipe && !arguments.watch => Ok(()),
        other => other,
    }
}
