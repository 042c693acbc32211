//! A table's replicas, and the first step: listing them.

use std::sync::Arc;

use ddlq_protocol::replication::{Creator, TableName, TablePaths, names};
use ddlq_protocol::{HostId, Timestamp};

use super::log::LogHead;
use super::state::{Activity, ReplicaState, TableState};
use super::tasks::TaskSummary;
use crate::{Replication, Result};

/// One replica of a replicated table. Each field after `all_replicas` is empty until the step that it names has been
/// taken, and stays so where the znodes do not say.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TableReplica {
    /// Its table's root.
    pub table_path: Arc<str>,
    /// Its name among that table's replicas.
    pub name: String,
    /// The names of all that table's replicas, in order.
    pub all_replicas: Arc<[String]>,
    /// Its server, from [`Replication::load_names`].
    pub host: Option<HostId>,
    /// What the table is called there, from the same step.
    pub table: Option<TableName>,
    /// When its server last wrote down that name, which it does as the replica starts and not at a RENAME.
    pub(crate) named_at: Option<Timestamp>,
    /// From [`Replication::load_creators`].
    pub creator: Option<Creator>,
    /// From [`Replication::load_activity`].
    pub activity: Activity,
    /// From [`Replication::load_replica_states`].
    pub state: ReplicaState,
    /// From [`Replication::load_table_states`].
    pub table_state: TableState,
    /// From [`Replication::load_log_heads`].
    pub log: Option<LogHead>,
    /// From [`Replication::load_task_summaries`].
    pub tasks: Option<Box<TaskSummary>>,
}

impl TableReplica {
    /// Its directory.
    pub fn path(&self) -> String {
        self.table_paths().replica(&self.name)
    }

    pub(super) fn table_paths(&self) -> TablePaths<'_> {
        TablePaths(&self.table_path)
    }

    /// One of the [`names`] under its directory.
    pub(super) fn child(&self, name: &str) -> String {
        self.table_paths().under_replica(&self.name, name)
    }

    /// Whether both are replicas of one table.
    pub fn shares_table_with(&self, other: &Self) -> bool {
        self.table_path == other.table_path
    }
}

/// The replicas of each table, which must stand together.
pub(super) fn by_table(replicas: &mut [TableReplica]) -> Vec<&mut [TableReplica]> {
    replicas.chunk_by_mut(TableReplica::shares_table_with).collect()
}

/// The znode of this name under each replica.
pub(super) fn under_each(replicas: &[TableReplica], name: &str) -> Vec<String> {
    replicas.iter().map(|replica| replica.child(name)).collect()
}

/// The znode of this name under each table's root.
pub(super) fn under_each_root(tables: &[&mut [TableReplica]], name: &str) -> Vec<String> {
    tables.iter().map(|replicas| replicas[0].table_paths().child(name)).collect()
}

impl Replication {
    /// Lists the replicas of the tables with these roots. Those of one table stand together, as the later steps need.
    pub async fn table_replicas(&self, tables: &[String]) -> Result<Vec<TableReplica>> {
        let directories: Vec<_> = tables.iter().map(|root| TablePaths(root).child(names::REPLICAS)).collect();
        let mut replicas = Vec::new();
        for (root, listing) in tables.iter().zip(self.list_all(&directories).await?) {
            let table_path: Arc<str> = root.as_str().into();
            let all_replicas: Arc<[String]> = listing.unwrap_or_default().into();
            for name in all_replicas.iter() {
                replicas.push(TableReplica {
                    table_path: Arc::clone(&table_path),
                    name: name.clone(),
                    all_replicas: Arc::clone(&all_replicas),
                    ..TableReplica::default()
                });
            }
        }
        Ok(replicas)
    }
}
