//! `system.ddl_hosts`.

use ddlq_queue::{HostView, Queue, Reading, Submission};

use super::background::all_in_background;
use super::prelude::*;

pub(super) struct Row {
    reading: Arc<Reading>,
    view: HostView,
}

pub(super) struct DdlHosts {
    queue: Queue,
}

impl DdlHosts {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone() }
    }
}

type Column = adapter::Column<Row>;

impl SystemTable for DdlHosts {
    type Row = Row;
    type Stage = ();

    const NAME: &str = "ddl_hosts";
    const DESCRIPTION: &str = "One row for each host. Its head is its oldest unfinished entry.";

    fn columns() -> Vec<Column> {
        vec![
            Column::text("host", "Its name", |row| &row.view.host.name),
            Column::uint16("port", "NULL if its id is malformed", |row| row.view.host.port),
            Column::boolean("online", "Whether it has a live marker in the registry", |row| row.view.online),
            Column::count("waiting", "The entries that it has not finished, a running one included", |row| {
                row.view.waiting.len()
            }),
            Column::count("failed", "The entries that failed on it", |row| row.view.failed),
            Column::nullable_text("head_entry", "Its head's name", |row| Some(&row.head()?.name)),
            Column::nullable_text("head_query", "Its head's statement", |row| Some(&row.head()?.query)),
            Column::int64("head_age_seconds", "How long ago its head was queued", Row::head_age_seconds),
            Column::time("running_since", "When it started what it runs", |row| Some(row.view.running_entry()?.since)),
            Column::nullable_text("last_finished_entry", "The newest entry that it has finished", |row| {
                Some(row.reading.entries[row.view.last_finish()?.index].name())
            }),
            Column::time("last_finish_time", "When it last finished one", |row| Some(row.view.last_finish()?.time)),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok("entries, listings, marks, registry".into())
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Row> {
        let queue = self.queue.metered(Arc::clone(&scan.meter));
        all_in_background(async move {
            let reading = Arc::new(queue.read_all().await?);
            Ok(reading.hosts.iter().map(|view| Row { reading: Arc::clone(&reading), view: view.clone() }).collect())
        })
    }

    fn text_size(row: &Row) -> usize {
        row.head().map_or(0, Submission::text_size)
    }
}

impl Row {
    fn head(&self) -> Option<&Submission> {
        self.reading.head_of(&self.view)
    }

    fn head_age_seconds(&self) -> Option<i64> {
        Some(self.reading.head_age(&self.view)?.as_secs() as i64)
    }
}
