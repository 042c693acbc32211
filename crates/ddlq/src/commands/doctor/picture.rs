//! Entries against hosts. Hosts that look alike share a row, and in a long queue entries share a column.

use std::cmp::Reverse;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use ddlq_queue::{EntryState, HostView, Reading, Status};
use unicode_width::UnicodeWidthStr;

use crate::output::paint;
use ddlq_format::printable;

/// Finished entries shown before the first unfinished one.
const CONTEXT: usize = 8;
const MAX_LABEL: usize = 28;
/// For what follows the cells, such as ` 12 waiting (offline)`.
const ROOM_FOR_COUNTS: usize = 30;
/// Up to this many columns have a space between them.
const MAX_SPACED_COLUMNS: usize = 20;

/// Where entries share a column, the greatest is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    NotListed,
    Done,
    Failed,
    Waiting,
    Removing,
    Running,
}

impl Cell {
    fn of(entry: &EntryState, view: &HostView) -> Self {
        entry.host(&view.host.id).map_or(Self::NotListed, |progress| match progress.status() {
            Status::Finished if progress.failure().is_some() => Self::Failed,
            Status::Finished => Self::Done,
            Status::Active => Self::Running,
            Status::Inactive => Self::Waiting,
            Status::Removing | Status::Unknown => Self::Removing,
        })
    }

    fn drawn(self) -> String {
        let (glyph, style) = match self {
            Self::NotListed => (" ", Style::new()),
            Self::Done => ("·", AnsiColor::Green.on_default()),
            Self::Failed => ("x", AnsiColor::Red.on_default().bold()),
            Self::Waiting => ("o", AnsiColor::Yellow.on_default()),
            Self::Removing => ("?", AnsiColor::Magenta.on_default()),
            Self::Running => (">", AnsiColor::Cyan.on_default().bold()),
        };
        paint(glyph, style)
    }
}

/// Hosts that look alike.
struct Row<'a> {
    cells: Vec<Cell>,
    first: &'a HostView,
    others: usize,
}

impl Row<'_> {
    fn label(&self) -> String {
        let name: String = printable(&self.first.host.to_string()).chars().take(MAX_LABEL).collect();
        if self.others == 0 { name } else { format!("{name} +{}", self.others) }
    }

    fn drawn(&self) -> String {
        let gap = if self.cells.len() <= MAX_SPACED_COLUMNS { " " } else { "" };
        let mut text: String = self.cells.iter().map(|cell| cell.drawn() + gap).collect();
        if !self.first.waiting.is_empty() {
            text += &format!(" {} waiting", self.first.waiting.len());
        }
        if self.first.online == Some(false) {
            text += " (offline)";
        }
        text
    }
}

pub(super) fn draw(reading: &Reading, width: usize, max_rows: usize) -> Vec<String> {
    let first_waiting = reading.hosts.iter().filter_map(|view| view.waiting.first().copied()).min();
    let entries = &reading.entries[first_waiting.unwrap_or(reading.entries.len()).saturating_sub(CONTEXT)..];
    let (Some(oldest), Some(newest)) = (entries.first(), entries.last()) else { return Vec::new() };
    let per_column = entries.len().div_ceil(width.saturating_sub(MAX_LABEL + ROOM_FOR_COUNTS).max(10));
    let mut rows = rows_of(&reading.hosts, entries, per_column);
    let hosts_left_out: usize = rows.iter().skip(max_rows).map(|row| 1 + row.others).sum();
    rows.truncate(max_rows);

    let mut title = format!("{} to {}", printable(oldest.name()), printable(newest.name()));
    if per_column > 1 {
        title += &format!(", {per_column} to a column");
    }
    let meanings =
        [(Cell::Done, "done"), (Cell::Failed, "failed"), (Cell::Running, "running"), (Cell::Waiting, "waiting")];
    let mut legend = meanings.map(|(cell, meaning)| format!("{} {meaning}", cell.drawn())).join("  ");
    if hosts_left_out > 0 {
        legend += &format!("  ({hosts_left_out} more hosts)");
    }
    let label_width = rows.iter().map(|row| row.label().width()).max().unwrap_or(0);
    let line = |label: &str, text: &str| format!("  {label:label_width$}  {text}").trim_end().to_owned();
    let mut lines = vec![String::new(), line("", &title)];
    lines.extend(rows.iter().map(|row| line(&row.label(), &row.drawn())));
    lines.push(line("", &legend));
    lines
}

/// The hosts with the most waiting come first.
fn rows_of<'a>(hosts: &'a [HostView], entries: &[Arc<EntryState>], per_column: usize) -> Vec<Row<'a>> {
    let mut rows: Vec<Row> = Vec::new();
    for view in hosts {
        let cell_of = |column: &[Arc<EntryState>]| column.iter().map(|entry| Cell::of(entry, view)).max();
        let cells: Vec<_> = entries.chunks(per_column).filter_map(cell_of).collect();
        match rows.iter_mut().find(|row| row.cells == cells && row.first.online == view.online) {
            Some(row) => row.others += 1,
            None => rows.push(Row { cells, first: view, others: 0 }),
        }
    }
    rows.sort_by_key(|row| Reverse(row.first.waiting.len()));
    rows
}
