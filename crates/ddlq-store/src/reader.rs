//! Reading across sessions, with the cost counted.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use crate::{Expect, Meter, Node, Result, Session, Store, StoreError, found, path};

/// The most children that one listing may have. The client buffers a reply of any size.
const MAX_CHILDREN: i32 = 1_000_000;
/// How many nodes a walk reads at a time.
const WALK_STEP: usize = 500;
const ATTEMPTS: usize = 3;

/// A path, and its node or why that cannot be read.
type Visited = (String, Result<Node>);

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
        self.meter.add_bytes(items.iter().flatten().map(size).sum());
        Ok(items)
    }

    /// Reads one node, if it exists.
    pub async fn get(&self, path: &str) -> Result<Option<Node>> {
        found(self.get_many(&[path.to_owned()], Expect::MaybeMissing).await?.remove(0))
    }

    /// Lists one node's children in name order, if it exists, after checking that they are not too many.
    pub async fn list(&self, path: &str) -> Result<Option<Vec<String>>> {
        let Some(node) = self.get(path).await? else { return Ok(None) };
        found(self.list_known(&[(path.to_owned(), node.stat.num_children)]).await?.remove(0))
    }

    /// Lists, in name order, the children of nodes whose child counts were just read.
    pub async fn list_known(&self, parents: &[(String, i32)]) -> Result<Vec<Result<Vec<String>>>> {
        let is_worth_asking = |count: i32| (1..=MAX_CHILDREN).contains(&count);
        let asked: Vec<_> =
            parents.iter().filter(|(_, count)| is_worth_asking(*count)).map(|(path, _)| path.clone()).collect();
        let mut answers = self.list_many(&asked, Expect::Present).await?.into_iter();

        let mut listings = Vec::with_capacity(parents.len());
        for (path, count) in parents {
            let mut listing = if *count > MAX_CHILDREN {
                Err(StoreError::invalid(path, format!("{count} children exceed the limit of {MAX_CHILDREN}")))
            } else if is_worth_asking(*count) {
                answers.next().unwrap_or(Ok(Vec::new()))
            } else {
                Ok(Vec::new())
            };
            if let Ok(names) = &mut listing {
                names.sort_unstable();
            }
            listings.push(listing);
        }
        Ok(listings)
    }

    /// The nodes at `roots` and under them, as paths with their nodes, parents first. Nodes that vanish meanwhile are
    /// left out; one that cannot be read comes with its error.
    pub fn walk(&self, mut roots: Vec<String>) -> BoxStream<'static, Result<Vec<Visited>>> {
        roots.reverse();
        let step = |(reader, mut stack): (Self, Vec<String>)| async move {
            if stack.is_empty() {
                return Ok(None);
            }
            let visited = reader.visit_top_of(&mut stack).await?;
            Ok(Some((visited, (reader, stack))))
        };
        stream::try_unfold((self.clone(), roots), step).into_stream().boxed()
    }

    /// Reads the paths on top of `stack`, and puts their children in their place.
    async fn visit_top_of(&self, stack: &mut Vec<String>) -> Result<Vec<Visited>> {
        let mut paths = stack.split_off(stack.len().saturating_sub(WALK_STEP));
        paths.reverse();
        let nodes = self.get_many(&paths, Expect::Present).await?;
        let mut visited: Vec<Visited> = paths.into_iter().zip(nodes).collect();

        let child_count = |node: &Result<Node>| node.as_ref().map_or(0, |node| node.stat.num_children);
        let parents: Vec<_> = visited.iter().map(|(path, node)| (path.clone(), child_count(node))).collect();
        let listings = self.list_known(&parents).await?;
        // Backwards, so that the first child of the first path ends up on top.
        for ((parent, node), listing) in visited.iter_mut().zip(listings).rev() {
            match listing {
                Ok(names) => stack.extend(names.iter().rev().map(|name| path::join(parent, name))),
                Err(error) => *node = Err(error),
            }
        }
        visited.retain(|(_, node)| !matches!(node, Err(StoreError::NoNode(_))));
        Ok(visited)
    }
}
