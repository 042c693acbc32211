//! Runs a statement, and writes its result out as the client has asked.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::Response;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use ddlq_format::{Format, PrintOptions, Printer};
use futures::{StreamExt, stream};

use super::blocks;
use super::failure::Failure;
use super::payload::Payload;
use super::request::{Statement, format_named};
use crate::error::QueryError;
use crate::notes::{header_value, note_headers};
use crate::result::{QueryResult, Unchanged, batch_bytes};
use crate::service::QueryService;
use crate::turn::Turn;

pub(super) async fn answer(queries: &QueryService, statement: Statement) -> Result<Response, Failure> {
    let sql = statement.sql.clone();
    let answered = queries.with_turn_for(&sql, |turn| async move { answer_in_turn(&turn, &statement).await }).await;
    answered.map_err(|error| Failure::of_query(queries, error))?
}

async fn answer_in_turn(turn: &Turn, statement: &Statement) -> Result<Response, Failure> {
    let failed = |error: QueryError| Failure::of_query(turn.service(), error);
    let started = Instant::now();
    let query = turn.sql().plan_for(&statement.sql, &statement.client).await.map_err(|error| failed(error.into()))?;
    let format = query.format().map(format_named).transpose()?.unwrap_or(statement.default_format);
    let schema = Arc::clone(query.declared_schema());
    let result = turn.collect(query, &Unchanged).await.map_err(failed)?;

    let rows = result.batches.iter().map(RecordBatch::num_rows).sum();
    let mut headers = note_headers(&result.notes);
    let plain = printed(turn, result, schema, format, statement).map_err(failed)?;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(format.media_type()));
    headers.insert("x-clickhouse-format", HeaderValue::from_static(format.name()));
    headers.insert("x-clickhouse-summary", summary(rows, plain.bytes(), started));
    if let Some(encoding) = statement.encoding {
        headers.insert(CONTENT_ENCODING, HeaderValue::from_static(encoding.name()));
    }
    Ok(response(headers, compressed(turn, plain, statement).map_err(failed)?))
}

fn printed(
    turn: &Turn,
    result: QueryResult,
    schema: SchemaRef,
    format: Format,
    statement: &Statement,
) -> Result<Payload, QueryError> {
    let mut options = PrintOptions::for_format(format);
    options.timezone = turn.sql().options().timezone;
    options.has_full_json_types = true;
    options.protocol_revision = statement.protocol_revision;
    let largest = result.batches.iter().max_by_key(|batch| batch_bytes(batch));
    let _room =
        largest.map(|batch| turn.budget.hold_for_converting(batch)).transpose().map_err(ddlq_sql::Error::from)?;
    Payload::of(turn, |out| {
        let mut printer = Printer::new(out, format, schema, options);
        for batch in &result.batches {
            printer.batch(batch)?;
        }
        printer.finish().map(drop)
    })
}

fn compressed(turn: &Turn, plain: Payload, statement: &Statement) -> Result<Payload, QueryError> {
    if !statement.wants_blocks && statement.encoding.is_none() {
        return Ok(plain);
    }
    let write = |out: &mut dyn Write| -> io::Result<()> {
        for chunk in &plain.chunks {
            turn.budget.check()?;
            if statement.wants_blocks {
                out.write_all(&blocks::compress(chunk))?;
            } else {
                out.write_all(chunk)?;
            }
        }
        Ok(())
    };
    Payload::of(turn, |out| match statement.encoding {
        Some(encoding) => encoding.encode(out, write),
        None => write(out),
    })
}

/// Drivers expect each of these, as a string. Nothing counts the rows that were read, so those are 0.
fn summary(rows: usize, bytes: usize, started: Instant) -> HeaderValue {
    let unknown = r#""read_rows":"0","read_bytes":"0","written_rows":"0","written_bytes":"0","total_rows_to_read":"0""#;
    let elapsed = started.elapsed().as_nanos();
    header_value(&format!(r#"{{{unknown},"result_rows":"{rows}","result_bytes":"{bytes}","elapsed_ns":"{elapsed}"}}"#))
}

fn response(mut headers: HeaderMap, payload: Payload) -> Response {
    headers.insert(CONTENT_LENGTH, payload.bytes().into());
    let mut response = Response::new(Body::from_stream(stream::iter(payload.chunks).map(Ok::<_, Infallible>)));
    *response.headers_mut() = headers;
    response.extensions_mut().insert(Arc::new(payload.reservation));
    response
}
