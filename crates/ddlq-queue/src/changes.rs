//! When to read again. Everything that follows the znodes loops over a [`Changes`].
//!
//! An item says only "read now". It carries no data, because a watch can be lost, and can fire for nothing: what to do
//! is decided from what is read, never from having seen every event. The watch is set before the item is given, so a
//! change during the reading leads to another item.

use std::sync::Arc;
use std::time::Duration;

use ddlq_store::{Session, Store, StoreError, Watch, path};
use tokio::time::{Instant, sleep, timeout};

/// The pause after a fault doubles this many times.
const MAX_DOUBLINGS: u32 = 5;

/// How often to read when no watch says so.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pacing {
    /// The longest wait for a watch.
    pub poll_interval: Duration,
    /// The first pause after a fault. It grows to 32 times this.
    pub retry_delay: Duration,
}

impl Pacing {
    /// For when a person or a script is waiting: never more than a second.
    pub const INTERACTIVE: Self = Self::new(Duration::from_secs(1), Duration::from_millis(30));

    /// See the fields.
    pub const fn new(poll_interval: Duration, retry_delay: Duration) -> Self {
        Self { poll_interval, retry_delay }
    }
}

/// What the next item waits for.
#[derive(Debug)]
enum Wait {
    Nothing,
    /// The watch, or the poll interval.
    Watch(Watch),
    /// The poll interval, since the store could not be reached.
    Poll,
    /// The pause after a fault.
    Retry,
}

/// An endless stream of the moments at which a znode's children may have changed.
#[derive(Debug)]
pub struct Changes {
    store: Arc<dyn Store>,
    directory: String,
    pacing: Pacing,
    deadline: Option<Instant>,
    wait: Wait,
    failures_in_a_row: u32,
}

impl Changes {
    /// Follows the children of `directory`, which need not exist yet. The first item comes at once.
    pub fn new(store: &Arc<dyn Store>, directory: String, pacing: Pacing) -> Self {
        Self { store: Arc::clone(store), directory, pacing, deadline: None, wait: Wait::Nothing, failures_in_a_row: 0 }
    }

    /// Also gives an item when `time` has passed, for a last reading. `None` means never.
    pub fn with_timeout(self, time: Option<Duration>) -> Self {
        Self { deadline: time.and_then(|time| Instant::now().checked_add(time)), ..self }
    }

    /// Whether the timeout has passed.
    pub fn is_past_deadline(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Waits until it is time to read. An error says that the store cannot be reached. The stream goes on after
    /// it, so treat it like a reading that failed.
    pub async fn next(&mut self) -> Result<(), StoreError> {
        match &self.wait {
            Wait::Nothing => {}
            Wait::Watch(watch) => {
                let _fired_or_not = timeout(self.time_to_next_poll(), watch.fired()).await;
            }
            Wait::Poll => sleep(self.time_to_next_poll()).await,
            Wait::Retry => sleep(self.retry_pause()).await,
        }
        if !matches!(self.wait, Wait::Retry) {
            self.failures_in_a_row = 0;
        }
        self.wait = Wait::Poll;
        let session = self.store.session().await?;
        let watch = match self.set_watch(&*session).await {
            Ok(watch) => watch,
            Err(error) if error.is_connection_fault() => return Err(error),
            // The reading will meet whatever is wrong with the znode, and can say what that means. Until the next poll
            // only the end of the session counts as a change.
            Err(_) => Watch::new(session.ended()),
        };
        self.wait = Wait::Watch(watch);
        Ok(())
    }

    /// Says that the reading failed. The next item comes after a pause, which grows while they keep failing.
    pub fn back_off(&mut self) {
        self.wait = Wait::Retry;
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
    }

    /// Makes the next item come at once.
    pub fn repeat_now(&mut self) {
        self.wait = Wait::Nothing;
    }

    /// Follows `directory` from now on. If it is a new one, the next item comes at once, since it had no watch.
    pub fn follow(&mut self, directory: String) {
        if directory != self.directory {
            self.directory = directory;
            self.repeat_now();
        }
    }

    /// How many readings have failed since the last good one.
    pub fn failures_in_a_row(&self) -> u32 {
        self.failures_in_a_row
    }

    fn time_to_next_poll(&self) -> Duration {
        match self.deadline {
            Some(deadline) => self.pacing.poll_interval.min(deadline.saturating_duration_since(Instant::now())),
            None => self.pacing.poll_interval,
        }
    }

    fn retry_pause(&self) -> Duration {
        let doublings = self.failures_in_a_row.saturating_sub(1).min(MAX_DOUBLINGS);
        self.pacing.retry_delay.saturating_mul(1 << doublings)
    }

    async fn set_watch(&self, session: &dyn Session) -> Result<Watch, StoreError> {
        match session.watch_children(&self.directory).await {
            Err(error @ (StoreError::NoNode(_) | StoreError::Denied(_))) => match path::split(&self.directory) {
                Some((parent, _)) => self.watch_for_directory(session, parent).await,
                None => Err(error),
            },
            other => other,
        }
    }

    async fn watch_for_directory(&self, session: &dyn Session, parent: &str) -> Result<Watch, StoreError> {
        let on_parent = session.watch_children(parent).await?;
        // The directory may have been made just before that watch was set.
        Ok(session.watch_children(&self.directory).await.unwrap_or(on_parent))
    }
}

#[cfg(test)]
mod tests {
    use ddlq_store::MemoryStore;
    use futures::FutureExt;

    use super::*;

    const NEVER: Duration = Duration::from_secs(3600);

    fn is_due(changes: &mut Changes) -> bool {
        changes.next().now_or_never().is_some()
    }

    #[tokio::test]
    async fn an_item_comes_at_first_and_after_each_change() {
        let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
        let session = store.session().await.unwrap();
        let mut changes = Changes::new(&store, "/q".into(), Pacing::new(NEVER, NEVER));
        assert!(is_due(&mut changes));
        for path in ["/q", "/q/a"] {
            assert!(!is_due(&mut changes), "before {path}");
            session.create_path(path).await.unwrap();
            assert!(is_due(&mut changes), "after {path}");
        }
        store.close().await;
        assert!(is_due(&mut changes), "a new session may show anything");
        changes.follow("/q".into());
        assert!(!is_due(&mut changes));
        changes.follow("/q/a".into());
        assert!(is_due(&mut changes));
    }

    #[tokio::test]
    async fn pauses_grow_while_readings_fail() {
        let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
        let mut changes = Changes::new(&store, "/".into(), Pacing::new(Duration::ZERO, Duration::from_micros(1)));
        let mut pauses = Vec::new();
        for _ in 0..7 {
            changes.next().await.unwrap();
            changes.back_off();
            pauses.push(changes.retry_pause().as_micros());
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 32, 32]);
        changes.next().await.unwrap();
        changes.next().await.unwrap();
        assert_eq!(changes.failures_in_a_row(), 0);
    }

    #[tokio::test]
    async fn the_deadline_ends_a_wait() {
        let store: Arc<dyn Store> = Arc::new(MemoryStore::new());
        let changes = Changes::new(&store, "/no/parent".into(), Pacing::new(NEVER, NEVER));
        let mut changes = changes.with_timeout(Some(Duration::from_millis(5)));
        changes.next().await.unwrap();
        changes.next().await.unwrap();
        assert!(changes.is_past_deadline());
        assert!(!changes.with_timeout(Some(Duration::MAX)).is_past_deadline());
    }
}
