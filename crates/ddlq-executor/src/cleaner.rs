//! Removes old entries.

use std::sync::Arc;

use ddlq_queue::{EntryId, EntryState, Queue, Removal, Retention};
use ddlq_store::{Expect, Session, StoreError};
use futures::{StreamExt, stream};

use crate::Result;

const ENTRIES_AT_ONCE: usize = 8;

/// Removes the entries that are past the limits. It is safe beside other cleaners, ClickHouse's included.
#[derive(Clone, Debug)]
pub struct Cleaner {
    queue: Queue,
    retention: Retention,
    removes_unfinished: bool,
}

/// The entries that are past the limits.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct CleaningPlan {
    /// Those to remove, oldest first.
    pub remove: Vec<Arc<EntryState>>,
    /// Those that stay because a host has yet to finish them.
    pub keep: Vec<Arc<EntryState>>,
}

impl Cleaner {
    /// A cleaner that removes only what every host has finished.
    pub fn new(queue: &Queue, retention: Retention) -> Self {
        Self { queue: queue.uncached(), retention, removes_unfinished: false }
    }

    /// With `true` it behaves as ClickHouse's does: a host that has not run an old entry by then never will.
    pub fn removing_unfinished(self, removes_unfinished: bool) -> Self {
        Self { removes_unfinished, ..self }
    }

    /// Reads what a run would do.
    pub async fn plan(&self) -> Result<CleaningPlan> {
        self.queue.refuse_database_log().await?;
        let names = self.queue.entry_names().await?;
        let now = self.queue.ensemble().now();
        let newest = names.last().cloned().unwrap_or_default();
        let mut plan = CleaningPlan::default();
        for batch in ddlq_queue::batches(names) {
            let mut entries = self.queue.submissions(&batch).await?;
            let read = entries.len();
            entries.retain(|entry| {
                let is_crowded_out =
                    self.retention.entries_left(&entry.submission.name, &newest).is_some_and(|left| left < 0);
                is_crowded_out || self.retention.expires_at(entry.submission.created_at()) < now
            });
            // Entries are in order of age, so the rest are younger still.
            let is_last = entries.is_empty() && read > 0;
            for entry in self.queue.progress(entries).await? {
                if self.may_remove(&entry) {
                    plan.remove.push(entry);
                } else {
                    plan.keep.push(entry);
                }
            }
            if is_last {
                break;
            }
        }
        Ok(plan)
    }

    fn may_remove(&self, entry: &EntryState) -> bool {
        self.removes_unfinished || entry.is_being_removed || entry.is_finished_everywhere()
    }

    /// Removes what `plan` says, unless it has been replaced or is in use. Returns how many entries are gone.
    pub async fn remove(&self, plan: &CleaningPlan) -> Result<usize> {
        self.queue.refuse_database_log().await?;
        let session = self.queue.store().session().await?;
        let removals: Vec<_> = plan.remove.iter().map(|entry| self.remove_one(&*session, entry)).collect();
        let mut removals = stream::iter(removals).buffered(ENTRIES_AT_ONCE);
        let mut removed = 0;
        while let Some(is_gone) = removals.next().await {
            if is_gone? {
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// Whether the entry is gone. It fails only for what would befall the other entries too.
    async fn remove_one(&self, session: &dyn Session, entry: &EntryState) -> Result<bool> {
        let attempt = async {
            match session.get(&self.queue.paths().entry(entry.name())).await? {
                None => Ok(Removal::Removed),
                Some(node) if EntryId::new(entry.name(), &node.stat) == entry.submission.id() => {
                    self.queue.remove_entry(session, entry.name()).await
                }
                Some(_namesake) => Ok(Removal::InUse),
            }
        };
        match attempt.await {
            Ok(removal) => Ok(removal == Removal::Removed),
            Err(error) if error.is_connection_fault() || error == StoreError::ReadOnly => Err(error.into()),
            Err(error) => {
                tracing::warn!("cannot remove {}: {error}", entry.name());
                Ok(false)
            }
        }
    }

    /// Plans and removes, and also drops hosts that have been gone for a day from the registry.
    pub async fn run_once(&self) -> Result<usize> {
        let plan = self.plan().await?;
        if let Some(oldest) = plan.keep.first() {
            let count = plan.keep.len();
            let name = oldest.name();
            tracing::warn!(
                "{count} entries past the queue's limits are kept because a host has not finished them, from {name} \
                 on; run ddlq doctor"
            );
        }
        let removed = self.remove(&plan).await?;
        self.remove_expired_registrations().await?;
        Ok(removed)
    }

    async fn remove_expired_registrations(&self) -> Result<()> {
        let ids = self.queue.registered_ids().await?;
        for (id, registration) in ids.iter().zip(self.queue.registrations(&ids, Expect::Present).await?) {
            if registration.is_expired(self.queue.ensemble().now()) {
                // It fails if the host has come back meanwhile, which is as it should be.
                let _ = self.queue.store().session().await?.delete(&self.queue.paths().registration(id)).await;
            }
        }
        Ok(())
    }
}
