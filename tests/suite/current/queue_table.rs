//! `distributed_ddl_queue` against the server's own.

use std::collections::BTreeSet;

use ddlq_tests::{CurrentCluster, data, ddlq, eventually, fixture, rows, save_fixture};

const WHOLE_TABLE: &str =
    "SELECT * FROM system.distributed_ddl_queue ORDER BY entry, host, port FORMAT TabSeparatedWithNames";
/// A value of each kind that a setting can have.
const SETTINGS: &str = "&allow_suspicious_low_cardinality_types=1&use_query_cache=0\
    &totals_auto_threshold=1&max_streams_to_max_threads_ratio=0.25&log_comment=it's%20a,%20b%20%3D%20true\
    &load_balancing=in_order&max_execution_time=900&max_partitions_to_read=-1&additional_table_filters={'t':'a','u':'b'}";

#[track_caller]
fn assert_equal_cells(ours: &str, theirs: &str) {
    let names: Vec<_> = theirs.lines().next().unwrap().split('\t').collect();
    for (our_row, their_row) in ours.lines().zip(theirs.lines()) {
        for ((ours, theirs), name) in our_row.split('\t').zip(their_row.split('\t')).zip(&names) {
            assert_eq!(ours, theirs, "{name} in {their_row}");
        }
    }
    assert_eq!(ours, theirs);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn every_format_and_family_reads_as_on_the_server() {
    let cluster = CurrentCluster::start(&[1, 1]).await;
    let (server, live) = (&cluster.servers[0], ["--zookeeper", &cluster.zookeeper]);
    let families = std::fs::read_to_string(data("families.sql")).unwrap();
    // No one serves the second host of `mixed`, so it waits.
    let enqueue = async |format: usize, sql: &str| {
        let settings = if sql.starts_with("CREATE DATABASE") { SETTINGS } else { "" };
        let parameters =
            format!("&distributed_ddl_task_timeout=0&distributed_ddl_entry_format_version={format}{settings}");
        let queued = server.post(&parameters, &sql.replace('@', "ON CLUSTER mixed")).await;
        queued.unwrap_or_else(|error| panic!("{sql}: {error}"));
    };
    let queue = cluster.queue();
    let newest_is_finished = async || {
        let newest = queue.entry_names().await.unwrap().pop().unwrap();
        queue.entries(vec![newest]).await.unwrap()[0].hosts[0].mark().map(|_| ())
    };
    for format in 1..=8 {
        for sql in families.lines() {
            enqueue(format, sql).await;
            // The initiator checks some statements against what the last ones made.
            eventually(sql, &newest_is_finished).await;
        }
    }
    enqueue(5, "BACKUP TABLE default.missing @ TO Null SETTINGS async = 1").await;
    // It is queued only after the answer.
    let backups = "SELECT count() FROM ddl_entries WHERE query LIKE 'BACKUP%default.missing%'";
    eventually("the backup is queued", async || (rows(&live, backups) == ["1"]).then_some(())).await;
    enqueue(5, "CREATE TABLE default.slow @ ENGINE = Log AS SELECT sleepEachRow(1) AS s FROM numbers(800) SETTINGS max_block_size = 1").await;
    enqueue(5, "DROP TABLE default.slow @").await;
    let running = "SELECT count() FROM distributed_ddl_queue WHERE status = 'Active' AND query LIKE '%sleepEachRow%'";
    eventually("the slow one runs", async || (rows(&live, running) == ["1"]).then_some(())).await;

    let theirs = server.sql(WHOLE_TABLE).await;
    assert_equal_cells(&ddlq(&["query", "--zookeeper", &cluster.zookeeper, WHOLE_TABLE]).success(), &theirs);
    assert_covers_every_case(&live);
    save_fixture("queue.jsonl", &ddlq(&["dump", "--zookeeper", &cluster.zookeeper]).success());
    save_fixture("queue.tsv", &theirs);
}

#[test]
fn what_a_current_server_wrote_reads_as_it_did_there() {
    let snapshot = fixture("queue.jsonl");
    let source = ["--snapshot", snapshot.to_str().unwrap()];
    let ours = ddlq(&["query", source[0], source[1], WHOLE_TABLE]).success();
    assert_equal_cells(&ours, &std::fs::read_to_string(fixture("queue.tsv")).unwrap());
    assert_covers_every_case(&source);
}

fn assert_covers_every_case(source: &[&str]) {
    let distinct = |what: &str| rows(source, &format!("SELECT DISTINCT {what} FROM distributed_ddl_queue ORDER BY 1"));
    // Setting 3 writes format 2.
    assert_eq!(distinct("entry_version"), ["1", "2", "4", "5", "6", "7", "8"]);
    assert_eq!(distinct("status"), ["Inactive", "Active", "Finished"]);
    let codes = BTreeSet::from_iter(distinct("exception_code"));
    assert!(codes.contains("0") && codes.contains("60"), "{codes:?}");
}
