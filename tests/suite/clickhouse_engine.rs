//! The ClickHouse engine over HTTPS, behind a link that breaks, and on answers that only a proxy gives.

use std::sync::Arc;

use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use ddlq_executor::{ClickHouseConfig, ClickHouseEngine};
use ddlq_tests::{Certificates, ClickHouseCluster, Scene, TestWorker, eventually};
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};

fn engine(url: String, ca: Option<String>) -> ClickHouseEngine {
    let mut config = ClickHouseConfig::default();
    (config.url, config.ca) = (url, ca);
    (config.user, config.password) = (Some("operator".into()), Some("test-password".into()));
    ClickHouseEngine::new(config).unwrap()
}

/// Ends TLS in front of a plain server, and returns the URL.
async fn with_tls(plain_url: &str, certificates: &Certificates) -> String {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let chain = vec![CertificateDer::from_pem_file(certificates.path("cert.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(certificates.path("key.pem")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let (acceptor, listener) =
        (tokio_rustls::TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (url, target) = (format!("https://{}", listener.local_addr().unwrap()), plain_url.replace("http://", ""));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (handshake, server) = (acceptor.accept(client), TcpStream::connect(target.clone()));
            tokio::spawn(async { tokio::io::copy_bidirectional(&mut handshake.await?, &mut server.await?).await });
        }
    });
    url
}

#[tokio::test(flavor = "multi_thread")]
async fn over_https_it_applies_settings_and_can_be_killed() {
    let (cluster, certificates, scene) =
        (ClickHouseCluster::start().await, Certificates::generate(), Scene::in_memory().await);
    let (server, ca) = (&cluster.servers[0], std::fs::read_to_string(certificates.path("ca.pem")).unwrap());
    let url = with_tls(&server.url, &certificates).await;
    assert!(engine(url.clone(), None).query("SELECT 1").await.is_err());
    server.sql("CREATE DATABASE own").await;
    let mut options = TestWorker::options("a", None);
    options.topology.clusters.get_mut("one").unwrap().shards[0].replicas[0].default_database = Some("own".into());
    let worker = TestWorker::start(scene.client(), Arc::new(engine(url, Some(ca))), options).await;

    let mut entry = Scene::entry(
        "CREATE TABLE t ON CLUSTER one ENGINE = Log AS SELECT value FROM system.settings WHERE name = 'max_block_size'",
        &["a"],
    );
    entry.settings = Some(b"max_block_size = 7".to_vec());
    assert_eq!(scene.code(&scene.submit_bytes(&entry.to_bytes()).await, "a").await, 0);
    assert_eq!(server.sql("SELECT * FROM own.t").await, "7\n");

    entry.query = b"CREATE TABLE slow ON CLUSTER one ENGINE = Log AS SELECT sleep(1) AS s FROM system.numbers".into();
    let slow = scene.submit_bytes(&entry.to_bytes()).await;
    eventually("it runs", async || {
        (server.sql("SELECT count() FROM system.processes WHERE query_id LIKE 'ddlq-%'").await == "1\n").then_some(())
    })
    .await;
    scene.put(&slow, &["kill"], b"").await;
    scene.put(&slow, &["kill", "a:9000"], b"").await;
    assert_eq!(scene.code(&slow, "a").await, 394);
    worker.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_broken_link_nothing_starts_until_the_statement_has_ended() {
    let (cluster, scene) = (ClickHouseCluster::start().await, Scene::in_memory().await);
    let (server, listener) = (&cluster.servers[0], TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (url, target) = (format!("http://{}", listener.local_addr().unwrap()), server.url.replace("http://", ""));
    let links = Arc::new(Mutex::new(tokio::task::JoinSet::new()));
    let open_links = Arc::clone(&links);
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let server = TcpStream::connect(target.clone());
            open_links
                .lock()
                .spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server.await?).await });
        }
    });
    let worker = TestWorker::start(scene.client(), Arc::new(engine(url, None)), TestWorker::options("a", None)).await;
    let endless = "CREATE TABLE slow ON CLUSTER one ENGINE = Log AS SELECT sleep(1) AS s FROM system.numbers";
    let slow = scene.submit(endless, &["a"]).await;
    let next = scene.submit("CREATE DATABASE next ON CLUSTER one", &["a"]).await;
    let count = async |what: &str| server.sql(&format!("SELECT count() FROM system.{what}")).await;
    eventually("it runs", async || (count("processes WHERE query_id LIKE 'ddlq-%'").await == "1\n").then_some(()))
        .await;

    links.lock().abort_all();
    let links_before = links.lock().len();
    eventually("the worker keeps asking", async || (links.lock().len() > links_before + 5).then_some(())).await;
    assert_eq!(count("databases WHERE name = 'next'").await, "0\n");
    scene.put(&slow, &["kill"], b"").await;
    scene.put(&slow, &["kill", "a:9000"], b"").await;
    assert_eq!([scene.code(&slow, "a").await, scene.code(&next, "a").await], [341, 0]);
    worker.stop().await;
}

/// A stand-in for a proxy in front of a server. It gives the prepared answers to statements, and then success.
#[derive(Default)]
struct Gateway {
    answers: Vec<Response>,
    /// What it answers to everything instead.
    outage: Option<(StatusCode, &'static str)>,
    /// The URL of each statement.
    statements: Vec<String>,
    refused: usize,
}

fn from_clickhouse(status: StatusCode, body: &'static str) -> Response {
    (status, [("x-clickhouse-server-display-name", "ch")], body).into_response()
}

async fn worker_behind_gateway(scene: &Scene) -> (TestWorker, Arc<Mutex<Gateway>>) {
    let gateway = Arc::new(Mutex::new(Gateway::default()));
    let shared = Arc::clone(&gateway);
    let answer = async move |uri: Uri, sql: String| {
        let mut gateway = shared.lock();
        if let Some(outage) = gateway.outage {
            gateway.refused += 1;
            return outage.into_response();
        }
        if sql.starts_with("SELECT") {
            return from_clickhouse(StatusCode::OK, if sql == "SELECT 1" { "1\n" } else { "" });
        }
        gateway.statements.push(uri.to_string());
        gateway.answers.pop().unwrap_or_else(|| from_clickhouse(StatusCode::OK, ""))
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let engine = Arc::new(engine(format!("http://{}", listener.local_addr().unwrap()), None));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (TestWorker::start(scene.client(), engine, TestWorker::options("a", None)).await, gateway)
}

#[tokio::test]
async fn a_kill_ends_the_wait_for_an_answer_that_was_lost() {
    let scene = Scene::in_memory().await;
    let (worker, gateway) = worker_behind_gateway(&scene).await;
    let never_ends = axum::body::Body::from_stream(futures::stream::pending::<std::io::Result<String>>());
    gateway.lock().answers.push(never_ends.into_response());
    let name = scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await;
    eventually("it is sent", async || gateway.lock().answers.is_empty().then_some(())).await;
    scene.put(&name, &["kill"], b"").await;
    scene.put(&name, &["kill", "a:9000"], b"").await;
    assert_eq!(scene.code(&name, "a").await, 341);
    worker.stop().await;
}

#[tokio::test]
async fn only_clickhouse_can_say_success_and_only_a_refusal_is_sent_again() {
    let scene = Scene::in_memory().await;
    let (worker, gateway) = worker_behind_gateway(&scene).await;
    for (first_answer, code, times_sent) in [
        (from_clickhouse(StatusCode::UNAUTHORIZED, "Code: 192. There is no user"), 192, 1),
        (([("x-clickhouse-exception-code", "241")], "Memory limit").into_response(), 241, 1),
        (from_clickhouse(StatusCode::OK, "a row\nCode: 395, e.displayText() = late"), 395, 1),
        (from_clickhouse(StatusCode::REQUEST_TIMEOUT, "Code: 159. Timeout"), 159, 1),
        (from_clickhouse(StatusCode::INTERNAL_SERVER_ERROR, "Code: 999. Session expired"), 999, 1),
        (from_clickhouse(StatusCode::INTERNAL_SERVER_ERROR, "Code: 202. Too many queries"), 0, 2),
        ("<html>Please sign in</html>".into_response(), 341, 1),
        (StatusCode::REQUEST_TIMEOUT.into_response(), 341, 1),
        (StatusCode::SERVICE_UNAVAILABLE.into_response(), 341, 1),
        (StatusCode::GATEWAY_TIMEOUT.into_response(), 341, 1),
        (StatusCode::TOO_MANY_REQUESTS.into_response(), 0, 2),
    ] {
        let status = first_answer.status();
        *gateway.lock() = Gateway { answers: vec![first_answer], ..Gateway::default() };
        let mut entry = Scene::entry("DROP USER u ON CLUSTER one", &["a"]);
        entry.settings = Some(b"run_query_in_background = 1, send_progress_in_http_headers = 1".to_vec());
        let marked = scene.code(&scene.submit_bytes(&entry.to_bytes()).await, "a").await;
        let sent = gateway.lock().statements.clone();
        assert_eq!((marked, sent.len()), (code, times_sent), "{status}");
        for name in ["run_query_in_background", "send_progress_in_http_headers"] {
            assert!(sent[0].contains(&format!("{name}=0")) && !sent[0].contains(&format!("{name}=1")), "{sent:?}");
        }
    }
    worker.stop().await;
}

#[tokio::test]
async fn a_worker_is_not_active_while_its_server_cannot_be_used() {
    let scene = Scene::in_memory().await;
    let (worker, gateway) = worker_behind_gateway(&scene).await;
    for outage in [
        (StatusCode::FORBIDDEN, "Code: 516. Authentication failed"),
        (StatusCode::OK, "<html>Please sign in</html>"),
        (StatusCode::BAD_GATEWAY, ""),
    ] {
        *gateway.lock() = Gateway { outage: Some(outage), ..Gateway::default() };
        let entry = scene.submit("DROP USER u ON CLUSTER one", &["a"]).await;
        eventually("it keeps trying", async || (gateway.lock().refused > 3).then_some(())).await;
        let active = scene.session.get(&scene.paths.under(&entry, &["active"])).await.unwrap().unwrap();
        assert_eq!(active.stat.cversion, 0, "{outage:?}");
        gateway.lock().outage = None;
        assert_eq!(scene.code(&entry, "a").await, 0);
    }
    worker.stop().await;
}
