//! `system.databases`, `system.tables` and `system.columns`: what the session's own catalog holds.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::TableType;
use futures::{StreamExt, stream};

use crate::adapter::{Column, Note, Rows, Scan, SystemTable, Table, Type};
use crate::types::declared_type_name;

const NOT_A_SERVERS: &[Note] = &[Note {
    words: &[],
    text: "databases, tables and columns list what ddlq serves, not what a ClickHouse server holds",
}];

pub(super) struct Databases;

impl SystemTable for Databases {
    type Row = String;
    const NAME: &'static str = "databases";
    const NOTES: &'static [Note] = NOT_A_SERVERS;
    const COLUMNS: &'static [Column<String>] = &[
        Column::new("name", Type::Text, |name: &String| name.into()),
        Column::new("engine", Type::Text, |_| "Memory".into()),
        Column::new("comment", Type::Text, |_| "".into()),
        Column::new("database", Type::Text, |name: &String| name.into()),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        match scan.catalog {
            Some(_) => Ok("catalog".into()),
            None => plan_err!("this session does not show its catalog; use information_schema"),
        }
    }

    fn rows(scan: Arc<Scan>) -> Rows<String> {
        stream::iter([Ok(database_names(&scan))]).boxed()
    }
}

pub(super) struct Tables;

pub(super) struct TableRow {
    database: String,
    name: String,
    /// `None` if its schema cannot open it.
    provider: Option<Arc<dyn TableProvider>>,
}

impl SystemTable for Tables {
    type Row = TableRow;
    const NAME: &'static str = "tables";
    const NOTES: &'static [Note] = NOT_A_SERVERS;
    const COLUMNS: &'static [Column<TableRow>] = &[
        Column::new("database", Type::Text, |row: &TableRow| (&row.database).into()),
        Column::new("name", Type::Text, |row: &TableRow| (&row.name).into()),
        Column::new("engine", Type::Text, |row: &TableRow| row.provider.as_deref().map(engine).into()).nullable(),
        Column::new("is_temporary", Type::UInt8, |_| false.into()),
        Column::unknown("total_rows", Type::UInt64),
        Column::unknown("total_bytes", Type::UInt64),
        Column::new("comment", Type::Text, |_| "".into()),
        Column::new("table", Type::Text, |row: &TableRow| (&row.name).into()),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        Databases::plan(scan)
    }

    fn rows(scan: Arc<Scan>) -> Rows<TableRow> {
        stream::once(async move { Ok(tables(&scan).await) }).boxed()
    }
}

pub(super) struct Columns;

pub(super) struct ColumnRow {
    database: String,
    table: String,
    name: String,
    type_name: String,
    position: usize,
}

impl SystemTable for Columns {
    type Row = ColumnRow;
    const NAME: &'static str = "columns";
    const NOTES: &'static [Note] = NOT_A_SERVERS;
    const COLUMNS: &'static [Column<ColumnRow>] = &[
        Column::new("database", Type::Text, |row: &ColumnRow| (&row.database).into()),
        Column::new("table", Type::Text, |row: &ColumnRow| (&row.table).into()),
        Column::new("name", Type::Text, |row: &ColumnRow| (&row.name).into()),
        Column::new("type", Type::Text, |row: &ColumnRow| (&row.type_name).into()),
        Column::new("position", Type::UInt64, |row: &ColumnRow| row.position.into()),
        Column::new("default_kind", Type::Text, |_| "".into()),
        Column::new("default_expression", Type::Text, |_| "".into()),
        Column::new("comment", Type::Text, |_| "".into()),
        Column::new("column", Type::Text, |row: &ColumnRow| (&row.name).into()),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        Databases::plan(scan)
    }

    fn rows(scan: Arc<Scan>) -> Rows<ColumnRow> {
        stream::once(async move { Ok(tables(&scan).await.iter().flat_map(columns).collect()) }).boxed()
    }
}

fn database_names(scan: &Scan) -> Vec<String> {
    let mut names = scan.catalog.as_ref().map(|catalog| catalog.schema_names()).unwrap_or_default();
    names.sort();
    names
}

async fn tables(scan: &Scan) -> Vec<TableRow> {
    let mut rows = Vec::new();
    for database in database_names(scan) {
        let Some(schema) = scan.catalog.as_ref().and_then(|catalog| catalog.schema(&database)) else { continue };
        let mut names = schema.table_names();
        names.sort();
        for name in names {
            let provider = schema.table(&name).await.ok().flatten();
            rows.push(TableRow { database: database.clone(), name, provider });
        }
    }
    rows
}

fn engine(provider: &dyn TableProvider) -> &'static str {
    if provider.downcast_ref::<Table>().is_some() {
        "System"
    } else if provider.table_type() == TableType::View {
        "View"
    } else {
        "DataFusion"
    }
}

fn columns(table: &TableRow) -> Vec<ColumnRow> {
    let Some(provider) = &table.provider else { return Vec::new() };
    let mut rows = Vec::new();
    for (field, position) in provider.schema().fields().iter().zip(1..) {
        let values = provider.downcast_ref::<Table>().and_then(|ours| ours.enum_of(field.name()));
        rows.push(ColumnRow {
            database: table.database.clone(),
            table: table.name.clone(),
            name: field.name().clone(),
            type_name: declared_type_name(field.data_type(), values, field.is_nullable()),
            position,
        });
    }
    rows
}
