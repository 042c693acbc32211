//! `tests/data/history-1` stands for what users have stored. A recorder wrote it beside ClickHouse 26 servers.

use ddlq_tests::{Output, Scene, ZooKeeper, ask_clickhouse_engine, data, ddlq, python, rows};
use expect_test::expect;

use super::History;

#[test]
fn a_history_in_format_1_opens_whole() {
    let directory = data("history-1");
    let source = ["--history", &directory];
    let counts = "SELECT uniqExact(entry), count(), countIf(status = 'Finished') FROM distributed_ddl_queue";
    expect![[r#"
        [
            "15|30|22",
        ]
    "#]]
    .assert_debug_eq(&rows(&source, counts));
    let host =
        rows(&source, "SELECT concat(host, ':', toString(port)) FROM ddl_hosts ORDER BY failed DESC LIMIT 1").remove(0);
    let plan = ddlq(&["replay", "--history", &directory, "--host", &host]).success();
    expect_test::expect_file![data("history-1.sql")].assert_eq(&plan);
}

#[tokio::test(flavor = "multi_thread")]
async fn pyarrow_and_clickhouse_read_the_files() {
    let address = ZooKeeper::shared().new_address().await;
    let scene = Scene::on_zookeeper(&address).await;
    let history = History::new();
    let mut recorder = history.record(&address).await;
    let entry = scene.done_by("DROP TABLE t ON CLUSTER c", &["a"], &["a"]).await;
    history.shows("SELECT count() FROM distributed_ddl_queue WHERE status = 'Finished'", "1").await;
    scene.remove(&entry, &[]).await;
    assert_eq!(recorder.terminate().await, Some(0));

    let printed = Output::of(python("read_history.py").arg(&history.path)).success();
    assert_eq!(printed, "version 1\nappeared b'0\\n'\ngone b''\n");
    let sql = format!(
        "SELECT event, value FROM file('{}/*.parquet') WHERE path LIKE '%/finished/%' ORDER BY sequence",
        history.path
    );
    let expected = "event\tvalue\nappeared\t0\\n\ngone\t\n";
    assert_eq!(ask_clickhouse_engine(serde_json::json!({}), &[sql]), [expected]);
}
