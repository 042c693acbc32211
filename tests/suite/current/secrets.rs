//! Whatever the server's queue table hides, ours hides.

use ddlq_protocol::{Entry, mask};
use ddlq_tests::{CurrentCluster, Scene, fixture, repository, save_fixture};
use regex::Regex;

/// Statements in which each value that may be secret is a different marker.
async fn probes(cluster: &CurrentCluster) -> Vec<String> {
    let corpus = std::fs::read_to_string(repository("crates/ddlq-protocol/tests/protocol/secrets.sql")).unwrap();
    let mut templates: Vec<_> = corpus.lines().map(String::from).collect();
    // Everything that the server knows by name, with a marker in each position.
    for (list, head) in [
        ("table_engines", "CREATE TABLE t (a Int8) ENGINE ="),
        ("database_engines", "CREATE DATABASE d ENGINE ="),
        ("table_functions", "CREATE TABLE t AS"),
    ] {
        for name in cluster.servers[0].sql(&format!("SELECT name FROM system.{list} ORDER BY name")).await.lines() {
            templates.extend((1..=7).map(|count| format!("{head} {name}({})", vec!["'§'"; count].join(", "))));
        }
    }
    let with_markers = |template: &String| {
        let mut parts = template.split('§');
        let first = parts.next().unwrap().to_owned();
        parts.zip(1..).fold(first, |sql, (part, number)| format!("{sql}zq{number}z{part}"))
    };
    templates.iter().map(with_markers).collect()
}

/// The markers that `shown` lacks.
fn hidden<'a>(sql: &'a str, shown: &str) -> Vec<&'a str> {
    let markers = Regex::new("zq[0-9]+z").unwrap();
    markers.find_iter(sql).map(|marker| marker.as_str()).filter(|marker| !shown.contains(marker)).collect()
}

/// Each line is the markers that the server hid, a tab and the statement.
fn assert_we_hide_as_much(findings: &str) {
    assert!(findings.lines().count() > 400);
    let mut leaks = Vec::new();
    for (markers, sql) in findings.lines().map(|line| line.split_once('\t').unwrap()) {
        let shown = mask::statement(sql);
        if markers.split(' ').any(|marker| shown.contains(marker)) {
            leaks.push(format!("the server hides {markers} in {shown}"));
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn we_hide_whatever_the_server_hides() {
    let cluster = CurrentCluster::start(&[1]).await;
    // The entries are for no host, so nothing runs. Each batch is read before the cleaner can take it.
    let (scene, mut findings) = (Scene::on_zookeeper(&cluster.zookeeper).await, String::new());
    for batch in probes(&cluster).await.chunks(500) {
        let mut names = Vec::new();
        for sql in batch {
            let entry = Entry { version: 2, query: sql.clone().into(), ..Entry::default() };
            names.push(scene.submit_bytes(&entry.to_bytes()).await);
        }
        let sql =
            format!("SELECT query FROM system.distributed_ddl_queue WHERE entry >= '{}' ORDER BY entry", names[0]);
        let shown = cluster.servers[0].sql(&sql).await;
        assert_eq!(shown.lines().count(), batch.len());
        for (sql, shown) in batch.iter().zip(shown.lines()) {
            let markers = hidden(sql, shown);
            if !markers.is_empty() {
                findings += &format!("{}\t{sql}\n", markers.join(" "));
            }
        }
    }
    assert_we_hide_as_much(&findings);
    save_fixture("hidden.tsv", &findings);
}

#[test]
fn we_hide_whatever_a_current_server_hid() {
    assert_we_hide_as_much(&std::fs::read_to_string(fixture("hidden.tsv")).unwrap());
}
