//! What an entry has really done on each host.
//!
//! A mark alone does not say. Where one replica runs a statement for its shard, its idle peers write 0 even if it fails,
//! and a peer that fails still gets the change by replication.

use std::sync::Arc;

use super::details::Details;
use crate::{EntryState, Host, HostProgress, Mark, Status};

/// How an entry stands on one host, judged by that host's shard.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Effect<'a> {
    /// The host has yet to finish it.
    Unfinished,
    /// It succeeded there, or on the replica that ran it for the shard.
    Succeeded,
    /// It failed there, but another replica ran it for the shard. Replication brings it, so it must not be run again.
    Replicated {
        /// That replica.
        by: &'a Arc<Host>,
        /// The host's own mark.
        mark: &'a Mark,
    },
    /// It failed there, or on the replica that ran it for the shard.
    Failed {
        /// Where it ran.
        on: &'a Arc<Host>,
        /// That host's mark.
        mark: &'a Mark,
    },
    /// A znode that would tell cannot be read, or has been deleted.
    Unknown,
}

impl<'a> Effect<'a> {
    /// `details` may be left out for an entry with no failed mark.
    pub(crate) fn of(entry: &'a EntryState, progress: &'a HostProgress, details: Option<&Details>) -> Self {
        let mark = match (progress.status(), progress.mark()) {
            (Status::Inactive | Status::Active, _) if !progress.is_cleaned => return Self::Unfinished,
            (Status::Finished, Some(mark)) if !mark.is_unreadable => mark,
            _ => return Self::Unknown,
        };
        if details.is_some_and(|details| details.gap.is_some()) && entry.has_failure() {
            return Self::Unknown;
        }
        let runner = details.and_then(|details| details.shard_of(&progress.host)?.executed_by.as_ref());
        let runner = runner.filter(|runner| runner.id != progress.host.id).and_then(|runner| entry.host(&runner.id));
        match runner.and_then(|runner| Some((&runner.host, runner.mark()?))) {
            Some((_, theirs)) if theirs.is_unreadable => Self::Unknown,
            Some((by, theirs)) if theirs.outcome.code == 0 && mark.outcome.code != 0 => Self::Replicated { by, mark },
            Some((on, theirs)) if theirs.outcome.code != 0 && mark.outcome.code == 0 => {
                Self::Failed { on, mark: theirs }
            }
            _ if mark.outcome.code == 0 => Self::Succeeded,
            _ => Self::Failed { on: &progress.host, mark },
        }
    }
}
