//! ClickHouse's `ON CLUSTER` queue as Apache DataFusion tables, in schema `system`.
//!
//! [`register`] adds them to a `SessionContext` that you own; `examples/embed.rs` is a whole program. The tables only
//! read, and every query sees the znodes as they are when it runs.

mod adapter;
pub mod enums;
mod tables;
pub mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use adapter::{Note, notes};
pub use chrono_tz::Tz;
pub use datafusion;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::prelude::SessionContext;
pub use ddlq_protocol::{QueuePaths, Topology};
pub use ddlq_queue::{CacheOptions, Queue, QueueError, Secrets};
pub use ddlq_store::{MemoryStore, SnapshotStore, Store, StoreError, Tls, ZooKeeperConfig, ZooKeeperStore};
pub use tables::findings_batch;

/// The schema that the tables are in.
pub const SCHEMA: &str = "system";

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
        }
    }
}

/// As an extension of a `SessionConfig`, overrides [`Options::unrestricted_reads`] for the queries planned with it.
#[derive(Debug)]
pub struct UnrestrictedReads(pub bool);

/// Adds the tables to schema `system` of the default catalog, and the rule that checks comparisons with `status`.
/// Nothing is read until a query runs.
pub fn register(context: &SessionContext, queue: Queue, options: Options) -> Result<()> {
    let name = context.copied_config().options().catalog.default_catalog.clone();
    let catalog =
        context.catalog(&name).ok_or_else(|| plan_datafusion_err!("the default catalog {name} is missing"))?;
    let schema = match catalog.schema(SCHEMA) {
        Some(schema) => schema,
        None => {
            let schema: Arc<dyn SchemaProvider> = Arc::new(MemorySchemaProvider::new());
            catalog.register_schema(SCHEMA, Arc::clone(&schema))?;
            schema
        }
    };
    let queue = queue.with_hosts_of(&options.topology);
    let options = Arc::new(options);
    for table in tables::all(&queue, &options) {
        schema.register_table(table.name().to_owned(), Arc::new(table))?;
    }
    // An engine may well have such tables of its own.
    for table in tables::of_catalog(&queue, &options).into_iter().filter(|table| !schema.table_exist(table.name())) {
        schema.register_table(table.name().to_owned(), Arc::new(table))?;
    }
    context.add_analyzer_rule(Arc::new(enums::EnumLiterals));
    Ok(())
}
