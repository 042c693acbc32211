//! `system.distributed_ddl_queue`: one row for each entry and host, in ClickHouse's columns.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_protocol::codes;
use ddlq_queue::{EntryState, Host, HostProgress, Mark, Status, Submission};

use super::entry_scan;
use crate::adapter::Stage::{Data, Marks, Names, Progress};
use crate::adapter::{Cell, Column, Rows, Scan, SystemTable, Type, retain};
use crate::enums::Enum;

const STATUS: Enum = Enum { column: "status", names: &Status::NAMES, first: 0 };

pub(super) struct DistributedDdlQueue;

pub(super) struct Row {
    entry: Arc<EntryState>,
    /// An index into the entry's hosts. `None` for the one row of an entry that has none.
    host: Option<usize>,
}

impl SystemTable for DistributedDdlQueue {
    type Row = Row;
    const NAME: &'static str = "distributed_ddl_queue";
    const IN_ENTRY_ORDER: bool = true;
    const COLUMNS: &'static [Column<Row>] = &[
        Column::new("entry", Type::Text, |row: &Row| row.entry.name().into()).known_at(Names),
        Column::new("entry_version", Type::UInt8, |row: &Row| row.queued().version.into()).nullable().known_at(Data),
        Column::new("initiator_host", Type::Text, |row: &Row| row.initiator().map(|host| &host.name).into())
            .nullable()
            .known_at(Data),
        Column::new("initiator_port", Type::UInt16, |row: &Row| row.initiator().and_then(|host| host.port).into())
            .nullable()
            .known_at(Data),
        Column::new("cluster", Type::Text, |row: &Row| (&row.queued().cluster).into()).known_at(Data),
        Column::new("query", Type::Text, |row: &Row| (&row.queued().query).into()).known_at(Data),
        Column::new("settings", Type::TextMap, |row: &Row| Cell::Map(&row.queued().settings)).known_at(Data),
        Column::new("query_create_time", Type::Time, |row: &Row| row.queued().create_time.into()).known_at(Data),
        Column::new("host", Type::Text, |row: &Row| row.progress().map(|progress| &progress.host.name).into())
            .nullable()
            .known_at(Progress),
        Column::new("port", Type::UInt16, |row: &Row| row.progress().and_then(|progress| progress.host.port).into())
            .nullable()
            .known_at(Progress),
        Column::new("status", Type::Enum(&STATUS), |row: &Row| row.status().name().into())
            .nullable()
            .known_at(Progress),
        Column::new("exception_code", Type::UInt16, |row: &Row| row.mark().map(exception_code).into()).nullable(),
        Column::new("exception_text", Type::Text, |row: &Row| row.exception_text().into()).nullable(),
        Column::new("query_finish_time", Type::Time, |row: &Row| row.mark().map(|mark| mark.time).into()).nullable(),
        Column::new("query_duration_ms", Type::UInt64, |row: &Row| row.duration().into()).nullable(),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        Ok(entry_scan::describe(scan.needs(Marks)))
    }

    fn rows(scan: Arc<Scan>) -> Rows<Row> {
        let rows = entry_scan::by_name(Arc::clone(&scan), |scan, names| async move {
            let entries = entry_scan::progress::<Self>(&scan, names, |entry| Row { entry, host: None }).await?;
            let mut rows: Vec<_> = entries.iter().flat_map(rows_of).collect();
            if scan.needs(Marks) {
                let survivors = scan.survivors::<Self>(&rows, Progress);
                retain(&mut rows, survivors);
            }
            Ok(rows)
        });
        match scan.needs(Marks) {
            true => entry_scan::with_marks(scan, rows, |row| Some((&row.entry, row.progress()?))),
            false => rows,
        }
    }

    fn text_size(row: &Row) -> usize {
        row.queued().text_size() + row.mark().map_or(0, |mark| mark.outcome.message.len())
    }
}

/// In ClickHouse's order: finished hosts, active ones, the rest.
fn rows_of(entry: &Arc<EntryState>) -> Vec<Row> {
    let row = |host| Row { entry: Arc::clone(entry), host };
    let mut rows: Vec<_> = (0..entry.hosts.len()).map(|at| row(Some(at))).collect();
    rows.sort_by_key(|row| (row.status() != Status::Finished, row.status() != Status::Active));
    if rows.is_empty() { vec![row(None)] } else { rows }
}

/// A code that the column cannot hold must not wrap round to success.
fn exception_code(mark: &Mark) -> i32 {
    if u16::try_from(mark.outcome.code).is_ok() { mark.outcome.code } else { codes::UNKNOWN_EXCEPTION }
}

impl Row {
    fn queued(&self) -> &Submission {
        &self.entry.submission
    }

    fn initiator(&self) -> Option<&Host> {
        self.queued().initiator.as_ref()
    }

    fn progress(&self) -> Option<&HostProgress> {
        self.entry.hosts.get(self.host?)
    }

    fn status(&self) -> Status {
        self.progress().map_or(Status::Unknown, HostProgress::status)
    }

    fn mark(&self) -> Option<&Mark> {
        self.progress()?.mark()
    }

    /// Servers' clocks can differ, so a mark can be older than its entry.
    fn duration(&self) -> Option<i64> {
        Some((self.mark()?.time - self.queued().create_time).max(0))
    }

    fn exception_text(&self) -> Option<&String> {
        let is_readable_enough = self.queued().is_newer_format && self.host.is_some();
        let fault = self.queued().fault.as_ref().filter(|_| !is_readable_enough);
        self.mark().map(|mark| &mark.outcome.message).or(fault).or(self.entry.fault.as_ref())
    }
}
