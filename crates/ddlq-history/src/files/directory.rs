//! The directory of a history, and the names in it.

use std::fmt;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::path::PathBuf;

use chrono::{DateTime, NaiveDateTime};
use ddlq_protocol::Timestamp;

use super::file::{FileWriter, UNFINISHED_PREFIX};
use crate::{HistoryError, Result};

const LOCK: &str = ".lock";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum FileKind {
    Checkpoint,
    Changes,
}

/// Such as `000000012345-20260131T093000.000Z-checkpoint.parquet`. Names sort in the order of their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FileName {
    pub(crate) first_sequence: u64,
    pub(crate) started_at: Timestamp,
    pub(crate) kind: FileKind,
}

impl FileName {
    fn parse(name: &str) -> Option<Self> {
        let (sequence, rest) = name.split_once('-')?;
        let (time, ending) = rest.split_once('-')?;
        let kind = [FileKind::Checkpoint, FileKind::Changes].into_iter().find(|kind| kind.ending() == ending)?;
        let time = NaiveDateTime::parse_from_str(time, TIME_FORMAT).ok()?.and_utc().timestamp_millis();
        let parsed = Self { first_sequence: sequence.parse().ok()?, started_at: Timestamp::from_millis(time), kind };
        (parsed.to_string() == name).then_some(parsed)
    }

    pub(crate) fn is_checkpoint(&self) -> bool {
        self.kind == FileKind::Checkpoint
    }
}

impl FileKind {
    fn ending(self) -> &'static str {
        match self {
            Self::Checkpoint => "checkpoint.parquet",
            Self::Changes => "changes.parquet",
        }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = DateTime::from_timestamp_millis(self.started_at.as_millis()).unwrap_or_default();
        write!(f, "{:012}-{}-{}", self.first_sequence, time.format(TIME_FORMAT), self.kind.ending())
    }
}

/// Each checkpoint with the files that follow it. Changes before the first checkpoint are of no use, and are left out.
pub(crate) fn segments(files: &[FileName]) -> Vec<&[FileName]> {
    files.chunk_by(|_, next| !next.is_checkpoint()).filter(|segment| segment[0].is_checkpoint()).collect()
}

#[derive(Clone, Debug)]
pub(crate) struct Directory {
    pub(crate) path: PathBuf,
}

impl Directory {
    /// In order. Anything else in the directory is left out.
    pub(crate) fn files(&self) -> Result<Vec<FileName>> {
        let mut files: Vec<_> = self.names()?.iter().filter_map(|name| FileName::parse(name)).collect();
        files.sort_unstable();
        Ok(files)
    }

    fn names(&self) -> Result<Vec<String>> {
        let list = || -> io::Result<Vec<String>> {
            fs::read_dir(&self.path)?.map(|file| Ok(file?.file_name().to_string_lossy().into_owned())).collect()
        };
        list().map_err(|error| HistoryError::storage(&self.path, error))
    }

    pub(super) fn path_of(&self, name: &FileName) -> PathBuf {
        self.path.join(name.to_string())
    }

    pub(crate) fn create(&self, name: &FileName) -> Result<FileWriter> {
        FileWriter::create(&self.path, &name.to_string(), name.first_sequence)
    }

    pub(crate) fn remove(&self, name: &FileName) -> Result<()> {
        let path = self.path_of(name);
        fs::remove_file(&path).map_err(|error| HistoryError::storage(&path, error))
    }

    /// Makes the directory if need be, and keeps other recorders out for as long as the returned file is open. The system
    /// closes it however the process ends.
    pub(crate) fn lock(&self) -> Result<File> {
        let mut folder = DirBuilder::new();
        let mut file = File::options();
        #[cfg(unix)]
        {
            std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
            std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
        }
        let fault = |error| HistoryError::storage(&self.path, error);
        folder.recursive(true).create(&self.path).map_err(fault)?;
        let lock = file.create(true).append(true).open(self.path.join(LOCK)).map_err(fault)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(HistoryError::InUse(self.path.clone())),
            Err(TryLockError::Error(error)) => return Err(fault(error)),
        }
        // What a recorder was writing when it was killed.
        for name in self.names()?.iter().filter(|name| name.starts_with(UNFINISHED_PREFIX)) {
            fs::remove_file(self.path.join(name)).map_err(fault)?;
        }
        Ok(lock)
    }
}
