//! Flight's queries on the query service: their parameters, message sizes and status codes.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use ddlq_serve::{QueryError, QueryResult, QueryService, Turn, batch_bytes};
use ddlq_sql::{Error, Query, parameter_count};
use ddlq_tables::{QueueError, StoreError};
use tonic::{Code, Status};

use crate::handle::Handle;
use crate::types::{Portable, portable_schema};

const TARGET_MESSAGE_BYTES: usize = 1 << 20;
/// gRPC clients refuse more than 4 MiB, framing included.
const MAX_MESSAGE_BYTES: usize = (4 << 20) - (128 << 10);

/// A status's message travels in a header, and clients cap those at a few kilobytes.
const MAX_STATUS_BYTES: usize = 1500;

const NOTES_KEY: &str = "ddlq.notes";

pub(crate) struct PreparedSchemas {
    pub(crate) result: SchemaRef,
    pub(crate) parameters: SchemaRef,
}

/// The schema of a query's result.
pub(crate) async fn describe(queries: &QueryService, handle: Handle) -> Result<SchemaRef, Status> {
    with_turn(queries, &handle.sql.clone(), |turn| async move { Ok(schema_with_notices(&plan(&turn, &handle).await?)) })
        .await
}

/// Describes a query whose parameters have no values yet.
pub(crate) async fn prepare(queries: &QueryService, text: String) -> Result<PreparedSchemas, Status> {
    with_turn(queries, &text.clone(), |turn| async move {
        let count = parameter_count(&text);
        let mut planned = turn.sql().plan_with(&text, None).await;
        // Some expressions cannot be planned around a parameter of unknown type.
        if planned.is_err() && count > 0 {
            planned = turn.sql().plan_with(&text, Some(&vec![ScalarValue::Null; count])).await;
        }
        let query = planned.map_err(|error| status(turn.service(), error))?;
        let mut types = query.parameter_types().unwrap_or_default();
        types.resize(count, None);
        let mut fields = Vec::new();
        for (data_type, number) in types.into_iter().zip(1..) {
            fields.push(Field::new(format!("${number}"), data_type.unwrap_or(DataType::Utf8), true));
        }
        Ok(PreparedSchemas { result: schema_with_notices(&query), parameters: portable_schema(&Schema::new(fields)) })
    })
    .await
}

/// The whole result, in batches that each fit a message.
pub(crate) async fn run(queries: &QueryService, handle: Handle) -> Result<QueryResult, Status> {
    with_turn(queries, &handle.sql.clone(), |turn| async move {
        let query = plan(&turn, &handle).await?;
        let schema = schema_with_notices(&query);
        let mut result = turn.collect(query, &Portable).await.map_err(|error| status(turn.service(), error))?;
        result.schema = schema;
        for batch in std::mem::take(&mut result.batches) {
            split(batch, &mut result.batches)?;
        }
        Ok(result)
    })
    .await
}

/// Clients compare the schema that they were promised with the one that they get, so only the notes that are known before
/// the query runs can stand in it.
fn schema_with_notices(query: &Query) -> SchemaRef {
    let schema = portable_schema(query.schema());
    if query.notices().is_empty() {
        return schema;
    }
    let metadata = [(NOTES_KEY.into(), query.notices().join("\n"))];
    Arc::new(Schema::new_with_metadata(schema.fields().clone(), metadata.into()))
}

async fn with_turn<T, F>(
    queries: &QueryService,
    sql: &str,
    work: impl FnOnce(Turn) -> F + Send + 'static,
) -> Result<T, Status>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Status>>,
{
    let result = queries.with_turn_for(sql, work).await.unwrap_or_else(|error| Err(status(queries, error)));
    result.inspect_err(|status| tracing::warn!("query failed: {:?}: {:?}", status.code(), status.message()))
}

async fn plan(turn: &Turn, handle: &Handle) -> Result<Query, Status> {
    let parameters = handle.parameters().await?;
    if parameters.is_empty() && parameter_count(&handle.sql) > 0 {
        let help = "bind them and then use the handle that DoPut returns; flightsql-dbapi does not, so inline the \
             values there";
        return Err(Status::invalid_argument(format!("the query has parameters but no values; {help}")));
    }
    turn.sql().plan_with(&handle.sql, Some(&parameters)).await.map_err(|error| status(turn.service(), error))
}

/// Halves a batch until each part fits a message. Rows can differ a thousandfold in size.
fn split(batch: RecordBatch, parts: &mut Vec<RecordBatch>) -> Result<(), Status> {
    let rows = batch.num_rows();
    let bytes = batch_bytes(&batch);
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

pub(crate) fn status(queries: &QueryService, error: impl Into<QueryError>) -> Status {
    let error = error.into();
    let code = match &error {
        QueryError::Sql(error) => code_of_failed_query(error),
        QueryError::TooManyWaiting | QueryError::TooManyUnsent | QueryError::ResultTooLarge(_) => {
            Code::ResourceExhausted
        }
        QueryError::TimedOut(_) => Code::DeadlineExceeded,
        _ => Code::Internal,
    };
    let message = queries.message(&error);
    Status::new(code, &message[..message.floor_char_boundary(MAX_STATUS_BYTES)])
}

fn code_of_failed_query(error: &Error) -> Code {
    match error {
        Error::Query(_) => Code::InvalidArgument,
        Error::Limit(_) => Code::ResourceExhausted,
        Error::Queue(error) => code_of_unread_queue(error),
        _ => Code::Internal,
    }
}

fn code_of_unread_queue(error: &QueueError) -> Code {
    match error {
        QueueError::InSource { cause, .. } => code_of_unread_queue(cause),
        QueueError::NoQueue { .. } => Code::NotFound,
        QueueError::Store(StoreError::Denied(_)) => Code::PermissionDenied,
        QueueError::Store(fault) if fault.is_connection_fault() => Code::Unavailable,
        _ => Code::InvalidArgument,
    }
}
