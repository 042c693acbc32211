//! One table over the same table of several sources, with the source's name as its first column.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use ddlq_queue::QueueError;
use ddlq_store::Meter;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};

use super::exec::ZnodeScanExec;
use super::info::{ColumnInfo, TableInfo};
use super::provider::Table;
use super::request::{Filter, Request, batch};
use super::system_table::AnyTable;

const SOURCE: &str = "source";
/// Each source that is being read holds some batches in memory.
const SOURCES_AT_ONCE: usize = 8;

/// One source's table.
#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) source: Arc<str>,
    pub(crate) table: Arc<Table>,
}

pub(crate) struct FleetTable {
    info: TableInfo,
    schema: SchemaRef,
    /// There is at least one, and all have the same columns.
    members: Vec<Member>,
}

impl FleetTable {
    pub(crate) fn new(members: Vec<Member>) -> Self {
        let TableInfo { name, description, columns, notes } = members[0].table.info();
        let source = ColumnInfo::new(source_field(), "The name of the source");
        let columns: Vec<_> = [source].into_iter().chain(columns.iter().cloned()).collect();
        let schema = Schema::new(columns.iter().map(|column| column.field.clone()).collect::<Vec<_>>());
        Self { info: TableInfo { name, description, columns, notes }, schema: Arc::new(schema), members }
    }

    pub(super) fn info(&self) -> &TableInfo {
        &self.info
    }

    /// For each member, whether any of its rows can pass `filter`.
    fn may_pass(&self, filter: &Expr, session: &dyn Session) -> Result<Vec<bool>> {
        if is_only_about_source(filter) {
            let names = StringArray::from_iter_values(self.members.iter().map(|member| &*member.source));
            return Filter::new(filter, &self.schema, session)?.passes(vec![Arc::new(names)], self.members.len());
        }
        let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) = filter else {
            return Ok(vec![true; self.members.len()]);
        };
        let pairs = self.may_pass(left, session)?.into_iter().zip(self.may_pass(right, session)?);
        Ok(pairs.map(|(left, right)| if *op == Operator::And { left && right } else { left || right }).collect())
    }
}

fn source_field() -> Field {
    Field::new(SOURCE, DataType::Utf8, false)
}

fn is_about_source(filter: &Expr) -> bool {
    filter.column_refs().iter().any(|column| column.name == SOURCE)
}

fn is_only_about_source(filter: &Expr) -> bool {
    is_about_source(filter) && filter.column_refs().len() == 1
}

impl fmt::Debug for FleetTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info.name)
    }
}

#[async_trait]
impl TableProvider for FleetTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    /// A filter on `source` and other columns together only picks the sources, and is applied above the scan.
    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let mut supports = self.members[0].table.supports_filters_pushdown(filters)?;
        for (support, filter) in supports.iter_mut().zip(filters) {
            if *support == TableProviderFilterPushDown::Exact
                && is_about_source(filter)
                && !is_only_about_source(filter)
            {
                *support = TableProviderFilterPushDown::Inexact;
            }
        }
        Ok(supports)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let first = &self.members[0].table;
        let whole = Request::new(session, &self.schema, first.timezone, projection, filters, limit)?;

        let (on_source, on_rows): (Vec<_>, Vec<_>) = filters.iter().cloned().partition(is_about_source);
        let mut is_wanted = vec![true; self.members.len()];
        for filter in &on_source {
            for (is_wanted, may_pass) in is_wanted.iter_mut().zip(self.may_pass(filter, session)?) {
                *is_wanted &= may_pass;
            }
        }
        let mut members = self.members.clone();
        super::retain(&mut members, is_wanted);
        if members.is_empty() {
            // No rows would look like no trouble.
            let names: Vec<_> = self.members.iter().map(|member| &*member.source).collect();
            return plan_err!("no source passes the condition on source; the fleet has {}", names.join(", "));
        }

        let own_columns = whole.projection.iter().filter_map(|column| column.checked_sub(1)).collect();
        let of_each = Request::new(session, &first.schema(), first.timezone, Some(&own_columns), &on_rows, limit)?;
        Ok(Arc::new(ZnodeScanExec::new(self.info.name, Arc::new(FleetScan { members, of_each }), None, whole)?))
    }
}

/// The sources that one query reads, and what it asks of each.
struct FleetScan {
    members: Vec<Member>,
    of_each: Request,
}

impl AnyTable for FleetScan {
    fn explain(&self, _: &Request) -> Result<String> {
        let mut reads = String::new();
        // Each may refuse the query for reasons of its own.
        for member in &self.members {
            reads = member.table.table.explain(&self.of_each)?;
        }
        let sources: Vec<_> = self.members.iter().map(|member| &*member.source).collect();
        Ok(format!("{reads}; from {}", sources.join(", ")))
    }

    fn read(&self, whole: &Request, meter: Arc<Meter>) -> BoxStream<'static, Result<RecordBatch>> {
        let (whole, of_each) = (whole.clone(), self.of_each.clone());
        let read_one = move |Member { source, table }| {
            let mut request = of_each.clone();
            request.config.set_extension(Arc::new(whole.gaps().for_source(&source)));
            let schema = Arc::clone(&whole.projected_schema);
            table.table.read(&request, Arc::clone(&meter)).map(move |rows| match rows {
                Ok(rows) => in_schema(&schema, &source, &rows),
                Err(error) => Err(naming_source(error, &source)),
            })
        };
        stream::iter(self.members.clone()).map(read_one).flatten_unordered(SOURCES_AT_ONCE).boxed()
    }
}

/// `rows`, with a column `source` before the others.
pub(crate) fn with_source(source: &str, rows: &RecordBatch) -> Result<RecordBatch> {
    let fields: Vec<_> = [Arc::new(source_field())].into_iter().chain(rows.schema().fields().iter().cloned()).collect();
    in_schema(&Arc::new(Schema::new(fields)), source, rows)
}

/// `schema` has the columns of `rows`, and may have `source` among them.
fn in_schema(schema: &SchemaRef, source: &str, rows: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = rows.columns().to_vec();
    if let Some((position, _)) = schema.column_with_name(SOURCE) {
        let names: ArrayRef = Arc::new(StringArray::from_iter_values(std::iter::repeat_n(source, rows.num_rows())));
        columns.insert(position, names);
    }
    batch(schema, columns, rows.num_rows())
}

fn naming_source(error: DataFusionError, source: &str) -> DataFusionError {
    if let DataFusionError::External(cause) = &error
        && let Some(cause) = cause.downcast_ref::<QueueError>()
    {
        return DataFusionError::External(Box::new(QueueError::InSource {
            name: source.into(),
            cause: Box::new(cause.clone()),
        }));
    }
    error
}
