//! Which hosts are meant to be alike. Clusters overlap, and each has tables of its own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::compare::SchemaObject;
use crate::diagnosis::Options;
use crate::on_cluster::registry::Presence;
use crate::{Host, HostView, Reading, ServerIdentity, Submission};

/// Indexes into [`Clusters::servers`].
pub(super) type Members = BTreeSet<usize>;

#[derive(Default)]
pub(super) struct Clusters {
    /// Every host of a cluster. Those that have had the least trouble come first, and so win a tie.
    pub(super) servers: Vec<ServerIdentity>,
    /// The ON CLUSTER clusters and the Replicated databases that have several hosts.
    pub(super) all: Vec<Cluster>,
    /// The name of the cluster that the newest entry about each object was for.
    last_named_in: HashMap<SchemaObject, String>,
}

pub(super) struct Cluster {
    name: String,
    /// Whether `name` is that of a Replicated database, and only its tables belong here.
    is_database: bool,
    pub(super) members: Members,
}

impl Clusters {
    pub(super) fn of(reading: &Reading, options: &Options) -> Self {
        let mut clusters = Self::default();
        let mut views: Vec<_> = reading.hosts.iter().filter(|_| reading.database.is_none()).collect();
        views.sort_by_key(|view| view.failed + view.waiting.len());
        let lists = host_lists(reading, options, &views);
        for view in views.iter().filter(|view| lists.values().flatten().any(|host| *host == view.host)) {
            clusters.index_of(&view.host, &view.presence);
        }
        for (name, hosts) in lists {
            let members = hosts.iter().map(|host| clusters.index_of(host, &Presence::default())).collect();
            clusters.all.push(Cluster { name: name.into(), is_database: false, members });
        }
        for log in reading.logs().filter(|log| log.hosts.len() > 1) {
            let Some(name) = log.database_name() else { continue };
            let index_of = |view: &HostView| {
                let server = reading.surroundings.known_hosts.server(&view.host, view.presence.server_uuid.as_deref());
                let host = server
                    .host()
                    .address()
                    .map_or_else(|| Arc::clone(server.host()), |address| Arc::new((&address).into()));
                clusters.index_of(&host, &view.presence)
            };
            let members = log.hosts.iter().map(index_of).collect();
            clusters.all.push(Cluster { name: name.into(), is_database: true, members });
        }
        if reading.database.is_none() {
            for entry in reading.entries.iter().rev() {
                clusters.take_in_older_entry(&entry.submission);
            }
        }
        clusters
    }

    /// Notes which cluster the entry's object is for, unless a newer entry has said so.
    pub(super) fn take_in_older_entry(&mut self, entry: &Submission) {
        let statement = entry.statement();
        let table = statement.tables().into_iter().next().and_then(|name| Some((name.database?, Some(name.name))));
        if let Some((database, table)) = table.or(statement.database().map(|name| (name.name, None))) {
            self.last_named_in.entry(SchemaObject { database, table }).or_insert_with(|| entry.cluster.clone());
        }
    }

    /// Whether there is a choice of which ON CLUSTER cluster an object is for.
    pub(super) fn are_ambiguous(&self) -> bool {
        let lists: BTreeSet<_> = self.all.iter().filter(|one| !one.is_database).map(|one| &one.members).collect();
        lists.len() > 1
    }

    fn index_of(&mut self, host: &Arc<Host>, presence: &Presence) -> usize {
        self.position(host).unwrap_or_else(|| {
            self.servers.push(ServerIdentity::new(host, presence));
            self.servers.len() - 1
        })
    }

    pub(super) fn position(&self, host: &Host) -> Option<usize> {
        self.servers.iter().position(|server| server.host.id == host.id)
    }

    /// The cluster that `object` is known to be for: its Replicated database, or that of the newest entry about it.
    pub(super) fn own_cluster(&self, object: &SchemaObject) -> Option<&Cluster> {
        let in_database =
            |cluster: &&Cluster| cluster.is_database && cluster.name == object.database && object.table.is_some();
        let is_named =
            |cluster: &&Cluster| !cluster.is_database && self.last_named_in.get(object) == Some(&cluster.name);
        self.all.iter().find(in_database).or_else(|| self.all.iter().find(is_named))
    }

    /// The groups of hosts that should all have `object` alike, given that of the `known` hosts the `holders` have it. Each
    /// holder is put with the object's own cluster, or else with the one in which the object is most at home.
    pub(super) fn groups_for(&self, object: &SchemaObject, holders: &Members, known: &Members) -> Vec<Members> {
        let members_of = |cluster: &Cluster| &cluster.members & known;
        let mut groups: Vec<_> = self.own_cluster(object).map(members_of).into_iter().collect();
        for holder in holders {
            if groups.iter().any(|group| group.contains(holder)) {
                continue;
            }
            let candidates = self.all.iter().filter(|cluster| !cluster.is_database && cluster.members.contains(holder));
            let fit = |members: &Members| {
                let lacking = members.difference(holders).count();
                (Reverse(lacking), members.len())
            };
            groups.extend(candidates.map(members_of).max_by_key(fit));
        }
        groups
    }
}

/// The hosts of each cluster that has several, by the config or else by its newest entry. A config also lists other
/// installations' clusters, so one that no entry names counts only if all its hosts have been seen to work here.
fn host_lists<'a>(
    reading: &'a Reading,
    options: &'a Options,
    views: &[&HostView],
) -> BTreeMap<&'a str, Vec<Arc<Host>>> {
    let mut lists = BTreeMap::new();
    if reading.database.is_some() {
        return lists;
    }
    for entry in reading.entries.iter().rev().map(|entry| &entry.submission).filter(|entry| entry.fault.is_none()) {
        lists.entry(entry.cluster.as_str()).or_insert_with(|| entry.hosts().to_vec());
    }
    let works_here = |host: &Arc<Host>| {
        views
            .iter()
            .any(|view| view.host == *host && (view.has_ever_answered() || view.presence.announced_at.is_some()))
    };
    for (name, cluster) in &options.topology.clusters {
        let hosts: BTreeSet<_> = cluster.replicas().map(|replica| Arc::new(Host::from(&replica.host))).collect();
        if lists.contains_key(name.as_str()) || hosts.iter().all(works_here) {
            lists.insert(name, hosts.into_iter().collect());
        }
    }
    lists.retain(|_, hosts| hosts.len() > 1);
    lists
}
