//! `ddlq doctor`.

mod block;
mod paragraph;
mod picture;
mod report;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ddlq_queue::diagnosis::Verdict;
use report::Report;

use crate::output;
use crate::signals::on_shutdown_signal;
use crate::source::Source;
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

pub async fn run(source: &Source, arguments: DoctorArgs) -> Result<ExitCode> {
    if !arguments.watch {
        return look(source, &arguments).await;
    }
    let stop = on_shutdown_signal()?;
    let mut code = ExitCode::from(COULD_NOT_TELL);
    while let Some(result) = stop.run_until_cancelled(look(source, &arguments)).await {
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

fn clear_screen(arguments: &DoctorArgs) -> std::io::Result<()> {
    if arguments.watch && output::terminal_width().is_some() {
        write!(std::io::stdout(), "\x1B[H\x1B[2J")?;
    }
    std::io::stdout().flush()
}

async fn look(source: &Source, arguments: &DoctorArgs) -> Result<ExitCode> {
    let options = source.diagnosis_options();
    let (reading, findings) = source.replication().diagnose(&options).await?;
    clear_screen(arguments)?;
    let printed = match arguments.format {
        Some(format) => {
            for note in reading.notes() {
                output::say(&format!("note: {}", output::name_flags(note.clone())));
            }
            let batch = ddlq_tables::findings_batch(&findings)?;
            let mut printer = output::printer(format, batch.schema());
            printer.batch(&batch).and_then(|()| printer.finish().map(drop))
        }
        None => {
            let report = Report {
                reading: &reading,
                findings: &findings,
                options: &options,
                zone: source.zone,
                is_of_history: source.queue.store().recording().is_some(),
                shows_all: arguments.all,
                shows_running: arguments.watch,
            };
            std::io::stdout().write_all(report.render().as_bytes())
        }
    };
    match printed {
        // A script that reads only the first line still needs the verdict.
        Err(error) if error.kind() == ErrorKind::BrokenPipe && !arguments.watch => {}
        other => other?,
    }
    Ok(ExitCode::from(match Verdict::of(&findings) {
        Verdict::Healthy => 0,
        Verdict::Warning => 1,
        Verdict::Critical => 2,
        Verdict::CouldNotTell => COULD_NOT_TELL,
    }))
}
