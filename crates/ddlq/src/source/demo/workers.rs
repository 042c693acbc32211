//! The demo's workers. They are real ones, except that a POPULATE runs until it is killed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ddlq_executor::{CancellationToken, Catalog, Engine, Executed, Task, Unavailable, Worker, WorkerOptions};
use ddlq_protocol::{HostId, Outcome, Statement, codes};
use ddlq_queue::{EntryState, Queue};
use ddlq_store::MemoryStore;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::topology;

/// How long a worker gets to catch up. It needs milliseconds, unless an entry is one that no worker can finish.
const PATIENCE: Duration = Duration::from_secs(10);

/// Starts the worker of `host`, and returns once it has done all that it can.
pub(super) async fn start(store: &MemoryStore, host: &HostId, engine: Box<dyn Engine>) -> Result<()> {
    let queue = Queue::new(Arc::new(store.new_client()));
    // The store's clock stays in the past until a stuck worker has marked its start.
    let waiting = waiting_for(&queue, host).await?;
    let populate = waiting.iter().find(|entry| is_populate(&entry.submission.query));
    store.set_time(populate.map(|entry| entry.submission.created_at().as_millis()));

    let is_stuck = CancellationToken::new();
    let engine = SlowToPopulate { inner: engine, is_stuck: is_stuck.clone() };
    let mut options = WorkerOptions::new(host.clone(), topology(), None);
    options.retention = None;
    let worker = Worker::open(queue.clone(), Arc::new(engine), options).await?;
    // Its log would land in the middle of the command's results.
    tokio::spawn(worker.run(CancellationToken::new()).with_subscriber(NoSubscriber::new()));

    let caught_up = tokio::time::timeout(PATIENCE, catch_up(&queue, host));
    if let Some(Ok(result)) = is_stuck.run_until_cancelled(caught_up).await {
        result?;
    }
    store.set_time(None);
    Ok(())
}

async fn catch_up(queue: &Queue, host: &HostId) -> Result<()> {
    let marker = queue.paths().liveness_marker(&host.encode());
    while !queue.store().session().await?.has(&marker).await? || !waiting_for(queue, host).await?.is_empty() {
        tokio::task::yield_now().await;
    }
    Ok(())
}

async fn waiting_for(queue: &Queue, host: &HostId) -> Result<Vec<Arc<EntryState>>> {
    let reading = queue.read_all().await?;
    let Some(view) = reading.hosts.iter().find(|view| view.host.is(host)) else { return Ok(Vec::new()) };
    Ok(view.waiting.iter().map(|&index| Arc::clone(&reading.entries[index])).collect())
}

fn is_populate(statement: &str) -> bool {
    Statement::new(statement).has_words(&["POPULATE"])
}

struct SlowToPopulate {
    inner: Box<dyn Engine>,
    is_stuck: CancellationToken,
}

#[async_trait::async_trait]
impl Engine for SlowToPopulate {
    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        if !is_populate(&task.statement) {
            return self.inner.execute(task).await;
        }
        self.is_stuck.cancel();
        task.cancelled.cancelled().await;
        Ok(Outcome::failure(codes::QUERY_WAS_CANCELLED, "Query was cancelled.").into())
    }

    async fn restore(&self, catalog: &Catalog) {
        self.inner.restore(catalog).await;
    }
}
