//! Submits, runs, cleans and repairs ClickHouse's `ON CLUSTER` queue, beside real ClickHouse servers.
//!
//! An [`Initiator`] queues statements, a [`Worker`] runs them for one host id on an [`Engine`], and a [`Cleaner`]
//! removes old entries. `examples/three_nodes.rs` is a whole cluster. The features `datafusion` and `clickhouse` each
//! add an engine.

mod cleaner;
mod engine;
mod error;
mod initiator;
mod journal;
pub mod repair;
mod worker;

pub use cleaner::{Cleaner, CleaningPlan};
#[cfg(feature = "clickhouse")]
pub use engine::clickhouse::{ClickHouseConfig, ClickHouseEngine};
#[cfg(feature = "datafusion")]
pub use engine::datafusion::DataFusionEngine;
pub use engine::{Catalog, Engine, Executed, Task, Unavailable};
pub use error::{Error, Result};
pub use initiator::{HostResult, Initiator, OutputMode, SubmitOptions, Submitted};
pub use tokio_util::sync::CancellationToken;
pub use worker::{Worker, WorkerOptions};
