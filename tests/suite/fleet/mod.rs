//! Several sources at once, on real ZooKeeper.

mod file;
mod serving;

use std::net::TcpListener;
use std::sync::Arc;

use ddlq_protocol::QueuePaths;
use ddlq_store::ZooKeeperStore;
use ddlq_tests::{Flavour, Output, Proxy, Running, Scene, ZooKeeper, ddlq, ddlq_command, eventually, rows};
use tempfile::TempDir;

/// One ensemble with two queues, where the Altinity operator puts them. `eu` is healthy, and in `us` a host is down.
struct Fleet {
    root: String,
    folder: TempDir,
    /// It accepts connections, and never answers.
    silent: TcpListener,
}

impl Fleet {
    async fn start() -> Self {
        let fleet = Self {
            root: ZooKeeper::shared().new_root().await,
            folder: TempDir::new().unwrap(),
            silent: TcpListener::bind("127.0.0.1:0").unwrap(),
        };
        fleet.scene("eu").await.done_by("DROP TABLE t ON CLUSTER c", &["a", "b"], &["a", "b"]).await;
        let us = fleet.scene("us").await;
        us.done_by("DROP TABLE u ON CLUSTER c", &["c", "d"], &["c", "d"]).await;
        us.done_by("DROP TABLE v ON CLUSTER c", &["d"], &[]).await;
        fleet
    }

    async fn scene(&self, name: &str) -> Scene {
        let paths = QueuePaths::new(&format!("/clickhouse/{name}/task_queue/ddl"), QueuePaths::default().replicas());
        Scene::with_paths(Arc::new(ZooKeeperStore::at(&self.address()).unwrap()), paths).await
    }

    fn address(&self) -> String {
        ZooKeeper::shared().address() + &self.root
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// A fleet file with both queues, which are reached at `address`.
    fn file(&self, address: &str) -> String {
        let line =
            |name| format!("{name}: {{zookeeper: '{address}', queue-path: /clickhouse/{name}/task_queue/ddl}}\n");
        std::fs::write(self.path("fleet.yaml"), line("eu") + &line("us")).unwrap();
        self.path("fleet.yaml")
    }

    /// The same with a third source, `dead`, for which ddlq waits this many seconds.
    fn file_with_dead_source(&self, timeout: u32) -> String {
        let file = self.file(&self.address());
        let dead =
            format!("dead: {{zookeeper: '{}', zookeeper-timeout: {timeout}}}\n", self.silent.local_addr().unwrap());
        std::fs::write(&file, dead + &std::fs::read_to_string(&file).unwrap()).unwrap();
        file
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_source_is_a_schema_and_fleet_has_them_all() {
    let fleet = Fleet::start().await;
    let (file, address) = (fleet.file(&fleet.address()), fleet.address());
    for source in [&["--fleet", &file][..], &["--zookeeper", &address, "--all-queues"]] {
        let all = "SELECT source, host, status FROM distributed_ddl_queue ORDER BY host, entry";
        assert_eq!(
            rows(source, all),
            ["eu|a|Finished", "eu|b|Finished", "us|c|Finished", "us|d|Finished", "us|d|Inactive"]
        );
        let tables = "SELECT host FROM us.ddl_hosts WHERE waiting > 0; SELECT source FROM fleet.ddl_hosts WHERE waiting > 0; \
                      SELECT source FROM distributed_ddl_queue WHERE status = 'inactive' OR source = 'nowhere'; \
                      SELECT source, count() FROM zookeeper WHERE path = '/clickhouse' GROUP BY source ORDER BY source";
        assert_eq!(rows(source, tables), ["d", "us", "us", "eu|2", "us|2"]);

        let one = [source, &["--source", "us"]].concat();
        let alone = ["--zookeeper", &address, "--queue-path", "/clickhouse/us/task_queue/ddl"];
        let sql = "SHOW TABLES; SELECT * FROM system.distributed_ddl_queue";
        assert_eq!(rows(&one, sql), rows(&alone, sql));
    }
    std::fs::write(fleet.path("q.sql"), "SELECT count(DISTINCT source) AS n FROM ddl_entries;").unwrap();
    let script = std::fs::File::open(fleet.path("q.sql")).unwrap();
    let mut shell = ddlq_command(&["shell", "--dialect", "datafusion", "--fleet", &file]);
    assert_eq!(Output::of(shell.stdin(script)).success(), "n\n2\n");
    ddlq(&["query", "--zookeeper", &address, "SELECT * FROM ddl_entries"]).fails_with(&["--all-queues"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_source_fails_only_what_needs_it() {
    let fleet = Fleet::start().await;
    let file = fleet.file_with_dead_source(1);
    assert_eq!(rows(&["--fleet", &file], "SELECT count() FROM ddl_entries WHERE source != 'dead'"), ["3"]);
    ddlq(&["query", "--fleet", &file, "SELECT count() FROM ddl_entries"]).fails_with(&["source dead"]);
    ddlq(&["query", "--fleet", &file, "SELECT 1 FROM ddl_hosts WHERE source = 'ue'"]).fails_with(&["dead, eu, us"]);
    let without_history = ddlq(&["doctor", "--fleet", &file, "--history", &fleet.path("history")]);
    assert!(without_history.stdout.contains("2 of 3 sources are healthy"), "{}", without_history.stderr);

    let doctor = ddlq(&["doctor", "--fleet", &file, "--stuck-after", "0", "--format", "TSV"]);
    let findings: Vec<_> =
        doctor.stdout.lines().map(|line| line.split('\t').take(3).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(
        (doctor.code, findings),
        (2, vec!["us host-down critical".into(), "dead incomplete-reading warning".to_owned()])
    );
    assert_eq!(ddlq(&["doctor", "--fleet", &file]).code, 3);
    assert_eq!(ddlq(&["doctor", "--fleet", &file, "--source", "eu"]).code, 0);

    let mut waiting = Running::start(&mut ddlq_command(&["doctor", "--fleet", &fleet.file_with_dead_source(600)]));
    waiting.logged("eu  ").await;
    waiting.logged("us  ").await;
    assert!(!waiting.log().contains("dead"));
}

#[tokio::test(flavor = "multi_thread")]
async fn sources_on_one_ensemble_share_a_connection() {
    let (fleet, proxy) = (Fleet::start().await, Proxy::start(ZooKeeper::shared(), Flavour::ZooKeeper).await);
    ddlq(&["doctor", "--fleet", &fleet.file(&proxy.address(&fleet.root))]).success();
    assert_eq!(proxy.sessions(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_writes_needs_a_source_and_changes_only_that() {
    let fleet = Fleet::start().await;
    let file = fleet.file(&fleet.address());
    let skip = ["skip", "--fleet", &file, "--entry", "query-0000000001", "--host", "d:9000", "--yes"];
    ddlq(&skip).fails_with(&["--source", "eu, us"]);
    ddlq(&[&skip[..], &["--source", "asia"]].concat()).fails_with(&["no source asia"]);
    Output::of(ddlq_command(&skip).args(["--source", "us"]).current_dir(&fleet.folder)).success();
    let codes = "SELECT source, exception_code != 0 FROM distributed_ddl_queue ORDER BY host, entry";
    assert_eq!(rows(&["--fleet", &file], codes), ["eu|0", "eu|0", "us|0", "us|0", "us|1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_source_is_recorded_in_a_directory_of_its_own() {
    let fleet = Fleet::start().await;
    let (file, history) = (fleet.file_with_dead_source(600), fleet.path("history"));
    let mut recorder = Running::start(&mut ddlq_command(&["record", "--fleet", &file, "--history", &history]));
    for (name, statement) in [("eu", "DROP TABLE t ON CLUSTER c\n"), ("us", "DROP TABLE u ON CLUSTER c\n")] {
        let read = ["query", "--history", &format!("{history}/{name}"), "SELECT min(query) FROM ddl_entries"];
        eventually(name, async || (ddlq(&read).stdout == statement).then_some(())).await;
    }
    assert_eq!(recorder.terminate().await, Some(0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_search_that_was_refused_a_directory_calls_no_fleet_healthy() {
    let fleet = Fleet::start().await;
    fleet.scene("eu").await.session.create_path("/shop").await.unwrap();
    let doctor = || ddlq(&["doctor", "--zookeeper", &fleet.address(), "--all-queues"]);
    doctor().success();
    ddlq_tests::TableWriter::connect(&fleet.address()).await.hide("/shop").await;
    assert_eq!(doctor().fails_with(&["left out /shop"]).code, 3);
}
