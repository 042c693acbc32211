//! The ephemeral nodes by which a worker says that it is alive and what it is running.

use std::sync::Arc;

use ddlq_store::{CreateMode, Session, StoreError};
use tokio::sync::Mutex;

use super::WorkerOptions;
use crate::journal::Key;
use crate::{Error, Result};

/// A worker's identity, and its connection.
pub(super) struct Presence {
    pub(super) queue: ddlq_queue::Queue,
    pub(super) options: WorkerOptions,
    /// The escaped host id.
    pub(super) id: String,
    pub(super) uuid: String,
    /// The session that holds the registry marker.
    pub(super) registered: Mutex<Option<Arc<dyn Session>>>,
}

impl Presence {
    /// The current session, with the registry marker in place.
    pub(super) async fn session(&self) -> Result<Arc<dyn Session>> {
        let session = self.queue.store().session().await?;
        let mut registered = self.registered.lock().await;
        if !registered.as_ref().is_some_and(|known| Arc::ptr_eq(known, &session)) {
            let paths = self.queue.paths();
            self.queue.refuse_database_log().await?;
            // This server may lag behind the one that an earlier run of this worker wrote to.
            session.sync().await?;
            session.create_path(paths.queue()).await?;
            session.create_path(&paths.registration(&self.id)).await?;
            self.claim(&*session, &paths.liveness_marker(&self.id), &self.uuid).await?;
            // Cleaners go by this node's mtime.
            session.set(&paths.registration(&self.id), b"", None).await?;
            *registered = Some(Arc::clone(&session));
        }
        Ok(session)
    }

    /// What ClickHouse writes in `active/<host>`.
    pub(super) fn signature(&self) -> String {
        format!("UUID_'{}'", self.uuid)
    }

    pub(super) fn active_path(&self, entry: &str) -> String {
        self.queue.paths().under(entry, &["active", &self.id])
    }

    /// Whether the entry of this name is still the one that `key` stands for.
    pub(super) async fn entry_exists(&self, session: &dyn Session, key: &Key) -> Result<bool, StoreError> {
        let node = session.get(&self.queue.paths().entry(&key.entry)).await?;
        Ok(node.is_some_and(|node| Key::new(&key.entry, &node) == *key))
    }

    /// Removes this worker's markers from an entry.
    pub(super) async fn remove_markers(&self, session: &dyn Session, entry: &str) -> Result<(), StoreError> {
        let paths = self.queue.paths();
        for shard in session.list(&paths.under(entry, &["shards"])).await?.unwrap_or_default() {
            release(session, &paths.under(entry, &["shards", &shard, "lock"]), &self.id).await?;
        }
        release(session, &self.active_path(entry), &self.signature()).await
    }

    pub(super) fn taken(&self, evidence: String) -> Error {
        Error::HostTaken { host: self.options.host.to_string(), evidence }
    }

    /// Like [`try_claim`], but someone else's node means that they serve this host id.
    pub(super) async fn claim(&self, session: &dyn Session, path: &str, content: &str) -> Result<()> {
        if try_claim(session, path, content).await? { Ok(()) } else { Err(self.taken(format!("it holds {path}"))) }
    }
}

/// Creates an ephemeral node. One with the same content is from an earlier session of this worker, and is replaced at
/// once. False if it is someone else's.
pub(super) async fn try_claim(session: &dyn Session, path: &str, content: &str) -> Result<bool, StoreError> {
    loop {
        match session.create(path, content.as_bytes(), CreateMode::Ephemeral).await {
            Err(StoreError::NodeExists(_)) => {}
            other => return other.map(|_| true),
        }
        match session.get(path).await? {
            Some(node) if node.data != content.as_bytes() => return Ok(false),
            Some(node) if node.stat.ephemeral_owner == session.id() => return Ok(true),
            Some(_) => session.delete_if_present(path).await?,
            None => {}
        }
    }
}

/// Deletes a node if it is this worker's.
pub(super) async fn release(session: &dyn Session, path: &str, content: &str) -> Result<(), StoreError> {
    match session.get(path).await? {
        Some(node) if node.data == content.as_bytes() => session.delete_if_present(path).await,
        _ => Ok(()),
    }
}

/// Whether a node exists. The server refuses access only to one that does.
pub(super) async fn is_there(session: &dyn Session, path: &str) -> Result<bool, StoreError> {
    match session.get(path).await {
        Err(StoreError::Denied(_)) => Ok(true),
        node => Ok(node?.is_some()),
    }
}
