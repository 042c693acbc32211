//! `host-not-self`: a host has never answered, as when its server does not recognise the listed name as its own.

use super::prelude::*;
use crate::diagnosis::wording::has_not_started;

pub(super) const RULE: Rule = Rule { find, needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for (standstill, idle) in evidence.idle_hosts() {
        if idle.sign_of_life.is_some() || standstill.view.has_ever_answered() {
            continue;
        }
        let stands = has_not_started(standstill.entry, evidence.age(idle.since));
        let seen = |hint: &str| format!("It has never answered any entry. {stands} {hint}");
        let trouble = if let Some(own) = evidence.last_submission(&standstill.view.host) {
            let hint =
                format!("It submitted {}, so it is alive and does not recognise this name as its own.", own.name());
            Trouble::new(Severity::Critical, seen(&hint), remedy())
        } else {
            let hint = "The znodes cannot tell a server that does not recognise this name from one that never started.";
            Trouble::new(Severity::Warning, seen(hint), remedy()).with_confidence(Confidence::Medium)
        };
        found.push(trouble.at(standstill));
    }
    found
}

fn remedy() -> Remedy {
    let explanation = "Make the listed name and port resolve to that server itself. A restart then runs all its old \
                       entries, DROPs included. On it, run:";
    let check = "SELECT cluster, host_name, port, is_local FROM system.clusters";
    Remedy::new(Action::FixConfig, explanation).with_step(Step::ServerSql(check.into()))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, Scene};

    #[tokio::test]
    async fn it_is_certain_once_the_host_has_submitted() {
        let scene = Scene::in_memory().await;
        scene.done_by(SQL, BOTH, &["a"]).await;
        assert_eq!(scene.findings_at(60).await, "", "just added");
        expect![[r#"
            host-not-self warning b 0 1, medium, fix-config
            It has never answered any entry. It has not started query-0000000000 (DROP TABLE t ON CLUSTER c) in 60 min. The znodes cannot tell a server that does not recognise this name from one that never started.
            Make the listed name and port resolve to that server itself. A restart then runs all its old entries, DROPs included. On it, run:
            SELECT cluster, host_name, port, is_local FROM system.clusters
        "#]].assert_eq(&scene.report_at(HOUR).await);
        let own = ddlq_protocol::Entry { initiator: Scene::id("b.example.com"), ..Scene::entry(SQL, BOTH) };
        scene.finish(&scene.submit_bytes(&own.to_bytes()).await, "a", 0).await;
        expect![[r#"
            host-not-self critical b 0 2, high, fix-config
            It has never answered any entry. It has not started query-0000000000 (DROP TABLE t ON CLUSTER c) in 60 min. It submitted query-0000000001, so it is alive and does not recognise this name as its own.
            Make the listed name and port resolve to that server itself. A restart then runs all its old entries, DROPs included. On it, run:
            SELECT cluster, host_name, port, is_local FROM system.clusters
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }
}
