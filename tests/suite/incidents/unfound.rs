//! A replicated table whose znodes are where no search looks.

use ddlq_tests::eventually;

use super::lab::Lab;

const DROP_COLUMN: &str = "ALTER TABLE accounts ON CLUSTER native DROP COLUMN balance";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn a_table_that_the_search_misses_is_not_taken_to_be_well() {
    let mut lab = Lab::start(&[2]).await;
    // Without ON CLUSTER, no entry says where it is.
    for server in &lab.cluster.servers {
        let engine = "ReplicatedMergeTree('/custom/accounts', '{replica}') ORDER BY id";
        server.sql(&format!("CREATE TABLE accounts (id UInt64, balance Int64, tag String) ENGINE = {engine}")).await;
    }
    lab.run("CREATE TABLE plain @ (id UInt64, tag String) ENGINE = MergeTree ORDER BY id").await;

    lab.run("ALTER TABLE accounts @ MODIFY COLUMN tag DEFAULT 'none' SETTINGS alter_sync = 2").await;
    let waited = lab.ddlq(&["wait"]);
    assert!(waited.code == 0 && waited.stderr.contains("only the marks were checked"), "{}", waited.stderr);
    let waited = lab.ddlq(&["wait", "--search-path", "/custom"]);
    assert!(waited.code == 0 && !waited.stderr.contains("only the marks"), "{}", waited.stderr);

    lab.attach_row("default.accounts", 1).await;
    lab.all_answer("SELECT count() FROM accounts", "1").await;
    lab.run("ALTER TABLE accounts UPDATE tag = toString(toInt64(tag)) WHERE 1 SETTINGS mutations_sync = 0").await;
    let unasked = lab.ddlq(&["check", DROP_COLUMN]).success();
    assert!(unasked.contains("No replicated table of that name was found") && unasked.contains("--search-path"));
    lab.give_host_urls();
    let asked = lab.ddlq(&["check", DROP_COLUMN]);
    assert!(asked.code == 3 && asked.stdout.contains("replicated at /custom/accounts"), "{}", asked.stdout);
    let plain = lab.ddlq(&["check", "ALTER TABLE plain ON CLUSTER native DROP COLUMN tag"]).success();
    assert_eq!(plain.lines().count(), 1, "{plain}");

    lab.enqueue(DROP_COLUMN, "").await;
    let finding = lab.diagnosis(&["warning long-running-head inspect"]).await.remove(0);
    finding.says(&["replicated at /custom/accounts", "it will never finish"]);
    assert_eq!(finding.get("confidence"), "medium");
    lab.options.extend(["--search-path".into(), "/custom".into()]);
    let names_the_cause = async || lab.findings().into_iter().find(|found| found.get("kind") == "stuck-mutation");
    eventually("the doctor names the mutation", names_the_cause).await.says(&["Cannot parse"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn finding_one_shard_does_not_vouch_for_another() {
    let mut lab = Lab::start(&[1, 1]).await;
    for (shard, server) in lab.cluster.servers.iter().enumerate() {
        let engine = format!("ReplicatedMergeTree('/custom/{shard}/accounts', 'only') ORDER BY id");
        server.sql(&format!("CREATE TABLE accounts (id UInt64, balance Int64) ENGINE = {engine}")).await;
    }
    lab.run("DROP TABLE IF EXISTS nothing @").await;
    lab.give_host_urls();
    let check = |directory| lab.ddlq(&["check", DROP_COLUMN, "--search-path", directory]).code;
    assert_eq!(["/custom/0", "/custom/1", "/custom"].map(check), [3, 3, 0]);
}
