//! Trouble in the ON CLUSTER queue itself.

use ddlq_protocol::entry_name;
use ddlq_tests::{ClickHouse, TableWriter, ZooKeeper, eventually, free_port};

use super::lab::{Lab, SLOW_ROWS, cluster_xml};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_long_statement_is_killed_by_the_printed_sql() {
    let lab = Lab::start(&[1]).await;
    lab.enqueue(&format!("CREATE TABLE slow @ ENGINE = Log AS {SLOW_ROWS}"), "").await;
    lab.incident("long-running-head-alone", &["warning long-running-head wait"]).await;
    lab.enqueue("CREATE TABLE later @ (id UInt8) ENGINE = Log", "").await;
    let finding = lab.incident("long-running-head", &["critical long-running-head kill"]).await;
    assert_eq!([finding.get("waiting"), finding.get("command")], ["2", "NULL"]);
    assert_eq!(lab.ddlq(&["check", "DROP TABLE other ON CLUSTER native"]).code, 2);
    lab.follow(&finding).await;
    lab.all_answer("EXISTS later", "1").await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_statement_that_can_never_succeed_is_given_up() {
    let mut lab = Lab::start(&[1]).await;
    let heavy = "CREATE TABLE big @ ENGINE = Memory AS SELECT groupArray(number) AS id FROM numbers(50000000)";
    lab.enqueue(heavy, "&max_memory_usage=20000000").await;
    lab.enqueue("CREATE TABLE later @ (id UInt8) ENGINE = Log", "").await;
    lab.shows(
        "SELECT version > 4 FROM zookeeper WHERE path = '/clickhouse/task_queue/replicas' AND numChildren > 0",
        "1",
    )
    .await;
    // A worker that keeps registering must not pass for one that has just started.
    lab.options[1] = "12".into();
    lab.incident("retry-loop", &["critical retry-loop inspect"]).await.says(&["not stored in ZooKeeper"]);
    lab.give_host_urls();
    let finding = lab.diagnosis(&["critical retry-loop inspect"]).await.remove(0);
    finding.says(&["memory limit exceeded"]);
    // It is refused in the instant of an attempt.
    eventually("the skip", async || (lab.paste(&finding.line("ddlq skip")).code == 0).then_some(())).await;
    lab.all_answer("EXISTS later", "1").await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn many_short_statements_are_a_backlog_and_drain_by_themselves() {
    let lab = Lab::start(&[1]).await;
    for number in 0..40 {
        let sql = format!("CREATE TABLE t{number} ON CLUSTER native ENGINE = Log AS SELECT sleep(0.4) AS id");
        lab.server(0).post("&distributed_ddl_task_timeout=0", &sql).await.unwrap();
    }
    lab.incident("backlog", &["warning backlog wait"]).await;
    assert_eq!(lab.ddlq(&["check", "DROP TABLE t0 ON CLUSTER native"]).code, 1);
    assert_eq!(
        ddlq_tests::ddlq(&["doctor", "--zookeeper", &lab.cluster.zookeeper]).code,
        0,
        "a burst, by the default threshold"
    );
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_host_that_the_cleaner_overtakes_is_named_before_and_after() {
    let mut lab = Lab::start(&[1, 1]).await;
    lab.keep_five_entries().await;
    for number in 0..10 {
        lab.run(&format!("DROP TABLE IF EXISTS old{number} @")).await;
    }
    lab.diagnosis(&[]).await;
    assert!(lab.save("healthy-full-queue").is_empty());

    lab.stop(1).await;
    let create = |number| format!("CREATE TABLE IF NOT EXISTS t{number} (id UInt8) ENGINE = Log");
    for number in 0..9 {
        lab.enqueue(&create(number).replace(" (", " @ ("), "").await;
    }
    let risk = lab.diagnosis(&["critical host-down start-host", "critical expiry-risk fix-config"]).await.remove(1);
    lab.paste(&risk.line("ddlq dump")).success();
    lab.save("expiry-risk");
    lab.cluster.servers[1].restart().await;
    lab.shows("SELECT sum(waiting) FROM ddl_entries", "0").await;
    let finding = lab.incident("missed-entries", &["warning missed-entries inspect"]).await;
    let has = lab.follow(&finding).await;
    let lacking: Vec<_> = (0..9).filter(|number| !has.contains(&format!("default.t{number} "))).collect();
    assert!(lacking.contains(&0) && !lacking.contains(&8), "{lacking:?}");
    for number in lacking {
        lab.server(1).sql(&create(number)).await;
    }
    lab.paste(&finding.line("ddlq ack")).success();
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_deletion_that_stopped_halfway_is_completed() {
    let mut lab = Lab::start(&[1, 1]).await;
    lab.run("CREATE TABLE first @ (id UInt8) ENGINE = Log").await;
    lab.stop(1).await;
    lab.enqueue("DROP TABLE IF EXISTS nothing @", "").await;
    lab.enqueue("CREATE TABLE later @ (id UInt8) ENGINE = Log", "").await;
    // A cleaner's first step.
    let queue = lab.cluster.queue();
    queue.store().session().await.unwrap().delete(&queue.paths().of(&entry_name(1)).active()).await.unwrap();
    lab.cluster.servers[1].restart().await;
    let finding = lab.incident("half-deleted-entry", &["critical half-deleted-entry remove"]).await;
    assert_eq!(lab.ddlq(&["wait", "--timeout", "20", "--detailed-exit-code"]).code, 5);
    lab.follow(&finding).await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn an_old_server_that_cannot_read_an_entry_is_not_called_down() {
    let mut lab = Lab::start(&[1]).await;
    let port = free_port();
    let hosts = [lab.server(0).host(), format!("127.0.0.1:{port}")];
    let root = &lab.cluster.zookeeper[lab.cluster.zookeeper.find('/').unwrap()..];
    let [old] = ClickHouse::start_all([port], &cluster_xml("both", &hosts), ZooKeeper::shared(), root).await;
    lab.add_cluster("both", &hosts).await;
    let in_format_1 =
        async |sql: &str| lab.server(0).post("&distributed_ddl_entry_format_version=1", sql).await.unwrap();
    in_format_1("DROP DATABASE IF EXISTS nothing ON CLUSTER both").await;
    let _timeout = lab.server(0).post("&distributed_ddl_task_timeout=1", "CREATE DATABASE shop ON CLUSTER both").await;
    let finding = lab.incident("unreadable-entry", &["critical unreadable-entry fix-config"]).await;
    old.sql("CREATE DATABASE shop").await;
    lab.paste(&finding.line("ddlq skip")).success();
    in_format_1("DROP DATABASE shop ON CLUSTER both").await;
    lab.assert_quiet().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_queue_that_is_wiped_under_a_running_server_is_mended_by_a_restart() {
    let mut lab = Lab::start(&[1]).await;
    for number in 0..3 {
        lab.run(&format!("DROP TABLE IF EXISTS old{number} @")).await;
    }
    let queue = lab.cluster.queue();
    let session = queue.store().session().await.unwrap();
    lab.shows(
        "SELECT min(ctime) < now() - INTERVAL 4 SECOND FROM zookeeper WHERE path = '/clickhouse/task_queue/replicas'",
        "1",
    )
    .await;
    // A worker that sees the queue missing forgets its position.
    lab.server(0).freeze();
    session.delete_children(queue.paths().queue()).await.unwrap();
    session.delete(queue.paths().queue()).await.unwrap();
    session.create_path(queue.paths().queue()).await.unwrap();
    lab.server(0).thaw();
    lab.enqueue("CREATE TABLE later @ (id UInt8) ENGINE = Log", "").await;
    lab.incident("queue-reset", &["critical queue-split-or-reset fix-config"]).await;
    lab.cluster.servers[0].restart().await;
    lab.all_answer("EXISTS later", "1").await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn what_an_acl_hides_is_never_called_healthy_or_finished() {
    let lab = Lab::start(&[1]).await;
    lab.run("CREATE TABLE t @ (id UInt8) ENGINE = Log").await;
    let writer = TableWriter::connect(&lab.cluster.zookeeper).await;
    let paths = lab.cluster.queue().paths().clone();
    let mark = paths.of(&entry_name(0)).mark(&lab.server(0).host().parse::<ddlq_protocol::HostId>().unwrap().encode());
    for path in [mark, paths.of(&entry_name(0)).finished(), paths.entry(&entry_name(0))] {
        writer.hide(&path).await;
        lab.incident("incomplete-reading", &["warning incomplete-reading inspect"]).await.says(&[&path]);
        let codes = [
            &["doctor"][..],
            &["wait", "--cluster", "native", "--detailed-exit-code"],
            &["check", "DROP TABLE t ON CLUSTER native"],
        ];
        assert_eq!(codes.map(|arguments| lab.ddlq(arguments).code), [3, 5, 3], "{path}");
        writer.allow(&path).await;
    }
    lab.assert_healed().await;
}
