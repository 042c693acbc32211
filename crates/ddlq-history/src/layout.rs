//! Which znodes a history holds, and what each of them is.

use std::collections::BTreeSet;

use ddlq_protocol::replication::{DatabasePaths, RootKind, names};
use ddlq_protocol::znode_names::{COMMITTED, FINISHED, REPLAYED, SHARDS};
use ddlq_protocol::{ENTRY_PREFIX, Entry, Outcome, QueuePaths, entry_number, path};

use crate::tree::{Tree, Znode, parts};

/// What is recorded under a database's root. Its definitions are not, and tables may be kept there too.
const OF_DATABASE: [&str; 5] =
    [names::DATABASE_NAME, names::LOGS_TO_KEEP, names::MAX_LOG_PTR, names::REPLICAS, names::LOG];

#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) paths: QueuePaths,
    /// The roots of the Replicated databases.
    pub(crate) databases: BTreeSet<String>,
}

impl Layout {
    /// With the databases that are in `tree`.
    pub(crate) fn of(tree: &Tree, paths: QueuePaths) -> Self {
        let mut databases = BTreeSet::new();
        tree.root.walk("/", &mut |path, znode| {
            if is_database(znode) {
                databases.insert(path.to_owned());
            }
            !znode.name.starts_with(ENTRY_PREFIX)
        });
        Self { paths, databases }
    }

    /// The tops of all that is recorded.
    pub(crate) fn roots(&self) -> Vec<String> {
        let mut roots = vec![self.paths.queue().to_owned(), self.paths.replicas().to_owned()];
        roots.extend(self.paths.own_directory());
        roots.extend(self.databases.iter().cloned());
        roots
    }

    /// The queue, and each database's log.
    pub(crate) fn logs(&self) -> Vec<String> {
        let of_databases = self.databases.iter().map(|root| DatabasePaths(root).child(names::LOG));
        [self.paths.queue().to_owned()].into_iter().chain(of_databases).collect()
    }

    pub(crate) fn is_recorded(&self, path: &str) -> bool {
        if let Some(root) = self.database_of(path) {
            return parts(&path[root.len()..]).next().is_none_or(|child| OF_DATABASE.contains(&child));
        }
        let own_directory = self.paths.own_directory();
        let mut roots = [self.paths.queue(), self.paths.replicas()].into_iter().chain(own_directory.as_deref());
        roots.any(|root| path::is_within(path, root))
    }

    /// The root of the database that `path` is in.
    pub(crate) fn database_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        self_and_parents(path).find(|parent| self.databases.contains(*parent))
    }

    pub(crate) fn is_log(&self, path: &str) -> bool {
        path == self.paths.queue()
            || path::split(path).is_some_and(|(root, name)| name == names::LOG && self.databases.contains(root))
    }

    /// The path of the entry that `path` is, or is under.
    pub(crate) fn entry_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        self_and_parents(path).find(|path| {
            path::split(path).is_some_and(|(parent, name)| name.starts_with(ENTRY_PREFIX) && self.is_log(parent))
        })
    }

    /// Whether ClickHouse or ddlq ever gives children to the znode at `path`.
    pub(crate) fn is_directory(&self, path: &str) -> bool {
        let below = |root: &str| path::is_within(path, root).then(|| parts(&path[root.len()..]).collect::<Vec<_>>());
        if let Some(names) = self.entry_of(path).and_then(below) {
            return matches!(names[..], [] | [SHARDS, _])
                || matches!(names[..], [name] if ![COMMITTED, names::TRY].contains(&name));
        }
        if let Some(names) = self.database_of(path).and_then(below) {
            return matches!(names[..], [] | [names::LOG | names::REPLICAS] | [names::REPLICAS, _]);
        }
        if let Some(names) = self.paths.own_directory().as_deref().and_then(below) {
            return matches!(names[..], [] | [_] | [REPLAYED, _]);
        }
        path == self.paths.queue() || below(self.paths.replicas()).is_some_and(|names| names.len() <= 1)
    }

    /// Whether every host that the entry at `path` is for has finished it, well or badly.
    pub(crate) fn is_finished(&self, tree: &Tree, path: &str, entry: &Znode) -> bool {
        if let Some(root) = self.database_of(path) {
            let number = entry_number(&entry.name);
            let has_passed = |replica: &Znode| {
                let pointer =
                    replica.child(names::LOG_PTR).and_then(|node| str::from_utf8(&node.data).ok()?.parse().ok());
                number <= pointer
            };
            let replicas = tree.find(&DatabasePaths(root).child(names::REPLICAS));
            return replicas.is_some_and(|replicas| replicas.children.iter().all(has_passed));
        }
        let hosts = Entry::salvage(&entry.data).0.hosts;
        let has_mark = |host: &String| entry.child(FINISHED).is_some_and(|marks| marks.child(host).is_some());
        !hosts.is_empty() && hosts.iter().all(has_mark)
    }

    /// Whether the znode at `path` is a mark of success. Those are never rewritten, and are most of a queue.
    pub(crate) fn is_mark_of_success(path: &str, znode: &Znode) -> bool {
        let directory = path::split(path).and_then(|(parent, _)| path::split(parent));
        directory.is_some_and(|(_, name)| name == FINISHED) && is_success(znode)
    }
}

pub(crate) fn is_success(mark: &Znode) -> bool {
    !mark.is_unreadable && Outcome::parse(&mark.data).is_ok_and(|outcome| outcome.code == 0)
}

pub(crate) fn is_database(znode: &Znode) -> bool {
    let known = OF_DATABASE.iter().filter(|name| znode.child(name).is_some());
    RootKind::of(&known.map(|name| (*name).to_owned()).collect::<Vec<_>>()) == Some(RootKind::Database)
}

pub(crate) fn self_and_parents(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path::split(path)?.0))
}
