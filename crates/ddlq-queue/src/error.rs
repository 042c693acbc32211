//! What can go wrong with a queue.

use ddlq_store::StoreError;

/// The result of a queue operation.
pub type Result<T, E = QueueError> = std::result::Result<T, E>;

/// A failed queue operation. A bad znode is not one: it shows in what is read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueueError {
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// There is no queue at the configured path.
    #[error("no DDL queue at {path} in {store}; {}", next_step(.candidates))]
    NoQueue {
        /// Where it was expected.
        path: String,
        /// The store's description.
        store: String,
        /// Queues that a bounded search found.
        candidates: Vec<String>,
    },
    /// Something was to be written, and the path is a Replicated database's log.
    #[error(
        "{path} is the log of a Replicated database, not an ON CLUSTER queue. Its replicas need every entry and clean \
         it themselves, so nothing was changed; give the path of <distributed_ddl><path> in ClickHouse's config"
    )]
    DatabaseLog {
        /// The log.
        path: String,
    },
    /// The store is a copy that lacks these znodes, so it cannot say whether there were any.
    #[error("{what} are not recorded in {store}; read the live ensemble, or take a new snapshot with ddlq dump")]
    NotRecorded {
        /// Such as `replicated tables`.
        what: &'static str,
        /// The store's description.
        store: String,
    },
    /// One source of a fleet failed.
    #[error("source {name}: {cause}; WHERE source != '{name}' leaves it out")]
    InSource {
        /// The source's name.
        name: String,
        /// How it failed.
        cause: Box<QueueError>,
    },
}

/// How messages name what the caller can set. A program may replace these with the names that its own users know.
pub mod option_names {
    /// The first argument of [`QueuePaths::new`](ddlq_protocol::QueuePaths::new).
    pub const QUEUE_PATH: &str = "option `queue_path`";
    /// [`WaitScope::marks_only`](crate::WaitScope::marks_only).
    pub const MARKS_ONLY: &str = "option `marks_only`";
    /// An item of [`SearchOptions::paths`](crate::SearchOptions::paths).
    pub const SEARCH_PATH: &str = "option `search.paths`";
    /// [`Queue::with_history`](crate::Queue::with_history).
    pub const HISTORY: &str = "option `history`";
    /// [`Options::host_queries`](crate::diagnosis::Options::host_queries).
    pub const HOST_QUERIES: &str = "option `host_queries`";
    /// [`Queue::all_queues`](crate::Queue::all_queues).
    pub const ALL_QUEUES: &str = "`Queue::all_queues`";
}

fn next_step(candidates: &[String]) -> String {
    use option_names::{ALL_QUEUES, QUEUE_PATH};
    if candidates.is_empty() {
        return format!(
            "a search found none elsewhere, so check {QUEUE_PATH} and the chroot against <distributed_ddl><path> and \
             <zookeeper><root> in ClickHouse's config"
        );
    }
    let choices: Vec<_> = candidates.iter().map(|path| format!("{QUEUE_PATH} {path}")).collect();
    let or_all = if choices.len() > 1 { format!(", or {ALL_QUEUES} for them all") } else { String::new() };
    format!("try {}{or_all}", choices.join(" or "))
}
