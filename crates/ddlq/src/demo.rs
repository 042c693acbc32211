//! `--demo`: four hosts in memory, with a day of history. Three run real workers, one of them stuck on a POPULATE;
//! the fourth is down.

use std::sync::Arc;

use anyhow::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use ddlq_executor::{
    CancellationToken, Catalog, DataFusionEngine, Engine, Executed, Task, Unavailable, Worker, WorkerOptions,
};
use ddlq_protocol::{Cluster, Entry, HostId, Outcome, QueuePaths, Statement, Topology, Tracing, codes};
use ddlq_queue::Queue;
use ddlq_store::{CreateMode, MemoryStore, Store};

/// Minutes ago, the statement, and what each host did: `+` finished, `x` failed, `>` is running it, `.` nothing.
const HISTORY: &[(i64, &str, &str)] = &[
    (1500, "CREATE DATABASE shop ON CLUSTER main", "++++"),
    (
        1499,
        "CREATE TABLE shop.orders ON CLUSTER main (id UInt64, day Date, total Float64) ENGINE = MergeTree ORDER BY id",
        "++++",
    ),
    (600, "CREATE USER reports ON CLUSTER main IDENTIFIED BY 'demo-password'", "++++"),
    (95, "ALTER TABLE shop.orders ON CLUSTER main (ADD COLUMN coupon String)", "+x++"),
    (
        42,
        "CREATE MATERIALIZED VIEW shop.daily ON CLUSTER main ENGINE = SummingMergeTree ORDER BY day POPULATE AS \
         SELECT day, sum(total) AS total FROM shop.orders GROUP BY day",
        "++>+",
    ),
    (30, "ALTER TABLE shop.orders ON CLUSTER main (ADD COLUMN channel String)", "++.+"),
    (12, "CREATE TABLE shop.refunds ON CLUSTER main (id UInt64, day Date) ENGINE = MergeTree ORDER BY id", "++.."),
    (5, "GRANT ON CLUSTER main SELECT ON shop.* TO reports", "++.."),
];
const FAILURE: &str =
    "Code: 15. DB::Exception: Cannot add column coupon: column with this name already exists. (DUPLICATE_COLUMN)";

pub struct Demo {
    pub topology: Topology,
    store: Arc<MemoryStore>,
}

impl Demo {
    pub async fn start() -> Result<Self> {
        let hosts = [1, 2, 3, 4].map(|number| HostId::new(format!("ch-{number}"), 9000));
        let clusters = [("main", vec![hosts[..2].to_vec(), hosts[2..].to_vec()]), ("pair", vec![hosts[..2].to_vec()])];
        let topology = Topology {
            clusters: clusters.map(|(name, shards)| (name.into(), Cluster::of(shards))).into(),
            ..Topology::default()
        };
        let store = Arc::new(MemoryStore::new());
        write_history(&store, &hosts).await?;
        let blocker = HISTORY.iter().position(|(.., results)| results.contains('>')).unwrap_or_default();
        // The tree's clock stays in the past until the stuck worker has marked its start.
        store.set_time(Some(chrono::Utc::now().timestamp_millis() - HISTORY[blocker].0 * 60_000));
        let is_stuck = CancellationToken::new();
        for host in &hosts[..3] {
            let context = SessionContext::new_with_config(
                SessionConfig::new().with_default_catalog_and_schema("datafusion", "shop"),
            );
            let engine = Arc::new(SlowToPopulate { inner: DataFusionEngine::new(context), is_stuck: is_stuck.clone() });
            let mut options = WorkerOptions::new(host.clone(), topology.clone(), None);
            options.retention = None;
            let client = Arc::new(store.new_client());
            let worker = Worker::open(Queue::new(client.clone()), engine, options).await?;
            tokio::spawn(worker.run(CancellationToken::new()));
            let marker = QueuePaths::default().liveness_marker(&host.encode());
            while client.session().await?.get(&marker).await?.is_none() {}
        }
        is_stuck.cancelled().await;
        store.set_time(None);
        Ok(Self { topology, store })
    }

    pub fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }
}

/// A POPULATE runs until it is killed. All else is the DataFusion engine's.
struct SlowToPopulate {
    inner: DataFusionEngine,
    is_stuck: CancellationToken,
}

#[async_trait::async_trait]
impl Engine for SlowToPopulate {
    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        if !Statement::new(&task.statement).has_words(&["POPULATE"]) {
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

async fn write_history(store: &MemoryStore, hosts: &[HostId]) -> Result<()> {
    let (paths, session, now) = (QueuePaths::default(), store.session().await?, chrono::Utc::now().timestamp_millis());
    store.set_time(Some(now - 90 * 86_400_000));
    session.create_path(paths.queue()).await?;
    for host in hosts {
        session.create_path(&paths.registration(&host.encode())).await?;
    }
    for (number, (minutes_ago, statement, results)) in HISTORY.iter().enumerate() {
        let created = now - minutes_ago * 60_000;
        store.set_time(Some(created));
        let entry = Entry {
            version: 5,
            query: statement.as_bytes().into(),
            hosts: hosts.iter().map(HostId::encode).collect(),
            initiator: hosts[0].encode(),
            settings: Some(format!("log_comment = 'migration-{}'", number + 1).into()),
            tracing: Some(Tracing::default()),
            initial_query_id: format!("demo-{}", number + 1).into(),
            ..Entry::default()
        };
        let name = session
            .create(&paths.entry(ddlq_protocol::ENTRY_PREFIX), &entry.to_bytes(), CreateMode::Sequential)
            .await?;
        for directory in ["active", "finished"] {
            session.create_path(&paths.under(&name, &[directory])).await?;
        }
        for ((host, result), order) in hosts.iter().zip(results.chars()).zip(1..) {
            store.set_time(Some(
                created + order * if statement.contains("POPULATE") && result == '+' { 20_000 } else { 90 },
            ));
            let outcome = match result {
                '+' => Outcome::SUCCESS,
                'x' => Outcome::failure(15, FAILURE),
                _ => continue,
            };
            session.create_if_missing(&paths.under(&name, &["finished", &host.encode()]), &outcome.to_bytes()).await?;
        }
    }
    Ok(())
}
