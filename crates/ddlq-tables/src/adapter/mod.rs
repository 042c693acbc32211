//! The DataFusion side of every table: provider, plan node, filters, limits and metrics.

mod column;
mod exec;
mod scan;

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{CatalogProvider, Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use ddlq_queue::{Queue, QueueError};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

use crate::Options;
use crate::enums::Enum;
pub(crate) use column::{Cell, Column, Stage, Type};
use scan::Filter;
pub(crate) use scan::{Scan, retain};

pub(crate) type Rows<R> = BoxStream<'static, Result<Vec<R>, QueueError>>;

/// Where a table differs from ClickHouse's of that name in a way that could mislead.
#[derive(Debug)]
#[non_exhaustive]
pub struct Note {
    /// It concerns a query whose text holds one of these, or every query if there are none.
    pub words: &'static [&'static str],
    /// What to tell the user.
    pub text: &'static str,
}

/// The notes on a table. One that is not from this crate has none.
pub fn notes(table: &dyn TableProvider) -> &'static [Note] {
    table.downcast_ref::<Table>().map_or(&[], |table| table.notes)
}

/// A table: its columns, and how to read its rows. It may return rows that the filters reject.
pub(crate) trait SystemTable: 'static {
    type Row: Send + Sync + 'static;
    const NAME: &'static str;
    const COLUMNS: &'static [Column<Self::Row>];
    /// Whether rows come in the order of the `entry` column, and in reverse for [`Scan::newest_first`].
    const IN_ENTRY_ORDER: bool = false;

    const NOTES: &'static [Note] = &[];

    /// Refuses a query while it is planned, or says for EXPLAIN what it will read.
    fn plan(scan: &Scan) -> Result<String>;

    fn rows(scan: Arc<Scan>) -> Rows<Self::Row>;

    /// Roughly the bytes of unbounded text in a row.
    fn text_size(_: &Self::Row) -> usize {
        0
    }
}

/// All columns of `rows`, with times in UTC.
pub(crate) fn batch_of<T: SystemTable>(rows: &[T::Row]) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter(T::COLUMNS.iter().map(|column| (column.name, column.array(rows, crate::Tz::UTC))))?)
}

/// A [`SystemTable`] with its row type erased.
#[derive(Clone)]
pub(crate) struct Table {
    name: &'static str,
    schema: SchemaRef,
    columns: Vec<(Type, Stage)>,
    in_entry_order: bool,
    notes: &'static [Note],
    plan: fn(&Scan) -> Result<String>,
    read: fn(Arc<Scan>) -> BoxStream<'static, Result<RecordBatch>>,
    queue: Queue,
    options: Arc<Options>,
}

impl Table {
    pub(crate) fn new<T: SystemTable>(queue: &Queue, options: &Arc<Options>) -> Self {
        let fields: Vec<_> = T::COLUMNS.iter().map(|column| column.field(options.timezone)).collect();
        Self {
            name: T::NAME,
            schema: Arc::new(Schema::new(fields)),
            columns: T::COLUMNS.iter().map(|column| (column.kind, column.stage)).collect(),
            in_entry_order: T::IN_ENTRY_ORDER,
            notes: T::NOTES,
            plan: T::plan,
            read: |scan| {
                let rows = T::rows(Arc::clone(&scan)).map_err(|error| DataFusionError::External(error.into()));
                rows.map_ok(move |rows| stream::iter(Arc::clone(&scan).batches::<T>(rows))).try_flatten().boxed()
            },
            queue: queue.clone(),
            options: Arc::clone(options),
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn enum_of(&self, column: &str) -> Option<&'static Enum> {
        if let (Type::Enum(values), _) = self.columns[self.schema.index_of(column).ok()?] { Some(values) } else { None }
    }
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", crate::SCHEMA, self.name)
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// The scan applies filters in full, since one left above it would keep LIMIT from reaching it.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let needs_a_plan = |expr: &Expr| {
            use Expr::{Exists, InSubquery, OuterReferenceColumn, Placeholder, ScalarSubquery, SetComparison};
            Ok(matches!(
                expr,
                ScalarSubquery(_)
                    | InSubquery(_)
                    | Exists(_)
                    | SetComparison(_)
                    | OuterReferenceColumn(..)
                    | Placeholder(_)
            ))
        };
        let support = |filter: &&Expr| match filter.is_volatile() || filter.exists(needs_a_plan)? {
            true => Ok(TableProviderFilterPushDown::Unsupported),
            false => Ok(TableProviderFilterPushDown::Exact),
        };
        filters.iter().map(support).collect()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projection = projection.cloned().unwrap_or_else(|| (0..self.columns.len()).collect());
        let filter = |filter: &Expr| Filter::new(unnormalize_col(filter.clone()), &self.schema, session);
        let mut scan = Scan {
            queue: self.queue.clone(),
            options: Arc::clone(&self.options),
            catalog: default_catalog(session),
            stops_early: limit.is_some(),
            newest_first: false,
            unrestricted_reads: Scan::allows_unrestricted_reads(session, &self.options),
            schema: Arc::new(self.schema.project(&projection)?),
            projection,
            filters: filters.iter().map(filter).collect::<Result<_>>()?,
            limit,
            stage: Stage::Names,
        };
        scan.stage = scan.columns_in_use().map(|at| self.columns[at].1).max().unwrap_or(Stage::Names);
        Ok(Arc::new(exec::ZnodeScanExec::new(self.clone(), scan)?))
    }
}

fn default_catalog(session: &dyn Session) -> Option<Arc<dyn CatalogProvider>> {
    let state = session.as_any().downcast_ref::<SessionState>()?;
    state.catalog_list().catalog(&state.config_options().catalog.default_catalog)
}
