//! What a reading could not see.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ddlq_protocol::path;

use crate::error::option_names::SEARCH_PATH;

/// An ACL can hide thousands of znodes at once.
const MAX_MESSAGES: usize = 10;

/// Something that is missing from an answer, or unknown in it. It displays as a message for the user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Gap {
    /// The search stopped at one of its limits.
    CutShort {
        /// The first directory that it left out.
        path: String,
        /// Which limit that was.
        reason: String,
    },
    /// A table or database is on another ensemble.
    OutOfReach {
        /// Such as `table shop.orders`.
        object: String,
        /// That ensemble's name in the servers' config.
        ensemble: String,
    },
    /// There is nothing at a path that was given to search.
    EmptyPlace(String),
    /// Nothing of ClickHouse's is in the store, as with a wrong chroot. Holds its description.
    NoInstallation(String),
    /// The store is a copy that does not say whether it holds every table and database. Holds its description.
    PartialCopy(String),
    /// The store is a copy that holds no tables or databases, and does not say that there were none. Holds its description.
    NotRecorded(String),
    /// A copy lacks something. Holds the whole message.
    Recorded(String),
    /// A znode cannot be read, or does not hold what it should.
    Unreadable {
        /// The znode.
        path: String,
        /// A sentence that names it and says what is wrong.
        problem: String,
    },
    /// The store is a history, which holds no replicated tables. Holds its description.
    TablesNotRecorded(String),
    /// One source of a fleet has this gap.
    InSource {
        /// The source's name.
        name: String,
        /// What is missing there.
        gap: Box<Gap>,
    },
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutShort { path, reason } => write!(
                f,
                "the search for replicated tables and databases was cut short at {path}, since {reason}; to find any \
                 that are missing, name their directory with {SEARCH_PATH}"
            ),
            Self::OutOfReach { object, ensemble } => write!(
                f,
                "{object} is out of reach, on the auxiliary ensemble {ensemble:?}; to see it, read that ensemble instead"
            ),
            Self::EmptyPlace(path) => write!(f, "{SEARCH_PATH} {path} names no znode; check it, and the chroot"),
            Self::NoInstallation(store) => write!(
                f,
                "{store} has no DDL queue and no /clickhouse, so this may not be where the servers write; check the \
                 address and the chroot against <zookeeper> in ClickHouse's config"
            ),
            Self::PartialCopy(store) => write!(
                f,
                "{store} does not say that it holds every replicated table and database, so some may be missing; take \
                 one with ddlq dump"
            ),
            Self::NotRecorded(store) => {
                write!(f, "replicated tables and databases are not recorded in {store}, so none was looked at")
            }
            Self::TablesNotRecorded(store) => {
                write!(f, "replicated tables are not recorded in {store}, so none was looked at")
            }
            Self::InSource { name, gap } => write!(f, "source {name}: {gap}"),
            Self::Recorded(message) => f.write_str(message),
            Self::Unreadable { problem, .. } => write!(f, "{problem}. What depends on that znode is NULL or left out"),
        }
    }
}

/// Gathers the gaps of one reading, each once. Clones share them. Any that no one takes are logged as warnings when the
/// last clone is dropped, so none goes unsaid.
#[derive(Clone, Debug, Default)]
pub struct Gaps(Arc<Untaken>);

#[derive(Debug, Default)]
struct Untaken {
    gaps: Mutex<BTreeSet<Gap>>,
    fleet: Option<Fleet>,
}

/// Where one source's gaps are passed on to.
#[derive(Debug)]
struct Fleet {
    source: String,
    gaps: Gaps,
}

impl Gaps {
    /// A place for the gaps of one source of a fleet. Each is added to these too, with that source's name.
    pub fn for_source(&self, name: &str) -> Self {
        Self(Arc::new(Untaken {
            gaps: Mutex::default(),
            fleet: Some(Fleet { source: name.into(), gaps: self.clone() }),
        }))
    }

    pub(crate) fn add(&self, gap: Gap) {
        if let Some(fleet) = &self.0.fleet {
            fleet.gaps.add(Gap::InSource { name: fleet.source.clone(), gap: Box::new(gap.clone()) });
        }
        self.0.lock().insert(gap);
    }

    /// Whether a znode at or under `directory` could not be read.
    pub(crate) fn has_unreadable_in(&self, directory: &str) -> bool {
        self.0.lock().iter().any(|gap| matches!(gap, Gap::Unreadable { path, .. } if path::is_within(path, directory)))
    }

    /// Removes those gathered so far.
    pub fn take(&self) -> Vec<Gap> {
        self.0.take()
    }

    /// Like [`take`](Self::take), as messages. Past the first ten they are only counted.
    pub fn take_messages(&self) -> Vec<String> {
        messages(&self.take())
    }
}

impl Untaken {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<Gap>> {
        self.gaps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self) -> Vec<Gap> {
        std::mem::take(&mut *self.lock()).into_iter().collect()
    }
}

impl Drop for Untaken {
    fn drop(&mut self) {
        if self.fleet.is_some() {
            return;
        }
        for message in messages(&self.take()) {
            tracing::warn!("{message}");
        }
    }
}

pub(crate) fn messages(gaps: &[Gap]) -> Vec<String> {
    let mut messages: Vec<_> = gaps.iter().take(MAX_MESSAGES).map(Gap::to_string).collect();
    if gaps.len() > MAX_MESSAGES {
        messages.push(format!("{} more znodes, tables or databases could not be read", gaps.len() - MAX_MESSAGES));
    }
    messages
}
