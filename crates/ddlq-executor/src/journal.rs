//! What a worker has started and finished, and its engine's catalog, kept across crashes.
//!
//! The file `journal` has one record to a line: a CRC-32 in eight hex digits, a space and JSON. The first record holds
//! the format version. Each is synced before the worker acts on it, so a damaged last line was never acted on.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ddlq_protocol::Outcome;
use ddlq_queue::Submission;
use ddlq_store::Node;
use serde::{Deserialize, Serialize};

use crate::{Catalog, Error, Result};

const FORMAT_VERSION: u64 = 1;
/// Superseded records that may pile up before the file is rewritten.
const SLACK: usize = 256;

/// An entry's identity. Names return after a queue is reset, and transaction ids after an ensemble is rebuilt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) czxid: i64,
    pub(crate) entry: String,
    /// The entry's creation time. Missing from what the first release wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ctime: Option<i64>,
    /// For a key without a `ctime`: when its journal had last been written, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    recorded_before: Option<i64>,
}

impl Key {
    /// The entry's data is no part of it, since people edit entries, as to take a password out.
    pub(crate) fn new(entry: &str, node: &Node) -> Self {
        Self { czxid: node.stat.czxid, entry: entry.into(), ctime: Some(node.stat.ctime), recorded_before: None }
    }

    pub(crate) fn of_submission(entry: &Submission) -> Self {
        Self { czxid: entry.czxid, entry: entry.name.clone(), ctime: Some(entry.create_time), recorded_before: None }
    }
}

/// How far this worker got with an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress<'a> {
    NotStarted,
    /// It has no result.
    Started,
    Finished(&'a Finished),
    /// A record without a `ctime` fits it, but looks older than the entry. Either the ensemble was rebuilt or its
    /// clock is ahead.
    MaybeNamesake,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub(crate) code: i32,
    pub(crate) message: String,
    /// The shard that this host ran it for, and must tell.
    pub(crate) executed_for: Option<String>,
}

impl Finished {
    pub(crate) fn outcome(&self) -> Outcome {
        Outcome { code: self.code, message: self.message.clone() }
    }
}

impl From<Outcome> for Finished {
    fn from(Outcome { code, message }: Outcome) -> Self {
        Self { code, message, executed_for: None }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    ddlq_journal: u64,
    #[serde(default)]
    worker: String,
    #[serde(default)]
    host: String,
    /// The statement that the engine may still be running. It is kept here because its entry may be gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    in_doubt: Option<Key>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Started(Key),
    /// The engine never got the statement.
    NotStarted(Key),
    Finished {
        key: Key,
        result: Finished,
        changes: Vec<(String, Option<String>)>,
    },
    Catalog(Catalog),
}

struct Files {
    directory: PathBuf,
    journal: File,
    _lock: File,
}

struct Attempt {
    key: Key,
    result: Option<Finished>,
}

pub(crate) struct Journal {
    header: Header,
    /// By the entry's name.
    entries: BTreeMap<String, Attempt>,
    catalog: Catalog,
    records: usize,
    files: Option<Files>,
}

impl Journal {
    /// Reads the journal without locking or changing it. Without a directory it is in memory only.
    pub(crate) fn read(directory: Option<&Path>, host: &str) -> Result<Self> {
        let worker = uuid::Uuid::new_v4().to_string();
        let header = Header { ddlq_journal: FORMAT_VERSION, worker, host: host.into(), in_doubt: None };
        let mut journal = Self { header, entries: BTreeMap::new(), catalog: Catalog::new(), records: 0, files: None };
        let Some(path) = directory.map(|directory| directory.join("journal")) else { return Ok(journal) };
        let bytes = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(journal),
            other => other.map_err(|error| storage_fault(&path, &error))?,
        };
        let refuse = |problem: String| Error::Storage(format!("journal {}: {problem}", path.display()));
        let damaged = |line: usize| {
            refuse(format!(
                "line {line} is damaged; restore the directory from a copy, since without it statements could run twice"
            ))
        };
        let lines: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        journal.header = lines.first().and_then(|line| decode(line)).ok_or_else(|| damaged(1))?;
        if journal.header.ddlq_journal > FORMAT_VERSION {
            return Err(refuse(format!(
                "written in format {}, which needs a newer ddlq; upgrade",
                journal.header.ddlq_journal
            )));
        }
        if journal.header.host != host {
            return Err(refuse(format!(
                "belongs to host {}, not {host}; give each host id its own data directory",
                journal.header.host
            )));
        }
        for (at, line) in lines.iter().enumerate().skip(1) {
            match decode(line) {
                Some(record) => journal.apply(record),
                None if !line.ends_with(b"\n") => {}
                None => return Err(damaged(at + 1)),
            }
        }
        let modified =
            path.metadata().and_then(|file| file.modified()).map_err(|error| storage_fault(&path, &error))?;
        let modified = chrono::DateTime::<chrono::Utc>::from(modified).timestamp_millis();
        for attempt in journal.entries.values_mut().filter(|attempt| attempt.key.ctime.is_none()) {
            attempt.key.recorded_before.get_or_insert(modified);
        }
        Ok(journal)
    }

    /// Locks the directory and opens its journal for writing.
    pub(crate) fn open(directory: Option<&Path>, host: &str) -> Result<Self> {
        let Some(directory) = directory else { return Self::read(None, host) };
        let fault = |error: io::Error| storage_fault(directory, &error);
        std::fs::create_dir_all(directory).map_err(fault)?;
        let lock = private_file().create(true).open(directory.join("lock")).map_err(fault)?;
        lock.try_lock().map_err(|error| match error {
            std::fs::TryLockError::Error(error) => fault(error),
            std::fs::TryLockError::WouldBlock => Error::Storage(format!(
                "{} is in use by another worker; stop it, or use another data directory",
                directory.display()
            )),
        })?;
        let mut journal = Self::read(Some(directory), host)?;
        journal.files = Some(Files {
            directory: directory.into(),
            journal: journal.rewrite(directory).map_err(fault)?,
            _lock: lock,
        });
        Ok(journal)
    }

    pub(crate) fn worker_id(&self) -> &str {
        &self.header.worker
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn progress(&self, key: &Key) -> Progress<'_> {
        let Some(attempt) = self.entries.get(&key.entry).filter(|attempt| attempt.key.czxid == key.czxid) else {
            return Progress::NotStarted;
        };
        match (attempt.key.ctime, key.ctime) {
            (Some(recorded), Some(current)) if recorded != current => Progress::NotStarted,
            (None, Some(current)) if Some(current) > attempt.key.recorded_before => Progress::MaybeNamesake,
            _ => attempt.result.as_ref().map_or(Progress::Started, Progress::Finished),
        }
    }

    /// The last statement that was started, if nothing has shown since that it has ended.
    pub(crate) fn in_doubt(&self) -> Option<&Key> {
        self.header.in_doubt.as_ref()
    }

    /// Notes that the statement in doubt has ended. After a restart the engine may be asked once more.
    pub(crate) fn clear_doubt(&mut self) {
        self.header.in_doubt = None;
    }

    pub(crate) fn append(&mut self, record: Record) -> Result<()> {
        if let Some(Files { directory, journal, .. }) = &mut self.files {
            journal
                .write_all(&encode(&record))
                .and_then(|()| journal.sync_data())
                .map_err(|error| storage_fault(directory, &error))?;
        }
        self.apply(record);
        Ok(())
    }

    /// Forgets the entries that `is_gone` names, and rewrites the file once enough of it is dead.
    pub(crate) fn compact(&mut self, is_gone: impl Fn(&String) -> bool) -> Result<()> {
        self.entries.retain(|name, _| !is_gone(name));
        if self.records > 3 * self.entries.len() + SLACK
            && let Some(mut files) = self.files.take()
        {
            files.journal = self.rewrite(&files.directory).map_err(|error| storage_fault(&files.directory, &error))?;
            self.files = Some(files);
        }
        Ok(())
    }

    fn apply(&mut self, record: Record) {
        self.records += 1;
        match record {
            Record::Started(key) => {
                self.header.in_doubt = Some(key.clone());
                self.entries.insert(key.entry.clone(), Attempt { key, result: None });
            }
            Record::NotStarted(key) => {
                self.header.in_doubt = None;
                self.entries.remove(&key.entry);
            }
            Record::Catalog(catalog) => self.catalog = catalog,
            Record::Finished { key, result, changes } => {
                if !result.outcome().is_in_doubt() {
                    self.header.in_doubt.take_if(|started| *started == key);
                }
                self.entries.insert(key.entry.clone(), Attempt { key, result: Some(result) });
                for (name, value) in changes {
                    match value {
                        Some(value) => self.catalog.insert(name, value),
                        None => self.catalog.remove(&name),
                    };
                }
            }
        }
    }

    fn rewrite(&mut self, directory: &Path) -> io::Result<File> {
        let mut bytes = [encode(&self.header), encode(&Record::Catalog(self.catalog.clone()))].concat();
        for Attempt { key, result } in self.entries.values() {
            bytes.extend(encode(&match result {
                Some(result) => Record::Finished { key: key.clone(), result: result.clone(), changes: Vec::new() },
                None => Record::Started(key.clone()),
            }));
        }
        let draft = directory.join("journal.new");
        let mut file = private_file().create(true).truncate(true).open(&draft)?;
        file.write_all(&bytes)?;
        file.sync_all()?;
        std::fs::rename(draft, directory.join("journal"))?;
        File::open(directory)?.sync_all()?;
        self.records = self.entries.len() + 1;
        Ok(file)
    }
}

/// Options for writing a file that only its owner can read, since statements hold credentials.
pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub(crate) fn storage_fault(path: &Path, error: &io::Error) -> Error {
    Error::Storage(format!("cannot use {}: {error}; check its permissions and free space", path.display()))
}

fn encode(record: &impl Serialize) -> Vec<u8> {
    let json = serde_json::to_string(record).unwrap_or_default();
    format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes())).into_bytes()
}

fn decode<T: serde::de::DeserializeOwned>(line: &[u8]) -> Option<T> {
    let (checksum, json) = str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    serde_json::from_str(json)
        .ok()
        .filter(|_| u32::from_str_radix(checksum, 16) == Ok(crc32fast::hash(json.as_bytes())))
}
