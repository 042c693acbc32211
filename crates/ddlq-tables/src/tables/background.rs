//! Reading ahead of a query.

use datafusion::common::runtime::SpawnedTask;
use ddlq_queue::QueueError;
use ddlq_store::StoreError;

use crate::adapter::{Request, Rows, all_at_once};

/// Enough to keep the server busy while a batch is decoded.
const BATCHES_IN_FLIGHT: usize = 3;

/// Reads on a task of its own, which dropping cancels. So a read ahead goes on while earlier rows are printed, and a
/// paused query holds up no other. A query's own expressions stay off such tasks, since they may run for long.
pub(super) async fn in_background<T: Send + 'static>(
    read: impl Future<Output = Result<T, QueueError>> + Send + 'static,
) -> Result<T, QueueError> {
    let ended = |_| StoreError::SessionLost("the runtime is shutting down".into());
    SpawnedTask::spawn(read).join_unwind().await.map_err(ended)?
}

/// For a table that reads all its rows in one go, [`in_background`].
pub(super) fn all_in_background<R: Send + 'static>(
    read: impl Future<Output = Result<Vec<R>, QueueError>> + Send + 'static,
) -> Rows<R> {
    all_at_once(async move { Ok(in_background(read).await?) })
}

pub(super) fn batches_in_flight(request: &Request) -> usize {
    if request.stops_early() { 1 } else { BATCHES_IN_FLIGHT }
}
