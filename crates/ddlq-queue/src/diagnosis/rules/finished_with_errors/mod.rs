//! `finished-with-errors`: hosts ran entries and failed. Failures that share a cause, a code and a severity make one
//! finding.

mod advice;
mod cleaned;
mod out_of_tries;

use std::collections::{BTreeMap, BTreeSet};

use ddlq_protocol::codes;

use super::prelude::*;
use crate::diagnosis::evidence::{Failure, FailureCause};
use crate::diagnosis::wording::with_full_stop;
use crate::text::shorten;

pub(super) const RULE: Rule = Rule { find: Find::InQueue(find), needs_second_reading: false };

/// The most entries that one command names. The others follow once these are acknowledged.
const MOST_AT_ONCE: usize = 20;

/// What the failures of one finding have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    severity: Severity,
    code: i32,
    cause: FailureCause,
    has_succeeded_elsewhere: bool,
}

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut groups = BTreeMap::<GroupKey, Vec<&Failure>>::new();
    for failure in &evidence.failures {
        let severity =
            if needs_no_one(failure) { Severity::Info } else { evidence.severity_by_age(failure.mark.written_at()) };
        let Failure { cause, has_succeeded_elsewhere, mark, .. } = *failure;
        groups
            .entry(GroupKey { severity, code: mark.outcome.code, cause, has_succeeded_elsewhere })
            .or_default()
            .push(failure);
    }
    let in_queue = groups.into_iter().map(|(key, failures)| describe(evidence, key.severity, &failures));
    in_queue.chain(cleaned::find(evidence)).collect()
}

/// Whether it was meant, or leaves the hosts alike.
fn needs_no_one(failure: &Failure) -> bool {
    match failure.cause {
        FailureCause::Skipped | FailureCause::Killed | FailureCause::Replicated | FailureCause::AlreadyGone => true,
        FailureCause::Rejected | FailureCause::Cancelled => !failure.has_succeeded_elsewhere,
        FailureCause::NoReplica
        | FailureCause::OutOfTries
        | FailureCause::Interrupted
        | FailureCause::InDoubt
        | FailureCause::Doubled
        | FailureCause::TriedTwice
        | FailureCause::SkippedAndBack => false,
    }
}

/// The newest of `failures` comes first.
fn describe(evidence: &Evidence, severity: Severity, failures: &[&Failure]) -> Trouble {
    let newest = failures[0];
    let code = newest.mark.outcome.code;
    let hosts: BTreeSet<_> = failures.iter().map(|failure| failure.host).collect();
    let mut names: Vec<_> = failures.iter().map(|failure| failure.entry.name()).collect();
    names.dedup();
    let was = if names.len() == 1 { "was" } else { "were" };
    let (what, message) = match newest.cause {
        FailureCause::Skipped | FailureCause::SkippedAndBack => (format!("{was} skipped with ddlq skip"), None),
        FailureCause::Killed => (format!("{was} stopped with ddlq kill"), None),
        FailureCause::TriedTwice => ("succeeded only at a later attempt".into(), None),
        _ => {
            (format!("failed with code {code} {}", codes::name(code).unwrap_or("")), Some(&newest.mark.outcome.message))
        }
    };
    let mut seen =
        format!("{} {what} on {}. The latest is {}", entries(names.len()), some_of(&hosts), described(newest.entry));
    if let Some(message) = message {
        seen += &format!(": {}", shorten(message, 160));
    }
    let seen = with_full_stop(&seen);

    let mut remedy = advice::remedy(evidence, failures);
    // A second run mends it by itself.
    let is_resubmitted = remedy.action == Action::Resubmit;
    if severity == Severity::Warning && !is_resubmitted {
        if newest.cause == FailureCause::Rejected && remedy.action == Action::Inspect && !newest.is_about_what_exists()
        {
            let advice = "This prints all that such a host lacks, and can run it there:";
            remedy = remedy.then(advice, Step::Replay { host: newest.host.clone() });
        }
        let entries = names.iter().take(MOST_AT_ONCE).map(|name| (*name).to_owned()).collect();
        let host = (hosts.len() == 1).then(|| newest.host.clone());
        remedy = remedy.then(ONCE_DEALT_WITH, Step::Ack { entries, host });
    }
    let mut trouble = Trouble::new(severity, seen, remedy).at_entry(newest.entry, 0);
    if let Some(target) = evidence.target(newest.entry) {
        (trouble.place.database, trouble.place.table) = (target.database, Some(target.table));
    }
    if hosts.len() == 1 || is_resubmitted { trouble.on_host(newest.host) } else { trouble }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, Scene};

    #[tokio::test]
    async fn a_listing_that_is_cut_short_says_so() {
        let scene = Scene::in_memory().await;
        for _ in 0..21 {
            scene.finish(&scene.done_by(SQL, BOTH, &["a"]).await, "b", 60).await;
        }
        assert!(scene.report_at(HOUR).await.contains("To list the latest 20:"));
    }

    #[tokio::test]
    async fn a_failure_that_reached_its_goal_or_was_mended_is_no_warning() {
        let scene = Scene::in_memory().await;
        scene.finish(&scene.done_by(SQL, BOTH, &["a"]).await, "b", 60).await;
        let alter = "ALTER TABLE t ON CLUSTER c ADD COLUMN x Int8";
        scene.finish(&scene.done_by(alter, BOTH, &["a"]).await, "b", 241).await;
        expect![[r#"
            finished-with-errors warning b 1 0, high, inspect
            1 entry failed with code 241 MEMORY_LIMIT_EXCEEDED on b:9000. The latest is query-0000000001 (ALTER TABLE t ON CLUSTER c ADD COLUMN x Int8): Code: 241. It went wrong.
            This does not block the queue. This error can come halfway, so the statement may be done in part. Do not run it again before you have checked that host, and system.mutations there. To list them:
            ddlq query "SELECT entry, host, port, query, exception_text FROM system.distributed_ddl_queue WHERE entry IN ('query-0000000001') AND exception_code = 241"
            Once it is dealt with, say so, and it stops alerting:
            ddlq ack --entry query-0000000001 --host b:9000
            finished-with-errors info b 0 0, high, none
            1 entry failed with code 60 UNKNOWN_TABLE on b:9000. The latest is query-0000000000 (DROP TABLE t ON CLUSTER c): Code: 60. It went wrong.
            This does not block the queue. What it was to drop was not there, so nothing needs doing. To list them:
            ddlq query "SELECT entry, host, port, query, exception_text FROM system.distributed_ddl_queue WHERE entry IN ('query-0000000000') AND exception_code = 60"
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.done_by(&alter.replace("COLUMN", "COLUMN IF NOT EXISTS"), BOTH, BOTH).await;
        assert_eq!(scene.findings_at(HOUR).await, "finished-with-errors info b 0 0");
    }
}
