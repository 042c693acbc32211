//! What a history adds to a diagnosis, and to a wait.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ddlq_store::RecordingGap;

use super::timeline::Timeline;
use super::{Lack, LackCause, Shortfall};
use crate::diagnosis::Options;
use crate::on_cluster::records::Records;
use crate::{Host, HostProgress, Mark, Queue, Reading, Result, Status, Submission};

#[derive(Debug, Default)]
pub(crate) struct Past {
    /// Of the hosts that have lost an entry which is not yet dealt with.
    pub(crate) shortfalls: Vec<Shortfall>,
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
        let is_open = |gap: &RecordingGap| timeline.hides_entries(gap) && !timeline.is_acked(gap, None, records);
        let (open_gaps, others): (Vec<_>, Vec<_>) = timeline.gaps.iter().cloned().partition(is_open);
        let notes = timeline.mismatch.iter().cloned().chain(RecordingGap::messages(&others)).collect();
        let mut past =
            Past { known_hosts: timeline.hosts_on_record(options).await?, open_gaps, notes, ..Past::default() };

        for host in timeline.hosts_of_cleaned(records, options, |_, progress| progress.status() != Status::Finished) {
            let shortfall = timeline.shortfall(&host, records, options).await?;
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
        open_gaps.retain(|gap| timeline.hides_entries(gap) && !timeline.is_acked(gap, None, &records));
        for message in timeline.mismatch.iter().cloned().chain(RecordingGap::messages(&open_gaps)) {
            tracing::warn!("{message}");
        }
        if with_failures && let Some(history) = &timeline.history {
            let cleaned = timeline.cleaned().map(|entry| Arc::clone(&entry.state));
            history.load_all_marks(&cleaned.filter(|state| is_wanted(&state.submission)).collect::<Vec<_>>()).await?;
        }

        let options = Options::default();
        let may_lack = |entry: &Submission, progress: &HostProgress| {
            is_wanted(entry) && (progress.status() != Status::Finished || with_failures && progress.failure().is_some())
        };
        let mut lacks = Vec::new();
        for host in timeline.hosts_of_cleaned(&records, &options, may_lack) {
            lacks.extend(timeline.shortfall(&host, &records, &options).await?.lacks);
        }
        lacks.retain(|lack| {
            let counts = with_failures || lack.cause == LackCause::Lost;
            lack.is_cleaned && lack.is_open() && counts && is_wanted(&lack.entry.submission)
        });
        Ok(lacks.into_iter().min_by(|one, other| one.entry.name().cmp(other.entry.name())))
    }
}

impl Timeline {
    /// Those that `may_lack` a cleaned entry, are still in its cluster, and have not been acknowledged for it.
    fn hosts_of_cleaned(
        &self,
        records: &Records,
        options: &Options,
        may_lack: impl Fn(&Submission, &HostProgress) -> bool,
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
                entry.state.hosts.iter().filter(|progress| progress.is_listed && may_lack(submission, progress))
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
