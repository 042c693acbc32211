//! What the server says of itself and of its tables.

use std::sync::Arc;

use arrow_flight::error::Result;
use arrow_flight::sql::metadata::{SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoDataBuilder};
use arrow_flight::sql::{Command, CommandGetTables, Nullable, Searchable, SqlInfo, XdbcDataType};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::SchemaProvider;
use datafusion::logical_expr::TableType;

use crate::runner::Runner;
use crate::types::portable_schema;

/// The answer to a metadata command, or `None` for another kind of command.
pub(crate) async fn answer(runner: &Runner, command: Command) -> Result<Option<RecordBatch>> {
    let (text, number) = (DataType::Utf8, DataType::Int32);
    let no_rows = |fields: Vec<Field>| Ok(RecordBatch::new_empty(Arc::new(Schema::new(fields))));
    let batch = match command {
        Command::CommandGetCatalogs(request) => {
            let mut builder = request.into_builder();
            runner.sql.state().catalog_list().catalog_names().into_iter().for_each(|name| builder.append(name));
            builder.build()
        }
        Command::CommandGetDbSchemas(mut request) => {
            request.catalog.take_if(|catalog| catalog.is_empty());
            let mut builder = request.into_builder();
            schemas(runner).iter().for_each(|(catalog, schema, _)| builder.append(catalog, schema));
            builder.build()
        }
        Command::CommandGetTables(request) => tables(runner, request).await,
        Command::CommandGetTableTypes(request) => {
            let mut builder = request.into_builder();
            ["TABLE", "VIEW"].into_iter().for_each(|name| builder.append(name));
            builder.build()
        }
        Command::CommandGetSqlInfo(request) => request.into_builder(&sql_info(runner).build()?).build(),
        Command::CommandGetXdbcTypeInfo(request) => request.into_builder(&type_info().build()?).build(),
        Command::CommandGetPrimaryKeys(_) => {
            let names = ["catalog_name", "db_schema_name", "table_name", "column_name", "key_name"];
            let fields =
                names.map(|name| Field::new(name, text.clone(), !matches!(name, "table_name" | "column_name")));
            no_rows(fields.into_iter().chain([Field::new("key_sequence", number, false)]).collect())
        }
        Command::CommandGetImportedKeys(_)
        | Command::CommandGetExportedKeys(_)
        | Command::CommandGetCrossReference(_) => {
            let parts = [("catalog", true), ("db_schema", true), ("table", false), ("column", false)];
            let sides = ["pk", "fk"].into_iter().flat_map(|side| {
                parts.map(|(part, nullable)| Field::new(format!("{side}_{part}_name"), DataType::Utf8, nullable))
            });
            let names = ["fk_key_name", "pk_key_name"].map(|name| Field::new(name, text.clone(), true));
            let rules = ["update_rule", "delete_rule"].map(|name| Field::new(name, DataType::UInt8, false));
            no_rows(sides.chain([Field::new("key_sequence", number, false)]).chain(names).chain(rules).collect())
        }
        _ => return Ok(None),
    };
    batch.map(Some)
}

fn schemas(runner: &Runner) -> Vec<(String, String, Arc<dyn SchemaProvider>)> {
    let (catalogs, mut found) = (runner.sql.state().catalog_list(), Vec::new());
    for (name, catalog) in
        catalogs.catalog_names().into_iter().filter_map(|name| Some((name.clone(), catalogs.catalog(&name)?)))
    {
        found.extend(
            catalog
                .schema_names()
                .into_iter()
                .filter_map(|schema| Some((name.clone(), schema.clone(), catalog.schema(&schema)?))),
        );
    }
    found
}

async fn tables(runner: &Runner, mut request: CommandGetTables) -> Result<RecordBatch> {
    request.catalog.take_if(|catalog| catalog.is_empty());
    // Clients say TABLE, table or BASE TABLE, and the builder compares exactly.
    request.table_types.iter_mut().for_each(|name| *name = name.to_ascii_uppercase().replace("BASE ", ""));
    let mut builder = request.into_builder();
    for (catalog, schema, provider) in schemas(runner) {
        for name in provider.table_names() {
            if let Ok(Some(table)) = provider.table(&name).await {
                let kind = if table.table_type() == TableType::View { "VIEW" } else { "TABLE" };
                builder.append(&catalog, &schema, name, kind, &portable_schema(&table.schema()))?;
            }
        }
    }
    builder.build()
}

/// The FlightSQL Grafana plugin reads rows 17 to 21 by position, so no id below 508 may be added or left out.
fn sql_info(runner: &Runner) -> SqlInfoDataBuilder {
    const NULLS_AT_END: i32 = 3;
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "ddlq");
    info.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
    info.append(SqlInfo::FlightSqlServerArrowVersion, datafusion::arrow::ARROW_VERSION);
    info.append(
        SqlInfo::FlightSqlServerStatementTimeout,
        i32::try_from(runner.limits.query_timeout.as_millis()).unwrap_or(i32::MAX),
    );
    [SqlInfo::FlightSqlServerReadOnly, SqlInfo::FlightSqlServerSql, SqlInfo::SqlAllTablesAreSelectable]
        .into_iter()
        .for_each(|id| info.append(id, true));
    let absent = [
        SqlInfo::FlightSqlServerSubstrait,
        SqlInfo::FlightSqlServerCancel,
        SqlInfo::SqlDdlCatalog,
        SqlInfo::SqlDdlSchema,
        SqlInfo::SqlDdlTable,
    ];
    absent.into_iter().for_each(|id| info.append(id, false));
    [SqlInfo::FlightSqlServerTransaction, SqlInfo::SqlIdentifierCase, SqlInfo::SqlQuotedIdentifierCase]
        .into_iter()
        .for_each(|id| info.append(id, 0));
    info.append(SqlInfo::SqlIdentifierQuoteChar, "\"");
    info.append(SqlInfo::SqlNullOrdering, NULLS_AT_END);
    info.append(SqlInfo::SqlSearchStringEscape, "\\");
    for (id, words) in [
        (SqlInfo::SqlKeywords, "FORMAT ILIKE LIMIT PREWHERE QUALIFY SETTINGS"),
        (SqlInfo::SqlNumericFunctions, "abs ceil floor intDiv round toFloat64 toInt64"),
        (
            SqlInfo::SqlStringFunctions,
            "concat extract length lower match position replace splitByChar startsWith substring toString",
        ),
        (SqlInfo::SqlSystemFunctions, "currentDatabase errorCodeToName hostName if ifNull"),
        (
            SqlInfo::SqlDatetimeFunctions,
            "dateDiff date_bin formatDateTime now toDate toDateTime toStartOfHour toUnixTimestamp",
        ),
    ] {
        info.append(id, &words.split(' ').collect::<Vec<_>>()[..]);
    }
    info
}

fn type_info() -> XdbcTypeInfoDataBuilder {
    use XdbcDataType::{XdbcBigint, XdbcBit, XdbcDouble, XdbcTimestamp, XdbcVarchar};
    let mut types = XdbcTypeInfoDataBuilder::new();
    for (name, kind) in [
        ("Bool", XdbcBit),
        ("Int64", XdbcBigint),
        ("Float64", XdbcDouble),
        ("String", XdbcVarchar),
        ("DateTime", XdbcTimestamp),
    ] {
        let (nullable, searchable) = (Nullable::NullabilityNullable, Searchable::Full);
        types.append(XdbcTypeInfo {
            type_name: name.into(),
            data_type: kind,
            sql_data_type: kind,
            nullable,
            searchable,
            ..Default::default()
        });
    }
    types
}
