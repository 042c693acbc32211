//! One look at the whole queue, host by host. It is not atomic.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{QueuePaths, Timestamp, path};
use ddlq_store::Expect;

use super::details::Details;
use super::host_view::views;
use super::records::Records;
use super::registry::Presence;
use crate::replicated_databases::reading::DatabaseLog;
use crate::surroundings::Surroundings;
use crate::{Effect, EntryState, Host, HostProgress, HostView, Queue, Result, Submission};

/// The queue, the registry, and the details of the entries that hosts are at or have failed. A Replicated database's log
/// reads the same way, with its replicas as the hosts.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reading {
    /// When it was taken, in milliseconds since 1970.
    pub now: i64,
    /// Oldest first, with their marks. Of a database's log, only the last few and those that a replica owes.
    pub entries: Vec<Arc<EntryState>>,
    /// By name: every host that an entry lists, and those of [`Queue::with_hosts_of`] that the registry knows.
    pub hosts: Vec<HostView>,
    /// Whether it is of a store that does not change, so that nothing can be confirmed.
    pub is_snapshot: bool,
    pub(crate) paths: QueuePaths,
    pub(crate) queue_created_at: Timestamp,
    /// The queue's children that are not entries.
    pub(crate) strays: Vec<String>,
    /// By the entry's index.
    pub(crate) details: HashMap<usize, Details>,
    pub(crate) records: Records,
    /// Why znodes other than those under an entry are missing from it.
    pub(crate) gaps: Vec<String>,
    /// Looked for only if a host has never answered here.
    pub(crate) other_queues: Vec<OtherQueue>,
    /// Set if it is of a database's log.
    pub(crate) database: Option<DatabaseLog>,
    /// Empty unless it comes from a diagnosis.
    pub(crate) surroundings: Surroundings,
}

impl Reading {
    /// The path of the queue, or of the database's log.
    pub fn path(&self) -> &str {
        self.paths.queue()
    }

    /// When it was taken.
    pub fn taken_at(&self) -> Timestamp {
        Timestamp::from_millis(self.now)
    }

    /// The oldest entry that one of its hosts has not finished.
    pub fn head_of(&self, view: &HostView) -> Option<&Submission> {
        Some(&self.entries.get(*view.waiting.first()?)?.submission)
    }

    /// How long ago that entry was queued.
    pub fn head_age(&self, view: &HostView) -> Option<Duration> {
        Some(self.taken_at() - self.head_of(view)?.created_at())
    }

    /// What the entry at `index` has done on one of its hosts.
    pub fn effect<'a>(&'a self, index: usize, host: &'a HostProgress) -> Effect<'a> {
        Effect::of(&self.entries[index], host, self.details.get(&index))
    }

    /// If it is of a Replicated database's log, that database's name, or its root where that is not known.
    pub fn database_name(&self) -> Option<&str> {
        let database = &self.database.as_ref()?.database;
        Some(database.name.as_deref().unwrap_or(&database.path))
    }

    /// After a diagnosis, the logs of the Replicated databases on its hosts.
    pub fn databases(&self) -> &[Self] {
        &self.surroundings.databases
    }

    /// After a diagnosis, what was not looked at or could not be read, though the verdict may not need it.
    pub fn notes(&self) -> &[String] {
        &self.surroundings.notes
    }

    /// Itself, then its [`databases`](Self::databases).
    pub(crate) fn logs(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.databases())
    }
}

/// How many of the newest entries that [`can_hide_trouble_behind_success`] are looked into.
const MAX_SUCCESSES_CHECKED: usize = 20;

/// A statement that adds up may have been tried twice. A long one may have been killed, which old servers mark as success.
fn can_hide_trouble_behind_success(entry: &EntryState) -> bool {
    *entry.submission.can_hide_trouble.get_or_init(|| {
        let statement = entry.submission.statement();
        statement.changes_more_when_repeated() || statement.blocking_risk().is_some()
    })
}

/// Another queue in the same store.
#[derive(Debug)]
pub(crate) struct OtherQueue {
    pub(crate) path: String,
    pub(crate) newest: Arc<Submission>,
}

impl Queue {
    /// Takes a reading.
    pub async fn read_all(&self) -> Result<Reading> {
        let children = self.children().await?;
        let mut entries = self.entries(children.entries).await?;
        // A recorder may first meet an entry while it is being cleaned. That is no trouble now.
        entries.retain(|entry| entry.cleaning.is_none() || entry.has_active && entry.has_finished);
        let mut hosts = views(&entries);
        let mut gaps = self.gaps_of_copy();
        self.add_registry(&mut hosts, &mut gaps).await?;
        let now = self.add_start_times(&entries, &mut hosts).await?;

        let mut of_interest: BTreeSet<_> = (0..entries.len()).filter(|&index| entries[index].has_failure()).collect();
        for view in &hosts {
            of_interest.extend(view.next_entry());
            of_interest.extend(view.running_entry().map(|running| running.index));
        }
        let is_doubtful = |index: &usize| can_hide_trouble_behind_success(&entries[*index]);
        of_interest.extend((0..entries.len()).rev().filter(is_doubtful).take(MAX_SUCCESSES_CHECKED));
        // The cleaner may have overtaken a host at the oldest.
        of_interest.extend((!entries.is_empty()).then_some(0));
        let details = self.details(&of_interest.iter().map(|&index| &*entries[index]).collect::<Vec<_>>()).await?;
        let has_silent_host = hosts.iter().any(|view| !view.waiting.is_empty() && !view.has_ever_answered());
        Ok(Reading {
            now: now.as_millis(),
            is_snapshot: self.store().frozen_at().is_some(),
            paths: self.paths.clone(),
            queue_created_at: self.reader().get(self.paths.queue()).await?.unwrap_or_default().stat.created_at(),
            details: of_interest.into_iter().zip(details).collect(),
            records: self.records().await?,
            other_queues: if has_silent_host { self.newest_entries_elsewhere().await? } else { Vec::new() },
            strays: children.strays,
            gaps,
            entries,
            hosts,
            ..Reading::default()
        })
    }

    /// What a snapshot lacks of the queue without saying so.
    pub(crate) fn gaps_of_copy(&self) -> Vec<String> {
        let mut paths = self.store().incomplete_paths();
        paths.retain(|path| path::is_within(path, self.paths.queue()));
        paths.sort_unstable();
        paths.iter().map(|path| format!("{} lacks children of {path}", self.store().describe())).collect()
    }

    /// Adds the configured hosts that only the registry knows, and says of each host whether it is online.
    pub(crate) async fn add_registry(&self, hosts: &mut Vec<HostView>, gaps: &mut Vec<String>) -> Result<()> {
        let mut ids = match self.registered_ids().await {
            Ok(ids) => ids,
            Err(error) if error.is_connection_fault() => return Err(error.into()),
            // With no registration read, `online` is unknown for every host.
            Err(error) => {
                gaps.push(error.to_string());
                Vec::new()
            }
        };
        let listed: HashSet<_> = hosts.iter().map(|view| view.host.id.clone()).collect();
        ids.retain(|id| listed.contains(id) || self.configured_hosts.contains(id));
        let not_yet_listed = ids.iter().filter(|id| !listed.contains(*id));
        hosts.extend(not_yet_listed.map(|id| HostView::new(Arc::new(Host::from_id(id)))));
        hosts.sort_by(|a, b| a.host.cmp(&b.host));

        let presences = self.presences(&ids).await?;
        let is_in_use = presences.iter().any(|presence| presence.has_marker == Some(true));
        let in_use_since = presences.iter().filter_map(|presence| presence.known_since).min().filter(|_| is_in_use);
        let mut by_id: HashMap<_, _> = ids.into_iter().zip(presences).collect();
        for view in hosts {
            let unregistered = || Presence { has_marker: Some(false), ..Presence::default() };
            view.set_presence(by_id.remove(&view.host.id).unwrap_or_else(unregistered), in_use_since);
        }
        Ok(())
    }

    /// Reads since when the hosts have been running their entries. Returns the time just after that.
    pub(crate) async fn add_start_times(
        &self,
        entries: &[Arc<EntryState>],
        hosts: &mut [HostView],
    ) -> Result<Timestamp> {
        let mut paths = Vec::new();
        let mut start_times = Vec::new();
        for view in hosts {
            if let Some((index, since)) = &mut view.running {
                paths.push(self.paths.of(entries[*index].name()).active_marker(&view.host.id));
                start_times.push(since);
            }
        }
        let markers = self.reader().get_many(&paths, Expect::MaybeMissing).await?;
        let now = self.ensemble().now();
        for (since, marker) in start_times.into_iter().zip(markers) {
            // A marker that has just gone means that the host is moving.
            *since = marker.map_or(now, |marker| marker.stat.created_at()).as_millis();
        }
        Ok(now)
    }

    async fn newest_entries_elsewhere(&self) -> Result<Vec<OtherQueue>> {
        let mut found = Vec::new();
        for path in self.other_queues().await? {
            let other = self.uncached().with_paths(QueuePaths::new(&path, self.paths.replicas()));
            // Someone else's queue may well be closed to us.
            let names = other.newest_entry_names(1).await.unwrap_or_default();
            if let Some(newest) = other.submissions(&names).await?.pop() {
                found.push(OtherQueue { path, newest: newest.submission });
            }
        }
        Ok(found)
    }
}
