//! The traits that every store implements.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{BoxFuture, try_join_all};
use tokio_util::sync::CancellationToken;

use crate::{Coverage, CreateMode, Meter, Node, Recording, Result, StoreError, Update, WriteOp, exists, found, path};

/// The most deletes in one multi.
const DELETES_AT_ONCE: usize = 250;

/// A source of sessions.
#[async_trait]
pub trait Store: Debug + Send + Sync {
    /// The current session. A new one is opened if there is none or the last has ended.
    async fn session(&self) -> Result<Arc<dyn Session>>;

    /// What this is, for messages. It holds no secrets.
    fn describe(&self) -> String;

    /// For a store that no longer changes, the time it shows, in milliseconds since 1970.
    fn frozen_at(&self) -> Option<i64> {
        None
    }

    /// How much of the ensemble it holds.
    fn coverage(&self) -> Coverage {
        if self.frozen_at().is_some() { Coverage::Unstated } else { Coverage::Whole }
    }

    /// For a copy, the znodes of which it lacks children without saying why.
    fn incomplete_paths(&self) -> Vec<String> {
        Vec::new()
    }

    /// For a history, what it knows beyond the znodes.
    fn recording(&self) -> Option<&dyn Recording> {
        None
    }

    /// Ends the current session, if any, so that its ephemeral nodes go at once.
    async fn close(&self);
}

/// One connection. Once it has [`ended`](Self::ended), every call fails with [`StoreError::SessionLost`]; its
/// ephemeral nodes may linger until the server times it out. A write cut short fails with
/// [`StoreError::OutcomeUnknown`].
#[async_trait]
pub trait Session: Debug + Send + Sync {
    /// The id that its ephemeral nodes show as their owner.
    fn id(&self) -> i64;

    /// Cancelled when the session ends. Cancelling it does not end the session.
    fn ended(&self) -> CancellationToken;

    /// Whether [`multi`](Self::multi) may hold creates. Older Keepers do not take them from this client.
    fn can_create_in_multi(&self) -> bool;

    /// Reads nodes. There is one item for each path, and each fails or succeeds by itself.
    async fn get_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Node>>>;

    /// Lists children, in no order. There is one item for each path, and each fails or succeeds by itself.
    async fn list_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Vec<String>>>>;

    /// A hint that fires when the children of `path` next change, or the session ends. Set it, then read.
    async fn watch_children(&self, path: &str) -> Result<Watch>;

    /// Creates a node and returns its name, which for a sequential node ends in its number.
    async fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> Result<String>;

    /// Replaces a node's data, if its version is `version`.
    async fn set(&self, path: &str, data: &[u8], version: Option<i32>) -> Result<()>;

    /// Applies all of `updates` or none. The stores of this crate do so in one transaction. A store that keeps this
    /// default sets the nodes one by one, so that a lost connection can leave the later ones unset.
    async fn set_together(&self, updates: &[Update<'_>]) -> Result<()> {
        for update in updates {
            self.set(update.path, update.data, update.version).await?;
        }
        Ok(())
    }

    /// Deletes a childless node.
    async fn delete(&self, path: &str) -> Result<()>;

    /// Applies all of `operations` or none, and returns the names of the nodes created.
    async fn multi(&self, operations: &[WriteOp]) -> Result<Vec<String>>;

    /// Waits until this session's server has every write committed so far.
    async fn sync(&self) -> Result<()>;
}

impl dyn Session + '_ {
    /// Reads one node, if it exists.
    pub async fn get(&self, path: &str) -> Result<Option<Node>> {
        found(self.get_many(&[path.to_owned()], Expect::MaybeMissing, &Meter::default()).await?.remove(0))
    }

    /// Whether a node [`exists`].
    pub async fn has(&self, path: &str) -> Result<bool> {
        exists(self.get_many(&[path.to_owned()], Expect::MaybeMissing, &Meter::default()).await?.remove(0))
    }

    /// Lists one node's children in name order, if it exists.
    pub async fn list(&self, path: &str) -> Result<Option<Vec<String>>> {
        let listing = self.list_many(&[path.to_owned()], Expect::MaybeMissing, &Meter::default()).await?.remove(0);
        Ok(found(listing)?.map(|mut names| {
            names.sort_unstable();
            names
        }))
    }

    /// Creates a persistent node unless it exists. True if this call made it.
    pub async fn create_if_missing(&self, path: &str, data: &[u8]) -> Result<bool> {
        match self.create(path, data, CreateMode::Persistent).await {
            Ok(_) => Ok(true),
            Err(StoreError::NodeExists(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Creates `path` and its ancestors as empty nodes, where they are missing.
    pub async fn create_path(&self, path: &str) -> Result<()> {
        let mut missing = Vec::new();
        let mut next = path;
        while let Some((parent, _)) = path::split(next)
            && self.get(next).await?.is_none()
        {
            missing.push(next);
            next = parent;
        }
        for path in missing.into_iter().rev() {
            self.create_if_missing(path, b"").await?;
        }
        Ok(())
    }

    /// Deletes a childless node if it exists.
    pub async fn delete_if_present(&self, path: &str) -> Result<()> {
        found(self.delete(path).await).map(drop)
    }

    /// Deletes everything under `root`, but not `root`. Others may be doing the same.
    pub async fn delete_children(&self, root: &str) -> Result<()> {
        let names = self.list(root).await?.unwrap_or_default();
        for batch in names.chunks(DELETES_AT_ONCE) {
            let children: Vec<_> = batch.iter().map(|name| path::join(root, name)).collect();
            let deletes: Vec<_> = children.iter().cloned().map(WriteOp::Delete).collect();
            match self.multi(&deletes).await {
                Ok(_) => {}
                // One of them is gone already, or has children of its own.
                Err(StoreError::NoNode(_) | StoreError::NotEmpty(_)) => {
                    try_join_all(children.iter().map(|child| self.delete_subtree(child))).await?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn delete_subtree<'a>(&'a self, root: &'a str) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            match self.delete_if_present(root).await {
                Err(StoreError::NotEmpty(_)) => {
                    self.delete_children(root).await?;
                    self.delete_if_present(root).await
                }
                other => other,
            }
        })
    }
}

/// Whether the nodes of a batch are likely to exist. One missing node spoils a whole multi-read on Keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// They were just listed. A missing one is still reported rightly, only more slowly.
    Present,
    /// Missing ones are routine.
    MaybeMissing,
}

/// A one-shot hint to read again. It may fire for no reason, and may be dropped at any time.
#[derive(Clone, Debug)]
pub struct Watch(CancellationToken);

impl Watch {
    /// A watch that fires when `token` is cancelled.
    pub fn new(token: CancellationToken) -> Self {
        Self(token)
    }

    /// Waits until it has fired.
    pub async fn fired(&self) {
        self.0.cancelled().await;
    }
}
