//! Questions about cleaned entries that both a diagnosis and a wait ask.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Lack;
use super::timeline::{Timeline, TimelineEntry, load_marks_in_turn};
use crate::diagnosis::Options;
use crate::on_cluster::details::Details;
use crate::on_cluster::mending::Runs;
use crate::on_cluster::records::Records;
use crate::{Effect, EntryState, Host, HostProgress, Result};

impl Timeline {
    pub(super) async fn load_marks_of_cleaned(&self, is_wanted: impl Fn(&TimelineEntry) -> bool) -> Result<()> {
        let Some(history) = &self.history else { return Ok(()) };
        let wanted: Vec<_> =
            self.cleaned().filter(|entry| is_wanted(entry)).map(|entry| Arc::clone(&entry.state)).collect();
        load_marks_in_turn(history, &wanted).await
    }

    /// Those that `may_lack` a cleaned entry, are still in its cluster, and have not been acknowledged for it.
    pub(super) fn hosts_of_cleaned(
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

    /// Whether its entry has taken effect on any host. A mark of 0 does not show that, since an idle replica writes one too.
    pub(super) fn has_taken_effect_elsewhere(&self, lack: &Lack) -> bool {
        let details = self.details_of(&lack.entry);
        lack.entry.hosts.iter().any(|other| matches!(Effect::of(&lack.entry, other, details), Effect::Succeeded))
    }

    /// The later runs of its statement, if they have brought it to the host and applied it twice on no other.
    pub(super) fn runs_that_mend(&self, lack: &Lack) -> Option<Runs<'_>> {
        let gist = lack.entry.submission.statement().gist();
        let mut runs = Runs::default();
        for (index, later) in self.entries.iter().enumerate() {
            if later.state.name() > lack.entry.name() && later.state.submission.statement().gist() == gist {
                runs.add(&later.state, self.details.get(&index));
            }
        }
        let has_mended = runs.has_reached(&lack.host) && !runs.has_doubled(&lack.entry, self.details_of(&lack.entry));
        has_mended.then_some(runs)
    }

    fn details_of(&self, entry: &EntryState) -> Option<&Details> {
        let index = self.entries.binary_search_by(|other| other.state.name().cmp(entry.name())).ok()?;
        self.details.get(&index)
    }
}
