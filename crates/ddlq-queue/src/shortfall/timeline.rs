//! The entries that the cleaner has taken and those that are left, as one run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{Timestamp, entry_name, entry_number};
use ddlq_store::{Cleaning, GapCause, RecordingGap};

use super::standing::{Judge, Standing};
use super::steps::Steps;
use super::{LackCause, Shortfall};
use crate::diagnosis::Options;
use crate::error::option_names::HISTORY;
use crate::on_cluster::details::Details;
use crate::on_cluster::records::Records;
use crate::{EntryState, Host, HostProgress, Queue, Result, Status};

/// A recorder that runs writes more often than this.
const LONGEST_PAUSE_OF_A_RECORDER: Duration = Duration::from_secs(60);

pub(super) struct TimelineEntry {
    pub(super) state: Arc<EntryState>,
    /// Set if only the history has it.
    pub(super) cleaning: Option<Cleaning>,
}

pub(super) struct Timeline {
    pub(super) queue: Queue,
    /// `None` if there is none, or it is not of this queue.
    pub(super) history: Option<Queue>,
    /// Oldest first. Those of the history have no marks at first. [`shortfall`](Self::shortfall) loads all.
    pub(super) entries: Vec<TimelineEntry>,
    /// By the entry's index.
    pub(super) details: HashMap<usize, Details>,
    pub(super) gaps: Vec<RecordingGap>,
    /// Why the history is not used.
    pub(super) mismatch: Option<String>,
}

impl TimelineEntry {
    /// The host's own, under whichever spelling the entry lists it.
    pub(super) fn progress_of(&self, host: &Host) -> Option<&HostProgress> {
        let under_other_spelling = || {
            let address = host.address()?;
            self.state.hosts.iter().find(|progress| progress.is_listed && progress.host.is(&address))
        };
        self.state.host(&host.id).filter(|progress| progress.is_listed).or_else(under_other_spelling)
    }
}

impl Timeline {
    /// `entries` are all of `queue`, with their marks.
    pub(super) async fn read(queue: &Queue, entries: Vec<Arc<EntryState>>) -> Result<Self> {
        let entries = entries.into_iter().map(|state| TimelineEntry { cleaning: state.cleaning, state }).collect();
        let mut timeline = Self {
            queue: queue.uncached(),
            history: queue.history(),
            entries,
            details: HashMap::new(),
            gaps: Vec::new(),
            mismatch: None,
        };
        let Some(history) = queue.history() else { return Ok(timeline) };
        let Some(recording) = history.store().recording() else { return Ok(timeline) };
        if queue.store().recording().is_some() {
            timeline.gaps = recording.gaps();
            return Ok(timeline);
        }
        recording.catch_up().await?;
        if is_same_queue(queue, &history).await? {
            timeline.gaps = recording.gaps();
            timeline.add_cleaned(&history).await?;
        } else {
            timeline.history = None;
            timeline.mismatch = Some(format!(
                "{} is not used: it is of another queue, or this one was made anew after the recorder had stopped",
                history.store().describe()
            ));
        }
        Ok(timeline)
    }

    async fn add_cleaned(&mut self, history: &Queue) -> Result<()> {
        let now = self.queue.ensemble().now();
        let recorded_until = history.store().frozen_at().map_or(now, Timestamp::from_millis);
        if now - recorded_until > LONGEST_PAUSE_OF_A_RECORDER {
            let cause = GapCause::NotRecorded("no recorder is running".into());
            self.gaps.push(RecordingGap { since: recorded_until, until: now, cause });
        }

        let left: HashSet<_> = self.entries.iter().map(|entry| entry.state.name().to_owned()).collect();
        let mut names = history.entry_names().await?;
        let next_number = names.last().and_then(|newest| entry_number(newest)).map(|number| number + 1);
        let oldest_left = self.entries.first().and_then(|oldest| entry_number(oldest.state.name()));
        if let (Some(first), Some(end)) = (next_number, oldest_left)
            && first < end
        {
            let log = self.queue.paths().queue().into();
            let cause = GapCause::Unseen { log, first: entry_name(first), last: entry_name(end - 1) };
            self.gaps.push(RecordingGap { since: recorded_until, until: now, cause });
        }

        names.retain(|name| !left.contains(name));
        let newest_left = self.entries.last().map(|newest| newest.state.name().to_owned());
        for state in history.states(names).await? {
            // The recorder may have seen an entry that came after the queue was read.
            if state.cleaning.is_some() || newest_left.as_deref().is_none_or(|newest| state.name() < newest) {
                let cleaning = state.cleaning.or(Some(Cleaning { after: recorded_until, at: now, was_watched: false }));
                self.entries.push(TimelineEntry { state, cleaning });
            }
        }
        self.entries.sort_by(|one, other| one.state.name().cmp(other.state.name()));
        Ok(())
    }

    /// The queue or the history, whichever has the entry at `index`.
    fn source_of(&self, index: usize) -> &Queue {
        self.history.as_ref().filter(|_| self.entries[index].cleaning.is_some()).unwrap_or(&self.queue)
    }

    pub(super) async fn shortfall(
        &mut self,
        host: &Arc<Host>,
        records: &Records,
        options: &Options,
    ) -> Result<Shortfall> {
        self.load_for(host).await?;
        let mut standings = Judge::new(self, host, records, options).standings();
        self.confirm_passed_over(host, &mut standings).await?;
        let mut steps = Steps::new(self, host, standings, records);
        steps.judge(&self.open_gaps(host, records));
        let cleaned_names = || self.cleaned().map(|entry| entry.state.name().to_owned());
        Ok(Shortfall {
            host: Arc::clone(host),
            blind_spots: self.blind_spots(host, records),
            cleaned: cleaned_names().next().zip(cleaned_names().last()).map(|(oldest, newest)| oldest..=newest),
            lacks: steps.lacks(),
        })
    }

    /// Reads the marks that are not yet loaded, and the details of each entry that has not simply succeeded on `host`.
    async fn load_for(&mut self, host: &Host) -> Result<()> {
        for is_cleaned in [true, false] {
            let is_here = |index: &usize| self.entries[*index].cleaning.is_some() == is_cleaned;
            let mut indexes: Vec<_> = (0..self.entries.len()).filter(is_here).collect();
            let Some(source) = indexes.first().map(|&first| self.source_of(first).clone()) else { continue };
            let states: Vec<_> = indexes.iter().map(|&index| Arc::clone(&self.entries[index].state)).collect();
            load_marks_in_turn(&source, &states).await?;
            indexes.retain(|index| {
                let entry = &self.entries[*index];
                let is_doubtful =
                    entry.progress_of(host).is_some_and(|own| !own.has_succeeded() || entry.state.has_failure());
                is_doubtful && !self.details.contains_key(index)
            });
            let details =
                source.details(&indexes.iter().map(|&index| &*self.entries[index].state).collect::<Vec<_>>()).await?;
            self.details.extend(indexes.into_iter().zip(details));
        }
        Ok(())
    }

    /// A reading is not atomic, so a host that is catching up can seem to have passed over an entry.
    async fn confirm_passed_over(&self, host: &Host, standings: &mut [Option<Standing>]) -> Result<()> {
        let is_passed_over = |standing: &Standing| matches!(standing, Standing::Lacks(LackCause::PassedOver, _));
        for (entry, standing) in self.entries.iter().zip(standings) {
            if let Some(standing) = standing.as_mut().filter(|standing| is_passed_over(standing)) {
                let state = self.queue.states(vec![entry.state.name().into()]).await?.pop();
                let now = state.map(|state| TimelineEntry { state, cleaning: None });
                if now.as_ref().and_then(|now| now.progress_of(host)).is_none_or(|own| own.status() != Status::Inactive)
                {
                    *standing = Standing::Queued;
                }
            }
        }
        Ok(())
    }

    pub(super) fn cleaned(&self) -> impl Iterator<Item = &TimelineEntry> {
        self.entries.iter().filter(|entry| entry.cleaning.is_some())
    }

    /// The gaps that may hide an entry for `host`.
    fn open_gaps(&self, host: &Host, records: &Records) -> Vec<&RecordingGap> {
        self.gaps.iter().filter(|gap| self.is_open(gap, Some(host), records)).collect()
    }

    fn blind_spots(&self, host: &Host, records: &Records) -> Vec<String> {
        let mut spots: Vec<_> = self.mismatch.iter().cloned().collect();
        spots.extend(self.open_gaps(host, records).into_iter().map(RecordingGap::to_string));
        spots.extend(
            self.entries
                .iter()
                .filter(|entry| entry.state.is_hidden())
                .filter_map(|entry| entry.state.gap())
                .map(String::from),
        );

        if let Some(since) = self.history.as_ref().and_then(|history| history.store().recording()?.since()) {
            spots.push(format!("the entries from before {} were left out of the history", since.to_utc_text()));
        }

        let first_for_host = self.entries.iter().find_map(|entry| Some((entry, entry.progress_of(host)?)));
        let has_earlier = self
            .entries
            .first()
            .is_some_and(|oldest| entry_number(oldest.state.name()).is_some_and(|number| number > 0));
        if let Some((first, own)) = first_for_host.filter(|_| has_earlier) {
            if self.history.is_none() {
                spots.push(format!("the entries that the cleaner has taken are not known without {HISTORY}"));
            } else if own.mark().is_none() && !records.acks_cleaned(&first.state.submission, host) {
                spots.push(format!(
                    "it has not run {}, the oldest that is known for it, so it may lack earlier ones too",
                    first.state.name()
                ));
            }
        }
        spots
    }

    /// Whether it may hide an entry for `host`, or else for any, and no one has dealt with that.
    pub(super) fn is_open(&self, gap: &RecordingGap, host: Option<&Host>, records: &Records) -> bool {
        self.hides_entries(gap) && !self.is_acked(gap, host, records)
    }

    /// Whether entries of the queue, or how they stood, are missing for certain. A database's replica recovers by itself from
    /// what it has missed.
    fn hides_entries(&self, gap: &RecordingGap) -> bool {
        match &gap.cause {
            GapCause::Unseen { log, .. } => log == self.queue.paths().queue(),
            cause => matches!(cause, GapCause::Damaged(_) | GapCause::ShownInstead),
        }
    }

    /// Whether someone has since said that what the cleaner took is dealt with: on `host`, or else on any.
    fn is_acked(&self, gap: &RecordingGap, host: Option<&Host>, records: &Records) -> bool {
        let mut acks = records.late_acks.iter().filter(|ack| ack.written_at >= gap.since);
        gap.cause != GapCause::ShownInstead
            && acks.any(|ack| host.map_or(ack.is_for_all(), |host| ack.covers(host)) && ack.reaches_end_of(gap))
    }
}

/// A history is long, and the paths of all its marks at once would take much memory.
pub(super) async fn load_marks_in_turn(source: &Queue, entries: &[Arc<EntryState>]) -> Result<()> {
    for batch in entries.chunks(1000) {
        source.load_all_marks(batch).await?;
    }
    Ok(())
}

/// Two queues may have the same path and hosts, and a statement from the wrong one must never be replayed.
async fn is_same_queue(queue: &Queue, history: &Queue) -> Result<bool> {
    let path = queue.paths().queue();
    let live = queue.reader().get(path).await?.map(|node| (node.stat.czxid, node.stat.ctime));
    let recorded = history.reader().get(path).await.ok().flatten().map(|node| (node.stat.czxid, node.stat.ctime));
    Ok(live.is_some() && live == recorded)
}
