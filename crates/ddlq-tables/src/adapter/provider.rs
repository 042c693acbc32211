//! The `TableProvider` around a table.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use chrono_tz::Tz;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use super::exec::ZnodeScanExec;
use super::fleet::FleetTable;
use super::info::{Note, TableInfo};
use super::request::Request;
use super::system_table::{AnyTable, SystemTable, TableWithColumns};

/// What a table says of itself. `None` for one that is not from this crate.
pub fn table_info(table: &dyn TableProvider) -> Option<&TableInfo> {
    let of_fleet = || table.downcast_ref::<FleetTable>().map(FleetTable::info);
    table.downcast_ref::<Table>().map(Table::info).or_else(of_fleet)
}

/// The notes on a table. One that is not from this crate has none.
pub fn notes(table: &dyn TableProvider) -> &'static [Note] {
    table_info(table).map_or(&[], |info| info.notes)
}

pub(crate) struct Table {
    info: TableInfo,
    schema: SchemaRef,
    pub(super) timezone: Tz,
    sort_column: Option<&'static str>,
    is_optional: bool,
    pub(super) table: Arc<dyn AnyTable>,
}

impl Table {
    pub(crate) fn new<T: SystemTable>(table: T, timezone: Tz) -> Self {
        let columns = T::columns();
        let infos: Vec<_> = columns.iter().map(|column| column.info(timezone)).collect();
        let fields: Vec<_> = infos.iter().map(|info| info.field.clone()).collect();
        Self {
            info: TableInfo { name: T::NAME, description: T::DESCRIPTION, columns: infos, notes: T::NOTES },
            schema: Arc::new(Schema::new(fields)),
            timezone,
            sort_column: T::SORT_COLUMN,
            is_optional: T::IS_OPTIONAL,
            table: Arc::new(TableWithColumns { table, columns: columns.into() }),
        }
    }

    pub(crate) fn info(&self) -> &TableInfo {
        &self.info
    }

    /// See [`SystemTable::IS_OPTIONAL`].
    pub(crate) fn is_optional(&self) -> bool {
        self.is_optional
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.info.name)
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
        let support = |filter: &&Expr| {
            if filter.is_volatile() || filter.exists(|part| Ok(depends_on_more_than_the_row(part)))? {
                Ok(TableProviderFilterPushDown::Unsupported)
            } else {
                Ok(TableProviderFilterPushDown::Exact)
            }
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
        let request = Request::new(session, &self.schema, self.timezone, projection, filters, limit)?;
        Ok(Arc::new(ZnodeScanExec::new(self.info.name, Arc::clone(&self.table), self.sort_column, request)?))
    }
}

fn depends_on_more_than_the_row(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::ScalarSubquery(_)
            | Expr::InSubquery(_)
            | Expr::Exists(_)
            | Expr::SetComparison(_)
            | Expr::OuterReferenceColumn(..)
            | Expr::Placeholder(_)
    )
}
