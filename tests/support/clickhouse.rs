//! Real ClickHouse servers, and a cluster of two old ones on one queue.

use std::net::TcpStream;
use std::sync::Arc;

use ddlq_queue::Queue;
use ddlq_store::ZooKeeperStore;
use tempfile::TempDir;

use crate::process::{Server, await_ready};
use crate::{ZooKeeper, free_port};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// Debian's 18.16.
    Old,
    /// The binary that `TEST_CLICKHOUSE` names.
    Current,
}

pub struct ClickHouse {
    release: Release,
    server: Option<Server>,
    directory: TempDir,
    pub port: u16,
    pub http_port: u16,
    pub url: String,
}

pub struct ClickHouseCluster {
    pub servers: [ClickHouse; 2],
    /// `host:port/chroot`.
    pub zookeeper: String,
    pub root: String,
}

/// Its clusters are `shards` (a server each), `pair` (both as replicas), `mixed` (the first server and a spare host)
/// and `proxied` (both spare hosts as replicas).
fn remote_servers([first, second]: [u16; 2]) -> String {
    let replica = |host: &str, port| format!("<replica><host>{host}</host><port>{port}</port></replica>");
    let [a, b] = [first, second].map(|port| replica("127.0.0.1", port));
    // ClickHouse 18 resolves every name when it starts, so ddlq's hosts are addresses too.
    let [x, y] = ["127.0.0.11", "127.0.0.12"].map(|host| replica(host, 9));
    let replicated = "<internal_replication>true</internal_replication>";
    format!(
        "<shards><shard>{a}</shard><shard>{b}</shard></shards><pair><shard>{replicated}{a}{b}</shard></pair>\
         <mixed><shard>{a}</shard><shard>{x}</shard></mixed><proxied><shard>{replicated}{x}{y}</shard></proxied>"
    )
}

impl ClickHouseCluster {
    /// The host ids that no ClickHouse answers to.
    pub const SPARE_HOSTS: [&str; 2] = ["127.0.0.11:9", "127.0.0.12:9"];

    pub async fn start() -> Self {
        let zookeeper = ZooKeeper::shared();
        let root = zookeeper.new_root().await;
        let ports = [free_port(), free_port()];
        let servers = ClickHouse::start_all(ports, &remote_servers(ports), zookeeper, &root).await;
        let cluster = Self { servers, zookeeper: zookeeper.address() + &root, root };
        let queue = cluster.queue();
        crate::eventually("the queue exists", async || queue.entry_names().await.ok()).await;
        cluster
    }

    pub fn queue(&self) -> Queue {
        Queue::new(Arc::new(ZooKeeperStore::at(&self.zookeeper).unwrap()))
    }

    /// Queues a POPULATE that runs for minutes on the first server and at once on the second.
    pub async fn block_first_server(&self) {
        let server = &self.servers[0];
        server.sql("CREATE TABLE default.raw ON CLUSTER shards (id UInt64) ENGINE = Memory").await;
        for id in 0..100 {
            server.sql(&format!("INSERT INTO default.raw VALUES ({id})")).await;
        }
        let view = "CREATE MATERIALIZED VIEW default.slow ON CLUSTER shards ENGINE = Log POPULATE AS SELECT id, sleep(3) AS s FROM default.raw";
        server.enqueue(view).await;
    }
}

impl ClickHouse {
    pub async fn start_all<const N: usize>(
        ports: [u16; N],
        remote_servers: &str,
        zookeeper: &ZooKeeper,
        root: &str,
    ) -> [Self; N] {
        let servers = ports.map(|port| Self::launch(Release::Old, port, 1, remote_servers, zookeeper.port, root));
        for server in &servers {
            server.await_answer().await;
        }
        servers
    }

    /// A current server that is none of the queue's hosts, and only shows it.
    pub async fn start_onlooker(zookeeper: &ZooKeeper, root: &str) -> Self {
        let mut server = Self::launch(Release::Current, free_port(), 1, "", zookeeper.port, root);
        server.await_answer().await;
        // With a name of its own, its worker does not look up every host of every entry.
        let settings = "<host_name>127.0.0.1</host_name><max_tasks_in_queue>1000000</max_tasks_in_queue>";
        server.reconfigure("</distributed_ddl>", &format!("{settings}</distributed_ddl>")).await;
        server
    }

    pub(crate) async fn await_answer(&self) {
        await_ready(&self.directory.path().join("log"), || TcpStream::connect(("127.0.0.1", self.http_port)).is_ok());
        crate::eventually("ClickHouse answers", async || self.try_sql("SELECT 1").await.ok()).await;
    }

    pub(crate) fn launch(
        release: Release,
        port: u16,
        shard: usize,
        remote_servers: &str,
        zookeeper_port: u16,
        root: &str,
    ) -> Self {
        let directory = TempDir::new().unwrap();
        let (path, http_port, interserver_port) = (directory.path().display(), free_port(), free_port());
        let (element, only_current, rights) = match release {
            Release::Old => ("yandex", "", ""),
            Release::Current => (
                "clickhouse",
                "<distributed_ddl_use_initial_user_and_roles>1</distributed_ddl_use_initial_user_and_roles>",
                "<access_management>1</access_management><named_collection_control>1</named_collection_control>",
            ),
        };
        let config = format!(
            "<{element}><logger><level>warning</level><console>1</console></logger><listen_host>127.0.0.1</listen_host>\
             <tcp_port>{port}</tcp_port><http_port>{http_port}</http_port><timezone>UTC</timezone>\
             <interserver_http_port>{interserver_port}</interserver_http_port><interserver_http_host>127.0.0.1</interserver_http_host>\
             <path>{path}/data/</path><tmp_path>{path}/tmp/</tmp_path><users_config>{path}/users.xml</users_config>\
             <default_profile>default</default_profile><default_database>default</default_database><mark_cache_size>5368709120</mark_cache_size>\
             <zookeeper><node><host>127.0.0.1</host><port>{zookeeper_port}</port></node><root>{root}</root>\
             <session_timeout_ms>12000</session_timeout_ms></zookeeper>\
             <distributed_ddl><path>/clickhouse/task_queue/ddl</path></distributed_ddl>{only_current}\
             <macros><shard>{shard}</shard><replica>r{port}</replica><cluster>shards</cluster></macros>\
             <remote_servers>{remote_servers}</remote_servers></{element}>"
        );
        let user = |name, password| {
            format!(
                "<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>{rights}</{name}>"
            )
        };
        let (default, operator) = (user("default", ""), user("operator", "test-password"));
        // With a thread for each of many cores, a statement that is meant to block would soon be over.
        let users = format!(
            "<{element}><profiles><default><max_threads>2</max_threads></default></profiles><users>{default}{operator}</users><quotas><default/></quotas></{element}>"
        );
        std::fs::write(directory.path().join("config.xml"), config).unwrap();
        std::fs::write(directory.path().join("users.xml"), users).unwrap();
        let url = format!("http://127.0.0.1:{http_port}");
        let mut clickhouse = Self { release, server: None, directory, port, http_port, url };
        clickhouse.spawn();
        clickhouse
    }

    fn spawn(&mut self) {
        let argument = format!("--config-file={}", self.config());
        let log = self.directory.path().join("log");
        self.server = Some(match self.release {
            Release::Old => Server::start("/usr/sbin/clickhouse-server", &[&argument], &log, None),
            Release::Current => {
                let binary = std::env::var("TEST_CLICKHOUSE").expect("TEST_CLICKHOUSE names no clickhouse binary");
                Server::start(&binary, &["server", &argument], &log, None)
            }
        });
    }

    /// As kill -9 does, so its markers stay until its session expires.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// It hangs, and keeps its markers until its session expires.
    pub fn freeze(&self) {
        self.server.as_ref().unwrap().freeze();
    }

    pub fn thaw(&self) {
        self.server.as_ref().unwrap().thaw();
    }

    /// As its clusters list it.
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub async fn restart(&mut self) {
        self.stop();
        self.spawn();
        self.await_answer().await;
    }

    /// Restarts it with `old` in its config replaced by `new`.
    pub async fn reconfigure(&mut self, old: &str, new: &str) {
        let config = std::fs::read_to_string(self.config()).unwrap();
        assert!(config.contains(old), "{old} is not in {config}");
        std::fs::write(self.config(), config.replace(old, new)).unwrap();
        self.restart().await;
    }

    pub fn config(&self) -> String {
        self.directory.path().join("config.xml").display().to_string()
    }

    /// `parameters` are settings, each as `&name=value`.
    pub async fn post(&self, parameters: &str, sql: &str) -> Result<String, String> {
        let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build().unwrap();
        let request = client.post(format!("{}/?wait_end_of_query=1{parameters}", self.url)).body(sql.to_owned());
        let response = request.send().await.map_err(|error| error.to_string())?;
        let (is_success, text) =
            (response.status().is_success(), response.text().await.map_err(|error| error.to_string())?);
        if is_success { Ok(text) } else { Err(text) }
    }

    pub async fn try_sql(&self, sql: &str) -> Result<String, String> {
        self.post("", sql).await
    }

    pub async fn sql(&self, sql: &str) -> String {
        self.try_sql(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Submits an ON CLUSTER statement and stops waiting after a second.
    pub async fn enqueue(&self, sql: &str) {
        if let Err(error) = self.post("&distributed_ddl_task_timeout=1", sql).await {
            assert!(error.contains("Code: 159"), "{sql}: {error}");
        }
    }
}
