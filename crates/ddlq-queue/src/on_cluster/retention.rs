//! How long entries stay in the queue.

use std::time::Duration;

use ddlq_protocol::{Timestamp, entry_number};

/// The cleaner's limits, under their names in ClickHouse's `distributed_ddl` section and with its defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// An older entry may be removed.
    pub task_max_lifetime: Duration,
    /// An entry more than this many numbers behind the newest may be removed.
    pub max_tasks_in_queue: u64,
    /// The least time between two runs of a cleaner.
    pub cleanup_delay_period: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            task_max_lifetime: Duration::from_secs(7 * 24 * 3600),
            max_tasks_in_queue: 1000,
            cleanup_delay_period: Duration::from_secs(60),
        }
    }
}

impl Retention {
    /// When an entry becomes too old.
    pub fn expires_at(&self, created_at: Timestamp) -> Timestamp {
        created_at + self.task_max_lifetime
    }

    /// [`expires_at`](Self::expires_at) in milliseconds since 1970.
    pub fn expire_time(&self, create_time: i64) -> i64 {
        self.expires_at(Timestamp::from_millis(create_time)).as_millis()
    }

    /// How many more entries can be queued before the entry `name` falls out of the window. Negative once it has.
    pub fn entries_left(&self, name: &str, newest: &str) -> Option<i64> {
        let behind = entry_number(newest)?.saturating_sub(entry_number(name)?);
        let left = i128::from(self.max_tasks_in_queue) - i128::from(behind);
        Some(left.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}
