//! The tables in the demo, in snapshots, in a server and in an embedder's context, and the SQL that people write for them.

use std::sync::Arc;

use datafusion::prelude::{SessionConfig, SessionContext};
use ddlq_tables::{Gap, Gaps, Options};
use ddlq_tests::{Scene, data, ddlq, fixture, rows};

use super::{ALL_TABLES, Ensemble};

#[test]
fn the_demo_has_a_stuck_mutation_and_a_database_that_a_host_is_behind_in() {
    let demo = |sql| rows(&["--demo"], sql);
    let mutations = "SELECT host, dateDiff('hour', create_time, now()), parts_to_do FROM mutations WHERE NOT is_done";
    assert_eq!(demo(mutations), ["ch-1|3|1", "ch-2|3|1"]);
    assert_eq!(demo("SELECT host FROM replicas WHERE is_readonly"), ["ch-4"]);
    assert!(!ddlq(&["doctor", "--demo"]).stdout.contains("could not be compared"));
    assert_eq!(
        demo("SELECT database, host, replication_lag FROM database_replicas WHERE NOT is_active"),
        ["analytics|ch-4|2"]
    );
}

#[test]
fn a_snapshot_of_the_queue_alone_says_not_recorded() {
    for snapshot in ["format-1.jsonl", "stuck-populate.jsonl"] {
        for table in ALL_TABLES {
            let sql = format!("SELECT count() FROM {table}");
            let output =
                ddlq(&["query", "--snapshot", &data(snapshot), &sql]).fails_with(&["not recorded", "ddlq dump"]);
            assert_eq!(output.stdout, "");
        }
    }
}

#[tokio::test]
async fn a_dump_of_an_ensemble_without_tables_has_no_rows() {
    super::assert_snapshot_agrees(&Ensemble::with_tables(0).await.source());
}

#[test]
fn an_export_that_has_tables_is_read_with_a_warning() {
    let dump = std::fs::read_to_string(data("demo.jsonl")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dump.split_once('\n').unwrap().1).unwrap();
    let output = ddlq(&["query", "--snapshot", file.path().to_str().unwrap(), "SELECT count() FROM replicas"]);
    assert!(output.stderr.contains("some may be missing"), "{}", output.stderr);
    assert_eq!(output.success(), "4\n");
}

#[tokio::test]
async fn a_dump_leaves_out_blocks_parts_and_old_records() {
    let dump = ddlq(&[&["dump"], &Ensemble::with_tables(1).await.source()[..]].concat()).success();
    assert!(!dump.contains("/blocks") && !dump.contains("all_0_9_1") && !dump.contains("part header"));
    assert_eq!(dump.matches("\"name\":\"log-").count(), 1);
}

#[tokio::test]
async fn an_embedder_gets_the_tables_and_their_gaps_without_the_raw_znodes() {
    let ensemble = Ensemble::with_tables(1).await;
    let gaps = Gaps::default();
    let context = SessionContext::new_with_config(SessionConfig::new().with_extension(Arc::new(gaps.clone())));
    let queue = ensemble.scene.queue();
    let mut options = Options::default();
    options.confine_to_queue(queue.paths(), &[]);
    options.search.paths.push("/typo".into());
    ddlq_tables::register(&context, queue, options).unwrap();

    assert_eq!(Scene::rows(&context, "SELECT \"table\", is_active FROM system.replicas").await, ["t0|1", "t0|1"]);
    assert_eq!(gaps.take(), [Gap::EmptyPlace("/typo".into())]);
    let raw = Scene::try_rows(&context, "SELECT name FROM system.zookeeper WHERE path = '/clickhouse/tables'").await;
    assert!(raw.unwrap_err().to_string().contains("confined"));
    ensemble.writer.add_tables(1..2).await;
    assert_eq!(Scene::rows(&context, "SELECT count(*) FROM system.replicas").await, ["4"]);
}

#[test]
fn every_column_that_only_a_server_knows_has_a_note() {
    let snapshot = fixture("replication.jsonl");
    let source = ["--snapshot", snapshot.to_str().unwrap()];
    for table in ALL_TABLES {
        for column in rows(&source, &format!("SELECT name FROM columns WHERE table = '{table}'")) {
            let output = ddlq(&[&["query", &format!("SELECT count(`{column}`) FROM {table}")], &source[..]].concat());
            let is_always_null = output.stdout == "0\n";
            assert_eq!(output.stderr.contains("only a running server knows"), is_always_null, "{table}.{column}");
        }
    }
}

#[test]
fn the_idioms_of_runbooks_work() {
    let demo = |sql| rows(&["--snapshot", &data("demo.jsonl")], sql);
    // An unknown alternative does not hide a known one.
    assert_eq!(demo("SELECT host FROM replicas WHERE future_parts > 5 OR is_session_expired OR is_readonly"), ["ch-4"]);
    let by_server = "SELECT hostName() AS host, count() FROM clusterAllReplicas('{cluster}', system.mutations) GROUP BY host ORDER BY host";
    assert_eq!(demo(by_server), ["ch-1|1", "ch-2|1"]);
    assert_eq!(demo("SELECT DISTINCT hostName() FROM mutations"), ["ddlq"]);
    let dotted = "SELECT DISTINCT block_numbers.number, m.block_numbers.partition_id[1] FROM (SELECT * FROM mutations) m FORMAT TSVWithNames";
    assert_eq!(demo(dotted)[1], "[8]|all");
    assert_eq!(demo("SELECT DISTINCT block_numbers.number[1] FROM mutations"), ["8"]);
    assert!(demo(dotted)[0].starts_with("block_numbers.number|"));
    let statements = "SELECT DISTINCT '-- \\e\\nKILL MUTATION WHERE mutation_id = \\'' || mutation_id || '\\'' FROM mutations FORMAT TSVRaw";
    assert_eq!(demo(statements), ["-- \\x1B", "KILL MUTATION WHERE mutation_id = '0000000000'"]);
    let since_ever = "SELECT countIf(create_time > toDateTime('0000-00-00 00:00:00')) FROM mutations \
                      SETTINGS empty_result_for_aggregation_by_empty_set = 0";
    assert_eq!(demo(since_ever), ["2"]);
}

#[test]
fn the_datafusion_shell_also_says_which_columns_only_a_server_knows() {
    let notes_on = |sql: &str| {
        let script = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&script, sql).unwrap();
        let mut shell = ddlq_tests::ddlq_command(&["shell", "--demo", "--dialect", "datafusion"]);
        ddlq_tests::Output::of(shell.stdin(script.reopen().unwrap())).stderr
    };
    assert!(notes_on("SELECT count(*) FROM replication_queue WHERE last_exception <> ''").contains("note: "));
    assert_eq!(notes_on("SELECT type FROM replication_queue"), "");
}
