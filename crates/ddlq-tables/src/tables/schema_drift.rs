//! `system.schema_drift`.

use ddlq_queue::{Difference, Replication, diagnosis};

use super::background::all_in_background;
use super::prelude::*;

pub(super) struct SchemaDrift {
    replication: Replication,
    options: diagnosis::Options,
}

impl SchemaDrift {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { replication: sources.replication.clone(), options: sources.diagnosis_options() }
    }
}

type Column = adapter::Column<Difference>;

impl SystemTable for SchemaDrift {
    type Row = Difference;
    type Stage = ();

    const NAME: &str = "schema_drift";
    const DESCRIPTION: &str =
        "One row for each way in which a host's schema is not like its peers', or is not known to be.";
    const IS_OPTIONAL: bool = true;

    fn columns() -> Vec<Column> {
        vec![
            Column::nullable_text("database", "NULL if the host did not answer", |row| row.database.as_deref()),
            Column::nullable_text("table", "The table, view or dictionary. NULL for the database itself", |row| {
                row.table.as_deref()
            }),
            Column::text("host", "The host that differs", |row| &row.host.name),
            Column::uint16("port", "NULL if its id is malformed", |row| row.host.port),
            Column::text("what", "Such as `table`, `column price` or `sorting key`, or `unknown`", |row| &row.what),
            Column::text("expected", "What most of its peers have", |row| &row.expected),
            Column::text("found", "What it has. For `unknown`, the reason", |row| &row.found),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        let servers = if self.options.host_queries.is_some() { ", the servers" } else { "" };
        Ok(format!("entries, listings, marks, registry, replicas, databases, definitions{servers}"))
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Difference> {
        let replication = self.replication.metered(Arc::clone(&scan.meter)).with_gaps(scan.request.gaps());
        let options = self.options.clone();
        all_in_background(async move { replication.schema_drift(&options).await })
    }
}
