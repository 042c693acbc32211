//! Runs queries within the limits, away from the threads that serve the network.

use std::sync::Arc;
use std::time::Instant;

use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::prelude::SessionContext;
use ddlq_sql::{ClickHouseSql, Query};
use futures::TryStreamExt;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::error::{QueryError, ServeError};
use crate::options::{Limits, Options};
use crate::result::{QueryResult, Reservation, ResultShape, Unchanged, batch_bytes};
use crate::sandbox::sandboxed;

const WAITING_PER_RUNNING: usize = 32;
const MAX_CONCURRENT_QUERIES: usize = 1 << 16;

/// Runs ClickHouse's SQL for clients that are not trusted with the machine. Clones share their limits, so servers of
/// several protocols can stand on one.
#[derive(Clone, Debug)]
pub struct QueryService {
    sql: ClickHouseSql,
    limits: Limits,
    reword_error: Option<fn(String) -> String>,
    /// A permit for each query that runs or waits.
    admitted: Arc<Semaphore>,
    running: Arc<Semaphore>,
    /// Apart from the queries' own memory, so that a large result does not fail another's sort.
    result_memory: Arc<dyn MemoryPool>,
}

/// One query's turn. See [`QueryService::with_turn`].
#[derive(Debug)]
pub struct Turn(QueryService);

impl QueryService {
    /// A service for the tables of `context`, those added later included. The context itself is not changed.
    ///
    /// It checks no token and knows no TLS. Whatever accepts the connections does that, with a [`Token`](crate::Token).
    pub fn new(context: &SessionContext, options: &Options) -> Result<Self, ServeError> {
        let limits = options.limits;
        let context = sandboxed(context, limits.memory_bytes).map_err(|error| ServeError::Setup(error.to_string()))?;
        let turns = limits.concurrent_queries.clamp(1, MAX_CONCURRENT_QUERIES);
        Ok(Self {
            sql: ClickHouseSql::new(&context, options.sql.clone()),
            limits,
            reword_error: options.reword_error,
            admitted: Arc::new(Semaphore::new(turns * (1 + WAITING_PER_RUNNING))),
            running: Arc::new(Semaphore::new(turns)),
            result_memory: Arc::new(GreedyMemoryPool::new(limits.result_bytes.saturating_mul(turns))),
        })
    }

    /// The SQL that it runs, for listing its tables. A query that is planned with this directly has no limits.
    pub fn sql(&self) -> &ClickHouseSql {
        &self.sql
    }

    /// Its limits.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// What to tell a client of `error`. See [`Options::reword_error`].
    pub fn message(&self, error: &QueryError) -> String {
        match self.reword_error {
            Some(reword) => reword(error.to_string()),
            None => error.to_string(),
        }
    }

    /// Runs one statement to its end. Dropping the future cancels it.
    pub async fn run(&self, statement: String) -> Result<QueryResult, QueryError> {
        self.with_turn(|turn| async move { turn.collect(turn.sql().plan(&statement).await?, &Unchanged).await }).await?
    }

    /// Waits for a turn, and does `work` in it. Waiting and working together must end within the timeout.
    pub async fn with_turn<T, F>(&self, work: impl FnOnce(Turn) -> F + Send + 'static) -> Result<T, QueryError>
    where
        T: Send + 'static,
        F: Future<Output = T>,
    {
        let attempt = async {
            let _place_in_line = self.admitted.try_acquire().map_err(|_| QueryError::TooManyWaiting)?;
            let permit = Arc::clone(&self.running).acquire_owned().await;
            let turn = Turn(self.clone());
            let runtime = tokio::runtime::Handle::current();
            let abandoned = CancellationToken::new();
            let _abandon_when_dropped = abandoned.clone().drop_guard();
            // Planning cannot be interrupted, so it has a thread of its own and keeps its turn until it really ends.
            let thread = tokio::task::spawn_blocking(move || {
                let _permit = permit;
                runtime.block_on(abandoned.run_until_cancelled(work(turn)))
            });
            thread.await.ok().flatten().ok_or_else(|| QueryError::Internal("the query ended abnormally".into()))
        };
        let timeout = self.limits.query_timeout;
        tokio::time::timeout(timeout, attempt).await.unwrap_or(Err(QueryError::TimedOut(timeout)))
    }
}

impl Turn {
    /// The service that it is a turn of.
    pub fn service(&self) -> &QueryService {
        &self.0
    }

    /// The SQL to plan with.
    pub fn sql(&self) -> &ClickHouseSql {
        self.0.sql()
    }

    /// Runs a query to its end, so that nothing is sent of one that fails. Grafana shows an error in mid-stream as an
    /// empty success.
    pub async fn collect(&self, query: Query, shape: &impl ResultShape) -> Result<QueryResult, QueryError> {
        let Self(QueryService { limits, result_memory, .. }) = self;
        let started = Instant::now();
        let mut result = QueryResult {
            schema: shape.schema(query.schema()),
            batches: Vec::new(),
            format: query.format().map(String::from),
            reservation: Reservation::empty(result_memory),
        };
        let mut rows = 0;
        let mut batches = query.execute().await?;
        while let Some(batch) = batches.try_next().await? {
            let batch = shape.batch(batch, &result.schema).map_err(|error| QueryError::Internal(error.to_string()))?;
            let bytes = batch_bytes(&batch);
            rows += batch.num_rows();
            if rows > limits.result_rows || result.reservation.bytes() + bytes > limits.result_bytes {
                return Err(QueryError::ResultTooLarge(*limits));
            }
            result.reservation.grow(bytes)?;
            result.batches.push(batch);
            // A query that never waits for the store would otherwise not notice that it was abandoned.
            tokio::task::yield_now().await;
        }
        tracing::debug!(rows, elapsed = ?started.elapsed(), "query finished");
        Ok(result)
    }
}
