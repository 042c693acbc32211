//! A Grafana double: it sends every shipped query, and takes only the types that Grafana can read.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use ddlq_tests::{Dashboard, Scene, data, repository};
use serde_json::Value;

use super::Server;

/// The last panels, each with a saved incident that it must show.
const REPLICATION_PANELS: [(&str, &str); 3] = [
    ("Unfinished mutations", "stuck-mutation"),
    ("Replicas in trouble", "replica-behind"),
    ("Replicated databases", "database-host-down"),
];

fn json(path: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(repository(path)).unwrap()).unwrap()
}

async fn run(server: &Server, sql: &str, format: &str) -> Vec<String> {
    let batches = server.query(sql).await.unwrap_or_else(|status| panic!("{sql}: {status}"));
    for batch in &batches {
        for field in batch.schema().fields() {
            let kind = field.data_type();
            let is_time = matches!(kind, DataType::Timestamp(TimeUnit::Nanosecond, _));
            assert!(
                is_time
                    || kind.is_integer()
                    || matches!(kind, DataType::Utf8 | DataType::Boolean | DataType::Float32 | DataType::Float64),
                "{sql}: {field}"
            );
        }
        assert!(format == "table" || batch.column_by_name("time").is_some_and(|time| time.null_count() == 0));
    }
    let rows = Scene::lines(&batches);
    assert!(format == "table" || rows.is_sorted());
    rows
}

#[tokio::test(flavor = "multi_thread")]
async fn every_query_of_the_dashboard_and_the_alerts() {
    // A zone other than UTC, since Grafana's times are in UTC whatever the server's is.
    let export =
        std::fs::read_to_string(data("stuck-populate.jsonl")).unwrap().replace("2026-12-25 07:", "2026-12-25 16:");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, export).unwrap();
    let server = Server::start(&[
        "serve",
        "--snapshot",
        file.path().to_str().unwrap(),
        "--timezone",
        "Asia/Tokyo",
        "--now",
        "2026-12-25T08:30:00Z",
    ])
    .await;
    let (dashboard, mut variables) = (Dashboard::shipped(), Vec::new());
    assert_eq!(run(&server, &dashboard.sources, "table").await, ["system"]);
    assert_eq!(run(&server, &dashboard.overview.sql(&[], ["", ""]), "table").await, ["1|2|0"]);
    for (name, sql) in dashboard.variables {
        variables.push((name, run(&server, &sql, "table").await));
    }
    assert_eq!(variables[0].1, ["", "pair", "shards", "trio"]);
    let expected = [
        ("Findings to act on", 1, "1|2|0"),
        ("Unfinished entries", 1, "5"),
        ("Oldest unfinished entry", 1, "3608"),
        ("Failed statements", 1, "3"),
        ("Findings", 5, "critical|long-running-head|kill|127.0.0.1|19001|NULL|NULL|query-0000000009|4|"),
        ("What blocks now", 2, "127.0.0.1|19003|NULL|query-0000000005|3608|"),
        ("Backlog by host", 3, "127.0.0.1:19001|4"),
        ("Failures", 5, "2026-12-25 07:29:52|query-0000000004|"),
        ("Timeouts", 5, "2026-12-25 07:33:06|DROP DATABASE audit"),
        ("Durations", 2, "2026-12-25 07:29:00|0|1000"),
        ("Entries near expiry", 5, "query-0000000005|2027-01-01 07:29:52|167|1|"),
    ];
    assert_eq!(dashboard.panels.len(), expected.len() + REPLICATION_PANELS.len());
    for (panel, (title, count, first)) in dashboard.panels.iter().zip(expected) {
        let sql = panel.sql(&variables, ["2026-12-25T07:00:00Z", "2026-12-25T08:30:00Z"]);
        let rows = run(&server, &sql, &panel.format).await;
        assert!(panel.title == title && rows.len() == count && rows[0].starts_with(first), "{title}: {rows:?}");
    }
    let mut values = Vec::new();
    for rule in json("grafana/provisioning/alerting/ddlq.json")["groups"][0]["rules"].as_array().unwrap() {
        values.extend(run(&server, rule["data"][0]["model"]["rawSql"].as_str().unwrap(), "table").await);
    }
    assert_eq!(values, ["1", "2", "0"]);

    let odd_types = "SELECT NULL, today(), settings, [1], CAST(port AS varchar), CAST(1.5 AS DECIMAL(3, 1)), cast('2026-12-25T00:00:00Z' as timestamp), \
                     arrow_cast(1500, 'Duration(Millisecond)'), arrow_cast('a', 'Dictionary(Int8, Utf8)') FROM distributed_ddl_queue LIMIT 1";
    assert_eq!(
        run(&server, odd_types, "table").await,
        ["NULL|2026-12-25 00:00:00|{}|[1]|19001|1.5|2026-12-25 00:00:00|1.5|a"]
    );
    let picker =
        "SELECT DISTINCT table_schema FROM information_schema.tables WHERE table_schema != 'information_schema'";
    assert_eq!(run(&server, picker, "table").await, ["system"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_replication_panels_show_their_incidents_and_are_empty_when_all_is_well() {
    let serve = async |incident: &str| {
        Server::start(&["serve", "--snapshot", &data(&format!("incidents/{incident}.jsonl"))]).await
    };
    let (dashboard, healthy) = (Dashboard::shipped(), serve("healthy-typos").await);
    for (title, incident) in REPLICATION_PANELS {
        let panel = dashboard.panels.iter().find(|panel| panel.title == title).unwrap();
        let sql = panel.sql(&[], ["", ""]);
        assert!(!run(&serve(incident).await, &sql, "table").await.is_empty(), "{title}");
        assert!(run(&healthy, &sql, "table").await.is_empty(), "{title}");
    }
}
