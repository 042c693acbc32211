//! The handle through which a queue is read.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use ddlq_protocol::{ENTRY_PREFIX, QueuePaths, Topology, mask};
use ddlq_store::{Meter, Reader, Store};

use crate::cache::{Cache, CacheOptions};
use crate::{QueueError, Result};

/// Whether what is read shows passwords and keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Secrets {
    /// They read `[HIDDEN]`.
    #[default]
    Masked,
    /// They are shown.
    Shown,
}

impl Secrets {
    /// A znode's raw data, as it may be shown.
    pub fn znode(self, data: &[u8]) -> Cow<'_, [u8]> {
        if self == Self::Masked { mask::znode(data) } else { data.into() }
    }

    /// A named value, as it may be shown.
    pub fn setting(self, name: &str, value: &str) -> String {
        self.text(value, |value| mask::setting(name, value))
    }

    pub(crate) fn text<'a>(self, text: &'a str, mask: impl FnOnce(&'a str) -> Cow<'a, str>) -> String {
        if self == Self::Masked && !text.is_empty() { mask(text).into_owned() } else { text.to_owned() }
    }
}

/// One queue in one store. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Queue {
    pub(crate) reader: Reader,
    pub(crate) paths: QueuePaths,
    pub(crate) secrets: Secrets,
    pub(crate) cache: Option<Arc<Cache>>,
    /// Escaped ids.
    pub(crate) configured_hosts: Arc<BTreeSet<String>>,
    fixed_now: Option<i64>,
}

impl Queue {
    /// The queue at ClickHouse's default paths, with secrets masked and nothing cached.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let fixed_now = store.frozen_at();
        Self {
            reader: Reader::new(store),
            paths: QueuePaths::default(),
            secrets: Secrets::Masked,
            cache: None,
            configured_hosts: Arc::default(),
            fixed_now,
        }
    }

    /// The same queue through another client of its ensemble, whose lost sessions are its own.
    pub fn with_store(self, store: Arc<dyn Store>) -> Self {
        Self { reader: Reader::new(store), ..self }
    }

    /// Uses other paths.
    pub fn with_paths(self, paths: QueuePaths) -> Self {
        Self { paths, ..self }.with_fresh_cache()
    }

    /// Shows or masks secrets.
    pub fn with_secrets(self, secrets: Secrets) -> Self {
        Self { secrets, ..self }.with_fresh_cache()
    }

    /// Counts the hosts of these clusters as this queue's, even before an entry lists them. The registry cannot tell:
    /// installations with queues of their own share it.
    pub fn with_hosts_of(mut self, topology: &Topology) -> Self {
        let replicas = topology.clusters.values().flat_map(|cluster| cluster.replicas());
        Arc::make_mut(&mut self.configured_hosts).extend(replicas.map(|replica| replica.host.encode()));
        self
    }

    /// Stops the clock at `now`, in milliseconds since 1970.
    pub fn with_now(self, now: i64) -> Self {
        Self { fixed_now: Some(now), ..self }
    }

    /// Keeps entries between reads, and checks on every read that they still hold.
    pub fn with_cache(self, options: CacheOptions) -> Self {
        Self { cache: Some(Arc::new(Cache::new(options))), ..self }
    }

    /// The same queue, with every znode read afresh.
    pub fn uncached(&self) -> Self {
        Self { cache: None, ..self.clone() }
    }

    /// The same queue, with its requests counted on `meter`.
    pub fn metered(&self, meter: Arc<Meter>) -> Self {
        Self { reader: Reader::metered(Arc::clone(self.store()), meter), ..self.clone() }
    }

    /// What clones have cached was read under other settings.
    fn with_fresh_cache(self) -> Self {
        Self { cache: self.cache.as_ref().map(|cache| Arc::new(Cache::new(cache.options))), ..self }
    }

    /// Its store.
    pub fn store(&self) -> &Arc<dyn Store> {
        self.reader.store()
    }

    /// Raw, metered access to its store.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// Its paths.
    pub fn paths(&self) -> &QueuePaths {
        &self.paths
    }

    /// Whether it masks secrets.
    pub fn secrets(&self) -> Secrets {
        self.secrets
    }

    /// The time that its clock is stopped at, if it is.
    pub fn fixed_now(&self) -> Option<i64> {
        self.fixed_now
    }

    /// The time that ages are measured from, in milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.fixed_now.unwrap_or_else(|| chrono::Utc::now().timestamp_millis())
    }

    /// The names of the entries, oldest first.
    pub async fn entry_names(&self) -> Result<Vec<String>> {
        Ok(self.children().await?.0)
    }

    /// The entries, and the other children, which workers ignore.
    pub(crate) async fn children(&self) -> Result<(Vec<String>, Vec<String>)> {
        let listing = self.reader.list(self.paths.queue()).await?;
        let is_missing = listing.is_none();
        let (entries, strays): (Vec<_>, Vec<_>) =
            listing.into_iter().flatten().partition(|name| name.starts_with(ENTRY_PREFIX));
        // A directory full of other things is more likely a wrong path than an empty queue.
        if is_missing || entries.is_empty() && !strays.is_empty() {
            let candidates = self.other_queues().await?;
            if is_missing || !candidates.is_empty() {
                let (path, store) = (self.paths.queue().to_owned(), self.store().describe());
                return Err(QueueError::NoQueue { path, store, candidates });
            }
        }
        if let Some(cache) = &self.cache {
            cache.retain(&entries);
        }
        Ok((entries, strays))
    }
}
