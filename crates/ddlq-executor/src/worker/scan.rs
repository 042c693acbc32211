//! The worker's main loop: after each change, one pass over the queue to find the entries that are due on this host.

use std::collections::HashSet;
use std::time::Duration;

use ddlq_protocol::is_entry_name;
use ddlq_queue::Changes;
use ddlq_store::{Expect, Session, Stat, StoreError, exists, found};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Worker;
use super::interrupted::Interrupted;
use super::job::Job;
use super::memory::{Position, Roots};
use crate::Result;
use crate::journal::Progress;
use crate::outcomes::is_skip_mark;

/// A registry marker that is replaced this often within this time is being taken by another worker.
const MAX_TAKEOVERS: usize = 3;
const TAKEOVER_WINDOW: Duration = Duration::from_secs(60);

enum Pass {
    Complete,
    /// What was read may no longer hold.
    StartOver,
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
    pub(super) async fn serve(&mut self, stop: &CancellationToken) -> Result<()> {
        let queue = &self.presence.queue;
        let mut changes = Changes::new(queue.store(), queue.paths().queue().into(), self.presence.options.pacing());
        let mut reported = None;
        while let Some(change) = stop.run_until_cancelled(changes.next()).await {
            let pass = match change {
                Ok(()) => self.pass(stop).await,
                Err(error) => Err(error.into()),
            };
            match pass {
                Ok(Pass::Complete) => reported = None,
                Ok(Pass::StartOver) => {
                    reported = None;
                    changes.repeat_now();
                }
                Err(Interrupted::Stopping) => break,
                Err(Interrupted::Fatal(error)) => return Err(error),
                Err(Interrupted::NotYet(reason) | Interrupted::EngineUnavailable(reason)) => {
                    // The first retry is routine, and a long outage needs saying only once.
                    if changes.failures_in_a_row() > 0 && reported.as_ref() != Some(&reason) {
                        tracing::warn!("waiting: {reason}");
                        reported = Some(reason);
                    }
                    changes.back_off();
                }
            }
        }
        Ok(())
    }

    /// Runs every entry that is due now.
    async fn pass(&mut self, stop: &CancellationToken) -> Result<Pass, Interrupted> {
        let session = stop.run_until_cancelled(self.presence.session()).await.ok_or(Interrupted::Stopping)??;
        let queue = self.presence.queue.clone();
        let Some(names) = session.list(queue.paths().queue()).await? else {
            session.create_path(queue.paths().queue()).await?;
            return Ok(Pass::StartOver);
        };
        let roots = self.read_roots(&*session).await?;
        if self.position.is_none() {
            tracing::info!("serving {} on {}", self.presence.options.host, queue.store().describe());
        }
        let Some(position) = self.position.as_mut().filter(|position| position.roots == roots) else {
            // The listing may be of the old queue, so begin again.
            self.position = Some(Position { roots, settled: HashSet::new() });
            return Ok(Pass::StartOver);
        };

        let is_listed = |name: &String| names.binary_search(name).is_ok();
        position.settled.retain(is_listed);
        self.journal.compact(|name| !is_listed(name)).await?;
        let fresh = names.iter().filter(|name| is_entry_name(name) && !position.settled.contains(*name));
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
                self.run_entry(&job, stop).await?;
                self.settle([job.key.entry]);
                if session.ended().is_cancelled() {
                    return Ok(Pass::StartOver);
                }
            }
            self.settle(names);
        }
        Ok(Pass::Complete)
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
        let presence = &self.presence;
        let paths = presence.queue.paths();
        let marker_path = paths.liveness_marker(&presence.id);
        let wanted = [marker_path.clone(), paths.queue().to_owned()];
        let mut nodes = session.get_many(&wanted, Expect::Present, presence.queue.reader().meter()).await?;
        let marker = nodes.remove(0).map(|node| node.stat);
        let queue_czxid = nodes.remove(0)?.stat.czxid;
        match marker {
            Ok(Stat { ephemeral_owner, czxid, .. }) if ephemeral_owner == session.id() => {
                Ok(Roots { session: session.id(), marker_czxid: czxid, queue_czxid })
            }
            // A late write of an earlier session can do this once. A second worker keeps doing it.
            Ok(_) => {
                self.takeovers.retain(|time| time.elapsed() < TAKEOVER_WINDOW);
                self.takeovers.push(Instant::now());
                if self.takeovers.len() >= MAX_TAKEOVERS {
                    let evidence =
                        format!("it keeps taking over {marker_path}, perhaps with a copy of this data directory");
                    return Err(presence.taken(evidence).into());
                }
                presence.queue.store().close().await;
                Err(Interrupted::NotYet(format!("{marker_path} was replaced")))
            }
            Err(error) => {
                presence.forget_registration().await;
                Err(error.into())
            }
        }
    }

    async fn read_batch(&self, session: &dyn Session, names: &[String], roots: Roots) -> Result<Batch, Interrupted> {
        let presence = &self.presence;
        let paths = presence.queue.paths();
        let meter = presence.queue.reader().meter();
        let entry_paths: Vec<_> = names.iter().map(|name| paths.entry(name)).collect();
        let mut jobs = Vec::new();
        for (name, node) in names.iter().zip(session.get_many(&entry_paths, Expect::Present, meter).await?) {
            if let Some(node) = found(node).map_err(Interrupted::unreadable)? {
                jobs.extend(Job::new(name, &node, &presence.options));
            }
        }

        let mark_paths: Vec<_> = jobs.iter().map(|job| paths.of(&job.key.entry).mark(&presence.id)).collect();
        let marks = session.get_many(&mark_paths, Expect::MaybeMissing, meter).await?;
        let mut batch = Batch::default();
        let mut last_finished_here = None;
        for ((job, path), mark) in jobs.into_iter().zip(&mark_paths).zip(marks) {
            let is_skip = mark.as_ref().is_ok_and(is_skip_mark);
            // A mark that an ACL hides is not this worker's, and is most likely a skip.
            let is_hidden = matches!(mark, Err(StoreError::Denied(_)));
            let is_recorded = self.journal.progress(&job.key) != Progress::NotStarted;
            if !exists(mark).map_err(Interrupted::unreadable)? {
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
