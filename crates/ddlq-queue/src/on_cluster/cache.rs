//! Entries kept between reads.
//!
//! The protocol never rewrites an entry or a finished mark, and every other change adds or removes a child of `active`
//! or `finished`. So a cached entry holds for as long as both directories have the same `czxid`, `cversion` and number of
//! children. No one of these is enough: names return after a reset, and Keeper counts `cversion` its own way.

use std::sync::Arc;
use std::time::Duration;

use ddlq_store::Stat;
use quick_cache::Weighter;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::progress::{DirectoryStats, EntryState, HostProgress};

/// The limits of a queue's cache.
#[derive(Clone, Copy, Debug)]
pub struct CacheOptions {
    /// Roughly the most memory to use, not counting error messages.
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

#[derive(Clone)]
struct ApproximateBytes;

impl Weighter<String, CachedEntry> for ApproximateBytes {
    fn weight(&self, _: &String, CachedEntry { state, .. }: &CachedEntry) -> u64 {
        (512 + state.submission.text_size() + state.hosts.len() * size_of::<HostProgress>()) as u64
    }
}

#[derive(Debug)]
pub(super) struct Cache {
    pub(super) options: CacheOptions,
    entries: quick_cache::sync::Cache<String, CachedEntry, ApproximateBytes>,
    /// A dashboard's queries all miss at once. They take turns at these, so that the first reads for the rest.
    pub(super) listing: Mutex<()>,
    pub(super) loading_marks: Mutex<()>,
}

impl Cache {
    pub(super) fn new(options: CacheOptions) -> Self {
        let entries = quick_cache::sync::Cache::with_weighter(1024, options.max_bytes, ApproximateBytes);
        Self { options, entries, listing: Mutex::default(), loading_marks: Mutex::default() }
    }

    pub(super) fn get(&self, name: &str) -> Option<CachedEntry> {
        self.entries.get(name).filter(|cached| cached.read_at.elapsed() < self.options.max_age)
    }

    /// Keeps an entry that was read whole. A refusal may be lifted without any change to the directories.
    pub(super) fn keep(&self, cached: CachedEntry) {
        let EntryState { has_active, has_finished, stats, fault, submission, .. } = &*cached.state;
        let was_read_whole = stats.is_some() && fault.is_none() && submission.czxid != 0;
        if *has_active && *has_finished && was_read_whole {
            self.entries.insert(submission.name.clone(), cached);
        }
    }

    pub(super) fn forget(&self, name: &str) {
        self.entries.remove(name);
    }

    /// Forgets the entries that are not in `names`, which is sorted.
    pub(super) fn retain(&self, names: &[String]) {
        self.entries.retain(|name, _| names.binary_search(name).is_ok());
    }
}
