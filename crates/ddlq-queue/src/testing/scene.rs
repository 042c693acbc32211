//! Writes a queue znode by znode, as ClickHouse would. The workspace's `tests` package uses this file too.

use std::sync::Arc;

use ddlq_protocol::{Entry, HostId, Outcome, QueuePaths, Tracing};
use ddlq_store::{CreateMode, MemoryStore, Session, Store};

/// Hosts are names, all on port 9000.
pub struct Scene {
    pub store: Arc<dyn Store>,
    pub session: Arc<dyn Session>,
    pub paths: QueuePaths,
    pub memory: Option<Arc<MemoryStore>>,
}

impl Scene {
    /// Where [`at`](Self::at) counts from: 2026-01-01 00:00:00 UTC.
    pub const EPOCH: i64 = 1_767_225_600_000;

    pub async fn in_memory() -> Self {
        let memory = Arc::new(MemoryStore::new());
        memory.set_time(Some(Self::EPOCH - 30 * 86_400_000));
        let scene = Self { memory: Some(memory.clone()), ..Self::on(memory).await };
        scene.at(0);
        scene
    }

    pub async fn on(store: Arc<dyn Store>) -> Self {
        Self::with_paths(store, QueuePaths::default()).await
    }

    pub async fn with_paths(store: Arc<dyn Store>, paths: QueuePaths) -> Self {
        let session = store.session().await.unwrap();
        session.create_path(paths.queue()).await.unwrap();
        Self { store, session, paths, memory: None }
    }

    /// Sets the clock of a scene in memory.
    pub fn at(&self, seconds: i64) -> &Self {
        self.memory.as_ref().unwrap().set_time(Some(Self::EPOCH + seconds * 1000));
        self
    }

    pub fn id(host: &str) -> String {
        HostId::new(host, 9000).encode()
    }

    pub fn entry(sql: &str, hosts: &[&str]) -> Entry {
        let hosts = hosts.iter().map(|host| Self::id(host)).collect();
        Entry {
            version: 5,
            query: sql.into(),
            hosts,
            initiator: Self::id("admin"),
            tracing: Some(Tracing::default()),
            ..Entry::default()
        }
    }

    pub async fn submit(&self, sql: &str, hosts: &[&str]) -> String {
        self.submit_bytes(&Self::entry(sql, hosts).to_bytes()).await
    }

    pub async fn submit_bytes(&self, data: &[u8]) -> String {
        let name = self.session.create(&self.paths.new_entry(), data, CreateMode::Sequential).await.unwrap();
        // A running worker may make them first.
        for directory in ["active", "finished"] {
            self.session.create_if_missing(&self.paths.under(&name, &[directory]), b"").await.unwrap();
        }
        name
    }

    /// An entry that these of its hosts have run successfully.
    pub async fn done_by(&self, sql: &str, hosts: &[&str], finishers: &[&str]) -> String {
        let name = self.submit(sql, hosts).await;
        for host in finishers {
            self.finish(&name, host, 0).await;
        }
        name
    }

    pub async fn put(&self, entry: &str, parts: &[&str], data: &[u8]) {
        self.session.create(&self.paths.under(entry, parts), data, CreateMode::Persistent).await.unwrap();
    }

    pub async fn remove(&self, entry: &str, parts: &[&str]) {
        let path = self.paths.under(entry, parts);
        self.session.delete_children(&path).await.unwrap();
        self.session.delete_if_present(&path).await.unwrap();
    }

    pub async fn start(&self, entry: &str, host: &str) {
        self.session
            .create(&self.paths.under(entry, &["active", &Self::id(host)]), b"", CreateMode::Ephemeral)
            .await
            .unwrap();
    }

    pub async fn finish(&self, entry: &str, host: &str, code: i32) {
        let outcome =
            if code == 0 { Outcome::SUCCESS } else { Outcome::failure(code, format!("Code: {code}. It went wrong.")) };
        self.put(entry, &["finished", &Self::id(host)], &outcome.to_bytes()).await;
        self.remove(entry, &["active", &Self::id(host)]).await;
    }

    /// Gives these hosts live markers in the registry.
    pub async fn online(&self, hosts: &[&str]) {
        for host in hosts {
            self.session.create_path(&self.paths.registration(&Self::id(host))).await.unwrap();
            self.session
                .create(&self.paths.liveness_marker(&Self::id(host)), host.as_bytes(), CreateMode::Ephemeral)
                .await
                .unwrap();
        }
    }
}
