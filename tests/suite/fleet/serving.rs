//! A fleet behind `ddlq serve`.

use ddlq_tests::{Dashboard, Scene, Served, repository};

use super::Fleet;

#[tokio::test(flavor = "multi_thread")]
async fn every_gauge_names_its_source_and_a_dead_one_is_down() {
    let fleet = Fleet::start().await;
    let server = Served::start(&["--fleet", &fleet.file_with_dead_source(1), "--stuck-after", "0"]).await;
    let text = ddlq_tests::eventually("both are read", async || {
        Some(server.metrics().await).filter(|text| text.matches("ddlq_entries{").count() == 2)
    })
    .await;
    for line in [
        r#"ddlq_up{source="dead"} 0"#,
        r#"ddlq_up{source="eu"} 1"#,
        r#"ddlq_host_waiting_entries{source="us",host="d:9000"} 1"#,
        r#"ddlq_findings{source="us",kind="host-down",severity="critical"} 1"#,
        r#"ddlq_findings{source="eu",kind="host-down",severity="critical"} 0"#,
    ] {
        assert!(text.contains(line), "{line}: {text}");
    }
    assert!(text.lines().all(|line| line.starts_with('#') || line.contains("{source=")), "{text}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_dashboard_shows_each_source_while_another_is_dead() {
    let fleet = Fleet::start().await;
    let server = Served::start(&["--fleet", &fleet.file_with_dead_source(1), "--stuck-after", "0"]).await;
    let ask = async |sql: &str| server.over_flight(sql).await.map(|batches| Scene::lines(&batches));
    assert_eq!(ask(&Dashboard::shipped().sources).await.unwrap(), ["dead", "eu", "us"]);
    let overview = async |source| ask(&Dashboard::of_source(source).overview.sql(&[], ["", ""])).await;
    assert_eq!(overview("eu").await.unwrap(), ["0|0|0"]);
    assert_eq!(overview("us").await.unwrap(), ["1|0|0"]);
    assert!(overview("dead").await.is_err());
    let alerts = std::fs::read(repository("grafana/provisioning/alerting/ddlq.json")).unwrap();
    let alerts: serde_json::Value = serde_json::from_slice(&alerts).unwrap();
    let mut counts = Vec::new();
    for rule in alerts["groups"][0]["rules"].as_array().unwrap() {
        counts.extend(ask(rule["data"][0]["model"]["rawSql"].as_str().unwrap()).await.unwrap());
    }
    assert_eq!(counts, ["1", "0", "1"]);

    let dashboard = Dashboard::of_source("us");
    let mut variables = Vec::new();
    for (name, sql) in &dashboard.variables {
        variables.push((name.clone(), ask(sql).await.unwrap()));
    }
    assert_eq!(variables[1].1, ["", "c", "d"]);
    for panel in &dashboard.panels {
        let answer = ask(&panel.sql(&variables, ["2000-01-01T00:00:00Z", "2200-01-01T00:00:00Z"])).await;
        assert!(answer.is_ok(), "{}: {answer:?}", panel.title);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_picks_a_source_as_its_database_and_sees_only_that_queues_znodes() {
    let fleet = Fleet::start().await;
    let server = Served::start(&["--zookeeper", &fleet.address(), "--all-queues"]).await;
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(server.url() + "?database=eu").body("SELECT query FROM ddl_entries");
    assert_eq!(request.send().await.unwrap().text().await.unwrap(), "DROP TABLE t ON CLUSTER c\n");
    let elsewhere = server.ask("SELECT name FROM eu.zookeeper WHERE path = '/clickhouse/us/task_queue/ddl'").await;
    assert!(elsewhere.text.contains("confined"), "{elsewhere:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn one_source_is_recorded_where_it_is_read() {
    let fleet = Fleet::start().await;
    let (file, history) = (fleet.file(&fleet.address()), fleet.path("history"));
    let _server = Served::start(&["--fleet", &file, "--source", "eu", "--record", &history]).await;
    let read = ["query", "--history", &format!("{history}/eu"), "SELECT count() FROM ddl_entries"];
    ddlq_tests::eventually("its history", async || (ddlq_tests::ddlq(&read).stdout == "1\n").then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn queries_on_a_silent_source_keep_no_other_from_its_turn() {
    let fleet = Fleet::start().await;
    let limits = ["--max-concurrent-queries", "1", "--query-timeout", "100"];
    let server = Served::start(&[&["--fleet", &fleet.file_with_dead_source(600)], &limits[..]].concat()).await;
    let on_dead = futures::future::join_all([(); 3].map(|()| server.ask("SELECT count() FROM dead.ddl_hosts")));
    let on_living = async {
        // One of the others has the turn once it has connected.
        let silent = fleet.silent.try_clone().unwrap();
        let _connection = tokio::task::spawn_blocking(move || silent.accept()).await.unwrap();
        server.rows("SELECT count() FROM eu.ddl_hosts").await
    };
    tokio::select! { answers = on_dead => panic!("{answers:?}"), rows = on_living => assert_eq!(rows, ["2"]) }
}
