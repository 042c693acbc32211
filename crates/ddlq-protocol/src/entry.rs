//! The text of a queue entry, formats 1 to 8.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::escape::{escape_into, into_text, unescape};
use crate::{HostId, HostIdError, codes, settings};

/// One queued statement. Fields that its version lacks keep their defaults and are not written. Its `Debug`
/// output leaves out the texts, which may hold secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Entry {
    /// The format: 1, 2 or 4 to 8. It is 0 in what was salvaged from rubbish.
    pub version: u64,
    /// The statement, secrets included. ClickHouse allows any bytes in its literals.
    pub query: Vec<u8>,
    /// Escaped host ids, in cluster order.
    pub hosts: Vec<String>,
    /// The escaped id of the server that queued it. May be empty.
    pub initiator: String,
    /// The body of a `SET` statement; from version 2.
    pub settings: Option<Vec<u8>>,
    /// From version 4.
    pub tracing: Option<Tracing>,
    /// From version 5.
    pub initial_query_id: Vec<u8>,
    /// From version 6.
    pub is_backup_restore: bool,
    /// The UUID of the parent table; from version 7.
    pub parent: Option<String>,
    /// From version 8.
    pub initiator_user: String,
    /// From version 8.
    pub initiator_roles: Vec<String>,
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("version", &self.version).field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

/// The OpenTelemetry context of the statement. The default means "not traced".
#[derive(Clone, PartialEq, Eq)]
pub struct Tracing {
    /// As UUID text.
    pub trace_id: String,
    /// The parent span.
    pub span_id: u64,
    /// The W3C `tracestate`.
    pub state: Vec<u8>,
    /// The W3C trace flags.
    pub flags: u8,
}

impl fmt::Debug for Tracing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracing").field("span_id", &self.span_id).finish_non_exhaustive()
    }
}

impl Default for Tracing {
    fn default() -> Self {
        Self { trace_id: "00000000-0000-0000-0000-000000000000".into(), span_id: 0, state: Vec::new(), flags: 0 }
    }
}

/// Why an entry cannot be read. It never quotes the statement, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EntryError {
    /// A version that no known ClickHouse writes.
    #[error("entry format {0} is unknown; ddlq reads formats 1, 2 and 4 to 8")]
    UnknownVersion(u64),
    /// The text breaks the format.
    #[error("unreadable entry: expected {expected} at byte {offset}")]
    Malformed {
        /// What the format has at that place.
        expected: String,
        /// Where reading stopped.
        offset: usize,
    },
    /// An item of the host list has no port.
    #[error("unreadable entry: {0}")]
    Host(#[from] HostIdError),
}

impl EntryError {
    /// The code that ClickHouse reports for this fault.
    pub fn code(&self) -> i32 {
        match self {
            Self::UnknownVersion(_) => codes::UNKNOWN_FORMAT_VERSION,
            Self::Malformed { .. } => codes::CANNOT_PARSE_INPUT_ASSERTION_FAILED,
            Self::Host(_) => codes::SYNTAX_ERROR,
        }
    }
}

impl Entry {
    /// The newest format known.
    pub const MAX_VERSION: u64 = 8;

    /// Reads an entry as strictly as ClickHouse does.
    pub fn parse(data: &[u8]) -> Result<Self, EntryError> {
        match Self::salvage(data) {
            (entry, None) => Ok(entry),
            (_, Some(error)) => Err(error),
        }
    }

    /// Reads the fields up to the first fault, and those of a newer format that are known.
    pub fn salvage(data: &[u8]) -> (Self, Option<EntryError>) {
        let mut entry = Self::default();
        let mut lines = Lines { data, offset: 0 };
        let fault = match lines.label("version: ").and_then(|()| lines.number()) {
            Err(fault) => Some(fault),
            Ok(version) => {
                entry.version = version;
                let fault = entry.read_fields(&mut lines, None).err();
                if Self::is_known_version(version) { fault } else { Some(EntryError::UnknownVersion(version)) }
            }
        };
        (entry, fault)
    }

    /// The entry with its `hosts` left empty, if it has no fault and lists exactly these. Reading a long list of hosts takes
    /// longer than all the rest, and most entries have the list of the one before.
    pub fn parse_with_known_hosts(hosts: &HostsLine, data: &[u8]) -> Option<Self> {
        let mut lines = Lines { data, offset: 0 };
        lines.label("version: ").ok()?;
        let mut entry = Self { version: lines.number().ok()?, ..Self::default() };
        entry.read_fields(&mut lines, Some(hosts)).ok()?;
        Self::is_known_version(entry.version).then_some(entry)
    }

    fn is_known_version(version: u64) -> bool {
        matches!(version, 1 | 2 | 4..=Self::MAX_VERSION)
    }

    fn read_fields(&mut self, lines: &mut Lines, expected_hosts: Option<&HostsLine>) -> Result<(), EntryError> {
        lines.label("query: ")?;
        self.query = unescape(lines.line()?);
        if let Some(HostsLine(line)) = expected_hosts {
            if !lines.accept(line) {
                return Err(lines.expected("the same hosts"));
            }
        } else if self.version == 1 || lines.rest().starts_with(b"h") {
            lines.label("hosts: ")?;
            self.hosts = lines.array()?;
        }
        if lines.accept("initiator: ") {
            self.initiator = lines.text()?;
        }
        if self.version >= 2 && lines.accept("settings: ") {
            let line = lines.line()?;
            self.settings = Some(line.to_vec());
            settings::parse(&String::from_utf8_lossy(line)).ok_or_else(|| lines.expected("name = value settings"))?;
        }
        if self.version >= 4 && lines.accept("tracing: ") {
            let trace_id = lines.text()?;
            let span_id = lines.number()?;
            self.tracing = Some(Tracing { trace_id, span_id, state: unescape(lines.line()?), flags: lines.number()? });
        }
        if self.version >= 5 && lines.accept("initial_query_id: ") {
            self.initial_query_id = unescape(lines.value());
            lines.accept("\n");
        }
        if self.version >= 6 {
            lines.label("is_backup_restore: ")?;
            self.is_backup_restore = lines.number::<u8>()? != 0;
        }
        if self.version >= 7 {
            lines.label("parent: ")?;
            self.parent = Some(lines.text()?).filter(|parent| parent != "-");
        }
        if self.version >= 8 {
            lines.label("initiator_user: ")?;
            self.initiator_user = lines.text()?;
            lines.label("initiator_roles: ")?;
            self.initiator_roles = lines.array()?;
        }
        if !lines.rest().is_empty() {
            return Err(lines.expected("the end of the entry"));
        }
        Ok(self.hosts.iter().try_for_each(|id| HostId::check(id))?)
    }

    /// The znode's data, as ClickHouse writes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let mut line = |label: &str, value: &[u8]| out.extend([label.as_bytes(), value, b"\n"].concat());
        line("version: ", self.version.to_string().as_bytes());
        line("query: ", &escaped(&self.query));
        if self.version == 1 || !self.hosts.is_empty() {
            line("hosts: ", array(&self.hosts).as_bytes());
        }
        line("initiator: ", self.initiator.as_bytes());
        if let (2.., Some(settings)) = (self.version, &self.settings) {
            line("settings: ", settings);
        }
        if let (4.., Some(tracing)) = (self.version, &self.tracing) {
            line("tracing: ", tracing.trace_id.as_bytes());
            line("", tracing.span_id.to_string().as_bytes());
            line("", &escaped(&tracing.state));
            line("", tracing.flags.to_string().as_bytes());
        }
        if self.version >= 5 {
            line("initial_query_id: ", &escaped(&self.initial_query_id));
        }
        if self.version >= 6 {
            line("is_backup_restore: ", if self.is_backup_restore { b"1" } else { b"0" });
        }
        if self.version >= 7 {
            line("parent: ", self.parent.as_deref().unwrap_or("-").as_bytes());
        }
        if self.version >= 8 {
            line("initiator_user: ", self.initiator_user.as_bytes());
            line("initiator_roles: ", array(&self.initiator_roles).as_bytes());
        }
        out
    }

    /// The statement, with U+FFFD for bytes that are not UTF-8.
    pub fn query_text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.query)
    }

    /// The settings as names and unquoted values, secrets included.
    pub fn setting_pairs(&self) -> Vec<(String, String)> {
        self.settings.as_deref().and_then(|line| settings::parse(&String::from_utf8_lossy(line))).unwrap_or_default()
    }
}

/// A list of hosts as an entry writes it, for [`Entry::parse_with_known_hosts`].
#[derive(Clone, Debug)]
pub struct HostsLine(String);

impl HostsLine {
    /// `None` if one of the escaped ids is malformed.
    pub fn new(ids: &[String]) -> Option<Self> {
        ids.iter().try_for_each(|id| HostId::check(id)).ok()?;
        Some(Self(format!("hosts: {}\n", array(ids))))
    }
}

fn escaped(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    escape_into(&mut out, text);
    out
}

fn array(items: &[String]) -> String {
    let quoted: Vec<_> = items.iter().map(|item| crate::escape::quote_string(item)).collect();
    format!("[{}]", quoted.join(","))
}

struct Lines<'a> {
    data: &'a [u8],
    offset: usize,
}

impl<'a> Lines<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.data[self.offset..]
    }

    fn expected(&self, what: impl Into<String>) -> EntryError {
        EntryError::Malformed { expected: what.into(), offset: self.offset }
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        self.offset += if found { text.len() } else { 0 };
        found
    }

    fn label(&mut self, text: &str) -> Result<(), EntryError> {
        if self.accept(text) { Ok(()) } else { Err(self.expected(format!("{text:?}"))) }
    }

    fn value(&mut self) -> &'a [u8] {
        let value = self.rest().split(|byte| matches!(byte, b'\t' | b'\n')).next().unwrap_or_default();
        self.offset += value.len();
        value
    }

    fn line(&mut self) -> Result<&'a [u8], EntryError> {
        let value = self.value();
        self.label("\n").map(|()| value)
    }

    fn text(&mut self) -> Result<String, EntryError> {
        Ok(String::from_utf8_lossy(self.line()?).into_owned())
    }

    fn number<N: FromStr>(&mut self) -> Result<N, EntryError> {
        let fault = self.expected("a number");
        self.text()?.parse().map_err(|_| fault)
    }

    fn array(&mut self) -> Result<Vec<String>, EntryError> {
        let mut items = Vec::new();
        self.label("[")?;
        loop {
            while self.accept(" ") {}
            if self.accept("]") {
                return self.label("\n").map(|()| items);
            }
            if !items.is_empty() {
                self.label(",")?;
                while self.accept(" ") {}
            }
            self.label("'")?;
            let rest = self.rest();
            let mut end = 0;
            while *rest.get(end).ok_or_else(|| self.expected("a closing quote"))? != b'\'' {
                end += if rest[end] == b'\\' { 2 } else { 1 };
            }
            items.push(into_text(unescape(&rest[..end])));
            self.offset += end + 1;
        }
    }
}
