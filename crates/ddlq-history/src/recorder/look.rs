//! One look at the ensemble: reading some znodes, and beneath them only what their stats show to have changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ddlq_protocol::znode_names::ACTIVE;
use ddlq_protocol::{Timestamp, path};
use ddlq_queue::Queue;
use ddlq_store::{Expect, Node, Result, Stat, StoreError};

use crate::layout::{Layout, self_and_parents};
use crate::row::{Event, Row};
use crate::tree::{Tree, Znode, parts};

const ZNODES_PER_STEP: usize = 500;
/// A row has this time until the look is over, unless its znode says when it changed.
pub(super) const WHEN_NOTICED: Timestamp = Timestamp::from_millis(i64::MAX);

/// Why a znode is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reason {
    /// A watch or the clock says so.
    Due,
    /// Its parent has just listed it.
    Listed,
}

struct Look<'a> {
    queue: &'a Queue,
    /// As things stood before. It is not changed, so a look that fails leaves no trace.
    tree: &'a Tree,
    layout: &'a Layout,
    /// By depth, so that a parent is read before its children.
    levels: BTreeMap<usize, BTreeMap<String, Reason>>,
    /// The tops of the subtrees that have gone.
    removed: HashSet<String>,
    rows: Vec<Row>,
}

/// The rows that bring `tree` up to date at the paths that are `due`.
pub(super) async fn look(queue: &Queue, tree: &Tree, layout: &Layout, due: &BTreeSet<String>) -> Result<Vec<Row>> {
    let mut rows = read_changes(queue, tree, layout, due.iter().cloned().collect()).await?;
    if !rows.iter().any(|row| is_cleaning(layout, row)) {
        return Ok(rows);
    }
    // A replay relies on a host having been offline when an entry went. The registry's watches may be late, as after a
    // pause, so it is read anew once the deletion has been seen.
    let registry = layout.paths.replicas();
    let hosts = tree.find(registry).into_iter().flat_map(|registry| &registry.children);
    let mut paths: Vec<_> = hosts.map(|host| path::join(registry, &host.name)).collect();
    paths.push(registry.into());
    paths.extend(due.iter().filter(|path| path::is_within(path, registry)).cloned());
    rows.retain(|row| !path::is_within(&row.path, registry));
    rows.extend(read_changes(queue, tree, layout, paths).await?);
    Ok(rows)
}

/// Whether `row` says that an entry of the queue has gone, or its `active`, which a cleaner takes first.
fn is_cleaning(layout: &Layout, row: &Row) -> bool {
    let Some(entry) = layout.entry_of(&row.path).filter(|entry| path::is_within(entry, layout.paths.queue())) else {
        return false;
    };
    row.event == Event::Gone && (row.path == entry || row.path == path::join(entry, ACTIVE))
}

async fn read_changes(queue: &Queue, tree: &Tree, layout: &Layout, due: Vec<String>) -> Result<Vec<Row>> {
    let mut look = Look { queue, tree, layout, levels: BTreeMap::new(), removed: HashSet::new(), rows: Vec::new() };
    for path in due {
        look.add(path, Reason::Due);
    }
    while let Some((_, level)) = look.levels.pop_first() {
        let mut present = Vec::new();
        let mut maybe_missing = Vec::new();
        for (path, reason) in level {
            if reason == Reason::Listed || look.known(&path).is_some() {
                present.push(path);
            } else if !look.is_removed(&path) {
                maybe_missing.push(path);
            }
        }
        for paths in present.chunks(ZNODES_PER_STEP) {
            look.read(paths, Expect::Present).await?;
        }
        look.read(&maybe_missing, Expect::MaybeMissing).await?;
    }
    Ok(look.rows)
}

impl<'a> Look<'a> {
    fn add(&mut self, path: String, reason: Reason) {
        self.levels.entry(parts(&path).count()).or_default().insert(path, reason);
    }

    fn is_removed(&self, path: &str) -> bool {
        !self.removed.is_empty() && self_and_parents(path).any(|parent| self.removed.contains(parent))
    }

    fn known(&self, path: &str) -> Option<&'a Znode> {
        self.tree.find(path).filter(|_| !self.is_removed(path))
    }

    async fn read(&mut self, paths: &[String], expect: Expect) -> Result<()> {
        let mut to_list = Vec::new();
        for (path, answer) in paths.iter().zip(self.queue.reader().get_many(paths, expect).await?) {
            match answer {
                Ok(node) => {
                    let stat = node.stat;
                    self.take_node(path, node);
                    if self.known(path).is_none_or(|known| self.may_have_other_children(path, known, &stat)) {
                        to_list.push((path.clone(), stat.num_children));
                    }
                }
                Err(error) => self.take_refusal(path, &error),
            }
        }
        for ((path, _), listing) in to_list.iter().zip(self.queue.reader().list_known(&to_list).await?) {
            match listing {
                Ok(names) => self.take_listing(path, &names),
                // If it has gone just now, its parent's watch has fired.
                Err(StoreError::NoNode(_)) => {}
                Err(error) => self.take_refusal(path, &error),
            }
        }
        Ok(())
    }

    fn take_node(&mut self, path: &str, node: Node) {
        if self.known(path).is_some_and(|known| known.is_replaced_by(&node.stat)) {
            self.remove(path);
        }
        let node = Node { data: self.queue.secrets().znode(&node.data).into_owned().into(), ..node };
        let (event, time) = match self.known(path) {
            // It must not seem to have come before its namesake went.
            None if self.is_removed(path) => (Event::Appeared, WHEN_NOTICED),
            None => (Event::Appeared, node.stat.created_at()),
            Some(known) if known.stat == node.stat && *known.data == *node.data && !known.is_unreadable => return,
            Some(known) if known.stat.mzxid != node.stat.mzxid => (Event::Changed, node.stat.modified_at()),
            Some(_) => (Event::Changed, WHEN_NOTICED),
        };
        self.rows.push(Row::new(time, event, path).with_node(node));
    }

    /// No one field is enough, since Keeper counts `cversion` its own way.
    fn may_have_other_children(&self, path: &str, known: &Znode, now: &Stat) -> bool {
        let signs = |stat: &Stat| (stat.pzxid, stat.cversion, stat.num_children);
        // A database's root has children that are not recorded.
        let lacks_children = known.children.len() != now.num_children as usize && !self.layout.databases.contains(path);
        known.is_unreadable || lacks_children || signs(&known.stat) != signs(now)
    }

    fn take_refusal(&mut self, path: &str, error: &StoreError) {
        let reason = match error {
            StoreError::NoNode(_) => return self.remove(path),
            StoreError::Denied(_) => String::new(),
            StoreError::Invalid { reason, .. } => reason.clone(),
            other => other.to_string(),
        };
        if !self.known(path).is_some_and(|known| known.is_unreadable) {
            self.rows.push(Row::new(WHEN_NOTICED, Event::Unreadable, path).with_text(reason));
        }
    }

    /// `names` are in order.
    fn take_listing(&mut self, directory: &str, names: &[String]) {
        let known = self.known(directory);
        for child in known.into_iter().flat_map(|known| &known.children) {
            if names.binary_search_by(|name| name.as_str().cmp(&child.name)).is_err() {
                self.remove(&path::join(directory, &child.name));
            }
        }
        let is_log = self.layout.is_log(directory);
        for name in names {
            let path = path::join(directory, name);
            // An entry has a watch of its own. Any other child may have been made anew, or been set along with this change.
            let is_up_to_date = |child: &Znode| is_log || Layout::is_mark_of_success(&path, child);
            if !known.and_then(|known| known.child(name)).is_some_and(is_up_to_date) && self.layout.is_recorded(&path) {
                self.add(path, Reason::Listed);
            }
        }
    }

    fn remove(&mut self, path: &str) {
        if let Some(known) = self.known(path) {
            let paths = known.paths_children_first(path);
            self.rows.extend(paths.into_iter().map(|path| Row::new(WHEN_NOTICED, Event::Gone, path)));
            self.removed.insert(path.into());
        }
    }
}
