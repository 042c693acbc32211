//! `worker-stalled`: a host does nothing, though its server runs.

use super::prelude::*;
use crate::diagnosis::evidence::SignOfLife;
use crate::diagnosis::wording::has_not_started;

pub(super) const RULE: Rule = Rule { find, needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for (standstill, idle) in evidence.idle_hosts() {
        let (sign, confidence) = match idle.sign_of_life {
            Some(SignOfLife::RegistryMarker) => ("its registry marker is live", Confidence::High),
            Some(SignOfLife::LaterSubmission) => ("it has submitted entries since", Confidence::Medium),
            None => continue,
        };
        let stands = has_not_started(standstill.entry, evidence.age(idle.since));
        let seen = format!("{stands} Yet {sign}, and it is running nothing.");
        let remedy = Remedy::new(
            Action::RestartHost,
            "Its DDL worker has stopped. Keep the server's log, which has the reason, and restart that server:",
        );
        let remedy = remedy.with_step(Step::Shell("systemctl restart clickhouse-server".into()));
        found.push(Trouble::new(Severity::Critical, seen, remedy).at(standstill).with_confidence(confidence));
    }
    found
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{HOUR, SQL, Scene, b_is_behind};

    #[tokio::test]
    async fn a_live_marker_shows_it() {
        let (scene, _) = b_is_behind().await;
        scene.online(&["a", "b"]).await;
        expect![[r#"
            worker-stalled critical b 1 1, high, restart-host
            It has not started query-0000000001 (DROP TABLE t ON CLUSTER c) in 60 min. Yet its registry marker is live, and it is running nothing.
            Its DDL worker has stopped. Keep the server's log, which has the reason, and restart that server:
            systemctl restart clickhouse-server
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.at(HOUR / 2).session.set(&scene.paths.registration("b:9000"), b"", None).await.unwrap();
        assert_eq!(scene.findings_at(HOUR / 2 + 5).await, "", "scanning after a restart");
    }

    #[tokio::test]
    async fn so_does_an_entry_that_it_submitted_while_stuck() {
        let (scene, _) = b_is_behind().await;
        let own = ddlq_protocol::Entry { initiator: Scene::id("b"), ..Scene::entry(SQL, &["a", "b"]) };
        scene.finish(&scene.at(HOUR / 2).submit_bytes(&own.to_bytes()).await, "a", 0).await;
        expect![[r#"
            worker-stalled critical b 1 2, medium, restart-host
            It has not started query-0000000001 (DROP TABLE t ON CLUSTER c) in 60 min. Yet it has submitted entries since, and it is running nothing.
            Its DDL worker has stopped. Keep the server's log, which has the reason, and restart that server:
            systemctl restart clickhouse-server
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }
}
