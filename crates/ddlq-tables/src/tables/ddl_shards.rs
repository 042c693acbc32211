//! `system.ddl_shards`: one row for each entry and shard, for statements that one replica runs for its shard.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_queue::{Host, ShardState};

use super::entry_scan;
use crate::adapter::{Column, Rows, Scan, Stage, SystemTable, Type};

pub(super) struct DdlShards;

impl SystemTable for DdlShards {
    type Row = ShardState;
    const NAME: &'static str = "ddl_shards";
    const COLUMNS: &'static [Column<ShardState>] = &[
        Column::new("entry", Type::Text, |state: &ShardState| (&state.entry).into()).known_at(Stage::Names),
        Column::new("shard", Type::Text, |state: &ShardState| (&state.shard).into()),
        Column::new("lock_holder", Type::Text, |state: &ShardState| {
            state.lock_holder.as_ref().map(Host::to_string).into()
        })
        .nullable(),
        Column::new("tries", Type::Int64, |state: &ShardState| state.tries.into()).nullable(),
        Column::new("executed_by", Type::Text, |state: &ShardState| {
            state.executed_by.as_ref().map(Host::to_string).into()
        })
        .nullable(),
    ];

    fn plan(_: &Scan) -> Result<String> {
        Ok("entries, shards".into())
    }

    fn rows(scan: Arc<Scan>) -> Rows<ShardState> {
        entry_scan::by_name(scan, |scan, names| async move {
            entry_scan::in_background(&scan, |queue| async move { queue.shards(&names).await }).await
        })
    }
}
