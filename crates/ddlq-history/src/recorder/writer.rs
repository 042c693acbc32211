//! Putting rows on disk.
//!
//! A Parquet file cannot be added to. So the newest file, the *tail*, is written anew with each batch of rows and renamed
//! over its last version, until it is large enough to be left alone.

use std::collections::VecDeque;
use std::time::Duration;

use ddlq_protocol::Timestamp;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::tidy::Tidier;
use crate::Result;
use crate::error::off_the_runtime;
use crate::files::{Directory, FileKind, FileName, Header};
use crate::row::Row;

/// The least time between two writes, and so about the most that a crash loses.
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
const LARGEST_TAIL_BYTES: usize = 1 << 20;
/// How much is held in memory while the disk takes nothing.
const MAX_UNWRITTEN_BYTES: usize = 64 << 20;

pub(super) enum Message {
    /// All that one look found. They go into one file, so a crash loses all of them or none.
    Changes(Vec<Row>),
    Checkpoint(Vec<Row>),
    SearchGaps(Vec<String>),
}

pub(super) fn channel() -> (mpsc::UnboundedSender<Message>, mpsc::UnboundedReceiver<Message>) {
    mpsc::unbounded_channel()
}

struct OpenFile {
    name: FileName,
    rows: Vec<Row>,
    bytes: usize,
    is_written: bool,
}

impl OpenFile {
    fn takes_more(&self) -> bool {
        !self.name.is_checkpoint() && self.bytes < LARGEST_TAIL_BYTES
    }
}

pub(super) struct Writer {
    directory: Directory,
    header: Header,
    next_sequence: u64,
    /// Those that have yet to be written, and the tail.
    files: VecDeque<OpenFile>,
    tidier: Tidier,
}

impl Writer {
    pub(super) fn new(directory: Directory, header: Header, next_sequence: u64, keep: Option<Duration>) -> Self {
        Self { tidier: Tidier::new(directory.clone(), keep), directory, header, next_sequence, files: VecDeque::new() }
    }

    /// Ends when the sender has, or when more is unwritten than it may hold.
    pub(super) async fn run(mut self, mut messages: mpsc::UnboundedReceiver<Message>) -> Result<()> {
        let mut next_write = Instant::now();
        let mut is_failing = false;
        let mut is_open = true;
        while is_open {
            is_open = self.gather(&mut messages, next_write).await;
            let (writer, result) = off_the_runtime(move || {
                let result = self.write();
                (self, result)
            })
            .await;
            self = writer;
            next_write = Instant::now() + WRITE_INTERVAL;
            let unwritten: usize = self.files.iter().map(|file| file.bytes).sum();
            match result {
                Ok(()) if std::mem::take(&mut is_failing) => {
                    tracing::info!("the history is written again, with nothing lost")
                }
                Ok(()) => {}
                Err(error) if !is_open || unwritten > MAX_UNWRITTEN_BYTES => return Err(error),
                Err(_) if is_failing => {}
                Err(error) => {
                    tracing::error!("the history is held in memory until it can be written: {error}");
                    is_failing = true;
                }
            }
        }
        Ok(())
    }

    /// Takes messages until there is something to write and the time for it has come. Returns whether more may follow.
    async fn gather(&mut self, messages: &mut mpsc::UnboundedReceiver<Message>, next_write: Instant) -> bool {
        loop {
            let message = if self.files.iter().all(|file| file.is_written) {
                messages.recv().await
            } else {
                let Ok(message) = timeout_at(next_write, messages.recv()).await else { return true };
                message
            };
            match message {
                Some(Message::Changes(rows)) => self.add(FileKind::Changes, rows),
                Some(Message::Checkpoint(rows)) => self.add(FileKind::Checkpoint, rows),
                Some(Message::SearchGaps(gaps)) => self.header.search_gaps = gaps,
                None => return false,
            }
        }
    }

    fn add(&mut self, kind: FileKind, rows: Vec<Row>) {
        let bytes = rows.iter().map(Row::size).sum();
        let first_sequence = self.next_sequence;
        self.next_sequence += rows.len() as u64;
        match self.files.back_mut().filter(|tail| kind == FileKind::Changes && tail.takes_more()) {
            Some(tail) => {
                tail.rows.extend(rows);
                tail.bytes += bytes;
                tail.is_written = false;
            }
            None => {
                let started_at = rows.last().map_or(Timestamp::default(), |check| check.time);
                let name = FileName { first_sequence, started_at, kind };
                self.files.push_back(OpenFile { name, rows, bytes, is_written: false });
            }
        }
    }

    fn write(&mut self) -> Result<()> {
        // First, since it may make the room that the writing needs.
        self.tidier.remove_old_files();
        while let Some(file) = self.files.front_mut() {
            if !file.is_written {
                let mut writer = self.directory.create(&file.name)?;
                writer.write(&file.rows)?;
                writer.finish(&self.header)?;
                file.is_written = true;
            }
            if file.takes_more() && self.files.len() == 1 {
                break;
            }
            self.files.pop_front();
        }
        self.tidier.merge_small_files(self.files.front().map(|tail| &tail.name));
        Ok(())
    }
}
