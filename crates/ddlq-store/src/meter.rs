//! Counting what reading costs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a piece of work has asked of the store.
#[derive(Debug, Default)]
pub struct Meter {
    requests: AtomicU64,
    znodes: AtomicU64,
    bytes: AtomicU64,
}

impl Meter {
    /// Counts requests sent and the reads of data or children in them.
    pub fn add_requests(&self, requests: usize, znodes: usize) {
        self.requests.fetch_add(requests as u64, Relaxed);
        self.znodes.fetch_add(znodes as u64, Relaxed);
    }

    pub(crate) fn add_bytes(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// Requests sent. A multi-read is one.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    /// Reads of a node's data or children.
    pub fn znodes(&self) -> u64 {
        self.znodes.load(Relaxed)
    }

    /// Bytes of data and names received, without framing and stats.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}
