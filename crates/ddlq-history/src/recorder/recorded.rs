//! What has been recorded so far, and the rows that a look adds to it.

use std::time::{Duration, SystemTime};

use ddlq_protocol::{QueuePaths, Timestamp, entry_name, path};
use ddlq_store::Node;

use super::POLL_INTERVAL;
use super::numbering::rows_about_numbers;
use super::writer::Message;
use crate::layout::Layout;
use crate::reading::{Loaded, State};
use crate::row::{Event, Row};

/// A checkpoint comes after this many times its own rows in changes. More would slow the opening of one point in time, and
/// fewer would take more room.
const CHANGES_PER_CHECKPOINT_ROW: usize = 3;
const FEWEST_CHANGES: usize = 10_000;
/// Files are removed a segment at a time, so one must not span long.
const LONGEST_SEGMENT: Duration = Duration::from_secs(24 * 3600);
const MILLISECOND: Duration = Duration::from_millis(1);

struct Segment {
    started_at: Timestamp,
    /// How many more rows it takes.
    room: usize,
}

pub(super) struct Recorded {
    pub(super) state: State,
    pub(super) layout: Layout,
    /// `None` if the next rows must be a checkpoint.
    segment: Option<Segment>,
    longest_segment: Duration,
    /// Set from when following is broken off until the next look.
    pub(super) why_not_recorded: Option<&'static str>,
}

impl Recorded {
    pub(super) fn new(
        last: Option<Loaded>,
        paths: &QueuePaths,
        keep: Option<Duration>,
        why_not_recorded: &'static str,
    ) -> Self {
        let mut state = State::default();
        let mut segment = None;
        if let Some(last) = last {
            if let Some(damage) = &last.damage {
                tracing::warn!("the history goes on from a new checkpoint, since {damage}");
            } else {
                let used = (last.scan.next_sequence - last.first_file.first_sequence) as usize;
                let znodes = last.state.tree.root.paths_children_first("/").len();
                let room = (znodes + room_after(znodes)).saturating_sub(used);
                segment = Some(Segment { started_at: last.first_file.started_at, room });
            }
            state = last.state;
        }
        state.paths = paths.clone();
        let has_past = state.checked_until != Timestamp::default();
        Self {
            layout: Layout::of(&state.tree, paths.clone()),
            state,
            segment,
            longest_segment: keep.unwrap_or(LONGEST_SEGMENT).min(LONGEST_SEGMENT),
            why_not_recorded: Some(why_not_recorded).filter(|_| has_past),
        }
    }

    /// Takes in the `changes` that a look has just found. Returns what to write.
    pub(super) fn add(&mut self, changes: Vec<Row>) -> Vec<Message> {
        let before = self.state.checked_until;
        // The history's time never goes back, whatever the clock does.
        let now = Timestamp::from(SystemTime::now()).max(before + MILLISECOND);
        let about_numbers = rows_about_numbers(&self.state, &self.layout, &changes, now);

        let mut rows = Vec::new();
        let was_held_up = before != Timestamp::default() && now - before > 2 * POLL_INTERVAL;
        if let Some(why) = self.why_not_recorded.take().or(was_held_up.then_some("the recorder was held up")) {
            rows.push(Row::new(now, Event::NotRecorded, "").with_text(why).since(before));
        }
        // A znode's own time is by the ensemble's clock, so it counts only as far as it fits between two looks.
        rows.extend(changes.into_iter().map(|row| Row { time: row.time.clamp(before + MILLISECOND, now), ..row }));
        rows.extend(about_numbers);
        rows.push(Row::new(now, Event::Checked, ""));
        for row in &rows {
            self.state.apply(row);
        }

        let mut messages = Vec::new();
        if let Some(segment) = &mut self.segment {
            segment.room = segment.room.saturating_sub(rows.len());
            messages.push(Message::Changes(rows));
        }
        if self
            .segment
            .as_ref()
            .is_none_or(|segment| segment.room == 0 || now - segment.started_at >= self.longest_segment)
        {
            let checkpoint = self.checkpoint(now);
            self.segment = Some(Segment { started_at: now, room: room_after(checkpoint.len()) });
            messages.push(Message::Checkpoint(checkpoint));
        }
        messages
    }

    fn checkpoint(&self, now: Timestamp) -> Vec<Row> {
        let mut rows = Vec::new();
        self.state.tree.root.walk("/", &mut |path, znode| {
            if self.layout.is_recorded(path) {
                let node = Node { data: znode.data.to_vec().into(), stat: znode.stat };
                rows.push(Row::new(now, Event::Present, path).with_node(node));
                if znode.is_unreadable {
                    rows.push(Row::new(now, Event::Unreadable, path).with_text(String::from_utf8_lossy(&znode.data)));
                }
            }
            true
        });
        for (log, number) in &self.state.next_numbers {
            rows.push(Row::new(now, Event::NextEntry, path::join(log, &entry_name(*number))));
        }
        rows.push(Row::new(now, Event::Checked, ""));
        rows
    }
}

fn room_after(checkpoint_rows: usize) -> usize {
    (CHANGES_PER_CHECKPOINT_ROW * checkpoint_rows).max(FEWEST_CHANGES)
}
