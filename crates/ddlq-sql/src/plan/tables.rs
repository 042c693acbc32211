//! What the tables in a plan say of themselves. No rewrite depends on which table it is.

use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use ddlq_tables::{ColumnInfo, table_info};

/// The names of the columns that are `wanted`, if `node` is a scan of one of ddlq's tables.
pub(super) fn columns_where(node: &LogicalPlan, wanted: fn(&ColumnInfo) -> bool) -> Vec<String> {
    let LogicalPlan::TableScan(scan) = node else { return Vec::new() };
    let Ok(provider) = source_as_provider(&scan.source) else { return Vec::new() };
    let columns = table_info(&*provider).map_or(&[][..], |info| &info.columns);
    columns.iter().filter(|column| wanted(column)).map(|column| column.field.name().clone()).collect()
}
