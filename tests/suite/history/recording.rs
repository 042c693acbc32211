//! What a recorder asks of the ensemble, and what it outlasts.

use std::process::Command;
use std::time::Duration;

use ddlq_tests::{
    ClickHouseCluster, Flavour, Output, Proxy, Running, Scene, ZooKeeper, binary, ddlq, ddlq_command, eventually,
    free_port, rows,
};

use super::History;

const SQL: &str = "DROP TABLE t ON CLUSTER c";
const BOTH: &[&str] = &["a", "b"];
const COUNTS: &str = "SELECT uniqExact(entry), countIf(status = 'Finished') FROM distributed_ddl_queue";

/// A queue, a proxy before it, and the queue's address through that proxy.
async fn behind_proxy(flavour: Flavour) -> (Scene, Proxy, String) {
    let zookeeper = ZooKeeper::shared();
    let root = zookeeper.new_root().await;
    let proxy = Proxy::start(zookeeper, flavour).await;
    let address = proxy.address(&root);
    (Scene::on_zookeeper(&(zookeeper.address() + &root)).await, proxy, address)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_only_reads_and_an_idle_queue_costs_next_to_nothing() {
    let with_flavour = async |flavour: Flavour| {
        let (scene, proxy, address) = behind_proxy(flavour).await;
        for _ in 0..100 {
            scene.done_by(SQL, BOTH, &["a"]).await;
        }
        let history = History::new();
        let _recorder = history.record(&address).await;
        scene.finish(&ddlq_protocol::entry_name(0), "b", 0).await;
        history.shows(COUNTS, "100|101").await;
        let is_quiet = async || {
            let before = proxy.requests();
            tokio::time::sleep(Duration::from_secs(2)).await;
            (proxy.requests() == before).then_some(before)
        };
        let before = eventually("the recorder has set its watches", is_quiet).await;
        // Longer than the time between two polls.
        tokio::time::sleep(Duration::from_secs(21)).await;
        let requests = proxy.requests() - before;
        println!("{flavour:?}: {requests} requests");
        assert!((1..30).contains(&requests), "{flavour:?}: {requests}");
        assert_eq!(proxy.writes(), 0);
    };
    futures::future::join_all(Flavour::ALL.map(with_flavour)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_link_and_a_kill_lose_nothing_that_is_still_queued_and_show_as_gaps() {
    for flavour in Flavour::ALL {
        let (scene, proxy, address) = behind_proxy(flavour).await;
        let history = History::new();
        let mut recorder = history.record(&address).await;
        ddlq(&["record", "--zookeeper", &address, "--history", &history.path]).fails_with(&["another recorder"]);
        let first = scene.done_by(SQL, BOTH, &["a"]).await;
        assert_eq!(history.shows(COUNTS, "1|1").await, "");

        proxy.set_down(true);
        recorder.logged("not recording").await;
        scene.finish(&first, "b", 60).await;
        proxy.set_down(false);
        assert!(history.shows(COUNTS, "1|2").await.contains("the connection to the ensemble was lost"));

        drop(recorder);
        scene.remove(&first, &[]).await;
        scene.remove(&scene.submit(SQL, BOTH).await, &[]).await;
        scene.done_by(SQL, BOTH, BOTH).await;
        let mut recorder = history.record(&address).await;
        let warnings = history.shows(COUNTS, "2|4").await;
        assert!(warnings.contains("no recorder was running") && warnings.contains("query-0000000001 of"), "{warnings}");
        assert_eq!(rows(&history.source(), "SELECT code, value FROM errors"), ["60|1"]);
        assert!(ddlq(&["doctor", "--history", &history.path]).stdout.contains("came and went unseen"));
        assert_eq!(recorder.terminate().await, Some(0));
    }
}

/// A limit on the size of files fails a write halfway, as a full disk does, and needs no right to mount one.
#[tokio::test(flavor = "multi_thread")]
async fn what_a_full_disk_does_not_take_is_written_later() {
    let (scene, _proxy, address) = behind_proxy(Flavour::ZooKeeper).await;
    let history = History::new();
    let mut command = Command::new("bash");
    command.args(["-c", r#"trap '' XFSZ; exec "$@" 2> >(cat)"#, "bash"]).arg(binary("ddlq"));
    let mut recorder = Running::start(command.args(["record", "--zookeeper", &address]).args(history.source()));
    scene.done_by(SQL, BOTH, BOTH).await;
    history.shows(COUNTS, "1|2").await;
    let process = recorder.id().to_string();
    let limit = |size: &str| Output::of(Command::new("prlimit").args(["--pid", &process, size])).success();

    limit("--fsize=100:");
    scene.done_by(SQL, BOTH, BOTH).await;
    recorder.logged("held in memory").await;
    assert_eq!(history.shows(COUNTS, "1|2").await, "");
    limit("--fsize=unlimited:");
    assert_eq!(history.shows(COUNTS, "2|4").await, "");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_table_of_the_queue_reads_as_it_did_on_old_servers() {
    let cluster = ClickHouseCluster::start().await;
    let history = History::new();
    let listen = format!("127.0.0.1:{}", free_port());
    let serve = ["serve", "--zookeeper", &cluster.zookeeper, "--listen", &listen, "--record", &history.path];
    let mut server = Running::start(&mut ddlq_command(&serve));
    server.logged("recording").await;
    let create = "CREATE TABLE default.t ON CLUSTER shards (id UInt8) ENGINE = Log";
    cluster.servers[0].sql(create).await;
    cluster.servers[0].try_sql(create).await.unwrap_err();
    history.shows(COUNTS, "2|4").await;
    assert_eq!(server.terminate().await, Some(0));

    for sql in [
        "SELECT * FROM distributed_ddl_queue",
        "SELECT * FROM errors",
        "SELECT entry, hosts, finished, failed FROM ddl_entries",
        "SELECT host, port, waiting, failed FROM ddl_hosts",
        "SELECT * FROM zookeeper WHERE path = '/clickhouse/task_queue/ddl'",
    ] {
        assert_eq!(rows(&history.source(), sql), rows(&["--zookeeper", &cluster.zookeeper], sql), "{sql}");
    }
    for table in ["replicas", "mutations", "replication_queue", "schema_drift"] {
        ddlq(&["query", "--history", &history.path, &format!("SELECT * FROM {table}")]).fails_with(&["not recorded"]);
    }
}
