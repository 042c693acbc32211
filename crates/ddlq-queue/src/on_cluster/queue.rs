//! The handle through which a queue is read.

use std::collections::BTreeSet;
use std::sync::Arc;

use ddlq_protocol::{QueuePaths, Timestamp, Topology, is_entry_name};
use ddlq_store::{Meter, Reader, Store};

use super::cache::{Cache, CacheOptions, SharedCache};
use crate::{Ensemble, QueueError, Result, Secrets};

/// One queue in one store. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Queue {
    ensemble: Ensemble,
    pub(crate) paths: QueuePaths,
    pub(super) cache: Option<Arc<Cache>>,
    /// Escaped ids.
    pub(crate) configured_hosts: Arc<BTreeSet<String>>,
    history: Option<Arc<dyn Store>>,
}

/// The children of the queue's node, in order.
pub(super) struct Children {
    pub(super) entries: Vec<String>,
    /// Those that are not entries. Workers ignore them.
    pub(super) strays: Vec<String>,
}

impl Queue {
    /// The queue at ClickHouse's default paths, with secrets masked and nothing cached.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self::on(Ensemble::new(store))
    }

    /// The queue at ClickHouse's default paths in `ensemble`, with nothing cached.
    pub fn on(ensemble: Ensemble) -> Self {
        Self { ensemble, paths: QueuePaths::default(), cache: None, configured_hosts: Arc::default(), history: None }
    }

    /// The same queue through another client of its ensemble, whose lost sessions are its own.
    pub fn with_store(self, store: Arc<dyn Store>) -> Self {
        Self { ensemble: self.ensemble.with_store(store), ..self }
    }

    /// Uses other paths.
    pub fn with_paths(self, paths: QueuePaths) -> Self {
        Self { paths, ..self }.with_fresh_cache()
    }

    /// Shows or masks secrets.
    pub fn with_secrets(self, secrets: Secrets) -> Self {
        Self { ensemble: self.ensemble.with_secrets(secrets), ..self }.with_fresh_cache()
    }

    /// Counts the hosts of these clusters as this queue's, even before an entry lists them. The registry cannot tell:
    /// installations with queues of their own share it.
    pub fn with_hosts_of(mut self, topology: &Topology) -> Self {
        let replicas = topology.clusters.values().flat_map(|cluster| cluster.replicas());
        Arc::make_mut(&mut self.configured_hosts).extend(replicas.map(|replica| replica.host.encode()));
        self
    }

    /// Lets a diagnosis and a replay know the entries that have been cleaned. `history` is a store that has a
    /// [recording](Store::recording) of this queue. The tables still show the queue alone.
    pub fn with_history(self, history: Arc<dyn Store>) -> Self {
        Self { history: Some(history), ..self }
    }

    /// The same queue in its history, if it has one or is one.
    pub fn history(&self) -> Option<Self> {
        let store = self.history.as_ref().unwrap_or(self.store());
        store.recording().map(|_| Self { history: None, ..self.uncached().with_store(Arc::clone(store)) })
    }

    /// Stops the clock at `now`, in milliseconds since 1970.
    pub fn with_now(self, now: i64) -> Self {
        Self { ensemble: self.ensemble.with_now(Timestamp::from_millis(now)), ..self }
    }

    /// Keeps entries between reads, and checks on every read that they still hold.
    pub fn with_cache(self, options: CacheOptions) -> Self {
        self.with_shared_cache(&SharedCache::new(options))
    }

    /// The same, in memory that other queues use too.
    pub fn with_shared_cache(self, cache: &SharedCache) -> Self {
        Self { cache: Some(Arc::new(Cache::new(cache))), ..self }
    }

    /// The same queue, with every znode read afresh.
    pub fn uncached(&self) -> Self {
        Self { cache: None, ..self.clone() }
    }

    /// The same queue, with its requests counted on `meter`.
    pub fn metered(&self, meter: Arc<Meter>) -> Self {
        Self { ensemble: self.ensemble.metered(meter), ..self.clone() }
    }

    /// What clones have cached was read under other settings.
    fn with_fresh_cache(self) -> Self {
        Self { cache: self.cache.as_ref().map(|cache| Arc::new(Cache::new(&cache.shared))), ..self }
    }

    /// The ensemble that it is in.
    pub fn ensemble(&self) -> &Ensemble {
        &self.ensemble
    }

    /// Its store.
    pub fn store(&self) -> &Arc<dyn Store> {
        self.ensemble.store()
    }

    /// Raw, metered access to its store.
    pub fn reader(&self) -> &Reader {
        self.ensemble.reader()
    }

    /// Its paths.
    pub fn paths(&self) -> &QueuePaths {
        &self.paths
    }

    /// Whether it masks secrets.
    pub fn secrets(&self) -> Secrets {
        self.ensemble.secrets()
    }

    /// The time that its clock is stopped at, if it is, in milliseconds since 1970.
    pub fn fixed_now(&self) -> Option<i64> {
        self.ensemble.fixed_now().map(Timestamp::as_millis)
    }

    /// The time that ages are measured from, in milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.ensemble.now().as_millis()
    }

    /// The names of the entries, oldest first.
    pub async fn entry_names(&self) -> Result<Vec<String>> {
        Ok(self.children().await?.entries)
    }

    /// The names of at most `count` entries, newest first. A queue that has yet to be created has none.
    pub async fn newest_entry_names(&self, count: usize) -> Result<Vec<String>> {
        let names = self.reader().list(self.paths.queue()).await?.unwrap_or_default();
        Ok(names.into_iter().rev().filter(|name| is_entry_name(name)).take(count).collect())
    }

    pub(super) async fn children(&self) -> Result<Children> {
        let Some(names) = self.reader().list(self.paths.queue()).await? else {
            return Err(self.no_queue(self.other_queues().await?));
        };
        let (entries, strays): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| is_entry_name(name));
        // A directory full of other things is more likely a wrong path than an empty queue.
        if entries.is_empty() && !strays.is_empty() {
            let candidates = self.other_queues().await?;
            if !candidates.is_empty() {
                return Err(self.no_queue(candidates));
            }
        }
        if let Some(cache) = &self.cache {
            cache.retain(&entries);
        }
        Ok(Children { entries, strays })
    }

    fn no_queue(&self, candidates: Vec<String>) -> QueueError {
        QueueError::NoQueue { path: self.paths.queue().to_owned(), store: self.store().describe(), candidates }
    }
}
