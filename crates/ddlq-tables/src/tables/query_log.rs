//! `system.query_log`.

use datafusion::arrow::array::Int32Array;
use ddlq_protocol::Kind;
use ddlq_queue::Queue;

use super::entry_scan::{self, EntryScan, Stage};
use super::events::{Event, WantedEvents, read_events};
use super::prelude::*;

const TYPE: Enum =
    Enum::new("type", &["QueryStart", "QueryFinish", "ExceptionBeforeStart", "ExceptionWhileProcessing"])
        .numbered_from(1);

pub(super) struct QueryLog {
    queue: Queue,
}

impl QueryLog {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone() }
    }
}

type Column = adapter::Column<Event, Stage>;

impl SystemTable for QueryLog {
    type Row = Event;
    type Stage = Stage;

    const NAME: &str = "query_log";
    const DESCRIPTION: &str = "One row for each time that a host finished an entry, and for each timeout.";
    const NOTES: &[Note] = &[Note {
        words: &["ddl_entry", "ddl\\_entry"],
        text: "query_log has the statement as it was queued, without ClickHouse's ddl_entry comment; every row here is \
               a queued statement, and its column entry names it",
    }];

    fn columns() -> Vec<Column> {
        vec![
            Column::text("hostname", "The host, or for a timeout the initiator", Event::host_name),
            Column::enumeration("type", "How it ended. There are no QueryStart rows", &TYPE, type_name),
            Column::date("event_date", "The day of event_time", Event::time),
            Column::time("event_time", "When it ended", Event::time),
            Column::precise_time("event_time_microseconds", "The same, to the millisecond", Event::time),
            Column::uint64("query_duration_ms", "From queueing to the end, waiting included", |row| {
                (row.time() - row.queued().created_at()).as_millis() as u64
            }),
            Column::text("query", "The statement as it was queued", |row| &row.queued().query)
                .known_at(Stage::Submission),
            Column::text("query_kind", "Its family, such as Alter", |row| row.queued().kind.map_or("", Kind::name))
                .known_at(Stage::Submission),
            Column::text_list("tables", "The tables that it names", |row| &row.tables),
            Column::int32("exception_code", "0 for success", Event::code),
            Column::text("exception", "The error's message", Event::message),
            Column::text("user", "Who submitted it. Empty unless the entry says", |row| &row.queued().user)
                .known_at(Stage::Submission),
            Column::text("initial_query_id", "Empty before entry format 5", |row| &row.queued().initial_query_id)
                .known_at(Stage::Submission),
            Column::text("log_comment", "That setting of the entry", |row| {
                row.queued().setting("log_comment").unwrap_or("")
            })
            .known_at(Stage::Submission),
            Column::text("entry", "The entry's name", |row| row.entry.name()).known_at(Stage::Name),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok(entry_scan::explain(true))
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Event> {
        let wants_successes = scan.passing_values("exception_code", Arc::new(Int32Array::from(vec![0])))[0];
        let wanted = if wants_successes { WantedEvents::All } else { WantedEvents::Failures };
        EntryScan::new(&self.queue, scan).by_name(move |reading, names| async move {
            let entries = reading.filtered_progress(names, Event::stand_in).await?;
            read_events(&reading, &entries, wanted).await
        })
    }

    fn text_size(row: &Event) -> usize {
        row.queued().text_size() + row.message().len()
    }
}

fn type_name(event: &Event) -> &str {
    // Old releases spell it "occured".
    let before_start = ["An error occurred before execution", "An error occured before execution"];
    if event.code() == 0 {
        "QueryFinish"
    } else if before_start.iter().any(|prefix| event.message().starts_with(prefix)) {
        "ExceptionBeforeStart"
    } else {
        "ExceptionWhileProcessing"
    }
}
