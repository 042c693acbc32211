//! Where the queue's znodes are.

/// What every entry's name starts with. Workers and cleaners ignore other children of the queue.
pub const ENTRY_PREFIX: &str = "query-";

/// The sequence number in an entry's name.
pub fn entry_number(name: &str) -> Option<u64> {
    name.strip_prefix(ENTRY_PREFIX)?.parse().ok()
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
        let normal = |path: &str| {
            let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
            format!("/{}", parts.join("/"))
        };
        Self { queue: normal(queue), replicas: normal(replicas) }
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

    /// A node under an entry, such as `["finished", host_id]`.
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
        [self.replicas.trim_end_matches('/'), host_id].join("/")
    }

    /// The ephemeral node that says that a host's worker is alive.
    pub fn liveness_marker(&self, host_id: &str) -> String {
        self.registration(host_id) + "/active"
    }
}
