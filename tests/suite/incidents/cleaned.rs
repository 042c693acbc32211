//! What `wait` and the doctor say of entries that only a history still has.

use ddlq_tests::{ddlq, eventually};

use super::lab::{Lab, PLAIN, REPLICATED};
use super::outage::Outage;
use crate::history::History;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn wait_does_not_pass_a_release_whose_first_entries_were_cleaned() {
    let mut outage = Outage::prepare(&[1, 1], 1).await;
    outage.lab.run("CREATE DATABASE shop").await;
    let on_one_host_only = format!("CREATE TABLE shop.t @ {PLAIN}");
    outage.lab.fail(&on_one_host_only).await;
    outage.begin().await;
    let release = format!("CREATE TABLE default.a @ {PLAIN}{}", "; DROP TABLE IF EXISTS default.nothing @".repeat(7));
    outage.run(&release, "&log_comment=release").await;
    outage.end().await;

    let wait = |scope: &[&str]| outage.lab.ddlq(&[&["wait", "--detailed-exit-code"], scope].concat());
    let lacks = |number| {
        format!("query-000000000{number} has been cleaned, and by the history {}", outage.lab.server(1).host())
    };
    assert_eq!(wait(&["--log-comment", "release"]).fails_with(&[&lacks(1)]).code, 2);
    wait(&["--entry", "0"]).fails_with(&[&lacks(0)]);
    // The failure of entry 0 counts only for a wait that asks about it.
    wait(&[]).fails_with(&[&lacks(1)]);
    ddlq(&[&["wait", "--entry", "1"], &outage.history.source()[..]].concat()).fails_with(&[&lacks(1)]);
    let without_history = ddlq(&["wait", "--log-comment", "release", "--zookeeper", &outage.lab.cluster.zookeeper]);
    assert!(without_history.stderr.contains("may have been cleaned"), "{}", without_history.stderr);

    outage.lab.server(1).sql("CREATE DATABASE shop").await;
    outage.replay(&["--yes", "--allow-destructive"]).success();
    wait(&["--log-comment", "release"]).success();
    wait(&[]).success();
    let on_history = [&["wait", "--entry", "1"], &outage.history.source()[..]].concat();
    eventually("the history has the replay", async || (ddlq(&on_history).code == 0).then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_wait_ends_the_same_before_and_after_the_cleaning() {
    let mut outage = Outage::prepare(&[2], 1).await;
    outage.lab.run(&format!("CREATE TABLE default.t @ (id UInt64) {REPLICATED}")).await;
    // The idle replica marks this as a success.
    outage.lab.fail("ALTER TABLE default.t @ DROP COLUMN typo").await;
    outage.begin().await;
    outage.lab.enqueue(&format!("CREATE TABLE default.skipped @ {PLAIN}"), "").await;
    let away = outage.lab.server(1).host();
    outage
        .lab
        .paste(&format!("ddlq skip --entry 2 --host {away} --zookeeper {}", outage.lab.cluster.zookeeper))
        .success();
    outage.history.shows("SELECT countIf(status = 'Finished') FROM distributed_ddl_queue", "6").await;

    let code = |entry| outage.lab.ddlq(&["wait", "--detailed-exit-code", "--marks-only", "--entry", entry]).code;
    assert_eq!(["0", "1", "2"].map(code), [0, 2, 2]);
    outage.lab.push_out().await;
    assert_eq!(["0", "1", "2"].map(code), [0, 2, 2]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_failure_outlives_its_entry_in_the_history() {
    let mut lab = Lab::start(&[1, 1]).await;
    lab.keep_five_entries().await;
    let history = History::new();
    let _recorder = history.record(&lab.cluster.zookeeper).await;
    lab.options.extend(history.source().map(String::from));
    lab.run(&format!("CREATE DATABASE shop; CREATE TABLE default.local {PLAIN}; CREATE TABLE default.t {PLAIN}")).await;
    lab.fail(&format!("CREATE TABLE shop.t @ {PLAIN}")).await;
    lab.fail("DROP TABLE default.local @").await;
    let (typo, early) = ("ALTER TABLE default.typo @ DROP COLUMN n", "ALTER TABLE default.late @ DROP COLUMN n");
    let mended = "ALTER TABLE default.t @ ADD COLUMN IF NOT EXISTS more String";
    for sql in [typo, early, mended] {
        lab.fail(sql).await;
    }
    history.shows("SELECT countIf(exception_code != 0) FROM distributed_ddl_queue", "7").await;
    lab.server(1).sql(&format!("CREATE TABLE default.t {PLAIN}")).await;
    lab.run(&format!("CREATE TABLE default.late @ {PLAIN}; {early}; {mended}")).await;
    history.shows("SELECT countIf(status = 'Finished') FROM distributed_ddl_queue", "16").await;
    lab.push_out().await;

    // Of the five failures, only the first has left the hosts different.
    let finding = lab.diagnosis(&["warning finished-with-errors inspect"]).await.remove(0);
    finding.says(&["1 entry failed on this host", "query-0000000000", "UNKNOWN_DATABASE"]);
    assert_eq!(lab.server_of(&finding).port, lab.server(1).port);
    assert_eq!(lab.ddlq(&["doctor", "--recent-failures", "0"]).code, 0);
    lab.ddlq(&["wait", "--entry", "2"]).fails_with(&["query-0000000002 has been cleaned"]);
    lab.ddlq(&["wait", "--after", "2"]).success();
    lab.ddlq(&["wait", "--entry", "5"]).success();
    let on_history = ddlq(&["doctor", "--history", &history.path]).stdout;
    assert_eq!(on_history.matches("warning finished-with-errors").count(), 1, "{on_history}");

    lab.paste(&finding.line("ddlq ack")).success();
    lab.diagnosis(&[]).await;
}
