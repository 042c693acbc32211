//! ClickHouse's `ON CLUSTER` queue as types, read in batches from any [`ddlq_store::Store`].
//!
//! An [`Ensemble`] is a store, a clock, and whether secrets are shown. A [`Queue`] is one queue in it. Reading a queue
//! goes in stages, each dearer than the last, so that a caller can narrow its interest between them:
//! [`Queue::entry_names`], [`Queue::submissions`], [`Queue::progress`] and [`Queue::load_marks`].
//! [`Queue::diagnose`] says why a queue is stuck, and [`Changes`] says when to read again. [`Replication`] reads the
//! replicated tables and Replicated databases beside a queue.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use ddlq_queue::{Queue, diagnosis};
//! use ddlq_store::Store;
//!
//! async fn report(store: Arc<dyn Store>) -> ddlq_queue::Result<()> {
//!     let (reading, findings) = Queue::new(store).diagnose(&diagnosis::Options::default()).await?;
//!     println!("{} entries", reading.entries.len());
//!     for finding in findings {
//!         println!("{}: {}", finding.kind.name(), finding.evidence);
//!     }
//!     Ok(())
//! }
//! ```

mod changes;
pub mod diagnosis;
mod drift;
mod ensemble;
mod error;
mod host_queries;
mod on_cluster;
mod replicated_databases;
mod replicated_tables;
mod replication;
mod secrets;
mod shortfall;
mod surroundings;
#[cfg(test)]
mod testing;
mod text;
mod wait;

pub use changes::{Changes, Pacing};
pub use drift::Difference;
pub use ensemble::Ensemble;
pub use error::{QueueError, Result, option_names};
pub use host_queries::{HostQueries, ServerIdentity};
pub use on_cluster::cache::{CacheOptions, SharedCache};
pub use on_cluster::dump::Dump;
pub use on_cluster::effect::Effect;
pub use on_cluster::host::Host;
pub use on_cluster::host_view::{HostView, LastFinish, RunningEntry};
pub use on_cluster::progress::{EntryState, HostProgress, Mark, Status};
pub use on_cluster::queue::Queue;
pub use on_cluster::read::{Located, batches};
pub use on_cluster::reading::Reading;
pub use on_cluster::registry::Registration;
pub use on_cluster::retention::Retention;
pub use on_cluster::search::FoundQueues;
pub use on_cluster::shards::ShardState;
pub use on_cluster::submission::{EntryId, Submission};
pub use on_cluster::write::{Directories, Removal};
pub use replicated_databases::database::{Database, DatabaseReplica};
pub use replicated_databases::log::{CommitState, DatabaseEntry};
pub use replicated_tables::log::LogHead;
pub use replicated_tables::mutations::{Mutation, ReplicaMutation};
pub use replicated_tables::replica::TableReplica;
pub use replicated_tables::state::{Activity, ReplicaState, TableState};
pub use replicated_tables::tasks::{QueuedTask, TaskCount, TaskDetail, TaskReader, TaskSummary};
pub use replication::gaps::{Gap, Gaps};
pub use replication::handle::Replication;
pub use replication::search::{Roots, SearchOptions};
pub use secrets::Secrets;
pub use shortfall::{Adaptation, Lack, LackCause, LaterDefinition, Omission, OmissionKind, Shortfall};
pub use wait::{WaitError, WaitProgress, WaitScope};
