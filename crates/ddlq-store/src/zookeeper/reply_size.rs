//! Keeps the reply to a multi-read small. The server builds it whole in memory, and a znode may hold 1 MB.
//!
//! A node's size is not known before it is read, so the last replies stand in for it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TARGET_REPLY_BYTES: usize = 4 << 20;

/// The bytes to expect for each item of one kind of read.
#[derive(Debug, Default)]
pub(super) struct ReplySize(AtomicUsize);

impl ReplySize {
    /// How many items to ask for at once.
    pub(super) fn items_that_fit(&self) -> usize {
        (TARGET_REPLY_BYTES / self.0.load(Relaxed).max(1)).max(1)
    }

    /// The estimate rises at once and falls by halves, since reads of large entries alternate with reads of small marks.
    pub(super) fn observe(&self, items: usize, bytes: usize) {
        let earlier = self.0.load(Relaxed);
        self.0.store((bytes / items.max(1)).max(earlier / 2), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_nodes_shrink_the_batches_and_small_ones_restore_them() {
        let size = ReplySize::default();
        size.observe(1000, 1000 * 2048);
        assert_eq!(size.items_that_fit(), 2048);
        size.observe(32, 32 << 20);
        assert_eq!(size.items_that_fit(), 4);
        size.observe(4, 8);
        assert_eq!(size.items_that_fit(), 8);
        size.observe(1, 100 << 20);
        assert_eq!(size.items_that_fit(), 1);
    }
}
