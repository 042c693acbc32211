//! How a worker behaves.

use std::path::PathBuf;
use std::time::Duration;

use ddlq_protocol::{HostId, Topology};
use ddlq_queue::{Pacing, Retention};

/// How a worker behaves. Start from [`WorkerOptions::new`] and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// The host id, spelled as in the clusters. No ClickHouse server may answer to it too.
    pub host: HostId,
    /// The clusters.
    pub topology: Topology,
    /// Where the journal is. Without one, nothing survives a restart.
    pub data_dir: Option<PathBuf>,
    /// The limits of its cleaner. `None` runs no cleaner.
    pub retention: Option<Retention>,
    /// See [`Cleaner::removing_unfinished`](crate::Cleaner::removing_unfinished).
    pub cleans_unfinished: bool,
    /// How long to wait for a replica that vanished while it held a shard's lock. 60 s by default.
    pub holder_grace: Duration,
    /// How often to look even though no watch has fired. 5 s by default.
    pub poll_interval: Duration,
    /// The first pause after a fault; it grows to 32 times this. 100 ms by default.
    pub retry_delay: Duration,
}

impl WorkerOptions {
    /// The defaults, with a cleaner that has ClickHouse's limits.
    pub fn new(host: HostId, topology: Topology, data_dir: Option<PathBuf>) -> Self {
        Self {
            host,
            topology,
            data_dir,
            retention: Some(Retention::default()),
            cleans_unfinished: false,
            holder_grace: Duration::from_secs(60),
            poll_interval: Duration::from_secs(5),
            retry_delay: Duration::from_millis(100),
        }
    }

    pub(super) fn pacing(&self) -> Pacing {
        Pacing::new(self.poll_interval, self.retry_delay)
    }
}
