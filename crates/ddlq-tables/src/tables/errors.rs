//! `system.errors`: one row for each error code in the finished marks and timeouts.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::Result;
use ddlq_protocol::codes;
use futures::{StreamExt, TryStreamExt, stream};

use super::entry_scan;
use super::query_log::{Event, events};
use crate::adapter::{Cell, Column, Rows, Scan, SystemTable, Type};

pub(super) struct Errors;

pub(super) struct Tally {
    count: u64,
    last: Event,
}

impl SystemTable for Errors {
    type Row = Tally;
    const NAME: &'static str = "errors";
    const COLUMNS: &'static [Column<Tally>] = &[
        Column::new("name", Type::Text, |tally: &Tally| codes::name(tally.last.code()).unwrap_or("").into()),
        Column::new("code", Type::Int32, |tally: &Tally| tally.last.code().into()),
        Column::new("value", Type::UInt64, |tally: &Tally| tally.count.into()),
        Column::new("last_error_time", Type::Time, |tally: &Tally| tally.last.time().into()),
        Column::new("last_error_message", Type::Text, |tally: &Tally| tally.last.message().into()),
        Column::new("last_error_format_string", Type::Text, |_| "".into()),
        Column::new("last_error_trace", Type::NumberList, |_| Cell::List(Vec::new())),
        Column::new("remote", Type::UInt8, |_| false.into()),
        Column::new("query_id", Type::Text, |tally: &Tally| (&tally.last.queued().initial_query_id).into()),
        Column::new("last_error_symbols", Type::TextList, |_| Cell::List(Vec::new())),
        Column::new("last_error_lines", Type::TextList, |_| Cell::List(Vec::new())),
    ];

    fn plan(_: &Scan) -> Result<String> {
        Ok(entry_scan::describe(true))
    }

    fn rows(scan: Arc<Scan>) -> Rows<Tally> {
        let mut batches = entry_scan::by_name(scan, |scan, names| async move {
            events(&scan, entry_scan::states(&scan, names).await?).await
        });
        let tally = async move {
            let mut by_code = BTreeMap::<i32, Tally>::new();
            while let Some(batch) = batches.try_next().await? {
                for event in batch.into_iter().filter(|event| event.code() != 0) {
                    let tally = match by_code.remove(&event.code()) {
                        Some(Tally { count, last }) if last.time() > event.time() => Tally { count: count + 1, last },
                        earlier => Tally { count: earlier.map_or(1, |tally| tally.count + 1), last: event },
                    };
                    by_code.insert(tally.last.code(), tally);
                }
            }
            Ok(by_code.into_values().collect())
        };
        stream::once(tally).boxed()
    }
}
