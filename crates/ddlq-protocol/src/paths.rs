//! Where the queue's znodes are. No other file spells their names.
//!
//! ```text
//! <queue>/query-0000000042            the entry
//!     active/<host>                   ephemeral, while the host runs it
//!     finished/<host>                 the host's mark: how the statement ended there
//!     kill/<host>                     left by `ddlq kill`
//!     acked/<host>, acked/all         left by `ddlq ack`
//!     shards/<shard>/                 only where one replica runs the statement for its shard
//!         lock, tries_to_execute, attempt, executed
//! <queue>_ddlq/acked/<host>@<entry>   left by `ddlq ack` for an entry that is gone
//! <queue>_ddlq/replayed/<host>/       left by `ddlq replay`
//!     <id>, <id>@<host>               before it sends an entry's statement, and once that has succeeded on this host
//! <registry>/<host>/active            ephemeral, while the host's worker lives
//! ```

use crate::path;
use znode_names::{
    ACKED, ACTIVE, ATTEMPT, COMMITTED, EXECUTED, FINISHED, KILL, LOCK, MAX_LOG_PTR, REPLAYED, SHARDS, TRIES,
};

/// The fixed names of znodes, for code that reads a listing. To build a path, use [`QueuePaths`].
pub mod znode_names {
    /// An entry's directory of the hosts that are running it. In the registry, a host's liveness marker.
    pub const ACTIVE: &str = "active";
    /// An entry's directory of marks.
    pub const FINISHED: &str = "finished";
    /// An entry's directory of the hosts that are asked to stop. Only ddlq uses it.
    pub const KILL: &str = "kill";
    /// An entry's directory of the hosts whose failure has been dealt with. Only ddlq uses it.
    pub const ACKED: &str = "acked";
    /// In that directory, stands for every host.
    pub const ALL_HOSTS: &str = "all";
    /// Beside the queue, the directory of what `ddlq replay` has run.
    pub const REPLAYED: &str = "replayed";
    /// What a ddlq worker puts in its node in the registry. ClickHouse leaves that empty.
    pub const DDLQ_WORKER: &str = "ddlq";
    /// An entry's directory of shards.
    pub const SHARDS: &str = "shards";
    /// Under a shard, names the replica that may run the statement now.
    pub const LOCK: &str = "lock";
    /// Under a shard, counts the attempts.
    pub const TRIES: &str = "tries_to_execute";
    /// Under a shard, names the worker that made the last attempt. Only ddlq uses it.
    pub const ATTEMPT: &str = "attempt";
    /// Under a shard, names the replica that ran the statement.
    pub const EXECUTED: &str = "executed";
    /// What a queue's own node is usually called.
    pub const QUEUE: &str = "ddl";
    /// The usual name of the registry, and that of a table's or database's directory of replicas.
    pub const REPLICAS: &str = "replicas";
    /// A Replicated database's directory of entries.
    pub const DATABASE_LOG: &str = "log";
    /// Beside a Replicated database's log, the number of its newest entry.
    pub const MAX_LOG_PTR: &str = "max_log_ptr";
    /// Under an entry of a Replicated database's log.
    pub const COMMITTED: &str = "committed";
}

/// What every entry's name starts with. Workers and cleaners ignore other children of the queue.
pub const ENTRY_PREFIX: &str = "query-";

/// Whether this child of the queue is an entry.
pub fn is_entry_name(name: &str) -> bool {
    name.starts_with(ENTRY_PREFIX)
}

/// The name of the entry with this sequence number.
pub fn entry_name(number: u64) -> String {
    format!("{ENTRY_PREFIX}{number:010}")
}

/// The sequence number in an entry's name.
pub fn entry_number(name: &str) -> Option<u64> {
    name.strip_prefix(ENTRY_PREFIX)?.parse().ok()
}

/// Which cleaned entries an acknowledgement in [`QueuePaths::late_acks`] is for, beside the one that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AckScope {
    /// No other.
    Only,
    /// All before it, known or not.
    AndEarlier,
    /// All from this earlier one on. A replay has judged them, and run those that were needed.
    JudgedFrom(String),
}

/// The name of such an acknowledgement. `host_id` may be [`znode_names::ALL_HOSTS`].
pub fn late_ack_name(host_id: &str, entry: &str, scope: &AckScope) -> String {
    match scope {
        AckScope::Only => format!("{host_id}@{entry}@only"),
        AckScope::AndEarlier => format!("{host_id}@{entry}"),
        AckScope::JudgedFrom(first) => format!("{host_id}@{entry}@{first}"),
    }
}

/// The host id, the entry and the scope in such a name.
pub fn split_late_ack_name(name: &str) -> Option<(&str, &str, AckScope)> {
    let (host_id, rest) = name.split_once('@')?;
    Some(match rest.split_once('@') {
        Some((entry, "only")) => (host_id, entry, AckScope::Only),
        Some((entry, first)) => (host_id, entry, AckScope::JudgedFrom(first.into())),
        None => (host_id, rest, AckScope::AndEarlier),
    })
}

/// The two roots: the queue, and the registry in which workers announce themselves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueuePaths {
    queue: String,
    replicas: String,
}

impl Default for QueuePaths {
    fn default() -> Self {
        Self::new("/clickhouse/task_queue/ddl", "/clickhouse/task_queue/replicas")
    }
}

impl QueuePaths {
    /// Missing, doubled and trailing slashes are put right.
    pub fn new(queue: &str, replicas: &str) -> Self {
        Self { queue: path::normalize(queue), replicas: path::normalize(replicas) }
    }

    /// ClickHouse's `distributed_ddl.path`.
    pub fn queue(&self) -> &str {
        &self.queue
    }

    /// ClickHouse's `distributed_ddl.replicas_path`.
    pub fn replicas(&self) -> &str {
        &self.replicas
    }

    /// An entry's node.
    pub fn entry(&self, entry: &str) -> String {
        self.under(entry, &[])
    }

    /// The path to create a sequential node at, to queue an entry.
    pub fn new_entry(&self) -> String {
        self.entry(ENTRY_PREFIX)
    }

    /// The znodes under the entry of this name.
    pub fn of<'a>(&'a self, entry: &'a str) -> EntryPaths<'a> {
        EntryPaths { roots: self, entry }
    }

    /// Any node under an entry. [`of`](Self::of) names the known ones.
    pub fn under(&self, entry: &str, parts: &[&str]) -> String {
        let length = self.queue.len() + 1 + entry.len() + parts.iter().map(|part| part.len() + 1).sum::<usize>();
        let mut path = String::with_capacity(length);
        path.push_str(self.queue.trim_end_matches('/'));
        for part in [entry].iter().chain(parts) {
            path.push('/');
            path.push_str(part);
        }
        path
    }

    /// A host's directory in the registry, by escaped id.
    pub fn registration(&self, host_id: &str) -> String {
        path::join(&self.replicas, host_id)
    }

    /// The ephemeral node that says that a host's worker is alive.
    pub fn liveness_marker(&self, host_id: &str) -> String {
        path::join(&self.registration(host_id), ACTIVE)
    }

    /// ddlq's own directory. It is beside the queue, since ClickHouse's own table fails on a stray child. A queue at the
    /// root of a chroot has no such place.
    pub fn own_directory(&self) -> Option<String> {
        (self.queue != "/").then(|| format!("{}_ddlq", self.queue))
    }

    /// In that directory, the acknowledgements for entries that are gone.
    pub fn late_acks(&self) -> Option<String> {
        Some(path::join(&self.own_directory()?, ACKED))
    }

    /// In that directory, what has been replayed, with a child for each host.
    pub fn replays(&self) -> Option<String> {
        Some(path::join(&self.own_directory()?, REPLAYED))
    }

    /// If the queue is named like a Replicated database's log, the node that such a database would have beside it.
    pub fn database_log_pointer(&self) -> Option<String> {
        match path::split(&self.queue)? {
            (database, znode_names::DATABASE_LOG) => Some(path::join(database, MAX_LOG_PTR)),
            _ => None,
        }
    }
}

/// The znodes of one entry. Hosts are named by their escaped ids.
#[derive(Clone, Copy, Debug)]
pub struct EntryPaths<'a> {
    roots: &'a QueuePaths,
    entry: &'a str,
}

impl<'a> EntryPaths<'a> {
    /// The entry itself.
    pub fn node(self) -> String {
        self.under(&[])
    }

    /// The directory of the hosts that are running it.
    pub fn active(self) -> String {
        self.under(&[ACTIVE])
    }

    /// The ephemeral node of a host that is running it.
    pub fn active_marker(self, host_id: &str) -> String {
        self.under(&[ACTIVE, host_id])
    }

    /// The directory of marks.
    pub fn finished(self) -> String {
        self.under(&[FINISHED])
    }

    /// The node that says how the statement ended on a host.
    pub fn mark(self, host_id: &str) -> String {
        self.under(&[FINISHED, host_id])
    }

    /// The directory of kill markers.
    pub fn kill(self) -> String {
        self.under(&[KILL])
    }

    /// The node that asks a ddlq worker to stop the statement.
    pub fn kill_marker(self, host_id: &str) -> String {
        self.under(&[KILL, host_id])
    }

    /// The directory of acknowledgements.
    pub fn acks(self) -> String {
        self.under(&[ACKED])
    }

    /// The directory of shards.
    pub fn shards(self) -> String {
        self.under(&[SHARDS])
    }

    /// The znodes of the shard with this [directory name](crate::Shard::directory_name).
    pub fn shard(self, shard: &'a str) -> ShardPaths<'a> {
        ShardPaths { entry: self, shard }
    }

    /// A node that only the entries of a Replicated database's log have.
    pub fn committed(self) -> String {
        self.under(&[COMMITTED])
    }

    fn under(self, parts: &[&str]) -> String {
        self.roots.under(self.entry, parts)
    }
}

/// The znodes by which the replicas of one shard agree on who runs an entry.
#[derive(Clone, Copy, Debug)]
pub struct ShardPaths<'a> {
    entry: EntryPaths<'a>,
    shard: &'a str,
}

impl ShardPaths<'_> {
    /// The parent of the others.
    pub fn directory(self) -> String {
        self.entry.under(&[SHARDS, self.shard])
    }

    /// See [`znode_names::LOCK`].
    pub fn lock(self) -> String {
        self.child(LOCK)
    }

    /// See [`znode_names::TRIES`].
    pub fn tries(self) -> String {
        self.child(TRIES)
    }

    /// See [`znode_names::ATTEMPT`].
    pub fn attempt(self) -> String {
        self.child(ATTEMPT)
    }

    /// See [`znode_names::EXECUTED`].
    pub fn executed(self) -> String {
        self.child(EXECUTED)
    }

    fn child(self, name: &str) -> String {
        self.entry.under(&[SHARDS, self.shard, name])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_spelled_as_clickhouse_spells_them() {
        let paths = QueuePaths::new("q//ddl/", "/r");
        let name = entry_name(42);
        assert_eq!(entry_number(&name), Some(42));
        assert_eq!(paths.of(&name).mark("a:1"), "/q/ddl/query-0000000042/finished/a:1");
        assert_eq!(paths.of(&name).shard("a:1").tries(), "/q/ddl/query-0000000042/shards/a:1/tries_to_execute");
        assert_eq!(paths.liveness_marker("a:1"), "/r/a:1/active");
    }

    #[test]
    fn a_queue_may_be_the_root_of_a_chroot() {
        let paths = QueuePaths::new("/", "/");
        assert_eq!([paths.new_entry(), paths.registration("a:1")], ["/query-", "/a:1"]);
        assert_eq!(paths.database_log_pointer(), None);
        assert_eq!(QueuePaths::new("/db/log", "/").database_log_pointer().unwrap(), "/db/max_log_ptr");
    }
}
