//! What an entry's own node says.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::{Entry, EntryError, Kind, Statement, Timestamp, mask, script, settings};
use ddlq_store::{Node, Stat, StoreError};

use super::host::{Host, HostList, ParsedEntry, RecentHostLists};
use crate::secrets::Secrets;
use crate::text::shorten;

/// ClickHouse's default `distributed_ddl_task_timeout`.
const DEFAULT_TIMEOUT_SECONDS: i64 = 180;

/// What tells an entry from every other. Names return after a reset of the queue, and transaction ids too after a
/// rebuild of the ensemble.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EntryId {
    name: String,
    czxid: i64,
    created_at: Timestamp,
}

impl EntryId {
    /// The id of the entry whose node has this name and stat.
    pub fn new(name: &str, stat: &Stat) -> Self {
        Self { name: name.into(), czxid: stat.czxid, created_at: stat.created_at() }
    }

    /// The entry's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// What was queued. It never changes. Its texts are masked unless the queue shows secrets, and its `Debug`
/// output leaves them out.
#[derive(Default)]
#[non_exhaustive]
pub struct Submission {
    /// The entry's name, such as `query-0000000042`.
    pub name: String,
    /// When it was queued, in milliseconds since 1970; 0 if the node cannot be read.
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
    /// Whether the fault is that its node cannot be read at all, as when access is refused.
    pub(crate) is_hidden: bool,
    pub(crate) hosts: Arc<HostList>,
    pub(super) has_directories: bool,
    /// Kept, since every reading asks it of every statement.
    pub(super) can_hide_trouble: OnceLock<bool>,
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
        recent_hosts: &mut RecentHostLists,
    ) -> Self {
        let node = match node {
            Ok(node) => node,
            Err(error) => {
                return Self { name: name.into(), fault: Some(error.to_string()), is_hidden: true, ..Self::default() };
            }
        };
        let ParsedEntry { entry, hosts, fault } = recent_hosts.parse(&node.data);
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
            is_hidden: false,
            has_directories: node.stat.num_children >= 2,
            can_hide_trouble: OnceLock::new(),
            hosts,
        }
    }

    /// Which entry it was read from.
    pub fn id(&self) -> EntryId {
        EntryId { name: self.name.clone(), czxid: self.czxid, created_at: self.created_at() }
    }

    /// Whether both have the same [`EntryId`].
    pub fn is_same_entry(&self, other: &Self) -> bool {
        self.id() == other.id()
    }

    /// When it was queued.
    pub fn created_at(&self) -> Timestamp {
        Timestamp::from_millis(self.create_time)
    }

    /// The hosts that it is meant for, without repeats.
    pub fn hosts(&self) -> &[Arc<Host>] {
        self.hosts.hosts()
    }

    /// The value of one of its settings.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.settings.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// When its initiator stops waiting, in milliseconds since 1970, unless it does not wait at all or waits for ever.
    pub fn deadline(&self) -> Option<i64> {
        Some((self.created_at() + self.task_timeout()?).as_millis())
    }

    pub(super) fn task_timeout(&self) -> Option<Duration> {
        let own = self.setting("distributed_ddl_task_timeout").and_then(|value| value.parse().ok());
        let seconds: i64 = own.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        (seconds > 0).then(|| Duration::from_secs(seconds.unsigned_abs()))
    }

    /// The statement on one line, without its `UUID '…'`, and cut to at most `width` characters.
    pub fn summary(&self, width: usize) -> String {
        shorten(&self.statement().without_uuids(), width)
    }

    /// The statement, scanned anew.
    pub fn statement(&self) -> Statement<'_> {
        Statement::new(&self.query)
    }

    /// The first host that its cluster lists more than once.
    pub(crate) fn repeated_host(&self) -> Option<&Arc<Host>> {
        self.hosts.repeated()
    }

    /// A condition on a server's `system.processes` that finds the worker's run of it. The comment with the entry's name
    /// is lost where the statement holds a secret, and a Replicated database's entries have the same names. So it goes by
    /// the initial query id, where the entry has one. The waiting client has that id as its own, and is spared.
    /// Without an id, `may_have_namesake` adds a condition that servers from before Replicated databases do not take.
    pub fn process_condition(&self, may_have_namesake: bool) -> String {
        let has_comment = format!("query LIKE {}", quote_string(&format!("{}%", script::entry_comment(&self.name))));
        if self.initial_query_id.is_empty() {
            let guard = " AND current_database NOT IN (SELECT name FROM system.databases WHERE engine = 'Replicated')";
            return has_comment + if may_have_namesake { guard } else { "" };
        }
        let id = quote_string(&self.initial_query_id);
        // A client may use one id for several statements.
        let is_no_other_entry = format!("({has_comment} OR query NOT LIKE '/* ddl_entry=%')");
        format!("initial_query_id = {id} AND query_id != {id} AND {is_no_other_entry}")
    }

    /// Roughly the bytes of text in it.
    pub fn text_size(&self) -> usize {
        self.query.len() + self.settings.iter().map(|(name, value)| name.len() + value.len() + 48).sum::<usize>()
    }
}
