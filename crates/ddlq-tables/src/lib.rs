//! ClickHouse's `ON CLUSTER` queue, replicated tables and Replicated databases as Apache DataFusion tables, in schema
//! `system`.
//!
//! [`register`] adds them to a `SessionContext` that you own. The tables only read, and every query sees the znodes as
//! they are when it runs. What a query on `replicas` and the like could not see is logged with `tracing`, or gathered in
//! the [`Gaps`] that is an extension of its `SessionConfig`.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ddlq_tables::datafusion::prelude::SessionContext;
//! use ddlq_tables::{Options, Queue, ZooKeeperStore};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let context = SessionContext::new();
//! let queue = Queue::new(Arc::new(ZooKeeperStore::at("zk-1:2181")?));
//! ddlq_tables::register(&context, queue, Options::default())?;
//! context.sql("SELECT host, waiting FROM system.ddl_hosts").await?.show().await?;
//! # Ok(())
//! # }
//! ```

mod adapter;
pub mod enums;
mod options;
mod register;
mod tables;
pub mod types;

pub use adapter::{ColumnInfo, Note, TableInfo, notes, table_info};
pub use chrono_tz::Tz;
pub use datafusion;
pub use ddlq_protocol::{QueuePaths, Topology};
pub use ddlq_queue::{CacheOptions, Gap, Gaps, Queue, QueueError, SearchOptions, Secrets, SharedCache};
pub use ddlq_store::{MemoryStore, SnapshotStore, Store, StoreError};
#[cfg(feature = "zookeeper")]
pub use ddlq_store::{SharedConnections, Tls, ZooKeeperConfig, ZooKeeperStore};
pub use options::{Options, UnrestrictedReads};
pub use register::{FLEET_SCHEMA, FleetSource, SCHEMA, check_source_name, register, register_as, register_fleet};
pub use tables::{SHOW_STATEMENTS, ShowStatement, findings_batch, fleet_findings_batch};
