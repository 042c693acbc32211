//! `system.ddl_entries`: one row for each entry.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_protocol::Kind;
use ddlq_queue::{EntryState, HostProgress, Status, Submission};

use super::entry_scan;
use crate::adapter::Stage::{Data, Marks, Names, Progress};
use crate::adapter::{Column, Rows, Scan, SystemTable, Type};
use crate::enums::Enum;

const STATE: Enum =
    Enum { column: "state", names: &["Waiting", "Running", "Finished", "Failed", "Removing", "Unknown"], first: 0 };

pub(super) struct DdlEntries;

pub(super) struct Row {
    entry: Arc<EntryState>,
    expire_time: i64,
}

impl SystemTable for DdlEntries {
    type Row = Row;
    const NAME: &'static str = "ddl_entries";
    const IN_ENTRY_ORDER: bool = true;
    const COLUMNS: &'static [Column<Row>] = &[
        Column::new("entry", Type::Text, |row: &Row| row.entry.name().into()).known_at(Names),
        Column::new("cluster", Type::Text, |row: &Row| (&row.queued().cluster).into()).known_at(Data),
        Column::new("kind", Type::Text, |row: &Row| row.queued().kind.map_or("", Kind::name).into()).known_at(Data),
        Column::new("query", Type::Text, |row: &Row| (&row.queued().query).into()).known_at(Data),
        Column::new("state", Type::Enum(&STATE), |row: &Row| row.state().into()),
        Column::new("hosts", Type::Int64, |row: &Row| row.queued().hosts().len().into()).known_at(Data),
        Column::new("waiting", Type::Int64, |row: &Row| row.count(HostProgress::is_waiting).into()).known_at(Progress),
        Column::new("active", Type::Int64, |row: &Row| row.count(|host| host.status() == Status::Active).into())
            .known_at(Progress),
        Column::new("finished", Type::Int64, |row: &Row| row.count(|host| host.status() == Status::Finished).into())
            .known_at(Progress),
        Column::new("failed", Type::Int64, |row: &Row| row.count(|host| host.failure().is_some()).into()),
        Column::new("initial_query_id", Type::Text, |row: &Row| (&row.queued().initial_query_id).into()).known_at(Data),
        Column::new("create_time", Type::Time, |row: &Row| row.queued().create_time.into()).known_at(Data),
        Column::new("expire_time", Type::Time, |row: &Row| row.expire_time.into()).known_at(Data),
        Column::new("parse_error", Type::Text, |row: &Row| row.queued().fault.as_ref().into())
            .nullable()
            .known_at(Data),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        Ok(entry_scan::describe(scan.needs(Marks)))
    }

    fn rows(scan: Arc<Scan>) -> Rows<Row> {
        entry_scan::by_name(scan, |scan, names| async move {
            let retention = scan.options.diagnosis.retention;
            let row = |entry: Arc<EntryState>| Row {
                expire_time: retention.expire_time(entry.submission.create_time),
                entry,
            };
            let mut entries = entry_scan::progress::<Self>(&scan, names, row).await?;
            if scan.needs(Marks) {
                entries = entry_scan::all_marks(&scan, entries).await?;
            }
            Ok(entries.into_iter().map(row).collect())
        })
    }

    fn text_size(row: &Row) -> usize {
        row.queued().text_size()
    }
}

impl Row {
    fn queued(&self) -> &Submission {
        &self.entry.submission
    }

    fn count(&self, matches: fn(&HostProgress) -> bool) -> usize {
        self.entry.hosts.iter().filter(|host| host.is_listed && matches(host)).count()
    }

    fn state(&self) -> &'static str {
        match () {
            () if self.entry.is_being_removed => "Removing",
            () if self.entry.fault.is_some() || self.queued().hosts().is_empty() => "Unknown",
            () if self.count(|host| host.status() == Status::Active) > 0 => "Running",
            () if self.count(HostProgress::is_waiting) > 0 => "Waiting",
            () if self.count(|host| host.failure().is_some()) > 0 => "Failed",
            () => "Finished",
        }
    }
}
