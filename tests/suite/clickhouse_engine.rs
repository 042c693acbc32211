//! The ClickHouse engine over HTTPS, and on answers that the old test server never gives.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use ddlq_executor::{ClickHouseConfig, ClickHouseEngine};
use ddlq_tests::{Certificates, ClickHouseCluster, Scene, TestWorker, eventually};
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

#[tokio::test]
async fn a_refused_login_waits_and_no_failure_passes_for_success() {
    static LOGIN_WORKS: AtomicBool = AtomicBool::new(false);
    let answer = async |sql: String| match () {
        () if !LOGIN_WORKS.swap(true, SeqCst) => {
            (StatusCode::FORBIDDEN, "Code: 516. Authentication failed").into_response()
        }
        () if sql.contains("nobody") => (StatusCode::UNAUTHORIZED, "Code: 192. There is no user").into_response(),
        () if sql.contains("late") => {
            ([("x-clickhouse-exception-code", "241")], "Code: 241. Memory limit").into_response()
        }
        () if sql.contains("lost") => StatusCode::GATEWAY_TIMEOUT.into_response(),
        () => "1\n".into_response(),
    };
    let (listener, scene) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Scene::in_memory().await);
    let engine = Arc::new(engine(format!("http://{}", listener.local_addr().unwrap()), None));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    let worker = TestWorker::start(scene.client(), engine, TestWorker::options("a", None)).await;
    for (user, code) in [("first", 0), ("nobody", 192), ("late", 241), ("lost", 341)] {
        assert_eq!(
            scene.code(&scene.submit(&format!("DROP USER {user} ON CLUSTER one"), &["a"]).await, "a").await,
            code
        );
    }
    worker.stop().await;
}
