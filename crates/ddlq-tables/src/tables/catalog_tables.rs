//! `system.tables`.

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::logical_expr::TableType;

use super::catalog::{self, ListedTable};
use super::prelude::*;

pub(super) struct Tables;

impl Tables {
    pub(super) fn new(_: &Sources) -> Self {
        Self
    }
}

type Column = adapter::Column<ListedTable>;

impl SystemTable for Tables {
    type Row = ListedTable;
    type Stage = ();

    const NAME: &str = "tables";
    const DESCRIPTION: &str = "One row for each table of ddlq's own session.";
    const NOTES: &[Note] = catalog::NOT_A_SERVERS;
    // An engine may well have such a table of its own.
    const IS_OPTIONAL: bool = true;

    fn columns() -> Vec<Column> {
        vec![
            Column::text("database", "Its schema", |row| &row.database),
            Column::text("name", "Its name", |row| &row.name),
            Column::nullable_text("engine", "System, View or DataFusion", |row| row.provider.as_deref().map(engine)),
            Column::uint8("is_temporary", "0", |_| 0_u8),
            Column::unknown("total_rows", DataType::UInt64),
            Column::unknown("total_bytes", DataType::UInt64),
            Column::text("comment", "Empty", |_| ""),
            Column::text("table", "The same as name", |row| &row.name),
        ]
    }

    fn explain(&self, scan: &ScanOf<Self>) -> Result<String> {
        catalog::explain(&scan.request)
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<ListedTable> {
        all_at_once(async move { Ok(catalog::tables(&scan.request).await) })
    }
}

fn engine(provider: &dyn TableProvider) -> &'static str {
    if adapter::table_info(provider).is_some() {
        "System"
    } else if provider.table_type() == TableType::View {
        "View"
    } else {
        "DataFusion"
    }
}
