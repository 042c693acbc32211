//! Reading ahead of a query.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::runtime::SpawnedTask;
use ddlq_queue::QueueError;
use ddlq_store::StoreError;
use futures::task::AtomicWaker;

use crate::adapter::{Request, Rows, all_at_once};

/// Enough to keep the server busy while a batch is decoded.
const BATCHES_IN_FLIGHT: usize = 3;
/// A read that gets on wakes its query this often. So a server can tell it from one whose ensemble is silent.
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_millis(50);

/// Reads on a task of its own, which dropping cancels. So a read ahead goes on while earlier rows are printed, and a
/// paused query holds up no other. A query's own expressions stay off such tasks, since they may run for long.
pub(super) async fn in_background<T: Send + 'static>(
    read: impl Future<Output = Result<T, QueueError>> + Send + 'static,
) -> Result<T, QueueError> {
    let ended = |_| StoreError::SessionLost("the runtime is shutting down".into());
    let query = Arc::new(AtomicWaker::new());
    let mut task = pin!(SpawnedTask::spawn(with_signs_of_life(read, Arc::clone(&query))).join_unwind());
    let joined = poll_fn(|context| {
        query.register(context.waker());
        task.as_mut().poll(context)
    });
    joined.await.map_err(ended)?
}

async fn with_signs_of_life<T>(read: impl Future<Output = T>, query: Arc<AtomicWaker>) -> T {
    let mut read = pin!(read);
    let mut last_sign = Instant::now();
    poll_fn(|context| {
        if last_sign.elapsed() > SIGN_OF_LIFE_EVERY {
            last_sign = Instant::now();
            query.wake();
        }
        read.as_mut().poll(context)
    })
    .await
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
