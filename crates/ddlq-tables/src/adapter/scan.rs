//! One reading of one table: which stages it needs, and which rows it can drop on the way.
//!
//! Pruning runs DataFusion's own filter expressions on the columns known so far, so it cannot disagree with them.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::Result;
use ddlq_store::Meter;

use super::column::{Column, Known};
use super::request::{Filter, Request, batch};

const MAX_BATCH_ROWS: usize = 8192;
/// A long statement repeats for each host, so rows are also bounded by their text.
const MAX_BATCH_BYTES: usize = 16 << 20;

/// Keeps the items whose flag is set.
pub(crate) fn retain<T>(items: &mut Vec<T>, flags: Vec<bool>) {
    let mut flags = flags.into_iter();
    items.retain(|_| flags.next().unwrap_or(true));
}

/// For a table with rows of type `R`, which is read in stages of type `S`.
pub(crate) struct Scan<R, S = ()> {
    pub(crate) request: Request,
    /// Reads that are counted on this show in `EXPLAIN ANALYZE`.
    pub(crate) meter: Arc<Meter>,
    pub(super) columns: Arc<[Column<R, S>]>,
    pub(super) text_size: fn(&R) -> usize,
}

impl<R, S: Copy + Ord> Scan<R, S> {
    /// Whether the query uses a column that is not yet known at `stage`.
    pub(crate) fn needs_more_than(&self, stage: S) -> bool {
        self.used_columns().any(|column| !self.is_known_at(column, stage))
    }

    /// Whether the query uses a column that becomes known at this very stage.
    pub(crate) fn needs(&self, stage: S) -> bool {
        self.used_columns().any(|column| self.columns[column].known == Known::At(stage))
    }

    pub(crate) fn can_filter_at(&self, stage: S) -> bool {
        self.filters_at(stage).next().is_some()
    }

    /// Which of `rows` pass the filters that can be decided at `stage`. A filter that fails here rejects nothing: the
    /// row at fault may be one that the final filtering never sees.
    pub(crate) fn survivors(&self, rows: &[R], stage: S) -> Vec<bool> {
        let mut survivors = Vec::with_capacity(rows.len());
        for slice in self.slices(rows) {
            let mut survives = vec![true; slice.len()];
            for filter in self.filters_at(stage) {
                filter.strike_out(self.arrays(&filter.columns, slice), &mut survives);
            }
            survivors.extend(survives);
        }
        survivors
    }

    /// For each of `values`, whether it passes the filters that are on this column alone. A filter that returns an error
    /// rejects nothing.
    pub(crate) fn passing_values(&self, column: &str, values: ArrayRef) -> Vec<bool> {
        let mut survives = vec![true; values.len()];
        for filter in &self.request.filters {
            if let [only] = filter.columns[..]
                && self.columns[only].name() == column
            {
                filter.strike_out(vec![Arc::clone(&values)], &mut survives);
            }
        }
        survives
    }

    /// Drops the values of a text column that the filters on that column alone reject.
    pub(crate) fn prune_values(&self, column: &str, values: &mut Vec<String>) {
        let flags = self.passing_values(column, Arc::new(StringArray::from_iter_values(&*values)));
        retain(values, flags);
    }

    /// Filters and projects finished rows, one bounded batch at a time.
    pub(super) fn batches(self: Arc<Self>, rows: Vec<R>) -> impl Iterator<Item = Result<RecordBatch>> {
        let lengths: Vec<_> = self.slices(&rows).map(<[R]>::len).collect();
        let mut rows = rows.into_iter();
        lengths.into_iter().map(move |length| {
            let mut rows: Vec<_> = rows.by_ref().take(length).collect();
            let passes = |filter: &Filter, rows: &[R]| filter.passes(self.arrays(&filter.columns, rows), rows.len());
            // A filter may fail on a row that a later one rejects. Whether such a row was dropped earlier depends on what
            // was cached, so the failure counts only if it remains once the others have been applied.
            let mut failed = Vec::new();
            for filter in &self.request.filters {
                match passes(filter, &rows) {
                    Ok(flags) => retain(&mut rows, flags),
                    Err(_) => failed.push(filter),
                }
            }
            for filter in failed {
                let flags = passes(filter, &rows)?;
                retain(&mut rows, flags);
            }
            batch(&self.request.projected_schema, self.arrays(&self.request.projection, &rows), rows.len())
        })
    }

    fn is_known_at(&self, column: usize, stage: S) -> bool {
        match self.columns[column].known {
            Known::Always => true,
            Known::At(known_at) => known_at <= stage,
            Known::AtTheEnd => false,
        }
    }

    fn used_columns(&self) -> impl Iterator<Item = usize> {
        let filtered = self.request.filters.iter().flat_map(|filter| &filter.columns);
        self.request.projection.iter().chain(filtered).copied()
    }

    fn filters_at(&self, stage: S) -> impl Iterator<Item = &Filter> {
        let can_decide = move |filter: &&Filter| filter.columns.iter().all(|&column| self.is_known_at(column, stage));
        self.request.filters.iter().filter(can_decide)
    }

    fn arrays(&self, columns: &[usize], rows: &[R]) -> Vec<ArrayRef> {
        columns.iter().map(|&column| self.columns[column].array(rows, self.request.timezone)).collect()
    }

    /// Cuts `rows` into runs that each fit a batch.
    fn slices<'a>(&self, mut rows: &'a [R]) -> impl Iterator<Item = &'a [R]> {
        let max_rows = self.request.config.batch_size().min(MAX_BATCH_ROWS);
        std::iter::from_fn(move || {
            let mut length = 0;
            let mut bytes = 0;
            while length < rows.len().min(max_rows) && bytes < MAX_BATCH_BYTES {
                bytes += (self.text_size)(&rows[length]);
                length += 1;
            }
            let (slice, rest) = rows.split_at(length);
            rows = rest;
            if slice.is_empty() { None } else { Some(slice) }
        })
    }
}
