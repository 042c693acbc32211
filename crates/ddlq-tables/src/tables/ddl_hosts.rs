//! `system.ddl_hosts`: one row for each host.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_queue::{HostView, Reading, Submission};
use futures::{StreamExt, stream};

use crate::adapter::{Column, Rows, Scan, SystemTable, Type};

pub(super) struct DdlHosts;

pub(super) struct Row {
    reading: Arc<Reading>,
    view: HostView,
}

impl SystemTable for DdlHosts {
    type Row = Row;
    const NAME: &'static str = "ddl_hosts";
    const COLUMNS: &'static [Column<Row>] = &[
        Column::new("host", Type::Text, |row: &Row| (&row.view.host.name).into()),
        Column::new("port", Type::UInt16, |row: &Row| row.view.host.port.into()).nullable(),
        Column::new("online", Type::Bool, |row: &Row| row.view.online.into()).nullable(),
        Column::new("waiting", Type::Int64, |row: &Row| row.view.waiting.len().into()),
        Column::new("failed", Type::Int64, |row: &Row| row.view.failed.into()),
        Column::new("head_entry", Type::Text, |row: &Row| row.head().map(|head| &head.name).into()).nullable(),
        Column::new("head_query", Type::Text, |row: &Row| row.head().map(|head| &head.query).into()).nullable(),
        Column::new("head_age_seconds", Type::Int64, |row: &Row| {
            row.head().map(|head| (row.reading.now - head.create_time).max(0) / 1000).into()
        })
        .nullable(),
        Column::new("running_since", Type::Time, |row: &Row| row.view.running.map(|(_, since)| since).into())
            .nullable(),
        Column::new("last_finished_entry", Type::Text, |row: &Row| {
            row.view.last_finished.map(|(at, _)| row.reading.entries[at].name()).into()
        })
        .nullable(),
        Column::new("last_finish_time", Type::Time, |row: &Row| row.view.last_finished.map(|(_, time)| time).into())
            .nullable(),
    ];

    fn plan(_: &Scan) -> Result<String> {
        Ok("entries, listings, marks, registry".into())
    }

    fn rows(scan: Arc<Scan>) -> Rows<Row> {
        let read = async move {
            let reading = Arc::new(scan.queue.read_all().await?);
            Ok(reading.hosts.iter().map(|view| Row { reading: Arc::clone(&reading), view: view.clone() }).collect())
        };
        stream::once(read).boxed()
    }

    fn text_size(row: &Row) -> usize {
        row.head().map_or(0, Submission::text_size)
    }
}

impl Row {
    fn head(&self) -> Option<&Submission> {
        Some(&self.reading.entries[*self.view.waiting.first()?].submission)
    }
}
