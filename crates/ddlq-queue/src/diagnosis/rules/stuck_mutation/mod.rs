//! `stuck-mutation`: an old mutation is not done on a replica, and DDL waits for it or will.
//!
//! In the znodes a failing mutation and a slow one look alike. Only the server can say that it fails.

mod giving_up;

use super::prelude::*;
use crate::diagnosis::evidence::{ReplicaFault, TableTrouble};
use crate::text::shorten;
use giving_up::Plan;

pub(super) const RULE: Rule = Rule { find: Find::Overall(find), needs_second_reading: true };

fn find(logs: &[Evidence]) -> Vec<Trouble> {
    let mut tables = TableTrouble::all(logs, ReplicaFault::Mutation);
    // Only so many questions are asked.
    tables.sort_by_key(|table| table.victim.is_none());
    tables.iter().filter_map(|table| describe(&logs[0], table)).collect()
}

fn describe(evidence: &Evidence, table: &TableTrouble) -> Option<Trouble> {
    let replica = table.lead.replica;
    let undone = replica.undone.first()?;
    let created_at = table.mutation_created_at();
    if table.victim.is_none() && !evidence.is_long_ago(created_at?) {
        return None;
    }
    let commands = undone.mutation.as_ref().map(|mutation| mutation.commands.join(", ")).unwrap_or_default();
    let mut seen = format!("Mutation {} of {} is not done on {}", undone.id, table.name.quoted(), table.hosts());
    if let Some(created_at) = created_at {
        seen += &format!(" after {}: {}", roughly(evidence.age(created_at)), shorten(&commands, 100));
    }
    seen += ".";
    if let Some(parts) = undone.parts_to_do() {
        seen += &format!(" It has {} to do on {}.", counted(parts.len(), "part"), table.host);
    }
    let advanced_at = replica.advanced_at.filter(|time| !evidence.is_long_ago(*time));
    if let Some(time) = advanced_at {
        seen += &format!(" It is advancing: it finished a part {} ago.", roughly(evidence.age(time)));
    } else if table.victim.is_none() && replica.blocks_alters() {
        seen += " Later ALTERs of the table will wait for it.";
    }

    let plan = Plan::of(evidence, table, undone);
    let is_in_the_way = replica.blocks_alters() && advanced_at.is_none();
    let severity = if plan.is_failing() || is_in_the_way { Severity::Warning } else { Severity::Info };
    let remedy = match plan.remedy_for_twin() {
        Some(remedy) => remedy,
        None if advanced_at.is_some() && !plan.is_failing() => {
            Remedy::new(Action::Wait, "Let it finish. To follow it:").with_step(Step::Watch)
        }
        None => plan.remedy(),
    };
    let host = if remedy.action == Action::KillMutation { plan.acting_host() } else { table.host };
    Some(table.complete(Trouble::new(severity, seen, remedy).because(plan.what_the_server_says())).on_host(host))
}
