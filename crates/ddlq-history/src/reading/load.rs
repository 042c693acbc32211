//! Reading the files that a span of a history needs.

use std::time::Duration;

use ddlq_protocol::Timestamp;
use ddlq_store::{GapCause, RecordingGap};

use super::state::State;
use super::store::Span;
use crate::files::{Directory, FileKind, FileName, Flow, Header, Item, Scan, segments};
use crate::layout::Layout;
use crate::recorder::POLL_INTERVAL;
use crate::row::{Event, Row};
use crate::tree::Life;
use crate::{HistoryError, Result};

/// How often to list the files anew, when the recorder has merged or removed one meanwhile.
const ATTEMPTS: usize = 10;
/// A running recorder has always checked more lately than this.
const LONGEST_SILENCE: Duration = POLL_INTERVAL.saturating_add(Duration::from_secs(10));

pub(crate) struct Loaded {
    pub(crate) state: State,
    /// Of the last file that could be read.
    pub(crate) header: Option<Header>,
    pub(crate) scan: Scan,
    /// The checkpoint that the reading began with.
    pub(crate) first_file: FileName,
    /// Why rows are missing since the last checkpoint, if they are.
    pub(crate) damage: Option<String>,
    pub(super) layout: Layout,
    /// For one point in time, that time.
    moment: Option<Timestamp>,
    /// Whether a check at or after that time has been read.
    has_reached_moment: bool,
    /// Whether a gap has come before that check.
    is_moment_in_gap: bool,
}

pub(super) fn load(directory: &Directory, span: Span) -> Result<Loaded> {
    let mut loaded = with_files(directory, |files| {
        let segments = segments(files);
        let first = segments.first().ok_or_else(|| HistoryError::Empty(directory.path.clone()))?;
        let last_begun_by = |time| segments.iter().rfind(|segment| segment[0].started_at <= time);
        let mut loaded = match span {
            Span::Everything => Loaded::new(&first[0], Some(Timestamp::from_millis(i64::MIN)), None),
            Span::Since(time) => Loaded::new(&last_begun_by(time).unwrap_or(first)[0], Some(time), None),
            Span::At(time) => {
                let segment = last_begun_by(time).ok_or(HistoryError::BeforeStart(first[0].started_at))?;
                Loaded::new(&segment[0], None, Some(time))
            }
        };
        loaded.read_on(directory, files)?;
        Ok(loaded)
    })?;
    if loaded.state.checked_until == Timestamp::default() {
        return Err(HistoryError::Damaged(loaded.damage.unwrap_or("it has no rows".into())));
    }
    loaded.note_if_moment_is_missing();
    Ok(loaded)
}

/// The znodes as they last stood, for a recorder to go on from. `None` if nothing has been recorded.
pub(crate) fn load_last_segment(directory: &Directory) -> Result<Option<Loaded>> {
    let files = directory.files()?;
    let Some(segment) = segments(&files).pop() else { return Ok(None) };
    let mut loaded = Loaded::new(&segment[0], None, None);
    loaded.read_on(directory, segment)?;
    Ok(Some(loaded))
}

pub(super) fn with_files<T>(directory: &Directory, mut read: impl FnMut(&[FileName]) -> Result<T>) -> Result<T> {
    let mut attempt = 1;
    loop {
        match read(&directory.files()?) {
            Err(error) if error.is_missing_file() && attempt < ATTEMPTS => attempt += 1,
            result => return result,
        }
    }
}

impl Loaded {
    fn new(checkpoint: &FileName, keeps_since: Option<Timestamp>, moment: Option<Timestamp>) -> Self {
        Self {
            state: State::keeping_since(keeps_since),
            header: None,
            scan: Scan::from_start_of(checkpoint),
            first_file: *checkpoint,
            damage: None,
            layout: Layout::default(),
            moment,
            has_reached_moment: false,
            is_moment_in_gap: false,
        }
    }

    pub(super) fn empty() -> Self {
        Self::new(
            &FileName { first_sequence: 0, started_at: Timestamp::default(), kind: FileKind::Changes },
            None,
            None,
        )
    }

    /// The time that it shows.
    pub(super) fn time(&self) -> Timestamp {
        self.moment.filter(|_| self.has_reached_moment).unwrap_or(self.state.checked_until)
    }

    /// Takes in the rows that it has not yet had.
    pub(super) fn read_on(&mut self, directory: &Directory, files: &[FileName]) -> Result<()> {
        let mut scan = self.scan;
        let result = scan.read(directory, files, |item| Ok(self.take(item)));
        self.scan = scan;
        self.layout = Layout::of(&self.state.tree, self.state.paths.clone());
        self.leave_out_old_entries();
        result
    }

    fn take(&mut self, item: Item) -> Flow {
        match item {
            Item::Header(header) => {
                self.state.paths = header.paths();
                self.header = Some(header);
            }
            Item::Start(file) if file.is_checkpoint() => {
                if self.damage.take().is_some() {
                    self.extend_damage(file.started_at);
                    self.state.forget_what_is_there(file.started_at);
                }
            }
            Item::Start(_) => {}
            Item::Damage(problem) => {
                if self.damage.is_none() {
                    let since = self.state.checked_until.max(self.first_file.started_at);
                    self.state.gaps.push(RecordingGap {
                        since,
                        until: since,
                        cause: GapCause::Damaged(problem.clone()),
                    });
                    self.damage = Some(problem);
                }
                return if self.moment.is_some() { Flow::Stop } else { Flow::Continue };
            }
            // Changes make sense only on top of all that came before.
            Item::Row(row) if self.damage.is_some() => self.extend_damage(row.time),
            Item::Row(row) => return self.take_row(&row),
        }
        Flow::Continue
    }

    fn take_row(&mut self, row: &Row) -> Flow {
        let Some(moment) = self.moment else {
            self.state.apply(row);
            return Flow::Continue;
        };
        if row.event == Event::NotRecorded && moment < row.time {
            self.is_moment_in_gap = true;
            return Flow::Stop;
        }
        if row.time <= moment {
            self.state.apply(row);
        }
        self.has_reached_moment = row.event == Event::Checked && moment <= row.time;
        if self.has_reached_moment { Flow::Stop } else { Flow::Continue }
    }

    fn extend_damage(&mut self, time: Timestamp) {
        if let Some(gap) = self.state.gaps.last_mut() {
            gap.until = gap.until.max(time);
        }
    }

    /// An entry that a host has yet to finish stays, however old, since leaving it out would hide a stuck queue.
    fn leave_out_old_entries(&mut self) {
        let Some(since) = self.state.keeps_since else { return };
        let mut paths = Vec::new();
        for log in self.layout.logs() {
            let entries = self.state.tree.find(&log).into_iter().flat_map(|log| &log.children);
            for entry in entries.filter(|entry| entry.life == Life::There && entry.stat.created_at() < since) {
                let path = ddlq_protocol::path::join(&log, &entry.name);
                if self.layout.is_finished(&self.state.tree, &path, entry) {
                    paths.push(path);
                }
            }
        }
        for path in paths {
            if let Some(entry) = self.state.tree.find_mut(&path) {
                entry.is_left_out = true;
            }
        }
    }

    fn note_if_moment_is_missing(&mut self) {
        let Some(moment) = self.moment.filter(|_| !self.has_reached_moment) else { return };
        let since = self.state.checked_until;
        if self.is_moment_in_gap || moment - since > LONGEST_SILENCE {
            self.state.gaps.push(RecordingGap { since, until: moment, cause: GapCause::ShownInstead });
        }
    }
}
