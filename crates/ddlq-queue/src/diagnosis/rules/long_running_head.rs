//! `long-running-head`: a host has been running one entry for long, and starts no other until it ends.

use ddlq_protocol::{Statement, Timestamp};

use super::prelude::*;
use crate::diagnosis::evidence::Standstill;
use crate::{HostView, ShardState, Status};

pub(super) const RULE: Rule = Rule { find, needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for standstill in &evidence.standstills {
        if let Activity::Running { since, shard } = standstill.activity {
            found.push(describe(evidence, standstill, since, shard));
        }
    }
    found
}

fn describe(evidence: &Evidence, standstill: &Standstill, since: Timestamp, shard: Option<&ShardState>) -> Trouble {
    let Standstill { view, entry, index, .. } = *standstill;
    let is_peer = |other: &&HostView| other.host != view.host && shard.is_some_and(|shard| shard.has(&other.host));
    let peers: Vec<_> = evidence.reading.hosts.iter().filter(is_peer).collect();
    let held_up = peers.iter().copied().chain([view]);
    let behind = held_up.map(|view| count_unstarted_after(evidence, view, index)).max().unwrap_or(0);

    let running_for = roughly(evidence.age(since));
    let mut seen =
        format!("It has been running {} for {running_for}, with {} behind it.", described(entry), entries(behind));
    if let Some(risk) = Statement::new(&entry.submission.query).blocking_risk() {
        seen += &format!(" {risk}.");
    }
    if !peers.is_empty() {
        seen +=
            &format!(" It holds the shard's lock, for which {} wait.", some_of(peers.iter().map(|peer| &peer.host)));
    }
    let (severity, action) =
        if behind == 0 { (Severity::Info, Action::Wait) } else { (Severity::Critical, Action::Kill) };
    let remedy = Remedy::new(
        action,
        "Wait, or stop it on that host. Closing the client or deleting the entry stops nothing, and a restart runs it \
         again:",
    );
    Trouble::new(severity, seen, remedy.with_step(Step::kill(entry, &view.host))).at(standstill)
}

fn count_unstarted_after(evidence: &Evidence, view: &HostView, index: usize) -> usize {
    let later = view.waiting.iter().filter(|&&later| later > index);
    later.filter(|&&later| evidence.entry(later).status_of(&view.host.id) == Some(Status::Inactive)).count()
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, b_is_behind};

    #[tokio::test]
    async fn it_is_critical_once_something_waits() {
        let (scene, head) = b_is_behind().await;
        scene.at(HOUR).start(&head, "b").await;
        expect![[r#"
            long-running-head info b 1 1, high, wait
            It has been running query-0000000001 (DROP TABLE t ON CLUSTER c) for 60 min, with 0 entries behind it.
            Wait, or stop it on that host. Closing the client or deleting the entry stops nothing, and a restart runs it again:
            ddlq kill --entry query-0000000001 --host b:9000
        "#]].assert_eq(&scene.report_at(2 * HOUR).await);
        scene.done_by(SQL, BOTH, &["a"]).await;
        assert_eq!(scene.findings_at(HOUR + 5).await, "", "an old entry that has just started");
        expect![[r#"
            long-running-head critical b 1 2, high, kill
            It has been running query-0000000001 (DROP TABLE t ON CLUSTER c) for 60 min, with 1 entry behind it.
            Wait, or stop it on that host. Closing the client or deleting the entry stops nothing, and a restart runs it again:
            ddlq kill --entry query-0000000001 --host b:9000
        "#]].assert_eq(&scene.report_at(2 * HOUR).await);
    }
}
