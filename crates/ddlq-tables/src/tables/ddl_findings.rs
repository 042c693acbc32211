//! `system.ddl_findings`.

use datafusion::arrow::array::RecordBatch;
use ddlq_queue::Queue;
use ddlq_queue::diagnosis::{self, Confidence, Finding, Kind, Severity};

use super::prelude::*;

const KIND: Enum = Enum::new("kind", Kind::NAMES);
const SEVERITY: Enum = Enum::new("severity", Severity::NAMES);
const CONFIDENCE: Enum = Enum::new("confidence", Confidence::NAMES);

pub(super) struct DdlFindings {
    queue: Queue,
    options: diagnosis::Options,
}

impl DdlFindings {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone(), options: sources.options.diagnosis.clone() }
    }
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
            Column::text("evidence", "What the znodes show", |row| &row.evidence),
            Column::text("advice", "The next step. A command to paste has a line of its own", |row| &row.advice),
            Column::enumeration("confidence", "How sure it is", &CONFIDENCE, |row| row.confidence.name()),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok("entries, listings, marks, registry; twice if a host is accused".into())
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Finding> {
        let queue = self.queue.metered(Arc::clone(&scan.meter));
        let options = self.options.clone();
        all_at_once(async move {
            let (_, findings) = queue.diagnose(&options).await?;
            Ok(findings)
        })
    }
}

/// Findings as the rows of `system.ddl_findings`.
pub fn findings_batch(findings: &[Finding]) -> Result<RecordBatch> {
    adapter::batch_of::<DdlFindings>(findings)
}
