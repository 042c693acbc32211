//! `ddlq wait`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ddlq_queue::{WaitError, WaitScope};

use crate::output::ProgressLine;
use crate::source::Source;
use crate::{output, values};

/// With `--detailed-exit-code`.
pub const COULD_NOT_TELL: u8 = 5;

#[derive(Args)]
pub struct WaitArgs {
    /// Only this entry, by name or number
    #[arg(long, value_parser = values::entry_name)]
    entry: Option<String>,
    /// Only the entries for this cluster or Replicated database
    #[arg(long)]
    cluster: Option<String>,
    /// Only the entries with this log_comment setting
    #[arg(long, value_name = "TEXT")]
    log_comment: Option<String>,
    /// Only the entries after this one, so that an old failure does not count
    #[arg(long, value_name = "ENTRY", value_parser = bound)]
    after: Option<String>,
    /// 0 looks once, and a negative one waits for ever
    #[arg(long, value_name = "SECONDS", default_value_t = 180.0, allow_negative_numbers = true)]
    timeout: f64,
    /// Go by the hosts' marks, and do not wait until each replica of a table has the new schema
    #[arg(long)]
    marks_only: bool,
    /// Instead of 1, exit with 2 if it failed, 3 if time ran out, 4 if nothing matched, 5 if it could not tell
    #[arg(long)]
    pub detailed_exit_code: bool,
}

/// On an empty queue, a script's `max(entry)` prints empty text or `\N`. Both sort before every entry.
fn bound(text: &str) -> Result<String, &'static str> {
    let Ok(name) = values::entry_name(text);
    let is_entry = name.is_empty() || name == "\\N" || ddlq_protocol::is_entry_name(&name);
    is_entry.then_some(name).ok_or("give an entry's name or number, such as query-0000000042 or 42")
}

/// Waits for the entries that are in the queue when it starts.
pub async fn run(source: &Source, arguments: WaitArgs) -> Result<ExitCode> {
    let mut scope = WaitScope::default();
    scope.entry = arguments.entry;
    scope.cluster = arguments.cluster;
    scope.log_comment = arguments.log_comment;
    scope.after = arguments.after;
    scope.marks_only = arguments.marks_only;
    let timeout = Duration::try_from_secs_f64(arguments.timeout).ok();
    let mut progress = ProgressLine::start();
    let result = source.replication().wait(&scope, timeout, |state| progress.set(state.to_string())).await;
    drop(progress);
    match result {
        Ok(total) => {
            output::say(&format!("{total} of {total} entries finished on every host"));
            Ok(ExitCode::SUCCESS)
        }
        Err(error) if arguments.detailed_exit_code => {
            let code = detailed_exit_code(&error);
            output::report_error(&error.into());
            Ok(ExitCode::from(code))
        }
        Err(error) => Err(error.into()),
    }
}

fn detailed_exit_code(error: &WaitError) -> u8 {
    match error {
        WaitError::Failed { .. }
        | WaitError::Abandoned { .. }
        | WaitError::NotReplicated { .. }
        | WaitError::Missed { .. } => 2,
        WaitError::TimedOut(_) => 3,
        WaitError::NothingMatches => 4,
        _ => COULD_NOT_TELL,
    }
}
