//! `retry-loop`: an entry is started and given up again and again, and never gets a mark.

use super::prelude::*;
use crate::diagnosis::evidence::Standstill;
use crate::diagnosis::wording::shell_word;

pub(super) const RULE: Rule = Rule { find, needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for standstill in &evidence.standstills {
        if let Activity::Restarting { times } = standstill.activity {
            found.push(describe(evidence, standstill, times));
        }
    }
    found
}

fn describe(evidence: &Evidence, standstill: &Standstill, times: usize) -> Trouble {
    let Standstill { view, entry, .. } = standstill;
    let mut seen = format!(
        "{} was started and given up {times} times in {} without a mark. The error is not stored in ZooKeeper.",
        described(entry),
        roughly(evidence.age(entry.submission.created_at()))
    );
    // The count is the entry's, so it may be another host's doing.
    let confidence = if entry.hosts.len() == 1 {
        Confidence::High
    } else if view.running.is_some() || view.online == Some(true) {
        Confidence::Medium
    } else {
        seen += " The attempts may be another host's; then this one is host-down.";
        Confidence::Low
    };
    let remedy = Remedy::new(
        Action::Inspect,
        "Find the error in the host's log and remove its cause (a read-only table, a memory limit); the entry then \
         completes:",
    );
    let search = format!("grep {} /var/log/clickhouse-server/clickhouse-server.log", shell_word(entry.name()));
    Trouble::new(Severity::Critical, seen, remedy.with_step(Step::Shell(search)))
        .at(standstill)
        .with_confidence(confidence)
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
            query-0000000001 (DROP TABLE t ON CLUSTER c) was started and given up 19 times in 60 min without a mark. The error is not stored in ZooKeeper. The attempts may be another host's; then this one is host-down.
            Find the error in the host's log and remove its cause (a read-only table, a memory limit); the entry then completes:
            grep query-0000000001 /var/log/clickhouse-server/clickhouse-server.log
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.start(&head, "b").await;
        expect![[r#"
            retry-loop critical b 1 1, medium, inspect
            query-0000000001 (DROP TABLE t ON CLUSTER c) was started and given up 19 times in 60 min without a mark. The error is not stored in ZooKeeper.
            Find the error in the host's log and remove its cause (a read-only table, a memory limit); the entry then completes:
            grep query-0000000001 /var/log/clickhouse-server/clickhouse-server.log
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.finish(&head, "b", 0).await;
        assert_eq!(scene.findings_at(2 * HOUR).await, "");
    }
}
