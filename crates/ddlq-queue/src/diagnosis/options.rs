//! The thresholds of a diagnosis, and what else it may know.

use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::Topology;

use crate::{Host, HostQueries, Retention, SearchOptions};

/// The thresholds. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The strictest limits of any server's cleaner.
    pub retention: Retention,
    /// How long a host may stand still. 180 s by default.
    pub stuck_after: Duration,
    /// An unfinished entry is at risk this long before it expires. 24 hours by default.
    pub expiry_time: Duration,
    /// It is also at risk this many entries from the edge of the count window. 100 by default.
    pub expiry_entries: u32,
    /// How many entries may wait for a host that is moving. 50 by default.
    pub backlog_entries: usize,
    /// An older failure is only information. 24 hours by default.
    pub recent_failures: Duration,
    /// The servers' `distributed_ddl.pool_size`.
    pub pool_size: u32,
    /// The pause before the second reading. Half a second by default.
    pub second_reading_after: Duration,
    /// What the ddlq commands in the advice need in order to reach this queue. It is put in as it is.
    pub source_options: String,
    /// Those for a query of the same snapshot, if one is read. The other commands need the ensemble behind it.
    pub snapshot_options: Option<String>,
    /// What `ddlq kill` and `ddlq replay` need beside them in order to reach the servers.
    pub server_options: String,
    /// The clusters as the config has them now. It tells a host that was removed from one that is down.
    pub topology: Topology,
    /// Where [`Queue::diagnose`](crate::Queue::diagnose) looks for replicated tables and Replicated databases.
    pub search: SearchOptions,
    /// A way to ask the servers for the errors that only they know. Without one, no server is contacted.
    pub host_queries: Option<Arc<dyn HostQueries>>,
    /// Differences between hosts that are meant. Each is `DATABASE`, `TABLE` or `DATABASE.TABLE`, and perhaps a colon and
    /// what differs. `*` stands for any text.
    pub drift_ignore: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        let day = Duration::from_secs(86_400);
        Self {
            retention: Retention::default(),
            stuck_after: Duration::from_secs(180),
            expiry_time: day,
            expiry_entries: 100,
            backlog_entries: 50,
            recent_failures: day,
            pool_size: 1,
            second_reading_after: Duration::from_millis(500),
            source_options: String::new(),
            snapshot_options: None,
            server_options: String::new(),
            topology: Topology::default(),
            search: SearchOptions::default(),
            host_queries: None,
            drift_ignore: Vec::new(),
        }
    }
}

impl Options {
    /// Whether the config has this cluster, and does not list `host` in it.
    pub(crate) fn is_out_of_config(&self, host: &Host, cluster: &str) -> bool {
        let listed = self.topology.clusters.get(cluster);
        listed.is_some_and(|cluster| !cluster.replicas().any(|replica| host.is(&replica.host)))
    }
}
