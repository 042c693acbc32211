//! `system.ddl_findings`: one row for each cause of trouble, worst first.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_queue::diagnosis::{Confidence, Finding, Kind, Severity};
use futures::{StreamExt, stream};

use crate::adapter::{Column, Rows, Scan, SystemTable, Type};
use crate::enums::Enum;

const KIND: Enum = Enum { column: "kind", names: Kind::NAMES, first: 0 };
const SEVERITY: Enum = Enum { column: "severity", names: Severity::NAMES, first: 0 };
const CONFIDENCE: Enum = Enum { column: "confidence", names: Confidence::NAMES, first: 0 };

pub(super) struct DdlFindings;

impl SystemTable for DdlFindings {
    type Row = Finding;
    const NAME: &'static str = "ddl_findings";
    const COLUMNS: &'static [Column<Finding>] = &[
        Column::new("kind", Type::Enum(&KIND), |finding: &Finding| finding.kind.name().into()),
        Column::new("severity", Type::Enum(&SEVERITY), |finding: &Finding| finding.severity.name().into()),
        Column::new("host", Type::Text, |finding: &Finding| finding.host.as_ref().map(|host| &host.name).into())
            .nullable(),
        Column::new("port", Type::UInt16, |finding: &Finding| finding.host.as_ref().and_then(|host| host.port).into())
            .nullable(),
        Column::new("entry", Type::Text, |finding: &Finding| finding.entry.as_ref().into()).nullable(),
        Column::new("waiting", Type::Int64, |finding: &Finding| finding.waiting.into()),
        Column::new("evidence", Type::Text, |finding: &Finding| (&finding.evidence).into()),
        Column::new("advice", Type::Text, |finding: &Finding| (&finding.advice).into()),
        Column::new("confidence", Type::Enum(&CONFIDENCE), |finding: &Finding| finding.confidence.name().into()),
    ];

    fn plan(_: &Scan) -> Result<String> {
        Ok("entries, listings, marks, registry; twice if a host is accused".into())
    }

    fn rows(scan: Arc<Scan>) -> Rows<Finding> {
        stream::once(async move { Ok(scan.queue.diagnose(&scan.options.diagnosis).await?.1) }).boxed()
    }
}
