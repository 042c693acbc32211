//! What an entry asks of one host.

use ddlq_protocol::{Cluster, Entry, HostId, Outcome, Statement, codes, mask};
use ddlq_store::Node;
use tokio_util::sync::CancellationToken;

use super::options::WorkerOptions;
use crate::Task;
use crate::journal::Key;
use crate::outcomes::before_execution;

pub(super) struct Job {
    pub(super) key: Key,
    /// Or why it cannot be run at all.
    pub(super) work: Result<Work, Outcome>,
}

pub(super) struct Work {
    pub(super) task: Task,
    /// This host's shard, if the statement is of a kind that runs once for a shard.
    pub(super) shard: Option<String>,
}

impl Job {
    /// `None` if the entry is not for this host, as far as can be told.
    pub(super) fn new(name: &str, node: &Node, options: &WorkerOptions) -> Option<Self> {
        let (entry, fault) = Entry::salvage(&node.data);
        if entry.hosts.is_empty() && fault.is_some() {
            tracing::warn!("passing over {name}, whose hosts cannot be read");
        }
        if !entry.hosts.contains(&options.host.encode()) {
            return None;
        }
        let key = Key::new(name, node);
        let work = match fault {
            Some(fault) => Err(before_execution(fault.code(), &fault.to_string())),
            None => work(&key, entry, options),
        };
        Some(Self { key, work })
    }

    pub(super) fn shard(&self) -> Option<&str> {
        self.work.as_ref().ok()?.shard.as_deref()
    }
}

/// A statement or a message as the log shows it: masked, short and on one line.
pub(super) fn loggable(text: &str) -> String {
    mask::message(text).chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A task with only what identifies it.
pub(super) fn bare_task(key: &Key, host: &HostId) -> Task {
    let created = key.ctime.map(|ctime| format!("-{ctime:x}")).unwrap_or_default();
    Task {
        entry: key.entry.clone(),
        id: format!("ddlq-{}-{:x}{created}-{host}", key.entry, key.czxid),
        statement: String::new(),
        database: None,
        settings: Vec::new(),
        user: None,
        roles: Vec::new(),
        cancelled: CancellationToken::new(),
    }
}

fn work(key: &Key, entry: Entry, options: &WorkerOptions) -> Result<Work, Outcome> {
    let Ok(sql) = str::from_utf8(&entry.query) else {
        return Err(before_execution(codes::NOT_IMPLEMENTED, "the statement is not UTF-8"));
    };
    let statement = Statement::new(sql);
    let Some(name) = statement.cluster().filter(|_| statement.kind().is_some()) else {
        return Err(before_execution(codes::UNKNOWN_TYPE_OF_QUERY, "this is not an ON CLUSTER statement"));
    };
    let place = match options.topology.clusters.get(name) {
        Some(cluster) => place_in(cluster, &options.host, &statement),
        None => Err("does not exist".into()),
    };
    let Place { shard, database } = place.map_err(|why| {
        let why = format!("in this worker's config, cluster {name} {why}");
        before_execution(codes::INCONSISTENT_CLUSTER_DEFINITION, &why)
    })?;
    let task = Task {
        statement: statement.without_on_cluster(),
        database,
        settings: entry.setting_pairs(),
        user: Some(entry.initiator_user.clone()).filter(|user| !user.is_empty()),
        roles: entry.initiator_roles.clone(),
        ..bare_task(key, &options.host)
    };
    Ok(Work { task, shard: shard.filter(|_| statement.runs_once_per_shard()) })
}

/// Where a host stands in a cluster. In a circular one it stands in several shards, and has neither of these.
struct Place {
    shard: Option<String>,
    database: Option<String>,
}

/// The error continues a sentence about the cluster.
fn place_in(cluster: &Cluster, host: &HostId, statement: &Statement) -> Result<Place, String> {
    let mut places = Vec::new();
    for shard in &cluster.shards {
        for replica in shard.replicas.iter().filter(|replica| replica.host == *host) {
            places.push(Place { shard: Some(shard.directory_name()), database: replica.default_database.clone() });
        }
    }
    if places.len() < 2 {
        return places.pop().ok_or_else(|| format!("does not have {host}"));
    }
    if places[0].database == places[1].database {
        return Err("lists this host twice".into());
    }
    if statement.tables().iter().any(|table| table.database.is_none()) {
        return Err("is circular, so tables need a database".into());
    }
    Ok(Place { shard: None, database: None })
}
