//! `host-down`: a host that used to answer does nothing, and nothing shows that its server runs.

use super::prelude::*;
use crate::diagnosis::wording::has_not_started;

pub(super) const RULE: Rule = Rule { find, needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for (standstill, idle) in evidence.idle_hosts() {
        let view = standstill.view;
        if idle.sign_of_life.is_some() || !view.has_ever_answered() {
            continue;
        }
        let (why, confidence) = match view.online {
            Some(_) => ("It has no live marker in the registry.", Confidence::High),
            None => {
                ("It does not use the registry, so host-down and worker-stalled look the same.", Confidence::Medium)
            }
        };
        let seen = format!("{} {why}", has_not_started(standstill.entry, evidence.age(idle.since)));
        let remedy = Remedy::new(
            Action::StartHost,
            "Bring back the server or its ZooKeeper connection, and it catches up by itself. If it is gone for good, \
             skip each of its entries, starting with:",
        );
        let remedy = remedy.with_step(Step::skip(standstill.entry, &view.host));
        found.push(Trouble::new(Severity::Critical, seen, remedy).at(standstill).with_confidence(confidence));
    }
    found
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, b_is_behind};

    #[tokio::test]
    async fn the_registry_makes_it_certain() {
        let (scene, _) = b_is_behind().await;
        expect![[r#"
            host-down critical b 1 1, medium, start-host
            It has not started query-0000000001 (DROP TABLE t ON CLUSTER c) in 60 min. It does not use the registry, so host-down and worker-stalled look the same.
            Bring back the server or its ZooKeeper connection, and it catches up by itself. If it is gone for good, skip each of its entries, starting with:
            ddlq skip --entry query-0000000001 --host b:9000
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.online(&["a"]).await;
        expect![[r#"
            host-down critical b 1 1, high, start-host
            It has not started query-0000000001 (DROP TABLE t ON CLUSTER c) in 60 min. It has no live marker in the registry.
            Bring back the server or its ZooKeeper connection, and it catches up by itself. If it is gone for good, skip each of its entries, starting with:
            ddlq skip --entry query-0000000001 --host b:9000
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }

    #[tokio::test]
    async fn not_in_a_rolling_restart_or_between_two_entries() {
        let (scene, head) = b_is_behind().await;
        assert_eq!(scene.findings_at(100).await, "");
        scene.done_by(SQL, BOTH, &["a"]).await;
        scene.at(HOUR - 1).finish(&head, "b", 0).await;
        assert_eq!(scene.findings_at(HOUR).await, "");
    }
}
