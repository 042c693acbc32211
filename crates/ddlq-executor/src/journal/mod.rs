//! What a worker has started and finished, and its engine's catalog, kept across crashes.
//!
//! The file `journal` has one record to a line. Each is synced before the worker acts on it, so a last line that was cut
//! short was never acted on.

mod records;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ddlq_protocol::Timestamp;
pub(crate) use records::{Finished, Key, Record};
use records::{Header, decode, encode};

use crate::files::{private_file, storage_fault};
use crate::{Catalog, Error, Result};

const FORMAT_VERSION: u64 = 1;
/// Superseded records that may pile up before the file is rewritten.
const SLACK: usize = 256;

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

struct Files {
    directory: PathBuf,
    journal: Arc<File>,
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
        for (index, line) in lines.iter().enumerate().skip(1) {
            match decode(line) {
                Some(record) => journal.apply(record),
                None if !line.ends_with(b"\n") => {}
                None => return Err(damaged(index + 1)),
            }
        }
        let modified =
            path.metadata().and_then(|file| file.modified()).map_err(|error| storage_fault(&path, &error))?;
        for attempt in journal.entries.values_mut().filter(|attempt| attempt.key.ctime.is_none()) {
            attempt.key.recorded_before.get_or_insert(Timestamp::from(modified).as_millis());
        }
        Ok(journal)
    }

    /// Locks the directory and opens its journal for writing.
    pub(crate) async fn open(directory: Option<&Path>, host: &str) -> Result<Self> {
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
            journal: journal.rewrite(directory).await.map_err(fault)?,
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

    pub(crate) async fn append(&mut self, record: Record) -> Result<()> {
        if let Some(Files { directory, journal, .. }) = &mut self.files {
            let fault = |error: io::Error| storage_fault(directory, &error);
            encode(&record).and_then(|line| journal.write_all(&line)).map_err(fault)?;
            sync(journal, File::sync_data).await.map_err(fault)?;
        }
        self.apply(record);
        Ok(())
    }

    /// Forgets the entries that `is_gone` names, and rewrites the file once enough of it is dead.
    pub(crate) async fn compact(&mut self, is_gone: impl Fn(&String) -> bool) -> Result<()> {
        self.entries.retain(|name, _| !is_gone(name));
        if self.records > 3 * self.entries.len() + SLACK
            && let Some(mut files) = self.files.take()
        {
            files.journal =
                self.rewrite(&files.directory).await.map_err(|error| storage_fault(&files.directory, &error))?;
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

    async fn rewrite(&mut self, directory: &Path) -> io::Result<Arc<File>> {
        let mut bytes = encode(&self.header)?;
        bytes.extend(encode(&Record::Catalog(self.catalog.clone()))?);
        for Attempt { key, result } in self.entries.values() {
            let record = match result {
                Some(result) => Record::Finished { key: key.clone(), result: result.clone(), changes: Vec::new() },
                None => Record::Started(key.clone()),
            };
            bytes.extend(encode(&record)?);
        }
        let draft = directory.join("journal.new");
        let mut file = Arc::new(private_file().create(true).truncate(true).open(&draft)?);
        file.write_all(&bytes)?;
        sync(&file, File::sync_all).await?;
        std::fs::rename(draft, directory.join("journal"))?;
        sync(&Arc::new(File::open(directory)?), File::sync_all).await?;
        self.records = self.entries.len() + 1;
        Ok(file)
    }
}

/// Waits for the disk on another thread. A slow disk would otherwise hold up the runtime, and with it the session's pings.
/// Writes stay on this thread, so that none can land after the worker is dropped and its lock is gone.
async fn sync(file: &Arc<File>, how: fn(&File) -> io::Result<()>) -> io::Result<()> {
    let file = Arc::clone(file);
    tokio::task::spawn_blocking(move || how(&file)).await?
}
