//! `system.databases`.

use super::catalog;
use super::prelude::*;

pub(super) struct Databases;

impl Databases {
    pub(super) fn new(_: &Sources) -> Self {
        Self
    }
}

type Column = adapter::Column<String>;

impl SystemTable for Databases {
    type Row = String;
    type Stage = ();

    const NAME: &str = "databases";
    const DESCRIPTION: &str = "One row for each schema of ddlq's own session.";
    const NOTES: &[Note] = catalog::NOT_A_SERVERS;
    // An engine may well have such a table of its own.
    const IS_OPTIONAL: bool = true;

    fn columns() -> Vec<Column> {
        vec![
            Column::text("name", "Its name", |name| name),
            Column::text("engine", "Always Memory", |_| "Memory"),
            Column::text("comment", "Empty", |_| ""),
            Column::text("database", "The same as name", |name| name),
        ]
    }

    fn explain(&self, scan: &ScanOf<Self>) -> Result<String> {
        catalog::explain(&scan.request)
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<String> {
        all_at_once(async move { Ok(catalog::database_names(&scan.request)) })
    }
}
