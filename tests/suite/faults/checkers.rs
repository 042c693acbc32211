//! What must hold of every history.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default)]
pub struct History {
    /// The statements whose submission was acknowledged, and their entries.
    pub acknowledged: Vec<(String, String)>,
    /// Each entry seen in the queue, and its statement.
    pub queued: BTreeMap<String, String>,
    /// The code of each mark seen, by entry and host.
    pub marks: BTreeMap<(String, String), i32>,
    /// Each call of an engine, as entry and host, in order.
    pub runs: Vec<(String, String)>,
    /// Each crash after a journal had recorded a start, as entry and host. The engine may not have been called yet.
    pub cut_short: Vec<(String, String)>,
}

pub const HOSTS: [&str; 3] = ["a", "b", "c"];
type Checker = fn(&History) -> bool;

const CHECKERS: [(&str, Checker); 5] = [
    ("no acknowledged entry is lost", no_acknowledged_entry_is_lost),
    ("none is queued twice", none_is_queued_twice),
    ("each host runs in order", each_host_runs_in_order),
    ("no statement is run again", no_statement_is_run_again),
    ("at most once per shard", at_most_once_per_shard),
];

impl History {
    pub fn violations(&self) -> Vec<&'static str> {
        CHECKERS.iter().filter(|(_, holds)| !holds(self)).map(|(name, _)| *name).collect()
    }

    fn is_for_shards(&self, entry: &str) -> bool {
        self.queued.get(entry).is_some_and(|statement| statement.starts_with("ALTER"))
    }

    fn ran(&self, entry: &str, host: &str) -> bool {
        self.runs.contains(&(entry.into(), host.into()))
    }
}

/// Every host reports on it. Success means that it was really started there or in that shard. So does doubt, unless a crash
/// came between the journal's record and the engine.
fn no_acknowledged_entry_is_lost(history: &History) -> bool {
    history.acknowledged.iter().all(|(statement, entry)| {
        let has_host_or_peer = |events: &[(String, String)], host: &str| {
            let is_peer = |other: &str| history.is_for_shards(entry) && host != "c" && other != "c";
            events.iter().any(|(name, other)| name == entry && (other == host || is_peer(other)))
        };
        let is_accounted_for = |host: &str| match history.marks.get(&(entry.clone(), host.into())) {
            Some(0) => has_host_or_peer(&history.runs, host),
            Some(341) => has_host_or_peer(&history.runs, host) || has_host_or_peer(&history.cut_short, host),
            _ => false,
        };
        history.queued.get(entry) == Some(statement) && HOSTS.into_iter().all(is_accounted_for)
    })
}

fn none_is_queued_twice(history: &History) -> bool {
    history.queued.values().collect::<BTreeSet<_>>().len() == history.queued.len()
}

fn each_host_runs_in_order(history: &History) -> bool {
    HOSTS.iter().all(|host| history.runs.iter().filter(|(_, runner)| runner == host).is_sorted())
}

fn no_statement_is_run_again(history: &History) -> bool {
    history.runs.iter().collect::<BTreeSet<_>>().len() == history.runs.len()
}

fn at_most_once_per_shard(history: &History) -> bool {
    history
        .queued
        .keys()
        .all(|entry| !(history.is_for_shards(entry) && history.ran(entry, "a") && history.ran(entry, "b")))
}

#[test]
fn each_checker_fails_on_its_planted_fault() {
    let pair = |a: &str, b: &str| (a.to_owned(), b.to_owned());
    let sound = History {
        acknowledged: vec![pair("DROP", "q1"), pair("ALTER", "q2")],
        queued: [pair("q1", "DROP"), pair("q2", "ALTER")].into(),
        marks: ["q1", "q2"].iter().flat_map(|entry| HOSTS.map(|host| (pair(entry, host), 0))).collect(),
        runs: vec![pair("q1", "a"), pair("q1", "b"), pair("q1", "c"), pair("q2", "a"), pair("q2", "c")],
        cut_short: Vec::new(),
    };
    assert_eq!(sound.violations(), [""; 0]);
    let faults: [fn(&mut History); 5] = [
        |history| drop(history.runs.remove(1)),
        |history| drop(history.queued.insert("q3".into(), "DROP".into())),
        |history| history.runs.swap(0, 3),
        |history| history.runs.push(("q2".into(), "c".into())),
        |history| history.runs.push(("q2".into(), "b".into())),
    ];
    let mut baseless_doubt = sound.clone();
    baseless_doubt.runs.remove(1);
    baseless_doubt.marks.insert(pair("q1", "b"), 341);
    assert_eq!(baseless_doubt.violations(), [CHECKERS[0].0]);
    let mut founded_doubt = History { cut_short: vec![pair("q1", "b")], ..baseless_doubt };
    assert_eq!(founded_doubt.violations(), [""; 0]);
    founded_doubt.marks.insert(pair("q1", "b"), 0);
    assert_eq!(founded_doubt.violations(), [CHECKERS[0].0]);
    for (plant, (name, _)) in faults.iter().zip(CHECKERS) {
        let mut history = sound.clone();
        plant(&mut history);
        assert_eq!(history.violations(), [name]);
    }
}
