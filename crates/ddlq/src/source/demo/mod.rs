//! `--demo`: four hosts in memory, with a day of history. Three run real workers, one of them stuck on a POPULATE;
//! the fourth is down.

pub mod drill;
mod past;
mod replication;
mod workers;

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use ddlq_executor::DataFusionEngine;
use ddlq_protocol::{Cluster, HostId, Topology};
use ddlq_store::{MemoryStore, Store};
use past::PastEntry;

// The drill has these three entries too.
const CREATE_SHOP: PastEntry =
    PastEntry { minutes_ago: 1500, statement: "CREATE DATABASE shop ON CLUSTER main", results: "++++" };
const CREATE_ORDERS: PastEntry = PastEntry {
    minutes_ago: 1499,
    statement: "CREATE TABLE shop.orders ON CLUSTER main (id UInt64, day Date, total Float64) ENGINE = MergeTree ORDER BY id",
    results: "++++",
};
const STUCK_POPULATE: PastEntry = PastEntry {
    minutes_ago: 42,
    statement: "CREATE MATERIALIZED VIEW shop.daily ON CLUSTER main ENGINE = SummingMergeTree ORDER BY day POPULATE AS \
     SELECT day, sum(total) AS total FROM shop.orders GROUP BY day",
    results: "++>+",
};

const HISTORY: &[PastEntry] = &[
    CREATE_SHOP,
    CREATE_ORDERS,
    PastEntry {
        minutes_ago: 600,
        statement: "CREATE USER reports ON CLUSTER main IDENTIFIED BY 'demo-password'",
        results: "++++",
    },
    PastEntry {
        minutes_ago: 95,
        statement: "ALTER TABLE shop.orders ON CLUSTER main (ADD COLUMN coupon String)",
        results: "+x++",
    },
    STUCK_POPULATE,
    PastEntry {
        minutes_ago: 30,
        statement: "ALTER TABLE shop.orders ON CLUSTER main (ADD COLUMN channel String)",
        results: "++.+",
    },
    PastEntry {
        minutes_ago: 12,
        statement: "CREATE TABLE shop.refunds ON CLUSTER main (id UInt64, day Date) ENGINE = MergeTree ORDER BY id",
        results: "++..",
    },
    PastEntry { minutes_ago: 5, statement: "GRANT ON CLUSTER main SELECT ON shop.* TO reports", results: "++.." },
];

fn hosts() -> [HostId; 4] {
    [1, 2, 3, 4].map(|number| HostId::new(format!("ch-{number}"), 9000))
}

pub fn topology() -> Topology {
    let hosts = hosts();
    let (first_shard, second_shard) = hosts.split_at(2);
    let mut topology = Topology::default();
    topology.clusters.insert("main".into(), Cluster::of([first_shard.to_vec(), second_shard.to_vec()]));
    topology.clusters.insert("pair".into(), Cluster::of([first_shard.to_vec()]));
    topology
}

/// Writes the history, and starts the workers. They run until the process ends.
pub async fn start() -> Result<Arc<dyn Store>> {
    let store = MemoryStore::new();
    let now = SystemTime::now();
    past::write(&store, HISTORY, now).await?;
    replication::write(&store, now).await?;
    for host in &hosts()[..3] {
        let config = SessionConfig::new().with_default_catalog_and_schema("datafusion", "shop");
        let engine = DataFusionEngine::new(SessionContext::new_with_config(config));
        workers::start(&store, host, Box::new(engine)).await?;
    }
    Ok(Arc::new(store))
}
