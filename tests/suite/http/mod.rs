//! ClickHouse's HTTP interface, as curl sees it.

mod clients;
mod formats;

use std::io::Write;
use std::process::{Command, Stdio};

use ddlq_tests::{Certificates, Output, Served, data, ddlq};

const TOKEN: &str = "test-token";

async fn serve() -> Served {
    Served::with_token(&["--snapshot", &data("stuck-populate.jsonl")], TOKEN).await
}

fn curl_command(arguments: &[&str]) -> Command {
    let mut command = Command::new("curl");
    command.args(["--silent", "--show-error", "--noproxy", "*"]).args(arguments);
    command
}

/// The status line, the headers and the body.
fn curl(arguments: &[&str]) -> String {
    Output::of(curl_command(arguments).arg("--include")).success()
}

fn body(response: &str) -> &str {
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response.split_once("\r\n\r\n").unwrap().1
}

#[track_caller]
fn assert_fails(response: &str, status: u16, code: i32) {
    let parts = [
        format!("HTTP/1.1 {status}"),
        format!("x-clickhouse-exception-code: {code}\r"),
        format!("Code: {code}. DB::Exception"),
    ];
    assert!(parts.iter().all(|part| response.contains(part)), "wanted {status} and {code}: {response}");
}

fn piped(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}");
    output.stdout
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_comes_in_the_address_the_body_or_both() {
    let server = Served::start(&["--demo"]).await;
    let at = |rest: &str| server.url() + rest;
    assert_eq!(body(&curl(&[&at("ping")])), "Ok.\n");
    assert_eq!(body(&curl(&[&at("")])), "Ok.\n");
    assert_eq!(body(&curl(&[&at("?query=SELECT+1")])), "1\n");
    assert_eq!(body(&curl(&[&at("?query=SELECT"), "-d", "2;"])), "2\n");
    assert_eq!(body(&curl(&[&at("?default_format=JSONEachRow"), "-d", "SELECT 3 AS n"])), "{\"n\":3}\n");
    assert_eq!(body(&curl(&[&at("?default_format=JSON"), "-d", "SELECT 'a' FORMAT CSV"])), "\"a\"\n");
    let harmless = "?max_execution_time=9&session_id=s&wait_end_of_query=1&readonly=1&database=information_schema";
    assert_eq!(
        body(&curl(&[&at(harmless), "-d", "SELECT currentDatabase() FROM tables LIMIT 1"])),
        "information_schema\n"
    );

    let typed = "SELECT {s:String}, {n:UInt8} + 1, {l:Array(String)}, {t:DateTime}, {z:Nullable(Int8)} FROM {table:Identifier} LIMIT 1";
    let values =
        "?param_s=%27;--&param_n=2&param_l=%5B%27a%27%5D&param_t=2026-01-02+03:04:05&param_z=%5CN&param_table=errors";
    assert_eq!(body(&curl(&[&at(values), "-d", typed])), "\\';--\t3\t['a']\t2026-01-02 03:04:05\t\\N\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_have_clickhouses_code_and_status() {
    let server = Served::start(&["--demo", "--max-result-rows", "2"]).await;
    for (parameters, sql, status, code) in [
        ("", "SELEC 1", 400, 62),
        ("", "SELECT * FROM nothing", 404, 60),
        ("", "SELECT nothing", 404, 47),
        ("", "SELECT nothing()", 404, 46),
        ("", "SELECT 1 FORMAT Nothing", 404, 73),
        ("?database=nothing", "SELECT 1", 404, 81),
        ("?nothing=1", "SELECT 1", 404, 115),
        ("", "SELECT {n:UInt8}", 500, 456),
        ("?param_n=x", "SELECT {n:UInt8}", 500, 457),
        ("", "DROP TABLE errors", 500, 164),
        ("", r#"INSERT INTO errors FORMAT JSONEachRow {"a":1}"#, 500, 164),
        ("", "SELECT * FROM ddl_entries", 500, 396),
    ] {
        assert_fails(&curl(&[&(server.url() + parameters), "-d", sql]), status, code);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_is_the_password_in_any_of_three_ways() {
    ddlq(&["serve", "--demo", "--listen", "127.0.0.1:0", "--http-listen", "0.0.0.0:0"]).fails_with(&["no token"]);
    let mut server = serve().await;
    let url = server.url() + "?query=SELECT+1";
    let ways = |password: &str| {
        [
            curl(&[&url, "--user", &format!("anyone:{password}")]),
            curl(&[&url, "-H", "X-ClickHouse-User: anyone", "-H", &format!("X-ClickHouse-Key: {password}")]),
            curl(&[&format!("{url}&user=anyone&password={password}")]),
        ]
    };
    for (right, wrong) in ways(TOKEN).iter().zip(ways("wrong")) {
        assert_eq!(body(right), "1\n");
        assert_fails(&wrong, 403, 516);
    }
    assert_fails(&curl(&[&url]), 401, 194);
    assert_eq!(body(&curl(&[&(server.url() + "ping")])), "Ok.\n");
    assert_eq!(server.process.terminate().await, Some(0));
    assert!(!server.process.log().contains(TOKEN));
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_holds_for_http_too() {
    let certificates = Certificates::generate();
    let [certificate, key, authority] = ["cert.pem", "key.pem", "ca.pem"].map(|name| certificates.path(name));
    let server = Served::start(&["--demo", "--tls-cert", &certificate, "--tls-key", &key]).await;
    let url = format!("https://localhost:{}/?query=SELECT+1", server.http_port);
    assert_eq!(body(&curl(&[&url, "--cacert", &authority])), "1\n");
    assert_ne!(Output::of(&mut curl_command(&[&server.url()])).code, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_web_page_cannot_read_a_server_without_a_token() {
    let server = Served::start(&["--demo"]).await;
    let url = server.url() + "?add_http_cors_header=1&query=SELECT+1";
    let origin = "Origin: https://example.com";
    let responses = [
        curl(&[&url, "-H", "Host: rebound.example.com"]),
        curl(&[&url, "-H", origin]),
        curl(&[&url, "-H", origin, "-X", "OPTIONS", "-H", "Access-Control-Request-Method: POST"]),
    ];
    for response in responses {
        assert_fails(&response, 403, 497);
        assert!(!response.contains("access-control"), "{response}");
    }
    assert!(curl(&[&url]).contains("cross-origin-resource-policy: same-origin"));
}

#[tokio::test(flavor = "multi_thread")]
async fn requests_and_results_may_be_compressed() {
    let server = Served::start(&["--demo"]).await;
    for encoding in ["gzip", "deflate", "zstd"] {
        let url = server.url() + "?enable_http_compression=1&query=SELECT+1";
        let response = curl(&[&url, "--compressed", "-H", &format!("Accept-Encoding: {encoding}")]);
        assert!(body(&response) == "1\n" && response.contains(&format!("content-encoding: {encoding}")), "{response}");
    }
    let post_gzip = |sql: &[u8]| {
        let mut post =
            curl_command(&[&server.url(), "--include", "-H", "Content-Encoding: gzip", "--data-binary", "@-"]);
        String::from_utf8(piped(&mut post, &piped(&mut Command::new("gzip"), sql))).unwrap()
    };
    assert_eq!(body(&post_gzip(b"SELECT 2")), "2\n");
    assert_fails(&post_gzip(&vec![b' '; 10 << 20]), 413, 229);
}

#[tokio::test(flavor = "multi_thread")]
async fn notes_reach_both_kinds_of_client() {
    let server = Served::start(&["--demo"]).await;
    let sql = "SELECT 1 EXCEPT SELECT 2";
    let in_shell = ddlq(&["query", "--demo", sql]).stderr;
    let note = in_shell.trim().trim_start_matches("note: ");
    assert!(
        note.contains("EXCEPT") && curl(&[&server.url(), "-d", sql]).contains(&format!("x-ddlq-note: {note}")),
        "{note}"
    );

    let mut client = server.flight_client();
    let ticket = client.execute(sql.into(), None).await.unwrap().endpoint.remove(0).ticket.unwrap();
    assert_eq!(client.do_get(ticket).await.unwrap().headers().get("x-ddlq-note").unwrap(), note);
}
