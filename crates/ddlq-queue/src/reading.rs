//! One look at the whole queue, host by host. It is not atomic. Times are milliseconds since 1970.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ddlq_store::{Expect, Stat, StoreError};

use crate::{EntryState, Host, Queue, Result, ShardState, Status, Submission};

/// The queue, the registry, and the details of the entries that hosts are at.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reading {
    /// When it was taken.
    pub now: i64,
    /// Oldest first, with their marks.
    pub entries: Vec<Arc<EntryState>>,
    /// By name: every host that an entry lists, and those of [`Queue::with_hosts_of`] that the registry knows.
    pub hosts: Vec<HostView>,
    /// Whether it is of a store that does not change, so that nothing can be confirmed.
    pub is_snapshot: bool,
    pub(crate) queue_path: String,
    pub(crate) root: Stat,
    pub(crate) strays: Vec<String>,
    pub(crate) shards: Vec<ShardState>,
    /// How often hosts have left an entry's `active` without finishing, by index.
    pub(crate) restarts: HashMap<usize, usize>,
    /// Other queues in the store, with their newest entries. Looked for only if a host has never answered here.
    pub(crate) other_queues: Vec<(String, Arc<Submission>)>,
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
    /// The oldest entry that it is running, and since when.
    pub running: Option<(usize, i64)>,
    /// How many of its marks hold an error.
    pub failed: usize,
    /// The newest entry that it has finished, and when it last finished any.
    pub last_finished: Option<(usize, i64)>,
    pub(crate) registered_at: Option<i64>,
    /// When its worker last announced itself, which sets its registration's mtime.
    pub(crate) online_since: Option<i64>,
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
            registered_at: None,
            online_since: None,
        }
    }

    /// The first unfinished entry after the last one that it finished.
    pub(crate) fn next(&self) -> Option<usize> {
        self.waiting.iter().copied().find(|&at| self.last_finished.is_none_or(|(last, _)| at > last))
    }

    pub(crate) fn has_ever_answered(&self) -> bool {
        self.running.is_some() || self.last_finished.is_some()
    }
}

impl Queue {
    /// Takes a reading.
    pub async fn read_all(&self) -> Result<Reading> {
        let (names, strays) = self.children().await?;
        let entries = self.entries(names).await?;
        let mut hosts = views(&entries);
        self.read_registry(&mut hosts).await?;
        let running: Vec<_> = hosts
            .iter()
            .filter_map(|view| Some(self.paths.under(entries[view.running?.0].name(), &["active", &view.host.id])))
            .collect();
        let (markers, now) = (self.reader.get_many(&running, Expect::MaybeMissing).await?, self.now());
        for ((_, since), marker) in hosts.iter_mut().filter_map(|view| view.running.as_mut()).zip(markers) {
            // A marker that has just gone means that the host is moving.
            *since = marker.map_or(now, |marker| marker.stat.ctime);
        }
        let heads: BTreeSet<_> =
            hosts.iter().flat_map(|view| [view.next(), view.running.map(|(at, _)| at)]).flatten().collect();
        let head_names: Vec<_> = heads.iter().map(|&at| entries[at].name().to_owned()).collect();
        let directories: Vec<_> = head_names.iter().map(|name| self.paths.under(name, &["active"])).collect();
        let directories = self.reader.get_many(&directories, Expect::MaybeMissing).await?;
        let restarts = heads
            .iter()
            .zip(directories)
            .filter_map(|(&at, node)| Some((at, entries[at].restarts(node.ok()?.stat.cversion))));
        let has_silent_host = hosts.iter().any(|view| !view.waiting.is_empty() && !view.has_ever_answered());
        Ok(Reading {
            now,
            is_snapshot: self.store().frozen_at().is_some(),
            queue_path: self.paths.queue().into(),
            root: self.reader.get(self.paths.queue()).await?.unwrap_or_default().stat,
            shards: self.shards(&head_names).await?,
            restarts: restarts.collect(),
            other_queues: if has_silent_host { self.newest_entries_elsewhere().await? } else { Vec::new() },
            strays,
            entries,
            hosts,
        })
    }

    async fn read_registry(&self, hosts: &mut Vec<HostView>) -> Result<()> {
        let registered = match self.reader.list(self.paths.replicas()).await {
            Ok(listing) => listing.unwrap_or_default(),
            Err(error) if error.is_connection_fault() => return Err(error.into()),
            // With no registration read, `online` is unknown for every host.
            Err(_) => Vec::new(),
        };
        let listed: HashSet<_> = hosts.iter().map(|view| view.host.id.clone()).collect();
        let ours: Vec<_> =
            registered.into_iter().filter(|id| listed.contains(id) || self.configured_hosts.contains(id)).collect();
        let not_yet_listed = ours.iter().filter(|id| !listed.contains(*id));
        hosts.extend(not_yet_listed.map(|id| HostView::new(Arc::new(Host::from_id(id)))));
        hosts.sort_by(|a, b| a.host.cmp(&b.host));

        let paths: Vec<_> = ours.iter().map(|id| self.paths.registration(id)).collect();
        let nodes = self.reader.get_many(&paths, Expect::Present).await?;
        // The marker is a registration's only child.
        let is_in_use = nodes.iter().flatten().any(|node| node.stat.num_children > 0);
        let in_use_since = nodes.iter().flatten().map(|node| node.stat.ctime).min();
        let registrations: HashMap<_, _> = ours.iter().zip(nodes).collect();
        for view in hosts {
            let stat = match registrations.get(&view.host.id) {
                Some(Ok(node)) => Some(node.stat),
                Some(Err(StoreError::NoNode(_))) | None => None,
                Some(Err(_)) => continue,
            };
            let has_never_announced =
                stat.is_none_or(|stat| stat.num_children == 0 && stat.cversion == 0 && stat.mtime == stat.ctime);
            let works_without = has_never_announced && view.last_finished.map(|(_, time)| time) > in_use_since;
            view.online = (is_in_use && !works_without).then(|| stat.is_some_and(|stat| stat.num_children > 0));
            view.registered_at = stat.map(|stat| stat.ctime);
            view.online_since = stat.filter(|stat| stat.num_children > 0).map(|stat| stat.mtime);
        }
        Ok(())
    }

    async fn newest_entries_elsewhere(&self) -> Result<Vec<(String, Arc<Submission>)>> {
        let mut found = Vec::new();
        for path in self.other_queues().await? {
            let other = self.uncached().with_paths(ddlq_protocol::QueuePaths::new(&path, self.paths.replicas()));
            let newest: Vec<_> = other.entry_names().await.unwrap_or_default().pop().into_iter().collect();
            found.extend(other.submissions(&newest).await?.pop().map(|entry| (path, entry.submission)));
        }
        Ok(found)
    }
}

fn views(entries: &[Arc<EntryState>]) -> Vec<HostView> {
    let mut views = HashMap::<&str, HostView>::new();
    for (at, entry) in entries.iter().enumerate() {
        for progress in entry.hosts.iter().filter(|progress| progress.is_listed) {
            let view = views.entry(&progress.host.id).or_insert_with(|| HostView::new(Arc::clone(&progress.host)));
            view.waiting.extend(progress.is_waiting().then_some(at));
            view.failed += usize::from(progress.failure().is_some());
            if progress.status() == Status::Active {
                view.running.get_or_insert((at, 0));
            }
            // A skip is the operator's doing, and says nothing of the host.
            if let Some(mark) = progress.mark().filter(|mark| !mark.outcome.is_skip()) {
                view.last_finished = Some((at, view.last_finished.map_or(mark.time, |(_, time)| time.max(mark.time))));
            }
        }
    }
    views.into_values().collect()
}
