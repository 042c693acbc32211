//! Entries kept between reads.
//!
//! The protocol never rewrites an entry or a finished mark, and every other change adds or removes a child of `active`
//! or `finished`. So a cached entry holds for as long as both directories have the same `czxid`, `cversion` and number of
//! children. No one of these is enough: names return after a reset, and Keeper counts `cversion` its own way.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ddlq_store::Stat;
use quick_cache::Weighter;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::progress::{DirectoryStats, EntryState, HostProgress};
use super::shared_reads::SharedReads;

/// Short, so that on a silent ensemble queries fail side by side and not one after the other.
const WAIT_FOR_SHARED_CHECK: Duration = Duration::from_millis(100);

/// The limits of a queue's cache.
#[derive(Clone, Copy, Debug)]
pub struct CacheOptions {
    /// Roughly the most memory to use.
    pub max_bytes: u64,
    /// How long an entry is kept, and so how long an edit by hand can go unseen.
    pub max_age: Duration,
}

impl Default for CacheOptions {
    fn default() -> Self {
        Self { max_bytes: 128 << 20, max_age: Duration::from_secs(60) }
    }
}

#[derive(Clone, Debug)]
pub(super) struct CachedEntry {
    pub(super) state: Arc<EntryState>,
    /// When its submission was read.
    pub(super) read_at: Instant,
}

impl CachedEntry {
    /// Whether the entry is still the one that was read, rather than another of the same name.
    pub(super) fn is_same_entry(&self, now: &DirectoryStats) -> bool {
        self.state.stats.is_some_and(|then| is_same_node(&then.finished, &now.finished))
    }

    pub(super) fn is_unchanged(&self, now: &DirectoryStats) -> bool {
        let Some(then) = self.state.stats else { return false };
        has_same_children(&then.active, &now.active) && has_same_children(&then.finished, &now.finished)
    }
}

fn is_same_node(then: &Stat, now: &Stat) -> bool {
    then.czxid == now.czxid && then.ctime == now.ctime
}

fn has_same_children(then: &Stat, now: &Stat) -> bool {
    is_same_node(then, now) && then.cversion == now.cversion && then.num_children == now.num_children
}

/// An entry's weight must not change while it is in the cache, and its marks are loaded later. So it is stored.
#[derive(Clone, Debug)]
struct Weighed {
    cached: CachedEntry,
    bytes: u64,
}

impl Weighed {
    fn new(cached: CachedEntry) -> Self {
        let state = &cached.state;
        let of_host =
            |host: &HostProgress| size_of::<HostProgress>() + host.mark().map_or(0, |mark| mark.outcome.message.len());
        let bytes = 512 + state.submission.text_size() + state.hosts.iter().map(of_host).sum::<usize>();
        Self { cached, bytes: bytes as u64 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key {
    queue: u64,
    entry: String,
}

#[derive(Clone)]
struct StoredWeight;

impl Weighter<Key, Weighed> for StoredWeight {
    fn weight(&self, _: &Key, weighed: &Weighed) -> u64 {
        weighed.bytes
    }
}

/// Memory for the entries of several queues, within one limit. See [`Queue::with_shared_cache`](crate::Queue::with_shared_cache).
/// Cloning is cheap.
#[derive(Clone, Debug)]
pub struct SharedCache {
    options: CacheOptions,
    entries: Arc<quick_cache::sync::Cache<Key, Weighed, StoredWeight>>,
}

impl SharedCache {
    /// An empty cache.
    pub fn new(options: CacheOptions) -> Self {
        Self {
            options,
            entries: Arc::new(quick_cache::sync::Cache::with_weighter(1024, options.max_bytes, StoredWeight)),
        }
    }
}

/// One queue's part of a [`SharedCache`].
#[derive(Debug)]
pub(super) struct Cache {
    pub(super) shared: SharedCache,
    queue: u64,
    /// Those that it may hold, so that forgetting some does not take a pass over other queues' entries.
    kept_names: parking_lot::Mutex<BTreeSet<String>>,
    /// A dashboard's queries all miss at once. They take turns at these, so that the first reads for the rest.
    pub(super) listing: Mutex<()>,
    pub(super) loading_marks: Mutex<()>,
    /// Queries that check the same entries at the same time share the requests.
    pub(super) checks: SharedReads<Check, Arc<[Option<DirectoryStats>]>>,
}

/// A reading of the stats of some entries' directories.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Check {
    /// The store's address in memory. Another client of the ensemble may be on a server that lags, so it shares no check.
    pub(super) client: usize,
    pub(super) entries: Vec<String>,
}

impl Cache {
    pub(super) fn new(shared: &SharedCache) -> Self {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        Self {
            shared: shared.clone(),
            queue: QUEUES.fetch_add(1, Ordering::Relaxed),
            kept_names: Default::default(),
            listing: Mutex::default(),
            loading_marks: Mutex::default(),
            checks: SharedReads::new(WAIT_FOR_SHARED_CHECK),
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<CachedEntry> {
        let Weighed { cached, .. } = self.shared.entries.get(&self.key(name))?;
        (cached.read_at.elapsed() < self.shared.options.max_age).then_some(cached)
    }

    /// Keeps an entry that was read whole. A refusal may be lifted without any change to the directories.
    pub(super) fn keep(&self, cached: CachedEntry) {
        let EntryState { has_active, has_finished, stats, fault, submission, .. } = &*cached.state;
        let was_read_whole = stats.is_some() && fault.is_none() && submission.czxid != 0;
        if *has_active && *has_finished && was_read_whole {
            self.kept_names.lock().insert(submission.name.clone());
            self.shared.entries.insert(self.key(&submission.name), Weighed::new(cached));
        }
    }

    /// Counts the messages of the marks that have been loaded since it was kept.
    pub(super) fn weigh_again(&self, name: &str) {
        let key = self.key(name);
        if let Some(Weighed { cached, .. }) = self.shared.entries.peek(&key) {
            // It fails if the entry has gone meanwhile.
            let _ = self.shared.entries.replace(key, Weighed::new(cached), true);
        }
    }

    pub(super) fn forget(&self, name: &str) {
        self.shared.entries.remove(&self.key(name));
    }

    /// Forgets the entries that are not in `names`, which is sorted.
    pub(super) fn retain(&self, names: &[String]) {
        for gone in self.kept_names.lock().extract_if(.., |name| names.binary_search(name).is_err()) {
            self.forget(&gone);
        }
    }

    fn key(&self, name: &str) -> Key {
        Key { queue: self.queue, entry: name.into() }
    }
}

#[cfg(test)]
mod tests {
    use ddlq_protocol::Outcome;

    use super::*;
    use crate::testing::{BOTH, SQL, Scene};

    #[tokio::test]
    async fn queues_that_share_a_cache_keep_their_own_entries_and_messages_count() {
        const MAX_BYTES: u64 = 1 << 20;
        let cache = SharedCache::new(CacheOptions { max_bytes: MAX_BYTES, ..CacheOptions::default() });
        let mut queues = Vec::new();
        for letter in ["a", "b"] {
            let scene = Scene::in_memory().await;
            for _ in 0..100 {
                let name = scene.done_by(SQL, BOTH, &["a"]).await;
                let outcome = Outcome::failure(60, letter.repeat(20_000));
                scene.put(&name, &["finished", &Scene::id("b")], &outcome.to_bytes()).await;
            }
            queues.push((letter, scene.queue().with_shared_cache(&cache)));
        }
        for (letter, queue) in queues.iter().cycle().take(4) {
            let entries = queue.read_all().await.unwrap().entries;
            assert!(entries.iter().all(|entry| entry.hosts[1].failure().unwrap().outcome.message.starts_with(letter)));
        }
        let held: u64 = cache.entries.iter().map(|(_, weighed)| Weighed::new(weighed.cached).bytes).sum();
        assert!((MAX_BYTES / 4..=MAX_BYTES).contains(&held), "{held}");
    }
}
