//! Answering reads from a loaded history.

use async_trait::async_trait;
use bytes::Bytes;
use ddlq_protocol::path;
use ddlq_protocol::replication::DATABASES_PLACE;
use ddlq_store::{CreateMode, Expect, Meter, Node, Result, Session, Stat, Store, StoreError, Watch, WriteOp};
use tokio_util::sync::CancellationToken;

use super::load::Loaded;
use super::store::HistoryStore;
use crate::tree::{Life, Znode, parts};

#[derive(Debug)]
pub(super) struct HistorySession(pub(super) HistoryStore);

/// A znode that shows.
#[derive(Clone, Copy)]
struct Shown<'a> {
    znode: &'a Znode,
    /// Whether it is, or is under, an entry or a database that is kept.
    is_in_kept: bool,
}

impl<'a> Shown<'a> {
    fn enter(self, child: &'a Znode) -> Option<Self> {
        let is_shown = !child.is_left_out && (child.life != Life::Gone || self.is_in_kept);
        is_shown.then_some(Self { znode: child, is_in_kept: self.is_in_kept || child.life == Life::Remembered })
    }

    fn children(self) -> impl Iterator<Item = &'a Znode> {
        self.znode.children.iter().filter(move |child| self.enter(child).is_some())
    }

    fn to_node(self) -> Node {
        let stat = Stat { num_children: self.children().count() as i32, ..self.znode.stat };
        Node { data: Bytes::copy_from_slice(&self.znode.data), stat }
    }

    fn to_listing(self) -> Vec<String> {
        self.children().map(|child| child.name.to_string()).collect()
    }
}

impl HistorySession {
    async fn read<T>(&self, paths: &[String], meter: &Meter, answer: fn(Shown) -> T) -> Result<Vec<Result<T>>> {
        // Nothing here waits, so give timers and Ctrl-C their turn.
        tokio::task::yield_now().await;
        meter.add_requests(1, paths.len());
        let loaded = self.0.loaded.read();
        Ok(paths.iter().map(|path| self.find(&loaded, path).map(answer)).collect())
    }

    fn find<'a>(&self, loaded: &'a Loaded, path: &str) -> Result<Shown<'a>> {
        let root = Shown { znode: &loaded.state.tree.root, is_in_kept: false };
        let invalid = |reason: String| StoreError::Invalid { path: path.into(), reason };
        match parts(path).try_fold(root, |parent, name| parent.enter(parent.znode.child(name)?)) {
            Some(shown) if !shown.znode.is_unreadable => Ok(shown),
            Some(shown) if shown.znode.data.is_empty() => Err(StoreError::Denied(path.into())),
            Some(shown) => Err(invalid(String::from_utf8_lossy(&shown.znode.data).into())),
            None if would_be_recorded(loaded, path) => Err(StoreError::NoNode(path.into())),
            None => Err(invalid(format!("it is not recorded in {}; read the live ensemble", self.0.describe()))),
        }
    }
}

/// Only then does a history show that a znode was absent.
fn would_be_recorded(loaded: &Loaded, path: &str) -> bool {
    let layout = &loaded.layout;
    layout.is_recorded(path)
        || path == DATABASES_PLACE
        || layout.paths.database_log_pointer().is_some_and(|pointer| pointer == path)
        || layout.roots().iter().any(|root| path::is_within(root, path))
}

#[async_trait]
impl Session for HistorySession {
    fn id(&self) -> i64 {
        0
    }

    fn ended(&self) -> CancellationToken {
        CancellationToken::new()
    }

    fn can_create_in_multi(&self) -> bool {
        false
    }

    async fn get_many(&self, paths: &[String], _: Expect, meter: &Meter) -> Result<Vec<Result<Node>>> {
        self.read(paths, meter, |shown| shown.to_node()).await
    }

    async fn list_many(&self, paths: &[String], _: Expect, meter: &Meter) -> Result<Vec<Result<Vec<String>>>> {
        self.read(paths, meter, |shown| shown.to_listing()).await
    }

    async fn watch_children(&self, _: &str) -> Result<Watch> {
        Ok(Watch::new(CancellationToken::new()))
    }

    async fn create(&self, _: &str, _: &[u8], _: CreateMode) -> Result<String> {
        Err(StoreError::ReadOnly)
    }

    async fn set(&self, _: &str, _: &[u8], _: Option<i32>) -> Result<()> {
        Err(StoreError::ReadOnly)
    }

    async fn delete(&self, _: &str) -> Result<()> {
        Err(StoreError::ReadOnly)
    }

    async fn multi(&self, _: &[WriteOp]) -> Result<Vec<String>> {
        Err(StoreError::ReadOnly)
    }

    async fn sync(&self) -> Result<()> {
        Ok(())
    }
}
