//! `ddlq serve`: the real binary and real clients.

mod grafana;

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use arrow_flight::error::FlightError;
use arrow_flight::sql::client::FlightSqlServiceClient;
use arrow_flight::sql::{CommandGetPrimaryKeys, CommandGetTables};
use datafusion::arrow::array::RecordBatch;
use ddlq_tests::{
    Certificates, Flavour, Output, Proxy, Running, Scene, ZooKeeper, ddlq, ddlq_command, eventually, free_port, python,
    repository,
};
use futures::TryStreamExt;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status};

const TOKEN: &str = "test-token";
const UNFINISHED: &str = "SELECT entry, host FROM system.distributed_ddl_queue WHERE status != 'Finished'";

struct Server {
    process: Running,
    port: u16,
}

fn status(error: FlightError) -> Status {
    if let FlightError::Tonic(status) = error { *status } else { panic!("{error}") }
}

impl Server {
    async fn start(arguments: &[&str]) -> Self {
        let port = free_port();
        let mut process = Running::start(
            ddlq_command(arguments).args(["--listen", &format!("127.0.0.1:{port}")]).env("DDLQ_TOKEN", TOKEN),
        );
        process.logged("Flight SQL on").await;
        Self { process, port }
    }

    fn channel(&self) -> Channel {
        Endpoint::from_shared(format!("http://127.0.0.1:{}", self.port)).unwrap().connect_lazy()
    }

    fn client(&self) -> FlightSqlServiceClient<Channel> {
        let mut client = FlightSqlServiceClient::new(self.channel());
        client.set_token(TOKEN.into());
        client.set_header("database", "ddlq");
        client
    }

    /// As Grafana does it: a new connection, one endpoint, and no error once the stream has begun.
    async fn fetch(&self, info: arrow_flight::FlightInfo) -> Result<Vec<RecordBatch>, Status> {
        let [endpoint] = &info.endpoint[..] else { panic!("{info}") };
        assert!(endpoint.location.is_empty());
        let stream = self.client().do_get(endpoint.ticket.clone().unwrap()).await.map_err(status)?;
        let (batches, schema): (Vec<_>, _) = (stream.try_collect().await.unwrap(), info.try_decode_schema().unwrap());
        assert!(batches.iter().all(|batch| *batch.schema() == schema));
        Ok(batches)
    }

    async fn query(&self, sql: &str) -> Result<Vec<RecordBatch>, Status> {
        self.fetch(self.client().execute(sql.into(), None).await.map_err(status)?).await
    }
}

async fn b_is_behind(address: &str) {
    let scene = Scene::on_zookeeper(address).await;
    scene.done_by("DROP TABLE t ON CLUSTER c", &["a", "b", "odd\"\\\n"], &["a", "b", "odd\"\\\n"]).await;
    scene.done_by("DROP TABLE u ON CLUSTER c", &["a", "b"], &["a"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn adbc_and_flightsql_dbapi() {
    let (address, certificates) = (ZooKeeper::shared().new_address().await, Certificates::generate());
    b_is_behind(&address).await;
    let mut plain = Server::start(&["serve", "--zookeeper", &address]).await;
    let secure = Server::start(&[
        "serve",
        "--zookeeper",
        &address,
        "--tls-cert",
        &certificates.path("cert.pem"),
        "--tls-key",
        &certificates.path("key.pem"),
    ])
    .await;
    let arguments = [plain.port.to_string(), secure.port.to_string(), TOKEN.into(), certificates.path("ca.pem")];
    assert_eq!(Output::of(python("flight_clients.py").args(arguments)).success(), "all passed\n");
    assert_eq!(plain.process.terminate().await, Some(0));
    assert!(!plain.process.log().contains(TOKEN));
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_safe_by_default() {
    ddlq(&["serve", "--demo", "--listen", "0.0.0.0:0"]).fails_with(&["no token", "--allow-unauthenticated"]);
    let server = Server::start(&["serve", "--demo", "--max-result-rows", "100", "--max-memory", "16"]).await;
    let product =
        |count: usize| (0..count).map(|at| format!("distributed_ddl_queue t{at}")).collect::<Vec<_>>().join(", ");
    for (sql, code, part) in [
        ("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'Cargo.toml'", Code::InvalidArgument, "only reads"),
        ("COPY (SELECT 1) TO 'out.csv'", Code::InvalidArgument, "only reads"),
        ("SET datafusion.execution.batch_size = 1", Code::InvalidArgument, "SET"),
        ("SELECT * FROM 'Cargo.toml'", Code::InvalidArgument, "unknown table"),
        ("SELECT * FROM generate_series(1, 9)", Code::InvalidArgument, "generate_series"),
        ("SELECT repeat('x', 9)", Code::InvalidArgument, "unknown function repeat; a server switches it off"),
        ("SELECT name FROM zookeeper WHERE path = '/clickhouse'", Code::InvalidArgument, "confined"),
        ("SELECT name FROM zookeeper WHERE path = '/clickhouse/task_queue/ddl/../..'", Code::InvalidArgument, "valid"),
        (&format!("SELECT t0.entry FROM {}", product(2)), Code::ResourceExhausted, "100 rows"),
        (
            &format!("SELECT t0.query || t1.query || t2.query || t3.query AS q FROM {} ORDER BY q", product(4)),
            Code::ResourceExhausted,
            "memory",
        ),
    ] {
        let status = server.query(sql).await.unwrap_err();
        assert!(status.code() == code && status.message().contains(part), "{sql}: {status}");
    }
    let outside = "SELECT countIf(path NOT LIKE '/clickhouse/task_queue/%'), count() > 0 FROM zookeeper SETTINGS allow_unrestricted_reads_from_keeper = 1";
    assert_eq!(Scene::lines(&server.query(outside).await.unwrap()), ["0|1"]);

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let slow =
        Server::start(&["serve", "--zookeeper", &silent.local_addr().unwrap().to_string(), "--query-timeout", "1"])
            .await;
    assert_eq!(slow.query(UNFINISHED).await.unwrap_err().code(), Code::DeadlineExceeded);

    let ticket = server.client().execute("SELECT 1".into(), None).await.unwrap().endpoint[0].ticket.clone().unwrap();
    assert_eq!(
        status(FlightSqlServiceClient::new(server.channel()).do_get(ticket).await.err().unwrap()).code(),
        Code::Unauthenticated
    );
    let health = tonic_health::pb::health_client::HealthClient::new(server.channel())
        .check(tonic_health::pb::HealthCheckRequest::default())
        .await;
    assert_eq!(health.unwrap().into_inner().status(), tonic_health::pb::health_check_response::ServingStatus::Serving);

    let request = CommandGetTables {
        table_types: vec!["BASE TABLE".into()],
        table_name_filter_pattern: Some("err%".into()),
        ..Default::default()
    };
    assert_eq!(
        Scene::lines(&server.fetch(server.client().get_tables(request).await.unwrap()).await.unwrap()),
        ["datafusion|system|errors|TABLE"]
    );
    assert!(
        Scene::lines(
            &server
                .fetch(server.client().get_primary_keys(CommandGetPrimaryKeys::default()).await.unwrap())
                .await
                .unwrap()
        )
        .is_empty()
    );
    let info = server.fetch(server.client().get_sql_info(Vec::new()).await.unwrap()).await.unwrap();
    assert_eq!(Scene::lines(&[info[0].project(&[0]).unwrap()])[17..22], ["508", "509", "510", "511", "512"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_clients_outlast_an_outage_and_the_metrics_never_look_healthy() {
    let mut zookeeper = ZooKeeper::start();
    b_is_behind(&zookeeper.address()).await;
    zookeeper.stop();
    let metrics = format!("127.0.0.1:{}", free_port());
    let server = Server::start(&[
        "serve",
        "--zookeeper",
        &zookeeper.address(),
        "--metrics-listen",
        &metrics,
        "--stuck-after",
        "0",
        "--query-timeout",
        "100",
    ])
    .await;
    let scrape = async || {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let text = eventually("metrics", async || client.get(format!("http://{metrics}/metrics")).send().await.ok())
            .await
            .text()
            .await
            .unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        Output::of(Command::new("promtool").args(["check", "metrics"]).stdin(file.reopen().unwrap())).success();
        text
    };
    let (answers, outages, is_over) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
    let client = async |_| {
        while !is_over.load(SeqCst) {
            let result = server.query(UNFINISHED).await;
            match &result {
                Ok(batches) => assert_eq!(Scene::lines(batches), ["query-0000000001|b"]),
                Err(status) => assert_eq!(status.code(), Code::Unavailable, "{status}"),
            }
            let counter = if result.is_ok() { &answers } else { &outages };
            counter.fetch_add(1, SeqCst);
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        }
    };
    let more = async |counter: &AtomicUsize| {
        let target = counter.load(SeqCst) + 30;
        eventually("more calls", async || (counter.load(SeqCst) >= target).then_some(())).await;
    };
    let operator = async {
        for _ in 0..2 {
            more(&outages).await;
            let text = scrape().await;
            assert!(text.contains("ddlq_up 0") && !text.contains("ddlq_findings"), "{text}");
            let restart = move || {
                zookeeper.restart();
                zookeeper
            };
            zookeeper = tokio::task::spawn_blocking(restart).await.unwrap();
            more(&answers).await;
            let text = scrape().await;
            for line in [
                "ddlq_up 1",
                "ddlq_host_waiting_entries{host=\"b:9000\"} 1",
                "ddlq_findings{kind=\"host-down\",severity=\"critical\"} 1",
            ] {
                assert!(text.contains(line), "{text}");
            }
            zookeeper.stop();
        }
        is_over.store(true, SeqCst);
    };
    tokio::join!(futures::future::join_all((0..20).map(client)), operator);
}

#[test]
fn the_prometheus_rules_notice_a_dead_ddlq_and_outlast_failed_scrapes() {
    Output::of(Command::new("promtool").args(["test", "rules"]).arg(repository("tests/data/rules-test.yml"))).success();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_serves_its_own_catalog() {
    let (address, directory) = (ZooKeeper::shared().new_address().await, tempfile::tempdir().unwrap());
    let path = |name: &str| directory.path().join(name).display().to_string();
    std::fs::write(path("config.yaml"), "remote_servers: {nodes: {node: {host: n1, port: 1}}}").unwrap();
    std::fs::write(path("rows.csv"), "n\n7\n").unwrap();
    let source = ["--config", &path("config.yaml"), "--zookeeper", &address];
    let server = Server::start(
        &[&["worker", "--host", "n1:1", "--engine", "datafusion", "--data-dir", &path("data")], &source[..]].concat(),
    )
    .await;
    ddlq(
        &[
            &[
                "submit",
                &format!("CREATE EXTERNAL TABLE t ON CLUSTER nodes STORED AS CSV LOCATION '{}'", path("rows.csv")),
            ],
            &source[..],
        ]
        .concat(),
    )
    .success();
    assert_eq!(
        Scene::lines(&server.query("SELECT n, (SELECT count() FROM system.ddl_entries) FROM t").await.unwrap()),
        ["7|1"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_keeps_its_views_of_the_queue_and_its_session_whatever_its_clients_do() {
    let (zookeeper, directory) = (ZooKeeper::shared(), tempfile::tempdir().unwrap());
    let (root, proxy) = (zookeeper.new_root().await, Proxy::start(zookeeper, Flavour::ZooKeeper).await);
    let path = |name: &str| directory.path().join(name).display().to_string();
    std::fs::write(path("config.yaml"), "remote_servers: {nodes: {node: {host: n1, port: 1}}}").unwrap();
    let source = ["--config", &path("config.yaml"), "--zookeeper", &proxy.address(&root)];
    let worker = ["worker", "--host", "n1:1", "--engine", "datafusion", "--data-dir", &path("data")];
    let arguments = [&worker[..], &["--query-timeout", "1"], &source[..]].concat();

    let mut server = Server::start(&arguments).await;
    let view = "CREATE VIEW live ON CLUSTER nodes AS SELECT entry FROM system.ddl_entries";
    ddlq(&[&["submit", view], &source[..]].concat()).success();
    assert_eq!(server.process.terminate().await, Some(0));
    let server = Server::start(&arguments).await;
    // A new process may need more than that second for its first query.
    let in_time = async || match server.query("SELECT count() FROM live").await {
        Err(status) if status.code() == Code::DeadlineExceeded => None,
        answer => Some(answer.unwrap()),
    };
    assert_eq!(Scene::lines(&eventually("an answer", in_time).await), ["1"]);

    // A query that is given up on retires its session. The worker's markers belong to another.
    let queue = Scene::on_zookeeper(&(zookeeper.address() + &root)).await.queue();
    let marker = queue.paths().liveness_marker("n1:1");
    let owner = async || queue.reader().get(&marker).await.unwrap().map(|node| node.stat.ephemeral_owner);
    let before = Some(eventually("the worker registers", owner).await);
    proxy.set_round_trip(Duration::from_millis(1500));
    assert_eq!(server.query("SELECT count() FROM live").await.unwrap_err().code(), Code::DeadlineExceeded);
    proxy.set_round_trip(Duration::ZERO);
    ddlq(&[&["submit", "DROP VIEW live ON CLUSTER nodes"], &source[..]].concat()).success();
    assert_eq!(owner().await, before);
}

#[tokio::test(flavor = "multi_thread")]
async fn as_a_library_it_serves_an_embedders_tables_until_told_to_stop() {
    let context = datafusion::prelude::SessionContext::new();
    let server = ddlq_flight::FlightSqlServer::new(&context, ddlq_flight::Options::default()).unwrap();
    context.sql("CREATE TABLE added_later AS VALUES (7)").await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.local_addr().unwrap())).unwrap();
    let stop = tokio_util::sync::CancellationToken::new();
    let serving = tokio::spawn(server.serve(listener, stop.clone().cancelled_owned()));

    let mut client = FlightSqlServiceClient::new(endpoint.connect_lazy());
    let info = client.execute("SELECT toString(column1) FROM added_later".into(), None).await.unwrap();
    let stream = client.do_get(info.endpoint[0].ticket.clone().unwrap()).await.unwrap();
    assert_eq!(Scene::lines(&stream.try_collect::<Vec<_>>().await.unwrap()), ["7"]);
    stop.cancel();
    serving.await.unwrap().unwrap();
}
