//! `system.distributed_ddl_queue`.

use datafusion::arrow::array::{StringArray, UInt16Array};
use ddlq_protocol::codes;
use ddlq_queue::{EntryState, Host, HostProgress, Mark, Queue, Status, Submission};

use super::entry_scan::{self, EntryScan, Stage};
use super::prelude::*;
use crate::adapter::retain;

const STATUS: Enum = Enum::new("status", &Status::NAMES)
    .with_hint(&["failed", "error", "errored"], "a failure is Finished with an error, so use exception_code != 0");

pub(super) struct Row {
    entry: Arc<EntryState>,
    /// An index into the entry's hosts. `None` for the one row of an entry that has none.
    host: Option<usize>,
}

pub(super) struct DistributedDdlQueue {
    queue: Queue,
}

impl DistributedDdlQueue {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone() }
    }
}

type Column = adapter::Column<Row, Stage>;

impl SystemTable for DistributedDdlQueue {
    type Row = Row;
    type Stage = Stage;

    const NAME: &str = "distributed_ddl_queue";
    const DESCRIPTION: &str = "One row for each entry and host, in ClickHouse's 15 columns.";
    const SORT_COLUMN: Option<&str> = Some("entry");

    fn columns() -> Vec<Column> {
        vec![
            Column::text("entry", "The znode's name", |row| row.entry.name()).known_at(Stage::Name),
            Column::uint8("entry_version", "The entry's format", Row::version).known_at(Stage::Submission),
            Column::nullable_text("initiator_host", "Who queued it, as that server names itself", |row| {
                Some(&row.initiator()?.name)
            })
            .known_at(Stage::Submission)
            .formerly("initiator"),
            Column::uint16("initiator_port", "That server's port", |row| row.initiator()?.port)
                .known_at(Stage::Submission),
            Column::text("cluster", "The name after ON CLUSTER", |row| &row.queued().cluster)
                .known_at(Stage::Submission),
            Column::text("query", "The statement", |row| &row.queued().query).known_at(Stage::Submission),
            Column::text_map("settings", "The settings in the entry", |row| &row.queued().settings)
                .known_at(Stage::Submission),
            Column::time("query_create_time", "When it was queued", |row| row.queued().created_at())
                .known_at(Stage::Submission)
                .formerly("query_start_time"),
            Column::nullable_text("host", "A host that is to run it, or that did", |row| {
                Some(&row.progress()?.host.name)
            })
            .known_at(Stage::Progress)
            .formerly("host_name"),
            Column::uint16("port", "That host's port", |row| row.progress()?.host.port).known_at(Stage::Progress),
            Column::enumeration("status", "How far that host is. A failure is Finished too", &STATUS, |row| {
                row.status().name()
            })
            .known_at(Stage::Progress)
            .declared_nullable(),
            Column::uint16("exception_code", "0 for success. NULL until the host finishes", Row::exception_code),
            Column::nullable_text("exception_text", "The error, or why a znode is unreadable", Row::exception_text),
            Column::time("query_finish_time", "When the host finished", |row| row.mark().map(Mark::written_at)),
            Column::uint64("query_duration_ms", "From queueing to finishing, waiting included", Row::duration_ms),
        ]
    }

    fn explain(&self, scan: &ScanOf<Self>) -> Result<String> {
        Ok(entry_scan::explain(scan.needs_more_than(Stage::Progress)))
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Row> {
        let wanted = WantedHosts::by(&scan);
        let reading = EntryScan::new(&self.queue, scan);
        let rows = Arc::clone(&reading).by_name(move |reading, names| async move {
            let entries = reading.filtered_progress(names, |entry| Row { entry, host: None }).await?;
            let mut rows = Vec::new();
            for entry in &entries {
                add_rows(entry, wanted, &mut rows);
            }
            // Filtering now pays only if it can save reads.
            if reading.needs_marks() && rows.iter().filter_map(Row::progress).any(HostProgress::has_unread_mark) {
                let survivors = reading.scan.survivors(&rows, Stage::Progress);
                retain(&mut rows, survivors);
            }
            Ok(rows)
        });
        if reading.needs_marks() { reading.with_marks(rows, |row| Some((&row.entry, row.progress()?))) } else { rows }
    }

    fn text_size(row: &Row) -> usize {
        row.queued().text_size() + row.mark().map_or(0, |mark| mark.outcome.message.len())
    }
}

/// What the filters on `status` and on `exception_code` let through. Most queries ask for the few hosts that wait or have
/// failed, so no row is made for a host that is already known to be neither.
#[derive(Clone, Copy)]
struct WantedHosts {
    /// In the order of [`Status::NAMES`].
    statuses: [bool; Status::NAMES.len()],
    successes: bool,
}

impl WantedHosts {
    fn by(scan: &ScanOf<DistributedDdlQueue>) -> Self {
        let statuses = scan.passing_values("status", Arc::new(StringArray::from_iter_values(Status::NAMES)));
        Self {
            statuses: std::array::from_fn(|index| statuses[index]),
            successes: scan.passing_values("exception_code", Arc::new(UInt16Array::from(vec![0])))[0],
        }
    }

    fn has(self, host: &HostProgress) -> bool {
        self.statuses[host.status() as usize] && (self.successes || !host.has_succeeded())
    }
}

/// In ClickHouse's order: finished hosts, active ones, the rest.
fn add_rows(entry: &Arc<EntryState>, wanted: WantedHosts, rows: &mut Vec<Row>) {
    let row = |host| Row { entry: Arc::clone(entry), host };
    if entry.hosts.is_empty() {
        rows.push(row(None));
    }
    let mut active = Vec::new();
    let mut others = Vec::new();
    for (index, host) in entry.hosts.iter().enumerate().filter(|(_, host)| wanted.has(host)) {
        match host.status() {
            Status::Finished => rows.push(row(Some(index))),
            Status::Active => active.push(row(Some(index))),
            _ => others.push(row(Some(index))),
        }
    }
    rows.extend(active.into_iter().chain(others));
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

    /// A format that the column cannot hold is unknown.
    fn version(&self) -> Option<u8> {
        self.queued().version?.try_into().ok()
    }

    /// A code that the column cannot hold must not wrap round to success.
    fn exception_code(&self) -> Option<u16> {
        Some(self.mark()?.outcome.code.try_into().unwrap_or(codes::UNKNOWN_EXCEPTION as u16))
    }

    fn exception_text(&self) -> Option<&str> {
        if let Some(mark) = self.mark() {
            return Some(&mark.outcome.message);
        }
        let is_readable_enough = self.queued().is_newer_format && self.host.is_some();
        let fault = self.queued().fault.as_deref().filter(|_| !is_readable_enough);
        fault.or(self.entry.fault.as_deref())
    }

    fn duration_ms(&self) -> Option<u64> {
        Some((self.mark()?.written_at() - self.queued().created_at()).as_millis() as u64)
    }
}
