//! A queue written by hand, and ways to read it.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use ddlq_protocol::Outcome;
use ddlq_queue::Queue;
use ddlq_store::ZooKeeperStore;

#[path = "../../crates/ddlq-queue/src/testing/scene.rs"]
mod znodes;

pub use znodes::Scene;

impl Scene {
    pub async fn on_zookeeper(address: &str) -> Self {
        Self::on(Arc::new(ZooKeeperStore::at(address).unwrap())).await
    }

    pub fn queue(&self) -> Queue {
        Queue::new(Arc::clone(&self.store))
    }

    /// The queue of a scene in memory, through a session of its own.
    pub fn client(&self) -> Queue {
        Queue::new(Arc::new(self.memory.as_ref().unwrap().new_client()))
    }

    /// Waits for a host's mark, and returns its code.
    pub async fn code(&self, entry: &str, host: &str) -> i32 {
        let path = self.paths.under(entry, &["finished", &Self::id(host)]);
        Outcome::parse(&crate::eventually(&path, async || self.session.get(&path).await.unwrap()).await.data)
            .unwrap()
            .code
    }

    /// A plain context with the tables on `queue`.
    pub fn context(queue: Queue) -> SessionContext {
        let context = SessionContext::new();
        ddlq_tables::register(&context, queue, ddlq_tables::Options::default()).unwrap();
        context
    }

    /// The result of stock DataFusion SQL, with `|` between values.
    pub async fn try_rows(context: &SessionContext, sql: &str) -> datafusion::common::Result<Vec<String>> {
        Ok(Self::lines(&context.sql(sql).await?.collect().await?))
    }

    pub async fn rows(context: &SessionContext, sql: &str) -> Vec<String> {
        Self::try_rows(context, sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub fn lines(batches: &[datafusion::arrow::array::RecordBatch]) -> Vec<String> {
        let mut lines = Vec::new();
        for batch in batches {
            let columns: Vec<_> =
                batch.columns().iter().map(|column| ddlq_sql::Value::of_array(column).unwrap()).collect();
            lines.extend(
                (0..batch.num_rows())
                    .map(|row| columns.iter().map(|column| column[row].to_string()).collect::<Vec<_>>().join("|")),
            );
        }
        lines
    }
}
