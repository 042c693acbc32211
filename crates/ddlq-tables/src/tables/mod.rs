//! One module for each table.

mod clusters;
mod distributed_ddl_queue;
mod entry_scan;
mod errors;
mod query_log;
mod zookeeper;

use std::sync::Arc;

use ddlq_queue::Queue;

use crate::Options;
use crate::adapter::Table;

pub(crate) fn all(queue: &Queue, options: &Arc<Options>) -> Vec<Table> {
    let tables = [
        Table::new::<distributed_ddl_queue::DistributedDdlQueue>,
        Table::new::<zookeeper::Zookeeper>,
        Table::new::<errors::Errors>,
        Table::new::<query_log::QueryLog>,
        Table::new::<clusters::Clusters>,
        Table::new::<clusters::Macros>,
    ];
    tables.iter().map(|table| table(queue, options)).collect()
}
