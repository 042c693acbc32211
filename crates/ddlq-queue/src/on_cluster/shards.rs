//! The directories of statements that one replica runs for its shard.

use std::collections::BTreeMap;

use ddlq_protocol::znode_names::{EXECUTED, LOCK, SHARDS, TRIES};
use ddlq_store::Expect;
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
        let nodes = self.reader().get_many(&entries, Expect::Present).await?;
        let mut roots = Vec::new();
        for (name, node) in names.iter().zip(nodes) {
            // Most entries have only `active` and `finished`.
            if node.is_ok_and(|node| node.stat.num_children > 2) {
                roots.push(self.paths.of(name).shards());
            }
        }
        let queue_prefix = self.paths.entry("");
        let mut shards = BTreeMap::new();
        for (path, node) in self.reader().walk(roots).try_concat().await? {
            let parts: Vec<_> = path.strip_prefix(&queue_prefix).unwrap_or_default().split('/').collect();
            let [entry, SHARDS, shard, ref child @ ..] = parts[..] else { continue };
            let new = || ShardState { entry: entry.into(), shard: shard.into(), ..ShardState::default() };
            let state = shards.entry((entry.to_owned(), shard.to_owned())).or_insert_with(new);
            let text = node.map(|node| String::from_utf8_lossy(&node.data).into_owned()).unwrap_or_default();
            match child {
                [LOCK] => state.lock_holder = Some(Host::from_id(&text)),
                [EXECUTED] => state.executed_by = Some(Host::from_id(&text)),
                [TRIES] => state.tries = text.trim().parse().ok(),
                _ => {}
            }
        }
        Ok(shards.into_values().collect())
    }
}
