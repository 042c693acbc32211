//! Which faults a worker outlasts, and which end it.

use ddlq_queue::QueueError;
use ddlq_store::StoreError;

use crate::{Error, Unavailable};

/// Why a pass over the queue ended early.
pub(super) enum Interrupted {
    Stopping,
    /// It will be tried again.
    NotYet(String),
    /// The same, and the statement has not started.
    EngineUnavailable(String),
    Fatal(Error),
}

impl<E: Into<Error>> From<E> for Interrupted {
    fn from(error: E) -> Self {
        match error.into() {
            // A node that a cleaner took from under a step is sorted out when the entry is begun again.
            error @ Error::Queue(QueueError::Store(StoreError::NoNode(_))) => Self::NotYet(error.to_string()),
            error if error.is_connection_fault() => Self::NotYet(error.to_string()),
            error => Self::Fatal(error),
        }
    }
}

impl From<Unavailable> for Interrupted {
    fn from(Unavailable(why): Unavailable) -> Self {
        Self::EngineUnavailable(why)
    }
}

impl Interrupted {
    /// For a node that cannot be read. The worker waits, since that node may be for this host, or may forbid it to run
    /// something.
    pub(super) fn unreadable(error: StoreError) -> Self {
        Self::NotYet(error.to_string())
    }
}
