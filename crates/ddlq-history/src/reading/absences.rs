//! When each host was offline, by the registry.
//!
//! A worker changes its node in the registry each time that it starts. So while that node has no marker and stays as it
//! is, the host has run nothing, and that holds across a gap in the recording too.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use ddlq_protocol::Timestamp;
use ddlq_queue::Registration;

use crate::tree::{Life, Znode};

struct Absence {
    after: Timestamp,
    /// `None` while it lasts.
    until: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Absences {
    /// By escaped id. A host is here once it has been seen to use the registry.
    by_host: HashMap<String, Vec<Absence>>,
    /// The hosts whose nodes have changed since the last check.
    changed: BTreeSet<String>,
}

impl Absences {
    pub(super) fn note_change(&mut self, host_id: &str) {
        self.changed.insert(host_id.into());
    }

    /// Takes in the changes between the check at `before` and the one at `now`.
    pub(super) fn check(&mut self, registry: Option<&Znode>, before: Timestamp, now: Timestamp) {
        for id in std::mem::take(&mut self.changed) {
            let node = registry.and_then(|registry| registry.child(&id)).filter(|node| node.life == Life::There);
            let has_announced = node.is_some_and(|node| Registration::Present(node.stat).has_announced());
            if !has_announced && !self.by_host.contains_key(&id) {
                continue;
            }
            let absences = self.by_host.entry(id).or_default();
            if let Some(last) = absences.last_mut() {
                last.until.get_or_insert(before);
            }
            if node.is_none_or(|node| node.children.is_empty() && !node.is_unreadable) {
                absences.push(Absence { after: now, until: None });
            }
        }
    }

    pub(super) fn has_end_within(&self, host_id: &str, times: Range<Timestamp>) -> bool {
        let mut absences = self.by_host.get(host_id).into_iter().flatten();
        absences.any(|absence| absence.until.is_some_and(|until| times.contains(&until)))
    }

    pub(super) fn covers(&self, host_id: &str, time: Timestamp) -> bool {
        let mut absences = self.by_host.get(host_id).into_iter().flatten();
        absences.any(|absence| absence.after < time && absence.until.is_none_or(|until| time <= until))
    }
}
