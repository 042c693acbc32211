//! What the numbers of new entries show: that others came and went unseen, or that the queue was reset.

use std::collections::{BTreeMap, HashSet};

use ddlq_protocol::{Timestamp, entry_name, entry_number, path};

use crate::layout::Layout;
use crate::reading::State;
use crate::row::{Event, Row};

/// The rows to add to `changes`, which were noticed at `now` and are not yet in `state`.
pub(super) fn rows_about_numbers(state: &State, layout: &Layout, changes: &[Row], now: Timestamp) -> Vec<Row> {
    let queue = layout.paths.queue();
    let gone: HashSet<_> = changes.iter().filter(|row| row.event == Event::Gone).map(|row| row.path.as_str()).collect();
    let mut newcomers = BTreeMap::<&str, Vec<&Row>>::new();
    if gone.contains(queue) {
        newcomers.insert(queue, Vec::new());
    }
    for row in changes {
        let is_new =
            row.event == Event::Appeared || row.event == Event::Unreadable && state.tree.find(&row.path).is_none();
        if let Some((log, _)) = path::split(&row.path).filter(|(parent, _)| is_new && layout.is_log(parent)) {
            newcomers.entry(log).or_default().push(row);
        }
    }

    let mut rows = Vec::new();
    for (path, mut children) in newcomers {
        if children.iter().all(|row| row.stat.is_some()) {
            children.sort_by_key(|row| row.stat.map(|stat| stat.czxid));
        }
        let next = state.next_numbers.get(path).copied().filter(|_| !gone.contains(path));
        let mut log = Log { path, next, since: state.checked_until, now, rows: &mut rows };
        if path == queue {
            log.follow_queue(&children, gone.contains(queue));
        } else {
            log.follow_database(&children, &gone);
        }
        if let Some(next) = log.next {
            rows.push(Row::new(now, Event::NextEntry, path::join(path, &entry_name(next))));
        }
    }
    rows
}

struct Log<'a> {
    path: &'a str,
    /// The number that its next entry is to have, if that is known.
    next: Option<u64>,
    since: Timestamp,
    now: Timestamp,
    rows: &'a mut Vec<Row>,
}

impl Log<'_> {
    /// Every child of the queue takes one number, whether or not it is an entry.
    fn follow_queue(&mut self, children: &[&Row], was_deleted: bool) {
        if was_deleted {
            self.add_reset();
            self.next = Some(0);
        }
        for child in children {
            match (number_of(child), self.next) {
                (None, next) => self.next = next.map(|next| next + 1),
                // Only the entry after this one will show where the numbering stands.
                (Some(number), Some(next)) if number < next => {
                    self.add_reset();
                    self.next = None;
                }
                (Some(number), _) => self.skip_to(number, true),
            }
        }
    }

    /// A database uses up numbers without making entries. So a jump counts only if the cleaner has passed the last entry seen.
    fn follow_database(&mut self, children: &[&Row], gone: &HashSet<&str>) {
        let last_seen = self.next.map(|next| path::join(self.path, &entry_name(next.saturating_sub(1))));
        let was_overtaken = last_seen.is_some_and(|path| gone.contains(path.as_str()));
        for (at, number) in children.iter().filter_map(|child| number_of(child)).enumerate() {
            self.skip_to(number, was_overtaken && at == 0);
        }
    }

    fn skip_to(&mut self, number: u64, were_entries_between: bool) {
        if let Some(first) = self.next.filter(|next| were_entries_between && *next < number) {
            let row = Row::new(self.now, Event::Unseen, path::join(self.path, &entry_name(first)));
            self.rows.push(row.with_text(entry_name(number - 1)).since(self.since));
        }
        self.next = Some(number.saturating_add(1));
    }

    fn add_reset(&mut self) {
        self.rows.push(Row::new(self.now, Event::Reset, self.path).since(self.since));
    }
}

fn number_of(child: &Row) -> Option<u64> {
    entry_number(path::split(&child.path)?.1)
}
