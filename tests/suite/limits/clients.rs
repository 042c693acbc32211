//! Clients that are slow, silent or many.

use std::process::Command;

use ddlq_protocol::codes;
use ddlq_tests::{Scene, Served, binary, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// About 11 MiB, which is more than the sockets' buffers take.
const LARGE: &str = "WITH concat(query, query, query, query) AS s, concat(s, s, s, s, s, s, s, s) AS t, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10] AS l \
    SELECT t, arrayJoin(l), arrayJoin(arrayMap(x -> x, l)) FROM distributed_ddl_queue, (SELECT 1 UNION ALL SELECT 2)";

async fn connect(port: u16, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    // The server may have closed it already.
    let _ = stream.write_all(text.as_bytes()).await;
    stream
}

fn post(sql: &str) -> String {
    format!("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{sql}", sql.len())
}

async fn answers_on_every_port(server: &Served) {
    assert_eq!(server.rows("SELECT 1").await, ["1"]);
    assert_eq!(Scene::lines(&server.over_flight("SELECT 1").await.unwrap()), ["1"]);
    assert!(server.metrics().await.contains("ddlq_up"));
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_connections_without_the_token_shut_no_one_out() {
    let mut command = Command::new("prlimit");
    command.arg("--nofile=64").arg(binary("ddlq")).args(["serve", "--demo"]);
    let server = Served::launch(command, Some("token")).await;
    let mut silent = Vec::new();
    for port in [server.flight_port, server.http_port, server.metrics_port] {
        for _ in 0..60 {
            silent.push(connect(port, "").await);
        }
    }
    eventually("the server closes some", async || server.process.log().contains("ulimit -n").then_some(())).await;
    answers_on_every_port(&server).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_stalls_in_its_request_is_dropped() {
    let server = Served::start(&["--demo", "--query-timeout", "5"]).await;
    let request = post("SELECT 1");
    let stalled = [
        connect(server.http_port, "").await,
        connect(server.flight_port, "PRI * HTTP/2.0\r\n").await,
        connect(server.http_port, &request[..20]).await,
        connect(server.http_port, &request[..request.len() - 1]).await,
    ];
    answers_on_every_port(&server).await;
    for mut stream in stalled {
        let mut answer = Vec::new();
        let closed = tokio::time::timeout(std::time::Duration::from_secs(120), stream.read_to_end(&mut answer)).await;
        assert!(closed.is_ok() && !answer.starts_with(b"HTTP/1.1 200"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn unread_results_do_not_add_up() {
    let limits = ["--max-result-size", "24", "--max-concurrent-queries", "2", "--query-timeout", "300"];
    let server = Served::start(&[&["--demo"], &limits[..]].concat()).await;
    let refused = async {
        let mut unread = Vec::new();
        for _ in 0..20 {
            let mut stream = connect(server.http_port, &post(LARGE)).await;
            let mut status = [0; 12];
            stream.read_exact(&mut status).await.unwrap();
            if &status != b"HTTP/1.1 200" {
                return unread;
            }
            unread.push(stream);
        }
        panic!("every result was kept");
    };
    let unread = server.under_cap(server.resident_mebibytes() + 300, "unread results", refused).await;
    assert!(!unread.is_empty(), "{:?}", server.ask(LARGE).await);
    let answer = server.ask(LARGE).await;
    assert_eq!(answer.code, codes::TOO_MANY_SIMULTANEOUS_QUERIES, "{}", answer.text);
    answers_on_every_port(&server).await;
    drop(unread);
    eventually("their room is free", async || (server.ask(LARGE).await.code == 0).then_some(())).await;

    let mut streams = Vec::new();
    let refusal = loop {
        let mut client = server.flight_client();
        let ticket = client.execute(LARGE.into(), None).await.unwrap().endpoint.remove(0).ticket.unwrap();
        match client.do_get(ticket).await {
            Ok(stream) if streams.len() < 20 => streams.push(stream),
            Ok(_) => panic!("every result was kept"),
            Err(error) => break error.to_string(),
        }
    };
    assert!(refusal.contains("exhausted"), "{refusal}");
    answers_on_every_port(&server).await;
}
