//! `incomplete-reading`: something that the verdict needs could not be read.
//!
//! A log's own znodes always count. A table's count only where an unfinished or failed entry depends on them.

use std::collections::{BTreeSet, HashSet};

use ddlq_protocol::{entry_name, entry_number};
use ddlq_store::GapCause;

use super::prelude::*;
use crate::{EntryState, HostProgress};

pub(super) const RULE: Rule = Rule { find: Find::InEachLog(find), needs_second_reading: false };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    unreadable_znodes(evidence).into_iter().chain(gap_in_history(evidence)).collect()
}

fn gap_in_history(evidence: &Evidence) -> Option<Trouble> {
    let gaps = &evidence.surroundings.past.open_gaps;
    let newest = gaps.last().filter(|_| !evidence.is_database())?;
    let mut seen = format!("Part of what the verdict needs was not recorded: {newest}.");
    if gaps.len() > 1 {
        seen += &format!(" It has {} too.", counted(gaps.len() - 1, "earlier gap"));
    }
    if newest.cause == GapCause::ShownInstead {
        return Some(Trouble::new(
            Severity::Warning,
            seen,
            Remedy::new(Action::Inspect, "Ask for a time that was recorded."),
        ));
    }
    let mut remedy =
        Remedy::new(Action::Inspect, "A host may have missed entries there. Compare the hosts, with --host-url:")
            .with_step(Step::ListDrift);
    if let Some(last) = last_entry_to_acknowledge(evidence) {
        remedy =
            remedy.then("If they agree, say so, and it stops alerting:", Step::AckUpTo { entry: last, host: None });
    }
    Some(Trouble::new(Severity::Warning, seen, remedy))
}

/// The newest entry that is known to be gone.
fn last_entry_to_acknowledge(evidence: &Evidence) -> Option<String> {
    let oldest_left = evidence.entries().find(|entry| entry.cleaning.is_none());
    let before_it = oldest_left.and_then(|oldest| Some(entry_name(entry_number(oldest.name())?.checked_sub(1)?)));
    let unseen = evidence.surroundings.past.open_gaps.iter().filter_map(|gap| match &gap.cause {
        GapCause::Unseen { log, last, .. } if log == evidence.reading.path() => Some(last.clone()),
        _ => None,
    });
    unseen.max().or(before_it)
}

fn unreadable_znodes(evidence: &Evidence) -> Option<Trouble> {
    let mut gaps = evidence.gaps();
    gaps.extend(gaps_of_tables(evidence));
    let first = gaps.first()?;
    let mut seen = format!("Part of what the verdict needs could not be read: {}.", first.trim_end_matches('.'));
    if gaps.len() > 1 {
        seen += &format!(" The same goes for {}.", counted(gaps.len() - 1, "other znode"));
    }
    let advice = if evidence.reading.is_snapshot {
        "Trouble may be hidden there. Read the live ensemble, or take a new snapshot with a login that may read everything."
    } else {
        "Trouble may be hidden there. If access was refused, give ddlq the identity that the servers use for ZooKeeper."
    };
    let trouble = Trouble::new(Severity::Warning, seen, Remedy::new(Action::Inspect, advice));
    match evidence.entries().enumerate().find(|(_, entry)| entry.gap().is_some()) {
        Some((index, entry)) => Some(trouble.at_entry(entry, evidence.waiting_behind_damage(index))),
        None => Some(trouble),
    }
}

fn gaps_of_tables(evidence: &Evidence) -> BTreeSet<String> {
    let unfinished = evidence.entries().filter(|entry| entry.hosts.iter().any(HostProgress::is_waiting));
    let failed = evidence.failures.iter().map(|failure| failure.entry);
    let mut seen_entries = HashSet::new();
    let mut seen_tables = HashSet::new();
    let mut gaps = BTreeSet::new();
    let depends_on_table = |entry: &&EntryState| {
        seen_entries.insert(entry.name().to_owned()) && entry.submission.statement().runs_once_per_shard()
    };
    for entry in unfinished.chain(failed).filter(depends_on_table) {
        if let Some(target) = evidence.target(entry).filter(|target| seen_tables.insert(target.clone())) {
            gaps.extend(evidence.tables().gap_for(&target, entry.submission.hosts()));
        }
    }
    gaps
}
