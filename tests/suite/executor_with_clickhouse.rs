//! The binary beside real ClickHouse servers, on ZooKeeper itself and through the Keeper double.

use ddlq_tests::{ClickHouseCluster, Flavour, Output, Proxy, Running, ZooKeeper, ddlq, ddlq_command, eventually, rows};

async fn beside_clickhouse(flavour: Flavour) {
    let (cluster, directory) = (ClickHouseCluster::start().await, tempfile::tempdir().unwrap());
    let proxy = Proxy::start(ZooKeeper::shared(), flavour).await;
    let ([first, second], [spare, other_spare]) = (&cluster.servers, ClickHouseCluster::SPARE_HOSTS);
    let (config, address) = (first.config(), proxy.address(&cluster.root));
    let source = ["--config", &config, "--zookeeper", &address];
    let submit = |sql| ddlq(&[&["submit", "--timeout", "100"], &source[..], &[sql]].concat());
    let worker = |host, name: &str, engine: &[&str]| {
        let data_dir = directory.path().join(name);
        let mut command = ddlq_command(
            &[&["worker", "--host", host, "--data-dir", data_dir.to_str().unwrap(), "--engine"], engine, &source[..]]
                .concat(),
        );
        command.env("DDLQ_PASSWORD", "test-password");
        command
    };

    let elsewhere = ["--dry-run", "--queue-path", "/new/ddl"];
    Output::of(worker(spare, "fusion", &["datafusion"]).args(elsewhere)).fails_with(&["would make one there"]);

    // Real ClickHouse submits, and our worker finishes.
    first.enqueue("CREATE DATABASE early ON CLUSTER mixed").await;
    let listed = Output::of(worker(spare, "fusion", &["datafusion"]).arg("--dry-run")).success();
    assert_eq!(listed, "query-0000000000  CREATE DATABASE early ON CLUSTER mixed\n");
    let mut fusion = Running::start(&mut worker(spare, "fusion", &["datafusion"]));
    assert!(first.sql("CREATE VIEW early.v ON CLUSTER mixed AS SELECT 1 AS n").await.contains("127.0.0.11\t9\t0\t"));
    Output::of(&mut worker(spare, "rival", &["datafusion"])).fails_with(&["served by another worker"]);
    assert_eq!(fusion.terminate().await, Some(0));

    // We submit, and real ClickHouse finishes.
    assert_eq!(submit("create database shop on cluster '{cluster}'").success().lines().count(), 2);
    submit("DROP TABLE shop.missing ON CLUSTER shards").fails_with(&["Code: 60"]);
    submit("CREATE TABLE shop.events ON CLUSTER pair (id UInt64) ENGINE = ReplicatedMergeTree('/events', '{replica}') ORDER BY id").success();

    // Our ClickHouse engine, in front of each server.
    let in_front_of = |host, server: &ddlq_tests::ClickHouse| {
        Running::start(&mut worker(host, host, &["clickhouse", "--url", &server.url, "--user", "operator"]))
    };
    let (one, two) = (in_front_of(spare, first), in_front_of(other_spare, second));
    first.sql("INSERT INTO shop.events VALUES (1)").await;
    // A second run would fail, since the column would be there.
    submit("ALTER TABLE shop.events ON CLUSTER proxied ADD COLUMN note String").success();
    assert_eq!(
        rows(&source, "SELECT shard, tries, executed_by IS NOT NULL FROM ddl_shards"),
        [format!("{spare},{other_spare}|1|1")]
    );
    assert_eq!(format!("{}{}", one.log(), two.log()).matches("ADD COLUMN note").count(), 1);
    for server in &cluster.servers {
        eventually("the column replicates", async || server.try_sql("SELECT note FROM shop.events").await.ok()).await;
    }
    submit("DROP TABLE shop.missing ON CLUSTER proxied").fails_with(&["Code: 60"]);

    // kill -9 in the middle of a statement.
    let slow = "CREATE TABLE shop.copy ON CLUSTER proxied ENGINE = Log AS SELECT sleep(1) AS s FROM system.numbers";
    for sql in [slow, "CREATE DATABASE later ON CLUSTER proxied"] {
        ddlq(&[&["submit", "--timeout", "0"], &source[..], &[sql]].concat()).success();
    }
    let running = "FROM system.processes WHERE query_id LIKE 'ddlq-%'";
    eventually("it runs", async || (first.sql(&format!("SELECT count() {running}")).await == "1\n").then_some(()))
        .await;
    drop(one);
    let mut restarted = in_front_of(spare, first);
    restarted.logged("is still running").await;
    let last_two = "SELECT status, exception_code FROM (SELECT * FROM distributed_ddl_queue WHERE host = '127.0.0.11' \
                    ORDER BY entry DESC LIMIT 2) ORDER BY entry";
    assert_eq!(rows(&source, last_two), ["Active|\\N", "Inactive|\\N"]);
    first.sql("KILL QUERY WHERE query_id LIKE 'ddlq-%' SYNC").await;
    eventually("it goes on", async || (rows(&source, last_two) == ["Finished|341", "Finished|0"]).then_some(())).await;
    assert!(!restarted.log().contains("shop.copy"), "{}", restarted.log());
    assert!(!restarted.log().contains("test-password"));
    assert_eq!(proxy.refused(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_zookeeper() {
    beside_clickhouse(Flavour::ZooKeeper).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn through_the_keeper_double() {
    beside_clickhouse(Flavour::Keeper).await;
}
