//! What to wait for, how far a wait has got, and why it failed.

use std::fmt;
use std::sync::Arc;

use ddlq_protocol::Outcome;

use crate::option_names::MARKS_ONLY;
use crate::text::some_of;
use crate::{Host, QueueError, Submission};

/// Which entries to wait for. The default is all of them, in the queue and in the Replicated databases on its hosts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WaitScope {
    /// Only the entry of this name. Names repeat between logs, so no other log is looked at.
    pub entry: Option<String>,
    /// Only those for this cluster, or for the Replicated database of this name.
    pub cluster: Option<String>,
    /// Only those with this `log_comment` setting.
    pub log_comment: Option<String>,
    /// Only those whose names come after this one. No other log is looked at.
    pub after: Option<String>,
    /// Whether to go by the marks alone, and not wait until each replica of a table has the new schema.
    pub marks_only: bool,
}

impl WaitScope {
    pub(super) fn has_name(&self, name: &str) -> bool {
        self.entry.as_ref().is_none_or(|entry| entry == name)
    }

    pub(super) fn is_after_bound(&self, name: &str) -> bool {
        self.after.as_deref().is_none_or(|after| name > after)
    }

    pub(super) fn has_cluster(&self, cluster: Option<&str>) -> bool {
        self.cluster.is_none() || self.cluster.as_deref() == cluster
    }

    pub(super) fn has_comment_of(&self, submission: &Submission) -> bool {
        self.log_comment.as_deref().is_none_or(|comment| submission.setting("log_comment") == Some(comment))
    }

    pub(super) fn covers(&self, entry: &Submission) -> bool {
        let is_named = self.has_name(&entry.name) && self.is_after_bound(&entry.name);
        is_named && self.has_cluster(Some(&entry.cluster)) && self.has_comment_of(entry)
    }

    /// Whether it picks particular statements, and not all of a cluster.
    pub(super) fn names_statements(&self) -> bool {
        self.entry.is_some() || self.log_comment.is_some()
    }

    pub(super) fn names_something(&self) -> bool {
        self.names_statements() || self.cluster.is_some()
    }
}

/// How far a wait has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WaitProgress {
    /// How many entries have finished on every host.
    pub finished: usize,
    /// How many are waited for in all.
    pub total: usize,
    /// The oldest that has not finished.
    pub oldest: String,
    /// The hosts that have yet to finish that one.
    pub late_hosts: Vec<Arc<Host>>,
    /// The Replicated database in whose log it is.
    pub database: Option<String>,
    /// If those hosts have marked it, the table whose replicas there still lack the change.
    pub table: Option<String>,
}

impl fmt::Display for WaitProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { finished, total, oldest, late_hosts, database, table } = self;
        write!(f, "{finished} of {total} entries finished; {oldest}")?;
        if let Some(database) = database {
            write!(f, " of database {database}")?;
        }
        match table {
            Some(table) => write!(f, " is marked, but {table} still lacks the change on {}", some_of(late_hosts)),
            None => write!(f, " waits for {}", some_of(late_hosts)),
        }
    }
}

/// Why a wait did not see every entry succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The queue cannot be read.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// The scope names something that no entry has.
    #[error("no entry in the queue matches, so nothing shows that it ran; check the spelling in system.ddl_entries")]
    NothingMatches,
    /// A host reported an error.
    #[error("{entry} failed on {host} with code {}: {}", outcome.code, outcome.message)]
    Failed {
        /// The entry's name.
        entry: String,
        /// The host.
        host: Arc<Host>,
        /// What its mark says.
        outcome: Outcome,
    },
    /// The entry of this name went while it was unfinished.
    #[error("{0} was deleted before every host was seen to finish it; compare the hosts' schemas")]
    Deleted(String),
    /// The cleaner has taken an entry, and the queue's history does not show that it took effect on a host.
    #[error(
        "{entry} has been cleaned, and by the history {host} may still lack it; ddlq replay --host {host} says more"
    )]
    Missed {
        /// The entry's name.
        entry: String,
        /// The host.
        host: Arc<Host>,
    },
    /// An entry's hosts or marks cannot be read.
    #[error("cannot tell whether {entry} has finished: {fault}; run ddlq doctor")]
    Unreadable {
        /// The entry's name.
        entry: String,
        /// Why not.
        fault: String,
    },
    /// The entry of this name does not say who is to run it.
    #[error("cannot tell whether {0} has finished, since it lists no hosts; run ddlq doctor")]
    NoHosts(String),
    /// Time ran out at this point.
    #[error("time ran out (code 159): {0}. It goes on in the background; ddlq doctor says why it is slow")]
    TimedOut(WaitProgress),
    /// A statement in a Replicated database's log failed on its initiator.
    #[error(
        "{entry} of database {database} failed or was stopped on its initiator, so no replica runs it; that server's log has the error"
    )]
    Abandoned {
        /// The entry's name.
        entry: String,
        /// The database.
        database: String,
    },
    /// One replica ran a statement for its shard, and a host of that shard does not replicate with it.
    #[error(
        "{entry} ran on {ran_on} for its shard, but {host} is no replica of that table, so the change never reaches it; run ddlq doctor"
    )]
    NotReplicated {
        /// The entry's name.
        entry: String,
        /// Where it ran.
        ran_on: Arc<Host>,
        /// The host that lacks it.
        host: Arc<Host>,
    },
    /// The znodes of an entry's table cannot be read.
    #[error(
        "cannot tell whether every replica has {entry}: {fault}; to go by the hosts' marks alone, add {MARKS_ONLY}"
    )]
    TableUnreadable {
        /// The entry's name.
        entry: String,
        /// Why not.
        fault: String,
    },
    /// Time ran out in the middle of a reading.
    #[error("time ran out before {0} answered, so nothing is known of how the entries stand now; check the connection")]
    NoAnswer(String),
}
