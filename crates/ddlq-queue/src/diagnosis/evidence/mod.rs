//! The facts that more than one rule needs. They are worked out once, so that two rules never both claim one trouble.

mod facts;
mod split;
mod standstill;

use std::ops::Deref;

pub(super) use facts::{Facts, is_similar};
pub(super) use split::{Split, SplitSign};
pub(super) use standstill::{Activity, Idle, SignOfLife, Standstill};

use super::options::Options;
use crate::{HostView, Reading};

/// What a rule is given. It derefs to the [`Facts`] that come straight from the reading.
pub(super) struct Evidence<'a> {
    facts: Facts<'a>,
    /// At most one for each host, in the hosts' order.
    pub(super) standstills: Vec<Standstill<'a>>,
    pub(super) split: Option<Split<'a>>,
}

impl<'a> Deref for Evidence<'a> {
    type Target = Facts<'a>;

    fn deref(&self) -> &Facts<'a> {
        &self.facts
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn gather(reading: &'a Reading, options: &'a Options) -> Self {
        let facts = Facts { reading, options };
        let standstills: Vec<_> = reading.hosts.iter().filter_map(|view| Standstill::of(facts, view)).collect();
        let split = Split::find(facts, &standstills);
        Self { facts, standstills, split }
    }

    /// The hosts that have unfinished entries, except those that have left their clusters.
    pub(super) fn hosts_with_work(&self) -> impl Iterator<Item = &'a HostView> {
        let has_left =
            |view| self.standstill_of(view).is_some_and(|found| matches!(found.activity, Activity::LeftCluster));
        self.reading.hosts.iter().filter(move |view| !view.waiting.is_empty() && !has_left(view))
    }

    pub(super) fn standstill_of(&self, view: &HostView) -> Option<&Standstill<'a>> {
        self.standstills.iter().find(|standstill| standstill.view.host == view.host)
    }

    /// The hosts that do nothing, except those that a split or reset of the queue explains.
    pub(super) fn idle_hosts(&self) -> impl Iterator<Item = (&Standstill<'a>, Idle)> {
        // A guess does not take the place of what is known of each host.
        let is_split = self.split.as_ref().is_some_and(|split| !split.is_guess());
        self.standstills.iter().filter_map(move |standstill| match standstill.activity {
            Activity::Idle(_) if is_split && standstill.is_silent() => None,
            Activity::Idle(idle) => Some((standstill, idle)),
            _ => None,
        })
    }

    /// The most entries that wait on one host because the entry at `index` is damaged.
    pub(super) fn waiting_behind_damage(&self, index: usize) -> usize {
        let is_behind_it = |standstill: &&Standstill| matches!(standstill.activity, Activity::BehindDamage { damaged } if damaged == index);
        self.standstills.iter().filter(is_behind_it).map(|standstill| standstill.view.waiting.len()).max().unwrap_or(0)
    }
}
