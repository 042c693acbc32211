//! The reading that the tables with rows for each entry share.

use std::sync::Arc;

use datafusion::common::runtime::SpawnedTask;
use ddlq_queue::{EntryState, HostProgress, Queue, QueueError};
use ddlq_store::StoreError;
use futures::{StreamExt, TryStreamExt, stream};

use crate::adapter::{Rows, Scan, Stage, SystemTable, retain};

/// Enough to keep the server busy while a batch is decoded.
const BATCHES_IN_FLIGHT: usize = 3;
/// Few enough that the last rows, which nothing overlaps with, are soon dealt with.
const MARKS_PER_BATCH: usize = 2000;

pub(super) fn describe(needs_marks: bool) -> String {
    if needs_marks { "entries, listings, marks" } else { "entries, listings" }.into()
}

fn in_flight(scan: &Scan) -> usize {
    if scan.stops_early { 1 } else { BATCHES_IN_FLIGHT }
}

/// Reads on a task of its own, which dropping cancels. So a read ahead goes on while earlier rows are printed, and a
/// paused query holds up no other. A query's own expressions stay off such tasks, since they may run for long.
pub(super) async fn in_background<T: Send + 'static, F: Future<Output = Result<T, QueueError>> + Send + 'static>(
    scan: &Scan,
    read: impl FnOnce(Queue) -> F,
) -> Result<T, QueueError> {
    let ended = |_| StoreError::SessionLost("the runtime is shutting down".into());
    SpawnedTask::spawn(read(scan.queue.clone())).join_unwind().await.map_err(ended)?
}

/// Streams batches of entry names through `read`, after dropping those that the filters on `entry` reject.
pub(super) fn by_name<R: Send + 'static, F: Future<Output = Result<Vec<R>, QueueError>> + Send + 'static>(
    scan: Arc<Scan>,
    read: fn(Arc<Scan>, Vec<String>) -> F,
) -> Rows<R> {
    let batches = async move {
        let mut names = scan.queue.entry_names().await?;
        scan.prune_values("entry", &mut names);
        if scan.newest_first {
            names.reverse();
        }
        let in_flight = in_flight(&scan);
        let reads = stream::iter(ddlq_queue::batches(names)).map(move |names| read(Arc::clone(&scan), names));
        Ok::<_, QueueError>(reads.buffered(in_flight))
    };
    stream::once(batches).try_flatten().boxed()
}

/// Reads the progress of the entries that pass the filters on what was queued. `row` makes a stand-in to test them on.
pub(super) async fn progress<T: SystemTable>(
    scan: &Scan,
    names: Vec<String>,
    row: impl Fn(Arc<EntryState>) -> T::Row,
) -> Result<Vec<Arc<EntryState>>, QueueError> {
    if !scan.can_filter_at::<T>(Stage::Data) {
        return states(scan, names).await;
    }
    let mut entries = in_background(scan, |queue| async move { queue.submissions(&names).await }).await?;
    let stand_in = |entry: &ddlq_queue::Located| row(Arc::new(EntryState::unread(Arc::clone(&entry.submission))));
    let survivors = scan.survivors::<T>(&entries.iter().map(stand_in).collect::<Vec<_>>(), Stage::Data);
    retain(&mut entries, survivors);
    in_background(scan, |queue| async move { queue.progress(entries).await }).await
}

/// Reads the progress of one batch of entries.
pub(super) async fn states(scan: &Scan, names: Vec<String>) -> Result<Vec<Arc<EntryState>>, QueueError> {
    in_background(scan, |queue| async move { queue.progress(queue.submissions(&names).await?).await }).await
}

/// Loads every mark of `entries`, and hands them back.
pub(super) async fn all_marks(scan: &Scan, entries: Vec<Arc<EntryState>>) -> Result<Vec<Arc<EntryState>>, QueueError> {
    in_background(scan, |queue| async move { queue.load_all_marks(&entries).await.map(|()| entries) }).await
}

/// Loads the mark behind each of `rows`, where `host_of` names one.
pub(super) fn with_marks<R: Send + Sync + 'static>(
    scan: Arc<Scan>,
    rows: Rows<R>,
    host_of: fn(&R) -> Option<(&EntryState, &HostProgress)>,
) -> Rows<R> {
    let in_flight = in_flight(&scan);
    let load = move |rows: Vec<R>| {
        let scan = Arc::clone(&scan);
        let read = move |queue: Queue| async move {
            queue.load_marks(rows.iter().filter_map(host_of).collect()).await.map(|()| rows)
        };
        async move { in_background(&scan, read).await }
    };
    let split = |rows: Vec<R>| stream::iter(rows).chunks(MARKS_PER_BATCH).map(Ok::<_, QueueError>);
    rows.map_ok(split).try_flatten().map_ok(load).try_buffered(in_flight).boxed()
}
