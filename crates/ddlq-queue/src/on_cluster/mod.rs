//! The `ON CLUSTER` queue and its registry. Each file adds one job to [`Queue`](crate::Queue).

pub(crate) mod cache;
pub(crate) mod details;
pub(crate) mod dump;
pub(crate) mod effect;
pub(crate) mod host;
pub(crate) mod host_view;
pub(crate) mod mending;
pub(crate) mod progress;
pub(crate) mod queue;
pub(crate) mod read;
pub(crate) mod reading;
pub(crate) mod records;
pub(crate) mod registry;
pub(crate) mod retention;
pub(crate) mod search;
pub(crate) mod shards;
mod shared_reads;
pub(crate) mod submission;
pub(crate) mod write;
