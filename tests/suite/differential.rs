//! The same queries on ddlq and on the real ClickHouse engine, over the same rows.

use ddlq_tests::{ask_clickhouse_engine, data, ddlq, rows};
use serde_json::Value;

fn compare(source: &[&str]) {
    let script = std::fs::read_to_string(data("differential.sql")).unwrap();
    let queries = ddlq_sql::split_statements(&script);
    assert!(queries.len() >= 60);
    let run = |format, sql: &str| ddlq(&[&["query", "--format", format], source, &[sql]].concat());
    let export = |table| {
        run("JSONEachRow", &format!("SELECT * FROM system.{table} SETTINGS allow_unrestricted_reads_from_keeper = 1"))
            .success()
    };
    let tables: Value = ["distributed_ddl_queue", "zookeeper", "errors", "query_log"]
        .into_iter()
        .map(|table| (table, export(table)))
        .collect();
    let now = format!("toDateTime('{}')", rows(source, "SELECT now()")[0]);
    let with_our_clock = |query: &&str| {
        query.replace("yesterday()", "(today() - 1)").replace("today()", "toDate(now())").replace("now()", &now)
    };
    let answers = ask_clickhouse_engine(tables, &queries.iter().map(with_our_clock).collect::<Vec<_>>());

    let mut differences = Vec::new();
    for (at, query) in queries.iter().enumerate() {
        let (ours, theirs) = (run("TabSeparatedWithNames", query), &*answers[at]);
        if ours.code != 0 || ours.stdout != theirs {
            let first = ours.stdout.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs);
            let (our_line, their_line) = first.unwrap_or((&ours.stdout, theirs));
            differences.push(format!("{query}\n  ddlq:       {our_line}{}\n  ClickHouse: {their_line}", ours.stderr));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn equal_results_on_the_capture() {
    compare(&["--snapshot", &data("stuck-populate.jsonl"), "--now", "2026-12-25 08:30:00"]);
}

#[test]
fn equal_results_on_entries_with_settings() {
    compare(&["--snapshot", &data("format-1.jsonl")]);
}
