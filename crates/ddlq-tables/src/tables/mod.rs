//! One module for each table.

mod catalog;
mod clusters;
mod ddl_entries;
mod ddl_findings;
mod ddl_hosts;
mod ddl_shards;
mod distributed_ddl_queue;
mod entry_scan;
mod errors;
mod query_log;
mod zookeeper;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use ddlq_queue::Queue;
use ddlq_queue::diagnosis::Finding;

use crate::Options;
use crate::adapter::Table;

/// Findings as the rows of `system.ddl_findings`.
pub fn findings_batch(findings: &[Finding]) -> Result<RecordBatch> {
    crate::adapter::batch_of::<ddl_findings::DdlFindings>(findings)
}

pub(crate) fn all(queue: &Queue, options: &Arc<Options>) -> Vec<Table> {
    let tables = [
        Table::new::<distributed_ddl_queue::DistributedDdlQueue>,
        Table::new::<zookeeper::Zookeeper>,
        Table::new::<errors::Errors>,
        Table::new::<query_log::QueryLog>,
        Table::new::<ddl_entries::DdlEntries>,
        Table::new::<ddl_hosts::DdlHosts>,
        Table::new::<ddl_shards::DdlShards>,
        Table::new::<ddl_findings::DdlFindings>,
        Table::new::<clusters::Clusters>,
        Table::new::<clusters::Macros>,
    ];
    tables.iter().map(|table| table(queue, options)).collect()
}

/// The tables that list the session's databases, tables and columns.
pub(crate) fn of_catalog(queue: &Queue, options: &Arc<Options>) -> Vec<Table> {
    let tables = [Table::new::<catalog::Databases>, Table::new::<catalog::Tables>, Table::new::<catalog::Columns>];
    tables.iter().map(|table| table(queue, options)).collect()
}
