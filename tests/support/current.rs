//! Servers of a current ClickHouse release. A test that uses them is marked as ignored, and `scripts/test` runs it if
//! `TEST_CLICKHOUSE` names a binary.

use std::path::PathBuf;
use std::sync::Arc;

use ddlq_queue::Queue;
use ddlq_store::ZooKeeperStore;
use tempfile::TempDir;

use crate::clickhouse::Release;
use crate::{ClickHouse, Output, Running, ZooKeeper, ddlq, ddlq_command, eventually, free_port};

/// Its clusters all have one shape. `native` is the servers themselves. `proxied` has a spare host id for each, for a
/// ddlq worker to serve. `mixed` is the first server and the other spare ids.
pub struct CurrentCluster {
    pub servers: Vec<ClickHouse>,
    /// `host:port/chroot`.
    pub zookeeper: String,
    data: TempDir,
}

impl CurrentCluster {
    /// `shape` gives the number of replicas in each shard.
    pub async fn start(shape: &[usize]) -> Self {
        let zookeeper = ZooKeeper::shared();
        let root = zookeeper.new_root().await;
        let shards: Vec<_> = shape.iter().zip(1..).flat_map(|(replicas, shard)| vec![shard; *replicas]).collect();
        let ports: Vec<_> = shards.iter().map(|_| free_port()).collect();
        let mut clusters = String::new();
        for (name, native_hosts) in [("native", ports.len()), ("proxied", 0), ("mixed", 1)] {
            clusters += &format!("<{name}>");
            for shard in 1..=shape.len() {
                clusters += "<shard><internal_replication>true</internal_replication>";
                for at in (0..ports.len()).filter(|&at| shards[at] == shard) {
                    let id = if at < native_hosts { format!("127.0.0.1:{}", ports[at]) } else { Self::spare_host(at) };
                    let (host, port) = id.split_once(':').unwrap();
                    clusters += &format!("<replica><host>{host}</host><port>{port}</port></replica>");
                }
                clusters += "</shard>";
            }
            clusters += &format!("</{name}>");
        }
        let launch = |(port, shard): (&u16, &usize)| {
            ClickHouse::launch(Release::Current, *port, *shard, &clusters, zookeeper.port, &root)
        };
        let servers = ports.iter().zip(&shards).map(launch).collect();
        let cluster = Self { servers, zookeeper: zookeeper.address() + &root, data: TempDir::new().unwrap() };
        for server in &cluster.servers {
            server.await_answer().await;
            cluster.await_registration(&format!("127.0.0.1:{}", server.port)).await;
        }
        cluster
    }

    /// The host id that stands for server `at` in `proxied`. No ClickHouse answers to it.
    pub fn spare_host(at: usize) -> String {
        format!("127.0.0.{}:9", 11 + at)
    }

    pub fn queue(&self) -> Queue {
        Queue::new(Arc::new(ZooKeeperStore::at(&self.zookeeper).unwrap()))
    }

    /// Runs a command with the first server's config.
    pub fn ddlq(&self, arguments: &[&str]) -> Output {
        ddlq(&[arguments, &["--config", &self.servers[0].config()]].concat())
    }

    pub fn submit(&self, sql: &str) -> Output {
        self.ddlq(&["submit", "--timeout", "100", sql])
    }

    /// Starts a ddlq worker for each server's spare host id.
    pub async fn start_workers(&self) -> Vec<Running> {
        let mut workers = Vec::new();
        for (at, server) in self.servers.iter().enumerate() {
            workers.push(self.start_worker(at, &server.url).await);
        }
        workers
    }

    pub async fn start_worker(&self, at: usize, url: &str) -> Running {
        let host = Self::spare_host(at);
        let mut command = ddlq_command(&["worker", "--engine", "clickhouse", "--host", &host, "--url", url]);
        command.args(["--config", &self.servers[at].config()]).arg("--data-dir").arg(self.data.path().join(&host));
        let worker = Running::start(&mut command);
        self.await_registration(&host).await;
        worker
    }

    async fn await_registration(&self, host: &str) {
        let queue = self.queue();
        let marker = queue.paths().liveness_marker(&host.parse::<ddlq_protocol::HostId>().unwrap().encode());
        eventually(&marker, async || queue.reader().get(&marker).await.unwrap()).await;
    }
}

/// A file that a test of a current server writes when `SAVE_FIXTURES` is set, and that every run then checks.
pub fn fixture(name: &str) -> PathBuf {
    crate::repository("tests/data/current").join(name)
}

pub fn save_fixture(name: &str, content: &str) {
    if std::env::var_os("SAVE_FIXTURES").is_some() {
        std::fs::write(fixture(name), content).unwrap();
    }
}
