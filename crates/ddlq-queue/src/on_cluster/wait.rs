//! Waiting until entries have finished on every host.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::Outcome;

use crate::text::some_of;
use crate::{Changes, EntryId, EntryState, Host, Pacing, Queue, QueueError, Submission, batches};

/// A look reads every entry that is still pending. The more there are, the longer the ensemble is left alone after it.
const REST_FOR_EACH_ENTRY: Duration = Duration::from_millis(10);

/// Which entries to wait for. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WaitScope {
    /// Only the entry of this name.
    pub entry: Option<String>,
    /// Only those for this cluster.
    pub cluster: Option<String>,
    /// Only those with this `log_comment` setting.
    pub log_comment: Option<String>,
    /// Only those whose names come after this one.
    pub after: Option<String>,
}

impl WaitScope {
    fn covers(&self, submission: &Submission) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| *cluster == submission.cluster)
            && self.log_comment.as_deref().is_none_or(|comment| submission.setting("log_comment") == Some(comment))
    }

    fn names_something(&self) -> bool {
        self.entry.is_some() || self.cluster.is_some() || self.log_comment.is_some()
    }
}

/// How far a wait has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitProgress {
    /// How many entries have finished on every host.
    pub finished: usize,
    /// How many are waited for in all.
    pub total: usize,
    /// The oldest that has not finished.
    pub oldest: String,
    /// The hosts that have yet to finish that one.
    pub late_hosts: Vec<Arc<Host>>,
}

impl fmt::Display for WaitProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { finished, total, oldest, late_hosts } = self;
        write!(f, "{finished} of {total} entries finished; {oldest} waits for {}", some_of(late_hosts))
    }
}

/// Why a wait did not see every entry succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The queue cannot be read.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// The scope names something that no entry has.
    #[error("no entry in the queue matches, so nothing shows that it ran; check the spelling in system.ddl_entries")]
    NothingMatches,
    /// A host reported an error.
    #[error("{entry} failed on {host} with code {}: {}", outcome.code, outcome.message)]
    Failed {
        /// The entry's name.
        entry: String,
        /// The host.
        host: Arc<Host>,
        /// What its mark says.
        outcome: Outcome,
    },
    /// The entry of this name went while it was unfinished.
    #[error("{0} was deleted before every host was seen to finish it; compare the hosts' schemas")]
    Deleted(String),
    /// An entry's hosts or marks cannot be read.
    #[error("cannot tell whether {entry} has finished: {fault}; run ddlq doctor")]
    Unreadable {
        /// The entry's name.
        entry: String,
        /// Why not.
        fault: String,
    },
    /// The entry of this name does not say who is to run it.
    #[error("cannot tell whether {0} has finished, since it lists no hosts; is this a Replicated database's log?")]
    NoHosts(String),
    /// Time ran out at this point.
    #[error("time ran out (code 159): {0}. It goes on in the background; ddlq doctor says why it is slow")]
    TimedOut(WaitProgress),
}

impl Queue {
    /// Waits until the entries that `scope` covers now have succeeded on every host, and returns their number. Without a
    /// `timeout` it waits for ever. If the clock is stopped it looks once.
    pub async fn wait(
        &self,
        scope: &WaitScope,
        timeout: Option<Duration>,
        mut on_progress: impl FnMut(&WaitProgress),
    ) -> Result<usize, WaitError> {
        let timeout = if self.fixed_now().is_some() { Some(Duration::ZERO) } else { timeout };
        let mut changes =
            Changes::new(self.store(), self.paths.queue().into(), Pacing::INTERACTIVE).with_timeout(timeout);
        let mut pending = self.entries_in(scope).await?;
        let total = pending.len();
        // What the cleaner is taking at the first look is history. What it takes later was still unfinished.
        let mut must_all_exist = scope.entry.is_some();
        while let Some(oldest) = pending.first() {
            changes.follow(self.paths.of(oldest.name()).finished());
            let change = changes.next().await;
            let is_last_look = changes.is_past_deadline();
            let unfinished = match change {
                Ok(()) => self.unfinished_among(&pending, must_all_exist).await,
                Err(error) => Err(QueueError::from(error).into()),
            };
            let unfinished = match unfinished {
                Err(WaitError::Queue(QueueError::Store(error))) if error.is_connection_fault() && !is_last_look => {
                    changes.back_off();
                    continue;
                }
                other => other?,
            };
            must_all_exist = true;
            pending = unfinished.iter().map(|entry| entry.submission.id()).collect();
            if let Some(oldest) = unfinished.first() {
                let late = oldest.hosts.iter().filter(|host| host.is_waiting());
                let progress = WaitProgress {
                    finished: total - pending.len(),
                    total,
                    oldest: oldest.name().into(),
                    late_hosts: late.map(|host| Arc::clone(&host.host)).collect(),
                };
                if is_last_look {
                    return Err(WaitError::TimedOut(progress));
                }
                on_progress(&progress);
                let rest = REST_FOR_EACH_ENTRY.saturating_mul(pending.len().try_into().unwrap_or(u32::MAX));
                tokio::time::sleep(rest.min(Pacing::INTERACTIVE.poll_interval)).await;
            }
        }
        Ok(total)
    }

    async fn entries_in(&self, scope: &WaitScope) -> Result<Vec<EntryId>, WaitError> {
        let mut names = self.entry_names().await?;
        if let Some(entry) = &scope.entry {
            names.retain(|name| name == entry);
        }
        let is_newer = |name: &String| scope.after.as_ref().is_none_or(|after| name > after);
        let (newer, older) = names.into_iter().partition(is_newer);
        let entries = self.covered_by(scope, newer).await?;
        // Nothing new is fine, but a scope that never matched is more likely a typo.
        if entries.is_empty() && scope.names_something() && self.covered_by(scope, older).await?.is_empty() {
            return Err(WaitError::NothingMatches);
        }
        Ok(entries)
    }

    async fn covered_by(&self, scope: &WaitScope, names: Vec<String>) -> Result<Vec<EntryId>, QueueError> {
        let mut covered = Vec::new();
        for batch in batches(names) {
            for entry in self.submissions(&batch).await? {
                if scope.covers(&entry.submission) {
                    covered.push(entry.submission.id());
                }
            }
        }
        Ok(covered)
    }

    async fn unfinished_among(&self, ids: &[EntryId], must_all_exist: bool) -> Result<Vec<Arc<EntryState>>, WaitError> {
        let mut entries = self.entries(ids.iter().map(|id| id.name().to_owned()).collect()).await?;
        entries.retain(|entry| !entry.is_being_removed);
        let present: HashSet<_> = entries.iter().map(|entry| entry.submission.id()).collect();
        if must_all_exist && let Some(gone) = ids.iter().find(|id| !present.contains(id)) {
            return Err(WaitError::Deleted(gone.name().into()));
        }
        for entry in &entries {
            check_can_succeed(entry)?;
        }
        entries.retain(|entry| !entry.is_finished_everywhere());
        Ok(entries)
    }
}

fn check_can_succeed(state: &EntryState) -> Result<(), WaitError> {
    let entry = state.name().to_owned();
    for progress in &state.hosts {
        if let Some(mark) = progress.failure() {
            return Err(WaitError::Failed { entry, host: Arc::clone(&progress.host), outcome: mark.outcome.clone() });
        }
    }
    if let Some(fault) = state.fault.clone() {
        return Err(WaitError::Unreadable { entry, fault });
    }
    if state.submission.hosts().is_empty() {
        return Err(match state.submission.fault.clone() {
            Some(fault) => WaitError::Unreadable { entry, fault },
            None => WaitError::NoHosts(entry),
        });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Scene, b_is_behind};

    async fn wait_while(scene: &Scene, meanwhile: impl Future<Output = ()>) -> Result<usize, WaitError> {
        let has_looked = tokio::sync::Notify::new();
        let queue = scene.queue();
        let scope = WaitScope::default();
        let after_first_look = async {
            has_looked.notified().await;
            meanwhile.await;
        };
        tokio::join!(queue.wait(&scope, None, |_| has_looked.notify_one()), after_first_look).0
    }

    #[tokio::test]
    async fn it_ends_with_the_last_mark() {
        let (scene, head) = b_is_behind().await;
        assert_eq!(wait_while(&scene, scene.finish(&head, "b", 0)).await.unwrap(), 2);
    }

    #[tokio::test]
    async fn an_entry_that_fails_or_goes_has_not_succeeded() {
        let (scene, head) = b_is_behind().await;
        assert!(matches!(wait_while(&scene, scene.finish(&head, "b", 60)).await, Err(WaitError::Failed { .. })));
        let (scene, head) = b_is_behind().await;
        assert!(matches!(wait_while(&scene, scene.remove(&head, &["active"])).await, Err(WaitError::Deleted(_))));
    }

    #[tokio::test]
    async fn a_timeout_says_who_is_late() {
        let (scene, _) = b_is_behind().await;
        let error = scene.queue().wait(&WaitScope::default(), Some(Duration::ZERO), |_| {}).await.unwrap_err();
        assert!(error.to_string().contains("1 of 2 entries finished; query-0000000001 waits for b:9000"), "{error}");
    }
}
