//! What each host has done with an entry.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ddlq_protocol::{Outcome, Timestamp, codes, mask};
use ddlq_store::{Cleaning, Node, Stat, StoreError};

use super::host::Host;
use super::submission::Submission;
use crate::secrets::Secrets;

/// Where a host stands with an entry, in ClickHouse's terms and order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Not started.
    Inactive,
    /// Running.
    Active,
    /// Done, well or badly.
    Finished,
    /// The entry is being deleted.
    Removing,
    /// The znodes cannot be read.
    Unknown,
}

impl Status {
    /// The names, in order.
    pub const NAMES: [&str; 5] = ["Inactive", "Active", "Finished", "Removing", "Unknown"];

    /// The name that ClickHouse prints.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// A finished mark: the node in which a host says how the statement ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// When it was written, in milliseconds since 1970.
    pub time: i64,
    /// What it says. One that cannot be read says 1002, `UNKNOWN_EXCEPTION`, and why.
    pub outcome: Outcome,
    /// Whether it cannot be read, so that no one knows how the statement ended.
    pub is_unreadable: bool,
}

impl Mark {
    /// `None` if the node is gone.
    pub(super) fn new(node: Result<Node, StoreError>, secrets: Secrets) -> Option<Self> {
        let unreadable = |time, why: String| Self {
            time,
            outcome: Outcome::failure(codes::UNKNOWN_EXCEPTION, why),
            is_unreadable: true,
        };
        let node = match node {
            Ok(node) => node,
            Err(StoreError::NoNode(_)) => return None,
            Err(error) => return Some(unreadable(0, format!("unreadable finished mark: {error}"))),
        };
        Some(match Outcome::parse(&node.data) {
            Ok(Outcome { code, message }) => {
                Self::at(node.stat.created_at(), Outcome { code, message: secrets.text(&message, mask::message) })
            }
            Err(error) => unreadable(node.stat.ctime, error.to_string()),
        })
    }

    pub(crate) fn at(time: Timestamp, outcome: Outcome) -> Self {
        Self { time: time.as_millis(), outcome, is_unreadable: false }
    }

    /// When it was written.
    pub fn written_at(&self) -> Timestamp {
        Timestamp::from_millis(self.time)
    }
}

/// What one host has done with one entry.
#[derive(Debug)]
pub struct HostProgress {
    /// The host.
    pub host: Arc<Host>,
    /// False for a host that left a node though the entry does not list it.
    pub is_listed: bool,
    status: Status,
    /// Whether the entry has been cleaned, so that the host will never get further with it.
    pub(super) is_cleaned: bool,
    /// Unset until it is read; `None` if it was gone by then.
    pub(super) mark: OnceLock<Option<Mark>>,
}

impl HostProgress {
    fn new(host: Arc<Host>, is_listed: bool, status: Status) -> Self {
        Self { host, is_listed, status, is_cleaned: false, mark: OnceLock::new() }
    }

    /// Its status. `Finished` becomes `Removing` if the mark is gone when it is loaded.
    pub fn status(&self) -> Status {
        if matches!(self.mark.get(), Some(None)) { Status::Removing } else { self.status }
    }

    /// Its finished mark, once [`Queue::load_marks`](crate::Queue::load_marks) has read it.
    pub fn mark(&self) -> Option<&Mark> {
        self.mark.get()?.as_ref()
    }

    /// Whether it has a mark that has yet to be loaded.
    pub fn has_unread_mark(&self) -> bool {
        self.status == Status::Finished && self.mark.get().is_none()
    }

    /// Its mark, if that is loaded and holds an error.
    pub fn failure(&self) -> Option<&Mark> {
        self.mark().filter(|mark| mark.outcome.code != 0)
    }

    /// Whether its mark is loaded and holds no error.
    pub fn has_succeeded(&self) -> bool {
        self.mark().is_some_and(|mark| mark.outcome.code == 0)
    }

    /// Whether it has yet to finish an entry that is meant for it. In a history, no one waits for one that has been cleaned.
    pub fn is_waiting(&self) -> bool {
        self.is_listed && !self.is_cleaned && matches!(self.status, Status::Inactive | Status::Active)
    }
}

/// The stats of an entry's two directories.
#[derive(Clone, Copy, Debug)]
pub(super) struct DirectoryStats {
    pub(super) active: Stat,
    pub(super) finished: Stat,
}

/// What the listings of an entry's `active` and `finished` showed.
#[derive(Debug, Default)]
pub(super) struct Listings {
    /// `None` if the directory is missing.
    pub(super) active: Option<Vec<String>>,
    pub(super) finished: Option<Vec<String>>,
    pub(super) is_being_removed: bool,
    pub(super) fault: Option<String>,
    pub(super) stats: Option<DirectoryStats>,
    pub(super) cleaning: Option<Cleaning>,
}

/// An entry and where each host stands with it.
#[derive(Debug)]
#[non_exhaustive]
pub struct EntryState {
    /// What was queued.
    pub submission: Arc<Submission>,
    /// The listed hosts in order, then others that left a node.
    pub hosts: Vec<HostProgress>,
    /// Whether its `active` directory exists.
    pub has_active: bool,
    /// Whether its `finished` directory exists.
    pub has_finished: bool,
    /// Whether it is gone, or has `finished` without `active`.
    pub is_being_removed: bool,
    /// Why its directories cannot be read.
    pub fault: Option<String>,
    /// Set if it is from a history, and has since been deleted.
    pub cleaning: Option<Cleaning>,
    /// From just before the directories were listed.
    pub(super) stats: Option<DirectoryStats>,
}

impl EntryState {
    pub(super) fn new(submission: Arc<Submission>, listings: Listings) -> Self {
        let Listings { active, finished, is_being_removed, fault, stats, cleaning } = listings;
        let status_without_node = if fault.is_some() {
            Status::Unknown
        } else if is_being_removed {
            Status::Removing
        } else {
            Status::Inactive
        };
        let listed = submission.hosts().iter();
        let mut hosts: Vec<_> =
            listed.map(|host| HostProgress::new(Arc::clone(host), true, status_without_node)).collect();
        let mut unlisted = BTreeMap::new();
        // A host is in both directories for a moment as it finishes. Then it counts as finished.
        for (ids, status) in [(&active, Status::Active), (&finished, Status::Finished)] {
            for id in ids.iter().flatten() {
                if let Some(position) = submission.hosts.position(id) {
                    hosts[position].status = status;
                } else {
                    unlisted.insert(id, status);
                }
            }
        }
        for (id, status) in unlisted {
            hosts.push(HostProgress::new(Arc::new(Host::from_id(id)), false, status));
        }
        for host in &mut hosts {
            host.is_cleaned = cleaning.is_some();
        }
        Self {
            submission,
            hosts,
            cleaning,
            has_active: active.is_some(),
            has_finished: finished.is_some(),
            is_being_removed,
            fault,
            stats,
        }
    }

    /// An entry of a Replicated database's log. Each of its hosts has this status, and this mark if it has finished.
    pub(crate) fn of_database(submission: Submission, replicas: Vec<(Status, Option<Mark>)>) -> Self {
        let mut hosts = Vec::new();
        for (host, (status, mark)) in submission.hosts().iter().zip(replicas) {
            let mark = mark.map_or_else(OnceLock::new, |mark| OnceLock::from(Some(mark)));
            hosts.push(HostProgress { mark, ..HostProgress::new(Arc::clone(host), true, status) });
        }
        Self { hosts, has_active: true, has_finished: true, ..Self::unread(Arc::new(submission)) }
    }

    /// The entry with no hosts, for filtering on what was queued before progress is read.
    pub fn unread(submission: Arc<Submission>) -> Self {
        Self {
            submission,
            hosts: Vec::new(),
            has_active: false,
            has_finished: false,
            is_being_removed: false,
            fault: None,
            cleaning: None,
            stats: None,
        }
    }

    /// The entry's name.
    pub fn name(&self) -> &str {
        &self.submission.name
    }

    /// The progress of the host with this escaped id.
    pub fn host(&self, id: &str) -> Option<&HostProgress> {
        let listed = self.submission.hosts.position(id).and_then(|position| self.hosts.get(position));
        listed.or_else(|| self.hosts.iter().skip(self.submission.hosts().len()).find(|other| other.host.id == id))
    }

    /// The status of the host with this escaped id, unless the entry has nothing to do with it.
    pub fn status_of(&self, id: &str) -> Option<Status> {
        self.host(id).map(HostProgress::status)
    }

    /// Whether its own node cannot be read at all, as when access is refused.
    pub fn is_hidden(&self) -> bool {
        self.submission.is_hidden
    }

    /// Why it is not known how it stands on every host, if that is so.
    pub(crate) fn gap(&self) -> Option<&str> {
        let unreadable_mark = || self.hosts.iter().filter_map(HostProgress::mark).find(|mark| mark.is_unreadable);
        let own_fault = self.submission.fault.as_ref().filter(|_| self.submission.is_hidden);
        own_fault.or(self.fault.as_ref()).or_else(|| Some(&unreadable_mark()?.outcome.message)).map(String::as_str)
    }

    /// Counts the host with this id as running it, whatever its mark says.
    pub(crate) fn set_running(&mut self, id: &str) {
        if let Some(position) = self.submission.hosts.position(id) {
            self.hosts[position] = HostProgress::new(Arc::clone(&self.hosts[position].host), true, Status::Active);
        }
    }

    /// Whether any host's mark holds an error.
    pub(crate) fn has_failure(&self) -> bool {
        self.hosts.iter().any(|host| host.failure().is_some())
    }

    /// Whether any host's mark is loaded and holds no error.
    pub(crate) fn has_succeeded_anywhere(&self) -> bool {
        self.hosts.iter().any(HostProgress::has_succeeded)
    }

    /// How often a host has left `active` without finishing, given that directory's `cversion`.
    pub fn restarts(&self, active_cversion: i32) -> usize {
        // Entering the directory and leaving it each raise its `cversion` by one.
        let changes_by = |host: &HostProgress| match host.status {
            Status::Finished => 2,
            Status::Active => 1,
            _ => 0,
        };
        let explained: usize = self.hosts.iter().map(changes_by).sum();
        usize::try_from(active_cversion).unwrap_or(0).saturating_sub(explained) / 2
    }

    /// Whether every listed host has its own mark. An entry that lists none does not say who needs it, and so never is.
    pub fn is_finished_everywhere(&self) -> bool {
        !self.submission.hosts().is_empty()
            && self.hosts.iter().all(|host| !host.is_listed || host.status() == Status::Finished)
    }

    /// The timeout that its initiator met, if by `now`, in milliseconds since 1970, it has outlasted its deadline. Its
    /// marks must be loaded.
    pub fn timeout(&self, now: i64) -> Option<Mark> {
        let task_timeout = self.submission.task_timeout()?;
        let deadline = self.submission.created_at() + task_timeout;
        let was_late = |host: &&HostProgress| match host.mark() {
            Some(mark) => host.is_listed && mark.written_at() > deadline,
            None => host.is_waiting() && Timestamp::from_millis(now) > deadline,
        };
        let late = self.hosts.iter().filter(was_late).count();
        if late == 0 {
            return None;
        }
        let message = format!(
            "Distributed DDL task {} was not finished on {late} of {} hosts within distributed_ddl_task_timeout ({} s)",
            self.name(),
            self.submission.hosts().len(),
            task_timeout.as_secs()
        );
        Some(Mark::at(deadline, Outcome::failure(codes::TIMEOUT_EXCEEDED, message)))
    }
}
