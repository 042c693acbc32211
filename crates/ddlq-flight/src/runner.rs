//! Runs queries within the limits, away from the threads that serve gRPC.

use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SessionStateBuilder};
use datafusion::prelude::SessionContext;
use ddlq_sql::{ClickHouseSql, Error, parameter_count};
use ddlq_tables::{QueueError, StoreError};
use futures::TryStreamExt;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use crate::handle::Handle;
use crate::types::{portable_batch, portable_schema, size};
use crate::{Limits, Options};

/// Functions that turn a short query into a huge value, which the memory pool does not count.
const UNBOUNDED_FUNCTIONS: &[&str] =
    &["array_repeat", "array_resize", "generate_series", "lpad", "range", "repeat", "rpad"];
const WAITING_PER_RUNNING: usize = 32;
const TARGET_MESSAGE_BYTES: usize = 1 << 20;
/// gRPC clients refuse more than 4 MiB, framing included.
const MAX_MESSAGE_BYTES: usize = (4 << 20) - (128 << 10);

pub(crate) struct Runner {
    pub(crate) sql: ClickHouseSql,
    pub(crate) limits: Limits,
    admitted: Semaphore,
    running: Arc<Semaphore>,
}

impl Runner {
    pub(crate) fn new(context: &SessionContext, options: &Options) -> datafusion::common::Result<Self> {
        let limits = options.limits;
        let no_spilling = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
        let runtime = RuntimeEnvBuilder::new()
            .with_object_store_registry(Arc::clone(&context.runtime_env().object_store_registry))
            .with_memory_limit(limits.memory_bytes, 1.0)
            .with_disk_manager_builder(no_spilling);
        let mut state =
            SessionStateBuilder::new_from_existing(context.state()).with_runtime_env(runtime.build_arc()?).build();
        state.config_mut().options_mut().execution.enable_recursive_ctes = false;
        // Table functions can make endless rows or name files.
        for name in state.table_functions().keys().cloned().collect::<Vec<_>>() {
            state.deregister_udtf(&name)?;
        }
        UNBOUNDED_FUNCTIONS.iter().try_for_each(|name| state.deregister_udf(name).map(drop))?;
        let slots = limits.concurrent_queries.clamp(1, 1 << 16);
        Ok(Self {
            sql: ClickHouseSql::new(&SessionContext::new_with_state(state), options.sql.clone()),
            limits,
            admitted: Semaphore::new(slots * (1 + WAITING_PER_RUNNING)),
            running: Arc::new(Semaphore::new(slots)),
        })
    }

    /// The schema of a query's result.
    pub(crate) async fn describe(&self, handle: Handle) -> Result<SchemaRef, Status> {
        self.within_limits(|sql| async move { Ok(portable_schema(plan(&sql, &handle).await?.schema())) }).await
    }

    /// The schemas of a query's result and of its parameters, which have no values yet.
    pub(crate) async fn prepare(&self, text: String) -> Result<(SchemaRef, Schema), Status> {
        self.within_limits(|sql| async move {
            let count = parameter_count(&text);
            let (query, types) = match sql.plan_with(&text, None).await {
                Ok(query) => (query.schema().clone(), query.parameter_types().unwrap_or_default()),
                // Some expressions cannot be planned around a parameter of unknown type.
                Err(_) if count > 0 => (
                    sql.plan_with(&text, Some(&vec![ScalarValue::Null; count])).await.map_err(status)?.schema().clone(),
                    Vec::new(),
                ),
                Err(error) => return Err(status(error)),
            };
            let field = |at: usize| {
                Field::new(format!("${}", at + 1), types.get(at).cloned().flatten().unwrap_or(DataType::Utf8), true)
            };
            let parameters = Schema::new((0..count).map(field).collect::<Vec<_>>());
            Ok((portable_schema(&query), Arc::unwrap_or_clone(portable_schema(&parameters))))
        })
        .await
    }

    /// Runs a query to its end before anything is sent: Grafana shows an error in mid-stream as an empty success.
    pub(crate) async fn run(&self, handle: Handle) -> Result<(SchemaRef, Vec<RecordBatch>), Status> {
        let (limits, started) = (self.limits, Instant::now());
        let result = self.within_limits(move |sql| async move {
            let query = plan(&sql, &handle).await?;
            let schema = portable_schema(query.schema());
            let (mut stream, mut batches, mut rows, mut bytes) =
                (query.execute().await.map_err(status)?, Vec::new(), 0, 0);
            while let Some(batch) = stream.try_next().await.map_err(status)? {
                let batch = portable_batch(&batch, &schema).map_err(|error| Status::internal(error.to_string()))?;
                (rows, bytes) = (rows + batch.num_rows(), bytes + size(&batch));
                if rows > limits.result_rows || bytes > limits.result_bytes {
                    let (rows, mebibytes) = (limits.result_rows, limits.result_bytes >> 20);
                    return Err(Status::resource_exhausted(format!(
                        "the result is past the limit of {rows} rows or {mebibytes} MiB; narrow it with WHERE or LIMIT"
                    )));
                }
                split(batch, &mut batches)?;
                tokio::task::yield_now().await;
            }
            tracing::debug!(rows, elapsed = ?started.elapsed(), "query finished");
            Ok((schema, batches))
        });
        result.await
    }

    async fn within_limits<T: Send + 'static, F: Future<Output = Result<T, Status>>>(
        &self,
        work: impl FnOnce(ClickHouseSql) -> F + Send + 'static,
    ) -> Result<T, Status> {
        let attempt = async {
            let _place = self.admitted.try_acquire().map_err(|_| {
                Status::resource_exhausted("more queries are waiting than the limit allows; try again later")
            })?;
            let turn = Arc::clone(&self.running).acquire_owned().await;
            let (sql, runtime, abandoned) =
                (self.sql.clone(), tokio::runtime::Handle::current(), CancellationToken::new());
            let _abandon_when_dropped = abandoned.clone().drop_guard();
            // Planning cannot be interrupted, so it has a thread of its own and keeps its turn until it really ends.
            let thread = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                runtime.block_on(abandoned.run_until_cancelled(work(sql)))
            });
            thread.await.ok().flatten().unwrap_or_else(|| Err(Status::internal("the query ended abnormally")))
        };
        let late = |_| {
            Err(Status::deadline_exceeded(format!(
                "the query took longer than the limit of {:?}; narrow it",
                self.limits.query_timeout
            )))
        };
        let result = tokio::time::timeout(self.limits.query_timeout, attempt).await.unwrap_or_else(late);
        result.inspect_err(|status| tracing::warn!("query failed: {:?}: {:?}", status.code(), status.message()))
    }
}

async fn plan(sql: &ClickHouseSql, handle: &Handle) -> Result<ddlq_sql::Query, Status> {
    let parameters = handle.parameters()?;
    if parameters.is_empty() && parameter_count(&handle.sql) > 0 {
        let help = "bind them and then use the handle that DoPut returns; flightsql-dbapi does not, so inline the \
             values there";
        return Err(Status::invalid_argument(format!("the query has parameters but no values; {help}")));
    }
    sql.plan_with(&handle.sql, Some(&parameters)).await.map_err(status)
}

/// Halves a batch until each part fits a message. Rows can differ a thousandfold in size.
fn split(batch: RecordBatch, parts: &mut Vec<RecordBatch>) -> Result<(), Status> {
    let (rows, bytes) = (batch.num_rows(), size(&batch));
    if rows > 1 && bytes > TARGET_MESSAGE_BYTES {
        split(batch.slice(0, rows / 2), parts)?;
        return split(batch.slice(rows / 2, rows - rows / 2), parts);
    }
    if bytes > MAX_MESSAGE_BYTES {
        return Err(Status::resource_exhausted(
            "one row is past the limit of 4 MiB; select a substring of its long text",
        ));
    }
    parts.push(batch);
    Ok(())
}

fn status(error: Error) -> Status {
    let code = match &error {
        Error::Query(_) => Code::InvalidArgument,
        Error::Limit(_) => Code::ResourceExhausted,
        Error::Queue(QueueError::NoQueue { .. }) => Code::NotFound,
        Error::Queue(QueueError::Store(StoreError::Denied(_))) => Code::PermissionDenied,
        Error::Queue(QueueError::Store(fault)) if fault.is_connection_fault() => Code::Unavailable,
        Error::Queue(_) => Code::InvalidArgument,
        _ => Code::Internal,
    };
    // The message travels in a header, and clients cap those at a few kilobytes.
    let message = error.to_string();
    Status::new(code, &message[..message.floor_char_boundary(1500)])
}
