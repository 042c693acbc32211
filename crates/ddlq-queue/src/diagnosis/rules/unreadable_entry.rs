//! `unreadable-entry`: a server or ddlq cannot read an entry, or the queue has children that are not entries.

use super::prelude::*;
use crate::text::shorten;
use crate::{EntryState, HostProgress};

pub(super) const RULE: Rule = Rule { find, needs_second_reading: false };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for (index, entry) in evidence.entries().enumerate() {
        // That has a finding of its own, whose remedy serves for both.
        if evidence.is_half_deleted(entry) {
            continue;
        }
        let waiting = evidence.waiting_behind_damage(index);
        if let Some(trouble) = refused_by_servers(evidence, entry, waiting).or_else(|| unread_by_ddlq(entry, waiting)) {
            found.push(trouble.at_entry(entry, waiting));
        }
    }
    if !evidence.reading.strays.is_empty() {
        found.push(strays(&evidence.reading.strays));
    }
    found
}

fn refused_by_servers(evidence: &Evidence, entry: &EntryState, waiting: usize) -> Option<Trouble> {
    let has_refused = |host: &&HostProgress| host.failure().is_some_and(|mark| evidence.is_refusal_to_read(mark));
    let refusers: Vec<_> = entry.hosts.iter().filter(has_refused).collect();
    let mark = refusers.first()?.mark()?;
    let hosts = some_of(refusers.iter().map(|progress| &progress.host));
    let seen = format!("{hosts} could not read {}: {}", described(entry), shorten(&mark.outcome.message, 120));
    let severity = if waiting > 0 { Severity::Critical } else { evidence.severity_by_age(mark) };
    Some(Trouble::new(severity, seen, align_versions(entry)))
}

fn unread_by_ddlq(entry: &EntryState, waiting: usize) -> Option<Trouble> {
    let fault = entry.submission.fault.as_ref().or(entry.fault.as_ref())?;
    if entry.submission.is_newer_format {
        let seen = format!("{}: {fault}. No server has complained, so this is a limit of ddlq.", entry.name());
        return Some(Trouble::new(Severity::Info, seen, Remedy::new(Action::Nothing, "Upgrade ddlq.")));
    }
    let severity = if waiting > 0 { Severity::Critical } else { Severity::Warning };
    Some(Trouble::new(severity, format!("{}: {fault}.", entry.name()), align_versions(entry)))
}

fn align_versions(entry: &EntryState) -> Remedy {
    let explanation = "Align the servers' versions, or lower distributed_ddl_entry_format_version. If it holds a server \
                       up, remove it:";
    Remedy::new(Action::FixConfig, explanation).with_step(Step::remove(entry))
}

fn strays(names: &[String]) -> Trouble {
    let seen = format!(
        "The queue has children that are not entries: {}. Workers ignore them, but ClickHouse's own table fails on them.",
        some_of(names)
    );
    let remedy = Remedy::new(Action::Inspect, "Move them out of the queue's directory with a ZooKeeper client.");
    Trouble::new(Severity::Info, seen, remedy)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{HOUR, Scene};

    #[tokio::test]
    async fn a_newer_format_is_trouble_only_if_a_server_says_so() {
        let scene = Scene::in_memory().await;
        let newer = scene.submit_bytes(b"version: 9\nquery: DROP TABLE t\nhosts: ['a:9000']\n").await;
        scene.finish(&newer, "a", 0).await;
        scene.done_by("DROP ? ? that only ddlq cannot parse '", &["a"], &["a"]).await;
        expect![[r#"
            unreadable-entry info - 0 0, high, none
            query-0000000000: entry format 9 is unknown; ddlq reads formats 1, 2 and 4 to 8. No server has complained, so this is a limit of ddlq.
            Upgrade ddlq.
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.finish(&newer, "old.example.com", 287).await;
        scene.submit_bytes(b"rubbish").await;
        expect![[r#"
            unreadable-entry warning - 0 0, high, fix-config
            old.example.com:9000 could not read query-0000000000 (DROP TABLE t): Code: 287. It went wrong.
            Align the servers' versions, or lower distributed_ddl_entry_format_version. If it holds a server up, remove it:
            ddlq remove --entry query-0000000000
            unreadable-entry warning - 2 0, high, fix-config
            query-0000000002: unreadable entry: expected "version: " at byte 0.
            Align the servers' versions, or lower distributed_ddl_entry_format_version. If it holds a server up, remove it:
            ddlq remove --entry query-0000000002
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }

    #[tokio::test]
    async fn strays_are_named() {
        let scene = Scene::in_memory().await;
        scene.put("notes", &[], b"").await;
        expect![[r#"
            unreadable-entry info - - 0, high, inspect
            The queue has children that are not entries: notes. Workers ignore them, but ClickHouse's own table fails on them.
            Move them out of the queue's directory with a ZooKeeper client.
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }
}
