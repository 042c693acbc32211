//! Questions that one log and the thresholds answer directly.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use ddlq_protocol::{Timestamp, codes};

use super::questions::Questions;
use crate::diagnosis::levels::Severity;
use crate::diagnosis::options::Options;
use crate::on_cluster::details::Details;
use crate::on_cluster::records::Replayed;
use crate::surroundings::Surroundings;
use crate::surroundings::tables::{Tables, Target};
use crate::{EntryState, Host, HostProgress, HostView, Reading, ShardState};

pub(crate) struct Facts<'a> {
    /// The ON CLUSTER queue, or one database's log.
    pub(crate) reading: &'a Reading,
    pub(crate) surroundings: &'a Surroundings,
    pub(crate) options: &'a Options,
    pub(super) questions: &'a Questions,
    newest_by_cluster: HashMap<&'a str, &'a EntryState>,
    newest_by_initiator: HashMap<&'a Host, &'a EntryState>,
    /// By the table's name without its database, oldest first.
    entries_by_table: OnceCell<HashMap<String, Vec<(Target, usize)>>>,
}

impl<'a> Facts<'a> {
    pub(super) fn new(
        reading: &'a Reading,
        surroundings: &'a Surroundings,
        options: &'a Options,
        questions: &'a Questions,
    ) -> Self {
        let mut newest_by_cluster = HashMap::new();
        let mut newest_by_initiator = HashMap::new();
        for entry in reading.entries.iter().map(|entry| &**entry) {
            if entry.submission.fault.is_none() {
                newest_by_cluster.insert(entry.submission.cluster.as_str(), entry);
            }
            if let Some(initiator) = &entry.submission.initiator {
                newest_by_initiator.insert(initiator, entry);
            }
        }
        let entries_by_table = OnceCell::new();
        Self { reading, surroundings, options, questions, newest_by_cluster, newest_by_initiator, entries_by_table }
    }

    pub(crate) fn is_database(&self) -> bool {
        self.reading.database.is_some()
    }

    pub(crate) fn tables(&self) -> &'a Tables {
        &self.surroundings.tables
    }

    pub(crate) fn entry(&self, index: usize) -> &'a EntryState {
        &self.reading.entries[index]
    }

    /// Oldest first.
    pub(crate) fn entries(&self) -> impl DoubleEndedIterator<Item = &'a EntryState> + use<'a> {
        self.reading.entries.iter().map(|entry| &**entry)
    }

    /// They are read for the entries that a host is at or has failed.
    pub(crate) fn details(&self, index: usize) -> Option<&'a Details> {
        self.reading.details.get(&index)
    }

    /// Whether `ddlq ack` or `ddlq replay` has settled the entry on `host`.
    pub(crate) fn is_dealt_with(&self, index: usize, host: &Host) -> bool {
        let entry = self.entry(index);
        let records = &self.reading.records;
        self.details(index).is_some_and(|details| details.is_acked(host))
            || matches!(records.replay_of(&entry.submission, host), Some(Replayed::Done { .. }))
            || entry.cleaning.is_some() && records.acks_cleaned(&entry.submission, host)
    }

    /// How often a host has started the entry and left it without a mark.
    pub(crate) fn restarts(&self, index: usize) -> usize {
        self.details(index).map_or(0, |details| details.restarts)
    }

    /// The table that an entry acts on.
    pub(crate) fn target(&self, entry: &EntryState) -> Option<Target> {
        Target::of(entry, self.reading.database_name())
    }

    /// The entries that act on a table of this name in any database, oldest first.
    pub(crate) fn entries_on(&self, table: &str) -> &[(Target, usize)] {
        let by_table = self.entries_by_table.get_or_init(|| {
            let mut by_table = HashMap::<_, Vec<_>>::new();
            for (index, entry) in self.entries().enumerate() {
                if let Some(target) = self.target(entry) {
                    by_table.entry(target.table.clone()).or_default().push((target, index));
                }
            }
            by_table
        });
        by_table.get(table).map_or(&[], Vec::as_slice)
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
    pub(crate) fn open_shard(&self, index: usize, host: &Host) -> Option<&'a ShardState> {
        self.details(index)?.shard_of(host).filter(|shard| shard.executed_by.is_none() || shard.lock_holder.is_some())
    }

    /// The newest entry that this host's server submitted. A server signs with its full name and its plain port, where a
    /// cluster may list a short name, a service or the port for TLS.
    pub(crate) fn last_submission(&self, host: &Host) -> Option<&'a EntryState> {
        let is_only_one_named = |initiator: &Host| {
            self.reading.hosts.iter().all(|view| view.host.id == host.id || !view.host.has_name_like(initiator))
        };
        let is_host =
            |initiator: &Host| initiator.may_be(host) || initiator.has_name_like(host) && is_only_one_named(initiator);
        let own = self.newest_by_initiator.iter().filter(|(initiator, _)| is_host(initiator));
        own.map(|(_, entry)| *entry).max_by_key(|entry| entry.name())
    }

    /// The newest readable entry for a cluster. It shows who is in that cluster now.
    pub(crate) fn newest_for_cluster(&self, cluster: &str) -> Option<&'a EntryState> {
        self.newest_by_cluster.get(cluster).copied()
    }

    /// Whether the config has this cluster, and does not list `host` in it.
    pub(crate) fn is_out_of_config(&self, host: &Host, cluster: &str) -> bool {
        self.options.is_out_of_config(host, cluster)
    }

    /// Whether the config, or else the newest entry for `cluster`, no longer lists `host` in it.
    pub(crate) fn has_left(&self, host: &Host, cluster: &str) -> bool {
        let is_unlisted = self.newest_for_cluster(cluster).is_some_and(|newest| newest.host(&host.id).is_none());
        !cluster.is_empty() && (is_unlisted || self.is_out_of_config(host, cluster))
    }

    /// Whether the entry has long had only one of `active` and `finished`.
    pub(crate) fn is_half_deleted(&self, entry: &EntryState) -> bool {
        entry.has_active != entry.has_finished
            && entry.fault.is_none()
            && self.is_long_ago(entry.submission.created_at())
    }

    /// Why znodes of the log itself cannot be read.
    pub(crate) fn gaps(&self) -> BTreeSet<String> {
        let mut gaps: BTreeSet<_> = self.reading.gaps.iter().cloned().collect();
        gaps.extend(self.entries().filter_map(EntryState::gap).map(String::from));
        gaps.extend(self.reading.details.values().filter_map(|details| details.gap.clone()));
        gaps.extend(self.reading.hosts.iter().filter_map(|view| view.presence.gap.clone()));
        gaps
    }

    /// A failure that holds nothing up is a warning while it is recent.
    pub(crate) fn severity_by_age(&self, time: Timestamp) -> Severity {
        if self.age(time) <= self.options.recent_failures { Severity::Warning } else { Severity::Info }
    }
}

/// Whether this host's mark says that its server could not read the entry. A syntax error counts only where another server
/// could, since otherwise it is a typo.
pub(crate) fn has_refused_to_read(entry: &EntryState, host: &HostProgress) -> bool {
    match host.failure().map(|mark| mark.outcome.code) {
        Some(codes::CANNOT_PARSE_INPUT_ASSERTION_FAILED) => !host.is_listed || entry.submission.fault.is_some(),
        Some(codes::UNKNOWN_FORMAT_VERSION) => true,
        Some(codes::SYNTAX_ERROR) => entry.has_succeeded_anywhere(),
        _ => false,
    }
}

/// Whether `host` has marked the entry under its own full name, as a server does that cannot read the list of hosts.
pub(crate) fn has_answered_under_other_name(entry: &EntryState, host: &Host) -> bool {
    let unlisted = &entry.hosts[entry.submission.hosts().len().min(entry.hosts.len())..];
    if unlisted.iter().any(|other| other.host.may_be(host)) {
        return true;
    }
    // A full name need not be like the listed one. Then it must be that every silent host on that port has such a mark.
    let refusals = unlisted.iter().filter(|other| other.host.port == host.port && other.failure().is_some()).count();
    refusals > 0
        && refusals >= entry.hosts.iter().filter(|other| other.is_waiting() && other.host.port == host.port).count()
}
