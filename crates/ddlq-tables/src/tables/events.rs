//! What `query_log` lists and `errors` counts: a host finishing an entry, or an initiator's wait running out.

use std::sync::Arc;

use ddlq_protocol::{Statement, Timestamp};
use ddlq_queue::{EntryState, Mark, QueueError, Submission};

use super::entry_scan::EntryScan;

pub(super) struct Event {
    pub(super) entry: Arc<EntryState>,
    /// Those that the statement names.
    pub(super) tables: Arc<[String]>,
    origin: Origin,
}

enum Origin {
    /// An index into the entry's hosts.
    Host(usize),
    Timeout(Mark),
    /// Only what was queued is known.
    NotYetRead,
}

/// Which events a table needs. Nearly all are successes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WantedEvents {
    All,
    Failures,
}

/// Loads the marks of `entries` and returns their events.
pub(super) async fn read_events<R: Send + Sync + 'static>(
    reading: &EntryScan<R>,
    entries: &[Arc<EntryState>],
    wanted: WantedEvents,
) -> Result<Vec<Event>, QueueError> {
    reading.load_all_marks(entries).await?;
    let now = reading.queue.ensemble().now();
    Ok(entries.iter().flat_map(|entry| Event::of_entry(entry, wanted, now)).collect())
}

impl Event {
    /// The events of an entry whose marks are loaded.
    fn of_entry(entry: &Arc<EntryState>, wanted: WantedEvents, now: Timestamp) -> Vec<Self> {
        let mut origins = Vec::new();
        for (index, host) in entry.hosts.iter().enumerate() {
            if host.mark().is_some_and(|mark| wanted == WantedEvents::All || mark.outcome.code != 0) {
                origins.push(Origin::Host(index));
            }
        }
        origins.extend(entry.timeout(now.as_millis()).map(Origin::Timeout));
        if origins.is_empty() {
            return Vec::new();
        }
        let tables: Arc<[_]> =
            Statement::new(&entry.submission.query).tables().iter().map(ToString::to_string).collect();
        let event = |origin| Self { entry: Arc::clone(entry), tables: Arc::clone(&tables), origin };
        origins.into_iter().map(event).collect()
    }

    /// For trying filters on what was queued.
    pub(super) fn stand_in(entry: Arc<EntryState>) -> Self {
        Self { entry, tables: Arc::default(), origin: Origin::NotYetRead }
    }

    pub(super) fn queued(&self) -> &Submission {
        &self.entry.submission
    }

    pub(super) fn time(&self) -> Timestamp {
        self.mark().map(Mark::written_at).unwrap_or_default()
    }

    pub(super) fn code(&self) -> i32 {
        self.mark().map_or(0, |mark| mark.outcome.code)
    }

    pub(super) fn message(&self) -> &str {
        self.mark().map_or("", |mark| &mark.outcome.message)
    }

    /// A timeout happens on the initiator.
    pub(super) fn host_name(&self) -> &str {
        match self.origin {
            Origin::Host(index) => &self.entry.hosts[index].host.name,
            Origin::Timeout(_) => self.queued().initiator.as_ref().map_or("", |host| &host.name),
            Origin::NotYetRead => "",
        }
    }

    fn mark(&self) -> Option<&Mark> {
        match &self.origin {
            Origin::Host(index) => self.entry.hosts[*index].mark(),
            Origin::Timeout(mark) => Some(mark),
            Origin::NotYetRead => None,
        }
    }
}
