//! The reading that the tables with rows for each entry share.

use std::sync::Arc;

use ddlq_queue::{EntryState, QueueError};
use futures::{StreamExt, TryStreamExt, stream};

use crate::adapter::{Rows, Scan, Stage, SystemTable, retain};

/// Enough to keep the server busy while a batch is decoded.
const BATCHES_IN_FLIGHT: usize = 3;

pub(super) fn describe(needs_marks: bool) -> String {
    if needs_marks { "entries, listings, marks" } else { "entries, listings" }.into()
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
        let in_flight = if scan.stops_early { 1 } else { BATCHES_IN_FLIGHT };
        let reads = stream::iter(ddlq_queue::batches(names)).map(move |names| read(Arc::clone(&scan), names));
        Ok::<_, QueueError>(reads.buffered(in_flight))
    };
    stream::once(batches).try_flatten().boxed()
}

/// Reads the progress of the entries that pass the filters on what was queued. `row` makes a stand-in to test them on.
pub(super) async fn progress<T: SystemTable>(
    scan: &Scan,
    names: &[String],
    row: impl Fn(Arc<EntryState>) -> T::Row,
) -> Result<Vec<Arc<EntryState>>, QueueError> {
    let mut entries = scan.queue.submissions(names).await?;
    let stand_in = |entry: &ddlq_queue::Located| row(Arc::new(EntryState::unread(Arc::clone(&entry.submission))));
    let survivors = scan.survivors::<T>(&entries.iter().map(stand_in).collect::<Vec<_>>(), Stage::Data);
    retain(&mut entries, survivors);
    scan.queue.progress(entries).await
}
