//! Replicas of a table that are stale, detached, dead or split.

use ddlq_tests::{Running, ddlq_command};

use super::lab::{Lab, REPLICATED, SLOW_ROWS};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_stale_replica_holds_up_wait_until_it_has_the_column() {
    let lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.server(1).sql("SYSTEM STOP REPLICATION QUEUES accounts").await;
    // Whichever replica runs it, it does not wait for itself.
    lab.enqueue("ALTER TABLE accounts @ ADD COLUMN note String", "&alter_sync=0&log_comment=release").await;
    let finding = lab.incident("replica-behind", &["warning replica-behind repair-replica"]).await;
    let wait = |more: &str| lab.ddlq(&["wait", "--log-comment", "release", "--timeout", "1", more]);
    assert_eq!([wait("--marks-only").code, wait("--detailed-exit-code").code], [0, 3]);
    assert_eq!(lab.ddlq(&["check", "ALTER TABLE accounts ON CLUSTER native DROP COLUMN note"]).code, 2);

    let mut waiting = Running::start(ddlq_command(&["wait", "--log-comment", "release"]).args(lab.source()));
    waiting.logged(&format!("still lacks the change on {}", lab.server(1).host())).await;
    lab.follow(&finding).await;
    assert_eq!(waiting.exit_code().await, Some(0));
    assert_eq!(lab.server(1).sql("SELECT count(note) FROM accounts").await, "1\n");
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn an_alter_that_stale_replicas_turned_away_is_submitted_again() {
    let lab = Lab::start(&[1]).await;
    lab.create_accounts("default.accounts").await;
    lab.run(
        "SYSTEM STOP REPLICATION QUEUES accounts; ALTER TABLE accounts ADD COLUMN note String SETTINGS alter_sync = 0",
    )
    .await;
    assert!(lab.fail("ALTER TABLE accounts @ ADD COLUMN score UInt8").await.contains("Code: 341"));
    let headings = ["warning replica-behind repair-replica", "warning finished-with-errors repair-replica"];
    lab.follow(&lab.incident("out-of-tries", &headings).await).await;
    let finding = lab.incident("out-of-tries-mended", &["warning finished-with-errors resubmit"]).await;

    // While the second run waits behind another statement, a third is not advised.
    lab.enqueue(&format!("CREATE TABLE slow @ ENGINE = Log AS {SLOW_ROWS}"), "").await;
    lab.enqueue(&finding.get("statement"), "").await;
    let slow = lab.diagnosis(&["critical long-running-head kill", "warning finished-with-errors wait"]).await.remove(0);
    lab.follow(&slow).await;
    lab.diagnosis(&["info finished-with-errors inspect"]).await;
    lab.ddlq(&["wait", "--entry", &finding.get("entry")]).success();
    lab.all_answer("SELECT count(note), count(score) FROM accounts", "1\t1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_partition_that_was_dropped_though_the_statement_failed_is_not_dropped_again() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.stop(1).await;
    lab.enqueue(
        "ALTER TABLE accounts @ DROP PARTITION tuple()",
        "&alter_sync=2&replication_wait_for_inactive_replica_timeout=0",
    )
    .await;
    lab.shows("SELECT count() FROM distributed_ddl_queue WHERE exception_code = 341", "1").await;
    lab.cluster.servers[1].restart().await;
    lab.all_answer("SELECT count() FROM accounts", "0").await;
    lab.incident("partition-dropped-by-a-failure", &["warning finished-with-errors inspect"])
        .await
        .says(&["before you run it again"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_detached_replica_is_attached_and_its_failure_is_not_run_again() {
    let lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.server(1).sql("DETACH TABLE accounts").await;
    assert_eq!(lab.ddlq(&["check", "OPTIMIZE TABLE accounts ON CLUSTER native"]).code, 2);
    lab.fail("ALTER TABLE accounts @ UPDATE balance = balance + 100 WHERE 1").await;
    let headings = ["warning replica-inactive repair-replica", "info finished-with-errors none"];
    lab.follow(&lab.incident("replica-inactive", &headings).await).await;
    lab.incident("failure-beside-executed", &headings[1..]).await.says(&["Do not run it again"]);
    lab.ddlq(&["wait"]).success();
    lab.assert_healed().await;
    lab.all_answer("SELECT balance FROM accounts", "100").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn an_alter_that_waits_for_a_replica_that_is_gone_names_it() {
    let mut lab = Lab::start(&[2]).await;
    lab.add_cluster("rest", &[lab.server(0).host()]).await;
    lab.create_accounts("default.accounts").await;
    lab.stop(1).await;
    lab.enqueue("ALTER TABLE accounts ON CLUSTER rest ADD COLUMN note String", "&alter_sync=2").await;
    lab.enqueue("CREATE DATABASE later ON CLUSTER rest", "").await;
    let finding = lab.incident("alter-waits-for-dead-replica", &["critical host-down start-host"]).await;
    assert_eq!([finding.get("port"), finding.get("waiting")], [lab.server(1).port.to_string(), "2".into()]);
    lab.server(0).sql(&finding.line("SYSTEM DROP REPLICA")).await;
    lab.ddlq(&["wait", "--entry", "2"]).success();
    finding.says(&["may fail as already done"]);
    let second_try =
        lab.diagnosis(&["warning finished-with-errors inspect", "info host-down start-host"]).await.remove(0);
    second_try.says(&["code 15", "An earlier attempt"]);
    assert_eq!(lab.server(0).sql("SELECT count(note) FROM accounts").await, "1\n");
    lab.paste(&second_try.line("ddlq ack")).success();
    lab.assert_quiet().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn replicas_that_were_created_apart_are_joined() {
    let lab = Lab::start(&[2]).await;
    lab.run("DROP TABLE IF EXISTS nothing @").await;
    // The first server's table is the one that gets renamed below. Its path sorts first, so it is found first.
    let uuids = ["11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"];
    for (server, uuid) in lab.cluster.servers.iter().zip(uuids) {
        server.sql(&format!("CREATE TABLE t UUID '{uuid}' (id UInt64) {REPLICATED}")).await;
    }
    let finding = lab.incident("split-replicas", &["warning split-replicas inspect"]).await;
    for (runner, other, sql) in
        [(0, 1, "TRUNCATE TABLE t ON CLUSTER native"), (1, 0, "ALTER TABLE t ON CLUSTER native ADD COLUMN note String")]
    {
        // Only one of them runs it for the shard, so hold the other back.
        lab.server(other).freeze();
        lab.server(runner).enqueue(sql).await;
        lab.shows("SELECT count() FROM distributed_ddl_queue WHERE status != 'Finished'", "1").await;
        lab.server(other).thaw();
        lab.ddlq(&["wait", "--timeout", "5"]).fails_with(&["is no replica of that table"]);
    }

    let replicas = lab.paste(&finding.line("ddlq query")).success();
    let newest =
        replicas.lines().map(|line| line.split('\t').collect::<Vec<_>>()).find(|cells| cells[3] == "1").unwrap();
    let stray = lab.cluster.servers.iter().find(|server| server.port.to_string() != newest[1]).unwrap();
    stray.sql("RENAME TABLE t TO seed_apart").await;
    let engine = format!("ReplicatedMergeTree('{}', '{{replica}}')", newest[2]);
    stray.sql(&format!("CREATE TABLE t (id UInt64, note String) ENGINE = {engine} ORDER BY id")).await;
    // A new replica says which host it is on a moment after its CREATE has returned.
    ddlq_tests::eventually("wait succeeds", async || (lab.ddlq(&["wait"]).code == 0).then_some(())).await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn wait_finds_a_stale_replica_of_a_table_that_was_renamed() {
    let lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    for server in &lab.cluster.servers {
        server.sql("RENAME TABLE accounts TO renamed").await;
    }
    lab.server(1).sql("SYSTEM STOP REPLICATION QUEUES renamed").await;
    lab.enqueue("ALTER TABLE renamed @ ADD COLUMN note String", "&alter_sync=0").await;
    lab.ddlq(&["wait", "--timeout", "3"]).fails_with(&["renamed still lacks the change"]);
    lab.server(1).sql("SYSTEM START REPLICATION QUEUES renamed").await;
    lab.ddlq(&["wait"]).success();
    assert_eq!(lab.server(1).sql("SELECT count(note) FROM renamed").await, "1\n");
}
