//! What a worker remembers between passes, and can do without. What it must never lose is in the journal.

use std::collections::HashSet;

use crate::journal::Key;

/// What the worker knows of the queue by names alone. It holds only while the registry marker and the queue's node
/// are the same, since a new session may be with a rebuilt or restored ensemble in which the names mean other entries.
pub(super) struct Position {
    pub(super) roots: Roots,
    /// The entries that need nothing more.
    pub(super) settled: HashSet<String>,
}

/// What shows that the session, the registry marker and the queue are still the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Roots {
    pub(super) session: i64,
    /// Entries made after this transaction came while this worker had the host id.
    pub(super) marker_czxid: i64,
    pub(super) queue_czxid: i64,
}

/// An entry that the engine keeps turning away.
pub(super) struct Retrying {
    pub(super) key: Key,
    pub(super) tries: u32,
}
