//! Trouble that belongs to an entry rather than a host.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use ddlq_protocol::{Statement, codes};

use super::Severity::{Critical, Info, Warning};
use super::hosts::Blocked;
use super::wording::{described, entries, milliseconds, some_of};
use super::{Case, Finding, Kind, Severity, shell_word};
use crate::model::shorten;
use crate::{EntryState, HostProgress, Mark};

/// The errors of a server that cannot read an entry.
const CANNOT_READ: [i32; 3] =
    [codes::CANNOT_PARSE_INPUT_ASSERTION_FAILED, codes::SYNTAX_ERROR, codes::UNKNOWN_FORMAT_VERSION];

pub(super) fn findings(case: &Case, blocked: &Blocked) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (at, entry) in case.reading.entries.iter().enumerate() {
        let waiting = blocked.get(&at).copied().unwrap_or(0);
        findings.extend(
            half_deleted(case, entry, waiting)
                .or_else(|| unreadable(case, entry, waiting))
                .map(|finding| finding.at(entry, waiting)),
        );
    }
    if !case.reading.strays.is_empty() {
        let evidence = format!(
            "The queue has children that are not entries: {}. Workers ignore them, but ClickHouse's own table fails \
             on them.",
            some_of(&case.reading.strays)
        );
        findings.push(Finding::new(
            Kind::UnreadableEntry,
            Info,
            evidence,
            "Move them out of the queue's directory with a ZooKeeper client.".into(),
        ));
    }
    findings.extend(failures(case));
    findings
}

fn half_deleted(case: &Case, entry: &EntryState, waiting: usize) -> Option<Finding> {
    let (severity, evidence, advice) = match (entry.has_active, entry.has_finished) {
        _ if !case.is_long_ago(entry.submission.create_time) => return None,
        (false, true) => (
            if waiting > 0 { Critical } else { Warning },
            "has `finished` but no `active`, and stays so: a cleaner stopped halfway. Hosts without a mark loop on \
             code 341",
            format!(
                "Complete the deletion. Do not create `active` again, or hosts could run the statement twice:{}",
                case.command("remove", entry, None)
            ),
        ),
        (true, false) => {
            let create = format!(
                "create {} ''",
                ddlq_protocol::escape::quote_string(&format!("{}/{}/finished", case.reading.queue_path, entry.name()))
            );
            let advice = format!(
                "Create the missing directory, under your chroot if you have one:\nclickhouse-keeper-client -q {}",
                shell_word(&create)
            );
            (
                Critical,
                "has `active` but no `finished`, so ClickHouse runs it, cannot mark it, and runs it again",
                advice,
            )
        }
        _ => return None,
    };
    Some(Finding::new(Kind::HalfDeletedEntry, severity, format!("{} {evidence}.", described(entry)), advice))
}

fn unreadable(case: &Case, entry: &EntryState, waiting: usize) -> Option<Finding> {
    let is_refusal = |host: &&HostProgress| host.failure().is_some_and(|mark| CANNOT_READ.contains(&mark.outcome.code));
    let refusers: Vec<_> = entry.hosts.iter().filter(is_refusal).collect();
    let fault = entry.submission.fault.as_ref().or(entry.fault.as_ref());
    let (severity, evidence) = match (refusers.first().and_then(|host| host.mark()), fault) {
        (Some(mark), _) => {
            let hosts = some_of(refusers.iter().map(|host| &host.host));
            (
                if waiting > 0 { Critical } else { recent_or_info(case, mark) },
                format!("{hosts} could not read {}: {}", described(entry), shorten(&mark.outcome.message, 120)),
            )
        }
        (None, Some(fault)) if entry.submission.is_newer_format => {
            let evidence = format!("{}: {fault}. No server has complained, so this is a limit of ddlq.", entry.name());
            return Some(Finding::new(Kind::UnreadableEntry, Info, evidence, "Upgrade ddlq.".into()));
        }
        (None, Some(fault)) => (if waiting > 0 { Critical } else { Warning }, format!("{}: {fault}.", entry.name())),
        (None, None) => return None,
    };
    let advice = format!(
        "Align the servers' versions, or lower distributed_ddl_entry_format_version. If it holds a server up, remove \
         it:{}",
        case.command("remove", entry, None)
    );
    Some(Finding::new(Kind::UnreadableEntry, severity, evidence, advice))
}

fn recent_or_info(case: &Case, mark: &Mark) -> Severity {
    if case.reading.now - mark.time <= milliseconds(case.options.recent_failures) { Warning } else { Info }
}

/// "Already exists" for a CREATE, and "does not exist" for a DROP, leave the host as was wanted.
fn reached_its_goal(entry: &EntryState, code: i32) -> bool {
    const DUPLICATE_COLUMN: i32 = 15;
    const UNKNOWN_USER: i32 = 192;
    const ACCESS_ENTITY_ALREADY_EXISTS: i32 = 493;
    const UNKNOWN_ROLE: i32 = 511;
    let statement = Statement::new(&entry.submission.query);
    let starts_with = |verb| statement.tokens().first().is_some_and(|first| first.is(verb));
    match code {
        codes::TABLE_ALREADY_EXISTS | codes::DATABASE_ALREADY_EXISTS | ACCESS_ENTITY_ALREADY_EXISTS => {
            starts_with("CREATE")
        }
        codes::UNKNOWN_TABLE | codes::UNKNOWN_DATABASE | UNKNOWN_USER | UNKNOWN_ROLE => starts_with("DROP"),
        // On some hosts only, it shows that the schemas had drifted.
        DUPLICATE_COLUMN => {
            statement.alter_commands().len() == 1 && entry.hosts.iter().all(|host| host.failure().is_some())
        }
        _ => false,
    }
}

/// The statement without what differs when it is submitted again.
fn essence(entry: &EntryState) -> String {
    let sql = Statement::new(&entry.submission.query).without_on_cluster();
    let tokens = ddlq_protocol::lexer::significant(&sql);
    let kept = tokens.iter().enumerate().filter(|(at, token)| {
        !(token.is_any(&["IF", "NOT", "EXISTS", "UUID"]) || *at > 0 && tokens[at - 1].is("UUID"))
    });
    kept.map(|(_, token)| token.text).collect::<Vec<_>>().join(" ")
}

type Failure<'a> = (&'a EntryState, &'a HostProgress, &'a Mark);

/// One finding for each code. A failure that a later run of the same statement mended is left out.
fn failures(case: &Case) -> Vec<Finding> {
    let all = &case.reading.entries;
    let Some(first) = all.iter().position(|entry| entry.hosts.iter().any(|host| host.failure().is_some())) else {
        return Vec::new();
    };
    let mut later_runs = BTreeMap::<String, Vec<&EntryState>>::new();
    let mut groups = BTreeMap::<(Severity, i32), Vec<Failure>>::new();
    for entry in all[first..].iter().rev() {
        let reruns = later_runs.entry(essence(entry)).or_default();
        for (host, mark) in entry.hosts.iter().filter_map(|host| Some((host, host.failure()?))) {
            let is_mended = reruns.iter().any(|rerun| {
                rerun.host(&host.host.id).and_then(HostProgress::mark).is_some_and(|mark| mark.outcome.code == 0)
            });
            if !is_mended && !CANNOT_READ.contains(&mark.outcome.code) {
                let severity = if mark.outcome.is_skip() || reached_its_goal(entry, mark.outcome.code) {
                    Info
                } else {
                    recent_or_info(case, mark)
                };
                groups.entry((severity, mark.outcome.code)).or_default().push((entry, host, mark));
            }
        }
        reruns.push(entry);
    }
    let finding = |((severity, code), marks): ((Severity, i32), Vec<Failure>)| {
        let (newest, _, mark) = marks[0];
        let hosts: BTreeSet<_> = marks.iter().map(|(_, host, _)| &host.host).collect();
        let count = marks.iter().map(|(entry, ..)| entry.name()).collect::<HashSet<_>>().len();
        let is_mixed = newest.hosts.iter().any(|host| host.mark().is_some_and(|mark| mark.outcome.code == 0));
        let meaning = match () {
            () if code == codes::INCONSISTENT_CLUSTER_DEFINITION => {
                "The servers disagree on the cluster's definition, so align their configs."
            }
            () if mark.outcome.is_skip() || reached_its_goal(newest, code) => {
                "That may be what was wanted; if so, do nothing."
            }
            () if is_mixed => {
                "Other hosts succeeded, so the schemas may differ: run it again on the failed hosts only, never a \
                 RENAME or EXCHANGE across the cluster."
            }
            () => "No host succeeded, so correct the statement.",
        };
        let evidence = format!(
            "{} failed with code {code} {} on {}. The latest is {}: {}",
            entries(count),
            codes::name(code).unwrap_or(""),
            some_of(&hosts),
            described(newest),
            shorten(&mark.outcome.message, 120)
        );
        let query = format!(
            "SELECT entry, host, port, exception_text FROM system.distributed_ddl_queue WHERE exception_code = {code}"
        );
        let advice = format!("This does not block the queue. {meaning}\n{} {}", case.ddlq("query"), shell_word(&query));
        let host = hosts.first().filter(|_| hosts.len() == 1).map(|host| std::sync::Arc::clone(host));
        Finding { host, ..Finding::new(Kind::FinishedWithErrors, severity, evidence, advice).at(newest, 0) }
    };
    groups.into_iter().map(finding).collect()
}
