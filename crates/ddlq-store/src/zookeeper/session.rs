//! One client, for the life of one connection.
//!
//! The client reconnects by itself, but Keeper answers a reconnect with a fresh session and reports no expiry. So the
//! client is retired at its first change of state, whatever the change is.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use zookeeper_client as zk;

use super::batch;
use super::client_task::CLOSE_TIMEOUT;
use super::config::{Acl, ZooKeeperConfig};
use super::connect::{Connection, Features, describe};
use crate::session::check_write;
use crate::{CreateMode, Expect, Meter, Node, Result, Session, StoreError, Update, Watch, WriteOp, path};

/// Keeper may expire a client that only reads from a follower.
const KEEPER_KEEP_ALIVE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct ZooKeeperSession {
    id: i64,
    /// `None` once it is retired.
    connection: Mutex<Option<Connection>>,
    /// Never advanced, so any change since the connection was made shows.
    states: zk::StateWatcher,
    ended: CancellationToken,
    permits: Semaphore,
    watches: Arc<Mutex<HashMap<String, CancellationToken>>>,
    pub(super) features: Features,
    pub(super) config: ZooKeeperConfig,
}

impl ZooKeeperSession {
    pub(super) fn start(connection: Connection, features: Features, config: &ZooKeeperConfig) -> Arc<Self> {
        let states = connection.states.clone();
        let mut config = config.clone();
        config.max_in_flight = config.max_in_flight.clamp(1, 4096);
        let session = Arc::new(Self {
            id: connection.client.session_id().0,
            connection: Mutex::new(Some(connection)),
            states: states.clone(),
            ended: CancellationToken::new(),
            permits: Semaphore::new(config.max_in_flight),
            watches: Arc::default(),
            features,
            config,
        });
        let is_keeper = session.features.keeper_sentinel.is_some();
        tokio::spawn(supervise(Arc::downgrade(&session), states, session.ended.clone(), is_keeper));
        session
    }

    pub(super) fn is_alive(&self) -> bool {
        let is_connected = !self.ended.is_cancelled() && self.states.peek_state() == zk::SessionState::SyncConnected;
        is_connected && self.states.clone().changed().now_or_never().is_none()
    }

    fn retire(&self) -> Option<zk::StateWatcher> {
        self.ended.cancel();
        self.connection.lock().take().map(|connection| connection.states)
    }

    /// Dropping the last handle makes the client close its session. Wait for that, or the process may exit first.
    pub(super) async fn close(&self) {
        if let Some(mut states) = self.retire().filter(|states| states.peek_state() == zk::SessionState::SyncConnected)
        {
            let _ = timeout(CLOSE_TIMEOUT, states.changed()).await;
        }
    }

    pub(super) fn on_server(&self, path: &str) -> String {
        match (self.config.chroot.as_str(), path) {
            ("/", _) => path.to_owned(),
            (chroot, "/") => chroot.to_owned(),
            (chroot, _) => [chroot, path].concat(),
        }
    }

    /// Sends one request. The outer error is the connection's and the inner one the server's answer.
    ///
    /// `request` is called late, since the client queues a request as soon as its future is made.
    pub(super) async fn send<T, F: Future<Output = Result<T, zk::Error>>>(
        &self,
        weight: usize,
        request: impl FnOnce(zk::Client) -> F,
    ) -> Result<Result<T, zk::Error>, Lost> {
        let _permit = self.permits.acquire_many(weight.clamp(1, self.config.max_in_flight) as u32).await;
        let client = self.connection.lock().as_ref().map(|connection| connection.client.clone());
        let Some(client) = client.filter(|_| self.is_alive()) else {
            self.retire();
            return Err(Lost { was_sent: false, cause: "the session has ended".into() });
        };
        let reply = self.ended.run_until_cancelled(timeout(self.config.request_timeout, request(client))).await;
        let cause = match reply {
            Some(Ok(Err(error))) if is_connection_fault(&error) => describe(&error),
            Some(Ok(answer)) if self.is_alive() => return Ok(answer),
            Some(Err(_)) => format!("no reply within {:?}", self.config.request_timeout),
            _ => "the server closed it".into(),
        };
        self.retire();
        Err(Lost { was_sent: true, cause })
    }

    async fn write<T, F: Future<Output = Result<T, zk::Error>>>(
        &self,
        path: &str,
        data: &[u8],
        request: impl FnOnce(zk::Client, String) -> F,
    ) -> Result<T> {
        check_write(path, data)?;
        match self.send(1, |client| request(client, self.on_server(path))).await {
            // The reply cannot be decoded, so it does not say what became of the write.
            Ok(Err(zk::Error::UnexpectedError(_) | zk::Error::UnmarshalError { .. })) => {
                self.retire();
                Err(StoreError::OutcomeUnknown(path.into()))
            }
            Ok(answer) => answer.map_err(|error| refusal(error, path)),
            Err(Lost { was_sent: true, .. }) => Err(StoreError::OutcomeUnknown(path.into())),
            Err(lost) => Err(lost.into()),
        }
    }

    /// Sends the operations that `add` puts in a multi. `paths` has one path for each, to name the one that fails.
    async fn write_together(
        &self,
        paths: &[&str],
        add: impl FnOnce(&mut zk::MultiWriter) -> Result<(), zk::Error>,
    ) -> Result<Vec<zk::MultiWriteResult>> {
        let request = |client: zk::Client, _| async move {
            let mut writer = client.new_multi_writer();
            add(&mut writer)?;
            match writer.commit().await {
                Ok(results) => Ok(Ok(results)),
                Err(zk::MultiWriteError::OperationFailed { index, source }) if !is_connection_fault(&source) => {
                    Ok(Err(refusal(source, paths.get(index).unwrap_or(&"/"))))
                }
                Err(
                    zk::MultiWriteError::OperationFailed { source, .. } | zk::MultiWriteError::RequestFailed { source },
                ) => Err(source),
            }
        };
        self.write(paths.last().unwrap_or(&"/"), b"", request).await?
    }

    fn create_options(&self, mode: CreateMode) -> zk::CreateOptions<'static> {
        let acls = match (self.config.acl, &self.config.identity) {
            (Some(Acl::Creator), _) | (None, Some(_)) => zk::Acls::creator_all(),
            (Some(Acl::Open), _) | (None, None) => zk::Acls::anyone_all(),
        };
        match mode {
            CreateMode::Persistent => zk::CreateMode::Persistent.with_acls(acls),
            CreateMode::Ephemeral => zk::CreateMode::Ephemeral.with_acls(acls),
            CreateMode::Sequential => zk::CreateMode::PersistentSequential.with_acls(acls),
        }
    }
}

impl Drop for ZooKeeperSession {
    fn drop(&mut self) {
        self.retire();
    }
}

async fn supervise(
    session: Weak<ZooKeeperSession>,
    mut states: zk::StateWatcher,
    ended: CancellationToken,
    is_keeper: bool,
) {
    let keep_alive = async {
        loop {
            sleep(KEEPER_KEEP_ALIVE).await;
            if let Some(session) = session.upgrade() {
                let _ = session.sync().await;
            }
        }
    };
    tokio::select! {
        _ = states.changed() => {}
        () = ended.cancelled() => {}
        () = keep_alive, if is_keeper => {}
    }
    session.upgrade().map(|session| session.retire());
}

/// The session ended before a reply came.
pub(super) struct Lost {
    was_sent: bool,
    cause: String,
}

impl From<Lost> for StoreError {
    fn from(lost: Lost) -> Self {
        Self::SessionLost(lost.cause)
    }
}

/// Whether the error says nothing of the request. That goes for every code that the client does not know: Keeper
/// answers -4 and -7 on a live socket while it has no leader, and such a write may still commit.
pub(super) fn is_connection_fault(error: &zk::Error) -> bool {
    use zk::Error::*;
    matches!(
        error,
        Custom(_)
            | ConnectionLoss
            | SessionExpired
            | SessionMoved
            | ClientClosed
            | Timeout
            | NoHosts
            | Throttled
            | UnexpectedErrorCode(_)
    )
}

pub(super) fn refusal(error: zk::Error, path: &str) -> StoreError {
    match error {
        zk::Error::NoNode => StoreError::NoNode(path.into()),
        zk::Error::NodeExists => StoreError::NodeExists(path.into()),
        zk::Error::NotEmpty => StoreError::NotEmpty(path.into()),
        zk::Error::BadVersion => StoreError::BadVersion(path.into()),
        zk::Error::NoAuth | zk::Error::AuthFailed | zk::Error::InvalidAcl => StoreError::Denied(path.into()),
        other => StoreError::invalid(path, other),
    }
}

fn name_of(path: &str) -> &str {
    path::split(path).map_or("", |(_, name)| name)
}

#[async_trait]
impl Session for ZooKeeperSession {
    fn id(&self) -> i64 {
        self.id
    }

    fn ended(&self) -> CancellationToken {
        self.ended.child_token()
    }

    fn can_create_in_multi(&self) -> bool {
        self.features.create_in_multi
    }

    async fn get_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Node>>> {
        batch::read(self, paths, expect, meter).await
    }

    async fn list_many(&self, paths: &[String], expect: Expect, meter: &Meter) -> Result<Vec<Result<Vec<String>>>> {
        batch::read(self, paths, expect, meter).await
    }

    async fn watch_children(&self, path: &str) -> Result<Watch> {
        if let Some(token) = self.watches.lock().get(path).filter(|token| !token.is_cancelled()) {
            return Ok(Watch::new(token.clone()));
        }
        let (token, watches) = (self.ended.child_token(), Arc::clone(&self.watches));
        let (path, on_server) = (path.to_owned(), self.on_server(path));
        let (key, fired) = (path.clone(), token.clone());
        let watchers = self.connection.lock().as_ref().map(|connection| connection.task.watchers.clone());
        // The client's task owns the watcher from the request until it fires, whatever becomes of the caller.
        let request = |client: zk::Client| async move {
            let (reply, replied) = tokio::sync::oneshot::channel();
            watchers.ok_or(zk::Error::ClientClosed)?.run(async move {
                let answer = client.list_and_watch_children(&on_server).await;
                drop(client);
                match answer {
                    Err(error) => drop(reply.send(Err(error))),
                    Ok((_, watcher)) => {
                        watches.lock().insert(key.clone(), fired.clone());
                        let _ = reply.send(Ok(()));
                        watcher.changed().await;
                        watches.lock().remove(&key);
                        fired.cancel();
                    }
                }
            });
            replied.await.unwrap_or(Err(zk::Error::ClientClosed))
        };
        self.send(1, request).await?.map_err(|error| refusal(error, &path))?;
        Ok(Watch::new(token))
    }

    async fn create(&self, path: &str, data: &[u8], mode: CreateMode) -> Result<String> {
        let options = self.create_options(mode);
        let request = |client: zk::Client, path: String| async move { client.create(&path, data, &options).await };
        let (_, number) = self.write(path, data, request).await?;
        Ok(if mode == CreateMode::Sequential { format!("{}{number}", name_of(path)) } else { name_of(path).into() })
    }

    async fn set(&self, path: &str, data: &[u8], version: Option<i32>) -> Result<()> {
        self.write(path, data, |client, path| async move { client.set_data(&path, data, version).await })
            .await
            .map(drop)
    }

    async fn set_together(&self, updates: &[Update<'_>]) -> Result<()> {
        for update in updates {
            check_write(update.path, update.data)?;
        }
        let paths: Vec<_> = updates.iter().map(|update| update.path).collect();
        let add = |writer: &mut zk::MultiWriter| {
            for update in updates {
                writer.add_set_data(&self.on_server(update.path), update.data, update.version)?;
            }
            Ok(())
        };
        self.write_together(&paths, add).await.map(drop)
    }

    async fn delete(&self, path: &str) -> Result<()> {
        self.write(path, b"", |client, path| async move { client.delete(&path, None).await }).await
    }

    async fn multi(&self, operations: &[WriteOp]) -> Result<Vec<String>> {
        for operation in operations {
            if let WriteOp::Create(path, data, _) = operation {
                check_write(path, data)?;
                if !self.features.create_in_multi {
                    return Err(StoreError::invalid(path, "this server takes no create inside a multi"));
                }
            }
        }
        let paths: Vec<_> = operations.iter().map(WriteOp::path).collect();
        let add = |writer: &mut zk::MultiWriter| {
            for operation in operations {
                let path = self.on_server(operation.path());
                match operation {
                    WriteOp::Check(_, version) => writer.add_check_version(&path, version.unwrap_or(-1))?,
                    WriteOp::Create(_, data, mode) => writer.add_create(&path, data, &self.create_options(*mode))?,
                    WriteOp::Delete(_) => writer.add_delete(&path, None)?,
                }
            }
            Ok(())
        };
        let results = self.write_together(&paths, add).await?;
        let created = results.iter().filter_map(|result| match result {
            zk::MultiWriteResult::Create { path, .. } => Some(name_of(path).to_owned()),
            _ => None,
        });
        Ok(created.collect())
    }

    async fn sync(&self) -> Result<()> {
        self.send(1, |client| async move { client.sync("/").await }).await?.map_err(|error| refusal(error, "/"))
    }
}
