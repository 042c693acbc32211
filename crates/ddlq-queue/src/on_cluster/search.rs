//! A bounded search for queues at other paths.

use std::cmp::Reverse;

use ddlq_protocol::{is_entry_name, znode_names};
use ddlq_store::{Expect, path};

use crate::{Queue, Result};

const MAX_DEPTH: usize = 6;
const MAX_NODES_PER_LEVEL: usize = 100;
/// Larger directories are listed only if their path looks like a queue's.
const MAX_CHILDREN: i32 = 100;
const MAX_FOUND: usize = 5;
/// Subtrees that are large and never hold a queue. A `log` of `query-…` nodes is a Replicated database's.
const SKIPPED: &[&str] =
    &["zookeeper", "keeper", "tables", "databases", znode_names::DATABASE_LOG, "sessions", "access", "backups"];

impl Queue {
    /// Other directories that look like queues. It reads at most 600 nodes and their listings.
    pub async fn other_queues(&self) -> Result<Vec<String>> {
        let mut found = Vec::new();
        let mut level = vec!["/".to_owned()];
        for _ in 0..MAX_DEPTH {
            let parents = self.worth_listing(std::mem::take(&mut level)).await?;
            let listings = self.reader().list_known(&parents).await?;
            for ((parent, _), names) in parents.into_iter().zip(listings) {
                let names = names.unwrap_or_default();
                let has_usual_name = path::split(&parent).is_some_and(|(_, name)| name == znode_names::QUEUE);
                if has_usual_name || names.iter().any(|name| is_entry_name(name)) {
                    found.push(parent);
                } else if parent != self.paths.replicas() {
                    let worth_a_look = names.iter().filter(|name| !SKIPPED.contains(&name.as_str()));
                    level.extend(worth_a_look.map(|name| path::join(&parent, name)));
                }
            }
        }
        found.retain(|path| path != self.paths.queue());
        found.truncate(MAX_FOUND);
        Ok(found)
    }

    /// The likeliest of `paths` that are small enough to list, each with the number of its children.
    async fn worth_listing(&self, mut paths: Vec<String>) -> Result<Vec<(String, i32)>> {
        paths.sort_by_key(|path| Reverse(likeness_to_queue(path)));
        paths.truncate(MAX_NODES_PER_LEVEL);
        let nodes = self.reader().get_many(&paths, Expect::Present).await?;
        let mut parents = Vec::new();
        for (path, node) in paths.into_iter().zip(nodes) {
            if let Ok(node) = node
                && (node.stat.num_children <= MAX_CHILDREN || likeness_to_queue(&path) > 1)
            {
                parents.push((path, node.stat.num_children));
            }
        }
        Ok(parents)
    }
}

fn likeness_to_queue(path: &str) -> usize {
    ["clickhouse", "queue", "ddl"].iter().filter(|hint| path.contains(*hint)).count()
}
