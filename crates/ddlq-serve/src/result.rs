//! A query's whole result, and the memory that it holds until it is sent.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, make_array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::common::scalar::copy_array_data;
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
    /// What the user should be told: where the SQL differs from ClickHouse's, and then what the tables could not see.
    pub notes: Vec<String>,
    /// Keep this until the rows have been sent, so that slow clients cannot pile up results without bound.
    pub reservation: Reservation,
}

/// A result's share of the memory for results. Dropping it gives that back.
#[derive(Debug)]
pub struct Reservation {
    bytes: usize,
    /// For all past [`FREE_BYTES`].
    share: MemoryReservation,
}

/// A result this small is sent however many large ones wait for their clients.
const FREE_BYTES: usize = 16 << 10;

impl Reservation {
    pub(crate) fn empty(pool: &Arc<dyn MemoryPool>) -> Self {
        Self { bytes: 0, share: MemoryConsumer::new("result").register(pool) }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn grow(&mut self, bytes: usize) -> Result<(), QueryError> {
        self.bytes += bytes;
        self.share.try_resize(self.bytes.saturating_sub(FREE_BYTES)).map_err(|_| QueryError::TooManyUnsent)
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

/// `batch` without the rest of the buffers that it is a slice of. One row would otherwise keep thousands in memory.
pub(crate) fn compacted(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    let compact = |column: &ArrayRef| -> ArrayRef {
        if let Some(views) = column.as_string_view_opt() {
            return Arc::new(views.gc());
        }
        let data = column.to_data();
        let is_mostly_used =
            data.get_slice_memory_size().is_ok_and(|used| used + used / 8 >= data.get_buffer_memory_size());
        if is_mostly_used {
            return Arc::clone(column);
        }
        let mut copy = make_array(copy_array_data(&data));
        Array::shrink_to_fit(&mut copy);
        copy
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(batch.schema(), batch.columns().iter().map(compact).collect(), &options)
}
