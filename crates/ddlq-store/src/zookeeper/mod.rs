//! A live ZooKeeper or ClickHouse Keeper ensemble.

mod batch;
mod config;
mod connect;
mod session;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Result, Session, Store, StoreError};
pub use config::{Acl, Tls, ZooKeeperConfig, install_tls_provider, system_root_certificates};
use session::ZooKeeperSession;

/// A client of an ensemble. It connects on first use, and again after each lost connection.
#[derive(Debug)]
pub struct ZooKeeperStore {
    config: ZooKeeperConfig,
    state: Mutex<State>,
}

#[derive(Debug)]
enum State {
    Idle,
    Open(Arc<ZooKeeperSession>),
    Failed(Instant, StoreError),
}

impl ZooKeeperStore {
    /// A store for this ensemble. Nothing is sent yet.
    pub fn new(config: ZooKeeperConfig) -> Self {
        Self { config, state: Mutex::new(State::Idle) }
    }

    /// A store for `HOST:PORT[,…][/chroot]` with default settings. Nothing is sent yet.
    pub fn at(address: &str) -> Result<Self> {
        ZooKeeperConfig::parse(address).map(Self::new)
    }
}

#[async_trait]
impl Store for ZooKeeperStore {
    async fn session(&self) -> Result<Arc<dyn Session>> {
        let asked = Instant::now();
        let mut state = self.state.lock().await;
        match &*state {
            State::Open(session) if session.is_alive() => return Ok(session.clone()),
            // Callers that queued behind a failing attempt share its answer instead of each waiting out their own.
            State::Failed(at, error) if *at >= asked => return Err(error.clone()),
            _ => *state = State::Idle,
        }
        let connection = connect::connect(&self.config).await;
        let (connection, features) =
            connection.inspect_err(|error| *state = State::Failed(Instant::now(), error.clone()))?;
        tracing::debug!(ensemble = self.config.address(), ?features.multi_read, "connected");
        let session = ZooKeeperSession::start(connection, features, &self.config);
        *state = State::Open(session.clone());
        Ok(session)
    }

    fn describe(&self) -> String {
        format!("ZooKeeper at {}", self.config.address())
    }

    async fn close(&self) {
        if let State::Open(session) = std::mem::replace(&mut *self.state.lock().await, State::Idle) {
            session.close().await;
        }
    }
}
