//! What the rows up to some point come to.

use std::collections::BTreeMap;

use chrono::DateTime;
use ddlq_protocol::znode_names::ACTIVE;
use ddlq_protocol::{ENTRY_PREFIX, QueuePaths, Timestamp, entry_number, is_entry_name, path};
use ddlq_store::{Cleaning, GapCause, RecordingGap};

use super::absences::Absences;
use crate::layout::{Layout, is_database};
use crate::row::{Event, Row};
use crate::tree::{Life, Tree, Znode, parts};

/// A change is sure to be recorded only by the third check after it. A look that is under way may miss it, its watch
/// fires during the next at the latest, and the third reads it.
const CHECKS_UNTIL_SEEN: usize = 3;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) tree: Tree,
    pub(crate) paths: QueuePaths,
    /// The number that the next entry is to have, by log.
    pub(crate) next_numbers: BTreeMap<String, u64>,
    pub(crate) checked_until: Timestamp,
    /// Set if entries and databases that have gone are kept: those queued from this time on.
    pub(super) keeps_since: Option<Timestamp>,
    pub(super) gaps: Vec<RecordingGap>,
    absences: Absences,
    /// The time of each check, if what has gone is kept.
    checks: Vec<Timestamp>,
}

impl State {
    pub(super) fn keeping_since(keeps_since: Option<Timestamp>) -> Self {
        Self { keeps_since, ..Self::default() }
    }

    pub(crate) fn apply(&mut self, row: &Row) {
        match row.event {
            Event::Present | Event::Appeared | Event::Changed => self.put(row),
            Event::Unreadable => {
                let znode = self.tree.put(&row.path, &row.value);
                znode.is_unreadable = true;
                znode.life = Life::There;
            }
            Event::Gone => self.remove(&row.path, row.time),
            Event::Checked => {
                self.absences.check(self.tree.find(self.paths.replicas()), self.checked_until, row.time);
                self.checked_until = row.time;
                if self.keeps_since.is_some() {
                    self.checks.push(row.time);
                }
            }
            Event::NextEntry => {
                if let Some((log, number)) =
                    path::split(&row.path).and_then(|(log, name)| Some((log, entry_number(name)?)))
                {
                    self.next_numbers.insert(log.into(), number);
                }
            }
            Event::NotRecorded => self.add_gap(row, GapCause::NotRecorded(row.text())),
            Event::Unseen => {
                let (log, first) = path::split(&row.path).unwrap_or_default();
                self.add_gap(row, GapCause::Unseen { log: log.into(), first: first.into(), last: row.text() });
            }
            Event::Reset => {
                self.next_numbers.remove(&row.path);
                self.set_aside(&row.path, |child| is_entry_name(&child.name));
                self.add_gap(row, GapCause::Reset(row.path.clone()));
            }
        }
        if self.keeps_since.is_some()
            && path::is_within(&row.path, self.paths.replicas())
            && let Some(host_id) = parts(&row.path[self.paths.replicas().len().min(row.path.len())..]).next()
        {
            self.absences.note_change(host_id);
        }
    }

    fn add_gap(&mut self, row: &Row, cause: GapCause) {
        if self.keeps_since.is_some_and(|since| since <= row.time) {
            self.gaps.push(RecordingGap { since: row.since.unwrap_or(row.time), until: row.time, cause });
        }
    }

    fn put(&mut self, row: &Row) {
        let stat = row.stat.unwrap_or_default();
        if self.keeps_since.is_some()
            && self.tree.find(&row.path).is_some_and(|old| old.life == Life::Remembered && old.is_replaced_by(&stat))
            && let Some((parent, name)) = path::split(&row.path)
        {
            // A name that returns is a sign of a reset, so the other entries' names will return too.
            self.set_aside(parent, |child| *child.name == *name || is_entry_name(&child.name));
        }
        let znode = self.tree.put(&row.path, &row.value);
        znode.stat = stat;
        znode.life = Life::There;
        znode.is_unreadable = false;
    }

    fn remove(&mut self, path: &str, time: Timestamp) {
        self.next_numbers.remove(path);
        let Some(since) = self.keeps_since else { return self.tree.remove(path) };
        // The queue stays, to hold its entries.
        let Some(znode) = self.tree.find_mut(path).filter(|_| path != self.paths.queue()) else { return };
        let is_entry = is_entry_name(&znode.name);
        if znode.is_ephemeral() || is_entry && znode.stat.created_at() < since {
            return self.tree.remove(path);
        }
        znode.gone_at = time;
        znode.life = Life::Gone;
        if is_entry || !znode.children.is_empty() && is_database(znode) {
            znode.life = Life::Remembered;
            znode.shrink();
        }
    }

    /// Renames those children of `parent` that are kept and wanted, so that others can have their names.
    fn set_aside(&mut self, parent: &str, is_wanted: impl Fn(&Znode) -> bool) {
        let Some(parent) = self.tree.find_mut(parent) else { return };
        parent.rename_children(|child| {
            if child.life == Life::Remembered && is_wanted(child) { earlier_name(child) } else { None }
        });
    }

    /// Before a checkpoint that does not follow on from the rows so far. What it does not have has gone.
    pub(super) fn forget_what_is_there(&mut self, time: Timestamp) {
        for root in Layout::of(&self.tree, self.paths.clone()).roots() {
            let paths = self.tree.find(&root).map(|znode| znode.paths_children_first(&root));
            for path in paths.unwrap_or_default() {
                self.apply(&Row::new(time, Event::Gone, path));
            }
        }
    }

    pub(super) fn cleaning(&self, path: &str) -> Option<Cleaning> {
        let znode = self.tree.find(path).filter(|znode| znode.life == Life::Remembered)?;
        // A cleaner takes `active` first, and from then on the marks are not whole.
        let at = znode.child(ACTIVE).map_or(znode.gone_at, |active| active.gone_at);
        let is_blind = |gap: &&RecordingGap| matches!(gap.cause, GapCause::NotRecorded(_) | GapCause::Damaged(_));
        let was_watched = !self.gaps.iter().filter(is_blind).any(|gap| gap.since < at && at <= gap.until);
        let earlier_checks = self.checks.partition_point(|check| *check < at);
        let after =
            self.checks.get(earlier_checks.saturating_sub(CHECKS_UNTIL_SEEN)).map_or(at, |check| at.min(*check));
        Some(Cleaning { after, at, was_watched })
    }

    pub(super) fn was_offline(&self, host_id: &str, time: Timestamp) -> bool {
        time <= self.checked_until && self.absences.covers(host_id, time)
    }

    pub(super) fn may_have_started(&self, host_id: &str, cleaning: Cleaning) -> bool {
        self.absences.has_end_within(host_id, cleaning.after..cleaning.at)
    }
}

/// Such as `query--20260131T093000Z-0000000042`, which sorts before every name that ClickHouse gives. `None` for an entry
/// that has such a name already.
fn earlier_name(znode: &Znode) -> Option<String> {
    let created_at = DateTime::from_timestamp_millis(znode.stat.ctime).unwrap_or_default().format("%Y%m%dT%H%M%SZ");
    match znode.name.strip_prefix(ENTRY_PREFIX) {
        Some(rest) if rest.starts_with('-') => None,
        Some(number) => Some(format!("{ENTRY_PREFIX}-{created_at}-{number}")),
        None => Some(format!("{}-{created_at}", znode.name)),
    }
}

#[cfg(test)]
mod tests {
    use ddlq_protocol::entry_name;
    use ddlq_store::{Node, Stat};

    use super::*;

    /// After a pause, the first look may follow only the registry's watch, and the next the queue's.
    #[test]
    fn a_start_that_was_noticed_before_a_cleaning_may_belong_to_the_same_pause() {
        for (checks_between, is_in_doubt) in [(0, true), (1, true), (2, false)] {
            let mut state = State::keeping_since(Some(Timestamp::default()));
            let (registration, entry) = (state.paths.registration("b"), state.paths.entry(&entry_name(0)));
            let mut looks = vec![
                vec![(Event::Appeared, registration), (Event::Appeared, entry.clone())],
                vec![(Event::Appeared, state.paths.liveness_marker("b"))],
            ];
            looks.extend(vec![Vec::new(); checks_between]);
            looks.push(vec![(Event::Gone, entry.clone())]);
            for (changes, second) in looks.into_iter().zip(1..) {
                let time = Timestamp::from_millis(1000 * second);
                for (event, path) in changes {
                    let node = Node { data: Vec::new().into(), stat: Stat { version: 1, ..Stat::default() } };
                    state.apply(&Row::new(time, event, path).with_node(node));
                }
                state.apply(&Row::new(time, Event::Checked, ""));
            }
            assert_eq!(state.may_have_started("b", state.cleaning(&entry).unwrap()), is_in_doubt);
        }
    }
}
