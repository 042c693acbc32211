//! Runs the queue for one host id: in order, one entry at a time, and never twice.

mod execute;
mod handle;
mod job;
mod markers;
mod scan;
mod shard;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{HostId, Outcome, Topology, codes, mask};
use ddlq_queue::{EntryState, Queue, QueueError, Retention, Status};
use ddlq_store::{Node, StoreError};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::journal::{Journal, Key, Progress};
use crate::{Cleaner, Engine, Error, Result, Unavailable};
use execute::Retrying;
#[cfg(feature = "clickhouse")]
pub(crate) use job::before_execution;
use markers::Presence;
use scan::Position;

/// How a worker behaves. Start from [`WorkerOptions::new`] and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// The host id, spelled as in the clusters. No ClickHouse server may answer to it too.
    pub host: HostId,
    /// The clusters.
    pub topology: Topology,
    /// Where the journal is. Without one, nothing survives a restart.
    pub data_dir: Option<PathBuf>,
    /// The limits of its cleaner. `None` runs no cleaner.
    pub retention: Option<Retention>,
    /// See [`Cleaner::removing_unfinished`].
    pub cleans_unfinished: bool,
    /// How long to wait for a replica that vanished while it held a shard's lock. 60 s by default.
    pub holder_grace: Duration,
    /// How often to look even though no watch has fired. 5 s by default.
    pub poll_interval: Duration,
    /// The first pause after a fault; it grows to 32 times this. 100 ms by default.
    pub retry_delay: Duration,
}

impl WorkerOptions {
    /// The defaults, with a cleaner that has ClickHouse's limits.
    pub fn new(host: HostId, topology: Topology, data_dir: Option<PathBuf>) -> Self {
        Self {
            host,
            topology,
            data_dir,
            retention: Some(Retention::default()),
            cleans_unfinished: false,
            holder_grace: Duration::from_secs(60),
            poll_interval: Duration::from_secs(5),
            retry_delay: Duration::from_millis(100),
        }
    }
}

/// Why a pass over the queue ended early.
enum Interrupted {
    Stopping,
    /// It will be tried again.
    NotYet(String),
    /// The same, and the statement has not started.
    EngineUnavailable(String),
    Fatal(Error),
}

impl<E: Into<Error>> From<E> for Interrupted {
    fn from(error: E) -> Self {
        match error.into() {
            // A node that a cleaner took from under a step is sorted out when the entry is begun again.
            error @ Error::Queue(QueueError::Store(StoreError::NoNode(_))) => Self::NotYet(error.to_string()),
            error if error.is_connection_fault() => Self::NotYet(error.to_string()),
            error => Self::Fatal(error),
        }
    }
}

impl From<Unavailable> for Interrupted {
    fn from(Unavailable(why): Unavailable) -> Self {
        Self::EngineUnavailable(why)
    }
}

/// A node that was read. Only `NoNode` means that it is absent; after any other failure the worker waits, since what
/// it cannot read may be for this host, or may forbid it to run something.
fn present(node: Result<Node, StoreError>) -> Result<Option<Node>, Interrupted> {
    match node {
        Ok(node) => Ok(Some(node)),
        Err(StoreError::NoNode(_)) => Ok(None),
        Err(error) => Err(Interrupted::NotYet(error.to_string())),
    }
}

/// Like [`present`], where the content does not matter. The server refuses access only to a node that exists.
fn exists(node: Result<Node, StoreError>) -> Result<bool, Interrupted> {
    match node {
        Err(StoreError::Denied(_)) => Ok(true),
        other => Ok(present(other)?.is_some()),
    }
}

pub(crate) fn killed() -> Outcome {
    Outcome::failure(codes::QUERY_WAS_CANCELLED, "The statement was cancelled by ddlq kill.")
}

fn loggable(text: &str) -> String {
    mask::message(text).chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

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
        let journal = Journal::open(options.data_dir.as_deref(), &options.host.to_string())?;
        engine.restore(journal.catalog()).await;
        let (id, uuid) = (options.host.encode(), journal.worker_id().to_owned());
        let presence = Presence { queue: queue.uncached(), options, id, uuid, registered: Default::default() };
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
        let Presence { queue, options, .. } = &self.presence;
        let (store, options) = (Arc::clone(queue.store()), options.clone());
        let cleaner = options.retention.map(|retention| {
            (Cleaner::new(queue, retention).removing_unfinished(options.cleans_unfinished), retention)
        });
        let cleaning = async {
            let Some((cleaner, retention)) = cleaner else { return std::future::pending().await };
            loop {
                sleep(retention.cleanup_delay_period.max(options.retry_delay)).await;
                match cleaner.run_once().await {
                    Ok(0) => {}
                    Ok(removed) => tracing::info!("removed {removed} old entries"),
                    Err(error) => tracing::warn!("cleaning failed: {error}"),
                }
            }
        };
        let result = tokio::select! {
            result = self.serve(&stop) => result,
            never = cleaning => never,
        };
        store.close().await;
        result
    }

    async fn serve(&mut self, stop: &CancellationToken) -> Result<()> {
        let (mut failures, mut last_reason) = (0, String::new());
        while !stop.is_cancelled() {
            match self.pass(stop).await {
                Ok(()) => (failures, last_reason) = (0, String::new()),
                Err(Interrupted::Stopping) => break,
                Err(Interrupted::Fatal(error)) => return Err(error),
                Err(Interrupted::NotYet(reason) | Interrupted::EngineUnavailable(reason)) => {
                    // The first retry is routine, and a long outage needs saying only once.
                    if failures > 0 && reason != last_reason {
                        tracing::warn!("waiting: {reason}");
                        last_reason = reason;
                    }
                    stop.run_until_cancelled(sleep(self.presence.options.retry_delay * (1 << failures.min(5)))).await;
                    failures += 1;
                }
            }
        }
        Ok(())
    }
}
