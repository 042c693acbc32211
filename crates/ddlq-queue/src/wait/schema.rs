//! Waiting until each replica of a table has the schema that a finished entry gave it.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ddlq_protocol::Timestamp;
use ddlq_protocol::replication::{TablePaths, names};
use ddlq_store::{Expect, StoreError};

use super::{Late, WaitError};
use crate::error::option_names::SEARCH_PATH;
use crate::on_cluster::details::Details;
use crate::on_cluster::host_view::views;
use crate::surroundings::servers::KnownHosts;
use crate::surroundings::tables::{ReplicaView, TableView, Tables, Target};
use crate::text::some_of;
use crate::{EntryState, Host, HostProgress, QueueError, Replication, ShardState, TableReplica};

/// An entry that every host has marked, and that one replica ran for each shard.
pub(super) struct MarkedEntry {
    entry: Arc<EntryState>,
    details: Details,
    target: Target,
    database: Option<String>,
}

impl MarkedEntry {
    /// `None` if its marks say all there is to know.
    pub(super) fn new(entry: &Arc<EntryState>, details: Details, database: Option<String>) -> Option<Self> {
        let target = Target::of(entry, database.as_deref())?;
        let marked = Self { entry: Arc::clone(entry), details, target, database };
        entry.hosts.iter().any(|host| marked.runner_for(&host.host).is_some()).then_some(marked)
    }

    /// The host that ran it for this one's shard, if it succeeded there.
    fn runner_for(&self, host: &Host) -> Option<&HostProgress> {
        self.runner_of(self.details.shard_of(host)?)
    }

    fn runner_of(&self, shard: &ShardState) -> Option<&HostProgress> {
        self.entry.host(&shard.executed_by.as_ref()?.id).filter(|runner| runner.has_succeeded())
    }

    fn has_idle_replica(&self) -> bool {
        self.entry.hosts.iter().any(|own| self.runner_for(&own.host).is_some_and(|runner| runner.host != own.host))
    }

    /// One for each shard on which it succeeded.
    fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        self.details.shards.iter().filter_map(|shard| {
            let runner = self.runner_of(shard)?;
            Some(Run { host: &runner.host, start: shard.tried_at?, end: runner.mark()?.written_at() })
        })
    }

    /// Whether it ran on a shard whose root is found neither by its table's name nor by the time of its change.
    fn has_unfound_root(&self, tables: &Tables) -> bool {
        let is_unfound = |run: Run| {
            tables.find(&self.target, run.host).is_none()
                && tables.changed_between(run.host, run.start, run.end).is_empty()
        };
        // With a root for each shard, it is only the hosts' names that cannot be tied to them.
        tables.roots_of(&self.target).len() < self.runs().count() && self.runs().any(is_unfound)
    }

    /// Whether no root of its table's name shows its change, as when that table was renamed long ago.
    fn may_have_changed_another_root(&self, tables: &Tables) -> bool {
        let has_left_no_trace = |run: Run| {
            let root = tables.find(&self.target, run.host);
            root.is_none_or(|(root, _)| root.changed_at() < Some(run.start))
        };
        self.entry.submission.statement().changes_schema() && self.runs().any(has_left_no_trace)
    }
}

/// When one replica ran an entry for its shard.
struct Run<'a> {
    host: &'a Host,
    start: Timestamp,
    end: Timestamp,
}

/// A replica that has yet to reach a version.
struct LaggingReplica {
    entry: String,
    database: Option<String>,
    table: String,
    host: Arc<Host>,
    version: i32,
    /// The znodes of its own version and of its tasks.
    version_path: String,
    queue_path: String,
}

pub(super) struct SchemaWait {
    /// Those of one entry stand together.
    lagging: Vec<LaggingReplica>,
}

impl SchemaWait {
    pub(super) async fn start(replication: &Replication, marked: &[MarkedEntry]) -> Result<Self, WaitError> {
        let wanted: HashSet<_> = marked.iter().map(|one| one.target.table.as_str()).collect();
        let mut tables = read_tables(replication, marked, Some(&wanted)).await?;
        if marked.iter().any(|one| one.may_have_changed_another_root(&tables)) {
            tables = read_tables(replication, marked, None).await?;
        }
        let mut lagging = Vec::new();
        let mut unfound = BTreeSet::new();
        let mut seen = HashSet::new();
        for one in marked.iter().filter(|one| seen.insert((&one.database, one.entry.name()))) {
            if let Some(fault) = tables.gap_for(&one.target, one.entry.submission.hosts()) {
                return Err(WaitError::TableUnreadable { entry: one.entry.name().into(), fault });
            }
            refuse_split(&tables, one)?;
            if one.entry.submission.statement().mixes_local_and_replicated_commands() && one.has_idle_replica() {
                tracing::warn!(
                    "{} also has commands that do not replicate, such as MODIFY SETTING, and those reached one replica of \
                     each shard; submit them again by themselves",
                    one.entry.name()
                );
            }
            if one.entry.submission.statement().changes_schema() {
                lagging.extend(lagging_replicas(&tables, one));
                // A Replicated database says where its tables are, so there it can only have been dropped.
                if one.database.is_none() && one.has_idle_replica() && one.has_unfound_root(&tables) {
                    unfound.insert(&one.target.table);
                }
            }
        }
        if !unfound.is_empty() {
            tracing::warn!(
                "a shard of the replicated table {} was not found, so only the marks were checked; unless it has been dropped \
                 or renamed, name a directory above all its shards with {SEARCH_PATH}",
                some_of(unfound)
            );
        }
        Ok(Self { lagging })
    }

    pub(super) async fn look(&mut self, replication: &Replication) -> Result<Vec<Late>, WaitError> {
        let paths: Vec<_> = self.lagging.iter().map(|replica| replica.version_path.clone()).collect();
        let nodes = replication.queue.reader().get_many(&paths, Expect::Present).await.map_err(QueueError::from)?;
        let mut still_lags = Vec::new();
        for (replica, node) in self.lagging.iter().zip(nodes) {
            still_lags.push(match node {
                Ok(node) => replication.number(&replica.version_path, &node) < Some(replica.version),
                // The replica has been dropped.
                Err(StoreError::NoNode(_)) => false,
                Err(error) => {
                    return Err(WaitError::TableUnreadable { entry: replica.entry.clone(), fault: error.to_string() });
                }
            });
        }
        let mut still_lags = still_lags.into_iter();
        self.lagging.retain(|_| still_lags.next() == Some(true));
        let late = |lagging: &[LaggingReplica]| Late {
            entry: lagging[0].entry.clone(),
            hosts: lagging.iter().map(|replica| Arc::clone(&replica.host)).collect(),
            database: lagging[0].database.clone(),
            table: Some(lagging[0].table.clone()),
            directory: lagging[0].queue_path.clone(),
        };
        Ok(self
            .lagging
            .chunk_by(|one, next| one.entry == next.entry && one.database == next.database)
            .map(late)
            .collect())
    }
}

/// The tables of the `wanted` names, or else all, with their replicas placed on the entries' hosts.
async fn read_tables(
    replication: &Replication,
    marked: &[MarkedEntry],
    wanted: Option<&HashSet<&str>>,
) -> Result<Tables, QueueError> {
    let (roots, _) = replication.find_tables_and_databases().await?;
    let mut replicas = replication.table_replicas(&roots.paths).await?;
    replication.load_names(&roots, &mut replicas).await?;
    let is_named = |peers: &&[TableReplica]| {
        let mut names = peers.iter().filter_map(|peer| peer.table.as_ref());
        wanted.is_none_or(|wanted| names.any(|name| wanted.contains(name.table.as_str())))
    };
    let replicas = replicas.chunk_by(TableReplica::shares_table_with).filter(is_named).flatten().cloned().collect();
    let mut all = replication.survey_replicas(replicas).await?;

    let entries: Vec<_> = marked.iter().map(|one| Arc::clone(&one.entry)).collect();
    let mut hosts = views(&entries);
    replication.queue.add_registry(&mut hosts, &mut Vec::new()).await?;
    replication.place_replicas(&mut all, &KnownHosts::of(hosts)).await?;
    let mut tables = Tables::new(all);
    tables.take_in(&replication.gaps().take(), replication.queue.paths().queue());
    Ok(tables)
}

fn refuse_split(tables: &Tables, marked: &MarkedEntry) -> Result<(), WaitError> {
    for progress in marked.entry.hosts.iter().filter(|progress| progress.is_listed) {
        let Some(runner) = marked.runner_for(&progress.host) else { continue };
        let Some((table, _)) = tables.find(&marked.target, &runner.host) else { continue };
        let has_other_root = tables.find(&marked.target, &progress.host).is_some_and(|(_, own)| own.is_active());
        if table.lacks_replica_on(&progress.host) && (has_other_root || progress.failure().is_some()) {
            let (ran_on, host) = (Arc::clone(&runner.host), Arc::clone(&progress.host));
            return Err(WaitError::NotReplicated { entry: marked.entry.name().into(), ran_on, host });
        }
    }
    Ok(())
}

fn lagging_replicas(tables: &Tables, marked: &MarkedEntry) -> Vec<LaggingReplica> {
    let hosts = marked.entry.submission.hosts();
    let found: Option<Vec<_>> = hosts.iter().map(|host| tables.find(&marked.target, host)).collect();
    // If any host's replica goes by a name that cannot be tied to it, every replica of a table of that name counts.
    let mut replicas: Vec<(&TableView, &ReplicaView)> = found.unwrap_or_else(|| {
        let roots = tables.roots_of(&marked.target).into_iter();
        roots.flat_map(|table| table.replicas.iter().map(move |replica| (table, replica))).collect()
    });
    if marked.may_have_changed_another_root(tables) {
        for index in marked.runs().flat_map(|run| tables.changed_between(run.host, run.start, run.end)) {
            let table = &tables.all[index];
            replicas.extend(table.replicas.iter().filter(|view| view.is_ours()).map(|view| (table, view)));
        }
    }
    let last_mark = marked.entry.hosts.iter().filter_map(HostProgress::mark).map(|mark| mark.written_at()).max();
    let if_lagging = |(table, view): (&TableView, &ReplicaView)| {
        // The entry does not say which version it made. One that is newer than all its marks is a later ALTER's.
        let version = view.replica.table_state.metadata_version? - i32::from(table.changed_at() > last_mark);
        let path = |name| TablePaths(&table.path).under_replica(&view.replica.name, name);
        (view.replica.state.metadata_version? < version).then_some(LaggingReplica {
            entry: marked.entry.name().into(),
            database: marked.database.clone(),
            table: view
                .name()
                .filter(|name| marked.target.is(name))
                .map_or_else(|| marked.target.table.clone(), |name| name.quoted()),
            host: view
                .server
                .as_ref()
                .map_or_else(|| Arc::new(Host::from_id(&view.replica.name)), |server| Arc::clone(server.host())),
            version,
            version_path: path(names::METADATA_VERSION),
            queue_path: path(names::QUEUE),
        })
    };
    replicas.into_iter().filter_map(if_lagging).collect()
}
