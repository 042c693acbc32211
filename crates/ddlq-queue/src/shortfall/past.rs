//! What a history adds to a diagnosis.

use std::collections::{HashMap, HashSet};

use ddlq_store::RecordingGap;

use super::timeline::Timeline;
use super::{Lack, LackCause, Shortfall};
use crate::diagnosis::Options;
use crate::{EntryState, HostProgress, Mark, Queue, Reading, Result, Status};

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

        // A history that is the source shows its cleaned entries as entries, with their failures.
        let adds_failures = self.store().recording().is_none();
        let is_recent = |time| adds_failures && reading.taken_at() - time <= options.recent_failures;
        // An entry that was cleaned long ago has no recent mark.
        timeline.load_marks_of_cleaned(|entry| entry.cleaning.is_some_and(|cleaning| is_recent(cleaning.at))).await?;
        let may_lack = |entry: &EntryState, own: &HostProgress| {
            let has_lately_failed = own.failure().is_some_and(|mark| is_recent(mark.written_at()));
            own.status() != Status::Finished || has_lately_failed && entry.has_succeeded_anywhere()
        };
        for host in timeline.hosts_of_cleaned(records, options, may_lack) {
            let shortfall = timeline.shortfall(&host, records, options).await?;
            for lack in shortfall.lacks.iter().filter(|lack| lack.is_cleaned) {
                let failure = lack.entry.host(&lack.host.id).and_then(HostProgress::failure);
                if failure.is_some_and(|mark| is_recent(mark.written_at()) && timeline.still_differs(lack, mark)) {
                    past.failures.push(lack.clone());
                }
            }
            if shortfall.lacks.iter().any(|lack| lack.cause == LackCause::Lost && lack.is_open()) {
                past.shortfalls.push(shortfall);
            }
        }
        Ok(past)
    }
}

impl Timeline {
    /// Whether a failure has left the host unlike another, as far as the znodes show.
    fn still_differs(&self, lack: &Lack, failure: &Mark) -> bool {
        if !lack.is_open() || !self.has_taken_effect_elsewhere(lack) {
            return false;
        }
        match self.runs_that_mend(lack) {
            // IF NOT EXISTS succeeds whatever the thing that exists looks like.
            Some(runs) => failure.outcome.is_about_what_exists() && !runs.has_created_anew(&lack.host),
            None => true,
        }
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
