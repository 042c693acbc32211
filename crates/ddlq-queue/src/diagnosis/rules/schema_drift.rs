//! `schema-drift`: a host's schema is not that of its peers.

use std::collections::{BTreeMap, HashSet};

use super::prelude::*;
use crate::diagnosis::wording::with_full_stop;
use crate::drift::names_in;
use crate::text::shorten;
use crate::{Difference, Host};

pub(super) const RULE: Rule = Rule { find: Find::Overall(find), needs_second_reading: true };

fn find(logs: &[Evidence]) -> Vec<Trouble> {
    let drift = &logs[0].surroundings.drift;
    if drift.differences.is_empty() {
        return Vec::new();
    }
    let in_flux = names_in_flux(logs);
    let mut by_host = BTreeMap::<&Host, Vec<&Difference>>::new();
    for difference in drift.differences.iter().filter(|difference| !difference.is_unknown()) {
        let mut names = difference.table.iter().chain(&difference.database);
        if !names.any(|name| in_flux.contains(name) || drift.changed_meanwhile.contains(name)) {
            by_host.entry(&difference.host).or_default().push(difference);
        }
    }
    by_host.values().map(|differences| describe(differences)).collect()
}

/// The tables and databases on which the hosts may differ only because a change is on its way. Other rules say if it is stuck.
fn names_in_flux(logs: &[Evidence]) -> HashSet<String> {
    let mut names = HashSet::new();
    for log in logs {
        let waiting: HashSet<_> = log.hosts_with_work().flat_map(|view| &view.waiting).collect();
        names.extend(waiting.into_iter().flat_map(|&index| names_in(&log.entry(index).submission)));
    }
    let replicas = logs[0].tables().all.iter().flat_map(|table| &table.replicas);
    names.extend(replicas.filter(|view| view.replica.is_behind()).filter_map(|view| Some(view.name()?.table.clone())));
    names
}

/// They are all on one host.
fn describe(differences: &[&Difference]) -> Trouble {
    let matters = |difference: &&&Difference| !difference.what.starts_with("comment");
    let (first, severity) = match differences.iter().find(matters) {
        Some(first) => (first, Severity::Warning),
        None => (&differences[0], Severity::Info),
    };
    let mut seen = with_full_stop(&format!(
        "In {}, {} is {} there, but {} on its peers",
        first.object(),
        first.what,
        shorten(&first.found, 80),
        shorten(&first.expected, 80)
    ));
    if first.is_about_whole_object() {
        seen = format!(
            "The {} {} is {} there, but {} on its peers.",
            first.what,
            first.object(),
            first.found,
            first.expected
        );
    }
    if differences.len() > 1 {
        let mut objects: Vec<_> = differences.iter().map(|difference| difference.object()).collect();
        objects.dedup();
        seen += &format!(" It has {} in all, in {}.", counted(differences.len(), "difference"), some_of(objects));
    }
    let advice = "Its peers may be the ones that are wrong. Mend the hosts one by one, without ON CLUSTER, or name what is meant with \
                  --drift-ignore. To list the differences:";
    let mut trouble = Trouble::new(severity, seen, Remedy::new(Action::Inspect, advice).with_step(Step::ListDrift));
    trouble.place.database = first.database.clone();
    trouble.place.table = first.table.clone();
    trouble.on_host(&first.host)
}
