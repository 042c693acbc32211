//! Runs queries within the limits, away from the threads that serve the network.

use std::sync::Arc;

use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryPool};
use datafusion::prelude::SessionContext;
use ddlq_sql::{Budget, ClickHouseSql, is_connection_test};
use tokio_util::sync::CancellationToken;

use crate::error::{QueryError, ServeError};
use crate::lane::Lane;
use crate::options::{Limits, Options};
use crate::result::{QueryResult, Reservation, Unchanged};
use crate::sandbox::sandboxed;
use crate::turn::Turn;

const MAX_CONCURRENT_QUERIES: usize = 1 << 16;
const CONCURRENT_CONNECTION_TESTS: usize = 2;

/// Runs ClickHouse's SQL for clients that are not trusted with the machine. Clones share their limits, so servers of
/// several protocols can stand on one.
#[derive(Clone, Debug)]
pub struct QueryService {
    sql: ClickHouseSql,
    limits: Limits,
    reword_error: Option<fn(String) -> String>,
    queries: Lane,
    connection_tests: Lane,
    /// Apart from the queries' own memory, so that a large result does not fail another's sort.
    result_memory: Arc<dyn MemoryPool>,
}

impl QueryService {
    /// A service for the tables of `context`, those added later included. The context itself is not changed.
    ///
    /// It checks no token and knows no TLS. Whatever accepts the connections does that, with a [`Token`](crate::Token).
    pub fn new(context: &SessionContext, options: &Options) -> Result<Self, ServeError> {
        let limits = options.limits;
        let context = sandboxed(context, limits.memory_bytes).map_err(|error| ServeError::Setup(error.to_string()))?;
        Ok(Self {
            sql: ClickHouseSql::new(&context, options.sql.clone()),
            limits,
            reword_error: options.reword_error,
            queries: Lane::new(limits.concurrent_queries.clamp(1, MAX_CONCURRENT_QUERIES)),
            connection_tests: Lane::new(CONCURRENT_CONNECTION_TESTS),
            result_memory: Arc::new(GreedyMemoryPool::new(limits.unsent_bytes())),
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
        self.reworded(error.to_string())
    }

    pub(crate) fn reworded(&self, message: String) -> String {
        match self.reword_error {
            Some(reword) => reword(message),
            None => message,
        }
    }

    /// Runs one statement to its end. Dropping the future cancels it.
    pub async fn run(&self, statement: String) -> Result<QueryResult, QueryError> {
        let lane = self.lane_for(&statement);
        let work = |turn: Turn| async move { turn.collect(turn.sql().plan(&statement).await?, &Unchanged).await };
        self.in_lane(lane, work).await?
    }

    /// Waits for a turn, and does `work` in it. Waiting and working together must end within the timeout.
    pub async fn with_turn<T, F>(&self, work: impl FnOnce(Turn) -> F + Send + 'static) -> Result<T, QueryError>
    where
        T: Send + 'static,
        F: Future<Output = T>,
    {
        self.in_lane(&self.queries, work).await
    }

    /// The same for `work` that only plans or runs `statement`. If that is a test of the connection, such as `SELECT 1`, it
    /// does not wait behind other queries.
    pub async fn with_turn_for<T, F>(
        &self,
        statement: &str,
        work: impl FnOnce(Turn) -> F + Send + 'static,
    ) -> Result<T, QueryError>
    where
        T: Send + 'static,
        F: Future<Output = T>,
    {
        self.in_lane(self.lane_for(statement), work).await
    }

    /// Room among the results that have yet to be sent, for an answer that is no query's.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation, QueryError> {
        let mut reservation = self.empty_reservation();
        reservation.grow(bytes)?;
        Ok(reservation)
    }

    pub(crate) fn empty_reservation(&self) -> Reservation {
        Reservation::empty(&self.result_memory)
    }

    fn lane_for(&self, statement: &str) -> &Lane {
        if is_connection_test(statement) { &self.connection_tests } else { &self.queries }
    }

    async fn in_lane<T, F>(&self, lane: &Lane, work: impl FnOnce(Turn) -> F + Send + 'static) -> Result<T, QueryError>
    where
        T: Send + 'static,
        F: Future<Output = T>,
    {
        let attempt = async {
            let _place_in_line = lane.place_in_line()?;
            let permit = lane.next_turn().await;
            let lane = lane.clone();
            let budget = Budget::new(&self.sql.state().runtime_env().memory_pool);
            let turn = Turn::new(self.clone(), budget.clone());
            let runtime = tokio::runtime::Handle::current();
            let stop_waiting = CancellationToken::new();
            let _abandon_when_dropped = Abandon { budget: budget.clone(), stop_waiting: stop_waiting.clone() };
            // A query computes for long without yielding, so it has a thread of its own. It keeps its turn until it really ends.
            let thread = tokio::task::spawn_blocking(move || {
                runtime.block_on(stop_waiting.run_until_cancelled(lane.run(permit, &budget, work(turn))))
            });
            thread.await.ok().flatten().ok_or_else(|| QueryError::Internal("the query ended abnormally".into()))
        };
        let timeout = self.limits.query_timeout;
        tokio::time::timeout(timeout, attempt).await.unwrap_or(Err(QueryError::TimedOut(timeout)))
    }
}

/// Stops a query when no one waits for it any more, whether it is computing or waiting for the store.
struct Abandon {
    budget: Budget,
    stop_waiting: CancellationToken,
}

impl Drop for Abandon {
    fn drop(&mut self) {
        self.budget.abandon();
        self.stop_waiting.cancel();
    }
}
