//! `retry-loop`: an entry is started and given up again and again, and never gets a mark.

use super::prelude::*;
use crate::diagnosis::evidence::Standstill;
use crate::diagnosis::wording::{shell_word, where_target};

pub(super) const RULE: Rule = Rule { find: Find::InEachLog(find), needs_second_reading: true };

/// The worker wraps the error that it will retry in one with code 341. A database's worker does not.
const LATEST_ERROR: &str = "SELECT argMax(last_error_message, (code = 341, value)) FROM system.errors \
                            WHERE last_error_time > now() - 30 AND NOT remote";

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for standstill in evidence.unexplained_standstills() {
        if let Activity::Restarting { times, is_registering_again } = standstill.activity {
            found.push(describe(evidence, standstill, times, is_registering_again));
        }
    }
    found
}

fn describe(evidence: &Evidence, standstill: &Standstill, times: usize, is_registering_again: bool) -> Trouble {
    let Standstill { view, entry, .. } = standstill;
    let queued_at = entry.submission.created_at();
    let age = roughly(evidence.age(queued_at));
    let mut seen = match times {
        0 => format!("It has not started {} in {age}.", described(entry)),
        _ => {
            format!("{} was started and given up {} in {age} without a mark.", described(entry), counted(times, "time"))
        }
    };
    // The count is the entry's, so it may be another host's doing.
    let confidence = if is_registering_again {
        seen += &format!(
            " Its worker registers anew after each error, and has done so {}.",
            counted(view.presence.announcements as usize, "time")
        );
        if times > 0 { Confidence::High } else { Confidence::Medium }
    } else if entry.hosts.len() == 1 {
        Confidence::High
    } else if view.running.is_some() || view.online == Some(true) {
        Confidence::Medium
    } else {
        seen += " The attempts may be another host's; then this one is host-down.";
        Confidence::Low
    };
    let severity = if times > 0 && evidence.is_long_ago(queued_at) { Severity::Critical } else { Severity::Warning };
    let error = evidence.ask_for_message(&view.host, LATEST_ERROR.into(), "The server's latest error is");
    let error = error.or(Some("The error is not stored in ZooKeeper.".into()));
    Trouble::new(severity, seen, remedy(evidence, standstill)).with_confidence(confidence).at(standstill).because(error)
}

fn remedy(evidence: &Evidence, standstill: &Standstill) -> Remedy {
    let Standstill { view, entry, .. } = standstill;
    let explanation = "Find the error in the host's log and remove its cause (a read-only table, a memory limit); the \
                       entry then completes:";
    let search = format!("grep {} /var/log/clickhouse-server/clickhouse-server.log", shell_word(entry.name()));
    let remedy = Remedy::new(Action::Inspect, explanation).with_step(Step::Shell(search));
    // A database's replica needs every entry.
    if evidence.is_database() {
        return remedy;
    }
    let remedy =
        remedy.then("If it can never succeed there, give it up on that host:", Step::skip(entry, &view.host, true));
    match evidence.target(entry).filter(|_| entry.submission.statement().may_mutate()) {
        Some(target) => {
            let sql = format!(
                "SELECT mutation_id, command, is_done, latest_fail_reason FROM system.mutations {}",
                where_target(&target)
            );
            let warning = "Each attempt may have started the mutation anew, so it may be applied more than once. On that host, run:";
            remedy.then(warning, Step::ServerSql(sql))
        }
        None => remedy,
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{HOUR, b_is_behind};

    #[tokio::test]
    async fn a_few_extra_attempts_are_no_loop() {
        let (scene, head) = b_is_behind().await;
        for attempt in 1..=20 {
            scene.at(HOUR).start(&head, "b").await;
            assert_eq!(scene.findings_at(HOUR).await.is_empty(), attempt <= 4, "attempt {attempt}");
            scene.remove(&head, &["active", "b:9000"]).await;
        }
        expect![[r#"
            retry-loop critical b 1 1, low, inspect
            query-0000000001 (DROP TABLE t ON CLUSTER c) was started and given up 19 times in 60 min without a mark. The attempts may be another host's; then this one is host-down. The error is not stored in ZooKeeper.
            Find the error in the host's log and remove its cause (a read-only table, a memory limit); the entry then completes:
            grep query-0000000001 /var/log/clickhouse-server/clickhouse-server.log
            If it can never succeed there, give it up on that host:
            ddlq skip --entry query-0000000001 --host b:9000 --force
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.start(&head, "b").await;
        expect![[r#"
            retry-loop critical b 1 1, medium, inspect
            query-0000000001 (DROP TABLE t ON CLUSTER c) was started and given up 19 times in 60 min without a mark. The error is not stored in ZooKeeper.
            Find the error in the host's log and remove its cause (a read-only table, a memory limit); the entry then completes:
            grep query-0000000001 /var/log/clickhouse-server/clickhouse-server.log
            If it can never succeed there, give it up on that host:
            ddlq skip --entry query-0000000001 --host b:9000 --force
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.finish(&head, "b", 0).await;
        assert_eq!(scene.findings_at(2 * HOUR).await, "");
    }
}
