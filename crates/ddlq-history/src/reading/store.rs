//! A history as a store.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use ddlq_protocol::{QueuePaths, Timestamp};
use ddlq_store::{Cleaning, Coverage, RecordedSearch, Recording, RecordingGap, Session, Store, StoreError};
use parking_lot::RwLock;

use super::load::{Loaded, load, with_files};
use super::session::HistorySession;
use crate::Result;
use crate::error::off_the_runtime;
use crate::files::Directory;

/// Which part of a history to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Span {
    /// The znodes as they last stood, and with them every entry and database that has gone.
    Everything,
    /// The same, without the entries that were queued before this time. One that still waits for a host stays.
    Since(Timestamp),
    /// The znodes as they stood at this time.
    At(Timestamp),
}

/// A history, loaded into memory and read-only. It may be opened while a recorder is writing to it.
#[derive(Clone)]
pub struct HistoryStore {
    directory: Directory,
    span: Span,
    pub(super) loaded: Arc<RwLock<Loaded>>,
}

impl fmt::Debug for HistoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HistoryStore")
            .field("directory", &self.directory)
            .field("span", &self.span)
            .finish_non_exhaustive()
    }
}

impl HistoryStore {
    /// Reads as much of the history in `directory` as `span` needs.
    pub async fn open(directory: impl Into<PathBuf>, span: Span) -> Result<Self> {
        let directory = Directory { path: directory.into() };
        off_the_runtime(move || {
            let loaded = Arc::new(RwLock::new(load(&directory, span)?));
            Ok(Self { directory, span, loaded })
        })
        .await
    }

    /// A history that is empty until it [catches up](Recording::catch_up), for a program that records it too. `span` must not
    /// be one point in time.
    pub fn open_later(directory: impl Into<PathBuf>, span: Span) -> Self {
        Self { directory: Directory { path: directory.into() }, span, loaded: Arc::new(RwLock::new(Loaded::empty())) }
    }

    /// The queue and the registry that it is of.
    pub fn paths(&self) -> QueuePaths {
        self.loaded.read().state.paths.clone()
    }

    fn read_new_rows(&self) -> Result<()> {
        let mut loaded = self.loaded.write();
        with_files(&self.directory, |files| {
            // Once the recorder has removed old files, the memory for them is given up too.
            if files.contains(&loaded.first_file) {
                loaded.read_on(&self.directory, files)?;
            } else if !files.is_empty() {
                *loaded = Loaded::empty();
                *loaded = load(&self.directory, self.span)?;
            }
            Ok(())
        })
    }
}

#[async_trait]
impl Store for HistoryStore {
    async fn session(&self) -> ddlq_store::Result<Arc<dyn Session>> {
        Ok(Arc::new(HistorySession(self.clone())))
    }

    fn describe(&self) -> String {
        format!("the history in {}", self.directory.path.display())
    }

    fn frozen_at(&self) -> Option<i64> {
        Some(self.loaded.read().time().as_millis())
    }

    fn coverage(&self) -> Coverage {
        let loaded = self.loaded.read();
        let gaps = loaded.header.iter().flat_map(|header| header.search_gaps.clone()).collect();
        Coverage::Logs(RecordedSearch::new(loaded.layout.databases.iter().cloned().collect(), gaps))
    }

    fn recording(&self) -> Option<&dyn Recording> {
        Some(self)
    }

    async fn close(&self) {}
}

#[async_trait]
impl Recording for HistoryStore {
    async fn catch_up(&self) -> ddlq_store::Result<()> {
        if matches!(self.span, Span::At(_)) {
            return Ok(());
        }
        let store = self.clone();
        off_the_runtime(move || store.read_new_rows()).await.map_err(|error| StoreError::Unreachable(error.to_string()))
    }

    fn cleaning(&self, path: &str) -> Option<Cleaning> {
        self.loaded.read().state.cleaning(path)
    }

    fn was_offline(&self, host_id: &str, time: Timestamp) -> bool {
        self.loaded.read().state.was_offline(host_id, time)
    }

    fn may_have_started(&self, host_id: &str, cleaning: Cleaning) -> bool {
        self.loaded.read().state.may_have_started(host_id, cleaning)
    }

    fn gaps(&self) -> Vec<RecordingGap> {
        self.loaded.read().state.gaps.clone()
    }

    fn since(&self) -> Option<Timestamp> {
        match self.span {
            Span::Since(time) => Some(time),
            _ => None,
        }
    }
}
