//! Comparing replicated tables by their znodes: each replica with the others, and each shard with the other shards.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ddlq_protocol::Shard;
use ddlq_protocol::replication::{TableName, TablePaths, names};
use ddlq_store::{Expect, Node, path};

use super::clusters::{Clusters, Members};
use super::compare::{HostCopy, SchemaObject};
use super::definition::Definition;
use super::{Difference, MISSING, PRESENT, Thoroughness, UNKNOWN};
use crate::diagnosis::Options;
use crate::replication::handle::text_of;
use crate::surroundings::tables::{ReplicaView, TableView};
use crate::{Gaps, Host, Reading, Replication, Result};

const DIRECTORIES_PER_STEP: usize = 1000;

/// A replica that counts.
struct Replica<'a> {
    view: &'a ReplicaView,
    host: &'a Arc<Host>,
    /// The directory whose `columns` and `metadata` say what it has: its own, or its table's.
    directory: String,
}

/// The roots that are meant to be one table: one for each shard.
struct Table<'a> {
    name: &'a TableName,
    replicas: Vec<Replica<'a>>,
    /// The hosts of clusters that it is on.
    members: Members,
}

/// By directory. The error says why it cannot be read.
type Definitions = HashMap<String, Result<Arc<Definition>, String>>;

impl Replication {
    pub(super) async fn compare_replicas(
        &self,
        reading: &Reading,
        clusters: &Clusters,
        options: &Options,
        thoroughness: Thoroughness,
    ) -> Result<Vec<Difference>> {
        let roots = &reading.surroundings.tables.all;
        let mut samples: Vec<_> = roots.iter().map(|root| root.replicas[0].replica.clone()).collect();
        // What cannot be read there has been noted with the survey, or shows below.
        let quiet = self.clone().with_gaps(Gaps::default());
        quiet.load_creators(&mut samples).await?;
        quiet.gaps().take();
        let uuids: Vec<_> = samples.iter().map(|sample| Some(sample.creator.as_ref()?.table_uuid.as_str())).collect();
        let tables = gather(roots, &uuids, clusters, thoroughness);

        let mut directories = Vec::new();
        for table in
            tables.iter().filter(|table| table.replicas.iter().any(|one| one.directory != table.replicas[0].directory))
        {
            directories.extend(table.replicas.iter().map(|replica| replica.directory.clone()));
        }
        directories.sort_unstable();
        directories.dedup();
        let definitions = self.read_table_definitions(&directories).await?;

        let surveyed = &reading.surroundings.tables;
        let is_complete = surveyed.are_recorded && surveyed.search_gaps.is_empty() && surveyed.unplaced.is_empty();
        let mut differences = Vec::new();
        for table in &tables {
            differences.extend(table.compare(&definitions));
            if is_complete {
                let named_alike = surveyed.roots_of(&table.name.into());
                let lacks_it = |host: &Host| named_alike.iter().all(|root| root.lacks_replica_on(host));
                differences.extend(table.missing_replicas(clusters, options, lacks_it));
            }
        }
        Ok(differences)
    }

    async fn read_table_definitions(&self, directories: &[String]) -> Result<Definitions> {
        let mut definitions = Definitions::new();
        let mut by_text = HashMap::new();
        for directories in directories.chunks(DIRECTORIES_PER_STEP) {
            let paths: Vec<_> = directories
                .iter()
                .flat_map(|directory| [names::COLUMNS, names::METADATA].map(|name| path::join(directory, name)))
                .collect();
            let nodes = self.queue.reader().get_many(&paths, Expect::Present).await?;
            let mut parse = |columns: &Node, metadata: &Node| {
                let parse_anew = || {
                    let masked = |node: &Node| {
                        text_of(&Node {
                            data: self.queue.secrets().znode(&node.data).into_owned().into(),
                            stat: node.stat,
                        })
                    };
                    Arc::new(Definition::of_znodes(&masked(columns), &masked(metadata)))
                };
                Arc::clone(by_text.entry((columns.data.clone(), metadata.data.clone())).or_insert_with(parse_anew))
            };
            for (directory, pair) in directories.iter().zip(nodes.as_chunks::<2>().0) {
                let definition = match pair {
                    [Ok(columns), Ok(metadata)] => Ok(parse(columns, metadata)),
                    [Err(error), _] | [_, Err(error)] => Err(error.to_string()),
                };
                definitions.insert(directory.clone(), definition);
            }
        }
        Ok(definitions)
    }
}

/// Shards share a table's UUID if it was created ON CLUSTER, and that holds through renames, which the znodes do not show.
/// Otherwise they are known by their name.
fn gather<'a>(
    roots: &'a [TableView],
    uuids: &[Option<&str>],
    clusters: &Clusters,
    thoroughness: Thoroughness,
) -> Vec<Table<'a>> {
    let positions: HashMap<_, _> =
        clusters.servers.iter().enumerate().map(|(at, server)| (&server.host.id, at)).collect();
    let mut by_uuid = BTreeMap::<&str, Table>::new();
    for (root, uuid) in roots.iter().zip(uuids) {
        let replicas = replicas_of(root, thoroughness);
        let Some(name) = replicas.iter().find_map(|replica| replica.view.name()) else { continue };
        let members = replicas.iter().filter_map(|replica| positions.get(&replica.host.id).copied()).collect();
        // Outside an Atomic database every table's UUID is all zeros.
        let uuid = uuid.filter(|uuid| uuid.contains(|digit| !matches!(digit, '0' | '-')));
        let table = by_uuid.entry(uuid.unwrap_or(&root.path)).or_insert(Table {
            name,
            replicas: Vec::new(),
            members: Members::new(),
        });
        table.take_in(Table { name, replicas, members });
    }
    let mut by_name = BTreeMap::<&TableName, Vec<Table>>::new();
    for table in by_uuid.into_values() {
        let namesakes = by_name.entry(table.name).or_default();
        match namesakes.iter_mut().find(|namesake| namesake.may_be_other_shards_of(&table, clusters)) {
            Some(namesake) => namesake.take_in(table),
            None => namesakes.push(table),
        }
    }
    by_name.into_values().flatten().collect()
}

/// A replica that is inactive on a live server is most often of a table that was just dropped.
fn replicas_of(root: &TableView, thoroughness: Thoroughness) -> Vec<Replica<'_>> {
    let mut replicas = Vec::new();
    for view in root.replicas.iter().filter(|view| view.is_ours()) {
        let Some(server) = view.server.as_ref().filter(|server| view.is_active() || server.lives != Some(true)) else {
            continue;
        };
        let has_own = thoroughness == Thoroughness::Full || view.replica.is_behind();
        let directory =
            if has_own { TablePaths(&root.path).replica(&view.replica.name) } else { root.path.to_string() };
        replicas.push(Replica { view, host: server.host(), directory });
    }
    replicas
}

impl<'a> Table<'a> {
    fn take_in(&mut self, other: Table<'a>) {
        self.replicas.extend(other.replicas);
        self.members.extend(other.members);
    }

    fn may_be_other_shards_of(&self, other: &Self, clusters: &Clusters) -> bool {
        let shares_host = self.replicas.iter().any(|own| other.replicas.iter().any(|theirs| own.host == theirs.host));
        let has_both = |members: &Members| !members.is_disjoint(&self.members) && !members.is_disjoint(&other.members);
        let is_unplaced = self.members.is_empty() || other.members.is_empty();
        !shares_host
            && (is_unplaced && clusters.all.is_empty() || clusters.all.iter().any(|cluster| has_both(&cluster.members)))
    }

    fn object(&self) -> SchemaObject {
        SchemaObject { database: self.name.database.clone(), table: Some(self.name.table.clone()) }
    }

    fn compare(&self, definitions: &Definitions) -> Vec<Difference> {
        let object = self.object();
        let mut replicas: Vec<_> = self.replicas.iter().collect();
        // In a tie, the one with the most changes is taken to be right.
        replicas.sort_by_key(|replica| {
            (replica.view.replica.is_behind(), std::cmp::Reverse(replica.view.replica.table_state.metadata_version))
        });
        let mut differences = Vec::new();
        let mut copies = Vec::new();
        for replica in replicas {
            match definitions.get(&replica.directory) {
                Some(Ok(definition)) => copies.push(HostCopy { host: replica.host, definition, macros: &[] }),
                Some(Err(why)) => differences.push(object.differs(replica.host, UNKNOWN, "its definition", why)),
                None => {}
            }
        }
        differences.extend(object.compare(&copies));
        differences
    }

    /// A replicated table may be meant for one shard alone. So a host should have it only if an entry about it was for that host,
    /// or the config puts the host in one shard with a replica.
    fn missing_replicas(
        &self,
        clusters: &Clusters,
        options: &Options,
        lacks_it: impl Fn(&Host) -> bool,
    ) -> Vec<Difference> {
        if !self.replicas.iter().any(|replica| replica.view.is_active()) {
            return Vec::new();
        }
        let object = self.object();
        let own_cluster = clusters.own_cluster(&object).filter(|cluster| !cluster.members.is_disjoint(&self.members));
        let is_beside_replica = |host: &Host| {
            let mut shards = options
                .topology
                .clusters
                .values()
                .flat_map(|cluster| &cluster.shards)
                .filter(|shard| shard.replicas.len() > 1 && shard.replicas.iter().any(|replica| host.is(&replica.host)))
                .peekable();
            let has_replica =
                |shard: &Shard| shard.replicas.iter().any(|one| self.replicas.iter().any(|own| own.host.is(&one.host)));
            shards.peek().is_some() && shards.all(has_replica)
        };
        let mut differences = Vec::new();
        for (at, server) in clusters.servers.iter().enumerate().filter(|(at, _)| !self.members.contains(at)) {
            let should_have_it =
                own_cluster.map_or_else(|| is_beside_replica(&server.host), |cluster| cluster.members.contains(&at));
            if should_have_it && !server.is_ddlq_worker && lacks_it(&server.host) {
                differences.push(object.differs(&server.host, "replica", PRESENT, MISSING));
            }
        }
        differences
    }
}
