//! What is known of the replicated tables on a queue's hosts, and finding the one that a statement names.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use ddlq_protocol::replication::TableName;
use ddlq_protocol::{Timestamp, path};

use super::servers::Server;
use crate::{EntryState, Gap, Host, ReplicaMutation, TableReplica};

#[derive(Debug, Default)]
pub(crate) struct Tables {
    pub(crate) all: Vec<TableView>,
    /// Indexes into `all`, by the name without its database.
    by_name: HashMap<String, Vec<usize>>,
    /// What may hide whole tables.
    pub(crate) search_gaps: Vec<Gap>,
    /// Whether the store holds them at all. An old snapshot does not.
    pub(crate) are_recorded: bool,
    /// Those that are left out, though they may be on one of the queue's hosts under a name that cannot be tied to it.
    pub(crate) unplaced: BTreeSet<TableName>,
}

/// One root. Each shard of a table has its own.
#[derive(Debug)]
pub(crate) struct TableView {
    pub(crate) path: Arc<str>,
    /// There is at least one.
    pub(crate) replicas: Vec<ReplicaView>,
    /// When each mutation was made, if an entry that failed or was tried again names the table.
    pub(crate) mutation_times: Vec<Timestamp>,
    /// Why one of its znodes cannot be read.
    pub(crate) gap: Option<String>,
}

#[derive(Debug)]
pub(crate) struct ReplicaView {
    pub(crate) replica: TableReplica,
    /// `None` if it has never started.
    pub(crate) server: Option<Arc<Server>>,
    /// The mutations that it has not done, oldest first.
    pub(crate) undone: Vec<ReplicaMutation>,
    /// When it last finished a part for the oldest of them, if that was within some minutes.
    pub(crate) advanced_at: Option<Timestamp>,
}

impl ReplicaView {
    pub(crate) fn is_on(&self, host: &Host) -> bool {
        self.server.as_ref().is_some_and(|server| server.is(host))
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.is_ours)
    }

    /// Whether its server has signed entries, but cannot be tied to a host that they list.
    pub(crate) fn is_ours_but_unlisted(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.is_ours && server.names.is_empty())
    }

    pub(crate) fn is_active(&self) -> bool {
        self.replica.is_active() == Some(true)
    }

    /// Whether it has not done a mutation that later ALTERs of the table must wait for.
    pub(crate) fn blocks_alters(&self) -> bool {
        let mut mutations = self.undone.iter().filter_map(|undone| undone.mutation.as_ref());
        mutations.any(|mutation| mutation.alter_version.is_some_and(|version| version >= 0))
    }

    pub(crate) fn name(&self) -> Option<&TableName> {
        self.replica.table.as_ref()
    }
}

impl TableView {
    /// Whether it is proven to have no replica on `host`: every replica is known to be on another of the queue's hosts.
    pub(crate) fn lacks_replica_on(&self, host: &Host) -> bool {
        self.replicas.iter().all(|replica| replica.is_ours() && !replica.is_ours_but_unlisted() && !replica.is_on(host))
    }

    pub(crate) fn first_active_host(&self) -> Option<&Arc<Host>> {
        Some(self.replicas.iter().find(|view| view.is_active() && view.is_ours())?.server.as_ref()?.host())
    }

    /// When its schema last changed.
    pub(crate) fn changed_at(&self) -> Option<Timestamp> {
        self.replicas[0].replica.table_state.changed_at
    }

    pub(crate) fn is_amiss(&self) -> bool {
        self.replicas.iter().any(|view| !view.is_active() || view.replica.is_behind() || !view.undone.is_empty())
    }
}

/// A table as a statement names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    /// `None` where each host takes its own default.
    pub(crate) database: Option<String>,
    pub(crate) table: String,
}

impl From<&TableName> for Target {
    fn from(name: &TableName) -> Self {
        Self { database: Some(name.database.clone()), table: name.table.clone() }
    }
}

impl Target {
    /// The table that `entry` acts on. `database` is the Replicated database in whose log it is.
    pub(crate) fn of(entry: &EntryState, database: Option<&str>) -> Option<Self> {
        let name = entry.submission.statement().tables().into_iter().next()?;
        Some(Self { database: database.map(String::from).or(name.database), table: name.name })
    }

    pub(crate) fn is(&self, name: &TableName) -> bool {
        self.table == name.table && self.database.as_ref().is_none_or(|database| *database == name.database)
    }
}

impl Tables {
    pub(crate) fn new(all: Vec<TableView>) -> Self {
        let mut tables = Self { all, are_recorded: true, ..Self::default() };
        tables.index_names();
        tables
    }

    pub(super) fn index_names(&mut self) {
        self.by_name.clear();
        for (index, table) in self.all.iter().enumerate() {
            for name in table.replicas.iter().filter_map(ReplicaView::name) {
                let indexes = self.by_name.entry(name.table.clone()).or_default();
                if indexes.last() != Some(&index) {
                    indexes.push(index);
                }
            }
        }
    }

    /// The roots that have a replica called `target`, on any host.
    pub(crate) fn roots_of(&self, target: &Target) -> Vec<&TableView> {
        let candidates = self.by_name.get(&target.table).into_iter().flatten().map(|&index| &self.all[index]);
        candidates
            .filter(|table| table.replicas.iter().filter_map(ReplicaView::name).any(|name| target.is(name)))
            .collect()
    }

    /// Whether a table called `target` has replicas that may be on the queue's hosts, but cannot be tied to one.
    pub(crate) fn has_untied_replicas(&self, target: &Target) -> bool {
        self.unplaced.iter().any(|name| target.is(name))
            || self.roots_of(target).iter().flat_map(|root| &root.replicas).any(ReplicaView::is_ours_but_unlisted)
    }

    /// The replica of `target` on `host`, with its root. A dropped table of that name lingers, so an active one comes first.
    /// One that was renamed by hand keeps its old name in ZooKeeper, so next comes the one that took the name last.
    pub(crate) fn find(&self, target: &Target, host: &Host) -> Option<(&TableView, &ReplicaView)> {
        let mut found = Vec::new();
        for table in self.by_name.get(&target.table)?.iter().map(|&index| &self.all[index]) {
            let is_it =
                |replica: &&ReplicaView| replica.name().is_some_and(|name| target.is(name)) && replica.is_on(host);
            found.extend(table.replicas.iter().find(is_it).map(|replica| (table, replica)));
        }
        found.into_iter().min_by_key(|(_, view)| (!view.is_active(), Reverse(view.replica.named_at)))
    }

    /// Why something about `target` on these hosts may be unseen.
    pub(crate) fn gap_for(&self, target: &Target, hosts: &[Arc<Host>]) -> Option<String> {
        let found: Vec<_> = hosts.iter().map(|host| self.find(target, host)).collect();
        if let Some(gap) = found.iter().flatten().find_map(|(table, _)| table.gap.clone()) {
            return Some(gap);
        }
        let may_hide_it = |gap: &&Gap| match gap {
            Gap::OutOfReach { object, .. } => object.contains(&target.table) || object.starts_with("any table"),
            _ => true,
        };
        let gap = self.search_gaps.iter().find(may_hide_it).filter(|_| found.iter().any(Option::is_none))?;
        Some(match gap {
            Gap::Unreadable { problem, .. } => problem.clone(),
            other => other.to_string(),
        })
    }

    /// Gives each gap to its table, or else notes that it may hide one. Those in `queue` are not about tables.
    pub(crate) fn take_in(&mut self, gaps: &[Gap], queue: &str) {
        let indexes: HashMap<_, _> =
            self.all.iter().enumerate().map(|(at, table)| (Arc::clone(&table.path), at)).collect();
        for gap in gaps {
            match gap {
                Gap::Unreadable { path, .. } if path::is_within(path, queue) => {}
                Gap::Unreadable { path, problem } => {
                    let mut parents = std::iter::successors(Some(path.as_str()), |path| Some(path::split(path)?.0));
                    let table = parents.find_map(|parent| indexes.get(parent)).map(|&at| &mut self.all[at]);
                    let is_placed =
                        table.as_ref().is_some_and(|table| table.replicas.iter().all(|one| one.server.is_some()));
                    if let Some(table) = table {
                        table.gap.get_or_insert_with(|| problem.clone());
                    }
                    if !is_placed {
                        self.search_gaps.push(gap.clone());
                    }
                }
                Gap::NotRecorded(_) | Gap::TablesNotRecorded(_) | Gap::PartialCopy(_) => self.are_recorded = false,
                Gap::EmptyPlace(_) => {}
                _ => self.search_gaps.push(gap.clone()),
            }
        }
    }
}
