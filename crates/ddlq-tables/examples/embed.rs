//! Lists unfinished work: `cargo run -p ddlq-tables --example embed -- HOST:PORT`

use std::sync::Arc;

use ddlq_tables::datafusion::prelude::SessionContext;
use ddlq_tables::{Options, Queue, ZooKeeperStore};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).ok_or("give ZooKeeper's HOST:PORT")?;
    let context = SessionContext::new();
    ddlq_tables::register(&context, Queue::new(Arc::new(ZooKeeperStore::at(&address)?)), Options::default())?;

    let sql = "SELECT entry, host, status FROM system.distributed_ddl_queue WHERE status != 'Finished'";
    Ok(context.sql(sql).await?.show().await?)
}
