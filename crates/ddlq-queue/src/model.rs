//! Entries and what each host has done with them. Times are milliseconds since 1970.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use ddlq_protocol::{Entry, EntryError, HostId, Kind, Outcome, Statement, codes, escape, mask, settings};
use ddlq_store::{Node, Stat, StoreError};

use crate::Secrets;

/// ClickHouse's default `distributed_ddl_task_timeout`.
const DEFAULT_TIMEOUT_SECONDS: i64 = 180;

/// A host as a znode names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Host {
    /// Its decoded name.
    pub name: String,
    /// `None` if the id is malformed.
    pub port: Option<u16>,
    /// The id exactly as it stands in the znodes.
    pub id: String,
}

impl Host {
    /// Decodes an id, however malformed.
    pub fn from_id(id: &str) -> Self {
        match HostId::decode(id) {
            Ok(HostId { name, port }) => Self { name, port: Some(port), id: id.to_owned() },
            Err(_) => Self { name: escape::unescape_file_name(id), port: None, id: id.to_owned() },
        }
    }

    /// Whether a person who typed `host` means this one, in its plain or its escaped spelling.
    pub fn is(&self, host: &HostId) -> bool {
        self.port.is_some_and(|port| HostId::new(&self.name, port).is_same_as(host)) || self.id == host.to_string()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => HostId::new(&self.name, port).fmt(f),
            None => f.write_str(&self.name),
        }
    }
}

/// An entry's hosts without repeats. Entries for one cluster share one.
#[derive(Debug, Default)]
pub(crate) struct HostList {
    as_written: Vec<String>,
    hosts: Vec<Arc<Host>>,
    positions: HashMap<String, usize>,
}

impl HostList {
    /// The list for `ids`, from `recent` if it is there.
    fn intern(ids: Vec<String>, recent: &mut Vec<Arc<Self>>) -> Arc<Self> {
        if let Some(list) = recent.iter().rev().take(8).find(|list| list.as_written == ids) {
            return Arc::clone(list);
        }
        let mut list = Self::default();
        for id in &ids {
            if !list.positions.contains_key(id) {
                list.positions.insert(id.clone(), list.hosts.len());
                list.hosts.push(Arc::new(Host::from_id(id)));
            }
        }
        let list = Arc::new(Self { as_written: ids, ..list });
        recent.push(Arc::clone(&list));
        list
    }
}

/// What was queued. It never changes. Its texts are masked unless the queue shows secrets, and its `Debug`
/// output leaves them out.
#[derive(Default)]
#[non_exhaustive]
pub struct Submission {
    /// The entry's name, such as `query-0000000042`.
    pub name: String,
    /// When it was queued; 0 if the node cannot be read.
    pub create_time: i64,
    /// The transaction that queued it. Unlike the name, it is not used again after a reset of the queue.
    pub czxid: i64,
    /// Its format, if that much can be read.
    pub version: Option<u64>,
    /// The statement.
    pub query: String,
    /// The name in its ON CLUSTER clause, or empty.
    pub cluster: String,
    /// The statement's family.
    pub kind: Option<Kind>,
    /// The server that queued it, as that server names itself.
    pub initiator: Option<Host>,
    /// In the entry's order.
    pub settings: Vec<(String, String)>,
    /// Who submitted it. Empty before format 8, and unless the server is set to record it.
    pub user: String,
    /// Empty before format 5.
    pub initial_query_id: String,
    /// Why it cannot be read in full.
    pub fault: Option<String>,
    /// Whether the fault is only that the format is newer than ddlq.
    pub is_newer_format: bool,
    pub(crate) hosts: Arc<HostList>,
    pub(crate) has_directories: bool,
}

impl fmt::Debug for Submission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission")
            .field("name", &self.name)
            .field("create_time", &self.create_time)
            .field("czxid", &self.czxid)
            .field("version", &self.version)
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

impl Submission {
    pub(crate) fn new(
        name: &str,
        node: Result<Node, StoreError>,
        secrets: Secrets,
        recent_hosts: &mut Vec<Arc<HostList>>,
    ) -> Self {
        let node = match node {
            Ok(node) => node,
            Err(error) => return Self { name: name.into(), fault: Some(error.to_string()), ..Self::default() },
        };
        let (entry, fault) = Entry::salvage(&node.data);
        let query = entry.query_text();
        let statement = Statement::new(&query);
        let settings_line = String::from_utf8_lossy(entry.settings.as_deref().unwrap_or_default());
        let setting = |(name, value): (String, String)| {
            let value = secrets.setting(&name, &value);
            (name, value)
        };
        Self {
            name: name.into(),
            create_time: node.stat.ctime,
            czxid: node.stat.czxid,
            version: Some(entry.version).filter(|&version| version != 0),
            query: secrets.text(&query, mask::statement),
            cluster: statement.cluster().unwrap_or_default().into(),
            kind: statement.kind(),
            initiator: (!entry.initiator.is_empty()).then(|| Host::from_id(&entry.initiator)),
            settings: settings::parse_as_shown(&settings_line).into_iter().flatten().map(setting).collect(),
            user: entry.initiator_user.clone(),
            initial_query_id: String::from_utf8_lossy(&entry.initial_query_id).into(),
            is_newer_format: matches!(fault, Some(EntryError::UnknownVersion(version)) if version > Entry::MAX_VERSION),
            fault: fault.map(|fault| fault.to_string()),
            has_directories: node.stat.num_children >= 2,
            hosts: HostList::intern(entry.hosts, recent_hosts),
        }
    }

    /// Whether both were read from one entry. Names return after a reset of the queue, and transaction ids too after
    /// a rebuild of the ensemble.
    pub fn is_same_entry(&self, other: &Self) -> bool {
        self.name == other.name && self.czxid == other.czxid && self.create_time == other.create_time
    }

    /// The hosts that it is meant for, without repeats.
    pub fn hosts(&self) -> &[Arc<Host>] {
        &self.hosts.hosts
    }

    /// The value of one of its settings.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// When its initiator stops waiting, unless it does not wait at all or waits for ever.
    pub fn deadline(&self) -> Option<i64> {
        let own = self.setting("distributed_ddl_task_timeout").and_then(|value| value.parse().ok());
        let seconds: i64 = own.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        (seconds > 0).then(|| self.create_time.saturating_add(seconds.saturating_mul(1000)))
    }

    /// The statement on one line, cut to at most `width` characters.
    pub fn summary(&self, width: usize) -> String {
        shorten(&self.query, width)
    }

    /// Roughly the bytes of text in it.
    pub fn text_size(&self) -> usize {
        self.query.len() + self.settings.iter().map(|(name, value)| name.len() + value.len() + 48).sum::<usize>()
    }
}

/// `text` on one line, cut to at most `width` characters.
pub(crate) fn shorten(text: &str, width: usize) -> String {
    let line = text.split_whitespace().take(width).collect::<Vec<_>>().join(" ");
    if line.chars().count() <= width {
        line
    } else {
        line.chars().take(width.saturating_sub(1)).chain(['…']).collect()
    }
}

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

/// A finished mark.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// When it was written.
    pub time: i64,
    /// What it says. One that cannot be read says 1002, `UNKNOWN_EXCEPTION`, and why.
    pub outcome: Outcome,
}

impl Mark {
    pub(crate) fn new(node: Result<Node, StoreError>, secrets: Secrets) -> Option<Self> {
        let unreadable = |why: String| Outcome::failure(codes::UNKNOWN_EXCEPTION, why);
        let (time, outcome) = match node {
            Err(StoreError::NoNode(_)) => return None,
            Err(error) => (0, unreadable(format!("unreadable finished mark: {error}"))),
            Ok(node) => match Outcome::parse(&node.data) {
                Ok(Outcome { code, message }) => {
                    (node.stat.ctime, Outcome { code, message: secrets.text(&message, mask::message) })
                }
                Err(error) => (node.stat.ctime, unreadable(error.to_string())),
            },
        };
        Some(Self { time, outcome })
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
    /// Unset until it is read; `None` if it was gone by then.
    pub(crate) mark: OnceLock<Option<Mark>>,
}

impl HostProgress {
    /// Its status. `Finished` becomes `Removing` if the mark is gone when it is loaded.
    pub fn status(&self) -> Status {
        if matches!(self.mark.get(), Some(None)) { Status::Removing } else { self.status }
    }

    /// Its finished mark, once [`Queue::load_marks`](crate::Queue::load_marks) has read it.
    pub fn mark(&self) -> Option<&Mark> {
        self.mark.get()?.as_ref()
    }

    /// Its mark, if that is loaded and holds an error.
    pub fn failure(&self) -> Option<&Mark> {
        self.mark().filter(|mark| mark.outcome.code != 0)
    }

    /// Whether it has yet to finish an entry that is meant for it.
    pub fn is_waiting(&self) -> bool {
        self.is_listed && matches!(self.status, Status::Inactive | Status::Active)
    }
}

/// What the listings of an entry's `active` and `finished` showed.
#[derive(Debug, Default)]
pub(crate) struct Listings {
    /// `None` if the directory is missing.
    pub(crate) active: Option<Vec<String>>,
    pub(crate) finished: Option<Vec<String>>,
    pub(crate) is_being_removed: bool,
    pub(crate) fault: Option<String>,
    pub(crate) stats: Option<[Stat; 2]>,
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
    /// The stats of `active` and `finished`, from just before they were listed.
    pub(crate) stats: Option<[Stat; 2]>,
}

impl EntryState {
    pub(crate) fn new(submission: Arc<Submission>, listings: Listings) -> Self {
        let Listings { active, finished, is_being_removed, fault, stats } = listings;
        let status = match () {
            () if fault.is_some() => Status::Unknown,
            () if is_being_removed => Status::Removing,
            () => Status::Inactive,
        };
        let progress = |host, is_listed, status| HostProgress { host, is_listed, status, mark: OnceLock::new() };
        let mut hosts: Vec<_> =
            submission.hosts().iter().map(|host| progress(Arc::clone(host), true, status)).collect();
        let mut unlisted = std::collections::BTreeMap::new();
        // A host is in both directories for a moment as it finishes; the later word wins.
        for (names, status) in [(&active, Status::Active), (&finished, Status::Finished)] {
            for id in names.iter().flatten() {
                match submission.hosts.positions.get(id) {
                    Some(&at) => hosts[at].status = status,
                    None => drop(unlisted.insert(id, status)),
                }
            }
        }
        hosts.extend(unlisted.into_iter().map(|(id, status)| progress(Arc::new(Host::from_id(id)), false, status)));
        let (has_active, has_finished) = (active.is_some(), finished.is_some());
        Self { submission, hosts, has_active, has_finished, is_being_removed, fault, stats }
    }

    /// The entry with no hosts, for filtering on what was queued before progress is read.
    pub fn unread(submission: Arc<Submission>) -> Self {
        let (has_active, has_finished, is_being_removed) = (false, false, false);
        Self { submission, hosts: Vec::new(), has_active, has_finished, is_being_removed, fault: None, stats: None }
    }

    /// The entry's name.
    pub fn name(&self) -> &str {
        &self.submission.name
    }

    /// The progress of the host with this escaped id.
    pub fn host(&self, id: &str) -> Option<&HostProgress> {
        let listed = self.submission.hosts.positions.get(id).and_then(|&at| self.hosts.get(at));
        listed.or_else(|| self.hosts.iter().skip(self.submission.hosts().len()).find(|other| other.host.id == id))
    }

    /// How often a host has left `active` without finishing, given that directory's `cversion`.
    pub fn restarts(&self, active_cversion: i32) -> usize {
        let expected = |host: &HostProgress| match host.status {
            Status::Finished => 2,
            Status::Active => 1,
            _ => 0,
        };
        usize::try_from(active_cversion).unwrap_or(0).saturating_sub(self.hosts.iter().map(expected).sum()) / 2
    }

    /// Whether every listed host has its own mark. An entry that lists none does not say who needs it, and so never is.
    pub fn is_finished_everywhere(&self) -> bool {
        !self.submission.hosts().is_empty()
            && self.hosts.iter().all(|host| !host.is_listed || host.status() == Status::Finished)
    }

    /// The timeout that its initiator met, if by `now` it has outlasted its deadline. Its marks must be loaded.
    pub fn timeout(&self, now: i64) -> Option<Mark> {
        let deadline = self.submission.deadline()?;
        let was_late = |host: &&HostProgress| match host.mark() {
            Some(mark) => host.is_listed && mark.time > deadline,
            None => host.is_waiting() && now > deadline,
        };
        let late = self.hosts.iter().filter(was_late).count();
        (late > 0).then(|| {
            let (name, listed) = (self.name(), self.submission.hosts().len());
            let seconds = (deadline - self.submission.create_time) / 1000;
            let message = format!(
                "Distributed DDL task {name} was not finished on {late} of {listed} hosts within \
                 distributed_ddl_task_timeout ({seconds} s)"
            );
            Mark { time: deadline, outcome: Outcome::failure(codes::TIMEOUT_EXCEEDED, message) }
        })
    }
}
