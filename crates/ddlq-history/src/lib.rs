//! Remembers what ClickHouse's cleaner deletes.
//!
//! A [`Recorder`] follows the `ON CLUSTER` queue, the registry and the Replicated databases' logs, and writes each change
//! to a directory of Parquet files. A [`HistoryStore`] reads that directory as one more [`ddlq_store::Store`], so whatever
//! reads a queue reads a history too.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ddlq_history::{HistoryStore, Span};
//! use ddlq_queue::Queue;
//!
//! # async fn list() -> Result<(), Box<dyn std::error::Error>> {
//! let history = HistoryStore::open("/var/lib/ddlq/history", Span::Everything).await?;
//! let paths = history.paths();
//! for name in Queue::new(Arc::new(history)).with_paths(paths).entry_names().await? {
//!     println!("{name}");
//! }
//! # Ok(())
//! # }
//! ```

mod error;
mod files;
mod layout;
mod reading;
mod recorder;
mod row;
#[cfg(test)]
mod tests;
mod tree;

pub use error::{HistoryError, Result};
pub use reading::{HistoryStore, Span};
pub use recorder::{Recorder, RecorderOptions};
pub use tokio_util::sync::CancellationToken;
