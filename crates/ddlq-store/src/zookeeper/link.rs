//! One client, for the life of one connection.
//!
//! The client reconnects by itself, but Keeper answers a reconnect with a fresh session and reports no expiry. So the
//! client is retired at its first change of state, whatever the change is.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use zookeeper_client as zk;

use super::client_task::{CLOSE_TIMEOUT, Watchers};
use super::config::ZooKeeperConfig;
use super::connect::{Connection, Features};
use super::faults::{describe, is_connection_fault};
use super::reply_size::ReplySize;
use crate::{Session, StoreError};

/// Keeper may expire a client that only reads from a follower.
const KEEPER_KEEP_ALIVE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct Link {
    pub(super) id: i64,
    /// `None` once it is retired.
    connection: Mutex<Option<Connection>>,
    /// Never advanced, so any change since the connection was made shows.
    states: zk::StateWatcher,
    pub(super) ended: CancellationToken,
    permits: Semaphore,
    /// The watches that have yet to fire, by path, so that a second one on a path costs no request.
    pub(super) watches: Arc<Mutex<HashMap<String, CancellationToken>>>,
    pub(super) data_size: ReplySize,
    pub(super) listing_size: ReplySize,
    pub(super) features: Features,
    pub(super) config: ZooKeeperConfig,
}

impl Link {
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
            data_size: ReplySize::default(),
            listing_size: ReplySize::default(),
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

    pub(super) fn retire(&self) -> Option<zk::StateWatcher> {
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

    pub(super) fn watchers(&self) -> Option<Watchers> {
        self.connection.lock().as_ref().map(|connection| connection.task.watchers.clone())
    }

    /// `path` with the chroot before it.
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
}

impl Drop for Link {
    fn drop(&mut self) {
        self.retire();
    }
}

/// Retires the link at its first change of state, and until then keeps it alive on Keeper.
async fn supervise(session: Weak<Link>, mut states: zk::StateWatcher, ended: CancellationToken, is_keeper: bool) {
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
    if let Some(session) = session.upgrade() {
        session.retire();
    }
}

/// The session ended before a reply came.
pub(super) struct Lost {
    pub(super) was_sent: bool,
    cause: String,
}

impl From<Lost> for StoreError {
    fn from(lost: Lost) -> Self {
        Self::SessionLost(lost.cause)
    }
}
