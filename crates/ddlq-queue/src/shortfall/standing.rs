//! What the znodes prove of one entry on one host.

use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{Timestamp, codes};
use ddlq_store::Cleaning;

use super::timeline::{Timeline, TimelineEntry};
use super::{LackCause, Omission, OmissionKind};
use crate::diagnosis::Options;
use crate::on_cluster::details::Details;
use crate::on_cluster::records::{Records, Replayed};
use crate::{Effect, Host, HostProgress, Mark, Status};

/// A recorder notices a change within a moment. A host that was at work in that moment may have run an entry unseen.
const UNSEEN_BEFORE: Duration = Duration::from_secs(2);
const UNSEEN_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) enum Standing {
    /// It has succeeded there, in its turn or in a replay.
    Ran,
    /// This replica has run it for the shard. The host may lack the table, and then gets the change with it.
    RanOnPeer(LackCause, Arc<Host>),
    /// Someone has said that it is dealt with. Whether it was run is not known.
    Acknowledged,
    /// The host's worker has yet to finish it.
    Queued,
    /// It has not taken effect, unless the omission says that it may have.
    Lacks(LackCause, Option<Omission>),
}

pub(super) struct Judge<'a> {
    timeline: &'a Timeline,
    host: &'a Host,
    records: &'a Records,
    options: &'a Options,
    /// When the host's worker wrote each of its marks, in order of time.
    mark_times: Vec<Timestamp>,
    /// The index of the newest entry that it has finished, and when it did.
    last_finished: Option<(usize, Timestamp)>,
}

/// One entry on the host.
#[derive(Clone, Copy)]
struct Case<'a> {
    index: usize,
    entry: &'a TimelineEntry,
    own: &'a HostProgress,
    details: &'a Details,
}

impl<'a> Judge<'a> {
    pub(super) fn new(timeline: &'a Timeline, host: &'a Host, records: &'a Records, options: &'a Options) -> Self {
        let mut marks = Vec::new();
        for (index, entry) in timeline.entries.iter().enumerate() {
            // A skip and a replay write marks too, which say nothing of the worker.
            let is_by_worker = |own: &&HostProgress| records.replay_of(&entry.state.submission, &own.host).is_none();
            let mark = entry.progress_of(host).filter(is_by_worker).and_then(HostProgress::mark);
            marks.extend(mark.filter(|mark| !mark.outcome.is_skip()).map(|mark| (index, mark.written_at())));
        }
        let mut mark_times: Vec<_> = marks.iter().map(|(_, time)| *time).collect();
        mark_times.sort_unstable();
        Self { timeline, host, records, options, mark_times, last_finished: marks.pop() }
    }

    /// One item for each entry of the timeline. It is `None` if the entry is not for the host.
    pub(super) fn standings(&self) -> Vec<Option<Standing>> {
        let none = Details::default();
        let standing = |(index, entry): (usize, &TimelineEntry)| {
            let details = self.timeline.details.get(&index).unwrap_or(&none);
            Some(self.standing(Case { index, entry, own: entry.progress_of(self.host)?, details }))
        };
        self.timeline.entries.iter().enumerate().map(standing).collect()
    }

    fn standing(&self, case: Case) -> Standing {
        let submission = &case.entry.state.submission;
        let (cause, omission) = match self.by_marks(case) {
            Standing::Lacks(cause, omission) => (cause, omission),
            Standing::RanOnPeer(..) if self.is_acknowledged(case) => return Standing::Acknowledged,
            other => return other,
        };
        let in_doubt = |why: String| Standing::Lacks(cause, Some(Omission::new(OmissionKind::InDoubt, why)));
        match self.records.replay_of(submission, &case.own.host) {
            Some(Replayed::Done { by }) if by.id == case.own.host.id => Standing::Ran,
            Some(Replayed::Done { by }) => Standing::RanOnPeer(cause, by),
            _ if self.is_acknowledged(case) => Standing::Acknowledged,
            Some(Replayed::Forgotten) => Standing::Acknowledged,
            Some(Replayed::Claimed) => in_doubt("a replay has sent it, and has not seen it succeed".into()),
            Some(Replayed::Unknown(fault)) => {
                in_doubt(format!("the record of earlier replays cannot be read: {fault}"))
            }
            None => Standing::Lacks(cause, omission),
        }
    }

    fn is_acknowledged(&self, case: Case) -> bool {
        let is_cleaned = case.entry.cleaning.is_some();
        case.details.is_acked(&case.own.host)
            || is_cleaned && self.records.acks_cleaned(&case.entry.state.submission, &case.own.host)
    }

    fn by_marks(&self, case: Case) -> Standing {
        let Case { entry, own, details, .. } = case;
        if own.status() == Status::Inactive {
            return self.without_mark(case);
        }
        match Effect::of(&entry.state, own, Some(details)) {
            Effect::Succeeded => Standing::Ran,
            Effect::Unfinished => Standing::Queued,
            Effect::Replicated { by, mark } => {
                Standing::RanOnPeer(LackCause::Failed(mark.outcome.code), Arc::clone(by))
            }
            Effect::Failed { on, mark } => {
                Standing::Lacks(LackCause::Failed(mark.outcome.code), self.omission_after_failure(case, on, mark))
            }
            Effect::Unknown => {
                let cause = if entry.cleaning.is_some() { LackCause::Lost } else { LackCause::Unfinished };
                Standing::Lacks(cause, Some(Omission::new(OmissionKind::InDoubt, "its marks cannot be read")))
            }
        }
    }

    fn without_mark(&self, case: Case) -> Standing {
        let Case { entry, own, details, .. } = case;
        let cause = match entry.cleaning {
            Some(_) => LackCause::Lost,
            None if self.has_passed(case.index) => LackCause::PassedOver,
            None => LackCause::Unfinished,
        };
        let shard = details.shard_of(&own.host);
        let runner = shard.and_then(|shard| entry.state.host(&shard.executed_by.as_ref()?.id));
        if let Some(runner) = runner.filter(|runner| runner.has_succeeded()) {
            return Standing::RanOnPeer(cause, Arc::clone(&runner.host));
        }
        if cause == LackCause::Unfinished {
            return Standing::Queued;
        }
        let doubt = if let Some(gap) = details.gap.as_deref().or(entry.state.submission.fault.as_deref()) {
            Some(format!("it cannot be read whole: {gap}"))
        } else if details.restarts > 0 {
            Some("a host began it and left no mark".into())
        } else if runner.is_none() && shard.is_some_and(|shard| shard.tries > Some(0)) {
            Some("its shard has tried it".into())
        } else {
            entry.cleaning.and_then(|cleaning| self.doubt_about(cleaning, &own.host)).map(String::from)
        };
        let omission = match (doubt, runner.and_then(|runner| Some((&runner.host, runner.failure()?)))) {
            (Some(why), _) => Some(Omission::new(OmissionKind::InDoubt, why)),
            (None, Some((on, mark))) => self.omission_after_failure(case, on, mark),
            (None, None) => self.omission_by_other_hosts(case),
        };
        Standing::Lacks(cause, omission)
    }

    /// A pool of workers finishes entries out of order, but not by long.
    fn has_passed(&self, index: usize) -> bool {
        let is_settled = |time| {
            self.options.pool_size <= 1 || self.timeline.queue.ensemble().now() - time > self.options.stuck_after
        };
        self.last_finished.is_some_and(|(last, time)| index < last && is_settled(time))
    }

    /// Why the host may have run an entry between the recorder's last look at it and its deletion.
    fn doubt_about(&self, cleaning: Cleaning, host: &Host) -> Option<&'static str> {
        let recording = self.timeline.history.as_ref()?.store().recording()?;
        if recording.was_offline(&host.id, cleaning.at) {
            return None;
        }
        if !cleaning.was_watched {
            return Some("it was cleaned while nothing was recorded, so the host may have run it unseen");
        }
        let first = self.mark_times.partition_point(|time| *time + UNSEEN_BEFORE < cleaning.at);
        let was_at_work = self.mark_times.get(first).is_some_and(|time| *time <= cleaning.at + UNSEEN_AFTER);
        was_at_work.then_some("it was cleaned just as the host was catching up, so the host may have run it unseen")
    }

    /// `mark` is that of the host `on`.
    fn omission_after_failure(&self, case: Case, on: &Host, mark: &Mark) -> Option<Omission> {
        let statement = case.entry.state.submission.statement();
        let outcome = &mark.outcome;
        let had_no_effect = outcome.is_rejection(&statement)
            || outcome.proves_no_effect(&statement)
            || outcome.code == codes::UNKNOWN_FORMAT_VERSION;
        if outcome.is_skip() {
            Some(Omission::new(OmissionKind::Skipped, "it was skipped on purpose"))
        } else if case.details.was_killed(on) {
            Some(Omission::new(OmissionKind::Skipped, "it was killed on purpose, and may be done in part"))
        } else if let Some(omission) = self.omission_by_other_hosts(case) {
            Some(omission)
        } else if case.details.was_tried_again(on) {
            Some(Omission::new(OmissionKind::InDoubt, "an earlier attempt may have taken effect"))
        } else if !had_no_effect {
            Some(Omission::new(OmissionKind::InDoubt, "that error can come halfway, so it may have taken effect"))
        } else {
            None
        }
    }

    fn omission_by_other_hosts(&self, case: Case) -> Option<Omission> {
        let Case { entry, own, details, .. } = case;
        let others = || entry.state.hosts.iter().filter(|other| other.is_listed && other.host.id != own.host.id);
        let has_it = |other: &HostProgress| {
            let is_replayed =
                matches!(self.records.replay_of(&entry.state.submission, &other.host), Some(Replayed::Done { .. }));
            is_replayed || matches!(Effect::of(&entry.state, other, Some(details)), Effect::Succeeded)
        };
        if !others().any(has_it) {
            return Some(Omission::new(OmissionKind::Pointless, "it has taken effect on no other host"));
        }
        // A shard has no directory until one of its replicas comes to the entry.
        let may_run_it_for_shard = |other: &&HostProgress| {
            let is_of_same_shard = details.shard_of(&other.host) == details.shard_of(&own.host);
            entry.cleaning.is_none() && other.is_waiting() && !details.shards.is_empty() && is_of_same_shard
        };
        let peer = others().find(may_run_it_for_shard)?;
        Some(Omission::new(OmissionKind::LeftToShard, format!("{} may yet run it for the shard", peer.host)))
    }
}
