//! Holds the reference of columns in `docs/tables.md` to the tables' own declarations. `UPDATE_EXPECT=1` rewrites it.

use ddlq_tables::types::type_name;
use ddlq_tables::{SCHEMA, TableInfo, table_info};
use ddlq_tests::{Scene, repository};

/// All that follows this line of the page is generated.
const MARKER: &str = "<!-- Generated from the tables' own declarations: UPDATE_EXPECT=1 scripts/test reference -->\n";

#[tokio::test]
async fn the_docs_describe_every_column() {
    let context = Scene::context(Scene::in_memory().await.queue());
    let schema = context.catalog("datafusion").unwrap().schema(SCHEMA).unwrap();
    let mut names = schema.table_names();
    names.sort();

    let path = repository("docs/tables.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (prose, _) = page.split_once(MARKER).unwrap();
    let mut wanted = format!("{prose}{MARKER}");
    for name in names {
        wanted += &section(table_info(&*schema.table(&name).await.unwrap().unwrap()).unwrap());
    }
    expect_test::expect_file![path].assert_eq(&wanted);
}

fn section(table: &TableInfo) -> String {
    let mut text =
        format!("\n### {}\n\n{}\n\n| Column | Type | Meaning |\n|---|---|---|\n", table.name, table.description);
    for column in &table.columns {
        let field = &column.field;
        assert!(!column.description.is_empty(), "{}.{} has no description", table.name, field.name());
        let mut meaning = column.description.to_owned();
        if let Some(values) = column.enum_values {
            let names: Vec<_> = values.pairs().map(|(name, _)| format!("`{name}`")).collect();
            meaning += &format!(". One of {}", names.join(", "));
        }
        if let Some(name) = column.former_name {
            meaning += &format!(". Also `{name}` in ClickHouse's SQL");
        }
        let nullable = if field.is_nullable() { "?" } else { "" };
        text += &format!("| `{}` | {}{nullable} | {meaning} |\n", field.name(), type_name(field.data_type()));
    }
    text
}
