//! The recorder. Three parts run side by side: `follower` turns changes into rows, `databases` tells it where the
//! Replicated databases are, and `writer` puts the rows on disk.

mod databases;
mod follower;
mod look;
mod numbering;
mod recorded;
mod tidy;
mod watches;
mod writer;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use ddlq_queue::{Queue, Replication, SearchOptions, Secrets};
use tokio_util::sync::CancellationToken;

use crate::error::off_the_runtime;
use crate::files::{Directory, Header};
use crate::reading::load_last_segment;
use crate::{HistoryError, Result};
use databases::DatabaseSearch;
use follower::Follower;
use recorded::Recorded;
use writer::Writer;

/// How often it reads when no watch says so.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_secs(20);
/// The pause before it begins again, after the disk has long taken nothing.
const RESTART_DELAY: Duration = Duration::from_secs(5);

/// How to record. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecorderOptions {
    /// Files are removed once all that is in them is older than this. By default none is.
    pub keep: Option<Duration>,
    /// Where to look for Replicated databases.
    pub search: SearchOptions,
}

/// Follows a queue, its registry and the Replicated databases beside it. It only reads from the ensemble.
#[derive(Debug)]
pub struct Recorder {
    queue: Queue,
    directory: Directory,
    options: RecorderOptions,
    _lock: File,
}

impl Recorder {
    /// Takes `directory` for itself, and makes it if need be. Statements are masked unless `queue` shows secrets.
    pub fn open(queue: &Queue, directory: impl Into<PathBuf>, options: RecorderOptions) -> Result<Self> {
        let store = queue.store();
        if store.frozen_at().is_some() {
            let refusal =
                format!("{} does not change, so there is nothing to record; give a live ensemble", store.describe());
            return Err(HistoryError::Refused(refusal));
        }
        let directory = Directory { path: directory.into() };
        Ok(Self { _lock: directory.lock()?, queue: queue.uncached(), directory, options })
    }

    /// Records until `stop`. It outlasts a lost ensemble and a full disk, and logs both.
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let mut why_not_recorded = "no recorder was running";
        loop {
            let (recorded, writer) = self.resume(why_not_recorded).await?;
            match self.record(recorded, writer, &stop).await {
                Err(error @ HistoryError::Storage { .. }) if !stop.is_cancelled() => {
                    tracing::error!("what could not be written is given up, and will show as a gap: {error}");
                }
                result => return result,
            }
            why_not_recorded = "its files could not be written";
            stop.run_until_cancelled(tokio::time::sleep(RESTART_DELAY)).await;
        }
    }

    /// Goes on from what is on disk.
    async fn resume(&self, why_not_recorded: &'static str) -> Result<(Recorded, Writer)> {
        let directory = self.directory.clone();
        let last = off_the_runtime(move || load_last_segment(&directory)).await?;
        let paths = self.queue.paths();
        if let Some(header) =
            last.as_ref().and_then(|last| last.header.as_ref()).filter(|header| header.paths() != *paths)
        {
            let describe = |queue, registry| format!("{queue} with its registry at {registry}");
            return Err(HistoryError::OtherQueue {
                path: self.directory.path.clone(),
                recorded: describe(&*header.queue_path, &*header.replicas_path),
                wanted: describe(paths.queue(), paths.replicas()),
            });
        }
        let header = Header {
            queue_path: paths.queue().into(),
            replicas_path: paths.replicas().into(),
            masked: self.queue.secrets() == Secrets::Masked,
            search_gaps: Vec::new(),
        };
        let next_sequence = last.as_ref().map_or(0, |last| last.scan.first_unused_sequence());
        let writer = Writer::new(self.directory.clone(), header, next_sequence, self.options.keep);
        Ok((Recorded::new(last, paths, self.options.keep, why_not_recorded), writer))
    }

    async fn record(&self, recorded: Recorded, writer: Writer, stop: &CancellationToken) -> Result<()> {
        let search = DatabaseSearch::new(Replication::new(self.queue.clone(), self.options.search.clone()));
        let (sender, receiver) = writer::channel();
        let follower = Follower::new(self.queue.clone(), recorded, &search, sender, &self.directory);
        let read = async {
            tokio::select! {
                result = follower.run(stop) => result,
                never = search.run() => match never {},
            }
        };
        // The writer ends when the follower has, and has then written all that it was given.
        tokio::try_join!(read, writer.run(receiver)).map(drop)
    }
}
