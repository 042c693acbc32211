//! `system.ddl_shards`.

use ddlq_queue::{Host, Queue, ShardState};

use super::entry_scan::{EntryScan, Stage};
use super::prelude::*;

pub(super) struct Row {
    state: ShardState,
    lock_holder: Option<String>,
    executed_by: Option<String>,
}

pub(super) struct DdlShards {
    queue: Queue,
}

impl DdlShards {
    pub(super) fn new(sources: &Sources) -> Self {
        Self { queue: sources.queue.clone() }
    }
}

type Column = adapter::Column<Row, Stage>;

impl SystemTable for DdlShards {
    type Row = Row;
    type Stage = Stage;

    const NAME: &str = "ddl_shards";
    const DESCRIPTION: &str = "One row for each entry and shard, where one replica runs the statement for its shard.";

    fn columns() -> Vec<Column> {
        vec![
            Column::text("entry", "The entry's name", |row| &row.state.entry).known_at(Stage::Name),
            Column::text("shard", "Its replicas, as host:port joined by commas", |row| &row.state.shard),
            Column::nullable_text("lock_holder", "The replica whose turn it is", |row| row.lock_holder.as_deref()),
            Column::int64("tries", "The attempts so far", |row| row.state.tries.map(i64::from)),
            Column::nullable_text("executed_by", "The replica that ran it", |row| row.executed_by.as_deref()),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok("entries, shards".into())
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Row> {
        EntryScan::new(&self.queue, scan).by_name(|reading, names| async move {
            let shards = reading.in_background(|queue| async move { queue.shards(&names).await }).await?;
            Ok(shards.into_iter().map(Row::new).collect())
        })
    }
}

impl Row {
    fn new(state: ShardState) -> Self {
        let lock_holder = state.lock_holder.as_ref().map(Host::to_string);
        let executed_by = state.executed_by.as_ref().map(Host::to_string);
        Self { state, lock_holder, executed_by }
    }
}
