//! The reading that the tables with rows for each entry share.

use std::sync::Arc;

use ddlq_queue::{EntryState, HostProgress, Queue, QueueError};
use futures::{StreamExt, TryStreamExt, stream};

use super::background::{batches_in_flight, in_background};
use crate::adapter::{Rows, Scan, retain};

/// Few enough that the last rows, which nothing overlaps with, are soon dealt with.
const MARKS_PER_BATCH: usize = 2000;

/// How much of an entry has been read. Its marks come after the last of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// The queue is listed.
    Name,
    /// The entry's own node is read.
    Submission,
    /// Its `active` and `finished` are listed.
    Progress,
}

pub(super) fn explain(needs_marks: bool) -> String {
    if needs_marks { "entries, listings, marks" } else { "entries, listings" }.into()
}

/// One query's reading of a queue, for a table that has a column `entry` and rows of type `R`.
pub(super) struct EntryScan<R> {
    pub(super) queue: Queue,
    pub(super) scan: Arc<Scan<R, Stage>>,
}

impl<R: Send + Sync + 'static> EntryScan<R> {
    pub(super) fn new(queue: &Queue, scan: Arc<Scan<R, Stage>>) -> Arc<Self> {
        Arc::new(Self { queue: queue.metered(Arc::clone(&scan.meter)), scan })
    }

    pub(super) fn needs_marks(&self) -> bool {
        self.scan.needs_more_than(Stage::Progress)
    }

    /// Streams batches of entry names through `read`, after dropping those that the filters on `entry` reject.
    pub(super) fn by_name<T, F>(self: Arc<Self>, read: impl Fn(Arc<Self>, Vec<String>) -> F + Send + 'static) -> Rows<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<Vec<T>, QueueError>> + Send + 'static,
    {
        let batches = async move {
            let mut names = self.queue.entry_names().await?;
            self.scan.prune_values("entry", &mut names);
            if self.scan.request.is_descending() {
                names.reverse();
            }
            let in_flight = batches_in_flight(&self.scan.request);
            let reads = stream::iter(ddlq_queue::batches(names)).map(move |names| read(Arc::clone(&self), names));
            Ok::<_, QueueError>(reads.buffered(in_flight))
        };
        stream::once(batches).try_flatten().err_into().boxed()
    }

    /// Reads the progress of the entries that pass the filters on what was queued. Those filters are tried on the row
    /// that `stand_in` makes of an entry without hosts.
    pub(super) async fn filtered_progress(
        &self,
        names: Vec<String>,
        stand_in: impl Fn(Arc<EntryState>) -> R,
    ) -> Result<Vec<Arc<EntryState>>, QueueError> {
        if !self.scan.can_filter_at(Stage::Submission) {
            return self.progress(names).await;
        }
        let mut entries = self.in_background(|queue| async move { queue.submissions(&names).await }).await?;
        let unread = entries.iter().map(|entry| Arc::new(EntryState::unread(Arc::clone(&entry.submission))));
        let stand_ins: Vec<_> = unread.map(stand_in).collect();
        retain(&mut entries, self.scan.survivors(&stand_ins, Stage::Submission));
        self.in_background(|queue| async move { queue.progress(entries).await }).await
    }

    /// Reads the progress of one batch of entries.
    pub(super) async fn progress(&self, names: Vec<String>) -> Result<Vec<Arc<EntryState>>, QueueError> {
        self.in_background(|queue| async move { queue.progress(queue.submissions(&names).await?).await }).await
    }

    /// Loads every mark of `entries`.
    pub(super) async fn load_all_marks(&self, entries: &[Arc<EntryState>]) -> Result<(), QueueError> {
        let entries = entries.to_vec();
        self.in_background(|queue| async move { queue.load_all_marks(&entries).await }).await
    }

    /// Loads the mark behind each of `rows`, where `host_of` names one.
    pub(super) fn with_marks(
        self: Arc<Self>,
        rows: Rows<R>,
        host_of: fn(&R) -> Option<(&EntryState, &HostProgress)>,
    ) -> Rows<R> {
        let in_flight = batches_in_flight(&self.scan.request);
        // On a server, the cache has nearly all marks already.
        let lacks_marks = move |rows: &[R]| rows.iter().filter_map(host_of).any(|(_, host)| host.has_unread_mark());
        let load = move |rows: Vec<R>| {
            let reading = Arc::clone(&self);
            async move {
                if !lacks_marks(&rows) {
                    return Ok(rows);
                }
                let read = move |queue: Queue| async move {
                    queue.load_marks(rows.iter().filter_map(host_of).collect()).await?;
                    Ok(rows)
                };
                Ok(reading.in_background(read).await?)
            }
        };
        let split = move |rows: Vec<R>| -> Rows<R> {
            if lacks_marks(&rows) {
                stream::iter(rows).chunks(MARKS_PER_BATCH).map(Ok).boxed()
            } else {
                stream::iter([Ok(rows)]).boxed()
            }
        };
        let small_batches: Rows<R> = rows.map_ok(split).try_flatten().boxed();
        small_batches.map_ok(load).try_buffered(in_flight).boxed()
    }

    /// Runs `read` on the queue, [`in_background`].
    pub(super) async fn in_background<T, F>(&self, read: impl FnOnce(Queue) -> F) -> Result<T, QueueError>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, QueueError>> + Send + 'static,
    {
        in_background(read(self.queue.clone())).await
    }
}
