//! `ddlq wait`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ddlq_queue::WaitScope;

use crate::source::Source;
use crate::{output, values};

#[derive(Args)]
pub struct WaitArgs {
    /// Only this entry, by name or number
    #[arg(long, value_parser = values::entry_name)]
    entry: Option<String>,
    /// Only the entries for this cluster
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
}

/// On an empty queue, a script's `max(entry)` prints empty text or `\N`. Both sort before every entry.
fn bound(text: &str) -> Result<String, &'static str> {
    let Ok(name) = values::entry_name(text);
    let is_entry = name.is_empty() || name == "\\N" || ddlq_protocol::is_entry_name(&name);
    is_entry.then_some(name).ok_or("give an entry's name or number, such as query-0000000042 or 42")
}

/// Waits for the entries that are in the queue when it starts.
pub async fn run(source: &Source, arguments: WaitArgs) -> Result<()> {
    let mut scope = WaitScope::default();
    scope.entry = arguments.entry;
    scope.cluster = arguments.cluster;
    scope.log_comment = arguments.log_comment;
    scope.after = arguments.after;
    let timeout = Duration::try_from_secs_f64(arguments.timeout).ok();
    let mut last_said = String::new();
    let total = source
        .queue
        .wait(&scope, timeout, |progress| {
            let line = progress.to_string();
            if line != last_said {
                output::say(&line);
                last_said = line;
            }
        })
        .await?;
    output::say(&format!("{total} of {total} entries finished on every host"));
    Ok(())
}
