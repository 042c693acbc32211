//! ClickHouse's `ON CLUSTER` queue as types, read in batches from any [`ddlq_store::Store`].
//!
//! Reading goes in stages, each dearer than the last, so that a caller can narrow its interest between them:
//! [`Queue::entry_names`], [`Queue::submissions`], [`Queue::progress`] and [`Queue::load_marks`].

mod cache;
pub mod diagnosis;
mod dump;
mod error;
mod model;
mod queue;
mod read;
mod reading;
mod retention;
mod search;
mod shards;
mod write;

pub use cache::CacheOptions;
pub use dump::Dump;
pub use error::{QueueError, Result};
pub use model::{EntryState, Host, HostProgress, Mark, Status, Submission};
pub use queue::{Queue, Secrets};
pub use read::{Located, batches};
pub use reading::{HostView, Reading};
pub use retention::Retention;
pub use shards::ShardState;
pub use write::{Directories, Removal};
