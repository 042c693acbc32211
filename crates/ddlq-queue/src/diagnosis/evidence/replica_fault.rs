//! What is wrong with a replica of a table, and whether that is what a statement waits for.

use std::sync::Arc;

use ddlq_protocol::Statement;

use super::facts::Facts;
use crate::surroundings::tables::{ReplicaView, TableView};
use crate::{EntryState, Host, ReplicaMutation};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplicaFault {
    /// It is inactive, and nothing shows that its server runs.
    ServerDown,
    /// It is inactive, though its server runs.
    Inactive,
    /// It has not applied the table's schema version, and no mutation is in the way.
    Stale,
    /// Its oldest undone mutation needs only parts that it has yet to fetch.
    Fetch,
    /// Its oldest undone mutation has parts to change that it holds.
    Mutation,
}

impl ReplicaFault {
    pub(crate) fn of(view: &ReplicaView) -> Option<Self> {
        if !view.replica.is_active()? {
            let lives = view.server.as_ref().is_some_and(|server| server.lives == Some(true));
            return Some(if lives { Self::Inactive } else { Self::ServerDown });
        }
        // A schema version waits until the mutation of the one before is done.
        let applied = view.replica.state.metadata_version;
        let is_of_applied_version =
            |undone: &ReplicaMutation| alter_version(undone).is_some_and(|own| Some(own) <= applied);
        if view.replica.is_behind() && !view.undone.iter().any(is_of_applied_version) {
            return Some(Self::Stale);
        }
        let oldest = view.undone.first()?;
        let to_fetch = oldest.parts_to_fetch().len();
        let needs_only_fetches = to_fetch > 0 && oldest.parts_to_do().is_some_and(|all| all.len() == to_fetch);
        Some(if needs_only_fetches { Self::Fetch } else { Self::Mutation })
    }
}

/// The schema version that a mutation belongs to. An UPDATE or a DELETE has none.
fn alter_version(undone: &ReplicaMutation) -> Option<i32> {
    undone.mutation.as_ref()?.alter_version.filter(|version| *version >= 0)
}

/// A replica and its fault.
#[derive(Clone, Copy)]
pub(crate) struct FaultyReplica<'a> {
    pub(crate) table: &'a TableView,
    pub(crate) replica: &'a ReplicaView,
    pub(crate) fault: ReplicaFault,
}

impl<'a> FaultyReplica<'a> {
    /// The fault of `replica`, or that of a peer which lies beneath its wait for a fetch.
    pub(crate) fn deepest(table: &'a TableView, replica: &'a ReplicaView) -> Option<Self> {
        // No finding could be made of one that has never started, so it must not take the place of another.
        replica.server.as_ref().and(replica.name())?;
        let fault = ReplicaFault::of(replica)?;
        let peers = || table.replicas.iter().filter(|peer| peer.replica.name != replica.replica.name);
        let own = Self { table, replica, fault };
        if fault != ReplicaFault::Fetch {
            return Some(own);
        }
        let deeper = if peers().any(ReplicaView::is_active) {
            // The fetch would not help, if a peer that has the parts gets nowhere with the same mutation.
            let is_stuck_too = |peer: &&ReplicaView| {
                ReplicaFault::of(peer) == Some(ReplicaFault::Mutation)
                    && peer.undone[0].id == replica.undone[0].id
                    && peer.advanced_at.is_none()
            };
            peers().filter(is_stuck_too).find_map(|peer| Self::deepest(table, peer))
        } else {
            peers().find_map(|peer| Self::deepest(table, peer))
        };
        deeper.or(Some(own))
    }

    /// What `entry` waits for while it runs on `host`.
    pub(super) fn awaited_by(facts: &Facts<'a>, entry: &EntryState, host: &Host) -> Option<Self> {
        let statement = entry.submission.statement();
        let (table, own) = facts.tables().find(&facts.target(entry)?, host)?;
        let alters = statement.needs_current_replica();
        if alters && let Some(faulty) = Self::deepest(table, own) {
            return Some(faulty);
        }
        // An ALTER that its own replica is done with can only be waiting for the others.
        let is_awaited =
            |peer: &Self| alters || !peer.replica.is_active() && waits_for_every_replica(entry, &statement);
        let peers = table.replicas.iter().filter_map(|peer| Self::deepest(table, peer));
        peers.filter(is_awaited).min_by_key(|peer| peer.replica.is_active())
    }

    /// What makes the table turn `entry` away on `host`, or fail it at each try.
    pub(super) fn refusing(facts: &Facts<'a>, entry: &EntryState, host: &Host) -> Option<Self> {
        let statement = entry.submission.statement();
        let (table, own) = facts.tables().find(&facts.target(entry)?, host)?;
        if !statement.runs_once_per_shard() {
            return None;
        }
        let alters = statement.needs_current_replica();
        if let Some(faulty) = Self::deepest(table, own).filter(|_| alters || !own.is_active()) {
            return Some(faulty);
        }
        let mut inactive = table.replicas.iter().filter(|peer| !peer.is_active());
        inactive.find_map(|peer| Self::deepest(table, peer)).filter(|_| waits_for_every_replica(entry, &statement))
    }

    /// The host that it is on.
    pub(crate) fn host(&self) -> Option<&'a Arc<Host>> {
        Some(self.replica.server.as_ref()?.host())
    }
}

/// Whether one of these settings is 2, in the entry or in the statement's own SETTINGS clause.
fn waits_for_every_replica(entry: &EntryState, statement: &Statement) -> bool {
    const SETTINGS: [&str; 4] =
        ["alter_sync", "replication_alter_partitions_sync", "mutations_sync", "lightweight_deletes_sync"];
    // A DELETE does so unless it is told otherwise.
    let is_delete = statement.kind() == Some(ddlq_protocol::Kind::Delete);
    is_delete
        || SETTINGS
            .iter()
            .any(|name| entry.submission.setting(name) == Some("2") || statement.has_words(&[name, "=", "2"]))
}
