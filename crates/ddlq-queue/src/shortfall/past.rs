//! What a history adds to a diagnosis, and to a wait.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ddlq_store::RecordingGap;

use super::timeline::{Timeline, TimelineEntry, load_marks_in_turn};
use super::{Lack, LackCause, Shortfall};
use crate::diagnosis::Options;
use crate::on_cluster::records::Records;
use crate::{EntryState, Host, HostProgress, Mark, Queue, Reading, Result, Status, Submission};

#[derive(Debug, Default)]
pub(crate) struct Past {
    /// Of the hosts that have lost an entry which is not yet dealt with.
    pub(crate) shortfalls: Vec<Shortfall>,
    /// The cleaned entries that have lately failed on one host and succeeded on another, and are not yet dealt with. By
    /// host, and then oldest first.
    pub(crate) failures: Vec<Lack>,
    /// The ids of the hosts for which it shows what the cleaner took, so that there is no need to guess.
    pub(crate) known_hosts: HashSet<String>,
    /// The gaps that hide entries, and that no one has acknowledged.
    pub(crate) open_gaps: Vec<RecordingGap>,
    pub(crate) notes: Vec<String>,
}

impl Queue {
    /// Empty if the queue has no history.
    pub(crate) async fn past(&self, reading: &Reading, options: &Options) -> Result<Past> {
        if self.history().is_none() || reading.database.is_some() {
            return Ok(Past::default());
        }
        let mut timeline = Timeline::read(self, reading.entries.clone()).await?;
        let records = &reading.records;
        let (open_gaps, others): (Vec<_>, Vec<_>) =
            timeline.gaps.iter().cloned().partition(|gap| timeline.is_open(gap, None, records));
        let notes = timeline.mismatch.iter().cloned().chain(RecordingGap::messages(&others)).collect();
        let mut past =
            Past { known_hosts: timeline.hosts_on_record(options).await?, open_gaps, notes, ..Past::default() };

        let is_recent = |time| reading.taken_at() - time <= options.recent_failures;
        // An entry that was cleaned long ago has no recent mark.
        timeline.load_marks_of_cleaned(|entry| entry.cleaning.is_some_and(|cleaning| is_recent(cleaning.at))).await?;
        let has_lately_differed = |entry: &EntryState, own: &HostProgress| {
            own.failure().is_some_and(|mark| is_recent(mark.written_at())) && entry.has_succeeded_anywhere()
        };
        let may_lack = |entry: &EntryState, own: &HostProgress| {
            own.status() != Status::Finished || has_lately_differed(entry, own)
        };
        for host in timeline.hosts_of_cleaned(records, options, may_lack) {
            let shortfall = timeline.shortfall(&host, records, options).await?;
            for lack in shortfall.lacks.iter().filter(|lack| lack.is_cleaned && lack.is_open()) {
                let own = lack.entry.host(&lack.host.id);
                if own.is_some_and(|own| has_lately_differed(&lack.entry, own)) {
                    past.failures.push(lack.clone());
                }
            }
            if shortfall.lacks.iter().any(|lack| lack.cause == LackCause::Lost && lack.is_open()) {
                past.shortfalls.push(shortfall);
            }
        }
        Ok(past)
    }

    /// The oldest cleaned entry that `is_wanted`, and that by the history a host still lacks. One that failed there counts
    /// only `with_failures`. What the history cannot show is logged.
    pub(crate) async fn oldest_cleaned_lack(
        &self,
        is_wanted: impl Fn(&Submission) -> bool,
        with_failures: bool,
    ) -> Result<Option<Lack>> {
        let mut timeline = Timeline::read(self, self.entries(self.entry_names().await?).await?).await?;
        let records = self.records().await?;
        let mut open_gaps = timeline.gaps.clone();
        open_gaps.retain(|gap| timeline.is_open(gap, None, &records));
        for message in timeline.mismatch.iter().cloned().chain(RecordingGap::messages(&open_gaps)) {
            tracing::warn!("{message}");
        }
        if with_failures {
            timeline.load_marks_of_cleaned(|entry| is_wanted(&entry.state.submission)).await?;
        }

        let options = Options::default();
        let may_lack = |entry: &EntryState, own: &HostProgress| {
            is_wanted(&entry.submission)
                && (own.status() != Status::Finished || with_failures && own.failure().is_some())
        };
        let mut lacks = Vec::new();
        for host in timeline.hosts_of_cleaned(&records, &options, may_lack) {
            lacks.extend(timeline.shortfall(&host, &records, &options).await?.lacks);
        }
        lacks.retain(|lack| {
            lack.is_cleaned && is_wanted(&lack.entry.submission) && (with_failures || lack.cause == LackCause::Lost)
        });
        lacks.sort_by(|one, other| one.entry.name().cmp(other.entry.name()));
        // A replay has no use for what failed everywhere, since the hosts are alike. But it has not taken effect either.
        let never_took_effect =
            |lack: &Lack| with_failures && !lack.entry.has_succeeded_anywhere() && !timeline.has_succeeded_later(lack);
        Ok(lacks.into_iter().find(|lack| lack.is_open() || never_took_effect(lack)))
    }
}

impl Timeline {
    async fn load_marks_of_cleaned(&self, is_wanted: impl Fn(&TimelineEntry) -> bool) -> Result<()> {
        let Some(history) = &self.history else { return Ok(()) };
        let wanted: Vec<_> =
            self.cleaned().filter(|entry| is_wanted(entry)).map(|entry| Arc::clone(&entry.state)).collect();
        load_marks_in_turn(history, &wanted).await
    }

    /// Whether the same statement was submitted again, and then succeeded on that host.
    fn has_succeeded_later(&self, lack: &Lack) -> bool {
        let gist = lack.entry.submission.statement().gist();
        self.entries.iter().any(|later| {
            later.state.name() > lack.entry.name()
                && later.progress_of(&lack.host).is_some_and(HostProgress::has_succeeded)
                && later.state.submission.statement().gist() == gist
        })
    }

    /// Those that `may_lack` a cleaned entry, are still in its cluster, and have not been acknowledged for it.
    fn hosts_of_cleaned(
        &self,
        records: &Records,
        options: &Options,
        may_lack: impl Fn(&EntryState, &HostProgress) -> bool,
    ) -> BTreeSet<Arc<Host>> {
        let newest_by_cluster: HashMap<_, _> =
            self.entries.iter().map(|entry| (&entry.state.submission.cluster, entry)).collect();
        let mut hosts = BTreeSet::new();
        for entry in self.cleaned() {
            let submission = &entry.state.submission;
            let is_member = |host: &Host| {
                newest_by_cluster[&submission.cluster].progress_of(host).is_some()
                    && !options.is_out_of_config(host, &submission.cluster)
            };
            for progress in
                entry.state.hosts.iter().filter(|progress| progress.is_listed && may_lack(&entry.state, progress))
            {
                if !records.acks_cleaned(submission, &progress.host) && is_member(&progress.host) {
                    hosts.insert(Arc::clone(&progress.host));
                }
            }
        }
        hosts
    }

    /// The hosts that did not come late to the oldest entry that was recorded for them. One that did may have lost earlier ones.
    async fn hosts_on_record(&self, options: &Options) -> Result<HashSet<String>> {
        let Some(history) = &self.history else { return Ok(HashSet::new()) };
        let mut first_entries = HashMap::new();
        for entry in self.cleaned() {
            for host in entry.state.submission.hosts() {
                first_entries.entry(host.id.as_str()).or_insert(&entry.state);
            }
        }
        let mut known = HashSet::new();
        for (id, entry) in first_entries {
            history.load_all_marks(std::slice::from_ref(entry)).await?;
            let first_mark = entry.hosts.iter().filter_map(HostProgress::mark).map(Mark::written_at).min();
            let own_mark = entry.host(id).and_then(HostProgress::mark).map(Mark::written_at);
            if own_mark.zip(first_mark).is_none_or(|(own, first)| own - first <= options.stuck_after) {
                known.insert(id.to_owned());
            }
        }
        Ok(known)
    }
}
