//! Each failure that still counts, with what the znodes prove about its cause and its effect.

use std::cmp::Reverse;
use std::sync::Arc;

use ddlq_protocol::{Statement, codes};

use super::facts::{Facts, has_refused_to_read};
use super::replica_fault::FaultyReplica;
use crate::on_cluster::details::Details;
use crate::on_cluster::mending::LaterRuns;
use crate::{Effect, EntryState, Host, HostProgress, Mark};

/// One entry on one host.
pub(crate) struct Failure<'a> {
    pub(crate) index: usize,
    pub(crate) entry: &'a EntryState,
    pub(crate) host: &'a Arc<Host>,
    /// The mark that holds the error. It is another replica's if that ran the statement for the shard.
    pub(crate) mark: &'a Mark,
    pub(crate) cause: FailureCause,
    /// Whether the entry has taken effect on another host.
    pub(crate) has_succeeded_elsewhere: bool,
    /// Whether a later entry with the same statement has yet to finish on the host.
    pub(crate) is_queued_again: bool,
    /// The replica that is why its tries were used up, if its fault lasts.
    pub(crate) beneath: Option<FaultyReplica<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FailureCause {
    /// `ddlq skip` wrote the mark.
    Skipped,
    /// The same, and the host has come back without the change.
    SkippedAndBack,
    /// `ddlq kill` stopped it.
    Killed,
    /// Someone else stopped it.
    Cancelled,
    /// A peer ran it for the shard, and this host's replica gets it from there.
    Replicated,
    /// A peer ran it for the shard, but this host is no replica of that peer's table.
    NoReplica,
    /// Its shard tried it as often as ClickHouse allows. Any of the tries may have taken effect.
    OutOfTries,
    /// An earlier attempt was cut off, and may have left something behind.
    Interrupted,
    /// It is a DROP of what was not there.
    AlreadyGone,
    /// The server turned it down before it changed anything.
    Rejected,
    /// It may have been done in part.
    InDoubt,
    /// A later run has reached this host, and has applied the change a second time on another.
    Doubled,
    /// It succeeded at a later attempt, and an earlier one may have been applied too.
    TriedTwice,
}

impl<'a> Failure<'a> {
    fn new(facts: &Facts<'a>, index: usize, host: &'a Arc<Host>, mark: &'a Mark, cause: FailureCause) -> Self {
        Self {
            index,
            entry: facts.entry(index),
            host,
            mark,
            cause,
            has_succeeded_elsewhere: false,
            is_queued_again: false,
            beneath: None,
        }
    }

    /// Newest first.
    pub(super) fn all(facts: &Facts<'a>) -> Vec<Self> {
        let mut failures = Self::unmended(facts);
        for (&index, details) in facts.reading.details.iter().filter(|_| !facts.is_database()) {
            failures.extend(Self::marked_as_success(facts, index, details));
        }
        failures.sort_by_key(|failure| Reverse(failure.index));
        failures
    }

    fn unmended(facts: &Facts<'a>) -> Vec<Self> {
        // Entries before the first failure can mend nothing, and most queues have none.
        let Some(first) = facts.entries().position(EntryState::has_failure) else { return Vec::new() };
        let mut later_runs = LaterRuns::default();
        let mut failures = Vec::new();
        for index in (first..facts.reading.entries.len()).rev() {
            let entry = facts.entry(index);
            let statement = entry.submission.statement();
            let runs = later_runs.of(&statement);
            if entry.has_failure() {
                let has_doubled = runs.has_doubled(entry, facts.details(index));
                for mut failure in Self::of_entry(facts, index, &statement) {
                    failure.is_queued_again = runs.may_yet_mend(failure.host);
                    // IF NOT EXISTS succeeds whatever the thing that exists looks like.
                    let may_still_differ = failure.is_about_what_exists() && !runs.has_created_anew(failure.host);
                    if !runs.has_reached(failure.host) || may_still_differ && failure.has_succeeded_elsewhere {
                        failures.push(failure);
                    } else if has_doubled {
                        failures.push(Self { cause: FailureCause::Doubled, beneath: None, ..failure });
                    }
                }
            }
            runs.add(entry, facts.details(index));
        }
        failures
    }

    /// Whether the error says that the table, column or the like was already there.
    pub(crate) fn is_about_what_exists(&self) -> bool {
        self.mark.outcome.is_about_what_exists()
    }

    /// The hosts whose mark says 0, though the entry was killed there or may have been applied twice.
    fn marked_as_success(facts: &Facts<'a>, index: usize, details: &Details) -> Vec<Self> {
        let entry = facts.entry(index);
        let mut failures = Vec::new();
        for progress in &entry.hosts {
            let host = &progress.host;
            let (Effect::Succeeded, Some(mark)) = (facts.reading.effect(index, progress), progress.mark()) else {
                continue;
            };
            let cause = if details.was_killed(host) {
                FailureCause::Killed
            } else if details.was_tried_again(host) && may_have_added_up(facts, entry, host, mark) {
                FailureCause::TriedTwice
            } else {
                continue;
            };
            if !facts.is_dealt_with(index, host) {
                failures.push(Self { has_succeeded_elsewhere: true, ..Self::new(facts, index, host, mark, cause) });
            }
        }
        failures
    }

    fn of_entry(facts: &Facts<'a>, index: usize, statement: &Statement) -> Vec<Self> {
        let entry = facts.entry(index);
        let effect = |progress| facts.reading.effect(index, progress);
        let has_succeeded_elsewhere = entry.hosts.iter().any(|progress| matches!(effect(progress), Effect::Succeeded));
        let is_acked = |progress: &HostProgress| facts.is_dealt_with(index, &progress.host);
        let mut failures = Vec::new();
        // A refusal to read is `unreadable-entry`.
        for progress in
            entry.hosts.iter().filter(|progress| !is_acked(progress) && !has_refused_to_read(entry, progress))
        {
            let host = &progress.host;
            let (mark, cause) = match effect(progress) {
                Effect::Replicated { mark, .. } if mark.outcome.is_skip() => (mark, FailureCause::Skipped),
                Effect::Replicated { by, mark } => (mark, cause_beside_peer(facts, entry, host, by)),
                Effect::Failed { on, mark } => (mark, cause(facts, index, statement, on, mark)),
                _ => continue,
            };
            let beneath =
                (cause == FailureCause::OutOfTries).then(|| FaultyReplica::refusing(facts, entry, host)).flatten();
            failures.push(Self { has_succeeded_elsewhere, beneath, ..Self::new(facts, index, host, mark, cause) });
        }
        failures
    }
}

/// An attempt that was turned away made no mutation, so a replicated table with only one shows that it ran once.
fn may_have_added_up(facts: &Facts, entry: &EntryState, host: &Host, mark: &Mark) -> bool {
    let statement = entry.submission.statement();
    let root = facts.target(entry).and_then(|target| facts.tables().find(&target, host));
    let span = entry.submission.created_at()..=mark.written_at();
    let mutations = root.map(|(root, _)| root.mutation_times.iter().filter(|&made_at| span.contains(made_at)).count());
    statement.changes_more_when_repeated() && !(statement.may_mutate() && mutations == Some(1))
}

/// Whether a host that was skipped while it was away has come online since, and is still in its cluster.
fn is_back(facts: &Facts, index: usize, host: &Host, skip: &Mark) -> bool {
    let online_since =
        facts.reading.hosts.iter().find(|view| *view.host == *host).and_then(|view| view.presence.online_since());
    // A worker in a retry loop comes online anew every few seconds.
    online_since > Some(skip.written_at())
        && facts.restarts(index) == 0
        && !facts.has_left(host, &facts.entry(index).submission.cluster)
}

fn cause_beside_peer(facts: &Facts, entry: &EntryState, host: &Host, peer: &Host) -> FailureCause {
    let peers_table = facts.target(entry).and_then(|target| facts.tables().find(&target, peer));
    match peers_table {
        Some((table, _)) if table.lacks_replica_on(host) => FailureCause::NoReplica,
        _ => FailureCause::Replicated,
    }
}

/// `mark` is that of the host `on`.
fn cause(facts: &Facts, index: usize, statement: &Statement, on: &Host, mark: &Mark) -> FailureCause {
    let details = facts.details(index);
    let outcome = &mark.outcome;
    let shard = details.and_then(|details| details.shard_of(on));
    if outcome.is_skip() {
        if is_back(facts, index, on, mark) { FailureCause::SkippedAndBack } else { FailureCause::Skipped }
    } else if outcome.code == codes::QUERY_WAS_CANCELLED {
        if details.is_some_and(|details| details.was_killed(on)) {
            FailureCause::Killed
        } else {
            FailureCause::Cancelled
        }
    } else if shard.is_some_and(|shard| shard.is_out_of_tries()) {
        FailureCause::OutOfTries
    } else if outcome.found_nothing_to_drop(statement) {
        FailureCause::AlreadyGone
    } else if facts.restarts(index) > 0 || shard.is_some_and(|shard| shard.tries > Some(1)) {
        FailureCause::Interrupted
    } else if outcome.is_rejection(statement) {
        FailureCause::Rejected
    } else {
        FailureCause::InDoubt
    }
}
