//! Each host walks the queue by itself, so each is looked at by itself: at which entry does it stay, and doing what?

use std::collections::BTreeSet;

use ddlq_protocol::Timestamp;

use super::facts::Facts;
use crate::{EntryState, HostView, RunningEntry, ShardState, Status};

/// One or two attempts are lost to any hiccup of the connection.
const RESTARTS_IN_A_LOOP: usize = 3;
/// ClickHouse gives up on a shard above this count.
const MAX_SHARD_TRIES: u32 = 3;

/// A host that has stayed at one entry for too long.
pub(crate) struct Standstill<'a> {
    pub(crate) view: &'a HostView,
    pub(crate) entry: &'a EntryState,
    /// The entry's index in the reading.
    pub(crate) index: usize,
    pub(crate) activity: Activity<'a>,
}

/// What such a host is seen to do.
#[derive(Clone, Copy)]
pub(crate) enum Activity<'a> {
    /// It does nothing, and the newest entries for its clusters no longer list it.
    LeftCluster,
    /// It runs the entry. If it does so for a shard, it holds that shard's lock.
    Running { since: Timestamp, shard: Option<&'a ShardState> },
    /// It is active on the entry, but no replica of its shard takes the lock.
    AwaitingLock { since: Timestamp, shard: &'a ShardState },
    /// Its shard has tried the entry as often as ClickHouse allows.
    OutOfTries { shard: &'a ShardState },
    /// Hosts start the entry and give it up, again and again.
    Restarting { times: usize },
    /// It cannot get past the entry at this index, which lacks a directory or cannot be read.
    BehindDamage { damaged: usize },
    /// It does nothing, and the entry shows no reason.
    Idle(Idle),
}

#[derive(Clone, Copy)]
pub(crate) struct Idle {
    pub(crate) since: Timestamp,
    pub(crate) sign_of_life: Option<SignOfLife>,
}

/// What shows that an idle host's server runs, and knows itself by this name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SignOfLife {
    RegistryMarker,
    /// It has answered entries before, does not use the registry, and has submitted entries while idle.
    LaterSubmission,
}

impl<'a> Standstill<'a> {
    pub(super) fn of(facts: Facts<'a>, view: &'a HostView) -> Option<Self> {
        let oldest = *view.waiting.first()?;
        let at = |index, activity| Some(Self { view, entry: facts.entry(index), index, activity });
        if has_left_its_clusters(facts, view) {
            return at(oldest, Activity::LeftCluster);
        }
        if let Some(running) = view.running_entry() {
            return at(running.index, while_active(facts, view, running)?);
        }
        let next = view.next_entry()?;
        at(next, while_inactive(facts, view, next)?)
    }

    /// Whether the host is idle and has never answered any entry.
    pub(super) fn is_silent(&self) -> bool {
        matches!(self.activity, Activity::Idle(_)) && !self.view.has_ever_answered()
    }
}

fn has_left_its_clusters(facts: Facts, view: &HostView) -> bool {
    if view.online == Some(true) || view.running.is_some() || facts.is_moving(view) {
        return false;
    }
    let clusters: BTreeSet<_> =
        view.waiting.iter().map(|&index| facts.entry(index).submission.cluster.as_str()).collect();
    clusters.into_iter().all(|cluster| {
        !cluster.is_empty()
            && facts.newest_for_cluster(cluster).is_some_and(|newest| newest.host(&view.host.id).is_none())
    })
}

/// Since when the host could have been at work on `entry`.
fn due_since(view: &HostView, entry: &EntryState) -> Timestamp {
    let last_finished = view.last_finish().map(|last| last.time).unwrap_or_default();
    entry.submission.created_at().max(last_finished)
}

fn while_active<'a>(facts: Facts<'a>, view: &HostView, running: RunningEntry) -> Option<Activity<'a>> {
    let RunningEntry { index, since } = running;
    let entry = facts.entry(index);
    if !facts.is_long_ago(since) {
        // It has only just started, but this may be one attempt of many.
        let is_overdue = facts.is_long_ago(due_since(view, entry));
        return if is_overdue && entry.has_finished { repeated_attempts(facts, view, index) } else { None };
    }
    let Some(shard) = facts.open_shard(entry, &view.host) else {
        return Some(Activity::Running { since, shard: None });
    };
    match &shard.lock_holder {
        Some(holder) if holder.id == view.host.id => Some(Activity::Running { since, shard: Some(shard) }),
        // It only waits for the holder, which has a standstill of its own.
        Some(_) => None,
        None => repeated_attempts(facts, view, index).or(Some(Activity::AwaitingLock { since, shard })),
    }
}

fn while_inactive<'a>(facts: Facts<'a>, view: &HostView, index: usize) -> Option<Activity<'a>> {
    let since = due_since(view, facts.entry(index));
    // A worker that has just started may still be scanning the queue.
    if !facts.is_long_ago(since.max(view.registration.online_since().unwrap_or_default())) {
        return None;
    }
    if view.online != Some(false)
        && let Some(damaged) = (0..=index).rfind(|&earlier| is_in_the_way(facts.entry(earlier), view))
    {
        return Some(Activity::BehindDamage { damaged });
    }
    let idle = || Activity::Idle(Idle { since, sign_of_life: sign_of_life(facts, view, since) });
    Some(repeated_attempts(facts, view, index).unwrap_or_else(idle))
}

fn is_in_the_way(entry: &EntryState, view: &HostView) -> bool {
    let is_unreadable = entry.submission.fault.is_some() && !entry.submission.is_newer_format;
    let is_damaged = entry.has_active != entry.has_finished || is_unreadable;
    is_damaged && entry.status_of(&view.host.id).is_some_and(|status| status != Status::Finished)
}

/// What shows on the entry itself, whether or not the host is active at this instant.
fn repeated_attempts<'a>(facts: Facts<'a>, view: &HostView, index: usize) -> Option<Activity<'a>> {
    if let Some(shard) = facts.open_shard(facts.entry(index), &view.host)
        && shard.tries.is_some_and(|tries| tries > MAX_SHARD_TRIES)
        && shard.lock_holder.is_none()
    {
        return Some(Activity::OutOfTries { shard });
    }
    let times = *facts.reading.restarts.get(&index)?;
    (times >= RESTARTS_IN_A_LOOP && view.online != Some(false)).then_some(Activity::Restarting { times })
}

fn sign_of_life(facts: Facts, view: &HostView, idle_since: Timestamp) -> Option<SignOfLife> {
    match view.online {
        Some(true) => Some(SignOfLife::RegistryMarker),
        None if view.has_ever_answered() => {
            let submitted_at = facts.last_submission(&view.host)?.submission.created_at();
            let is_recent = !facts.is_long_ago(submitted_at);
            let came_while_stuck = submitted_at - idle_since > facts.options.stuck_after;
            (is_recent || came_while_stuck).then_some(SignOfLife::LaterSubmission)
        }
        _ => None,
    }
}
