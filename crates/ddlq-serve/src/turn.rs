//! What a query does in its turn.

use std::time::Instant;

use datafusion::arrow::error::ArrowError;
use ddlq_sql::{Budget, ClickHouseSql, Query};
use futures::TryStreamExt;

use crate::error::QueryError;
use crate::result::{QueryResult, ResultShape, batch_bytes, compacted};
use crate::service::QueryService;

/// One query's turn. See [`QueryService::with_turn`].
#[derive(Debug)]
pub struct Turn {
    service: QueryService,
    sql: ClickHouseSql,
    pub(crate) budget: Budget,
}

impl Turn {
    pub(crate) fn new(service: QueryService, budget: Budget) -> Self {
        Self { sql: service.sql().within(budget.clone()), service, budget }
    }

    /// The service that it is a turn of.
    pub fn service(&self) -> &QueryService {
        &self.service
    }

    /// The SQL to plan with. Its queries keep within the limits, and stop when the turn is abandoned.
    pub fn sql(&self) -> &ClickHouseSql {
        &self.sql
    }

    /// Runs a query to its end, so that nothing is sent of one that fails. Grafana shows an error in mid-stream as an
    /// empty success.
    pub async fn collect(&self, query: Query, shape: &impl ResultShape) -> Result<QueryResult, QueryError> {
        let internal = |error: ArrowError| QueryError::Internal(error.to_string());
        let limits = self.service.limits();
        let started = Instant::now();
        let gaps = query.gaps();
        let mut result = QueryResult {
            schema: shape.schema(query.schema()),
            batches: Vec::new(),
            format: query.format().map(String::from),
            notes: query.notices().iter().map(ToString::to_string).collect(),
            reservation: self.service.empty_reservation(),
        };
        let mut rows = 0;
        let mut bytes = 0;
        let mut batches = query.execute().await?;
        while let Some(batch) = batches.try_next().await? {
            let _room = self.budget.hold_for_converting(&batch).map_err(ddlq_sql::Error::from)?;
            let batch = shape.batch(batch, &result.schema).and_then(compacted).map_err(internal)?;
            rows += batch.num_rows();
            bytes += batch_bytes(&batch);
            if rows > limits.result_rows || bytes > limits.result_bytes {
                return Err(QueryError::ResultTooLarge(limits));
            }
            if batch.num_rows() > 0 {
                result.reservation.grow(batch.get_array_memory_size())?;
                result.batches.push(batch);
            }
            // A query that never waits for the store would otherwise not notice that it was abandoned.
            tokio::task::yield_now().await;
        }
        for message in gaps.take_messages() {
            // Not every client shows notes.
            tracing::warn!("{message}");
            result.notes.push(self.service.reworded(message));
        }
        tracing::debug!(rows, elapsed = ?started.elapsed(), "query finished");
        Ok(result)
    }
}
