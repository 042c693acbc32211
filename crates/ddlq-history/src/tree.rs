//! Znodes in memory. A history has millions, so each is small, and names and data that repeat are shared.

use std::collections::{HashSet, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use ddlq_protocol::{Timestamp, is_entry_name, path};
use ddlq_store::Stat;

/// Longer data is unlikely to repeat. A mark of success has two bytes.
const LONGEST_SHARED_DATA: usize = 8;

/// Only a tree of everything has znodes that are not `There`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Life {
    #[default]
    There,
    /// It shows only under a znode that is `Remembered`.
    Gone,
    /// An entry or a database that is gone, and shows with all that it had.
    Remembered,
}

#[derive(Default)]
pub(crate) struct Znode {
    pub(crate) name: Arc<str>,
    /// If it is unreadable, the reason.
    pub(crate) data: Arc<[u8]>,
    /// All zeros if it has never been read, as with the parents of what is recorded.
    pub(crate) stat: Stat,
    /// By name. Entries come at one end and go at the other.
    pub(crate) children: VecDeque<Znode>,
    pub(crate) life: Life,
    pub(crate) gone_at: Timestamp,
    pub(crate) is_unreadable: bool,
    /// Set on an entry from before the time that was asked for.
    pub(crate) is_left_out: bool,
}

impl Znode {
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.children.binary_search_by(|child| (*child.name).cmp(name))
    }

    pub(crate) fn child(&self, name: &str) -> Option<&Self> {
        self.children.get(self.position(name).ok()?)
    }

    pub(crate) fn is_ephemeral(&self) -> bool {
        self.stat.ephemeral_owner != 0
    }

    /// Whether it has been read, and `stat` is of another znode at the same path.
    pub(crate) fn is_replaced_by(&self, stat: &Stat) -> bool {
        self.stat != Stat::default() && (self.stat.czxid, self.stat.ctime) != (stat.czxid, stat.ctime)
    }

    /// Calls `visit` with it and all beneath it, parents first. Where that returns false, the children are left out.
    pub(crate) fn walk(&self, path: &str, visit: &mut impl FnMut(&str, &Self) -> bool) {
        if visit(path, self) {
            for child in &self.children {
                child.walk(&path::join(path, &child.name), visit);
            }
        }
    }

    /// The paths of it and of all beneath it that are there, children first.
    pub(crate) fn paths_children_first(&self, path: &str) -> Vec<String> {
        let mut paths = Vec::new();
        self.add_paths_children_first(path, &mut paths);
        paths
    }

    fn add_paths_children_first(&self, path: &str, paths: &mut Vec<String>) {
        for child in self.children.iter().filter(|child| child.life == Life::There) {
            child.add_paths_children_first(&path::join(path, &child.name), paths);
        }
        paths.push(path.into());
    }

    /// Frees the room for children that will never come.
    pub(crate) fn shrink(&mut self) {
        // `shrink_to_fit` may leave them where they are, and mimalloc does so unless that wastes half.
        let mut exact = VecDeque::with_capacity(self.children.len());
        exact.append(&mut self.children);
        self.children = exact;
        self.children.iter_mut().for_each(Self::shrink);
    }

    /// Gives each child for which `new_name` has one that name.
    pub(crate) fn rename_children(&mut self, new_name: impl Fn(&Self) -> Option<String>) {
        for child in &mut self.children {
            if let Some(name) = new_name(child) {
                child.name = name.into();
            }
        }
        self.children.make_contiguous().sort_by(|one, other| one.name.cmp(&other.name));
    }
}

#[derive(Default)]
pub(crate) struct Tree {
    pub(crate) root: Znode,
    names: Shared<str>,
    data: Shared<[u8]>,
}

pub(crate) fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty())
}

impl Tree {
    pub(crate) fn find(&self, path: &str) -> Option<&Znode> {
        parts(path).try_fold(&self.root, |znode, name| znode.child(name))
    }

    pub(crate) fn find_mut(&mut self, path: &str) -> Option<&mut Znode> {
        parts(path).try_fold(&mut self.root, |znode, name| {
            let at = znode.position(name).ok()?;
            znode.children.get_mut(at)
        })
    }

    /// Sets the data of the znode at `path`, which is made with its parents if need be.
    pub(crate) fn put(&mut self, path: &str, data: &[u8]) -> &mut Znode {
        let mut znode = &mut self.root;
        for name in parts(path) {
            let at = znode.position(name).unwrap_or_else(|at| {
                let name = if is_entry_name(name) { name.into() } else { self.names.get(name) };
                znode.children.insert(at, Znode { name, ..Znode::default() });
                at
            });
            znode = &mut znode.children[at];
        }
        if *znode.data != *data {
            znode.data = if data.len() > LONGEST_SHARED_DATA { data.into() } else { self.data.get(data) };
        }
        znode
    }

    pub(crate) fn remove(&mut self, path: &str) {
        if let Some((parent, name)) = path::split(path)
            && let Some(parent) = self.find_mut(parent)
            && let Ok(at) = parent.position(name)
        {
            parent.children.remove(at);
        }
    }
}

/// One copy of each value that was met lately.
struct Shared<T: ?Sized>(HashSet<Arc<T>>);

impl<T: ?Sized> Default for Shared<T> {
    fn default() -> Self {
        Self(HashSet::new())
    }
}

impl<T: ?Sized + Eq + Hash> Shared<T>
where
    Arc<T>: for<'a> From<&'a T>,
{
    fn get(&mut self, value: &T) -> Arc<T> {
        // A recorder runs for years, and hosts come and go.
        const MAX_VALUES: usize = 10_000;
        if let Some(shared) = self.0.get(value) {
            return Arc::clone(shared);
        }
        if self.0.len() >= MAX_VALUES {
            self.0.clear();
        }
        let shared = Arc::from(value);
        self.0.insert(Arc::clone(&shared));
        shared
    }
}
