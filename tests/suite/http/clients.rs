//! ClickHouse's own clients, and what two that cannot be run here send on connecting.

use std::process::Command;

use ddlq_tests::{ClickHouseCluster, Output, Served, python, repository};

use super::{TOKEN, curl_command, piped, serve};

#[tokio::test(flavor = "multi_thread")]
async fn clickhouse_connect_and_the_engines_url_function() {
    let server = serve().await;
    let output = Output::of(python("http_clients.py").args([&server.http_port.to_string(), TOKEN]));
    assert_eq!(output.success(), "all passed\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_node_client() {
    let server = serve().await;
    let mut node = Command::new("node");
    node.arg(repository("tests/node/client.cjs")).args([&server.url(), TOKEN]);
    assert_eq!(Output::of(&mut node).success(), "all passed\n");
}

fn post(url: &str, body: &[u8]) -> Vec<u8> {
    piped(&mut curl_command(&[url, "--fail-with-body", "--data-binary", "@-"]), body)
}

fn length_and(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

/// Grafana's ClickHouse data source connects through clickhouse-go, which asks this in Native with a revision.
#[tokio::test(flavor = "multi_thread")]
async fn what_grafanas_clickhouse_data_source_sends_on_connecting() {
    let server = Served::start(&["--demo"]).await;
    let url =
        server.url() + "?default_format=Native&client_protocol_version=54460&max_execution_time=64&database=default";
    let block = post(&url, b"SELECT displayName(), version(), revision(), timezone()");
    let (block_info, four_columns_and_one_row) = ([1, 0, 2, 0xFF, 0xFF, 0xFF, 0xFF, 0], [4, 1]);
    let first_column = [length_and("displayName()"), length_and("String"), vec![0], length_and("ddlq")].concat();
    assert!(block.starts_with(&[&block_info[..], &four_columns_and_one_row, &first_column].concat()), "{block:?}");
    assert!(block.ends_with(&length_and("UTC")));
    let revision = [length_and("revision()"), length_and("UInt32")].concat();
    assert!(block.windows(revision.len()).any(|bytes| bytes == revision));

    // Its query builder then lists what there is.
    assert!(server.rows("SHOW DATABASES").await.contains(&"system".into()));
    assert!(server.rows("SHOW TABLES FROM \"system\"").await.contains(&"ddl_hosts".into()));
    let columns = server.rows("DESC TABLE \"system\".\"distributed_ddl_queue\"").await;
    assert!(columns[1].starts_with("entry_version|Nullable(UInt8)|"), "{columns:?}");
}

/// The JDBC driver wants ClickHouse's own compression. A real server must take our blocks too.
#[tokio::test(flavor = "multi_thread")]
async fn what_the_jdbc_driver_sends_on_connecting() {
    let (server, cluster) = (Served::start(&["--demo"]).await, ClickHouseCluster::start().await);
    let real = &cluster.servers[0].url;
    let hello = "SELECT currentUser() AS user, timezone() AS timezone, version() AS version LIMIT 1";
    let in_blocks =
        |sql: &str| post(&(server.url() + "?compress=1"), format!("SELECT '{sql}' FORMAT TabSeparatedRaw").as_bytes());

    let url = server.url() + "?compress=1&decompress=1&database=default&default_format=RowBinaryWithNamesAndTypes";
    let answer = post(&url, &in_blocks(hello));
    let names = ["user", "timezone", "version", "String"].map(length_and).concat();
    assert!(answer[16] == 0x82 && answer.windows(14).any(|bytes| bytes == &names[..14]), "{answer:?}");
    assert_eq!(post(&format!("{real}?decompress=1"), &in_blocks("SELECT 6 * 7")), b"42\n");
}
