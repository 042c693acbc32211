//! Reading across sessions, with the cost counted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use crate::session::optional;
use crate::{Expect, Node, Result, Session, Store, StoreError, path};

/// The most children that one listing may have. The client buffers a reply of any size.
const MAX_CHILDREN: i32 = 1_000_000;
/// How many nodes a walk reads at a time.
const WALK_STEP: usize = 500;
const ATTEMPTS: usize = 3;

/// A path, and its node or why that cannot be read.
type Visited = (String, Result<Node>);

/// What a piece of work has asked of the store.
#[derive(Debug, Default)]
pub struct Meter {
    requests: AtomicU64,
    znodes: AtomicU64,
    bytes: AtomicU64,
}

impl Meter {
    /// Counts requests sent and the reads of data or children in them.
    pub fn add_requests(&self, requests: usize, znodes: usize) {
        self.requests.fetch_add(requests as u64, Relaxed);
        self.znodes.fetch_add(znodes as u64, Relaxed);
    }

    /// Requests sent. A multi-read is one.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    /// Reads of a node's data or children.
    pub fn znodes(&self) -> u64 {
        self.znodes.load(Relaxed)
    }

    /// Bytes of data and names received, without framing and stats.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

/// Read-only access to a store. A read that loses its session is repeated on the next.
#[derive(Clone, Debug)]
pub struct Reader {
    store: Arc<dyn Store>,
    meter: Arc<Meter>,
}

impl Reader {
    /// A reader with a new meter.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self::metered(store, Arc::default())
    }

    /// A reader that counts on `meter`.
    pub fn metered(store: Arc<dyn Store>, meter: Arc<Meter>) -> Self {
        Self { store, meter }
    }

    /// The store that it reads.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// What it and its clones have asked so far.
    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// See [`Session::get_many`].
    pub async fn get_many(&self, paths: &[String], expect: Expect) -> Result<Vec<Result<Node>>> {
        let read = |session: Arc<dyn Session>| async move { session.get_many(paths, expect, &self.meter).await };
        self.batch(paths, read, |node| node.data.len()).await
    }

    /// See [`Session::list_many`].
    pub async fn list_many(&self, paths: &[String], expect: Expect) -> Result<Vec<Result<Vec<String>>>> {
        let read = |session: Arc<dyn Session>| async move { session.list_many(paths, expect, &self.meter).await };
        self.batch(paths, read, |names| names.iter().map(String::len).sum()).await
    }

    async fn batch<T, F: Future<Output = Result<Vec<Result<T>>>>>(
        &self,
        paths: &[String],
        read: impl Fn(Arc<dyn Session>) -> F,
        size: fn(&T) -> usize,
    ) -> Result<Vec<Result<T>>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut attempt = 1;
        let items = loop {
            match read(self.store.session().await?).await {
                Err(StoreError::SessionLost(_)) if attempt < ATTEMPTS => attempt += 1,
                result => break result?,
            }
        };
        self.meter.bytes.fetch_add(items.iter().flatten().map(size).sum::<usize>() as u64, Relaxed);
        Ok(items)
    }

    /// Reads one node, if it exists.
    pub async fn get(&self, path: &str) -> Result<Option<Node>> {
        optional(self.get_many(&[path.to_owned()], Expect::MaybeMissing).await?.remove(0))
    }

    /// Lists one node's children in name order, if it exists, after checking that they are not too many.
    pub async fn list(&self, path: &str) -> Result<Option<Vec<String>>> {
        let Some(node) = self.get(path).await? else { return Ok(None) };
        optional(self.list_known(&[(path.to_owned(), node.stat.num_children)]).await?.remove(0))
    }

    /// Lists, in name order, the children of nodes whose child counts were just read.
    pub async fn list_known(&self, parents: &[(String, i32)]) -> Result<Vec<Result<Vec<String>>>> {
        let worth_asking = |count: &i32| (1..=MAX_CHILDREN).contains(count);
        let asked: Vec<_> = parents.iter().filter(|(_, count)| worth_asking(count)).map(|p| p.0.clone()).collect();
        let mut listings = self.list_many(&asked, Expect::Present).await?.into_iter();
        let listing = |(path, count): &(String, i32)| {
            if *count > MAX_CHILDREN {
                return Err(StoreError::invalid(path, format!("{count} children exceed the limit of {MAX_CHILDREN}")));
            }
            let mut names = if worth_asking(count) { listings.next().transpose()? } else { None }.unwrap_or_default();
            names.sort_unstable();
            Ok(names)
        };
        Ok(parents.iter().map(listing).collect())
    }

    /// The nodes at `roots` and under them, as paths with their nodes, parents first. Nodes that vanish meanwhile are
    /// left out; one that cannot be read comes with its error.
    pub fn walk(&self, mut roots: Vec<String>) -> BoxStream<'static, Result<Vec<Visited>>> {
        roots.reverse();
        let step = |(reader, mut pending): (Self, Vec<String>)| async move {
            let mut paths = pending.split_off(pending.len().saturating_sub(WALK_STEP));
            if paths.is_empty() {
                return Ok(None);
            }
            paths.reverse();
            let nodes = reader.get_many(&paths, Expect::Present).await?;
            let mut found: Vec<_> = paths.into_iter().zip(nodes).collect();
            let count = |node: &Result<Node>| node.as_ref().map_or(0, |node| node.stat.num_children);
            let parents: Vec<_> = found.iter().map(|(path, node)| (path.clone(), count(node))).collect();
            for ((parent, node), listing) in found.iter_mut().zip(reader.list_known(&parents).await?).rev() {
                match listing {
                    Ok(names) => pending.extend(names.iter().rev().map(|name| path::join(parent, name))),
                    Err(error) => *node = Err(error),
                }
            }
            found.retain(|(_, node)| !matches!(node, Err(StoreError::NoNode(_))));
            Ok(Some((found, (reader, pending))))
        };
        stream::try_unfold((self.clone(), roots), step).into_stream().boxed()
    }
}
