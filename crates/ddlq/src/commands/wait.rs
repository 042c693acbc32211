//! `ddlq wait`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use ddlq_queue::{EntryState, Queue, QueueError, Submission};

use crate::output;
use crate::source::Source;

const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct WaitArgs {
    /// Only this entry, by name or number
    #[arg(long, value_parser = super::entry_name)]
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

/// Empty text is what a script's `max(entry)` gives on an empty queue.
fn bound(text: &str) -> Result<String, &'static str> {
    let Ok(name) = super::entry_name(text);
    let is_entry = name.is_empty() || name == "\\N" || name.starts_with(ddlq_protocol::ENTRY_PREFIX);
    is_entry.then_some(name).ok_or("give an entry's name or number, such as query-0000000042 or 42")
}

impl WaitArgs {
    async fn matches(&self, queue: &Queue, names: Vec<String>) -> Result<Vec<Arc<Submission>>> {
        let mut found = Vec::new();
        for batch in ddlq_queue::batches(names) {
            let submissions = queue.submissions(&batch).await?.into_iter().map(|entry| entry.submission);
            found.extend(submissions.filter(|entry| self.covers(entry)));
        }
        Ok(found)
    }

    fn covers(&self, submission: &Submission) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| *cluster == submission.cluster)
            && self.log_comment.as_deref().is_none_or(|comment| submission.setting("log_comment") == Some(comment))
    }
}

/// Waits for the entries that are in the queue when it starts.
pub async fn run(source: &Source, arguments: WaitArgs) -> Result<()> {
    let (queue, started) = (&source.queue, Instant::now());
    let mut names = queue.entry_names().await?;
    names.retain(|name| arguments.entry.as_ref().is_none_or(|entry| entry == name));
    let (newer, older) = names.into_iter().partition(|name| arguments.after.as_ref().is_none_or(|after| name > after));
    let mut pending = arguments.matches(queue, newer).await?;
    let (total, is_scoped) =
        (pending.len(), arguments.entry.is_some() || arguments.cluster.is_some() || arguments.log_comment.is_some());
    // Nothing new is fine, but a scope that never matched is more likely a typo.
    if total == 0 && is_scoped && arguments.matches(queue, older).await?.is_empty() {
        bail!("no entry in the queue matches, so nothing shows that it ran; check the spelling in system.ddl_entries");
    }
    let (mut pause, mut progress, mut is_first_look) = (Duration::from_millis(20), String::new(), true);
    loop {
        let is_last_look =
            queue.fixed_now().is_some() || (0.0..=started.elapsed().as_secs_f64()).contains(&arguments.timeout);
        let mut states = match queue.entries(pending.iter().map(|entry| entry.name.clone()).collect()).await {
            Err(QueueError::Store(error)) if error.is_connection_fault() && !is_last_look => {
                tokio::time::sleep(LONGEST_PAUSE).await;
                continue;
            }
            other => other?,
        };
        // What the cleaner is taking at the first look is history. What it takes later was still unfinished.
        states.retain(|state| !state.is_being_removed);
        let is_gone = |entry: &&Arc<Submission>| !states.iter().any(|state| state.submission.is_same_entry(entry));
        if let Some(gone) = pending.iter().find(is_gone).filter(|_| !is_first_look || arguments.entry.is_some()) {
            bail!("{} was deleted before every host was seen to finish it; compare the hosts' schemas", gone.name);
        }
        states.iter().try_for_each(|state| check(state))?;
        states.retain(|state| !state.is_finished_everywhere());
        let Some(oldest) = states.first() else {
            output::say(&format!("{total} of {total} entries finished on every host"));
            return Ok(());
        };
        let late: Vec<_> =
            oldest.hosts.iter().filter(|host| host.is_waiting()).map(|host| host.host.to_string()).collect();
        let more = if late.len() > 3 { format!(" and {} more", late.len() - 3) } else { String::new() };
        let now = format!(
            "{} of {total} entries finished; {} waits for {}{more}",
            total - states.len(),
            oldest.name(),
            late[..late.len().min(3)].join(", ")
        );
        if is_last_look {
            bail!("time ran out (code 159): {now}. It goes on in the background; ddlq doctor says why it is slow");
        }
        if now != progress {
            output::say(&now);
        }
        (pending, progress, is_first_look) =
            (states.iter().map(|state| state.submission.clone()).collect(), now, false);
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

fn check(entry: &EntryState) -> Result<()> {
    if let Some((host, mark)) = entry.hosts.iter().find_map(|host| Some((&host.host, host.failure()?))) {
        bail!("{} failed on {host} with code {}: {}", entry.name(), mark.outcome.code, mark.outcome.message);
    }
    match entry.fault.as_ref().or(entry.submission.fault.as_ref().filter(|_| entry.submission.hosts().is_empty())) {
        Some(fault) => bail!("cannot tell whether {} has finished: {fault}; run ddlq doctor", entry.name()),
        None if entry.submission.hosts().is_empty() => bail!(
            "cannot tell whether {} has finished, since it lists no hosts; is this a Replicated database's log?",
            entry.name()
        ),
        None => Ok(()),
    }
}
