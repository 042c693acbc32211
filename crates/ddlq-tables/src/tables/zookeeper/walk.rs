//! Listing directories and reading their children, a bounded step at a time.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use ddlq_queue::{Ensemble, QueueError};
use ddlq_store::{Expect, Stat, StoreError, found, path};

use super::paths::Paths;
use crate::adapter::Scan;

const DIRECTORIES_PER_STEP: usize = 100;
const CHILDREN_PER_STEP: usize = 1000;

/// A child's own node is read after this, and only if the query needs it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Listing,
}

pub(crate) struct Child {
    /// As the query spelled it, so that its filter matches.
    pub(super) parent: Arc<str>,
    pub(super) name: String,
    /// Both are `None` if they are not needed or may not be read.
    pub(super) value: Option<String>,
    pub(super) stat: Option<Stat>,
}

impl Child {
    fn full_path(&self) -> String {
        path::join(&path::normalize(&self.parent), &self.name)
    }
}

struct Directory {
    path: Arc<str>,
    /// `None` until its node has been read.
    child_count: Option<i32>,
    /// Whether the query names it. The others are met on the walk for a LIKE pattern.
    is_named: bool,
}

struct ListedChild {
    child: Child,
    is_row: bool,
    /// Whether a pattern may match something under it.
    leads_on: bool,
}

pub(super) struct Walk {
    ensemble: Ensemble,
    scan: Arc<Scan<Child, Stage>>,
    paths: Paths,
    unlisted: VecDeque<Directory>,
    unread: VecDeque<ListedChild>,
    /// The named directories listed so far, so that no znode is returned twice.
    listed: HashSet<String>,
}

impl Walk {
    pub(super) fn new(ensemble: Ensemble, paths: Paths, scan: Arc<Scan<Child, Stage>>) -> Self {
        let directory = |path: &String, is_named| Directory { path: path.as_str().into(), child_count: None, is_named };
        let mut unlisted: VecDeque<_> = paths.named.iter().map(|path| directory(path, true)).collect();
        unlisted.extend(paths.roots.iter().map(|root| directory(root, false)));
        Self { ensemble, scan, paths, unlisted, unread: VecDeque::new(), listed: HashSet::new() }
    }

    /// `None` at the end.
    pub(super) async fn next_rows(&mut self) -> Result<Option<Vec<Child>>, QueueError> {
        while self.unread.is_empty() {
            if self.unlisted.is_empty() {
                return Ok(None);
            }
            self.list_directories().await?;
        }
        Ok(Some(self.read_children().await?))
    }

    async fn list_directories(&mut self) -> Result<(), StoreError> {
        let directories: Vec<_> = self.unlisted.drain(..self.unlisted.len().min(DIRECTORIES_PER_STEP)).collect();
        let counted = self.count_children(&directories).await?;
        let listings = self.ensemble.reader().list_known(&counted).await?;
        for (directory, listing) in directories.iter().zip(listings) {
            if let Some(names) = found(listing)? {
                self.add_children(directory, names);
            }
        }
        Ok(())
    }

    /// Each directory's normalized path and number of children. A missing one has none.
    async fn count_children(&self, directories: &[Directory]) -> Result<Vec<(String, i32)>, StoreError> {
        let uncounted = directories.iter().filter(|directory| directory.child_count.is_none());
        let uncounted: Vec<_> = uncounted.map(|directory| path::normalize(&directory.path)).collect();
        let mut nodes = self.ensemble.reader().get_many(&uncounted, Expect::MaybeMissing).await?.into_iter();
        let mut counted = Vec::new();
        for directory in directories {
            let mut count = directory.child_count;
            if count.is_none()
                && let Some(node) = nodes.next()
            {
                count = found(node)?.map(|node| node.stat.num_children);
            }
            counted.push((path::normalize(&directory.path), count.unwrap_or(0)));
        }
        Ok(counted)
    }

    fn add_children(&mut self, directory: &Directory, names: Vec<String>) {
        let normalized = path::normalize(&directory.path);
        let is_first_listing = !self.listed.contains(&normalized);
        if directory.is_named {
            self.listed.insert(normalized);
        }
        let child = |name| Child { parent: Arc::clone(&directory.path), name, value: None, stat: None };
        let children: Vec<_> = names.into_iter().map(child).collect();
        let survivors = self.scan.survivors(&children, Stage::Listing);
        for (child, survives) in children.into_iter().zip(survivors) {
            let is_row = survives && is_first_listing;
            let leads_on = !directory.is_named
                && self.paths.prefixes.iter().any(|prefix| prefix.leads_through(&child.full_path()));
            if is_row || leads_on {
                self.unread.push_back(ListedChild { child, is_row, leads_on });
            }
        }
    }

    async fn read_children(&mut self) -> Result<Vec<Child>, StoreError> {
        let needs_data = self.scan.needs_more_than(Stage::Listing);
        let must_read = |listed: &ListedChild| needs_data || listed.leads_on;
        let children: Vec<_> = self.unread.drain(..self.unread.len().min(CHILDREN_PER_STEP)).collect();
        let paths: Vec<_> =
            children.iter().filter(|listed| must_read(listed)).map(|listed| listed.child.full_path()).collect();
        let mut nodes = self.ensemble.reader().get_many(&paths, Expect::Present).await?.into_iter();

        let mut rows = Vec::new();
        for listed in children {
            let node = if must_read(&listed) { nodes.next() } else { None };
            let ListedChild { mut child, is_row, leads_on } = listed;
            if let Some(Err(StoreError::NoNode(_))) = node {
                continue;
            }
            // A child that may not be read is still a row.
            if let Some(Ok(node)) = node {
                if leads_on && node.stat.num_children > 0 {
                    let child_count = Some(node.stat.num_children);
                    self.unlisted.push_back(Directory { path: child.full_path().into(), child_count, is_named: false });
                }
                if is_row && needs_data {
                    child.value = Some(String::from_utf8_lossy(&self.ensemble.secrets().znode(&node.data)).into());
                    child.stat = Some(node.stat);
                }
            }
            if is_row {
                rows.push(child);
            }
        }
        Ok(rows)
    }
}
