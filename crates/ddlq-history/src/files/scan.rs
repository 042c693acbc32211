//! Reading files in order, as one run of rows.

use super::directory::{Directory, FileName};
use super::file::{FileReader, Header, Unreadable};
use crate::Result;
use crate::row::Row;

/// What a scan meets.
pub(crate) enum Item {
    /// The rows that follow are from this file, and none of it has come before.
    Start(FileName),
    /// The file that is being read has this header.
    Header(Header),
    Row(Row),
    /// Rows are missing here, for this reason.
    Damage(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Continue,
    Stop,
}

/// A place in a history. A merge that was cut short leaves rows in two files, so those before the place are passed over.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scan {
    pub(crate) next_sequence: u64,
    /// Whether the last file was damaged, which explains why the next does not follow on.
    is_after_damage: bool,
}

impl Scan {
    pub(crate) fn from_start_of(file: &FileName) -> Self {
        Self { next_sequence: file.first_sequence, is_after_damage: false }
    }

    /// Where a recorder goes on. A damaged file may yet be restored, so it leaves room for all the rows that one can have.
    pub(crate) fn first_unused_sequence(&self) -> u64 {
        const MORE_THAN_ANY_FILE: u64 = 100_000_000;
        if self.is_after_damage { self.next_sequence + MORE_THAN_ANY_FILE } else { self.next_sequence }
    }

    /// Gives `visit` all that `files` hold from this place on, and moves past it.
    pub(crate) fn read(
        &mut self,
        directory: &Directory,
        files: &[FileName],
        mut visit: impl FnMut(Item) -> Result<Flow>,
    ) -> Result<()> {
        for file in self.files_ahead(files) {
            if file.first_sequence > self.next_sequence && !self.is_after_damage {
                let problem = format!("the file before {} is missing", directory.path_of(file).display());
                if visit(Item::Damage(problem))? == Flow::Stop {
                    return Ok(());
                }
            }
            self.is_after_damage = false;
            let flow = match self.read_file(directory, file, &mut visit) {
                Ok(flow) => flow,
                Err(Unreadable::Fatal(error)) => return Err(error),
                Err(Unreadable::Damaged(problem)) => {
                    self.is_after_damage = true;
                    self.next_sequence = self.next_sequence.max(file.first_sequence + 1);
                    visit(Item::Damage(format!("{} cannot be read ({problem})", directory.path_of(file).display())))?
                }
            };
            if flow == Flow::Stop {
                break;
            }
        }
        Ok(())
    }

    /// A file can have grown since it was read, so this begins with the last that is not past the place.
    fn files_ahead<'a>(&self, files: &'a [FileName]) -> &'a [FileName] {
        if self.is_after_damage {
            return &files[files.partition_point(|file| file.first_sequence < self.next_sequence)..];
        }
        let started = files.partition_point(|file| file.first_sequence <= self.next_sequence);
        &files[started.saturating_sub(1)..]
    }

    fn read_file(
        &mut self,
        directory: &Directory,
        file: &FileName,
        visit: &mut impl FnMut(Item) -> Result<Flow>,
    ) -> Result<Flow, Unreadable> {
        let mut visit = |item| visit(item).map_err(Unreadable::Fatal);
        let mut reader = FileReader::open(&directory.path_of(file))?;
        visit(Item::Header(reader.header.clone()))?;
        if file.first_sequence >= self.next_sequence {
            visit(Item::Start(*file))?;
        }
        while let Some(rows) = reader.next_rows()? {
            for (sequence, row) in rows {
                if sequence < self.next_sequence {
                    continue;
                }
                self.next_sequence = sequence + 1;
                if visit(Item::Row(row))? == Flow::Stop {
                    return Ok(Flow::Stop);
                }
            }
        }
        Ok(Flow::Continue)
    }
}
