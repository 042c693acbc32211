//! `system.columns`.

use super::catalog::{self, ListedTable};
use super::prelude::*;
use crate::types::declared_type_name;

pub(super) struct Row {
    database: String,
    table: String,
    name: String,
    type_name: String,
    position: u64,
}

pub(super) struct Columns;

impl Columns {
    pub(super) fn new(_: &Sources) -> Self {
        Self
    }
}

type Column = adapter::Column<Row>;

impl SystemTable for Columns {
    type Row = Row;
    type Stage = ();

    const NAME: &str = "columns";
    const DESCRIPTION: &str = "One row for each column of each table of ddlq's own session.";
    const NOTES: &[Note] = catalog::NOT_A_SERVERS;
    // An engine may well have such a table of its own.
    const IS_OPTIONAL: bool = true;

    fn columns() -> Vec<Column> {
        vec![
            Column::text("database", "Its table's schema", |row| &row.database),
            Column::text("table", "Its table", |row| &row.table),
            Column::text("name", "Its name", |row| &row.name),
            Column::text("type", "ClickHouse's name for its type", |row| &row.type_name),
            Column::uint64("position", "Its place in the table, from 1", |row| row.position),
            Column::text("default_kind", "Empty", |_| ""),
            Column::text("default_expression", "Empty", |_| ""),
            Column::text("comment", "Empty", |_| ""),
            Column::text("column", "The same as name", |row| &row.name),
        ]
    }

    fn explain(&self, scan: &ScanOf<Self>) -> Result<String> {
        catalog::explain(&scan.request)
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Row> {
        all_at_once(async move { Ok(catalog::tables(&scan.request).await.iter().flat_map(rows_of).collect()) })
    }
}

fn rows_of(table: &ListedTable) -> Vec<Row> {
    let Some(provider) = &table.provider else { return Vec::new() };
    let mut rows = Vec::new();
    for (field, position) in provider.schema().fields().iter().zip(1..) {
        let values = adapter::table_info(&**provider).and_then(|info| info.column(field.name())?.enum_values);
        rows.push(Row {
            database: table.database.clone(),
            table: table.name.clone(),
            name: field.name().clone(),
            type_name: declared_type_name(field.data_type(), values, field.is_nullable()),
            position,
        });
    }
    rows
}
