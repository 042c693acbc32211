//! ddlq workers in front of current servers.

use ddlq_protocol::{Entry, HostId};
use ddlq_tests::{CurrentCluster, Scene, eventually, rows};

fn newest_codes(cluster: &CurrentCluster) -> Vec<String> {
    let sql = "SELECT exception_code FROM distributed_ddl_queue \
               WHERE entry = (SELECT max(entry) FROM ddl_entries) ORDER BY host";
    rows(&["--zookeeper", &cluster.zookeeper], sql)
}

async fn finished_codes(cluster: &CurrentCluster) -> Vec<String> {
    eventually("every host finishes", async || {
        Some(newest_codes(cluster)).filter(|codes| !codes.contains(&"\\N".into()))
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn only_what_had_no_effect_is_tried_again() {
    let cluster = CurrentCluster::start(&[2]).await;
    let [first, lagging] = &cluster.servers[..] else { unreachable!() };
    first
        .sql("CREATE TABLE default.t ON CLUSTER native (id UInt64, v UInt64) ENGINE = ReplicatedMergeTree ORDER BY id")
        .await;
    // Only the lagging replica has a worker, so it gets the shard's turn.
    let mut worker = cluster.start_worker(1, &lagging.url).await;
    let fall_behind = async |column: &str| {
        lagging.sql("SYSTEM STOP REPLICATION QUEUES default.t").await;
        first.sql(&format!("ALTER TABLE default.t ADD COLUMN {column} Int8 SETTINGS alter_sync = 0")).await;
    };
    let enqueue = |sql: &str| cluster.ddlq(&["submit", "--timeout", "0", sql]).success();
    let own_code =
        async || eventually("its mark", async || newest_codes(&cluster).pop().filter(|code| code != "\\N")).await;

    fall_behind("a").await;
    enqueue("ALTER TABLE t ON CLUSTER proxied ADD COLUMN b Int8");
    worker.logged("turned away with code 517").await;
    lagging.sql("SYSTEM START REPLICATION QUEUES default.t").await;
    assert_eq!(own_code().await, "0");
    first.sql("SYSTEM SYNC REPLICA default.t").await;

    // Here the server makes the mutation before it turns the rest away.
    fall_behind("c").await;
    enqueue("ALTER TABLE t ON CLUSTER proxied UPDATE v = v + 1 WHERE 1, ADD COLUMN d Int8 SETTINGS mutations_sync = 0");
    assert_eq!(own_code().await, "517");
    lagging.sql("SYSTEM START REPLICATION QUEUES default.t").await;
    let mutations = async || lagging.sql("SELECT count() FROM system.mutations").await;
    assert_eq!(
        eventually("the mutation shows", async || Some(mutations().await).filter(|count| count != "0\n")).await,
        "1\n"
    );

    // A read-only replica leaves the turn to its peer, and then has nothing to report.
    let path = lagging.sql("SELECT zookeeper_path FROM system.replicas").await;
    lagging.sql("DETACH TABLE default.t SYNC").await;
    lagging.sql(&format!("SYSTEM DROP REPLICA 'r{}' FROM ZKPATH '{}'", lagging.port, path.trim())).await;
    lagging.sql("ATTACH TABLE default.t").await;
    enqueue("ALTER TABLE t ON CLUSTER proxied ADD COLUMN e Int8");
    worker.logged("turned away with code 242").await;
    let _peer = cluster.start_worker(0, &first.url).await;
    assert_eq!(finished_codes(&cluster).await, ["0", "0"]);
    first.sql("SELECT e FROM default.t").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn what_a_server_queues_works_or_is_refused_before_it_runs() {
    let cluster = CurrentCluster::start(&[2]).await;
    let (server, _workers) = (&cluster.servers[0], cluster.start_workers().await);
    let codes_of = async |parameters: &str, sql: &str| {
        let count_entries = async || cluster.queue().entry_names().await.unwrap().len();
        let before = count_entries().await;
        server.post(&format!("&distributed_ddl_task_timeout=0{parameters}"), sql).await.unwrap();
        // A BACKUP is queued only after the answer.
        eventually("its entry", async || (count_entries().await > before).then_some(())).await;
        finished_codes(&cluster).await
    };
    let ordinary = "&allow_deprecated_database_ordinary=1";
    assert_eq!(codes_of(ordinary, "CREATE DATABASE old ON CLUSTER proxied ENGINE = Ordinary").await, ["0", "0"]);
    assert_eq!(codes_of("", "CREATE TABLE old.t ON CLUSTER proxied (id UInt64) ENGINE = Log").await, ["0", "0"]);
    let view = "CREATE MATERIALIZED VIEW old.v ON CLUSTER proxied ENGINE = Log AS SELECT id FROM old.t";
    assert_eq!(codes_of("", view).await, ["0", "0"]);
    assert_eq!(codes_of("", "BACKUP TABLE old.t ON CLUSTER proxied TO Null SETTINGS async = 1").await, ["48", "48"]);

    server.sql("CREATE DATABASE d ON CLUSTER native ENGINE = Replicated('/d', '{shard}', '{replica}')").await;
    server.sql("CREATE TABLE d.t (id UInt64, v UInt64) ENGINE = MergeTree ORDER BY id").await;
    assert_eq!(codes_of("", "ALTER TABLE d.t ON CLUSTER proxied UPDATE v = v + 1 WHERE 1").await, ["80", "80"]);
    assert_eq!(server.sql("SELECT count() FROM system.mutations").await, "0\n");

    // The workers log in as the user who submits here, and as no other.
    let format_8 = "&distributed_ddl_entry_format_version=8";
    assert_eq!(codes_of(format_8, "CREATE DATABASE own ON CLUSTER proxied").await, ["0", "0"]);
    let scene = Scene::on_zookeeper(&cluster.zookeeper).await;
    let newest = scene.paths.entry(&scene.queue().entry_names().await.unwrap().pop().unwrap());
    let real = Entry::parse(&scene.session.get(&newest).await.unwrap().unwrap().data).unwrap();
    assert_eq!(real.initiator_user, "default");
    assert_eq!(real.hosts[0], CurrentCluster::spare_host(0).parse::<HostId>().unwrap().encode());
    let dropping = Entry { query: b"DROP DATABASE own ON CLUSTER proxied".to_vec(), ..real };
    for entry in [
        Entry { initiator_user: "operator".into(), ..dropping.clone() },
        Entry { initiator_roles: vec!["admin".into()], ..dropping },
    ] {
        scene.submit_bytes(&entry.to_bytes()).await;
        assert_eq!(finished_codes(&cluster).await, ["497", "497"]);
    }
    assert_eq!(server.sql("SELECT count() FROM system.databases WHERE name = 'own'").await, "1\n");
}
