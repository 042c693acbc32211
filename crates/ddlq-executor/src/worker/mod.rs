//! Runs the queue for one host id: in order, one entry at a time, and never twice.

mod handle;
mod job;
mod markers;
mod shard;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{ENTRY_PREFIX, HostId, Outcome, Topology, codes, mask};
use ddlq_queue::{EntryState, Queue, QueueError, Retention, Status};
use ddlq_store::{Expect, Session, StoreError};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::journal::{Journal, Key};
use crate::{Cleaner, Engine, Error, Result, Unavailable};
use job::Job;
use markers::Presence;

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
        Self::NotYet(why)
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
    /// The entries that need nothing more, and the czxid of the queue that they are in.
    settled: (HashSet<String>, i64),
    /// Entries made after this transaction came while this worker had the host id.
    serving_since: Option<i64>,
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
        Ok(Self { presence, engine, journal, settled: Default::default(), serving_since: None, takeovers: Vec::new() })
    }

    /// The entries that a worker with these options would run now. It writes nothing.
    pub async fn pending(queue: &Queue, options: &WorkerOptions) -> Result<Vec<Arc<EntryState>>> {
        let journal = Journal::read(options.data_dir.as_deref(), &options.host.to_string())?;
        let mut entries = queue.states(queue.entry_names().await?).await?;
        entries.retain(|entry| {
            let is_due = entry
                .host(&options.host.encode())
                .is_some_and(|host| host.is_listed && host.status() < Status::Finished);
            is_due && journal.get(&Key { czxid: entry.submission.czxid, entry: entry.name().into() }).is_none()
        });
        Ok(entries)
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
                Err(Interrupted::NotYet(reason)) => {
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

    /// Handles every entry that is there now, then waits for a change.
    async fn pass(&mut self, stop: &CancellationToken) -> Result<(), Interrupted> {
        let session = stop.run_until_cancelled(self.presence.session()).await.ok_or(Interrupted::Stopping)??;
        let (queue, options) = (self.presence.queue.clone(), self.presence.options.clone());
        let root = queue.paths().queue();
        let changed = match session.watch_children(root).await {
            Err(StoreError::NoNode(_)) => return Ok(session.create_path(root).await?),
            other => other?,
        };
        let names = session.list(root).await?.unwrap_or_default();
        let (marker, root_czxid) = self.check_roots(&*session).await?;
        if self.serving_since.is_none() {
            self.serving_since = Some(marker);
            tracing::info!("serving {} on {}", options.host, queue.store().describe());
        }
        if self.settled.1 != root_czxid {
            self.settled = (HashSet::new(), root_czxid);
            return Ok(());
        }
        let is_listed = |name: &String| names.binary_search(name).is_ok();
        self.settled.0.retain(is_listed);
        self.journal.compact(|key| key.czxid < root_czxid || !is_listed(&key.entry))?;
        let fresh = names.iter().filter(|name| name.starts_with(ENTRY_PREFIX) && !self.settled.0.contains(*name));
        for batch in ddlq_queue::batches(fresh.cloned().collect()) {
            for job in self.jobs(&*session, &batch).await? {
                if stop.is_cancelled() {
                    return Err(Interrupted::Stopping);
                }
                self.handle(&job, stop).await?;
                self.settled.0.insert(job.key.entry);
            }
            self.settled.0.extend(batch);
        }
        stop.run_until_cancelled(timeout(options.poll_interval, changed.fired())).await;
        Ok(())
    }

    /// The czxids of this worker's registry marker and of the queue.
    async fn check_roots(&mut self, session: &dyn Session) -> Result<(i64, i64), Interrupted> {
        let (presence, paths) = (&self.presence, self.presence.queue.paths());
        let roots = [paths.liveness_marker(&presence.id), paths.queue().to_owned()];
        let mut nodes = session.get_many(&roots, Expect::Present, presence.queue.reader().meter()).await?;
        match (nodes.remove(0), nodes.remove(0)?) {
            (Ok(marker), root) if marker.stat.ephemeral_owner == session.id() => {
                Ok((marker.stat.czxid, root.stat.czxid))
            }
            // A late write of an earlier session can do this once. A second worker keeps doing it.
            (Ok(_), _) => {
                self.takeovers.retain(|time| time.elapsed() < Duration::from_secs(60));
                self.takeovers.push(Instant::now());
                if self.takeovers.len() >= 3 {
                    let evidence =
                        format!("it keeps taking over {}, perhaps with a copy of this data directory", roots[0]);
                    return Err(presence.taken(evidence).into());
                }
                presence.queue.store().close().await;
                Err(Interrupted::NotYet(format!("{} was replaced", roots[0])))
            }
            (Err(error), _) => {
                *presence.registered.lock().await = None;
                Err(error.into())
            }
        }
    }

    /// The entries among `names` that are for this host and lack its mark.
    async fn jobs(&self, session: &dyn Session, names: &[String]) -> Result<Vec<Job>, Interrupted> {
        let (presence, paths, meter) =
            (&self.presence, self.presence.queue.paths(), self.presence.queue.reader().meter());
        let nodes = session
            .get_many(&names.iter().map(|name| paths.entry(name)).collect::<Vec<_>>(), Expect::Present, meter)
            .await?;
        let mut jobs = Vec::new();
        for (name, node) in names.iter().zip(nodes) {
            match node {
                Ok(node) => jobs.extend(Job::new(name, &node, &presence.options)),
                Err(StoreError::NoNode(_)) => {}
                // It may be for this host, and what follows may depend on it.
                Err(error) => return Err(Interrupted::NotYet(error.to_string())),
            }
        }
        let marks: Vec<_> = jobs.iter().map(|job| paths.under(&job.key.entry, &["finished", &presence.id])).collect();
        let mut due = Vec::new();
        for ((job, path), mark) in
            jobs.into_iter().zip(&marks).zip(session.get_many(&marks, Expect::MaybeMissing, meter).await?)
        {
            let (is_new, is_ours) =
                (self.serving_since.is_some_and(|since| job.key.czxid > since), self.journal.get(&job.key).is_some());
            match mark {
                Err(_) => due.push(job),
                Ok(mark) if is_new && !is_ours && !crate::repair::is_skip_mark(&mark.data) => {
                    return Err(presence.taken(format!("it wrote {path}")).into());
                }
                // A crash or a lost session just after the mark leaves the markers behind.
                Ok(_) if self.journal.newest() == Some(&job.key) => self.tidy(session, &job.key.entry).await?,
                Ok(_) => {}
            }
        }
        Ok(due)
    }
}
