//! Submits, runs, cleans and repairs ClickHouse's `ON CLUSTER` queue, beside real ClickHouse servers.
//!
//! An [`Initiator`] queues statements, a [`Worker`] runs them for one host id on an [`Engine`], and a [`Cleaner`]
//! removes old entries. `examples/three_nodes.rs` is a whole cluster. The features `datafusion` and `clickhouse` each
//! add an engine.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ddlq_executor::{Initiator, SubmitOptions};
//! use ddlq_protocol::{Cluster, HostId, Topology};
//! use ddlq_queue::Queue;
//! use ddlq_store::MemoryStore;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> ddlq_executor::Result<()> {
//! let mut topology = Topology::default();
//! topology.clusters.insert("main".into(), Cluster::of([vec![HostId::new("ch-1", 9000)]]));
//! let initiator = Initiator::new(Queue::new(Arc::new(MemoryStore::new())), topology);
//!
//! let submitted = initiator.submit("CREATE DATABASE shop ON CLUSTER main", &SubmitOptions::default()).await?;
//! assert_eq!(submitted.entry(), "query-0000000000");
//! // With workers running, `submitted.finish().await?` gives each host's result.
//! # Ok(())
//! # }
//! ```

mod cleaner;
mod engine;
mod error;
mod files;
mod initiator;
mod journal;
mod outcomes;
pub mod repair;
#[cfg(feature = "clickhouse")]
pub mod replay;
mod worker;

pub use cleaner::{Cleaner, CleaningPlan};
#[cfg(feature = "clickhouse")]
pub use engine::clickhouse::{ClickHouseConfig, ClickHouseEngine, HostUrls};
#[cfg(feature = "datafusion")]
pub use engine::datafusion::DataFusionEngine;
pub use engine::{Catalog, Engine, Executed, Task, Unavailable};
pub use error::{Error, Result, option_names};
pub use initiator::{HostResult, Initiator, OutputMode, SubmitOptions, Submitted};
pub use tokio_util::sync::CancellationToken;
pub use worker::{Worker, WorkerOptions};
