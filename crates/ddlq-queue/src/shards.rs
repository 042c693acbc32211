//! The directories of statements that one replica runs for its shard.

use std::collections::BTreeMap;

use ddlq_store::{Expect, path};
use futures::TryStreamExt;

use crate::{Host, Queue, Result};

/// How far one shard has got with one entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShardState {
    /// The entry's name.
    pub entry: String,
    /// Its replicas, as `host:port` joined by commas.
    pub shard: String,
    /// The replica that holds the lock.
    pub lock_holder: Option<Host>,
    /// The attempts so far.
    pub tries: Option<u32>,
    /// The replica that ran it.
    pub executed_by: Option<Host>,
}

impl ShardState {
    /// Whether `host` is one of its replicas.
    pub fn has(&self, host: &Host) -> bool {
        let name = host.to_string();
        self.shard.split(',').any(|replica| replica == name)
    }
}

impl Queue {
    /// The shards of these entries, in order.
    pub async fn shards(&self, names: &[String]) -> Result<Vec<ShardState>> {
        let entries: Vec<_> = names.iter().map(|name| self.paths.entry(name)).collect();
        let nodes = self.reader.get_many(&entries, Expect::Present).await?;
        let has_more_than_usual =
            entries.iter().zip(nodes).filter(|(_, node)| node.as_ref().is_ok_and(|node| node.stat.num_children > 2));
        let roots = has_more_than_usual.map(|(entry, _)| path::join(entry, "shards")).collect();
        let mut shards = BTreeMap::<_, ShardState>::new();
        for (path, node) in self.reader.walk(roots).try_concat().await? {
            let relative = path.strip_prefix(&self.paths.entry("")).unwrap_or_default();
            let [entry, _, shard, child @ ..] = &relative.split('/').collect::<Vec<_>>()[..] else { continue };
            let new = || ShardState { entry: (*entry).into(), shard: (*shard).into(), ..ShardState::default() };
            let state = shards.entry((entry.to_string(), shard.to_string())).or_insert_with(new);
            let text = node.map(|node| String::from_utf8_lossy(&node.data).into_owned()).unwrap_or_default();
            match child {
                ["lock"] => state.lock_holder = Some(Host::from_id(&text)),
                ["executed"] => state.executed_by = Some(Host::from_id(&text)),
                ["tries_to_execute"] => state.tries = text.trim().parse().ok(),
                _ => {}
            }
        }
        Ok(shards.into_values().collect())
    }
}
