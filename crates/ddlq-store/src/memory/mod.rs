//! A store in memory, for demos, tests and single-process clusters.

pub(crate) mod tree;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

use crate::{CreateMode, Expect, Meter, Node, Result, Session, Store, StoreError, Update, Watch, WriteOp};
use tree::Tree;

/// A fault for the next write to meet. Either way the write ends its session and has an unknown outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteFault {
    /// The write is not applied.
    RequestLost,
    /// The write is applied.
    ReplyLost,
}

/// One client of a tree in memory.
#[derive(Debug, Default)]
pub struct MemoryStore {
    tree: Arc<Mutex<Tree>>,
    read_only: bool,
    current: Mutex<Option<Arc<MemorySession>>>,
    fault: Arc<Mutex<Option<WriteFault>>>,
}

impl MemoryStore {
    /// A client of a new, empty tree.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn read_only(tree: Tree) -> Self {
        Self { tree: Arc::new(Mutex::new(tree)), read_only: true, ..Self::default() }
    }

    /// Another client of the same tree, with sessions of its own.
    pub fn new_client(&self) -> Self {
        Self { tree: Arc::clone(&self.tree), read_only: self.read_only, ..Self::default() }
    }

    /// Fixes the time that the tree stamps on writes, in milliseconds since 1970. `None` is the system's time.
    pub fn set_time(&self, time: Option<i64>) {
        self.tree.lock().fixed_time = time;
    }

    /// Makes this client's next write meet `fault`.
    pub fn inject(&self, fault: WriteFault) {
        *self.fault.lock() = Some(fault);
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn session(&self) -> Result<Arc<dyn Session>> {
        static NEXT_ID: AtomicI64 = AtomicI64::new(1);
        let mut current = self.current.lock();
        current.take_if(|session| session.ended.is_cancelled());
        let session = current.get_or_insert_with(|| {
            Arc::new(MemorySession {
                id: NEXT_ID.fetch_add(1, Relaxed),
                tree: Arc::clone(&self.tree),
                read_only: self.read_only,
                fault: Arc::clone(&self.fault),
                ended: CancellationToken::new(),
            })
        });
        Ok(session.clone())
    }

    fn describe(&self) -> String {
        "the in-memory store".into()
    }

    async fn close(&self) {
        if let Some(session) = self.current.lock().take() {
            session.end();
        }
    }
}

#[derive(Debug)]
struct MemorySession {
    id: i64,
    tree: Arc<Mutex<Tree>>,
    read_only: bool,
    fault: Arc<Mutex<Option<WriteFault>>>,
    ended: CancellationToken,
}

impl MemorySession {
    fn tree(&self) -> Result<MutexGuard<'_, Tree>> {
        let tree = self.tree.lock();
        if self.ended.is_cancelled() { Err(StoreError::SessionLost("the session has ended".into())) } else { Ok(tree) }
    }

    fn end(&self) {
        if let Ok(mut tree) = self.tree() {
            self.ended.cancel();
            if !self.read_only {
                tree.drop_ephemerals(self.id);
            }
        }
    }

    async fn read<T>(&self, paths: &[String], meter: &Meter, one: fn(&Tree, &str) -> T) -> Result<Vec<T>> {
        // Nothing here waits, so give timers and Ctrl-C their turn.
        tokio::task::yield_now().await;
        meter.add_requests(1, paths.len());
        let tree = self.tree()?;
        Ok(paths.iter().map(|path| one(&tree, path)).collect())
    }

    fn write<T>(&self, path: &str, apply: impl FnOnce(&mut Tree) -> Result<T>) -> Result<T> {
        if self.read_only {
            return Err(StoreError::ReadOnly);
        }
        let mut tree = self.tree()?;
        let Some(fault) = self.fault.lock().take() else { return apply(&mut tree) };
        if fault == WriteFault::ReplyLost {
            let _ = apply(&mut tree);
        }
        drop(tree);
        self.end();
        Err(StoreError::OutcomeUnknown(path.into()))
    }
}

impl Drop for MemorySession {
    fn drop(&mut self) {
        self.end();
    }
}

#[async_trait]
impl Session for MemorySession {
    fn id(&self) -> i64 {
        self.id
    }

    fn ended(&self) -> CancellationToken {
        self.ended.child_token()
    }

    fn can_create_in_multi(&self) -> bool {
        true
    }

    async fn get_many(&self, paths: &[String], _: Expect, meter: &Meter) -> Result<Vec<Result<Node>>> {
        self.read(paths, meter, Tree::get).await
    }

    async fn list_many(&self, paths: &[String], _: Expect, meter: &Meter) -> Result<Vec<Result<Vec<String>>>> {
        self.read(paths, meter, Tree::list).await
    }

    async fn watch_children(&self, path: &str) -> Result<Watch> {
        self.tree()?.watch(path, self.id, &self.ended).map(Watch::new)
    }

    async fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> Result<String> {
        Ok(self.multi(&[WriteOp::Create(path.into(), data.into(), mode)]).await?.remove(0))
    }

    async fn set(&self, path: &str, data: &[u8], version: Option<i32>) -> Result<()> {
        self.write(path, |tree| tree.set(path, data, version))
    }

    async fn set_together(&self, updates: &[Update<'_>]) -> Result<()> {
        self.write(updates.last().map_or("/", |update| update.path), |tree| tree.set_together(updates))
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.multi(&[WriteOp::Delete(path.into())]).await.map(drop)
    }

    async fn multi(&self, operations: &[WriteOp]) -> Result<Vec<String>> {
        self.write(operations.last().map_or("/", WriteOp::path), |tree| tree.apply(operations, self.id))
    }

    async fn sync(&self) -> Result<()> {
        self.tree().map(drop)
    }
}
