//! `system.ddl_entries`.

use ddlq_protocol::Kind;
use ddlq_queue::{EntryState, HostProgress, Queue, Retention, Status, Submission};

use super::entry_scan::{self, EntryScan, Stage};
use super::prelude::*;

const STATE: Enum = Enum::new("state", &["Waiting", "Running", "Finished", "Failed", "Removing", "Unknown"]);

pub(super) struct Row {
    entry: Arc<EntryState>,
    expires_at: Timestamp,
}

pub(super) struct DdlEntries {
    queue: Queue,
    retention: Retention,
}

impl DdlEntries {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone(), retention: sources.options.diagnosis.retention }
    }
}

type Column = adapter::Column<Row, Stage>;

impl SystemTable for DdlEntries {
    type Row = Row;
    type Stage = Stage;

    const NAME: &str = "ddl_entries";
    const DESCRIPTION: &str = "One row for each entry. Only the hosts that it lists are counted.";
    const SORT_COLUMN: Option<&str> = Some("entry");

    fn columns() -> Vec<Column> {
        vec![
            Column::text("entry", "The znode's name", |row| row.entry.name()).known_at(Stage::Name),
            Column::text("cluster", "The name after ON CLUSTER", |row| &row.queued().cluster)
                .known_at(Stage::Submission),
            Column::text("kind", "The statement's family, such as Alter", |row| {
                row.queued().kind.map_or("", Kind::name)
            })
            .known_at(Stage::Submission),
            Column::text("query", "The statement", |row| &row.queued().query).known_at(Stage::Submission),
            Column::enumeration("state", "How far its hosts are, taken together", &STATE, Row::state),
            Column::count("hosts", "How many hosts it lists", |row| row.queued().hosts().len())
                .known_at(Stage::Submission),
            Column::count("waiting", "Those that have not finished, running ones included", Row::waiting)
                .known_at(Stage::Progress),
            Column::count("active", "Those that are running it", Row::active).known_at(Stage::Progress),
            Column::count("finished", "Those that have finished, failed ones included", Row::finished)
                .known_at(Stage::Progress),
            Column::count("failed", "Those that finished with an error", Row::failed),
            Column::text("initial_query_id", "Empty before entry format 5", |row| &row.queued().initial_query_id)
                .known_at(Stage::Submission),
            Column::time("create_time", "When it was queued", |row| row.queued().created_at())
                .known_at(Stage::Submission),
            Column::time("expire_time", "When it is old enough to be cleaned", |row| row.expires_at)
                .known_at(Stage::Submission),
            Column::nullable_text("parse_error", "Why it cannot be read in full", |row| row.queued().fault.as_deref())
                .known_at(Stage::Submission),
        ]
    }

    fn explain(&self, scan: &ScanOf<Self>) -> Result<String> {
        Ok(entry_scan::explain(scan.needs_more_than(Stage::Progress)))
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Row> {
        let retention = self.retention;
        let row = move |entry: Arc<EntryState>| Row {
            expires_at: retention.expires_at(entry.submission.created_at()),
            entry,
        };
        EntryScan::new(&self.queue, scan).by_name(move |reading, names| async move {
            let entries = reading.filtered_progress(names, row).await?;
            if reading.needs_marks() {
                reading.load_all_marks(&entries).await?;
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

    fn waiting(&self) -> usize {
        self.count(HostProgress::is_waiting)
    }

    fn active(&self) -> usize {
        self.count(|host| host.status() == Status::Active)
    }

    fn finished(&self) -> usize {
        self.count(|host| host.status() == Status::Finished)
    }

    fn failed(&self) -> usize {
        self.count(|host| host.failure().is_some())
    }

    fn state(&self) -> &str {
        if self.entry.is_being_removed {
            "Removing"
        } else if self.entry.fault.is_some() || self.queued().hosts().is_empty() {
            "Unknown"
        } else if self.active() > 0 {
            "Running"
        } else if self.waiting() > 0 {
            "Waiting"
        } else if self.failed() > 0 {
            "Failed"
        } else {
            "Finished"
        }
    }
}
