//! Entries against hosts. Hosts that look alike share a row, and in a long queue entries share a column.

use anstyle::{AnsiColor, Style};
use ddlq_queue::{EntryState, HostView, Reading, Status};
use unicode_width::UnicodeWidthStr;

use super::report::paint;
use ddlq_format::printable;

/// Finished entries shown before the first unfinished one.
const CONTEXT: usize = 8;
const MAX_LABEL: usize = 28;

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

pub(super) fn draw(reading: &Reading, width: usize, max_rows: usize) -> Vec<String> {
    let first_waiting = reading.hosts.iter().filter_map(|view| view.waiting.first().copied()).min();
    let entries = &reading.entries[first_waiting.unwrap_or(reading.entries.len()).saturating_sub(CONTEXT)..];
    let (Some(oldest), Some(newest)) = (entries.first(), entries.last()) else { return Vec::new() };
    let per_column = entries.len().div_ceil(width.saturating_sub(MAX_LABEL + 30).max(10));
    let mut rows: Vec<(Vec<Cell>, &HostView, usize)> = Vec::new();
    for view in &reading.hosts {
        let cells: Vec<_> = entries
            .chunks(per_column)
            .filter_map(|column| column.iter().map(|entry| Cell::of(entry, view)).max())
            .collect();
        match rows.iter_mut().find(|(known, like, _)| *known == cells && like.online == view.online) {
            Some((.., others)) => *others += 1,
            None => rows.push((cells, view, 0)),
        }
    }
    rows.sort_by_key(|(_, view, _)| std::cmp::Reverse(view.waiting.len()));
    let left_out: usize = rows.iter().skip(max_rows).map(|(.., others)| others + 1).sum();
    rows.truncate(max_rows);
    let label = |view: &HostView, others: usize| {
        let name: String = printable(&view.host.to_string()).chars().take(MAX_LABEL).collect();
        if others == 0 { name } else { format!("{name} +{others}") }
    };
    let label_width = rows.iter().map(|(_, view, others)| label(view, *others).width()).max().unwrap_or(0);
    let scale = if per_column > 1 { format!(", {per_column} to a column") } else { String::new() };
    let mut lines = vec![
        String::new(),
        format!("  {:label_width$}  {} to {}{scale}", "", printable(oldest.name()), printable(newest.name())),
    ];
    for (cells, view, others) in rows {
        let gap = if cells.len() <= 20 { " " } else { "" };
        let cells: String = cells.iter().map(|cell| cell.drawn() + gap).collect();
        let waiting = if view.waiting.is_empty() { String::new() } else { format!(" {} waiting", view.waiting.len()) };
        let offline = if view.online == Some(false) { " (offline)" } else { "" };
        lines.push(format!("  {:label_width$}  {cells}{waiting}{offline}", label(view, others)).trim_end().into());
    }
    let legend =
        [(Cell::Done, "done"), (Cell::Failed, "failed"), (Cell::Running, "running"), (Cell::Waiting, "waiting")];
    let more = if left_out > 0 { format!("  ({left_out} more hosts)") } else { String::new() };
    lines.push(format!(
        "  {:label_width$}  {}{more}",
        "",
        legend.map(|(cell, meaning)| format!("{} {meaning}", cell.drawn())).join("  ")
    ));
    lines
}
