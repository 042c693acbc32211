//! Hosts that use another queue, or remember an old one.

use super::Confidence::{High, Low, Medium};
use super::Severity::{Critical, Warning};
use super::wording::some_of;
use super::{Case, Finding, Kind};
use crate::{EntryState, HostView};

impl Case<'_> {
    /// Hosts that never answer may have one cause in common, which then takes the place of their own findings.
    pub(super) fn merge_into_split_or_reset(&self, findings: &mut Vec<Finding>) {
        let reading = self.reading;
        let is_silent = |finding: &Finding| {
            matches!(finding.kind, Kind::HostNotSelf | Kind::WorkerStalled)
                && reading
                    .hosts
                    .iter()
                    .any(|view| Some(&view.host) == finding.host.as_ref() && !view.has_ever_answered())
        };
        let silent: Vec<_> =
            findings.iter().filter(|finding| is_silent(finding)).filter_map(|finding| finding.host.clone()).collect();
        let is_readable = |pair: &&[std::sync::Arc<EntryState>]| pair[1].submission.czxid != 0;
        let disorder = reading
            .entries
            .windows(2)
            .filter(is_readable)
            .find(|pair| pair[0].submission.czxid > pair[1].submission.czxid);
        let outlived_the_queue = |view: &HostView| {
            silent.contains(&view.host)
                && view.online == Some(true)
                && view.registered_at.is_some_and(|time| time + 60_000 < reading.root.ctime)
        };
        let elsewhere =
            reading.other_queues.iter().find(|(_, newest)| silent.iter().any(|host| newest.hosts().contains(host)));
        let strangers = silent.iter().filter(|host| self.last_submission(host).is_none()).count();
        let is_fixed_group =
            silent.len() > 1 && strangers == silent.len() && reading.hosts.iter().any(HostView::has_ever_answered);
        let never = format!("{} never answer here", some_of(&silent));
        let (evidence, confidence) = match (elsewhere, disorder) {
            (Some((path, newest)), _) => (
                format!(
                    "{never}, and another queue, {path}, got an entry for them {} ago.",
                    self.since(newest.create_time)
                ),
                Medium,
            ),
            _ if reading.hosts.iter().any(outlived_the_queue) => (
                format!(
                    "The queue was created anew {} ago. {never}, though they are online: they remember their old \
                     position.",
                    self.since(reading.root.ctime)
                ),
                High,
            ),
            (_, Some(pair)) => (
                format!("{} was created before {}, so the numbering has restarted.", pair[1].name(), pair[0].name()),
                Medium,
            ),
            _ if is_fixed_group => (
                format!(
                    "{never} and never submit here, while others do. They may use another queue; one ensemble cannot \
                     tell that from host-not-self."
                ),
                Low,
            ),
            _ => return,
        };
        let waiting =
            findings.iter().filter(|finding| is_silent(finding)).map(|finding| finding.waiting).max().unwrap_or(0);
        let entry =
            findings.iter().filter(|finding| is_silent(finding)).filter_map(|finding| finding.entry.clone()).min();
        // A guess does not take the place of what is known of each host.
        findings.retain(|finding| confidence == Low || !is_silent(finding));
        let advice = "Make <zookeeper> and <distributed_ddl><path> agree on every server, then restart those that do \
             not answer. On each, run:\nclickhouse extract-from-config --config-file \
             /etc/clickhouse-server/config.xml --key distributed_ddl.path"
            .into();
        let severity = if silent.is_empty() || confidence == Low { Warning } else { Critical };
        findings.push(Finding {
            entry,
            waiting,
            ..Finding::new(Kind::QueueSplitOrReset, severity, evidence, advice).with(confidence)
        });
    }
}
