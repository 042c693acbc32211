//! One host's way through the queue.

use std::collections::HashMap;
use std::sync::Arc;

use ddlq_protocol::Timestamp;

use super::registry::Presence;
use crate::{EntryState, Host, Status};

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
    /// Whether it has a live marker in the registry. `None` if that cannot be read, or if it may be one of the servers
    /// from before late 2024, which do not register.
    pub online: Option<bool>,
    /// The entries that it has not finished, a running one included, oldest first.
    pub waiting: Vec<usize>,
    /// [`running_entry`](Self::running_entry) as an index and milliseconds since 1970.
    pub running: Option<(usize, i64)>,
    /// How many of its marks hold an error.
    pub failed: usize,
    /// [`last_finish`](Self::last_finish) as an index and milliseconds since 1970.
    pub last_finished: Option<(usize, i64)>,
    pub(crate) presence: Presence,
}

impl HostView {
    pub(crate) fn new(host: Arc<Host>) -> Self {
        Self {
            host,
            online: None,
            waiting: Vec::new(),
            running: None,
            failed: 0,
            last_finished: None,
            presence: Presence::default(),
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

    /// Sets `presence` and `online`. The registry has been in use since `in_use_since`, if it is.
    pub(crate) fn set_presence(&mut self, presence: Presence, in_use_since: Option<Timestamp>) {
        let would_have_registered =
            in_use_since.is_some_and(|since| self.last_finish().is_none_or(|last| last.time <= since));
        let can_tell = presence.announced_at.is_some() || would_have_registered;
        self.online = presence.has_marker.filter(|_| can_tell);
        self.presence = presence;
    }
}

/// One for each host that an entry lists, in no order.
pub(crate) fn views(entries: &[Arc<EntryState>]) -> Vec<HostView> {
    let mut views = Vec::new();
    let mut position_of_id = HashMap::<&str, usize>::new();
    // Most entries share their list of hosts, so its ids are looked up once.
    let mut positions_of_list = HashMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let positions = positions_of_list.entry(Arc::as_ptr(&entry.submission.hosts)).or_insert_with(|| {
            let mut positions = Vec::new();
            for host in entry.submission.hosts() {
                let position = position_of_id.entry(&host.id).or_insert_with(|| {
                    views.push(HostView::new(Arc::clone(host)));
                    views.len() - 1
                });
                positions.push(*position);
            }
            positions
        });
        // The listed hosts come first, in the list's order.
        for (progress, &position) in entry.hosts.iter().zip(&*positions) {
            let view = &mut views[position];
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
            if let Some(mark) = progress.mark().filter(|mark| !mark.outcome.is_skip() && mark.time != 0) {
                let latest = view.last_finish().map_or(mark.written_at(), |last| last.time.max(mark.written_at()));
                view.last_finished = Some((index, latest.as_millis()));
            }
        }
    }
    views
}
