//! Runs the queue for one host id: in order, one entry at a time, and never twice.

mod execute;
mod interrupted;
mod job;
mod markers;
mod memory;
mod options;
mod run_entry;
mod scan;
mod shard;

use std::convert::Infallible;
use std::sync::Arc;

use ddlq_queue::{EntryState, Queue, Status};
use markers::Presence;
use memory::{Position, Retrying};
pub use options::WorkerOptions;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::journal::{Journal, Key, Progress};
use crate::{Cleaner, Engine, Result};

/// A worker for one host id.
pub struct Worker {
    presence: Presence,
    engine: Arc<dyn Engine>,
    journal: Journal,
    /// `None` before the first pass.
    position: Option<Position>,
    retrying: Option<Retrying>,
    has_reported_short_journal: bool,
    /// When its registry marker lately turned out to be another session's.
    takeovers: Vec<Instant>,
}

impl Worker {
    /// Locks the data directory and restores the engine's catalog. Nothing is sent to the store yet.
    pub async fn open(queue: Queue, engine: Arc<dyn Engine>, options: WorkerOptions) -> Result<Self> {
        let journal = Journal::open(options.data_dir.as_deref(), &options.host.to_string()).await?;
        engine.restore(journal.catalog()).await;
        let presence = Presence::new(queue.uncached(), options, journal.worker_id().to_owned());
        Ok(Self {
            presence,
            engine,
            journal,
            position: None,
            retrying: None,
            has_reported_short_journal: false,
            takeovers: Vec::new(),
        })
    }

    /// The entries that a worker with these options would run now. It writes nothing.
    pub async fn pending(queue: &Queue, options: &WorkerOptions) -> Result<Vec<Arc<EntryState>>> {
        let journal = Journal::read(options.data_dir.as_deref(), &options.host.to_string())?;
        queue.refuse_database_log().await?;
        let id = options.host.encode();
        let mut pending = queue.states(queue.entry_names().await?).await?;
        pending.retain(|entry| {
            let is_due = entry.host(&id).is_some_and(|host| host.is_listed && host.status() < Status::Finished);
            is_due && journal.progress(&Key::of_submission(&entry.submission)) == Progress::NotStarted
        });
        Ok(pending)
    }

    /// Serves until `stop` is cancelled, then finishes the running statement and closes the store's session. It outlasts
    /// outages, and fails only for what waiting cannot mend, such as a host id that is taken.
    pub async fn run(mut self, stop: CancellationToken) -> Result<()> {
        let queue = self.presence.queue.clone();
        let options = self.presence.options.clone();
        let result = tokio::select! {
            result = self.serve(&stop) => result,
            never = keep_cleaning(&queue, &options) => match never {},
        };
        queue.store().close().await;
        result
    }
}

async fn keep_cleaning(queue: &Queue, options: &WorkerOptions) -> Infallible {
    let Some(retention) = options.retention else { return std::future::pending().await };
    let cleaner = Cleaner::new(queue, retention).removing_unfinished(options.cleans_unfinished);
    loop {
        sleep(retention.cleanup_delay_period.max(options.retry_delay)).await;
        match cleaner.run_once().await {
            Ok(0) => {}
            Ok(removed) => tracing::info!("removed {removed} old entries"),
            Err(error) => tracing::warn!("cleaning failed: {error}"),
        }
    }
}
