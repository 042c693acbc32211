//! Workers inside the test process, on an engine that records what it is given.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ddlq_executor::{CancellationToken, Engine, Executed, Task, Unavailable, Worker, WorkerOptions};
use ddlq_protocol::{Cluster, HostId, Outcome, Topology};
use ddlq_queue::Queue;
use parking_lot::Mutex;
use tokio::task::JoinHandle;

/// Hosts `a`, `b` and `c` on port 9000: `all` has `a` and `b` as one shard, and `one` has only `a`.
pub fn topology() -> Topology {
    let host = |name| HostId::new(name, 9000);
    let clusters = [("all", vec![vec![host("a"), host("b")], vec![host("c")]]), ("one", vec![vec![host("a")]])];
    Topology {
        clusters: clusters.map(|(name, shards)| (name.into(), Cluster::of(shards))).into(),
        macros: [("cluster".into(), "one".into())].into(),
    }
}

/// Each run as its host and task, in order.
pub type Runs = Arc<Mutex<Vec<(String, Task)>>>;

/// Its tables are all replicated. A statement with `slow` in it runs until it is killed, and one with `bad` fails.
pub struct RecordingEngine {
    pub host: String,
    pub runs: Runs,
    pub pause: Duration,
}

#[async_trait::async_trait]
impl Engine for RecordingEngine {
    async fn prepare(&self, _: &Task) -> Result<bool, Unavailable> {
        Ok(true)
    }

    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        self.runs.lock().push((self.host.clone(), task.clone()));
        tokio::time::sleep(self.pause).await;
        if task.statement.contains(&format!("read_only_on_{}", self.host)) {
            return Ok(Outcome::failure(242, "the table is read-only").into());
        }
        if task.statement.contains("slow") {
            task.cancelled.cancelled().await;
            return Ok(Outcome::failure(394, "cancelled").into());
        }
        Ok(if task.statement.contains(".bad") { Outcome::failure(60, "no such table") } else { Outcome::SUCCESS }
            .into())
    }
}

pub struct TestWorker {
    stop: CancellationToken,
    pub task: JoinHandle<ddlq_executor::Result<()>>,
}

impl TestWorker {
    pub fn options(host: &str, data_dir: Option<&Path>) -> WorkerOptions {
        let mut options = WorkerOptions::new(HostId::new(host, 9000), topology(), data_dir.map(Path::to_path_buf));
        (options.retention, options.holder_grace, options.retry_delay) =
            (None, Duration::from_millis(300), Duration::from_millis(5));
        options
    }

    pub async fn recording(queue: Queue, host: &str, data_dir: Option<&Path>, runs: &Runs) -> Self {
        let engine = RecordingEngine { host: host.into(), runs: Arc::clone(runs), pause: Duration::ZERO };
        Self::start(queue, Arc::new(engine), Self::options(host, data_dir)).await
    }

    pub async fn start(queue: Queue, engine: Arc<dyn Engine>, options: WorkerOptions) -> Self {
        // A child process that another test is just starting holds a copy of the last worker's lock for an instant.
        let worker = crate::eventually("the data directory is free", async || {
            match Worker::open(queue.clone(), Arc::clone(&engine), options.clone()).await {
                Err(error) if error.to_string().contains("in use") => None,
                other => Some(other.unwrap()),
            }
        });
        let stop = CancellationToken::new();
        Self { task: tokio::spawn(worker.await.run(stop.clone())), stop }
    }

    pub async fn stop(self) {
        self.stop.cancel();
        self.task.await.unwrap().unwrap();
    }

    /// Ends it wherever it is, as kill -9 would.
    pub async fn crash(self) {
        self.task.abort();
        if let Ok(result) = self.task.await {
            result.unwrap();
        }
    }
}
