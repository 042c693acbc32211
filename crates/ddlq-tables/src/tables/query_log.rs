//! `system.query_log`: one row for each finished mark and each timeout.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_protocol::{Kind, Statement};
use ddlq_queue::{EntryState, Mark, QueueError, Submission};

use super::entry_scan;
use crate::adapter::Stage::{Data, Names};
use crate::adapter::{Cell, Column, Note, Rows, Scan, SystemTable, Type};
use crate::enums::Enum;

const TYPE: Enum = Enum {
    column: "type",
    names: &["QueryStart", "QueryFinish", "ExceptionBeforeStart", "ExceptionWhileProcessing"],
    first: 1,
};

pub(super) struct QueryLog;

pub(super) struct Event {
    entry: Arc<EntryState>,
    tables: Arc<Vec<String>>,
    source: Source,
}

enum Source {
    /// An index into the entry's hosts.
    Host(usize),
    Timeout(Mark),
}

impl SystemTable for QueryLog {
    type Row = Event;
    const NAME: &'static str = "query_log";
    const NOTES: &'static [Note] = &[Note {
        words: &["ddl_entry", "ddl\\_entry"],
        text: "query_log has the statement as it was queued, without ClickHouse's ddl_entry comment; every row here is \
               a queued statement, and its column entry names it",
    }];
    const COLUMNS: &'static [Column<Event>] = &[
        Column::new("hostname", Type::Text, |event: &Event| event.hostname().into()),
        Column::new("type", Type::Enum(&TYPE), |event: &Event| event.type_name().into()),
        Column::new("event_date", Type::Date, |event: &Event| event.time().into()),
        Column::new("event_time", Type::Time, |event: &Event| event.time().into()),
        Column::new("event_time_microseconds", Type::PreciseTime, |event: &Event| event.time().into()),
        Column::new("query_duration_ms", Type::UInt64, |event: &Event| {
            (event.time() - event.queued().create_time).max(0).into()
        }),
        Column::new("query", Type::Text, |event: &Event| (&event.queued().query).into()).known_at(Data),
        Column::new("query_kind", Type::Text, |event: &Event| event.queued().kind.map_or("", Kind::name).into())
            .known_at(Data),
        Column::new("tables", Type::TextList, |event: &Event| Cell::List(event.tables.to_vec())),
        Column::new("exception_code", Type::Int32, |event: &Event| event.code().into()),
        Column::new("exception", Type::Text, |event: &Event| event.message().into()),
        Column::new("user", Type::Text, |event: &Event| (&event.queued().user).into()).known_at(Data),
        Column::new("initial_query_id", Type::Text, |event: &Event| (&event.queued().initial_query_id).into())
            .known_at(Data),
        Column::new("log_comment", Type::Text, |event: &Event| {
            event.queued().setting("log_comment").unwrap_or("").into()
        })
        .known_at(Data),
        Column::new("entry", Type::Text, |event: &Event| event.entry.name().into()).known_at(Names),
    ];

    fn plan(_: &Scan) -> Result<String> {
        Ok(entry_scan::describe(true))
    }

    fn rows(scan: Arc<Scan>) -> Rows<Event> {
        entry_scan::by_name(scan, |scan, names| async move {
            let stand_in = |entry| Event { entry, tables: Arc::default(), source: Source::Host(0) };
            events(&scan, entry_scan::progress::<Self>(&scan, names, stand_in).await?).await
        })
    }

    fn text_size(event: &Event) -> usize {
        event.queued().text_size() + event.message().len()
    }
}

pub(super) async fn events(scan: &Scan, entries: Vec<Arc<EntryState>>) -> Result<Vec<Event>, QueueError> {
    let entries = entry_scan::all_marks(scan, entries).await?;
    let now = scan.queue.now();
    let mut events = Vec::new();
    for entry in entries {
        let tables =
            Arc::new(Statement::new(&entry.submission.query).tables().iter().map(ToString::to_string).collect());
        let marks = (0..entry.hosts.len()).filter(|&at| entry.hosts[at].mark().is_some()).map(Source::Host);
        let event = |source| Event { entry: Arc::clone(&entry), tables: Arc::clone(&tables), source };
        events.extend(marks.chain(entry.timeout(now).map(Source::Timeout)).map(event));
    }
    Ok(events)
}

impl Event {
    pub(super) fn queued(&self) -> &Submission {
        &self.entry.submission
    }

    fn mark(&self) -> Option<&Mark> {
        match &self.source {
            Source::Host(at) => self.entry.hosts.get(*at)?.mark(),
            Source::Timeout(mark) => Some(mark),
        }
    }

    pub(super) fn time(&self) -> i64 {
        self.mark().map_or(0, |mark| mark.time)
    }

    pub(super) fn code(&self) -> i32 {
        self.mark().map_or(0, |mark| mark.outcome.code)
    }

    pub(super) fn message(&self) -> &str {
        self.mark().map_or("", |mark| &mark.outcome.message)
    }

    /// A timeout happens on the initiator.
    fn hostname(&self) -> &str {
        let host = match self.source {
            Source::Host(at) => self.entry.hosts.get(at).map(|progress| &*progress.host),
            Source::Timeout(_) => self.queued().initiator.as_ref(),
        };
        host.map_or("", |host| &host.name)
    }

    fn type_name(&self) -> &'static str {
        // Old releases spell it "occured".
        let before_start = ["An error occurred before execution", "An error occured before execution"];
        match self.code() {
            0 => "QueryFinish",
            _ if before_start.iter().any(|prefix| self.message().starts_with(prefix)) => "ExceptionBeforeStart",
            _ => "ExceptionWhileProcessing",
        }
    }
}
