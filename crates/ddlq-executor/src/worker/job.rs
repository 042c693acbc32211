//! What an entry asks of one host.

use ddlq_protocol::{Entry, HostId, Outcome, Statement, codes};
use ddlq_store::Node;
use tokio_util::sync::CancellationToken;

use super::WorkerOptions;
use crate::Task;
use crate::journal::Key;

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
        let work = fault.map_or_else(|| work(&key, entry, options), |fault| Err((fault.code(), fault.to_string())));
        Some(Self { key, work: work.map_err(|(code, why)| before_execution(code, &why)) })
    }

    pub(super) fn shard(&self) -> Option<&str> {
        self.work.as_ref().ok()?.shard.as_deref()
    }
}

/// A failure in ClickHouse's words for one that came before the statement ran.
pub(crate) fn before_execution(code: i32, why: &str) -> Outcome {
    Outcome::failure(code, format!("An error occurred before execution: {why}"))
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

fn work(key: &Key, entry: Entry, options: &WorkerOptions) -> Result<Work, (i32, String)> {
    let sql =
        str::from_utf8(&entry.query).map_err(|_| (codes::NOT_IMPLEMENTED, "the statement is not UTF-8".to_owned()))?;
    let statement = Statement::new(sql);
    let name = statement.cluster().filter(|_| statement.kind().is_some());
    let name = name.ok_or((codes::UNKNOWN_TYPE_OF_QUERY, "this is not an ON CLUSTER statement".to_owned()))?;
    let inconsistent =
        |why: &str| (codes::INCONSISTENT_CLUSTER_DEFINITION, format!("in this worker's config, cluster {name} {why}"));
    let cluster = options.topology.clusters.get(name).ok_or_else(|| inconsistent("does not exist"))?;
    let is_own = |host: &HostId| *host == options.host;
    let places = cluster.shards.iter().flat_map(|shard| {
        shard.replicas.iter().filter(|replica| is_own(&replica.host)).map(move |replica| (shard, replica))
    });
    let (shard, database) = match &places.collect::<Vec<_>>()[..] {
        [] => return Err(inconsistent(&format!("does not have {}", options.host))),
        [(shard, replica)] => (Some(shard.directory_name()), replica.default_database.clone()),
        [(_, first), (_, second), ..] if first.default_database == second.default_database => {
            return Err(inconsistent("lists this host twice"));
        }
        _ if statement.tables().iter().any(|table| table.database.is_none()) => {
            return Err(inconsistent("is circular, so tables need a database"));
        }
        _ => (None, None),
    };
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
