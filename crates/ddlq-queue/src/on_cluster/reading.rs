//! One look at the whole queue, host by host. It is not atomic.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{QueuePaths, Timestamp};
use ddlq_store::Expect;

use crate::{EntryState, Host, Queue, Registration, Result, ShardState, Status, Submission};

/// The queue, the registry, and the details of the entries that hosts are at.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reading {
    /// When it was taken, in milliseconds since 1970.
    pub now: i64,
    /// Oldest first, with their marks.
    pub entries: Vec<Arc<EntryState>>,
    /// By name: every host that an entry lists, and those of [`Queue::with_hosts_of`] that the registry knows.
    pub hosts: Vec<HostView>,
    /// Whether it is of a store that does not change, so that nothing can be confirmed.
    pub is_snapshot: bool,
    pub(crate) paths: QueuePaths,
    pub(crate) queue_created_at: Timestamp,
    /// The queue's children that are not entries.
    pub(crate) strays: Vec<String>,
    /// The shards of the entries that hosts are at.
    pub(crate) shards: Vec<ShardState>,
    /// For the entries that hosts are at, by index, how often a host has left `active` without finishing.
    pub(crate) restarts: HashMap<usize, usize>,
    /// Looked for only if a host has never answered here.
    pub(crate) other_queues: Vec<OtherQueue>,
}

impl Reading {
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
}

/// Another queue in the same store.
#[derive(Debug)]
pub(crate) struct OtherQueue {
    pub(crate) path: String,
    pub(crate) newest: Arc<Submission>,
}

/// The oldest entry that a host is running.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RunningEntry {
    /// Its index in [`Reading::entries`].
    pub index: usize,
    /// When the host started it.
    pub since: Timestamp,
}

/// How far a host has got.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LastFinish {
    /// The index in [`Reading::entries`] of the newest entry that it has finished.
    pub index: usize,
    /// When it last finished any entry.
    pub time: Timestamp,
}

/// One host's way through the queue. Indexes are into [`Reading::entries`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HostView {
    /// The host.
    pub host: Arc<Host>,
    /// Whether it has a live marker in the registry. `None` if that cannot be read, if no host has one, or if this one
    /// works without registering, as servers from before late 2024 do.
    pub online: Option<bool>,
    /// The entries that it has not finished, a running one included, oldest first.
    pub waiting: Vec<usize>,
    /// [`running_entry`](Self::running_entry) as an index and milliseconds since 1970.
    pub running: Option<(usize, i64)>,
    /// How many of its marks hold an error.
    pub failed: usize,
    /// [`last_finish`](Self::last_finish) as an index and milliseconds since 1970.
    pub last_finished: Option<(usize, i64)>,
    pub(crate) registration: Registration,
}

impl HostView {
    fn new(host: Arc<Host>) -> Self {
        Self {
            host,
            online: None,
            waiting: Vec::new(),
            running: None,
            failed: 0,
            last_finished: None,
            registration: Registration::Absent,
        }
    }

    /// The oldest entry that it is running, if any.
    pub fn running_entry(&self) -> Option<RunningEntry> {
        self.running.map(|(index, since)| RunningEntry { index, since: Timestamp::from_millis(since) })
    }

    /// How far it has got, if it has finished any entry. A skip does not count.
    pub fn last_finish(&self) -> Option<LastFinish> {
        self.last_finished.map(|(index, time)| LastFinish { index, time: Timestamp::from_millis(time) })
    }

    /// The first unfinished entry after the last one that it finished.
    pub(crate) fn next_entry(&self) -> Option<usize> {
        self.waiting.iter().copied().find(|&index| self.last_finish().is_none_or(|last| index > last.index))
    }

    pub(crate) fn has_ever_answered(&self) -> bool {
        self.running.is_some() || self.last_finished.is_some()
    }

    /// For [`online`](Self::online), where some host has a marker. The registry has been in use since `in_use_since`.
    fn is_online(&self, in_use_since: Option<Timestamp>) -> Option<bool> {
        let has_worked_since = self.last_finish().map(|last| last.time) > in_use_since;
        let works_without_registering = has_worked_since && !self.registration.has_announced();
        if self.registration.is_online() {
            Some(true)
        } else if self.registration.is_offline() && !works_without_registering {
            Some(false)
        } else {
            None
        }
    }
}

impl Queue {
    /// Takes a reading.
    pub async fn read_all(&self) -> Result<Reading> {
        let children = self.children().await?;
        let entries = self.entries(children.entries).await?;
        let mut hosts = views(&entries);
        self.add_registry(&mut hosts).await?;
        let now = self.add_start_times(&entries, &mut hosts).await?;

        let mut current = BTreeSet::new();
        for view in &hosts {
            current.extend(view.next_entry());
            current.extend(view.running_entry().map(|running| running.index));
        }
        let current_names: Vec<_> = current.iter().map(|&index| entries[index].name().to_owned()).collect();
        let has_silent_host = hosts.iter().any(|view| !view.waiting.is_empty() && !view.has_ever_answered());
        Ok(Reading {
            now: now.as_millis(),
            is_snapshot: self.store().frozen_at().is_some(),
            paths: self.paths.clone(),
            restarts: self.count_restarts(&entries, &current).await?,
            queue_created_at: self.reader().get(self.paths.queue()).await?.unwrap_or_default().stat.created_at(),
            shards: self.shards(&current_names).await?,
            other_queues: if has_silent_host { self.newest_entries_elsewhere().await? } else { Vec::new() },
            strays: children.strays,
            entries,
            hosts,
        })
    }

    /// Adds the configured hosts that only the registry knows, and says of each host whether it is online.
    async fn add_registry(&self, hosts: &mut Vec<HostView>) -> Result<()> {
        let mut ids = match self.registered_ids().await {
            Ok(ids) => ids,
            Err(error) if error.is_connection_fault() => return Err(error.into()),
            // With no registration read, `online` is unknown for every host.
            Err(_) => Vec::new(),
        };
        let listed: HashSet<_> = hosts.iter().map(|view| view.host.id.clone()).collect();
        ids.retain(|id| listed.contains(id) || self.configured_hosts.contains(id));
        let not_yet_listed = ids.iter().filter(|id| !listed.contains(*id));
        hosts.extend(not_yet_listed.map(|id| HostView::new(Arc::new(Host::from_id(id)))));
        hosts.sort_by(|a, b| a.host.cmp(&b.host));

        let registrations = self.registrations(&ids, Expect::Present).await?;
        let is_in_use = registrations.iter().any(Registration::is_online);
        let in_use_since = registrations.iter().filter_map(Registration::created_at).min();
        let mut by_id: HashMap<_, _> = ids.into_iter().zip(registrations).collect();
        for view in hosts {
            view.registration = by_id.remove(&view.host.id).unwrap_or(Registration::Absent);
            if is_in_use {
                view.online = view.is_online(in_use_since);
            }
        }
        Ok(())
    }

    /// Reads since when the hosts have been running their entries. Returns the time just after that.
    async fn add_start_times(&self, entries: &[Arc<EntryState>], hosts: &mut [HostView]) -> Result<Timestamp> {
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

    async fn count_restarts(
        &self,
        entries: &[Arc<EntryState>],
        indexes: &BTreeSet<usize>,
    ) -> Result<HashMap<usize, usize>> {
        let paths: Vec<_> = indexes.iter().map(|&index| self.paths.of(entries[index].name()).active()).collect();
        let directories = self.reader().get_many(&paths, Expect::MaybeMissing).await?;
        let mut restarts = HashMap::new();
        for (&index, directory) in indexes.iter().zip(directories) {
            if let Ok(directory) = directory {
                restarts.insert(index, entries[index].restarts(directory.stat.cversion));
            }
        }
        Ok(restarts)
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

fn views(entries: &[Arc<EntryState>]) -> Vec<HostView> {
    let mut views = HashMap::<&str, HostView>::new();
    for (index, entry) in entries.iter().enumerate() {
        for progress in entry.hosts.iter().filter(|progress| progress.is_listed) {
            let view = views.entry(&progress.host.id).or_insert_with(|| HostView::new(Arc::clone(&progress.host)));
            if progress.is_waiting() {
                view.waiting.push(index);
            }
            if progress.failure().is_some() {
                view.failed += 1;
            }
            if progress.status() == Status::Active && view.running.is_none() {
                // `add_start_times` reads the time.
                view.running = Some((index, 0));
            }
            // A skip is the operator's doing, and says nothing of the host.
            if let Some(mark) = progress.mark().filter(|mark| !mark.outcome.is_skip()) {
                let latest = view.last_finish().map_or(mark.written_at(), |last| last.time.max(mark.written_at()));
                view.last_finished = Some((index, latest.as_millis()));
            }
        }
    }
    views.into_values().collect()
}
