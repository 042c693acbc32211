//! Room on the stack. Planning and evaluating recurse as deep as a query's expressions, and an embedder's threads may
//! have only 2 MiB.

use std::future::poll_fn;
use std::pin::pin;

/// Enough for the deepest query within the limits, in a dev build.
const NEEDED_BYTES: usize = 32 << 20;

/// Runs `work` on a new stack if this one has too little left.
pub(crate) fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(NEEDED_BYTES, NEEDED_BYTES, work)
}

/// Runs each step of `future` [`with_room`].
pub(crate) async fn poll_with_room<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    poll_fn(|context| with_room(|| future.as_mut().poll(context))).await
}
