//! What a store that was recorded over time knows beyond its znodes.

use std::fmt;

use async_trait::async_trait;
use ddlq_protocol::Timestamp;

use crate::Result;

/// The side of a history that is not znodes. [`Store::recording`](crate::Store::recording) gives it.
#[async_trait]
pub trait Recording: Send + Sync {
    /// Takes in what has been recorded since it was opened.
    async fn catch_up(&self) -> Result<()>;

    /// Set if the entry or database at `path` has been deleted, and is shown as it last stood.
    fn cleaning(&self, path: &str) -> Option<Cleaning>;

    /// Whether the registry proves that the worker with this escaped host id was not running at `time`.
    fn was_offline(&self, host_id: &str, time: Timestamp) -> bool;

    /// Whether that worker may have started between the two times of `cleaning`.
    fn may_have_started(&self, host_id: &str, cleaning: Cleaning) -> bool;

    /// What it has missed, oldest first.
    fn gaps(&self) -> Vec<RecordingGap>;

    /// Set if it was opened without the entries from before this time.
    fn since(&self) -> Option<Timestamp>;
}

/// The deletion of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cleaning {
    /// A few of the recorder's looks before it. What a host did with the entry from then on may be missing.
    pub after: Timestamp,
    /// When the recorder noticed it.
    pub at: Timestamp,
    /// False if that was after a gap, in which a host may have run the entry unseen.
    pub was_watched: bool,
}

/// Something that a history lacks. It displays as a message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordingGap {
    /// The last time before it at which all was known.
    pub since: Timestamp,
    /// The first such time after it.
    pub until: Timestamp,
    /// What is wrong with the time between.
    pub cause: GapCause,
}

/// The kind of a [`RecordingGap`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GapCause {
    /// Nothing was recorded, for this reason.
    NotRecorded(String),
    /// Entries came and went unseen.
    Unseen {
        /// The queue, or a database's log.
        log: String,
        /// The first one's name.
        first: String,
        /// The last one's name.
        last: String,
    },
    /// The queue at this path was deleted, or its numbering went back.
    Reset(String),
    /// A file is missing or cannot be read. Holds what is wrong.
    Damaged(String),
    /// Nothing was recorded at the time that was asked for, `until`, so the store shows the time `since`.
    ShownInstead,
}

impl RecordingGap {
    /// The newest few of `gaps` as messages, and how many more there are.
    pub fn messages(gaps: &[Self]) -> Vec<String> {
        const MAX_MESSAGES: usize = 5;
        let mut messages: Vec<_> = gaps.iter().rev().take(MAX_MESSAGES).map(Self::to_string).collect();
        if gaps.len() > MAX_MESSAGES {
            messages.push(format!("the history has {} earlier gaps", gaps.len() - MAX_MESSAGES));
        }
        messages
    }
}

impl fmt::Display for RecordingGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since = self.since.to_utc_text();
        let until = self.until.to_utc_text();
        match &self.cause {
            GapCause::NotRecorded(why) => write!(f, "the history has a gap from {since} to {until}, since {why}"),
            GapCause::Unseen { log, first, last } => {
                let entries = if first == last { first.clone() } else { format!("{first} to {last}") };
                write!(f, "the history has a gap: {entries} of {log} came and went unseen between {since} and {until}")
            }
            GapCause::Reset(log) => write!(
                f,
                "the history has a gap: {log} was reset between {since} and {until}, and the entries from before have \
                 their time of queueing in their names"
            ),
            GapCause::Damaged(problem) => write!(f, "the history has a gap from {since} to {until}, since {problem}"),
            GapCause::ShownInstead => {
                write!(f, "the history has a gap at {until}, so it shows the last time recorded before that, {since}")
            }
        }
    }
}
