//! A bounded search for the queues of an ensemble.

use std::cmp::Reverse;

use ddlq_protocol::{QueuePaths, is_entry_name, znode_names};
use ddlq_store::{Expect, StoreError, path};

use crate::{Queue, Result};

const MAX_DEPTH: usize = 6;
const MAX_SUGGESTED: usize = 5;
/// Subtrees that are large and never hold a queue. A `log` of `query-…` nodes is a Replicated database's.
const SKIPPED: &[&str] =
    &["zookeeper", "keeper", "tables", "databases", znode_names::DATABASE_LOG, "sessions", "access", "backups"];

/// How far a search goes.
#[derive(Clone, Copy)]
struct Reach {
    nodes_per_level: usize,
    /// Larger directories are listed only if their path looks like a queue's.
    children: i32,
}

const FOR_A_HINT: Reach = Reach { nodes_per_level: 100, children: 100 };
const FOR_A_FLEET: Reach = Reach { nodes_per_level: 5000, children: 2000 };

/// What [`Queue::all_queues`] found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FoundQueues {
    /// In the order of their paths.
    pub queues: Vec<QueuePaths>,
    /// Directories that may be ClickHouse's and were not looked into, since they are too many, too large, too deep or refused.
    pub unsearched: Vec<String>,
}

#[derive(Default)]
struct Search {
    found: Vec<String>,
    unsearched: Vec<String>,
}

impl Queue {
    /// Other directories that look like queues. It reads at most 600 nodes and their listings.
    pub async fn other_queues(&self) -> Result<Vec<String>> {
        let mut found = self.search(FOR_A_HINT).await?.found;
        found.retain(|path| path != self.paths.queue());
        found.truncate(MAX_SUGGESTED);
        Ok(found)
    }

    /// Every ON CLUSTER queue in its ensemble, down to five levels below the root. The registry of each is the one beside
    /// it if there is one, and else this queue's. It reads at most 30,000 nodes and their listings.
    pub async fn all_queues(&self) -> Result<FoundQueues> {
        let Search { mut found, mut unsearched } = self.search(FOR_A_FLEET).await?;
        let own = self.paths.queue().to_owned();
        // While it is empty, only the config can say that it is a queue.
        if !found.contains(&own) && matches!(self.reader().get(&own).await, Ok(Some(_))) {
            found.push(own);
        }
        found.sort();
        let beside =
            |queue: &String| path::join(path::split(queue).map_or("/", |(parent, _)| parent), znode_names::REPLICAS);
        let registries: Vec<_> = found.iter().map(beside).collect();
        let nodes = self.reader().get_many(&registries, Expect::MaybeMissing).await?;
        let mut queues = Vec::new();
        for ((queue, registry), node) in found.iter().zip(&registries).zip(nodes) {
            let has_its_own = queue != self.paths.queue() && ddlq_store::exists(node)?;
            queues.push(QueuePaths::new(queue, if has_its_own { registry } else { self.paths.replicas() }));
        }
        // Other programs keep large and closed directories too. One at the top could still be anyone's chroot.
        unsearched.retain(|path| path.matches('/').count() == 1 || likeness_to_queue(path) > 0);
        Ok(FoundQueues { queues, unsearched })
    }

    async fn search(&self, reach: Reach) -> Result<Search> {
        let mut search = Search::default();
        let mut level = vec!["/".to_owned()];
        for _ in 0..MAX_DEPTH {
            let parents = self.worth_listing(std::mem::take(&mut level), reach, &mut search.unsearched).await?;
            let listings = self.reader().list_known(&parents).await?;
            for ((parent, _), names) in parents.into_iter().zip(listings) {
                let names = names.unwrap_or_default();
                let has = |wanted: &str| names.iter().any(|name| name == wanted);
                let is_table_or_database = has(znode_names::DATABASE_LOG) && has(znode_names::REPLICAS);
                if has_usual_name(&parent) || names.iter().any(|name| is_entry_name(name)) {
                    search.found.push(parent);
                } else if parent != self.paths.replicas() && !is_table_or_database {
                    let worth_a_look = names.iter().filter(|name| !SKIPPED.contains(&name.as_str()));
                    level.extend(worth_a_look.map(|name| path::join(&parent, name)));
                }
            }
        }
        search.unsearched.extend(level.into_iter().filter(|path| likeness_to_queue(path) > 1));
        Ok(search)
    }

    /// The likeliest of `paths` that are small enough to list, each with the number of its children.
    async fn worth_listing(
        &self,
        mut paths: Vec<String>,
        reach: Reach,
        left_out: &mut Vec<String>,
    ) -> Result<Vec<(String, i32)>> {
        paths.sort_by_key(|path| Reverse(likeness_to_queue(path)));
        left_out.extend(paths.split_off(reach.nodes_per_level.min(paths.len())));
        let nodes = self.reader().get_many(&paths, Expect::Present).await?;
        let mut parents = Vec::new();
        for (path, node) in paths.into_iter().zip(nodes) {
            match node {
                Ok(node) if node.stat.num_children <= reach.children || likeness_to_queue(&path) > 1 => {
                    parents.push((path, node.stat.num_children));
                }
                Err(StoreError::NoNode(_)) => {}
                _ => left_out.push(path),
            }
        }
        Ok(parents)
    }
}

fn has_usual_name(path: &str) -> bool {
    path::split(path).is_some_and(|(_, name)| name == znode_names::QUEUE)
}

fn likeness_to_queue(path: &str) -> usize {
    ["clickhouse", "queue", "ddl"].iter().filter(|hint| path.contains(*hint)).count()
}
