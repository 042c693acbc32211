//! What a host lacks: the entries that it lost to the cleaner, passed over or failed, and which of them are safe to run now.
//!
//! `timeline` puts a history's entries before the queue's. `standing` says what the znodes prove of each on the host.
//! `footprint` says what a statement touches, and `steps` relates the statements by that. `order` finds those that a later one
//! has overtaken, and `lacks` how to run the rest. `past` gives the doctor its part of this and `unmet` a wait, both
//! by way of `cleaned`.

mod cleaned;
mod footprint;
mod lacks;
mod order;
mod past;
mod standing;
mod steps;
#[cfg(test)]
mod tests;
mod timeline;
mod unmet;

use std::ops::RangeInclusive;
use std::sync::Arc;

use ddlq_protocol::{HostId, ObjectName};

use crate::diagnosis::Options;
use crate::{EntryState, Host, Queue, Result};
pub(crate) use past::Past;
use timeline::Timeline;

/// What one host lacks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shortfall {
    /// The host, as the newest entry for it spells it.
    pub host: Arc<Host>,
    /// Oldest first.
    pub lacks: Vec<Lack>,
    /// Why it may lack more than these.
    pub blind_spots: Vec<String>,
    /// The names of the oldest and the newest entry that the cleaner is known to have taken.
    pub cleaned: Option<RangeInclusive<String>>,
}

/// An entry that has not taken effect on the host, or may not have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lack {
    /// The entry.
    pub entry: Arc<EntryState>,
    /// The host, as that entry spells it.
    pub host: Arc<Host>,
    /// Whether only the history has the entry.
    pub is_cleaned: bool,
    /// How the host came to lack it.
    pub cause: LackCause,
    /// Why it is not to be run, unless it is.
    pub omission: Option<Omission>,
    /// Whether it is more than a plain `CREATE`, an `ADD` or a comment.
    pub is_destructive: bool,
    /// What must change in the statement, now that it runs late.
    pub adaptation: Adaptation,
    /// The earlier entries among the lacks that must be run before it.
    pub follows: Vec<String>,
    /// The later entries about the same thing that still wait for the host. Once it has begun one, this plan is out of date.
    pub precedes: Vec<String>,
}

/// How a host came to lack an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LackCause {
    /// It was deleted before the host ran it.
    Lost,
    /// The host has run later entries, and left no mark on this one.
    PassedOver,
    /// It ended with this code on the host, or on the replica that ran it for the shard.
    Failed(i32),
    /// The host has yet to come to it.
    Unfinished,
}

/// Why an entry is not to be run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Omission {
    /// The kind of reason.
    pub kind: OmissionKind,
    /// The reason, as a clause such as `a later statement, query-0000000042, has replaced it`.
    pub why: String,
}

/// The kind of an [`Omission`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OmissionKind {
    /// Someone skipped or killed it on purpose.
    Skipped,
    /// Another replica has run it for the shard, so replication brings it.
    RunByShard,
    /// The host's own worker will run it.
    StillQueued,
    /// Another replica may yet run it for the shard.
    LeftToShard,
    /// Running it would bring the host no closer to the others.
    Pointless,
    /// Out of order, it could do what it was never meant to.
    Dangerous,
    /// It may already have taken effect.
    InDoubt,
}

/// The changes that make a late statement do what it did on the other hosts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Adaptation {
    /// Set if it creates a replicated table that its shard has altered since.
    pub later_definition: Option<LaterDefinition>,
    /// Whether its table is made from a later definition, and so may have its changes already.
    pub may_be_there: bool,
    /// The columns that the host has appended since. Those that the statement appends belong before them.
    pub later_columns: Vec<String>,
    /// Set if the host has renamed its table since: the name that it has now, as SQL.
    pub table_name: Option<String>,
}

/// Where to find a replicated table's definition as it is now, which a new replica must have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaterDefinition {
    /// A replica that has altered the table.
    pub replica: Arc<Host>,
    /// What the table is called there.
    pub table: ObjectName,
}

impl Omission {
    fn new(kind: OmissionKind, why: impl Into<String>) -> Self {
        Self { kind, why: why.into() }
    }

    /// Whether a person has to look at the host and decide.
    pub fn needs_attention(&self) -> bool {
        matches!(self.kind, OmissionKind::Dangerous | OmissionKind::InDoubt)
    }
}

impl Lack {
    /// Whether it is to be run, or [needs attention](Omission::needs_attention).
    pub fn is_open(&self) -> bool {
        self.omission.as_ref().is_none_or(Omission::needs_attention)
    }
}

impl Queue {
    /// What `host` lacks of this queue and its [history](Self::with_history). `None` if no entry is for that host.
    pub async fn shortfall(&self, host: &HostId, options: &Options) -> Result<Option<Shortfall>> {
        let queue = self.uncached();
        queue.refuse_database_log().await?;
        let mut timeline = Timeline::read(&queue, queue.entries(queue.entry_names().await?).await?).await?;
        let mut listed = timeline.entries.iter().rev().flat_map(|entry| entry.state.submission.hosts());
        let Some(host) = listed.find(|listed| listed.is(host)).cloned() else { return Ok(None) };
        timeline.shortfall(&host, &queue.records().await?, options).await.map(Some)
    }
}
