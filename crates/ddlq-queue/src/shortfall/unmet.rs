//! What a history adds to a wait: the entries that were cleaned before it began.

use std::sync::Arc;

use ddlq_store::RecordingGap;

use super::timeline::Timeline;
use super::{Lack, LackCause, OmissionKind};
use crate::diagnosis::Options;
use crate::{EntryState, HostProgress, Queue, Result, Status, Submission};

/// What a history shows of the entries that a wait is about.
pub(crate) struct CleanedInScope {
    /// Whether any of them has been cleaned.
    pub(crate) has_any: bool,
    /// The oldest cleaned one that a host still lacks.
    pub(crate) first_unmet: Option<Lack>,
    /// The oldest entry that the history or the queue has, in scope or not.
    pub(crate) oldest_known: Option<Arc<Submission>>,
}

impl Queue {
    /// An entry that failed on a host is unmet only `with_failures`. What the history cannot show is logged.
    pub(crate) async fn cleaned_in_scope(
        &self,
        is_in_scope: impl Fn(&Submission) -> bool,
        with_failures: bool,
    ) -> Result<CleanedInScope> {
        let mut timeline = Timeline::read(self, self.entries(self.entry_names().await?).await?).await?;
        let records = self.records().await?;
        let mut open_gaps = timeline.gaps.clone();
        open_gaps.retain(|gap| timeline.is_open(gap, None, &records));
        for message in timeline.mismatch.iter().cloned().chain(RecordingGap::messages(&open_gaps)) {
            tracing::warn!("{message}");
        }
        if with_failures {
            timeline.load_marks_of_cleaned(|entry| is_in_scope(&entry.state.submission)).await?;
        }

        let options = Options::default();
        let may_lack = |entry: &EntryState, own: &HostProgress| {
            let is_doubtful = own.status() != Status::Finished || with_failures && own.failure().is_some();
            is_doubtful && is_in_scope(&entry.submission)
        };
        let mut lacks = Vec::new();
        for host in timeline.hosts_of_cleaned(&records, &options, may_lack) {
            lacks.extend(timeline.shortfall(&host, &records, &options).await?.lacks);
        }
        lacks.retain(|lack| lack.is_cleaned && is_in_scope(&lack.entry.submission));
        lacks.sort_by(|one, other| one.entry.name().cmp(other.entry.name()));
        Ok(CleanedInScope {
            has_any: timeline.cleaned().any(|entry| is_in_scope(&entry.state.submission)),
            first_unmet: lacks.into_iter().find(|lack| timeline.fails_a_wait(lack, with_failures)),
            oldest_known: timeline.entries.first().map(|oldest| Arc::clone(&oldest.state.submission)),
        })
    }
}

impl Timeline {
    fn fails_a_wait(&self, lack: &Lack, with_failures: bool) -> bool {
        if lack.cause == LackCause::Lost && lack.is_open() {
            return true;
        }
        // Nothing is to be run for what was skipped, or failed everywhere. But it has not taken effect, as the wait asks.
        let was_skipped = lack.omission.as_ref().is_some_and(|omission| omission.kind == OmissionKind::Skipped);
        let has_failed = lack.is_open() || was_skipped || !self.has_taken_effect_elsewhere(lack);
        with_failures && has_failed && self.runs_that_mend(lack).is_none()
    }
}
