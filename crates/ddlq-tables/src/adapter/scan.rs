//! What one query wants from one table.
//!
//! Pruning runs DataFusion's own filter expressions on the columns known so far, so it cannot disagree with them.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{CatalogProvider, Session};
use datafusion::common::{DFSchema, Result, internal_datafusion_err};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::PhysicalExpr;
use ddlq_queue::Queue;

use super::{Stage, SystemTable};
use crate::{Options, UnrestrictedReads};

const MAX_BATCH_ROWS: usize = 8192;
/// A long statement repeats for each host, so rows are also bounded by their text.
const MAX_BATCH_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(super) struct Filter {
    pub(super) logical: Expr,
    physical: Arc<dyn PhysicalExpr>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

impl Filter {
    pub(super) fn new(logical: Expr, table: &Schema, session: &dyn Session) -> Result<Self> {
        let columns: Vec<_> =
            logical.column_refs().iter().map(|c| table.index_of(&c.name)).collect::<Result<_, _>>()?;
        let schema = Arc::new(table.project(&columns)?);
        let physical = session.create_physical_expr(logical.clone(), &DFSchema::try_from(Arc::clone(&schema))?)?;
        Ok(Self { logical, physical, columns, schema })
    }

    fn passes(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<Vec<bool>> {
        let answers = self.physical.evaluate(&batch(&self.schema, columns, rows)?)?.into_array(rows)?;
        let answers = answers.as_boolean_opt().ok_or_else(|| internal_datafusion_err!("a filter is not Boolean"))?;
        Ok(answers.iter().map(|answer| answer == Some(true)).collect())
    }
}

fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

/// Keeps the items whose flag is set.
pub(crate) fn retain<T>(items: &mut Vec<T>, flags: Vec<bool>) {
    let mut flags = flags.into_iter();
    items.retain(|_| flags.next().unwrap_or(true));
}

#[derive(Clone)]
pub(crate) struct Scan {
    pub(crate) queue: Queue,
    pub(crate) options: Arc<Options>,
    /// The default catalog of the query's session, if that is one of DataFusion's own.
    pub(crate) catalog: Option<Arc<dyn CatalogProvider>>,
    /// Whether only the first rows are wanted, so that reading ahead would be wasted.
    pub(crate) stops_early: bool,
    pub(crate) newest_first: bool,
    pub(crate) unrestricted_reads: bool,
    pub(super) schema: SchemaRef,
    pub(super) projection: Vec<usize>,
    pub(super) filters: Vec<Filter>,
    pub(super) limit: Option<usize>,
    /// The last stage that any column in use needs.
    pub(super) stage: Stage,
}

impl Scan {
    pub(super) fn allows_unrestricted_reads(session: &dyn Session, options: &Options) -> bool {
        session.config().get_extension::<UnrestrictedReads>().map_or(options.unrestricted_reads, |choice| choice.0)
    }

    pub(super) fn columns_in_use(&self) -> impl Iterator<Item = usize> {
        self.projection.iter().chain(self.filters.iter().flat_map(|filter| &filter.columns)).copied()
    }

    pub(crate) fn needs(&self, stage: Stage) -> bool {
        self.stage >= stage
    }

    pub(crate) fn filters(&self) -> impl Iterator<Item = &Expr> {
        self.filters.iter().map(|filter| &filter.logical)
    }

    /// Drops the values of a text column that the filters on that column alone reject.
    pub(crate) fn prune_values(&self, column: &str, values: &mut Vec<String>) {
        let is_on_column = |filter: &&Filter| filter.columns.len() == 1 && filter.schema.field(0).name() == column;
        for filter in self.filters.iter().filter(is_on_column) {
            if let Ok(flags) = filter.passes(vec![Arc::new(StringArray::from_iter_values(&*values))], values.len()) {
                retain(values, flags);
            }
        }
    }

    fn filters_at<T: SystemTable>(&self, stage: Stage) -> impl Iterator<Item = &Filter> {
        self.filters.iter().filter(move |filter| filter.columns.iter().all(|&at| T::COLUMNS[at].stage <= stage))
    }

    pub(crate) fn can_filter_at<T: SystemTable>(&self, stage: Stage) -> bool {
        self.filters_at::<T>(stage).next().is_some()
    }

    /// Which of `rows` pass the filters that can be decided at `stage`. A filter that fails here rejects nothing: the
    /// row at fault may be one that the final filtering never sees.
    pub(crate) fn survivors<T: SystemTable>(&self, rows: &[T::Row], stage: Stage) -> Vec<bool> {
        let mut survives = vec![true; rows.len()];
        for filter in self.filters_at::<T>(stage) {
            let flags = self.slices::<T>(rows).flat_map(|slice| {
                filter
                    .passes(self.arrays::<T>(&filter.columns, slice), slice.len())
                    .unwrap_or_else(|_| vec![true; slice.len()])
            });
            survives.iter_mut().zip(flags).for_each(|(survives, passes)| *survives &= passes);
        }
        survives
    }

    /// Filters and projects finished rows, one bounded batch at a time.
    pub(super) fn batches<T: SystemTable>(
        self: Arc<Self>,
        rows: Vec<T::Row>,
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        let lengths: Vec<_> = self.slices::<T>(&rows).map(<[_]>::len).collect();
        let mut rows = rows.into_iter();
        lengths.into_iter().map(move |length| {
            let mut rows: Vec<_> = rows.by_ref().take(length).collect();
            for filter in &self.filters {
                let flags = filter.passes(self.arrays::<T>(&filter.columns, &rows), rows.len())?;
                retain(&mut rows, flags);
            }
            batch(&self.schema, self.arrays::<T>(&self.projection, &rows), rows.len())
        })
    }

    fn arrays<T: SystemTable>(&self, columns: &[usize], rows: &[T::Row]) -> Vec<ArrayRef> {
        columns.iter().map(|&at| T::COLUMNS[at].array(rows, self.options.timezone)).collect()
    }

    fn slices<'a, T: SystemTable>(&self, mut rows: &'a [T::Row]) -> impl Iterator<Item = &'a [T::Row]> {
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let fits = |row: &&T::Row| {
                let had_room = bytes < MAX_BATCH_BYTES;
                bytes += T::text_size(row);
                had_room
            };
            let length = rows.iter().take(MAX_BATCH_ROWS).take_while(fits).count();
            rows.split_off(..length).filter(|slice| !slice.is_empty())
        })
    }
}
