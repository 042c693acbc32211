//! Hosts that do not agree, and hosts that differ only as they should.

use ddlq_tests::{ClickHouseCluster, rows};
use expect_test::expect;

use super::lab::{Lab, REPLICATED};
use super::outage::DRIFT;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_shard_that_was_altered_alone_shows_in_the_znodes() {
    let lab = Lab::start(&[2, 1]).await;
    lab.run(&format!("CREATE TABLE default.t @ (id UInt64, price Int32) {REPLICATED}")).await;
    assert_eq!(rows(&lab.source(), DRIFT), [""; 0]);
    lab.server(2).sql("ALTER TABLE default.t MODIFY COLUMN price Int64 DEFAULT 1").await;
    let finding = lab.incident("schema-drift", &["warning schema-drift inspect"]).await;
    assert_eq!(lab.server_of(&finding).port, lab.server(2).port);
    assert!(lab.paste(&finding.line("ddlq query")).success().contains("default of price"));
    lab.run("ALTER TABLE default.t MODIFY COLUMN price Int64 DEFAULT 1").await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn the_servers_show_every_difference_and_no_other() {
    let mut lab = Lab::start(&[2, 1]).await;
    lab.give_host_urls();
    lab.create_database("").await;
    lab.run(&format!(
        "CREATE TABLE app.t (id UInt64) {REPLICATED}; CREATE DATABASE shop @; \
         CREATE TABLE shop.t @ (id UInt64, n Int32 DEFAULT 1, s String) ENGINE = MergeTree ORDER BY id; \
         CREATE TABLE shop.r @ (id UInt64) ENGINE = ReplicatedMergeTree('/t/{{shard}}/{{uuid}}', '{{replica}}') ORDER BY id; \
         CREATE MATERIALIZED VIEW shop.m @ ENGINE = MergeTree ORDER BY id AS SELECT id FROM shop.t; \
         CREATE VIEW shop.v @ AS SELECT id FROM shop.t; \
         CREATE DICTIONARY shop.d @ (id UInt64, s String) PRIMARY KEY id SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0); \
         CREATE TABLE shop.everywhere AS shop.t ENGINE = Distributed(native, shop, t)"
    ))
    .await;
    for server in &lab.cluster.servers {
        server.sql("CREATE TABLE shop.own (id UInt64, n Int8) ENGINE = MergeTree ORDER BY id").await;
    }
    assert_eq!(rows(&lab.source(), DRIFT), [""; 0]);

    for sql in [
        "CREATE DATABASE stray",
        "ALTER TABLE shop.t MODIFY COLUMN n Int64 DEFAULT 2, DROP COLUMN s, ADD INDEX i id TYPE minmax GRANULARITY 1",
        "ALTER TABLE shop.t MODIFY SETTING merge_with_ttl_timeout = 1",
        "CREATE OR REPLACE TABLE shop.own (n Int8, id UInt64) ENGINE = ReplacingMergeTree PARTITION BY n ORDER BY (id, n)",
        "CREATE OR REPLACE VIEW shop.v AS SELECT id FROM shop.t WHERE id > 0",
        "DROP DICTIONARY shop.d",
        "DROP VIEW shop.m",
    ] {
        lab.server(1).sql(sql).await;
    }
    expect![[r#"
        shop|d|dictionary|present|missing
        shop|m|view|present|missing
        shop|own|column order|id, n|n, id
        shop|own|engine|MergeTree|ReplacingMergeTree
        shop|own|partition key|not set|n
        shop|own|sorting key|id|(id, n)
        shop|t|column n|Int32|Int64
        shop|t|column s|String|missing
        shop|t|default of n|DEFAULT 1|DEFAULT 2
        shop|t|index i|missing|id TYPE minmax GRANULARITY 1
        shop|t|setting merge_with_ttl_timeout|not set|1
        shop|v|query|SELECT id FROM shop.t|SELECT id FROM shop.t WHERE id > 0
        stray|\N|database|missing|present"#]]
    .assert_eq(&rows(&lab.source(), DRIFT).join("\n"));
    assert_eq!(rows(&lab.source(), "SELECT DISTINCT port FROM schema_drift"), [lab.server(1).port.to_string()]);
    lab.diagnosis(&["warning schema-drift inspect"]).await;

    lab.options.extend(["--drift-ignore", "shop.*,stray"].map(String::from));
    lab.assert_quiet().await;
    lab.stop(2).await;
    assert_eq!(rows(&lab.source(), "SELECT port, what FROM schema_drift"), [format!("{}|unknown", lab.server(2).port)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn old_servers_are_compared_and_mended_too() {
    let cluster = ClickHouseCluster::start().await;
    let [first, second] = &cluster.servers;
    let urls = [first, second].map(|server| format!("{}={}", server.host(), server.url));
    let source = ["--zookeeper", &cluster.zookeeper, "--host-url", &urls[0], "--host-url", &urls[1]];
    first.sql("CREATE DATABASE shop").await;
    first.try_sql("CREATE TABLE shop.t ON CLUSTER shards (id UInt8) ENGINE = Log").await.unwrap_err();
    second.sql("CREATE DATABASE shop").await;
    assert_eq!(rows(&source, DRIFT), ["shop|t|table|present|missing"]);
    ddlq_tests::ddlq(&[&["replay", "--host", &second.host(), "--yes"], &source[..]].concat()).success();
    assert_eq!(rows(&source, DRIFT), [""; 0]);
    second.sql("DROP TABLE shop.t").await;
    second.sql("CREATE TABLE shop.t (id UInt16) ENGINE = Log").await;
    assert_eq!(rows(&source, DRIFT), ["shop|t|column id|UInt8|UInt16"]);
}
