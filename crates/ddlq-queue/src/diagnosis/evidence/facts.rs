//! Questions that a reading and the thresholds answer directly.

use std::time::Duration;

use ddlq_protocol::{Timestamp, codes};

use crate::diagnosis::levels::Severity;
use crate::diagnosis::options::Options;
use crate::{EntryState, Host, HostView, Mark, Reading, ShardState};

#[derive(Clone, Copy)]
pub(crate) struct Facts<'a> {
    pub(crate) reading: &'a Reading,
    pub(crate) options: &'a Options,
}

impl<'a> Facts<'a> {
    pub(crate) fn entry(&self, index: usize) -> &'a EntryState {
        &self.reading.entries[index]
    }

    /// Oldest first.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &'a EntryState> + use<'a> {
        self.reading.entries.iter().map(|entry| &**entry)
    }

    pub(crate) fn age(&self, time: Timestamp) -> Duration {
        self.reading.taken_at() - time
    }

    /// Whether more time has passed than a host may stand still.
    pub(crate) fn is_long_ago(&self, time: Timestamp) -> bool {
        self.age(time) > self.options.stuck_after
    }

    /// Whether the host has lately started the entry that it runs or, if it runs none, finished one.
    pub(crate) fn is_moving(&self, view: &HostView) -> bool {
        let started = view.running_entry().map(|running| running.since);
        let finished = view.last_finish().map(|last| last.time);
        started.or(finished).is_some_and(|time| !self.is_long_ago(time))
    }

    /// The host's shard, if one replica is to run the entry for it and none has yet.
    pub(crate) fn open_shard(&self, entry: &EntryState, host: &Host) -> Option<&'a ShardState> {
        self.reading
            .shards
            .iter()
            .find(|shard| shard.entry == entry.name() && shard.executed_by.is_none() && shard.has(host))
    }

    /// The newest entry that this host, or one of a similar name, submitted.
    pub(crate) fn last_submission(&self, host: &Host) -> Option<&'a EntryState> {
        self.entries()
            .rfind(|entry| entry.submission.initiator.as_ref().is_some_and(|initiator| is_similar(initiator, host)))
    }

    /// The newest readable entry for a cluster. It shows who is in that cluster now.
    pub(crate) fn newest_for_cluster(&self, cluster: &str) -> Option<&'a EntryState> {
        self.entries().rfind(|entry| entry.submission.cluster == cluster && entry.submission.fault.is_none())
    }

    /// Whether the entry has long had only one of `active` and `finished`.
    pub(crate) fn is_half_deleted(&self, entry: &EntryState) -> bool {
        entry.has_active != entry.has_finished && self.is_long_ago(entry.submission.created_at())
    }

    /// Whether a mark says that the server could not read the entry.
    pub(crate) fn is_refusal_to_read(&self, mark: &Mark) -> bool {
        matches!(
            mark.outcome.code,
            codes::CANNOT_PARSE_INPUT_ASSERTION_FAILED | codes::SYNTAX_ERROR | codes::UNKNOWN_FORMAT_VERSION
        )
    }

    /// A failure that holds nothing up is a warning while it is recent.
    pub(crate) fn severity_by_age(&self, failure: &Mark) -> Severity {
        if self.age(failure.written_at()) <= self.options.recent_failures { Severity::Warning } else { Severity::Info }
    }
}

/// Whether two ids may name one server, as `ch-1` and `CH-1.example.com` do.
pub(crate) fn is_similar(a: &Host, b: &Host) -> bool {
    a.port == b.port && short_name(&a.name).to_lowercase() == short_name(&b.name).to_lowercase()
}

/// A name without its domain. An IPv4 address stays whole.
fn short_name(name: &str) -> &str {
    match name.split_once('.') {
        Some((first, _)) if first.parse::<u8>().is_err() => first,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_does_not_make_another_host() {
        let similar = |a, b| is_similar(&Host::from_id(a), &Host::from_id(b));
        assert!(similar("ch:9000", "CH.example.com:9000"));
        assert!(!similar("ch:9000", "ch:9001") && !similar("10.0.0.1:9000", "10.0.0.2:9000"));
    }
}
