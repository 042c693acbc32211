//! `system.errors`.

use std::collections::BTreeMap;

use ddlq_protocol::codes;
use ddlq_queue::Queue;
use futures::TryStreamExt;

use super::entry_scan::{self, EntryScan, Stage};
use super::events::{Event, WantedEvents, read_events};
use super::prelude::*;

pub(super) struct Tally {
    count: u64,
    last: Event,
}

pub(super) struct Errors {
    queue: Queue,
}

impl Errors {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone() }
    }
}

type Column = adapter::Column<Tally, Stage>;

impl SystemTable for Errors {
    type Row = Tally;
    type Stage = Stage;

    const NAME: &str = "errors";
    const DESCRIPTION: &str = "One row for each error code in query_log.";

    fn columns() -> Vec<Column> {
        vec![
            Column::text("name", "The code's name", |row| codes::name(row.last.code()).unwrap_or("")),
            Column::int32("code", "ClickHouse's error code", |row| row.last.code()),
            Column::uint64("value", "How often it occurs in the queue now", |row| row.count),
            Column::time("last_error_time", "When it last occurred", |row| row.last.time()),
            Column::text("last_error_message", "The message at that time", |row| row.last.message()),
            Column::text("last_error_format_string", "Empty", |_| ""),
            Column::uint64_list("last_error_trace", "Empty", |_| &[]),
            Column::uint8("remote", "0", |_| 0_u8),
            Column::text("query_id", "The initial_query_id at that time", |row| &row.last.queued().initial_query_id),
            Column::text_list("last_error_symbols", "Empty", |_| &[]),
            Column::text_list("last_error_lines", "Empty", |_| &[]),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok(entry_scan::explain(true))
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Tally> {
        let mut batches = EntryScan::new(&self.queue, scan).by_name(|reading, names| async move {
            let entries = reading.progress(names).await?;
            read_events(&reading, &entries, WantedEvents::Failures).await
        });
        all_at_once(async move {
            let mut by_code = BTreeMap::new();
            while let Some(events) = batches.try_next().await? {
                for event in events {
                    add(&mut by_code, event);
                }
            }
            Ok(by_code.into_values().collect())
        })
    }
}

fn add(by_code: &mut BTreeMap<i32, Tally>, event: Event) {
    let Some(tally) = by_code.get_mut(&event.code()) else {
        by_code.insert(event.code(), Tally { count: 1, last: event });
        return;
    };
    tally.count += 1;
    if event.time() >= tally.last.time() {
        tally.last = event;
    }
}
