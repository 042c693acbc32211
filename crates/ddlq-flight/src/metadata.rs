//! What the server says of itself and of its tables.

use std::sync::Arc;

use arrow_flight::error::Result;
use arrow_flight::sql::metadata::{SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoDataBuilder};
use arrow_flight::sql::{Command, CommandGetTables, Nullable, Searchable, SqlInfo, XdbcDataType};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::catalog::SchemaProvider;
use datafusion::logical_expr::TableType;
use ddlq_serve::QueryService;

use crate::types::portable_schema;

/// The answer to a metadata command, or `None` for another kind of command.
pub(crate) async fn answer(queries: &QueryService, command: Command) -> Result<Option<RecordBatch>> {
    let batch = match command {
        Command::CommandGetCatalogs(request) => {
            let mut builder = request.into_builder();
            for name in queries.sql().state().catalog_list().catalog_names() {
                builder.append(name);
            }
            builder.build()
        }
        Command::CommandGetDbSchemas(mut request) => {
            request.catalog.take_if(|catalog| catalog.is_empty());
            let mut builder = request.into_builder();
            for schema in schemas(queries) {
                builder.append(schema.catalog, schema.name);
            }
            builder.build()
        }
        Command::CommandGetTables(request) => tables(queries, request).await,
        Command::CommandGetTableTypes(request) => {
            let mut builder = request.into_builder();
            builder.append("TABLE");
            builder.append("VIEW");
            builder.build()
        }
        Command::CommandGetSqlInfo(request) => request.into_builder(&sql_info(queries).build()?).build(),
        Command::CommandGetXdbcTypeInfo(request) => request.into_builder(&type_info().build()?).build(),
        Command::CommandGetPrimaryKeys(_) => Ok(no_primary_keys()),
        Command::CommandGetImportedKeys(_)
        | Command::CommandGetExportedKeys(_)
        | Command::CommandGetCrossReference(_) => Ok(no_foreign_keys()),
        _ => return Ok(None),
    };
    batch.map(Some)
}

fn no_primary_keys() -> RecordBatch {
    RecordBatch::new_empty(Arc::new(Schema::new(vec![
        Field::new("catalog_name", DataType::Utf8, true),
        Field::new("db_schema_name", DataType::Utf8, true),
        Field::new("table_name", DataType::Utf8, false),
        Field::new("column_name", DataType::Utf8, false),
        Field::new("key_name", DataType::Utf8, true),
        Field::new("key_sequence", DataType::Int32, false),
    ])))
}

fn no_foreign_keys() -> RecordBatch {
    let mut fields = Vec::new();
    for side in ["pk", "fk"] {
        fields.extend([
            Field::new(format!("{side}_catalog_name"), DataType::Utf8, true),
            Field::new(format!("{side}_db_schema_name"), DataType::Utf8, true),
            Field::new(format!("{side}_table_name"), DataType::Utf8, false),
            Field::new(format!("{side}_column_name"), DataType::Utf8, false),
        ]);
    }
    fields.extend([
        Field::new("key_sequence", DataType::Int32, false),
        Field::new("fk_key_name", DataType::Utf8, true),
        Field::new("pk_key_name", DataType::Utf8, true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ]);
    RecordBatch::new_empty(Arc::new(Schema::new(fields)))
}

struct NamedSchema {
    catalog: String,
    name: String,
    provider: Arc<dyn SchemaProvider>,
}

fn schemas(queries: &QueryService) -> Vec<NamedSchema> {
    let catalogs = queries.sql().state().catalog_list();
    let mut found = Vec::new();
    for catalog_name in catalogs.catalog_names() {
        let Some(catalog) = catalogs.catalog(&catalog_name) else { continue };
        for name in catalog.schema_names() {
            if let Some(provider) = catalog.schema(&name) {
                found.push(NamedSchema { catalog: catalog_name.clone(), name, provider });
            }
        }
    }
    found
}

async fn tables(queries: &QueryService, mut request: CommandGetTables) -> Result<RecordBatch> {
    request.catalog.take_if(|catalog| catalog.is_empty());
    // Clients say TABLE, table or BASE TABLE, and the builder compares exactly.
    for name in &mut request.table_types {
        *name = name.to_ascii_uppercase().replace("BASE ", "");
    }
    let mut builder = request.into_builder();
    for NamedSchema { catalog, name: schema, provider } in schemas(queries) {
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
fn sql_info(queries: &QueryService) -> SqlInfoDataBuilder {
    const NULLS_AT_END: i32 = 3;
    let mut info = SqlInfoDataBuilder::new();
    info.append(SqlInfo::FlightSqlServerName, "ddlq");
    info.append(SqlInfo::FlightSqlServerVersion, env!("CARGO_PKG_VERSION"));
    info.append(SqlInfo::FlightSqlServerArrowVersion, datafusion::arrow::ARROW_VERSION);
    info.append(
        SqlInfo::FlightSqlServerStatementTimeout,
        i32::try_from(queries.limits().query_timeout.as_millis()).unwrap_or(i32::MAX),
    );
    for id in [SqlInfo::FlightSqlServerReadOnly, SqlInfo::FlightSqlServerSql, SqlInfo::SqlAllTablesAreSelectable] {
        info.append(id, true);
    }
    let absent = [
        SqlInfo::FlightSqlServerSubstrait,
        SqlInfo::FlightSqlServerCancel,
        SqlInfo::SqlDdlCatalog,
        SqlInfo::SqlDdlSchema,
        SqlInfo::SqlDdlTable,
    ];
    for id in absent {
        info.append(id, false);
    }
    for id in [SqlInfo::FlightSqlServerTransaction, SqlInfo::SqlIdentifierCase, SqlInfo::SqlQuotedIdentifierCase] {
        info.append(id, 0);
    }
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
        let nullable = Nullable::NullabilityNullable;
        let searchable = Searchable::Full;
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
