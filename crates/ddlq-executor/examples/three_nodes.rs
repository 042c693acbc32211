//! Three DataFusion nodes that share their DDL: `cargo run -p ddlq-executor --features datafusion --example three_nodes`
//!
//! The queue is in memory here. Give each node a `ZooKeeperStore` and they can be on different machines.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use ddlq_executor::{CancellationToken, DataFusionEngine, Initiator, SubmitOptions, Worker, WorkerOptions};
use ddlq_protocol::{Cluster, HostId, Topology};
use ddlq_queue::Queue;
use ddlq_store::MemoryStore;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let hosts = [1, 2, 3].map(|number| HostId::new(format!("node-{number}"), 9000));
    let mut topology = Topology::default();
    topology.clusters.insert("all_nodes".into(), Cluster::of(hosts.clone().map(|host| vec![host])));
    let store = MemoryStore::new();
    let data = tempfile::tempdir()?;
    let stop = CancellationToken::new();

    let mut nodes = Vec::new();
    for host in hosts {
        let context = SessionContext::new();
        let options = WorkerOptions::new(host.clone(), topology.clone(), Some(data.path().join(&host.name)));
        let engine = Arc::new(DataFusionEngine::new(context.clone()));
        let worker = Worker::open(Queue::new(Arc::new(store.new_client())), engine, options).await?;
        nodes.push((host, context, tokio::spawn(worker.run(stop.clone()))));
    }

    let initiator = Initiator::new(Queue::new(Arc::new(store)), topology);
    for sql in
        ["CREATE DATABASE shop ON CLUSTER all_nodes", "CREATE VIEW shop.answer ON CLUSTER all_nodes AS SELECT 42 AS n"]
    {
        initiator.submit(sql, &SubmitOptions::default()).await?.finish().await?;
    }

    stop.cancel();
    for (host, context, worker) in nodes {
        println!("{host}");
        context.sql("SELECT n FROM shop.answer").await?.show().await?;
        worker.await??;
    }
    Ok(())
}
