//! Merging small files and removing old ones. If either fails, no row is lost, so it is only logged.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use ddlq_protocol::Timestamp;

use crate::files::{Directory, FileName, Flow, Header, Item, Scan, segments};
use crate::{HistoryError, Result};

/// Of the newest segment. Every other ends as one file.
const MAX_FILES: usize = 8;
const ROWS_PER_STEP: usize = 4096;

pub(super) struct Tidier {
    directory: Directory,
    keep: Option<Duration>,
    /// The last files of the merges that have failed. Such a merge is tried again only with one more file.
    given_up: HashSet<FileName>,
}

impl Tidier {
    pub(super) fn new(directory: Directory, keep: Option<Duration>) -> Self {
        Self { directory, keep, given_up: HashSet::new() }
    }

    pub(super) fn remove_old_files(&self) {
        let Some(keep) = self.keep else { return };
        let now = Timestamp::from(SystemTime::now());
        let remove = || -> Result<()> {
            let files = self.directory.files()?;
            // All that is to be kept can be read from this checkpoint on.
            let first_needed = files.iter().rposition(|file| file.is_checkpoint() && now - file.started_at >= keep);
            files[..first_needed.unwrap_or(0)].iter().try_for_each(|file| self.directory.remove(file))
        };
        if let Err(error) = remove() {
            tracing::warn!("old files of the history stay: {error}");
        }
    }

    /// The `tail` is left as it is, since it will be written again.
    pub(super) fn merge_small_files(&mut self, tail: Option<&FileName>) {
        let mut files = self.directory.files().unwrap_or_default();
        files.retain(|file| Some(file) != tail);
        let segments = segments(&files);
        for (at, segment) in segments.iter().enumerate() {
            let most_files = if at + 1 == segments.len() { MAX_FILES } else { 1 };
            let last = segment[segment.len() - 1];
            if segment.len() > most_files
                && !self.given_up.contains(&last)
                && let Err(error) = self.merge(segment)
            {
                tracing::warn!("the files from {} on stay as they are: {error}", segment[0]);
                self.given_up.insert(last);
            }
        }
    }

    /// The merged file takes the checkpoint's place. Until the others are gone their rows stand twice, which readers allow for.
    fn merge(&self, segment: &[FileName]) -> Result<()> {
        let mut writer = self.directory.create(&segment[0])?;
        let mut header = Header { masked: true, ..Header::default() };
        let mut rows = Vec::new();
        Scan::from_start_of(&segment[0]).read(&self.directory, segment, |item| {
            match item {
                Item::Start(_) => {}
                Item::Header(next) => header = Header { masked: header.masked && next.masked, ..next },
                Item::Row(row) => rows.push(row),
                Item::Damage(problem) => return Err(HistoryError::Refused(problem)),
            }
            if rows.len() >= ROWS_PER_STEP {
                writer.write(&std::mem::take(&mut rows))?;
            }
            Ok(Flow::Continue)
        })?;
        writer.write(&rows)?;
        writer.finish(&header)?;
        segment[1..].iter().try_for_each(|file| self.directory.remove(file))
    }
}
