//! One connection to each ensemble, for any number of stores that only read.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{ZooKeeperConfig, ZooKeeperStore};
use crate::{CreateMode, Expect, Meter, Node, Result, Session, Store, StoreError, Watch, WriteOp};

/// How long a reader waits for an ensemble that could not be reached the last time.
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// Makes stores that share a connection where they have the same hosts, login, TLS and limits. So all of them together
/// keep within one limit on requests.
///
/// They only read. Once an ensemble could not be reached, they fail quickly while it is tried again in the background,
/// so that it holds up no reader of the others.
#[derive(Debug, Default)]
pub struct SharedConnections {
    connections: Vec<Arc<Connection>>,
}

impl SharedConnections {
    /// A store for this ensemble and chroot. Nothing is sent yet.
    pub fn store(&mut self, config: &ZooKeeperConfig) -> Arc<dyn Store> {
        let connection = match self.connections.iter().find(|connection| connection.store.config.connects_like(config))
        {
            Some(connection) => Arc::clone(connection),
            None => {
                let store = ZooKeeperStore::new(ZooKeeperConfig { chroot: "/".into(), ..config.clone() });
                let connection = Arc::new(Connection { store, last_failure: Mutex::default() });
                self.connections.push(Arc::clone(&connection));
                connection
            }
        };
        Arc::new(SharedStore {
            connection,
            chroot: config.chroot.trim_end_matches('/').into(),
            address: config.address(),
        })
    }
}

#[derive(Debug)]
struct Connection {
    store: ZooKeeperStore,
    /// Unless it has been reached since.
    last_failure: Mutex<Option<StoreError>>,
}

impl Connection {
    async fn session(self: Arc<Self>) -> Result<Arc<dyn Session>> {
        let session = self.store.session().await;
        *self.last_failure.lock() = session.as_ref().err().cloned();
        session
    }
}

#[derive(Debug)]
struct SharedStore {
    connection: Arc<Connection>,
    /// Empty if there is none.
    chroot: Arc<str>,
    address: String,
}

#[async_trait]
impl Store for SharedStore {
    async fn session(&self) -> Result<Arc<dyn Session>> {
        let last_failure = self.connection.last_failure.lock().clone();
        let attempt = Arc::clone(&self.connection).session();
        let session = match last_failure {
            None => attempt.await?,
            Some(failure) => match tokio::time::timeout(PATIENCE_AFTER_FAILURE, tokio::spawn(attempt)).await {
                Ok(Ok(session)) => session?,
                _ => return Err(failure),
            },
        };
        Ok(Arc::new(SharedSession { session, chroot: Arc::clone(&self.chroot) }))
    }

    fn describe(&self) -> String {
        format!("ZooKeeper at {}", self.address)
    }

    /// It closes the connection for the others too. They open a new one if they go on.
    async fn close(&self) {
        // An attempt in the background would hold this up, and there is no session to end.
        if self.connection.last_failure.lock().is_none() {
            self.connection.store.close().await;
        }
    }
}

#[derive(Debug)]
struct SharedSession {
    session: Arc<dyn Session>,
    chroot: Arc<str>,
}

impl SharedSession {
    fn rooted(&self, path: &str) -> String {
        if path == "/" && !self.chroot.is_empty() { self.chroot.to_string() } else { format!("{}{path}", self.chroot) }
    }

    fn all_rooted<'a>(&self, paths: &'a [String]) -> Cow<'a, [String]> {
        if self.chroot.is_empty() { paths.into() } else { paths.iter().map(|path| self.rooted(path)).collect() }
    }
}

fn only_reads(path: &str) -> StoreError {
    StoreError::invalid(path, "a shared connection only reads; write through a store of its own")
}

#[async_trait]
impl Session for SharedSession {
    fn id(&self) -> i64 {
        self.session.id()
    }

    fn ended(&self) -> CancellationToken {
        self.session.ended()
    }

    fn can_create_in_multi(&self) -> bool {
        false
    }

    async fn get_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Node>>> {
        self.session.get_many(&self.all_rooted(paths), expect, meter).await
    }

    async fn list_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Vec<String>>>> {
        self.session.list_many(&self.all_rooted(paths), expect, meter).await
    }

    async fn watch_children(&self, path: &str) -> Result<Watch> {
        self.session.watch_children(&self.rooted(path)).await
    }

    async fn sync(&self) -> Result<()> {
        self.session.sync().await
    }

    async fn create(&self, path: &str, _: &[u8], _: CreateMode) -> Result<String> {
        Err(only_reads(path))
    }

    async fn set(&self, path: &str, _: &[u8], _: Option<i32>) -> Result<()> {
        Err(only_reads(path))
    }

    async fn delete(&self, path: &str) -> Result<()> {
        Err(only_reads(path))
    }

    async fn multi(&self, operations: &[WriteOp]) -> Result<Vec<String>> {
        Err(only_reads(operations.first().map_or("/", WriteOp::path)))
    }
}
