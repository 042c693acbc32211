//! The handle through which replicated tables and Replicated databases are read.

use std::str::FromStr;
use std::sync::{Arc, Mutex};

use ddlq_store::{Expect, Meter, Node, StoreError};

use super::gaps::{Gap, Gaps};
use super::search::{LastSearch, SearchOptions};
use crate::{Queue, Reading, Result, Submission};

/// The replicated tables and Replicated databases of the ensemble that a queue is in. Cloning is cheap, and clones
/// share what they remember of where those are.
///
/// Start with [`find_tables`](Self::find_tables) or [`find_databases`](Self::find_databases). Each later step reads one
/// more kind of znode for many replicas at once, so a caller takes only the steps that it needs. A znode that cannot be
/// read fails nothing: what depends on it is `None`, and [`gaps`](Self::gaps) says why.
#[derive(Clone, Debug)]
pub struct Replication {
    pub(crate) queue: Queue,
    pub(super) options: Arc<SearchOptions>,
    pub(super) last_search: Arc<Mutex<Arc<LastSearch>>>,
    /// All of the queue's entries, oldest first, if the caller has only just read them.
    pub(super) entries_already_read: Option<Arc<[Arc<Submission>]>>,
    gaps: Gaps,
}

impl Replication {
    /// The statements in `queue` help to find tables, and to follow their renames. The queue need not exist.
    pub fn new(queue: Queue, options: SearchOptions) -> Self {
        Self {
            queue,
            options: Arc::new(options),
            last_search: Arc::default(),
            entries_already_read: None,
            gaps: Gaps::default(),
        }
    }

    /// The same, with its requests counted on `meter`.
    pub fn metered(&self, meter: Arc<Meter>) -> Self {
        Self { queue: self.queue.metered(meter), ..self.clone() }
    }

    /// The same, with what it cannot see added to `gaps`.
    pub fn with_gaps(self, gaps: Gaps) -> Self {
        Self { gaps, ..self }
    }

    /// The same, for a search right after `reading` of its queue. That search does not read the entries again.
    pub(crate) fn with_entries_of(&self, reading: &Reading) -> Self {
        let entries = reading.entries.iter().map(|entry| Arc::clone(&entry.submission)).collect();
        Self { entries_already_read: Some(entries), ..self.clone() }
    }

    /// The queue that it was made with.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// What it could not see.
    pub fn gaps(&self) -> &Gaps {
        &self.gaps
    }

    /// Reads nodes that are likely to exist.
    pub(crate) async fn get_all(&self, paths: &[String]) -> Result<Vec<Result<Node, StoreError>>> {
        let nodes = self.queue.reader().get_many(paths, Expect::Present).await?;
        self.note_refusals(paths, &nodes);
        Ok(nodes)
    }

    /// Lists, in name order, directories that are small by nature. For others there is
    /// [`Listings`](super::listings::Listings).
    pub(crate) async fn list_all(&self, paths: &[String]) -> Result<Vec<Result<Vec<String>, StoreError>>> {
        let mut listings = self.queue.reader().list_many(paths, Expect::Present).await?;
        self.note_refusals(paths, &listings);
        for names in listings.iter_mut().flatten() {
            names.sort_unstable();
        }
        Ok(listings)
    }

    /// Reads nodes that each hold a decimal number, or nothing for 0.
    pub(crate) async fn get_numbers<N: FromStr + Default>(&self, paths: &[String]) -> Result<Vec<Option<N>>> {
        let nodes = self.get_all(paths).await?;
        Ok(paths.iter().zip(nodes).map(|(path, node)| self.number(path, &node.ok()?)).collect())
    }

    pub(crate) fn number<N: FromStr + Default>(&self, path: &str, node: &Node) -> Option<N> {
        if node.data.is_empty() {
            return Some(N::default());
        }
        self.parse(path, node, "a number", |data| str::from_utf8(data).ok()?.trim().parse().ok())
    }

    /// What `parser` makes of the node. `expected` says what that is, as in "a number".
    pub(crate) fn parse<T>(
        &self,
        path: &str,
        node: &Node,
        expected: &str,
        parser: fn(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let value = parser(&node.data);
        if value.is_none() {
            self.note_unreadable(path, format!("znode {path} does not hold {expected}"));
        }
        value
    }

    pub(crate) fn note_refusals<T>(&self, paths: &[String], answers: &[Result<T, StoreError>]) {
        for (path, answer) in paths.iter().zip(answers) {
            if let Err(error) = answer {
                self.note_refusal(path, error);
            }
        }
    }

    /// A node that is absent is no gap.
    pub(crate) fn note_refusal(&self, path: &str, error: &StoreError) {
        if !matches!(error, StoreError::NoNode(_)) {
            self.note_unreadable(path, error.to_string());
        }
    }

    pub(crate) fn note_unreadable(&self, path: &str, problem: String) {
        self.gaps.add(Gap::Unreadable { path: path.into(), problem });
    }
}

/// A node's data, with U+FFFD for bytes that are not UTF-8.
pub(crate) fn text_of(node: &Node) -> String {
    String::from_utf8_lossy(&node.data).into_owned()
}
