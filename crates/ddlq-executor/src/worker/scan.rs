//! One pass over the queue: finding the entries that are due on this host.

use std::collections::HashSet;
use std::time::Duration;

use ddlq_protocol::ENTRY_PREFIX;
use ddlq_store::{Expect, Session, Stat, StoreError};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::job::Job;
use super::{Interrupted, Worker, exists, present};
use crate::journal::Progress;
use crate::repair::is_skip_mark;

/// What the worker knows of the queue by names alone. It holds only while the registry marker and the queue's node
/// are the same, since a new session may be with a rebuilt or restored ensemble in which the names mean other entries.
pub(super) struct Position {
    roots: Roots,
    /// The entries that need nothing more.
    settled: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Roots {
    session: i64,
    /// Entries made after this transaction came while this worker had the host id.
    marker_czxid: i64,
    queue_czxid: i64,
}

/// What a batch of entries holds for this host.
#[derive(Default)]
struct Batch {
    due: Vec<Job>,
    /// Entries that someone skipped for this host.
    skipped: Vec<Job>,
    /// Entries that have this host's mark, but no record in the journal.
    unrecorded: Vec<String>,
}

impl Worker {
    /// Handles every entry that is there now, then waits for a change.
    pub(super) async fn pass(&mut self, stop: &CancellationToken) -> Result<(), Interrupted> {
        let session = stop.run_until_cancelled(self.presence.session()).await.ok_or(Interrupted::Stopping)??;
        let queue = self.presence.queue.clone();
        let changed = match session.watch_children(queue.paths().queue()).await {
            Err(StoreError::NoNode(_)) => return Ok(session.create_path(queue.paths().queue()).await?),
            other => other?,
        };
        let names = session.list(queue.paths().queue()).await?.unwrap_or_default();
        let roots = self.read_roots(&*session).await?;
        if self.position.is_none() {
            tracing::info!("serving {} on {}", self.presence.options.host, queue.store().describe());
        }
        let Some(position) = self.position.as_mut().filter(|position| position.roots == roots) else {
            // The listing may be of the old queue, so begin again.
            self.position = Some(Position { roots, settled: HashSet::new() });
            return Ok(());
        };

        let is_listed = |name: &String| names.binary_search(name).is_ok();
        position.settled.retain(is_listed);
        self.journal.compact(|name| !is_listed(name))?;
        let fresh = names.iter().filter(|name| name.starts_with(ENTRY_PREFIX) && !position.settled.contains(*name));
        for names in ddlq_queue::batches(fresh.cloned().collect()) {
            let batch = self.read_batch(&*session, &names, roots).await?;
            self.report_short_journal(&batch.unrecorded);
            for job in &batch.skipped {
                self.correct_skip(job).await?;
            }
            for job in batch.due {
                if stop.is_cancelled() {
                    return Err(Interrupted::Stopping);
                }
                self.handle(&job, stop).await?;
                self.settle([job.key.entry]);
                if session.ended().is_cancelled() {
                    // What was read in that session may no longer hold.
                    return Ok(());
                }
            }
            self.settle(names);
        }
        stop.run_until_cancelled(timeout(self.presence.options.poll_interval, changed.fired())).await;
        Ok(())
    }

    fn settle(&mut self, names: impl IntoIterator<Item = String>) {
        if let Some(position) = &mut self.position {
            position.settled.extend(names);
        }
    }

    fn report_short_journal(&mut self, unrecorded: &[String]) {
        let Some(first) = unrecorded.first().filter(|_| !self.has_reported_short_journal) else { return };
        self.has_reported_short_journal = true;
        tracing::warn!(
            "the journal lacks at least {} of the entries that the queue marks as finished by {}, from {first} on. They \
             are not run again, so a catalog kept in the journal lacks what they did. If this host id was not served by \
             ClickHouse before, restore the data directory from a copy",
            unrecorded.len(),
            self.presence.options.host
        );
    }

    async fn read_roots(&mut self, session: &dyn Session) -> Result<Roots, Interrupted> {
        let (presence, paths) = (&self.presence, self.presence.queue.paths());
        let wanted = [paths.liveness_marker(&presence.id), paths.queue().to_owned()];
        let mut nodes = session.get_many(&wanted, Expect::Present, presence.queue.reader().meter()).await?;
        let marker = nodes.remove(0).map(|node| node.stat);
        let queue_czxid = nodes.remove(0)?.stat.czxid;
        match marker {
            Ok(Stat { ephemeral_owner, czxid, .. }) if ephemeral_owner == session.id() => {
                Ok(Roots { session: session.id(), marker_czxid: czxid, queue_czxid })
            }
            // A late write of an earlier session can do this once. A second worker keeps doing it.
            Ok(_) => {
                self.takeovers.retain(|time| time.elapsed() < Duration::from_secs(60));
                self.takeovers.push(Instant::now());
                if self.takeovers.len() >= 3 {
                    let evidence =
                        format!("it keeps taking over {}, perhaps with a copy of this data directory", wanted[0]);
                    return Err(presence.taken(evidence).into());
                }
                presence.queue.store().close().await;
                Err(Interrupted::NotYet(format!("{} was replaced", wanted[0])))
            }
            Err(error) => {
                *presence.registered.lock().await = None;
                Err(error.into())
            }
        }
    }

    async fn read_batch(&self, session: &dyn Session, names: &[String], roots: Roots) -> Result<Batch, Interrupted> {
        let (presence, paths) = (&self.presence, self.presence.queue.paths());
        let meter = presence.queue.reader().meter();
        let entry_paths: Vec<_> = names.iter().map(|name| paths.entry(name)).collect();
        let mut jobs = Vec::new();
        for (name, node) in names.iter().zip(session.get_many(&entry_paths, Expect::Present, meter).await?) {
            if let Some(node) = present(node)? {
                jobs.extend(Job::new(name, &node, &presence.options));
            }
        }

        let mark_paths: Vec<_> =
            jobs.iter().map(|job| paths.under(&job.key.entry, &["finished", &presence.id])).collect();
        let marks = session.get_many(&mark_paths, Expect::MaybeMissing, meter).await?;
        let mut batch = Batch::default();
        let mut last_finished_here = None;
        for ((job, path), mark) in jobs.into_iter().zip(&mark_paths).zip(marks) {
            let is_skip = mark.as_ref().is_ok_and(|mark| is_skip_mark(&mark.data));
            // A mark that an ACL hides is not this worker's, and is most likely a skip.
            let is_hidden = matches!(mark, Err(StoreError::Denied(_)));
            let is_recorded = self.journal.progress(&job.key) != Progress::NotStarted;
            if !exists(mark)? {
                batch.due.push(job);
            } else if is_skip {
                last_finished_here = Some(job.key.entry.clone());
                batch.skipped.push(job);
            } else if is_recorded || is_hidden {
                last_finished_here = Some(job.key.entry);
            } else if job.key.czxid > roots.marker_czxid {
                return Err(presence.taken(format!("it wrote {path}")).into());
            } else {
                batch.unrecorded.push(job.key.entry);
            }
        }
        // A crash or a lost session just after the mark leaves the markers behind, and so does a skip between two tries.
        if let Some(entry) = last_finished_here {
            presence.remove_markers(session, &entry).await?;
        }
        Ok(batch)
    }
}
