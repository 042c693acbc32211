//! From submitting a statement to its end on three idle workers.

use ddlq_tests::{ClickHouse, Running, ZooKeeper, ddlq, ddlq_command, free_port};

use crate::measure::repeated;
use crate::targets;

pub async fn run(zookeeper: &ZooKeeper) {
    const SQL: &str = "CREATE DATABASE IF NOT EXISTS bench ON CLUSTER trio";
    let (ports, directory) = ([(); 3].map(|()| free_port()), tempfile::tempdir().unwrap());
    let shards: String =
        ports.iter().map(|port| format!("<node><host>127.0.0.1</host><port>{port}</port></node>")).collect();
    let servers =
        ClickHouse::start_all(ports, &format!("<trio>{shards}</trio>"), zookeeper, &zookeeper.new_root().await).await;
    let theirs = repeated(41, async || drop(servers[0].sql(SQL).await)).await;
    // The same host ids, on a queue of their own.
    let source = ["--config", &servers[0].config(), "--zookeeper", &zookeeper.new_address().await];
    let _workers = ports.map(|port| {
        let mut command = ddlq_command(&["worker", "--engine", "datafusion", "--host", &format!("127.0.0.1:{port}")]);
        Running::start(command.args(source).arg("--data-dir").arg(directory.path().join(port.to_string())))
    });
    let ours = repeated(41, async || drop(ddlq(&[&["submit", SQL], &source[..]].concat()).success())).await;
    let measured = format!("{ours:.1} ms against {theirs:.1}");
    targets::print_heading();
    targets::row("Submit to finished", "Below ClickHouse 18.16's median", measured, ours < theirs);
}
