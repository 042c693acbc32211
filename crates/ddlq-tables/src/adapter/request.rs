//! What one query wants from one table, whatever that table's rows are.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{CatalogProvider, Session};
use datafusion::common::{DFSchema, Result, internal_datafusion_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::prelude::SessionConfig;
use ddlq_queue::Gaps;

#[derive(Clone)]
pub(crate) struct Request {
    /// The settings of the query's session.
    pub(crate) config: SessionConfig,
    /// The default catalog of the query's session, if that is one of DataFusion's own.
    pub(crate) catalog: Option<Arc<dyn CatalogProvider>>,
    /// Set if rows must come in the order of the table's sort column.
    pub(super) order: Option<Order>,
    pub(super) limit: Option<usize>,
    /// The indexes of the columns to return.
    pub(super) projection: Vec<usize>,
    pub(super) projected_schema: SchemaRef,
    pub(super) filters: Vec<Filter>,
    pub(super) timezone: Tz,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Ascending,
    Descending,
}

impl Request {
    /// From the arguments of `TableProvider::scan`, for a table with this `schema`.
    pub(super) fn new(
        session: &dyn Session,
        schema: &Schema,
        timezone: Tz,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Self> {
        let projection = projection.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect());
        Ok(Self {
            config: session.config().clone(),
            catalog: default_catalog(session),
            order: None,
            limit,
            projected_schema: Arc::new(schema.project(&projection)?),
            projection,
            filters: filters.iter().map(|filter| Filter::new(filter, schema, session)).collect::<Result<_>>()?,
            timezone,
        })
    }

    /// All of these must hold.
    pub(crate) fn filters(&self) -> impl Iterator<Item = &Expr> {
        self.filters.iter().map(|filter| &*filter.logical)
    }

    /// Whether rows must come in reverse order of the table's sort column.
    pub(crate) fn is_descending(&self) -> bool {
        self.order == Some(Order::Descending)
    }

    /// Where to say what could not be read. Unless the session has a place for that, it is logged.
    pub(crate) fn gaps(&self) -> Gaps {
        self.config.get_extension::<Gaps>().map_or_else(Gaps::default, Arc::unwrap_or_clone)
    }

    /// Whether only the first rows are likely to be wanted, so that reading ahead would be wasted.
    pub(crate) fn stops_early(&self) -> bool {
        self.limit.is_some() || self.order.is_some()
    }
}

#[derive(Clone)]
pub(super) struct Filter {
    logical: Arc<Expr>,
    physical: Arc<dyn PhysicalExpr>,
    /// The indexes of the table's columns that it needs.
    pub(super) columns: Vec<usize>,
    schema: SchemaRef,
}

impl Filter {
    pub(super) fn new(filter: &Expr, table: &Schema, session: &dyn Session) -> Result<Self> {
        let logical = unnormalize_col(filter.clone());
        let columns: Vec<_> =
            logical.column_refs().iter().map(|c| table.index_of(&c.name)).collect::<Result<_, _>>()?;
        let schema = Arc::new(table.project(&columns)?);
        let physical = session.create_physical_expr(logical.clone(), &DFSchema::try_from(Arc::clone(&schema))?)?;
        Ok(Self { logical: Arc::new(logical), physical, columns, schema })
    }

    /// For each row, whether it passes. `columns` are the arrays of [`Self::columns`].
    pub(super) fn passes(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<Vec<bool>> {
        let answers = self.physical.evaluate(&batch(&self.schema, columns, rows)?)?.into_array(rows)?;
        let answers = answers.as_boolean_opt().ok_or_else(|| internal_datafusion_err!("a filter is not Boolean"))?;
        Ok(answers.iter().map(|answer| answer == Some(true)).collect())
    }

    /// Clears the flag of each row that does not pass. If the filter returns an error, it clears none.
    pub(super) fn strike_out(&self, columns: Vec<ArrayRef>, survives: &mut [bool]) {
        let flags = self.passes(columns, survives.len()).unwrap_or_default();
        for (survives, passes) in survives.iter_mut().zip(flags) {
            *survives &= passes;
        }
    }
}

/// A batch that may have no columns.
pub(super) fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        Arc::clone(schema),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

fn default_catalog(session: &dyn Session) -> Option<Arc<dyn CatalogProvider>> {
    let state = session.as_any().downcast_ref::<SessionState>()?;
    state.catalog_list().catalog(&state.config_options().catalog.default_catalog)
}
