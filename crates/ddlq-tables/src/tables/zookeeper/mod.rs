//! `system.zookeeper`: one row for each child of the paths that a query names.

mod paths;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use datafusion::common::Result;
use ddlq_queue::QueueError;
use ddlq_store::{Expect, Stat, StoreError, path};
use futures::{StreamExt, stream};

use crate::adapter::Stage::{Data, Names};
use crate::adapter::{Column, Rows, Scan, SystemTable, Type};
use paths::Paths;

const DIRECTORIES_PER_STEP: usize = 100;
const CHILDREN_PER_STEP: usize = 1000;

pub(super) struct Zookeeper;

pub(super) struct Child {
    /// As the query spelled it, so that its filter matches.
    parent: Arc<str>,
    name: String,
    /// Both are `None` if they are not needed or may not be read.
    value: Option<String>,
    stat: Option<Stat>,
}

macro_rules! stat_column {
    ($name:literal, $kind:ident, $field:ident) => {
        Column::new($name, Type::$kind, |child: &Child| child.stat.map(|stat| stat.$field).into()).nullable()
    };
}

impl SystemTable for Zookeeper {
    type Row = Child;
    const NAME: &'static str = "zookeeper";
    const COLUMNS: &'static [Column<Child>] = &[
        Column::new("name", Type::Text, |child: &Child| (&child.name).into()).known_at(Names),
        Column::new("value", Type::Text, |child: &Child| child.value.as_ref().into()).nullable(),
        stat_column!("czxid", Int64, czxid),
        stat_column!("mzxid", Int64, mzxid),
        stat_column!("ctime", Time, ctime),
        stat_column!("mtime", Time, mtime),
        stat_column!("version", Int32, version),
        stat_column!("cversion", Int32, cversion),
        stat_column!("aversion", Int32, aversion),
        stat_column!("ephemeralOwner", Int64, ephemeral_owner),
        stat_column!("dataLength", Int32, data_length),
        stat_column!("numChildren", Int32, num_children),
        stat_column!("pzxid", Int64, pzxid),
        Column::new("path", Type::Text, |child: &Child| (&*child.parent).into()).known_at(Names),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        let Paths { named, roots, .. } = Paths::of(scan)?;
        let mut reads: Vec<_> = roots.iter().map(|root| format!("walk from {root}")).collect();
        reads.extend((!named.is_empty()).then(|| format!("children of {} paths", named.len())));
        reads.extend(scan.needs(Data).then(|| "data".to_owned()));
        Ok(reads.join(", "))
    }

    fn rows(scan: Arc<Scan>) -> Rows<Child> {
        // `plan` has refused the queries for which this fails.
        let paths = Paths::of(&scan).unwrap_or_default();
        let named =
            paths.named.iter().map(|path| Directory { path: path.as_str().into(), children: None, is_named: true });
        let roots =
            paths.roots.iter().map(|root| Directory { path: root.as_str().into(), children: None, is_named: false });
        let walk = Walk {
            directories: named.chain(roots).collect(),
            listed: HashSet::new(),
            children: VecDeque::new(),
            paths,
            scan,
        };
        stream::try_unfold(walk, |mut walk| async { Ok(walk.step().await?.map(|rows| (rows, walk))) }).boxed()
    }

    fn text_size(child: &Child) -> usize {
        child.value.as_ref().map_or(0, String::len)
    }
}

struct Directory {
    path: Arc<str>,
    /// Their number, if it is known.
    children: Option<i32>,
    is_named: bool,
}

struct Walk {
    scan: Arc<Scan>,
    paths: Paths,
    directories: VecDeque<Directory>,
    /// The named directories listed so far, so that no znode is returned twice.
    listed: HashSet<String>,
    /// Children yet to be read, each with whether it is a row and whether the walk may go on under it.
    children: VecDeque<(Child, bool, bool)>,
}

impl Walk {
    async fn step(&mut self) -> Result<Option<Vec<Child>>, QueueError> {
        while self.children.is_empty() {
            if self.directories.is_empty() {
                return Ok(None);
            }
            self.list_directories().await?;
        }
        let scan = Arc::clone(&self.scan);
        let children: Vec<_> = self.children.drain(..self.children.len().min(CHILDREN_PER_STEP)).collect();
        let must_read = |(_, _, descends): &&(Child, bool, bool)| *descends || scan.needs(Data);
        let paths: Vec<_> = children.iter().filter(must_read).map(|(child, ..)| child.full_path()).collect();
        let mut nodes = scan.queue.reader().get_many(&paths, Expect::Present).await?.into_iter();
        let mut rows = Vec::new();
        for (mut child, is_row, descends) in children {
            match if descends || scan.needs(Data) { nodes.next() } else { None } {
                Some(Err(StoreError::NoNode(_))) => continue,
                Some(Ok(node)) => {
                    if descends && node.stat.num_children > 0 {
                        let (path, children) = (child.full_path().into(), Some(node.stat.num_children));
                        self.directories.push_back(Directory { path, children, is_named: false });
                    }
                    if is_row && scan.needs(Data) {
                        child.value = Some(String::from_utf8_lossy(&scan.queue.secrets().znode(&node.data)).into());
                        child.stat = Some(node.stat);
                    }
                }
                Some(Err(_)) | None => {}
            }
            rows.extend(is_row.then_some(child));
        }
        Ok(Some(rows))
    }

    async fn list_directories(&mut self) -> Result<(), QueueError> {
        let reader = self.scan.queue.reader();
        let directories: Vec<_> = self.directories.drain(..self.directories.len().min(DIRECTORIES_PER_STEP)).collect();
        let uncounted = directories.iter().filter(|directory| directory.children.is_none());
        let uncounted: Vec<_> = uncounted.map(|directory| path::normalize(&directory.path)).collect();
        let mut nodes = reader.get_many(&uncounted, Expect::MaybeMissing).await?.into_iter();
        let mut counted = Vec::new();
        for directory in &directories {
            let count =
                match directory.children.map(Ok).or_else(|| Some(nodes.next()?.map(|node| node.stat.num_children))) {
                    Some(Ok(count)) => count,
                    Some(Err(StoreError::NoNode(_))) | None => 0,
                    Some(Err(error)) => return Err(error.into()),
                };
            counted.push((path::normalize(&directory.path), count));
        }
        for ((directory, (normal, _)), listing) in
            directories.iter().zip(&counted).zip(reader.list_known(&counted).await?)
        {
            let names = match listing {
                Err(StoreError::NoNode(_)) => continue,
                other => other?,
            };
            let is_new =
                if directory.is_named { self.listed.insert(normal.clone()) } else { !self.listed.contains(normal) };
            let child = |name| Child { parent: Arc::clone(&directory.path), name, value: None, stat: None };
            let children: Vec<_> = names.into_iter().map(child).collect();
            let survivors = self.scan.survivors::<Zookeeper>(&children, Names);
            let leads_on =
                |child: &Child| self.paths.prefixes.iter().any(|prefix| prefix.leads_through(&child.full_path()));
            let classify = |(child, survives): (Child, bool)| {
                let descends = !directory.is_named && leads_on(&child);
                (child, survives && is_new, descends)
            };
            let classified = children.into_iter().zip(survivors).map(classify);
            self.children.extend(classified.filter(|(_, is_row, descends)| *is_row || *descends));
        }
        Ok(())
    }
}

impl Child {
    fn full_path(&self) -> String {
        path::join(&path::normalize(&self.parent), &self.name)
    }
}
