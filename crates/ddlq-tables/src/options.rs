//! What the tables are given when they are registered.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use ddlq_protocol::{QueuePaths, Topology};
use ddlq_queue::{Queue, Replication, SearchOptions};

/// How the tables behave. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The zone of the time columns. UTC by default.
    pub timezone: Tz,
    /// Whether `system.zookeeper` may be read without a `path` condition, which walks the whole tree.
    pub unrestricted_reads: bool,
    /// If set, the only subtrees that `system.zookeeper` shows.
    pub zookeeper_roots: Option<Vec<String>>,
    /// What `system.clusters` and `system.macros` show.
    pub topology: Topology,
    /// The names that the config gives to shards, by cluster and shard number.
    pub shard_names: BTreeMap<(String, usize), String>,
    /// The thresholds of `system.ddl_findings`, and the limits behind `expire_time`.
    pub diagnosis: ddlq_queue::diagnosis::Options,
    /// Where to look for replicated tables and Replicated databases.
    pub search: SearchOptions,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timezone: Tz::UTC,
            unrestricted_reads: false,
            zookeeper_roots: None,
            topology: Topology::default(),
            shard_names: BTreeMap::new(),
            diagnosis: Default::default(),
            search: SearchOptions::default(),
        }
    }
}

impl Options {
    /// Lets `system.zookeeper` show only the queue, the registry and the subtrees at `also`. That suits a server whose
    /// clients are not to see the rest of the ensemble. The other tables stay as they are.
    pub fn confine_to_queue(&mut self, paths: &QueuePaths, also: &[String]) {
        let mut roots = vec![paths.queue().to_owned(), paths.replicas().to_owned()];
        roots.extend_from_slice(also);
        self.zookeeper_roots = Some(roots);
    }
}

/// As an extension of a `SessionConfig`, overrides [`Options::unrestricted_reads`] for the queries planned with it.
#[derive(Debug)]
pub struct UnrestrictedReads(pub bool);

/// Everything that a table may read from. Each takes what it needs.
pub(crate) struct Sources {
    pub(crate) queue: Queue,
    pub(crate) replication: Replication,
    pub(crate) options: Options,
}

impl Sources {
    /// With the tables' clusters, unless they have their own.
    pub(crate) fn diagnosis_options(&self) -> ddlq_queue::diagnosis::Options {
        let mut options = self.options.diagnosis.clone();
        if options.topology.clusters.is_empty() {
            options.topology = self.options.topology.clone();
        }
        options
    }
}
