//! Waiting for entries of the ON CLUSTER queue.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::entry_number;
use tokio::time::Instant;

use super::schema::MarkedEntry;
use super::{Late, WaitError, WaitScope};
use crate::on_cluster::details::Details;
use crate::on_cluster::mending::{LaterRuns, Runs};
use crate::{Effect, EntryId, EntryState, Host, HostProgress, Queue, Status, batches};

/// Far longer than a cleaner needs to delete one entry.
const DELETION_TIME: Duration = Duration::from_secs(3);

pub(super) struct ClusterWait {
    queue: Queue,
    pending: Vec<EntryId>,
    /// Those that must not go. Any other that the cleaner takes is old history.
    needed: HashSet<EntryId>,
    started_at: Instant,
    /// Whether the scope covers any entry, or would but for its lower bound.
    pub(super) has_match: bool,
}

/// The entries of one look, and the later runs that may mend their failures.
struct Look {
    /// Oldest first.
    entries: Vec<Arc<EntryState>>,
    /// By name, for those that have failed somewhere, or that one replica may have run for its shard.
    details: HashMap<String, Details>,
}

impl ClusterWait {
    pub(super) async fn start(queue: Queue, scope: &WaitScope) -> Result<Self, WaitError> {
        let mut names = queue.entry_names().await?;
        if let Some(fault) = queue.gaps_of_copy().pop() {
            return Err(WaitError::Unreadable { entry: "every entry".into(), fault });
        }
        let oldest = names.first().cloned();
        names.retain(|name| scope.has_name(name));
        let (newer, older) = names.into_iter().partition(|name| scope.is_after_bound(name));
        let pending = covered_by(&queue, scope, newer).await?;
        if let Some(first) = pending.first().map(EntryId::name)
            && oldest.as_deref() == Some(first)
            && queue.history().is_none()
        {
            warn_of_earlier_entries(scope, first);
        }
        let has_match =
            !pending.is_empty() || scope.names_something() && !covered_by(&queue, scope, older).await?.is_empty();
        let needed = pending.iter().filter(|_| scope.names_statements()).cloned().collect();
        Ok(Self { queue, pending, needed, started_at: Instant::now(), has_match })
    }

    /// Only a history knows the entries that were cleaned before the wait began.
    pub(super) async fn check_cleaned_entries(&mut self, scope: &WaitScope) -> Result<(), WaitError> {
        if self.queue.history().is_none() {
            return Ok(());
        }
        // Failures count only in a narrowed wait, or one old typo would fail every wait for as long as the history is kept.
        let with_failures = scope.names_statements() || scope.after.is_some();
        let cleaned = self.queue.cleaned_in_scope(|entry| scope.covers(entry), with_failures).await?;
        if let Some(lack) = cleaned.first_unmet {
            return Err(WaitError::Missed { entry: lack.entry.name().into(), host: lack.host });
        }
        if let Some(oldest) = cleaned.oldest_known.filter(|oldest| scope.covers(oldest)) {
            warn_of_earlier_entries(scope, &oldest.name);
        }
        self.has_match |= cleaned.has_any;
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.pending.len()
    }

    pub(super) async fn look(
        &mut self,
        is_last_look: bool,
        marked: &mut Vec<MarkedEntry>,
    ) -> Result<Vec<Late>, WaitError> {
        let Look { entries, mut details } = self.read().await?;
        let present: HashSet<_> =
            entries.iter().filter(|entry| !is_going(entry)).map(|entry| entry.submission.id()).collect();
        if let Some(gone) = self.pending.iter().find(|id| self.needed.contains(id) && !present.contains(id)) {
            return Err(WaitError::Deleted(gone.name().into()));
        }
        let pending: HashSet<_> = self.pending.iter().collect();
        let has_failures = entries.iter().any(|entry| entry.has_failure());
        let mut later_runs = LaterRuns::default();
        let mut no_runs = Runs::default();
        let mut verdicts = Vec::new();
        for entry in entries.iter().rev() {
            let runs = if has_failures { later_runs.of(&entry.submission.statement()) } else { &mut no_runs };
            // A history that is the source shows cleaned entries too. `check_cleaned_entries` judges those.
            if pending.contains(&entry.submission.id()) && entry.cleaning.is_none() {
                verdicts.push((entry, self.late_hosts(entry, details.get(entry.name()), runs, is_last_look)));
            }
            if has_failures {
                runs.add(entry, details.get(entry.name()));
            }
        }

        let mut late = Vec::new();
        let mut still_pending = Vec::new();
        for (entry, hosts) in verdicts.into_iter().rev() {
            let hosts = hosts?;
            if hosts.is_empty() && !is_going(entry) {
                continue;
            }
            if !is_going(entry) {
                self.needed.insert(entry.submission.id());
            }
            still_pending.push(entry.submission.id());
            let directory = self.queue.paths().of(entry.name()).finished();
            late.push(Late { entry: entry.name().into(), hosts, database: None, table: None, directory });
        }
        for entry in entries.iter().filter(|entry| entry.is_finished_everywhere()) {
            marked.extend(details.remove(entry.name()).and_then(|details| MarkedEntry::new(entry, details, None)));
        }
        self.pending = still_pending;
        Ok(late)
    }

    async fn read(&self) -> Result<Look, WaitError> {
        let mut entries = self.queue.entries(self.pending.iter().map(|id| id.name().to_owned()).collect()).await?;
        entries.extend(self.later_runs_of_failures(&entries).await?);
        entries.sort_by(|one, other| one.name().cmp(other.name()));
        let needs_details = |entry: &&EntryState| {
            entry.has_failure() || entry.is_finished_everywhere() && entry.submission.statement().runs_once_per_shard()
        };
        let due: Vec<_> = entries.iter().map(|entry| &**entry).filter(needs_details).collect();
        let names = due.iter().map(|entry| entry.name().to_owned());
        let details = names.zip(self.queue.details(&due).await?).collect();
        Ok(Look { entries, details })
    }

    /// Those that are not among `entries`. They count even if they are outside the scope, or came after the wait began.
    async fn later_runs_of_failures(&self, entries: &[Arc<EntryState>]) -> Result<Vec<Arc<EntryState>>, WaitError> {
        let failed: Vec<_> = entries.iter().filter(|entry| entry.has_failure()).collect();
        let Some(first) = failed.first() else { return Ok(Vec::new()) };
        let gists: HashSet<_> = failed.iter().map(|entry| entry.submission.statement().gist()).collect();
        let known: HashSet<_> = entries.iter().map(|entry| entry.name()).collect();
        let mut names = self.queue.entry_names().await?;
        names.retain(|name| name.as_str() > first.name() && !known.contains(name.as_str()));
        let mut runs = Vec::new();
        for batch in batches(names) {
            let submissions = self.queue.submissions(&batch).await?.into_iter().map(|located| located.submission);
            runs.extend(submissions.filter(|one| gists.contains(&one.statement().gist())).map(|one| one.name.clone()));
        }
        Ok(self.queue.entries(runs).await?)
    }

    /// The hosts on which `entry` has yet to take effect, or why it never will.
    fn late_hosts(
        &self,
        entry: &EntryState,
        details: Option<&Details>,
        runs: &Runs,
        is_last_look: bool,
    ) -> Result<Vec<Arc<Host>>, WaitError> {
        let unreadable = |fault: &str| Err(WaitError::Unreadable { entry: entry.name().into(), fault: fault.into() });
        if is_going(entry) {
            let has_stayed = is_last_look || self.started_at.elapsed() > DELETION_TIME;
            return if has_stayed { unreadable("it is half deleted") } else { Ok(entry.submission.hosts().to_vec()) };
        }
        if let Some(fault) = entry.gap().or(details.and_then(|details| details.gap.as_deref())) {
            return unreadable(fault);
        }
        let has_doubled = runs.has_doubled(entry, details);
        let mut late = Vec::new();
        for progress in &entry.hosts {
            match Effect::of(entry, progress, details) {
                Effect::Unfinished if !progress.is_listed => {}
                Effect::Succeeded | Effect::Replicated { .. } => {}
                Effect::Failed { .. } if runs.has_reached(&progress.host) && !has_doubled => {}
                Effect::Failed { on, mark } => {
                    if is_last_look
                        || !runs.may_yet_mend(&progress.host) && !may_come_from_peer(entry, progress, details)
                    {
                        return Err(WaitError::Failed {
                            entry: entry.name().into(),
                            host: Arc::clone(on),
                            outcome: mark.outcome.clone(),
                        });
                    }
                    late.push(Arc::clone(&progress.host));
                }
                Effect::Unfinished | Effect::Unknown => late.push(Arc::clone(&progress.host)),
            }
        }
        match &entry.submission.fault {
            _ if !entry.submission.hosts().is_empty() => Ok(late),
            Some(fault) => unreadable(fault),
            None => Err(WaitError::NoHosts(entry.name().into())),
        }
    }
}

/// `oldest` is in scope, and no entry before it is known.
fn warn_of_earlier_entries(scope: &WaitScope, oldest: &str) {
    if scope.log_comment.is_some() && entry_number(oldest) > Some(0) {
        tracing::warn!(
            "{oldest} is the oldest entry that is known, so earlier ones with this log_comment may have been cleaned; \
             only a history of that time would show whether they ran"
        );
    }
}

fn is_going(entry: &EntryState) -> bool {
    entry.is_being_removed || entry.hosts.iter().any(|host| host.status() == Status::Removing)
}

/// Whether a replica that has yet to finish may still run it for the failed host's shard.
fn may_come_from_peer(entry: &EntryState, failed: &HostProgress, details: Option<&Details>) -> bool {
    let mut waiting = entry.hosts.iter().filter(|other| other.is_waiting());
    match details.and_then(|details| details.shard_of(&failed.host)) {
        Some(shard) => {
            shard.executed_by.is_none() && !shard.is_out_of_tries() && waiting.any(|other| shard.has(&other.host))
        }
        // A host that lacks the table fails before anything says who its peers are.
        None => failed.is_listed && waiting.next().is_some() && entry.submission.statement().runs_once_per_shard(),
    }
}

/// An entry that cannot be read may be any, so it counts as covered.
async fn covered_by(queue: &Queue, scope: &WaitScope, names: Vec<String>) -> Result<Vec<EntryId>, WaitError> {
    let mut covered = Vec::new();
    for batch in batches(names) {
        for submission in queue.submissions(&batch).await?.into_iter().map(|located| located.submission) {
            if submission.is_hidden || scope.has_cluster(Some(&submission.cluster)) && scope.has_comment_of(&submission)
            {
                covered.push(submission.id());
            }
        }
    }
    Ok(covered)
}
