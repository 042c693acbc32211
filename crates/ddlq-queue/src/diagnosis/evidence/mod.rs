//! The facts that more than one rule needs. They are worked out once, so that two rules never both claim one trouble.

mod facts;
mod failures;
mod idleness;
mod questions;
mod replica_fault;
mod split;
mod standstill;
mod table_trouble;
mod unfound_table;

use std::ops::Deref;

pub(super) use facts::{Facts, has_answered_under_other_name, has_refused_to_read};
pub(super) use failures::{Failure, FailureCause};
pub(super) use idleness::{Idle, IdleReason, Misnaming, SignOfLife};
pub(super) use questions::Questions;
pub(super) use replica_fault::ReplicaFault;
pub(super) use split::{Split, SplitSign};
pub(super) use standstill::{Activity, Standstill};
pub(super) use table_trouble::TableTrouble;
pub(super) use unfound_table::UnfoundTable;

use super::options::Options;
use crate::{HostView, Reading};

/// What a rule is given of one log. It derefs to the [`Facts`] that come straight from the reading.
pub(super) struct Evidence<'a> {
    facts: Facts<'a>,
    /// At most one for each host, in the hosts' order.
    pub(super) standstills: Vec<Standstill<'a>>,
    pub(super) split: Option<Split<'a>>,
    /// Those that are neither mended nor acknowledged, newest first.
    pub(super) failures: Vec<Failure<'a>>,
}

impl<'a> Deref for Evidence<'a> {
    type Target = Facts<'a>;

    fn deref(&self) -> &Facts<'a> {
        &self.facts
    }
}

impl<'a> Evidence<'a> {
    /// One for `reading`, then one for each of its databases.
    pub(super) fn gather(reading: &'a Reading, options: &'a Options, questions: &'a Questions) -> Vec<Self> {
        let gather = |log| {
            let facts = Facts::new(log, &reading.surroundings, options, questions);
            let standstills = Standstill::all(&facts);
            let split = Split::find(&facts, &standstills);
            let failures = Failure::all(&facts);
            Self { facts, standstills, split, failures }
        };
        reading.logs().map(gather).collect()
    }

    /// The hosts that have unfinished entries, except those that have left their clusters.
    pub(super) fn hosts_with_work(&self) -> impl Iterator<Item = &'a HostView> {
        self.reading.hosts.iter().filter(|view| !view.waiting.is_empty() && !self.has_left_its_clusters(view))
    }

    pub(super) fn has_left_its_clusters(&self, view: &HostView) -> bool {
        self.standstill_of(view).is_some_and(|found| matches!(found.activity, Activity::LeftCluster))
    }

    pub(super) fn standstill_of(&self, view: &HostView) -> Option<&Standstill<'a>> {
        self.standstills.iter().find(|standstill| standstill.view.host == view.host)
    }

    /// The standstills that no replica of a table explains. The others belong to that replica's finding.
    pub(super) fn unexplained_standstills(&self) -> impl Iterator<Item = &Standstill<'a>> {
        self.standstills.iter().filter(|standstill| standstill.beneath.is_none())
    }

    /// The hosts that do nothing, except those that a split or reset of the queue explains.
    pub(super) fn idle_hosts(&self) -> impl Iterator<Item = (&Standstill<'a>, Idle<'a>)> {
        // A guess does not take the place of what is known of each host.
        let is_split = self.split.as_ref().is_some_and(|split| !split.is_guess());
        self.standstills.iter().filter_map(move |standstill| match standstill.activity {
            Activity::Idle(_) if is_split && standstill.is_silent() => None,
            Activity::Idle(idle) => Some((standstill, idle)),
            _ => None,
        })
    }

    /// Finds the run of its entry in that server's `system.processes`.
    pub(super) fn process_condition(&self, standstill: &Standstill) -> String {
        let is_recent_release =
            standstill.view.presence.announced_at.is_some() || !self.surroundings.databases.is_empty();
        standstill.entry.submission.process_condition(!self.is_database() && is_recent_release)
    }

    /// Stops that run, and returns when it has ended.
    pub(super) fn kill_query(&self, standstill: &Standstill) -> String {
        format!("KILL QUERY WHERE {} SYNC", self.process_condition(standstill))
    }

    /// The most entries that wait on one host because the entry at `index` is damaged.
    pub(super) fn waiting_behind_damage(&self, index: usize) -> usize {
        let is_behind_it = |standstill: &&Standstill| matches!(standstill.activity, Activity::BehindDamage { damaged } if damaged == index);
        self.standstills.iter().filter(is_behind_it).map(|standstill| standstill.view.waiting.len()).max().unwrap_or(0)
    }
}
