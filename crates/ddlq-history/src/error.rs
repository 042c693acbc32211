//! What can go wrong with a history.

use std::io;
use std::path::{Path, PathBuf};

use ddlq_protocol::Timestamp;
use ddlq_queue::QueueError;

/// The result of an operation on a history.
pub type Result<T, E = HistoryError> = std::result::Result<T, E>;

/// A failed operation on a history. A damaged file is not one: it shows as a gap.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HistoryError {
    /// The directory or a file in it cannot be used.
    #[error("cannot use {}: {cause}; check the path, its permissions and the free space", path.display())]
    Storage {
        /// That directory or file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Another recorder has the directory.
    #[error("another recorder is writing to {}; stop it, or give another directory", .0.display())]
    InUse(PathBuf),
    /// Nothing has been recorded in the directory.
    #[error("{} holds no history; start one with ddlq record", .0.display())]
    Empty(PathBuf),
    /// No file of it can be read. Holds what is wrong with the first.
    #[error("nothing of the history can be read, since {0}; restore it from a copy")]
    Damaged(String),
    /// A file is in a later version of the format.
    #[error("{} is in history format {version}, which needs a newer ddlq; upgrade to read it", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// Its version.
        version: u32,
    },
    /// The directory has the history of other paths.
    #[error("{} holds the history of {recorded}, not of {wanted}; give each queue a directory of its own", path.display())]
    OtherQueue {
        /// The directory.
        path: PathBuf,
        /// The queue that it has.
        recorded: String,
        /// The queue that was to be recorded.
        wanted: String,
    },
    /// The time that was asked for is before the history's first.
    #[error("the history begins at {}; give that time or a later one", .0.to_utc_text())]
    BeforeStart(Timestamp),
    /// The source cannot be recorded.
    #[error("{0}")]
    Refused(String),
    /// The queue cannot be read.
    #[error(transparent)]
    Queue(#[from] QueueError),
}

impl HistoryError {
    pub(crate) fn storage(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Storage { path: path.into(), cause: cause.into() }
    }

    /// Whether a file went between its listing and its opening, as it does in a merge.
    pub(crate) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Storage { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

/// Does work on files without holding up the runtime.
pub(crate) async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
