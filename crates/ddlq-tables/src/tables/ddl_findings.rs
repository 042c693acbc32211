//! `system.ddl_findings`.

use datafusion::arrow::array::RecordBatch;
use ddlq_queue::diagnosis::{self, Confidence, Finding, Kind, Severity};
use ddlq_queue::{Queue, Replication};

use super::background::all_in_background;
use super::prelude::*;
use crate::adapter::Table;

const KIND: Enum = Enum::new("kind", Kind::NAMES);
const SEVERITY: Enum = Enum::new("severity", Severity::NAMES);
const CONFIDENCE: Enum = Enum::new("confidence", Confidence::NAMES);

pub(super) struct DdlFindings {
    replication: Replication,
    options: diagnosis::Options,
    /// Set if a queue that cannot be read is a finding, and no error.
    reports_unread: Option<Queue>,
}

impl DdlFindings {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { replication: sources.replication.clone(), options: sources.diagnosis_options(), reports_unread: None }
    }
}

/// The table for alerts over a fleet, where one dead source must not hide what is wrong with the others.
pub(crate) fn findings_with_unread_queue(sources: &Sources) -> Table {
    let table = DdlFindings { reports_unread: Some(sources.queue.clone()), ..DdlFindings::new(sources) };
    Table::new(table, sources.options.timezone)
}

type Column = adapter::Column<Finding>;

impl SystemTable for DdlFindings {
    type Row = Finding;
    type Stage = ();

    const NAME: &str = "ddl_findings";
    const DESCRIPTION: &str = "One row for each cause of trouble, worst first.";

    fn columns() -> Vec<Column> {
        vec![
            Column::enumeration("kind", "What it is", &KIND, |row| row.kind.name()),
            Column::enumeration("severity", "How bad it is", &SEVERITY, |row| row.severity.name()),
            Column::nullable_text("host", "The host, if it is about one", |row| Some(&row.host.as_ref()?.name)),
            Column::uint16("port", "That host's port", |row| row.host.as_ref()?.port),
            Column::nullable_text("entry", "The entry that blocks, or that it is about", |row| row.entry.as_deref()),
            Column::count("waiting", "The unfinished entries that it holds up, that one included", |row| row.waiting),
            Column::text("evidence", "What the znodes show, from the entry down to the cause", |row| &row.evidence),
            Column::text("advice", "The next step. A command to paste has a line of its own", |row| &row.advice),
            Column::enumeration("confidence", "How sure it is", &CONFIDENCE, |row| row.confidence.name()),
            Column::text("queue", "The path of the queue, or of the database's log, that the entry is in", |row| {
                &row.queue
            }),
            Column::nullable_text("database", "The database that it is about", |row| row.database.as_deref()),
            Column::nullable_text("table", "The table that it is about", |row| row.table.as_deref()),
            Column::text("remedy", "The kind of thing to do, such as `start-host`", |row| row.remedy.action.name()),
            Column::nullable_text(
                "command",
                "The advice's first step, if it is a ddlq command that needs only `--yes`",
                |row| row.command.as_deref(),
            ),
            Column::nullable_text(
                "statement",
                "The advice's first step, if it is SQL to run directly on the host",
                |row| row.statement.as_deref(),
            ),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok("entries, listings, marks, registry, replicas, databases; twice if a host is accused".into())
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Finding> {
        let replication = self.replication.metered(Arc::clone(&scan.meter));
        let options = self.options.clone();
        let reports_unread = self.reports_unread.clone();
        all_in_background(async move {
            match (replication.diagnose(&options).await, reports_unread) {
                (Ok((_, findings)), _) => Ok(findings),
                (Err(error), Some(queue)) => Ok(vec![Finding::of_unread_queue(&queue, &error)]),
                (Err(error), None) => Err(error),
            }
        })
    }
}

/// Findings as the rows of `system.ddl_findings`.
pub fn findings_batch(findings: &[Finding]) -> Result<RecordBatch> {
    adapter::batch_of::<DdlFindings>(findings)
}

/// One source's findings as the rows of `fleet.ddl_findings`.
pub fn fleet_findings_batch(source: &str, findings: &[Finding]) -> Result<RecordBatch> {
    adapter::with_source(source, &findings_batch(findings)?)
}
