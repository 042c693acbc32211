//! Each host walks the queue by itself, so each is looked at by itself: at which entry does it stay, and doing what?

use std::collections::BTreeSet;
use std::time::Duration;

use ddlq_protocol::Timestamp;

use super::facts::{Facts, has_answered_under_other_name};
use super::idleness::{Idle, IdleReason, Misnaming};
use super::replica_fault::FaultyReplica;
use super::unfound_table::UnfoundTable;
use crate::{EntryState, HostView, RunningEntry, ShardState, Status};

/// One or two attempts are lost to any hiccup of the connection.
const RESTARTS_IN_A_LOOP: usize = 3;
/// After an error a worker pauses for five seconds, and then registers again.
const RETRY_PAUSE: Duration = Duration::from_secs(15);
/// More than ordinary restarts of a server are likely to explain.
const ANNOUNCEMENTS_IN_A_LOOP: u32 = 10;
/// How long a worker that has just started may need to scan the queue.
const FIRST_SCAN: Duration = Duration::from_secs(60);

/// A host that has stayed at one entry for too long.
pub(crate) struct Standstill<'a> {
    pub(crate) view: &'a HostView,
    pub(crate) entry: &'a EntryState,
    /// The entry's index in the reading.
    pub(crate) index: usize,
    pub(crate) activity: Activity<'a>,
    /// The replica of the entry's table that explains it.
    pub(crate) beneath: Option<FaultyReplica<'a>>,
    /// Set if the entry's table is replicated but was not found, so that nothing is known of its replicas.
    pub(crate) unfound_table: Option<UnfoundTable>,
    /// The timeout that it has caused, as the first link of a chain.
    pub(crate) symptom: Option<String>,
}

/// What such a host is seen to do.
#[derive(Clone, Copy)]
pub(crate) enum Activity<'a> {
    /// It does nothing, and its clusters no longer list it.
    LeftCluster,
    /// It runs the entry. If it does so for a shard, it holds that shard's lock.
    Running { since: Timestamp, shard: Option<&'a ShardState> },
    /// It is active on the entry, but no replica of its shard takes the lock.
    AwaitingLock { since: Timestamp, shard: &'a ShardState },
    /// Its shard has tried the entry as often as ClickHouse allows.
    OutOfTries { shard: &'a ShardState },
    /// It starts the entry and gives it up, again and again. `times` counts the attempts of all hosts.
    Restarting { times: usize, is_registering_again: bool },
    /// It cannot get past the entry at this index, which lacks a directory or which it cannot read.
    BehindDamage { damaged: usize },
    /// It does nothing, and the entry shows no reason.
    Idle(Idle<'a>),
}

impl<'a> Standstill<'a> {
    pub(super) fn all(facts: &Facts<'a>) -> Vec<Self> {
        let damaged: Vec<_> =
            (0..facts.reading.entries.len()).filter(|&index| is_damaged(facts.entry(index))).collect();
        facts.reading.hosts.iter().filter_map(|view| Self::of(facts, view, &damaged)).collect()
    }

    fn of(facts: &Facts<'a>, view: &'a HostView, damaged: &[usize]) -> Option<Self> {
        let oldest = *view.waiting.first()?;
        let (index, activity) = if has_left_its_clusters(facts, view) {
            (oldest, Activity::LeftCluster)
        } else if let Some(running) = view.running_entry() {
            (running.index, while_active(facts, view, running)?)
        } else {
            let next = view.next_entry()?;
            (next, while_inactive(facts, view, next, damaged)?)
        };
        let entry = facts.entry(index);
        let beneath = match activity {
            Activity::Running { .. } => FaultyReplica::awaited_by(facts, entry, &view.host),
            Activity::AwaitingLock { .. } | Activity::OutOfTries { .. } | Activity::Restarting { .. } => {
                FaultyReplica::refusing(facts, entry, &view.host)
            }
            Activity::LeftCluster | Activity::BehindDamage { .. } | Activity::Idle(_) => None,
        };
        let unfound_table = unfound_table(facts, view, index, activity);
        Some(Self { view, entry, index, activity, beneath, unfound_table, symptom: symptom(facts, view) })
    }

    /// Whether the host is idle, has never answered any entry, and has nothing of its own to explain that.
    pub(super) fn is_silent(&self) -> bool {
        let Activity::Idle(idle) = self.activity else { return false };
        let shares_name = matches!(idle.reason, IdleReason::NotSelf(Misnaming::Loopback | Misnaming::SameServerAs(_)));
        !self.view.has_ever_answered() && !shares_name
    }

    /// How many later entries cannot start because of it, on its host or on one that waits for that host.
    pub(crate) fn entries_behind(&self, facts: &Facts<'a>) -> usize {
        let count = |view: &HostView| {
            let later = view.waiting.iter().filter(|&&later| later > self.index);
            later.filter(|&&later| facts.entry(later).status_of(&view.host.id) == Some(Status::Inactive)).count()
        };
        self.waiting_peers(facts).into_iter().chain([self.view]).map(count).max().unwrap_or(0)
    }

    /// The hosts that wait for its lock or, in a database's log, for its commit.
    pub(crate) fn waiting_peers(&self, facts: &Facts<'a>) -> Vec<&'a HostView> {
        let Activity::Running { shard, .. } = self.activity else { return Vec::new() };
        let is_pending = facts.details(self.index).is_some_and(|details| details.is_pending);
        let is_peer = |other: &&HostView| {
            let waits_for_it = is_pending || shard.is_some_and(|shard| shard.has(&other.host));
            other.host != self.view.host && waits_for_it && other.waiting.contains(&self.index)
        };
        facts.reading.hosts.iter().filter(is_peer).collect()
    }
}

fn unfound_table(facts: &Facts, view: &HostView, index: usize, activity: Activity) -> Option<UnfoundTable> {
    if matches!(activity, Activity::LeftCluster | Activity::BehindDamage { .. } | Activity::Idle(_)) {
        return None;
    }
    // Only for a replicated table does an entry get a shard's directory.
    facts.details(index)?.shard_of(&view.host)?;
    UnfoundTable::of(facts, &facts.target(facts.entry(index))?, &view.host)
}

fn symptom(facts: &Facts, view: &HostView) -> Option<String> {
    let is_overdue = |entry: &&EntryState| entry.submission.deadline().is_some_and(|time| time < facts.reading.now);
    // A database's replica answers the client before it waits for a mutation.
    let has_answered =
        |index: usize| facts.is_database() && view.running_entry().is_some_and(|running| running.index == index);
    let newest = view
        .waiting
        .iter()
        .filter(|&&index| !has_answered(index))
        .map(|&index| facts.entry(index))
        .rfind(is_overdue)?;
    Some(format!("A client that waited for {} got a timeout (code 159).", newest.name()))
}

fn has_left_its_clusters(facts: &Facts, view: &HostView) -> bool {
    if facts.is_database() || view.online == Some(true) || view.running.is_some() {
        return false;
    }
    let clusters: BTreeSet<_> =
        view.waiting.iter().map(|&index| facts.entry(index).submission.cluster.as_str()).collect();
    let may_catch_up = view.online.is_none() && facts.is_moving(view);
    !may_catch_up && clusters.into_iter().all(|cluster| facts.has_left(&view.host, cluster))
}

/// Since when the host could have been at work on `entry`.
fn due_since(view: &HostView, entry: &EntryState) -> Timestamp {
    let last_finished = view.last_finish().map(|last| last.time).unwrap_or_default();
    entry.submission.created_at().max(last_finished)
}

fn while_active<'a>(facts: &Facts<'a>, view: &HostView, running: RunningEntry) -> Option<Activity<'a>> {
    let RunningEntry { index, since } = running;
    if !facts.is_long_ago(since) {
        // It has only just started, but this may be one attempt of many.
        return repeated_attempts(facts, view, index).filter(|_| facts.entry(index).has_finished);
    }
    let Some(shard) = facts.open_shard(index, &view.host) else {
        return Some(Activity::Running { since, shard: None });
    };
    match &shard.lock_holder {
        Some(holder) if holder.id == view.host.id => Some(Activity::Running { since, shard: Some(shard) }),
        // It only waits for the holder, which has a standstill of its own.
        Some(_) => None,
        None => repeated_attempts(facts, view, index).or(Some(Activity::AwaitingLock { since, shard })),
    }
}

fn while_inactive<'a>(facts: &Facts<'a>, view: &HostView, index: usize, damaged: &[usize]) -> Option<Activity<'a>> {
    let entry = facts.entry(index);
    let since = due_since(view, entry);
    if !facts.is_long_ago(since) {
        return repeated_attempts(facts, view, index);
    }
    if view.online != Some(false) {
        if let Some(&damaged) = damaged.iter().rfind(|&&at| at <= index && is_in_the_way(facts.entry(at), view)) {
            return Some(Activity::BehindDamage { damaged });
        }
        // It waits for the initiator's commit, and the initiator has a standstill of its own.
        if facts.details(index).is_some_and(|details| details.is_pending) {
            return None;
        }
    }
    if has_answered_under_other_name(entry, &view.host) {
        return Some(Activity::BehindDamage { damaged: index });
    }
    if let Some(activity) = repeated_attempts(facts, view, index) {
        return Some(activity);
    }
    match view.presence.online_since().map(|time| facts.age(time)) {
        Some(age) if age <= RETRY_PAUSE && view.presence.announcements >= ANNOUNCEMENTS_IN_A_LOOP => {
            Some(Activity::Restarting { times: 0, is_registering_again: true })
        }
        Some(age) if age <= FIRST_SCAN.min(facts.options.stuck_after) => None,
        _ => Some(Activity::Idle(Idle::of(facts, view, entry, since))),
    }
}

fn is_damaged(entry: &EntryState) -> bool {
    let is_unreadable = entry.submission.fault.is_some() && !entry.submission.is_newer_format;
    entry.has_active != entry.has_finished || is_unreadable || entry.fault.is_some()
}

fn is_in_the_way(entry: &EntryState, view: &HostView) -> bool {
    match entry.status_of(&view.host.id) {
        // Where the directories are hidden, it may be past this one or still at it.
        Some(Status::Unknown) => view.last_finish().is_none_or(|last| last.time < entry.submission.created_at()),
        Some(status) => status != Status::Finished,
        None => false,
    }
}

/// Whether its worker has registered anew since the entry fell due, as it does after each error.
fn is_registering_again(facts: &Facts, view: &HostView, entry: &EntryState) -> bool {
    let Some(announced_at) = view.presence.announced_at.filter(|time| *time > due_since(view, entry)) else {
        return false;
    };
    view.presence.announcements > 1 && (view.running.is_some() || facts.age(announced_at) <= RETRY_PAUSE)
}

/// What shows on the entry itself, whether or not the host is active at this instant.
fn repeated_attempts<'a>(facts: &Facts<'a>, view: &HostView, index: usize) -> Option<Activity<'a>> {
    let entry = facts.entry(index);
    let is_overdue = facts.is_long_ago(due_since(view, entry));
    let is_up = view.online != Some(false);
    if let Some(shard) =
        facts.open_shard(index, &view.host).filter(|shard| is_overdue && is_up && shard.is_out_of_tries())
    {
        return Some(Activity::OutOfTries { shard });
    }
    let times = facts.restarts(index);
    if is_registering_again(facts, view, entry) {
        // One interrupted attempt, and then a fresh one, is what any restart of a server leaves.
        let is_loop = times >= RESTARTS_IN_A_LOOP || is_overdue && is_up && times > usize::from(view.running.is_some());
        return is_loop.then_some(Activity::Restarting { times, is_registering_again: true });
    }
    if !is_overdue || !is_up || times < RESTARTS_IN_A_LOOP {
        return None;
    }
    let is_looping_there =
        |other: &HostView| other.waiting.contains(&index) && is_registering_again(facts, other, entry);
    let is_anothers_doing = facts.reading.hosts.iter().any(is_looping_there);
    (!is_anothers_doing).then_some(Activity::Restarting { times, is_registering_again: false })
}
