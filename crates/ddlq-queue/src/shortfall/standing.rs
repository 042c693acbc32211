//! What the znodes prove of one entry on one host.

use std::collections::HashMap;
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
    /// When each host's worker wrote its marks, in order of time. By the host's id.
    mark_times: HashMap<&'a str, Vec<Timestamp>>,
    /// The host's mark on the newest entry that it has finished.
    newest_mark: Option<WorkerMark>,
}

#[derive(Clone, Copy)]
struct WorkerMark {
    entry_index: usize,
    written_at: Timestamp,
}

/// One entry on the host.
#[derive(Clone, Copy)]
struct EntryOnHost<'a> {
    index: usize,
    entry: &'a TimelineEntry,
    own: &'a HostProgress,
    details: &'a Details,
}

impl<'a> Judge<'a> {
    pub(super) fn new(timeline: &'a Timeline, host: &'a Host, records: &'a Records, options: &'a Options) -> Self {
        let mut mark_times = HashMap::<_, Vec<_>>::new();
        let mut newest_mark = None;
        for (entry_index, entry) in timeline.entries.iter().enumerate() {
            // A skip and a replay write marks too, which say nothing of the worker.
            let time_of_workers_mark = |progress: &HostProgress| {
                let mark = progress.mark().filter(|mark| !mark.outcome.is_skip())?;
                records.replay_of(&entry.state.submission, &progress.host).is_none().then(|| mark.written_at())
            };
            for progress in &entry.state.hosts {
                if let Some(time) = time_of_workers_mark(progress) {
                    mark_times.entry(progress.host.id.as_str()).or_default().push(time);
                }
            }
            if let Some(written_at) = entry.progress_of(host).and_then(time_of_workers_mark) {
                newest_mark = Some(WorkerMark { entry_index, written_at });
            }
        }
        mark_times.values_mut().for_each(|times| times.sort_unstable());
        Self { timeline, host, records, options, mark_times, newest_mark }
    }

    /// One item for each entry of the timeline. It is `None` if the entry is not for the host.
    pub(super) fn standings(&self) -> Vec<Option<Standing>> {
        let none = Details::default();
        let standing = |(index, entry): (usize, &TimelineEntry)| {
            let details = self.timeline.details.get(&index).unwrap_or(&none);
            Some(self.standing(EntryOnHost { index, entry, own: entry.progress_of(self.host)?, details }))
        };
        self.timeline.entries.iter().enumerate().map(standing).collect()
    }

    fn standing(&self, on_host: EntryOnHost) -> Standing {
        let submission = &on_host.entry.state.submission;
        let (cause, omission) = match self.by_marks(on_host) {
            Standing::Lacks(cause, omission) => (cause, omission),
            Standing::RanOnPeer(..) if self.is_acknowledged(on_host) || self.was_judged_by_replay(on_host) => {
                return Standing::Acknowledged;
            }
            other => return other,
        };
        let was_skipped = omission.as_ref().is_some_and(|omission| omission.kind == OmissionKind::Skipped);
        let in_doubt = |why: String| Standing::Lacks(cause, Some(Omission::new(OmissionKind::InDoubt, why)));
        match self.records.replay_of(submission, &on_host.own.host) {
            Some(Replayed::Done { by }) if by.id == on_host.own.host.id => Standing::Ran,
            Some(Replayed::Done { by }) => Standing::RanOnPeer(cause, by),
            _ if self.is_acknowledged(on_host) => Standing::Acknowledged,
            // What was skipped stays so, since later entries may need it.
            _ if self.was_judged_by_replay(on_host) && !was_skipped => Standing::Acknowledged,
            Some(Replayed::Forgotten) => Standing::Acknowledged,
            Some(Replayed::Claimed) => in_doubt("a replay has sent it, and has not seen it succeed".into()),
            Some(Replayed::Unknown(fault)) => {
                in_doubt(format!("the record of earlier replays cannot be read: {fault}"))
            }
            None => Standing::Lacks(cause, omission),
        }
    }

    fn is_acknowledged(&self, on_host: EntryOnHost) -> bool {
        let is_cleaned = on_host.entry.cleaning.is_some();
        on_host.details.is_acked(&on_host.own.host)
            || is_cleaned && self.records.acks_cleaned_by_hand(&on_host.entry.state.submission, &on_host.own.host)
    }

    fn was_judged_by_replay(&self, on_host: EntryOnHost) -> bool {
        on_host.entry.cleaning.is_some()
            && self.records.acks_cleaned(&on_host.entry.state.submission, &on_host.own.host)
    }

    fn by_marks(&self, on_host: EntryOnHost) -> Standing {
        let EntryOnHost { entry, own, details, .. } = on_host;
        if own.status() == Status::Inactive {
            return self.without_mark(on_host);
        }
        match Effect::of(&entry.state, own, Some(details)) {
            Effect::Succeeded => Standing::Ran,
            Effect::Unfinished => Standing::Queued,
            Effect::Replicated { by, mark } => {
                Standing::RanOnPeer(LackCause::Failed(mark.outcome.code), Arc::clone(by))
            }
            Effect::Failed { on, mark } => {
                Standing::Lacks(LackCause::Failed(mark.outcome.code), self.omission_after_failure(on_host, on, mark))
            }
            Effect::Unknown => {
                let cause = if entry.cleaning.is_some() { LackCause::Lost } else { LackCause::Unfinished };
                Standing::Lacks(cause, Some(Omission::new(OmissionKind::InDoubt, "its marks cannot be read")))
            }
        }
    }

    fn without_mark(&self, on_host: EntryOnHost) -> Standing {
        let EntryOnHost { entry, own, details, .. } = on_host;
        let cause = match entry.cleaning {
            Some(_) => LackCause::Lost,
            None if self.has_passed(on_host.index) => LackCause::PassedOver,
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
            self.doubt_after_cleaning(on_host)
        };
        let omission = match (doubt, runner.and_then(|runner| Some((&runner.host, runner.failure()?)))) {
            (Some(why), _) => Some(Omission::new(OmissionKind::InDoubt, why)),
            (None, Some((on, mark))) => self.omission_after_failure(on_host, on, mark),
            (None, None) => self.omission_by_other_hosts(on_host),
        };
        Standing::Lacks(cause, omission)
    }

    /// A pool of workers finishes entries out of order, but not by long.
    fn has_passed(&self, index: usize) -> bool {
        let is_settled = |time| {
            self.options.pool_size <= 1 || self.timeline.queue.ensemble().now() - time > self.options.stuck_after
        };
        self.newest_mark.is_some_and(|mark| index < mark.entry_index && is_settled(mark.written_at))
    }

    /// Why the entry may have been run between the recorder's last looks at it and its deletion: by the host, or by another
    /// replica for its shard.
    fn doubt_after_cleaning(&self, on_host: EntryOnHost) -> Option<String> {
        let cleaning = on_host.entry.cleaning?;
        if let Some(when) = self.chance_to_run_unseen(cleaning, &on_host.own.host) {
            return Some(format!("it was cleaned {when}, so the host may have run it unseen"));
        }
        waiting_peers(on_host).into_iter().find_map(|peer| {
            let when = self.chance_to_run_unseen(cleaning, peer)?;
            Some(format!("it was cleaned {when}, so {peer} may have run it unseen for the shard"))
        })
    }

    /// `None` if `host` had none. Otherwise the end of a clause that says when the entry was cleaned.
    fn chance_to_run_unseen(&self, cleaning: Cleaning, host: &Host) -> Option<&'static str> {
        let recording = self.timeline.history.as_ref()?.store().recording()?;
        let has_just_started = recording.may_have_started(&host.id, cleaning);
        let was_offline = |time| recording.was_offline(&host.id, time);
        if was_offline(cleaning.after) && was_offline(cleaning.at) && !has_just_started {
            return None;
        }
        if !cleaning.was_watched {
            return Some("while nothing was recorded");
        }
        let times = self.mark_times.get(host.id.as_str()).map_or(&[][..], Vec::as_slice);
        let first = times.partition_point(|time| *time + UNSEEN_BEFORE < cleaning.after);
        let was_at_work = times.get(first).is_some_and(|time| *time <= cleaning.at + UNSEEN_AFTER);
        (has_just_started || was_at_work).then_some("during a catch-up")
    }

    /// `mark` is that of the host `on`.
    fn omission_after_failure(&self, on_host: EntryOnHost, on: &Host, mark: &Mark) -> Option<Omission> {
        let statement = on_host.entry.state.submission.statement();
        let outcome = &mark.outcome;
        let had_no_effect = outcome.is_rejection(&statement)
            || outcome.proves_no_effect(&statement)
            || outcome.code == codes::UNKNOWN_FORMAT_VERSION;
        if outcome.is_skip() {
            Some(Omission::new(OmissionKind::Skipped, "it was skipped on purpose"))
        } else if on_host.details.was_killed(on) {
            Some(Omission::new(OmissionKind::Skipped, "it was killed on purpose, and may be done in part"))
        } else if let Some(omission) = self.omission_by_other_hosts(on_host) {
            Some(omission)
        } else if on_host.details.was_tried_again(on) {
            Some(Omission::new(OmissionKind::InDoubt, "an earlier attempt may have taken effect"))
        } else if !had_no_effect {
            Some(Omission::new(OmissionKind::InDoubt, "that error can come halfway, so it may have taken effect"))
        } else {
            None
        }
    }

    fn omission_by_other_hosts(&self, on_host: EntryOnHost) -> Option<Omission> {
        let EntryOnHost { entry, own, details, .. } = on_host;
        let others = || entry.state.hosts.iter().filter(|other| other.is_listed && other.host.id != own.host.id);
        let has_it = |other: &HostProgress| {
            let is_replayed =
                matches!(self.records.replay_of(&entry.state.submission, &other.host), Some(Replayed::Done { .. }));
            is_replayed || matches!(Effect::of(&entry.state, other, Some(details)), Effect::Succeeded)
        };
        if !others().any(has_it) {
            let has_failed =
                |host: &HostProgress| matches!(Effect::of(&entry.state, host, Some(details)), Effect::Failed { .. });
            let has_failed_everywhere = others().all(has_failed) && entry.state.has_failure();
            return Some(if has_failed_everywhere {
                Omission::new(OmissionKind::Pointless, "it has succeeded on no other host")
            } else {
                Omission::new(OmissionKind::Dangerous, "no other host is known to have it")
            });
        }
        let peer = waiting_peers(on_host).into_iter().next().filter(|_| entry.cleaning.is_none())?;
        Some(Omission::new(OmissionKind::LeftToShard, format!("{peer} may yet run it for the shard")))
    }
}

/// If the entry runs once for each shard, the other hosts that have no mark and may be in the host's shard. A shard has no
/// directory until one of its replicas comes to the entry.
fn waiting_peers<'a>(EntryOnHost { entry, own, details, .. }: EntryOnHost<'a>) -> Vec<&'a Host> {
    let is_waiting_peer = |other: &&HostProgress| {
        let has_no_mark = other.is_listed && other.mark().is_none();
        has_no_mark && other.host.id != own.host.id && details.shard_of(&other.host) == details.shard_of(&own.host)
    };
    if details.shards.is_empty() {
        return Vec::new();
    }
    entry.state.hosts.iter().filter(is_waiting_peer).map(|peer| &*peer.host).collect()
}
