//! Real servers, a fault-injecting proxy and a way to run the binary, for the tests and the benchmark.

mod cli;
mod clickhouse;
mod current;
mod dashboard;
mod heavy_queries;
mod process;
mod proxy;
mod scene;
mod served;
mod tables;
mod tls;
mod workers;
mod zookeeper;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use cli::{Output, Running, ask_clickhouse_engine, binary, command_of_build, ddlq, ddlq_command, python, rows};
pub use clickhouse::{ClickHouse, ClickHouseCluster};
pub use current::{CurrentCluster, fixture, save_fixture};
pub use dashboard::{Dashboard, Panel};
pub use heavy_queries::HeavyQueries;
pub use process::free_port;
pub use proxy::{Fault, Flavour, Proxy};
pub use scene::Scene;
pub use served::{Answer, Served};
pub use tables::{REPLICAS, TableWriter};
pub use tls::Certificates;
pub use workers::{RecordingEngine, Runs, TestWorker, topology};
pub use zookeeper::ZooKeeper;

/// A path relative to the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// The path of a file in `tests/data`.
pub fn data(name: &str) -> String {
    repository("tests/data").join(name).display().to_string()
}

/// Polls until `check` gives a value. The limit only keeps a broken test from hanging; `TEST_PATIENCE` sets it.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now()
        + Duration::from_secs(std::env::var("TEST_PATIENCE").map_or(120, |seconds| seconds.parse().unwrap()));
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}
