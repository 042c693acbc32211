//! A bounded search for queues at other paths.

use ddlq_protocol::ENTRY_PREFIX;
use ddlq_store::{Expect, path};

use crate::{Queue, Result};

const MAX_DEPTH: usize = 6;
const MAX_NODES_PER_LEVEL: usize = 100;
/// Larger directories are listed only if their path looks like a queue's.
const MAX_CHILDREN: i32 = 100;
const MAX_FOUND: usize = 5;
/// Subtrees that are large and never hold a queue. A `log` of `query-…` nodes is a Replicated database's.
const SKIPPED: &[&str] = &["zookeeper", "keeper", "tables", "databases", "log", "sessions", "access", "backups"];

impl Queue {
    /// Other directories that look like queues. It reads at most 600 nodes and their listings.
    pub async fn other_queues(&self) -> Result<Vec<String>> {
        let likeness = |path: &str| ["clickhouse", "queue", "ddl"].iter().filter(|hint| path.contains(*hint)).count();
        let mut found = Vec::new();
        let mut level = vec!["/".to_owned()];
        for _ in 0..MAX_DEPTH {
            level.sort_by_key(|path| std::cmp::Reverse(likeness(path)));
            level.truncate(MAX_NODES_PER_LEVEL);
            let nodes = self.reader.get_many(&level, Expect::Present).await?;
            let sized =
                level.drain(..).zip(nodes).filter_map(|(path, node)| Some((path, node.ok()?.stat.num_children)));
            let parents: Vec<_> = sized.filter(|(path, count)| *count <= MAX_CHILDREN || likeness(path) > 1).collect();
            for ((parent, _), names) in parents.iter().zip(self.reader.list_known(&parents).await?) {
                let names = names.unwrap_or_default();
                if parent.ends_with("/ddl") || names.iter().any(|name| name.starts_with(ENTRY_PREFIX)) {
                    found.push(parent.clone());
                } else if parent != self.paths.replicas() {
                    let worth_a_look = names.iter().filter(|name| !SKIPPED.contains(&name.as_str()));
                    level.extend(worth_a_look.map(|name| path::join(parent, name)));
                }
            }
        }
        found.retain(|path| path != self.paths.queue());
        found.truncate(MAX_FOUND);
        Ok(found)
    }
}
