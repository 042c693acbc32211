//! The kinds of finding. Each has one file here, with its rule and its cases, and one line in the list below.

use super::rule::Rule;

/// What a rule's file usually needs.
mod prelude {
    pub(super) use crate::diagnosis::evidence::{Activity, Evidence};
    pub(super) use crate::diagnosis::levels::{Confidence, Severity};
    pub(super) use crate::diagnosis::remedy::{Action, Remedy, Step};
    pub(super) use crate::diagnosis::rule::{Find, Rule, Trouble};
    pub(super) use crate::diagnosis::wording::{ONCE_DEALT_WITH, counted, described, entries, roughly};
    pub(super) use crate::text::some_of;
}

/// Declares each file as a module, and makes [`Kind`] from the list.
macro_rules! kinds {
    ($($variant:ident = $name:literal, rank $rank:literal, in $module:ident;)*) => {
        $(mod $module;)*

        /// A kind of trouble.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Kind {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Kind {
            /// The names, in order.
            pub const NAMES: &[&str] = &[$($name),*];

            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in tables and reports.
            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }

            /// Among findings of one severity, a lower rank comes first.
            pub(super) fn rank(self) -> u32 {
                match self { $(Self::$variant => $rank,)* }
            }

            pub(super) fn rule(self) -> Rule {
                match self { $(Self::$variant => $module::RULE,)* }
            }
        }
    };
}

// A kind's place in the list is its number in SQL, so a new one goes at the end. The rank puts causes before their
// consequences.
kinds! {
    QueueSplitOrReset = "queue-split-or-reset", rank 10, in queue_split_or_reset;
    HalfDeletedEntry = "half-deleted-entry", rank 20, in half_deleted_entry;
    LongRunningHead = "long-running-head", rank 30, in long_running_head;
    RetryLoop = "retry-loop", rank 40, in retry_loop;
    ShardWait = "shard-wait", rank 50, in shard_wait;
    HostDown = "host-down", rank 60, in host_down;
    WorkerStalled = "worker-stalled", rank 70, in worker_stalled;
    HostNotSelf = "host-not-self", rank 80, in host_not_self;
    UnreadableEntry = "unreadable-entry", rank 90, in unreadable_entry;
    ExpiryRisk = "expiry-risk", rank 100, in expiry_risk;
    SkippedEntry = "skipped-entry", rank 110, in skipped_entry;
    Backlog = "backlog", rank 120, in backlog;
    FinishedWithErrors = "finished-with-errors", rank 130, in finished_with_errors;
    HostRemoved = "host-removed", rank 140, in host_removed;
    StuckMutation = "stuck-mutation", rank 26, in stuck_mutation;
    ReplicaBehind = "replica-behind", rank 24, in replica_behind;
    ReplicaInactive = "replica-inactive", rank 22, in replica_inactive;
    SplitReplicas = "split-replicas", rank 115, in split_replicas;
    MissedEntries = "missed-entries", rank 105, in missed_entries;
    IncompleteReading = "incomplete-reading", rank 200, in incomplete_reading;
    SchemaDrift = "schema-drift", rank 135, in schema_drift;
}
