//! Mutations that fail, or wait for a replica.

use super::lab::{Lab, REPLICATED, answers};

const RETYPE: &str = "ALTER TABLE accounts @ MODIFY COLUMN tag UInt64";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_failing_change_of_type_is_killed_and_the_old_type_restored() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.enqueue(RETYPE, "").await;
    lab.enqueue("CREATE TABLE later @ (id UInt8) ENGINE = Log", "").await;
    lab.all_answer("SELECT count() FROM system.mutations WHERE latest_fail_reason != ''", "1").await;
    let unproven = lab.incident("stuck-mutation", &["critical stuck-mutation inspect"]).await;
    unproven.says(&["has been running query-", "KILL MUTATION", "<old type>"]);
    assert_eq!([unproven.get("table"), unproven.get("waiting")], ["accounts", "2"]);
    let answer = lab.follow(&unproven).await;
    assert!(answer.contains("Cannot parse") && answer.ends_with("\tString\n"), "{answer}");

    lab.give_host_urls();
    let finding = lab.diagnosis(&["critical stuck-mutation kill-mutation"]).await.remove(0);
    finding.says(&["Cannot parse"]);
    lab.follow(&finding).await;
    lab.assert_healed().await;
    lab.all_answer("SELECT tag FROM accounts", "word").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_mutation_that_outlives_its_statement_is_the_cause_of_later_failures() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.run("CREATE TABLE other @ (id UInt64) ENGINE = ReplicatedMergeTree ORDER BY id").await;
    lab.enqueue(RETYPE, "&alter_sync=0").await;
    lab.incident("stuck-mutation-alone", &["warning stuck-mutation inspect"]).await.says(&["Later ALTERs"]);
    let check =
        |table| lab.ddlq(&["check", &format!("ALTER TABLE {table} ON CLUSTER native ADD COLUMN note String")]).code;
    assert_eq!([check("accounts"), check("other")], [2, 0]);

    lab.enqueue("ALTER TABLE accounts @ ADD COLUMN note String", "").await;
    lab.enqueue("CREATE TABLE later @ (id UInt8) ENGINE = Log", "").await;
    lab.give_host_urls();
    let finding = lab.incident("stuck-mutation-beneath-alter", &["critical stuck-mutation kill-mutation"]).await;
    assert!(!finding.get("statement").contains("KILL QUERY"), "the statement that waits is sound");
    lab.follow(&finding).await;
    lab.assert_healed().await;
    lab.all_answer("SELECT tag, note = '' FROM accounts", "word\t1").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_failing_update_is_killed_and_not_made_again() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.enqueue("ALTER TABLE accounts @ UPDATE balance = toInt64(tag) WHERE 1", "&mutations_sync=1").await;
    lab.give_host_urls();
    let finding = lab.incident("failing-update", &["warning stuck-mutation kill-mutation"]).await;
    lab.follow(&finding).await;
    lab.assert_healed().await;
    lab.all_answer("SELECT count(), (SELECT balance FROM accounts) FROM system.mutations WHERE NOT is_done", "0\t0")
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn check_sees_a_young_mutation_in_the_way_of_what_waits_for_it() {
    let mut lab = Lab::start(&[1]).await;
    lab.options.clear();
    lab.create_accounts("default.accounts").await;
    lab.run("ALTER TABLE accounts UPDATE tag = toString(toInt64(tag)) WHERE 1 SETTINGS mutations_sync = 0").await;
    lab.all_answer("SELECT count() FROM system.mutations WHERE latest_fail_reason != ''", "1").await;
    let add = "ALTER TABLE accounts ON CLUSTER native ADD COLUMN note String";
    let drop = "ALTER TABLE accounts ON CLUSTER native DROP COLUMN balance";
    assert_eq!([add, drop].map(|sql| lab.ddlq(&["check", sql]).code), [0, 1]);
    lab.give_host_urls();
    let asked = lab.ddlq(&["check", drop]);
    assert!(asked.code == 1 && asked.stdout.contains("Cannot parse"), "{}", asked.stdout);

    lab.run(add).await;
    let error = lab.server(0).post("&distributed_ddl_task_timeout=3", drop).await.unwrap_err();
    assert!(error.contains("Code: 159"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_mutation_that_is_only_stopped_is_never_killed() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.server(1).sql("SYSTEM STOP MERGES accounts").await;
    lab.enqueue("ALTER TABLE accounts @ UPDATE balance = balance + 100 WHERE 1", "&mutations_sync=2").await;
    lab.shows("SELECT countIf(is_done) FROM mutations", "1").await;
    let unproven = lab.incident("stopped-mutation", &["warning stuck-mutation inspect"]).await;
    assert!(!unproven.get("advice").contains("KILL"), "a peer has done it");
    lab.give_host_urls();
    lab.follow(&lab.diagnosis(&["warning stuck-mutation wait"]).await[0]).await;
    lab.assert_healed().await;
    lab.all_answer("SELECT balance FROM accounts", "100").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_mutation_that_waits_for_a_part_names_the_fetch() {
    let lab = Lab::start(&[2]).await;
    lab.run("CREATE TABLE accounts @ (id UInt64, balance Int64, tag String) ENGINE = ReplicatedMergeTree ORDER BY id")
        .await;
    lab.server(1).sql("SYSTEM STOP REPLICATION QUEUES accounts").await;
    lab.attach_row("default.accounts", 1).await;
    lab.enqueue("ALTER TABLE accounts @ UPDATE balance = balance + 100 WHERE 1", "&mutations_sync=2").await;
    let finding = lab.incident("replica-behind-a-fetch", &["warning replica-behind repair-replica"]).await;
    finding.says(&["the fetch of 1 part"]);
    lab.follow(&finding).await;
    lab.assert_healed().await;
    lab.all_answer("SELECT balance FROM accounts", "100").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn an_update_that_each_try_has_applied_is_not_to_be_run_again() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    lab.stop(1).await;
    lab.enqueue("ALTER TABLE accounts @ UPDATE balance = balance + 1 WHERE 1", "&mutations_sync=2").await;
    let headings = ["critical host-down start-host", "warning finished-with-errors inspect"];
    lab.incident("dead-replica-beneath", &headings).await.says(&["used up its tries", "needs replica"]);
    lab.cluster.servers[1].restart().await;
    let finding = lab.incident("applied-four-times", &headings[1..]).await;
    finding.says(&["Do not run it again", "4 mutations"]);
    assert_eq!(lab.paste(&finding.line("ddlq query")).success().lines().count(), 4);
    lab.paste(&finding.line("ddlq ack")).success();
    lab.assert_healed().await;
    lab.all_answer("SELECT balance FROM accounts", "4").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn an_update_that_a_crash_makes_twice_is_named_while_it_can_be_killed() {
    let mut lab = Lab::start(&[2]).await;
    lab.create_accounts("default.accounts").await;
    for server in &lab.cluster.servers {
        server.sql("SYSTEM STOP MERGES accounts").await;
    }
    lab.enqueue("ALTER TABLE accounts @ UPDATE balance = balance + 100 WHERE 1", "&mutations_sync=1").await;
    let stuck = lab.diagnosis(&["warning stuck-mutation inspect"]).await.remove(0);
    let runner = usize::from(stuck.get("port") == lab.server(1).port.to_string());
    lab.stop(runner).await;
    lab.shows("SELECT uniqExact(mutation_id) FROM mutations", "2").await;
    let headings = ["critical host-down start-host", "warning stuck-mutation inspect"];
    lab.diagnosis(&headings).await[1].says(&["Mutation 0000000001 has the same command"]);
    lab.save("mutation-made-twice");

    // It is left to run.
    lab.server(1 - runner).sql("SYSTEM START MERGES accounts").await;
    answers(lab.server(1 - runner), "SELECT balance FROM accounts", "200").await;
    lab.cluster.servers[runner].restart().await;
    lab.shows("SELECT sum(waiting) FROM ddl_entries", "0").await;
    let finding = lab.incident("succeeded-twice", &["warning finished-with-errors inspect"]).await;
    finding.says(&["only at a later attempt", "made twice"]);
    lab.paste(&finding.line("ddlq ack")).success();
    lab.assert_quiet().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_table_that_was_swapped_in_is_found_by_its_new_name_on_every_shard() {
    let mut lab = Lab::start(&[1, 1]).await;
    lab.run(&format!(
        "CREATE TABLE accounts @ (id UInt64, tag String) {REPLICATED}; CREATE TABLE next @ (id UInt64, tag String) {REPLICATED}; \
         INSERT INTO next VALUES (1, 'word')"
    ))
    .await;
    for server in &lab.cluster.servers {
        server.sql("EXCHANGE TABLES accounts AND next").await;
    }
    lab.enqueue(RETYPE, "").await;
    assert_eq!(lab.incident("swapped-table", &["warning stuck-mutation inspect"]).await.get("table"), "accounts");
    lab.give_host_urls();
    let finding = lab.diagnosis(&["warning stuck-mutation kill-mutation"]).await.remove(0);
    finding.says(&[&format!("on each of {}", lab.server(1).host())]);
    lab.follow(&finding).await;
    lab.server(1).sql(&finding.line("ALTER TABLE")).await;
    lab.paste(&lab.diagnosis(&["warning finished-with-errors inspect"]).await[0].line("ddlq ack")).success();
    lab.assert_healed().await;

    // No statement is running now, so only the server knows the name.
    lab.run("ALTER TABLE accounts UPDATE tag = toString(toInt64(tag)) WHERE 1 SETTINGS mutations_sync = 0").await;
    assert_eq!(lab.diagnosis(&["warning stuck-mutation kill-mutation"]).await[0].get("table"), "accounts");
    let check = |table| lab.ddlq(&["check", &format!("ALTER TABLE {table} ON CLUSTER native DROP COLUMN tag")]).code;
    assert_eq!([check("accounts"), check("next")], [2, 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_failing_mutation_is_the_cause_though_its_host_waits_for_a_part() {
    let mut lab = Lab::start(&[2]).await;
    lab.run(&format!("CREATE TABLE accounts @ (id UInt64, balance Int64, tag String) {REPLICATED}")).await;
    lab.server(1).sql("SYSTEM STOP REPLICATION QUEUES accounts").await;
    lab.attach_row("default.accounts", 1).await;
    // The first server is held up, so that the second takes the shard's lock.
    lab.server(0).freeze();
    let update = "ALTER TABLE accounts ON CLUSTER native UPDATE balance = toInt64(tag) WHERE 1";
    lab.server(1).post("&distributed_ddl_task_timeout=0&mutations_sync=1", update).await.unwrap();
    lab.shows("SELECT count() FROM mutations", "2").await;
    lab.server(0).thaw();
    lab.incident("failing-mutation-behind-a-fetch", &["warning stuck-mutation inspect"]).await;
    lab.give_host_urls();
    let finding = lab.diagnosis(&["warning stuck-mutation kill-mutation"]).await.remove(0);
    assert_eq!(finding.get("port"), lab.server(1).port.to_string());
    lab.follow(&finding).await;
    lab.server(1).sql("SYSTEM START REPLICATION QUEUES accounts").await;
    lab.assert_healed().await;
    lab.all_answer(
        "SELECT count(), (SELECT sum(balance) FROM accounts) FROM system.mutations WHERE NOT is_done",
        "0\t0",
    )
    .await;
}
