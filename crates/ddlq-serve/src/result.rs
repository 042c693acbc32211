//! A query's whole result, and the memory that it holds until it is sent.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};

use crate::error::QueryError;

/// All rows of a query.
#[derive(Debug)]
#[non_exhaustive]
pub struct QueryResult {
    /// Its columns.
    pub schema: SchemaRef,
    /// Its rows.
    pub batches: Vec<RecordBatch>,
    /// The name in the query's `FORMAT` clause.
    pub format: Option<String>,
    /// Keep this until the rows have been sent, so that slow clients cannot pile up results without bound.
    pub reservation: Reservation,
}

/// A result's share of the memory for results. Dropping it gives that back.
#[derive(Debug)]
pub struct Reservation(MemoryReservation);

impl Reservation {
    pub(crate) fn empty(pool: &Arc<dyn MemoryPool>) -> Self {
        Self(MemoryConsumer::new("result").register(pool))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.size()
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Result<(), QueryError> {
        self.0.try_grow(bytes).map_err(|_| QueryError::TooManyUnsent)
    }
}

/// The types in which a protocol sends results. The limits count a result in these.
pub trait ResultShape {
    /// The columns to send, for a query with these.
    fn schema(&self, schema: &SchemaRef) -> SchemaRef;

    /// `batch` with the columns of `schema`, which [`schema`](Self::schema) returned.
    fn batch(&self, batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError>;
}

/// Leaves a result as the query gives it.
#[derive(Clone, Copy, Debug)]
pub struct Unchanged;

impl ResultShape for Unchanged {
    fn schema(&self, schema: &SchemaRef) -> SchemaRef {
        Arc::clone(schema)
    }

    fn batch(&self, batch: RecordBatch, _: &SchemaRef) -> Result<RecordBatch, ArrowError> {
        Ok(batch)
    }
}

/// The bytes of the rows themselves, not of the buffers that they are a slice of.
pub fn batch_bytes(batch: &RecordBatch) -> usize {
    // Where a slice cannot be measured, its whole buffers are the safe guess.
    let bytes = |column: &ArrayRef| {
        column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size())
    };
    batch.columns().iter().map(bytes).sum()
}
