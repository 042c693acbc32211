//! The replicas of one table that share a fault, and the statement that suffers most from it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use ddlq_protocol::replication::TableName;
use ddlq_protocol::{Timestamp, codes};

use super::replica_fault::{FaultyReplica, ReplicaFault};
use super::{Activity, Evidence, Standstill};
use crate::diagnosis::levels::Severity;
use crate::diagnosis::rule::Trouble;
use crate::diagnosis::wording::{described, entries, roughly};
use crate::surroundings::tables::ReplicaView;
use crate::text::some_of;
use crate::{EntryState, Host};

pub(crate) struct TableTrouble<'e, 'a> {
    /// The replica to act on: the one that a statement waits for, else the first.
    pub(crate) lead: FaultyReplica<'a>,
    pub(crate) name: &'a TableName,
    /// The lead's host.
    pub(crate) host: &'a Arc<Host>,
    /// All that have the fault, the lead among them.
    pub(crate) replicas: Vec<&'a ReplicaView>,
    pub(crate) victim: Option<Victim<'e, 'a>>,
}

/// A statement that a faulty replica holds up, or has made fail.
#[derive(Clone, Copy)]
pub(crate) struct Victim<'e, 'a> {
    pub(crate) log: &'e Evidence<'a>,
    pub(crate) entry: &'a EntryState,
    /// `None` if it has failed.
    pub(crate) standstill: Option<&'e Standstill<'a>>,
    cause: FaultyReplica<'a>,
}

impl<'e, 'a> TableTrouble<'e, 'a> {
    /// One for each table with this fault on one of the queue's hosts, or beneath one of its statements.
    pub(crate) fn all(logs: &'e [Evidence<'a>], fault: ReplicaFault) -> Vec<Self> {
        let mut victims = HashMap::new();
        for victim in Victim::worst_first(logs).into_iter().filter(|victim| victim.cause.fault == fault) {
            victims.entry(&victim.cause.table.path).or_insert(victim);
        }
        let mut found = Vec::new();
        for table in &logs[0].tables().all {
            let victim = victims.remove(&table.path);
            let has_it = |replica: &&ReplicaView| {
                let is_judged = replica.is_ours() || victim.is_some();
                is_judged
                    && ReplicaFault::of(replica) == Some(fault)
                    && FaultyReplica::deepest(table, replica).is_some_and(|cause| cause.fault == fault)
            };
            let replicas: Vec<_> = table.replicas.iter().filter(has_it).collect();
            let Some(&first) = replicas.first() else { continue };
            let lead = victim.map_or(FaultyReplica { table, replica: first, fault }, |victim| victim.cause);
            if let (Some(name), Some(host)) = (lead.replica.name(), lead.host()) {
                found.push(Self { lead, name, host, replicas, victim });
            }
        }
        found
    }

    pub(crate) fn hosts(&self) -> String {
        some_of(self.replicas.iter().filter_map(|replica| Some(replica.server.as_ref()?.host())))
    }

    /// When the oldest mutation that the lead has not done was made.
    pub(crate) fn mutation_created_at(&self) -> Option<Timestamp> {
        Some(self.lead.replica.undone.first()?.mutation.as_ref()?.created_at)
    }

    /// Gives `trouble` its table and host, and puts the victim at the top of its chain.
    pub(crate) fn complete(&self, trouble: Trouble) -> Trouble {
        let trouble = trouble.on_table(self.name);
        let Some(victim) = self.victim else { return trouble.on_host(self.host) };
        let trouble = match victim.standstill {
            Some(standstill) => trouble.at(standstill),
            None => trouble.at_entry(victim.entry, 0),
        };
        let severity = trouble.severity.min(victim.severity());
        Trouble { severity, ..trouble }.preceded_by(victim.link()).in_log(victim.log).on_host(self.host)
    }
}

impl<'e, 'a> Victim<'e, 'a> {
    fn worst_first(logs: &'e [Evidence<'a>]) -> Vec<Self> {
        let mut all = Vec::new();
        for log in logs {
            for standstill in &log.standstills {
                let victim = |cause| Self { log, entry: standstill.entry, standstill: Some(standstill), cause };
                all.extend(standstill.beneath.map(victim));
            }
            for failure in &log.failures {
                let is_recent = log.severity_by_age(failure.mark.written_at()) == Severity::Warning;
                let victim = |cause| Self { log, entry: failure.entry, standstill: None, cause };
                all.extend(failure.beneath.filter(|_| is_recent).map(victim));
            }
        }
        all.sort_by_cached_key(|one| (one.severity(), Reverse(one.standstill.map(|found| found.view.waiting.len()))));
        all
    }

    pub(crate) fn severity(&self) -> Severity {
        match self.standstill {
            Some(found) if !matches!(found.activity, Activity::Running { .. }) => Severity::Critical,
            Some(found) if found.entries_behind(self.log) > 0 => Severity::Critical,
            _ => Severity::Warning,
        }
    }

    pub(crate) fn link(&self) -> String {
        let entry = described(self.entry);
        let Some(standstill) = self.standstill else {
            return format!("{entry} used up its tries, and failed with code {}.", codes::UNFINISHED);
        };
        let host = &standstill.view.host;
        let behind = entries(standstill.entries_behind(self.log));
        match standstill.activity {
            Activity::Running { since, .. } => {
                format!(
                    "{host} has been running {entry} for {}, with {behind} behind it.",
                    roughly(self.log.age(since))
                )
            }
            _ => format!("{host} cannot get past {entry}, with {behind} behind it."),
        }
    }
}
