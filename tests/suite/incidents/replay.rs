//! A host lacks statements, and `ddlq replay` brings it back in line.

use ddlq_tests::{ddlq, rows};

use super::lab::{Lab, PLAIN, REPLICATED, answers};
use super::outage::{DRIFT, Outage};
use crate::history::History;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn what_the_cleaner_took_is_named_and_replayed_once() {
    let mut outage = Outage::prepare(&[1, 1], 1).await;
    outage.lab.run(&format!("CREATE TABLE default.counter @ {PLAIN}")).await;
    for server in &outage.lab.cluster.servers {
        server.sql("INSERT INTO default.counter VALUES (1, 0)").await;
    }
    outage.begin().await;
    let odd = "CREATE TABLE default.odd @ (id LowCardinality(UInt8)) ENGINE = Log";
    outage.run(odd, "&allow_suspicious_low_cardinality_types=1").await;
    let script = format!(
        "CREATE TABLE default.scratch @ {PLAIN}; ALTER TABLE default.counter @ ADD COLUMN first String; \
         ALTER TABLE default.counter @ UPDATE n = n + 1 WHERE 1; DROP TABLE default.scratch @"
    );
    outage.run(&script, "").await;
    outage.lab.push_out().await;
    outage
        .run(
            "ALTER TABLE default.odd @ MODIFY COMMENT 'odd'; ALTER TABLE default.counter @ ADD COLUMN second String",
            "",
        )
        .await;
    outage.end().await;

    let headings =
        ["warning missed-entries replay", "warning finished-with-errors inspect", "warning schema-drift inspect"];
    let finding = outage.lab.diagnosis(&headings).await.remove(0);
    finding.says(&["query-0000000001 to query-00000000"]);
    let plan = outage.replay(&[]).success();
    assert!(plan.lines().all(|line| line.starts_with("--") || !line.contains("ON CLUSTER")));
    outage.lab.paste(&finding.get("command")).fails_with(&["nothing was run", "--allow-destructive"]);
    assert_eq!(outage.lab.server(1).sql("EXISTS default.odd").await, "0\n");

    outage.lab.paste(&format!("{} --allow-destructive", finding.get("command"))).success();
    outage.assert_healed().await;
    outage.lab.all_answer("SELECT n FROM default.counter", "1").await;
    assert_eq!(ddlq(&["doctor", "--zookeeper", &outage.lab.cluster.zookeeper, "--max-tasks-in-queue", "5"]).code, 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn what_its_shard_has_run_is_left_to_replication() {
    let mut outage = Outage::prepare(&[2], 1).await;
    outage.lab.create_accounts("default.accounts").await;
    outage.begin().await;
    let script = format!(
        "ALTER TABLE default.accounts @ UPDATE balance = balance + 1 WHERE 1; \
         CREATE TABLE default.late @ (id UInt64) {REPLICATED}; ALTER TABLE default.late @ ADD COLUMN more String; \
         RENAME TABLE default.late TO default.renamed @"
    );
    outage.run(&script, "").await;
    outage.lab.push_out().await;
    outage.end().await;

    let plan = outage.replay(&["--yes", "--allow-destructive"]).success();
    assert!(plan.contains("has run it for the shard") && plan.contains("Ran 2 statements"));
    outage.assert_healed().await;
    outage.lab.all_answer("SELECT balance FROM default.accounts", "1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_shard_that_was_wholly_away_runs_a_change_once() {
    let mut lab = Lab::start(&[1, 2]).await;
    lab.keep_five_entries().await;
    lab.give_host_urls();
    let history = History::new();
    let _recorder = history.record(&lab.cluster.zookeeper).await;
    lab.options.extend(history.source().map(String::from));
    lab.run(&format!("CREATE TABLE default.t @ (id UInt64, n Int64) {REPLICATED}")).await;
    for at in [1, 2] {
        lab.stop(at).await;
    }
    lab.enqueue("ALTER TABLE default.t @ UPDATE n = n + 1 WHERE 1", "").await;
    lab.push_out().await;
    for at in [1, 2] {
        lab.cluster.servers[at].restart().await;
    }
    lab.shows("SELECT countIf(NOT online) + sum(waiting) FROM ddl_hosts", "0").await;
    lab.shows("SELECT countIf(NOT is_active) FROM replicas", "0").await;
    for (at, summary) in [(2, "Ran 1 statement"), (1, "Ran 0 statements")] {
        let printed = lab.ddlq(&["replay", "--host", &lab.server(at).host(), "--yes", "--allow-destructive"]).success();
        assert!(printed.contains(summary), "{printed}");
    }
    lab.all_answer("SELECT count() FROM system.mutations WHERE table = 't'", "1").await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_masked_secret_and_a_failure_each_stop_it_with_the_way_forward() {
    let mut outage = Outage::prepare(&[1, 1], 1).await;
    outage.begin().await;
    let remote = "CREATE TABLE default.remote @ (id UInt8) ENGINE = URL('http://user:hunter2@127.0.0.1:1/', CSV)"
        .replace("2@", "2\\x40");
    let script = format!(
        "CREATE TABLE default.a @ {PLAIN}; {remote}; CREATE TABLE default.b @ {PLAIN}; CREATE TABLE default.c @ {PLAIN}"
    );
    outage.run(&script, "").await;
    outage.lab.push_out().await;
    outage.end().await;
    let (server, host) = (outage.lab.server(1), outage.lab.server(1).host());
    let has = "SELECT groupArray(name) FROM (SELECT name FROM system.tables WHERE database = 'default' ORDER BY name)";

    let stopped = outage.replay(&["--yes"]).fails_with(&["[HIDDEN]", "ddlq ack --entry query-0000000001"]);
    assert!(!stopped.stdout.contains("hunter2"));
    answers(server, has, "['a']").await;
    server.sql(&remote.replace('@', "")).await;
    outage.lab.ddlq(&["ack", "--entry", "1", "--host", &host, "--yes"]).success();

    server.sql("CREATE TABLE default.b (other UInt8) ENGINE = Log").await;
    outage.replay(&["--yes"]).fails_with(&["stopped at query-0000000002", "already exists"]);
    answers(server, has, "['a','b','remote']").await;
    server.sql("DROP TABLE default.b SYNC").await;
    outage.replay(&["--yes"]).success();
    outage.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_lost_drop_does_not_take_a_table_that_is_in_use_again() {
    let mut outage = Outage::prepare(&[1, 1], 1).await;
    outage.lab.run(&format!("CREATE TABLE default.t @ {PLAIN}")).await;
    outage.begin().await;
    outage.run("DROP TABLE default.t @ SYNC", "").await;
    outage.lab.push_out().await;
    outage.run("CREATE TABLE IF NOT EXISTS default.t @ (id UInt64) ENGINE = MergeTree ORDER BY id", "").await;
    outage.end().await;
    outage.lab.server(1).sql("INSERT INTO default.t (id) VALUES (1)").await;

    assert!(outage.replay(&["--yes", "--allow-destructive"]).success().contains("CHECK query-0000000001"));
    answers(outage.lab.server(1), "SELECT count() FROM default.t", "1").await;
    assert_eq!(rows(&outage.lab.source(), DRIFT).len(), 1);
    let finding =
        outage.lab.diagnosis(&["warning missed-entries inspect", "warning schema-drift inspect"]).await.remove(0);
    outage.lab.server(1).sql("ALTER TABLE default.t DROP COLUMN n").await;
    outage.lab.paste(&finding.line("ddlq ack")).success();
    outage.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn what_was_cleaned_while_no_recorder_ran_is_not_guessed_at() {
    let mut outage = Outage::prepare(&[1, 1], 1).await;
    outage.lab.run(&format!("CREATE TABLE default.t @ {PLAIN}")).await;
    outage.begin().await;
    outage.run("ALTER TABLE default.t @ UPDATE n = n + 1 WHERE 1", "").await;
    assert_eq!(outage.recorder.terminate().await, Some(0));
    outage.lab.cluster.servers[1].restart().await;
    outage.lab.shows("SELECT sum(waiting) FROM ddl_hosts", "0").await;
    outage.lab.push_out().await;
    outage.recorder = outage.history.record(&outage.lab.cluster.zookeeper).await;
    outage.await_rest().await;

    let output = outage.replay(&["--yes", "--allow-destructive"]);
    assert!(
        output.stdout.contains("the host may have run it unseen") && output.stderr.contains("came and went unseen")
    );
    outage.lab.all_answer("SELECT count() FROM system.mutations WHERE table = 't'", "1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn what_a_peer_ran_while_the_recorder_stood_still_is_not_run_again() {
    let mut outage = Outage::prepare(&[1, 2], 2).await;
    outage.lab.run(&format!("CREATE TABLE default.t @ (id UInt64, n Int64) {REPLICATED}")).await;
    outage.begin().await;
    outage.lab.stop(1).await;
    outage.lab.enqueue("ALTER TABLE default.t @ UPDATE n = n + 1 WHERE 1", "").await;
    outage.history.shows("SELECT countIf(status = 'Finished') FROM distributed_ddl_queue", "4").await;
    outage.recorder.signal("STOP");
    outage.lab.cluster.servers[1].restart().await;
    answers(outage.lab.server(1), "SELECT count() FROM system.mutations WHERE table = 't'", "1").await;
    outage.lab.push_out().await;
    outage.recorder.signal("CONT");
    outage.end().await;

    let plan = outage.replay(&["--yes", "--allow-destructive"]).success();
    assert!(plan.contains("may have run it unseen for the shard") && plan.contains("Ran 0 statements"));
    outage.lab.all_answer("SELECT count() FROM system.mutations WHERE table = 't'", "1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn an_ack_settles_only_the_lost_entry_that_it_names() {
    let mut outage = Outage::prepare(&[1, 1], 1).await;
    outage.begin().await;
    outage.run(&format!("CREATE TABLE default.a @ {PLAIN}; CREATE TABLE default.b @ {PLAIN}"), "").await;
    outage.lab.push_out().await;
    outage.end().await;
    outage.lab.server(1).sql(&format!("CREATE TABLE default.b {PLAIN}")).await;
    let ack = |host: &str, flag: &str| outage.lab.ddlq(&["ack", "--entry", "1", "--host", host, flag]);
    let host = outage.lab.server(1).host();
    assert!(ack(&host, "--and-earlier").success().contains("Give up query-0000000000: CREATE TABLE default.a"));
    assert!(ack("typo:9000", "--and-earlier").stderr.contains("no known entry is for typo:9000"));
    assert!(outage.replay(&["--since", "2020-01-01"]).stderr.contains("were left out of the history"));
    ack(&host, "--yes").success();
    assert!(outage.replay(&["--yes", "--allow-destructive"]).success().contains("query-0000000000 has run"));
    outage.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_failure_that_is_still_in_the_queue_needs_no_history() {
    let mut lab = Lab::start(&[1, 1]).await;
    lab.give_host_urls();
    lab.run("CREATE DATABASE shop").await;
    lab.fail(&format!("CREATE TABLE shop.t @ {PLAIN}")).await;
    let replay = ["replay", "--host", &lab.server(1).host(), "--yes"];
    lab.ddlq(&replay).fails_with(&["the server turned down", "UNKNOWN_DATABASE"]);
    lab.server(1).sql("CREATE DATABASE shop").await;
    assert!(lab.ddlq(&replay).success().contains("Ran 1 statement"));
    assert!(lab.ddlq(&replay).success().contains("Ran 0 statements"));
    lab.all_answer("EXISTS shop.t", "1").await;
    lab.assert_healed().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_history_keeps_what_a_database_drops_from_its_log() {
    let lab = Lab::start(&[2]).await;
    let history = History::new();
    let mut recorder = history.record(&lab.cluster.zookeeper).await;
    lab.create_database("").await;
    for number in 0..3 {
        lab.run(&format!("CREATE TABLE app.t{number} (id UInt8) ENGINE = Log")).await;
    }
    history.shows("SELECT countIf(status = 'Finished') FROM database_ddl_queue", "6").await;
    let statements = "SELECT database, entry, query, state, replica_name, status FROM database_ddl_queue";
    let live = rows(&lab.source(), statements);
    assert_eq!(rows(&history.source(), statements), live);
    lab.run("DROP DATABASE app @ SYNC").await;
    history.shows("SELECT countIf(status = 'Finished') FROM distributed_ddl_queue WHERE query LIKE 'DROP%'", "2").await;
    // Until its last look, it may have seen the database only half deleted.
    assert_eq!(recorder.terminate().await, Some(0));
    assert_eq!(rows(&history.source(), statements), live);
    assert_eq!(ddlq(&["doctor", "--history", &history.path]).code, 0);
}
