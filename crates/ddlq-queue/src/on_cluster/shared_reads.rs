//! One read for the queries that want the same thing at the same time, as a dashboard's do.
//!
//! A caller takes only the result of a read that began after it asked, so it is never staler than a read of its own.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, MutexGuard};

#[derive(Debug)]
pub(super) struct SharedReads<K, V> {
    /// A group, and its result, last only as long as someone is in it.
    groups: parking_lot::Mutex<HashMap<K, Weak<Group<V>>>>,
    /// How long a caller waits for others before it reads for itself.
    patience: Duration,
    /// Whether the last read took so long that waiting for others would be in vain.
    is_slow: AtomicBool,
}

/// The callers that want one key. They take turns.
#[derive(Debug)]
struct Group<V> {
    reads_begun: AtomicU64,
    /// Whoever holds the lock is reading.
    last_read: Mutex<Option<FinishedRead<V>>>,
}

#[derive(Debug)]
struct FinishedRead<V> {
    /// How many reads had begun before it.
    number: u64,
    value: V,
}

impl<K: Eq + Hash, V: Clone> SharedReads<K, V> {
    pub(super) fn new(patience: Duration) -> Self {
        Self { groups: parking_lot::Mutex::default(), patience, is_slow: AtomicBool::new(false) }
    }

    /// The result of `read`, or of another caller's with the same `key`. An error is not shared.
    pub(super) async fn get<E>(&self, key: K, read: impl Future<Output = Result<V, E>>) -> Result<V, E> {
        let group = self.join(key);
        // A read with a lower number began before this call, and may have missed a change.
        let first_usable = group.reads_begun.load(Ordering::SeqCst);
        let Some(mut last_read) = self.turn_in(&group).await else { return self.timed(read).await };
        if let Some(finished) = &*last_read
            && finished.number >= first_usable
        {
            return Ok(finished.value.clone());
        }
        let number = group.reads_begun.fetch_add(1, Ordering::SeqCst);
        let value = self.timed(read).await?;
        *last_read = Some(FinishedRead { number, value: value.clone() });
        Ok(value)
    }

    fn join(&self, key: K) -> Arc<Group<V>> {
        let mut groups = self.groups.lock();
        groups.retain(|_, group| group.strong_count() > 0);
        if let Some(group) = groups.get(&key).and_then(Weak::upgrade) {
            return group;
        }
        let group = Arc::new(Group { reads_begun: AtomicU64::new(0), last_read: Mutex::new(None) });
        groups.insert(key, Arc::downgrade(&group));
        group
    }

    /// `None` if it is not worth waiting for.
    async fn turn_in<'a>(&self, group: &'a Group<V>) -> Option<MutexGuard<'a, Option<FinishedRead<V>>>> {
        match group.last_read.try_lock() {
            Ok(turn) => Some(turn),
            Err(_) if self.is_slow.load(Ordering::Relaxed) => None,
            Err(_) => tokio::time::timeout(self.patience, group.last_read.lock()).await.ok(),
        }
    }

    async fn timed<T>(&self, read: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let outcome = read.await;
        // A caller waits for up to two reads: the rest of one that it cannot use, and the next.
        self.is_slow.store(2 * started.elapsed() > self.patience, Ordering::Relaxed);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::FutureExt;
    use futures::future::join_all;
    use tokio::task::yield_now;

    use super::*;

    #[tokio::test]
    async fn those_who_ask_during_a_read_share_the_next_and_not_that_one() {
        let shared = SharedReads::new(Duration::from_secs(3600));
        let reads = Cell::new(0);
        let read = async || {
            let own = reads.replace(reads.get() + 1);
            yield_now().await;
            Ok::<_, ()>(own)
        };
        let answers = join_all(["a", "a", "a", "b", "a"].map(|key| shared.get(key, read()))).await;
        assert_eq!(answers, [Ok(0), Ok(2), Ok(2), Ok(1), Ok(2)]);
        assert_eq!(shared.get("a", read()).await, Ok(3));
    }

    #[tokio::test]
    async fn a_read_that_fails_or_hangs_is_no_one_elses_trouble() {
        let shared = SharedReads::new(Duration::from_secs(3600));
        let read = async |outcome: Result<u8, ()>| {
            yield_now().await;
            outcome
        };
        let answers = join_all([Ok(1), Err(()), Ok(3)].map(|outcome| shared.get((), read(outcome)))).await;
        assert_eq!(answers, [Ok(1), Err(()), Ok(3)]);

        let shared = SharedReads::new(Duration::from_millis(1));
        let answer = tokio::select! {
            biased;
            hung = shared.get((), std::future::pending()) => hung,
            behind_it = shared.get((), read(Ok(4))) => behind_it,
        };
        assert_eq!(answer, Ok(4));
    }

    #[tokio::test]
    async fn no_one_waits_while_reads_are_slow() {
        let shared = SharedReads::new(Duration::from_secs(3600));
        shared.is_slow.store(true, Ordering::Relaxed);
        let mut hung = Box::pin(shared.get((), std::future::pending::<Result<u8, ()>>()));
        assert_eq!((&mut hung).now_or_never(), None);
        assert_eq!(shared.get((), async { Ok::<_, ()>(1) }).now_or_never(), Some(Ok(1)));
    }
}
