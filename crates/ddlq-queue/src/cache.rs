//! Entries kept between reads.
//!
//! The protocol never rewrites an entry or a finished mark, and every other change adds or removes a child of `active`
//! or `finished`. So a kept entry holds for as long as both directories have the same `czxid`, `cversion` and number of
//! children. No one of these is enough: names return after a reset, and Keeper counts `cversion` its own way.

use std::sync::Arc;
use std::time::Duration;

use ddlq_store::Stat;
use quick_cache::Weighter;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{EntryState, HostProgress};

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
pub(crate) struct Kept {
    pub(crate) state: Arc<EntryState>,
    /// When its submission was read.
    pub(crate) since: Instant,
}

impl Kept {
    /// Whether the entry is still the one that was read, rather than a namesake.
    pub(crate) fn is_same_entry(&self, [_, finished]: &[Stat; 2]) -> bool {
        self.state.stats.is_some_and(|[_, kept]| (kept.czxid, kept.ctime) == (finished.czxid, finished.ctime))
    }

    pub(crate) fn is_unchanged(&self, stats: &[Stat; 2]) -> bool {
        let stamp = |stat: Stat| (stat.czxid, stat.ctime, stat.cversion, stat.num_children);
        self.state.stats.is_some_and(|kept| kept.map(stamp) == stats.map(stamp))
    }
}

#[derive(Clone)]
struct Bytes;

impl Weighter<String, Kept> for Bytes {
    fn weight(&self, _: &String, Kept { state, .. }: &Kept) -> u64 {
        (512 + state.submission.text_size() + state.hosts.len() * size_of::<HostProgress>()) as u64
    }
}

#[derive(Debug)]
pub(crate) struct Cache {
    pub(crate) options: CacheOptions,
    entries: quick_cache::sync::Cache<String, Kept, Bytes>,
    /// A dashboard's queries all miss at once. They take turns at these, so that the first reads for the rest.
    pub(crate) listing: Mutex<()>,
    pub(crate) loading_marks: Mutex<()>,
}

impl Cache {
    pub(crate) fn new(options: CacheOptions) -> Self {
        let entries = quick_cache::sync::Cache::with_weighter(1024, options.max_bytes, Bytes);
        Self { options, entries, listing: Mutex::default(), loading_marks: Mutex::default() }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Kept> {
        self.entries.get(name).filter(|kept| kept.since.elapsed() < self.options.max_age)
    }

    pub(crate) fn keep(&self, kept: Kept) {
        let EntryState { has_active, has_finished, stats, fault, submission, .. } = &*kept.state;
        // A refusal may be lifted without any change to the directories.
        if *has_active && *has_finished && stats.is_some() && fault.is_none() && submission.czxid != 0 {
            self.entries.insert(submission.name.clone(), kept);
        }
    }

    pub(crate) fn forget(&self, name: &str) {
        self.entries.remove(name);
    }

    /// Forgets the entries that are not in `names`, which is sorted.
    pub(crate) fn retain(&self, names: &[String]) {
        self.entries.retain(|name, _| names.binary_search(name).is_ok());
    }
}
