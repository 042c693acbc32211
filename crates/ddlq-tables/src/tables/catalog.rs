//! What `databases`, `tables` and `columns` share. They list the catalog of the query's own session.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::{Result, plan_err};

use crate::adapter::{Note, Request};

pub(super) const NOT_A_SERVERS: &[Note] = &[Note {
    words: &[],
    text: "databases, tables and columns list what ddlq serves, not what a ClickHouse server holds",
}];

pub(super) struct ListedTable {
    pub(super) database: String,
    pub(super) name: String,
    /// `None` if its schema cannot open it.
    pub(super) provider: Option<Arc<dyn TableProvider>>,
}

pub(super) fn explain(request: &Request) -> Result<String> {
    match request.catalog {
        Some(_) => Ok("catalog".into()),
        None => plan_err!("this session does not show its catalog; use information_schema"),
    }
}

pub(super) fn database_names(request: &Request) -> Vec<String> {
    let mut names = request.catalog.as_ref().map(|catalog| catalog.schema_names()).unwrap_or_default();
    names.sort();
    names
}

pub(super) async fn tables(request: &Request) -> Vec<ListedTable> {
    let mut rows = Vec::new();
    for database in database_names(request) {
        let Some(schema) = request.catalog.as_ref().and_then(|catalog| catalog.schema(&database)) else { continue };
        let mut names = schema.table_names();
        names.sort();
        for name in names {
            let provider = schema.table(&name).await.ok().flatten();
            rows.push(ListedTable { database: database.clone(), name, provider });
        }
    }
    rows
}
