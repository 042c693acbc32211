//! The queue, the replicated tables and the Replicated databases as one snapshot.

use std::collections::HashSet;

use ddlq_protocol::replication::{DatabasePaths, RootKind, names};
use ddlq_store::{Coverage, Expect, RecordedSearch};

use super::gaps::{Gap, Gaps};
use super::handle::Replication;
use crate::{Dump, QueueError, Result, batches};

/// Not the whole root, since tables may be kept under it.
const OF_DATABASE: &[&str] =
    &[names::DATABASE_NAME, names::LOGS_TO_KEEP, names::MAX_LOG_PTR, names::METADATA, names::REPLICAS, names::LOG];

impl Replication {
    /// Like [`Queue::dump`](crate::Queue::dump), with all that is read of tables and databases too. If there are any
    /// of those, the queue need not exist.
    pub async fn dump(&self) -> Result<Dump> {
        let own = self.clone().with_gaps(Gaps::default());
        let search = own.search(RootKind::Table).await?;
        let has_roots = !search.tables.is_empty() || !search.databases.is_empty();
        let mut dump = match self.queue.dump().await {
            Err(error @ QueueError::NoQueue { .. }) if has_roots => {
                self.gaps().add(Gap::Recorded(format!("the dump holds no ON CLUSTER queue: {error}")));
                self.queue.dump_subtrees(Vec::new()).await?
            }
            other => other?,
        };
        self.queue.dump_nodes(search.databases.clone(), &mut dump).await?;
        for root in &search.databases {
            let is_recorded = |name: &&&str| **name != names::METADATA || self.queue.store().recording().is_none();
            let children = OF_DATABASE.iter().filter(is_recorded).map(|name| DatabasePaths(root).child(name));
            self.queue.dump_walk(children.collect(), &mut dump).await?;
        }
        for tables in batches(search.tables) {
            own.dump_tables(&tables, &mut dump).await?;
        }

        // The snapshot's reader meets an unreadable znode for itself. Of the other gaps it must be told.
        let mut messages = Vec::new();
        let mut unreadable_paths = Vec::new();
        for gap in own.gaps().take() {
            match gap {
                Gap::Unreadable { path, .. } => unreadable_paths.push(path),
                other => {
                    messages.push(other.to_string());
                    self.gaps().add(other);
                }
            }
        }
        self.add_refusals(&unreadable_paths, &mut dump).await?;
        dump.search = match self.queue.store().coverage() {
            Coverage::Whole => Some(RecordedSearch::new(search.places, messages)),
            Coverage::Searched(search) => Some(search),
            _ => None,
        };
        remove_repeats(&mut dump);
        Ok(dump)
    }

    async fn add_refusals(&self, paths: &[String], dump: &mut Dump) -> Result<()> {
        let reader = self.queue.reader();
        for (path, node) in paths.iter().zip(reader.get_many(paths, Expect::Present).await?) {
            match node {
                // It can be read, so it may have been too large to list.
                Ok(node) => {
                    let listing = reader.list_known(&[(path.clone(), node.stat.num_children)]).await?.remove(0);
                    dump.add_refusal(listing.err());
                }
                Err(error) => dump.add_refusal(Some(error)),
            }
        }
        Ok(())
    }
}

/// The queue may be a database's log, and several steps may have been refused the same znode.
fn remove_repeats(dump: &mut Dump) {
    let mut paths = HashSet::new();
    dump.nodes.retain(|(path, _)| paths.insert(path.clone()));
    let mut errors = HashSet::new();
    dump.unreadable.retain(|error| errors.insert(error.to_string()));
}
