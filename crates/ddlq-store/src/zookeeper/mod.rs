//! A live ZooKeeper or ClickHouse Keeper ensemble.

mod backoff;
mod batch;
mod client_task;
mod config;
mod connect;
mod faults;
mod link;
mod reply_size;
mod session;
mod shared;
mod unverified_tls;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::{Result, Session, Store, StoreError};
use backoff::Backoff;
pub use config::{Acl, Tls, ZooKeeperConfig, install_tls_provider, system_root_certificates};
use link::Link;
pub use shared::SharedConnections;

/// A client of an ensemble. It connects on first use, and again after each lost connection, with growing pauses of up
/// to 2 s between attempts that follow each other closely.
#[derive(Debug)]
pub struct ZooKeeperStore {
    config: ZooKeeperConfig,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// It may have ended.
    session: Option<Arc<Link>>,
    last_failure: Option<(Instant, StoreError)>,
    backoff: Backoff,
}

impl ZooKeeperStore {
    /// A store for this ensemble. Nothing is sent yet.
    pub fn new(config: ZooKeeperConfig) -> Self {
        Self { config, state: Mutex::default() }
    }

    /// A store for `HOST:PORT[,…][/chroot]` with default settings. Nothing is sent yet.
    pub fn at(address: &str) -> Result<Self> {
        ZooKeeperConfig::parse(address).map(Self::new)
    }

    async fn connect(&self, is_reconnect: bool) -> Result<Arc<Link>> {
        let (connection, features) = connect::connect(&self.config).await?;
        tracing::debug!(ensemble = self.config.address(), ?features.multi_read, "connected");
        let session = Link::start(connection, features, &self.config);
        if is_reconnect {
            // This server may lag behind the last one, and what was seen there must not seem to be gone.
            session.sync().await?;
        }
        Ok(session)
    }
}

#[async_trait]
impl Store for ZooKeeperStore {
    async fn session(&self) -> Result<Arc<dyn Session>> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(session) = &state.session
            && session.is_alive()
        {
            return Ok(session.clone());
        }
        // Callers that queued behind a failing attempt share its answer instead of each waiting out their own.
        if let Some((at, error)) = &state.last_failure
            && *at >= asked
        {
            return Err(error.clone());
        }
        let now = Instant::now();
        let start = state.backoff.next_attempt(now);
        if start > now {
            sleep_until(start).await;
        }
        match self.connect(state.session.is_some()).await {
            Ok(session) => {
                state.session = Some(session.clone());
                Ok(session)
            }
            Err(error) => {
                state.last_failure = Some((Instant::now(), error.clone()));
                Err(error)
            }
        }
    }

    fn describe(&self) -> String {
        format!("ZooKeeper at {}", self.config.address())
    }

    async fn close(&self) {
        if let Some(session) = &self.state.lock().await.session {
            session.close().await;
        }
    }
}
