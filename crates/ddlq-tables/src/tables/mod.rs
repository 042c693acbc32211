//! The tables. Each has one file here, and one line in the list below.

mod background;
mod catalog;
mod database_scan;
mod entry_scan;
mod events;
mod replica_scan;

pub(crate) use ddl_findings::findings_with_unread_queue;
pub use ddl_findings::{findings_batch, fleet_findings_batch};

use crate::adapter::{SystemTable, Table};
use crate::options::Sources;

/// What a table's file usually needs.
mod prelude {
    pub(super) use std::sync::Arc;

    pub(super) use datafusion::common::Result;
    pub(super) use ddlq_protocol::Timestamp;

    pub(super) use crate::adapter::{self, Enum, Note, Rows, ScanOf, SystemTable, all_at_once, only_a_server_knows};
    pub(super) use crate::options::Sources;
}

/// Declares each file as a module, and makes `all` from the list. Each type has a `new(&Sources)`.
macro_rules! tables {
    ($($module:ident::$table:ident,)*) => {
        $(mod $module;)*

        pub(crate) fn all(sources: &Sources) -> Vec<Table> {
            vec![$(Table::new($module::$table::new(sources), sources.options.timezone)),*]
        }
    };
}

tables! {
    distributed_ddl_queue::DistributedDdlQueue,
    zookeeper::Zookeeper,
    errors::Errors,
    query_log::QueryLog,
    ddl_entries::DdlEntries,
    ddl_hosts::DdlHosts,
    ddl_shards::DdlShards,
    ddl_findings::DdlFindings,
    replicas::Replicas,
    replication_queue::ReplicationQueue,
    mutations::Mutations,
    database_replicas::DatabaseReplicas,
    database_ddl_queue::DatabaseDdlQueue,
    schema_drift::SchemaDrift,
    clusters::Clusters,
    macros::Macros,
    catalog_databases::Databases,
    catalog_tables::Tables,
    catalog_columns::Columns,
}

/// The tables that list the session's catalog, and so are the same for every source.
pub(crate) const CATALOG: [&str; 3] =
    [catalog_databases::Databases::NAME, catalog_tables::Tables::NAME, catalog_columns::Columns::NAME];

/// A `SHOW …` statement of ClickHouse's that lists the distinct values of a column.
#[derive(Debug)]
#[non_exhaustive]
pub struct ShowStatement {
    /// The word after `SHOW`, in capitals.
    pub word: &'static str,
    /// The table, within [`SCHEMA`](crate::SCHEMA).
    pub table: &'static str,
    /// The column.
    pub column: &'static str,
}

/// The `SHOW` statements that these tables answer.
pub const SHOW_STATEMENTS: &[ShowStatement] =
    &[ShowStatement { word: "CLUSTERS", table: "clusters", column: "cluster" }];
