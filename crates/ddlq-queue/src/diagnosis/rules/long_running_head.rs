//! `long-running-head`: a host has been running one entry for long, and starts no other until it ends.

use ddlq_protocol::Timestamp;

use super::prelude::*;
use crate::diagnosis::evidence::Standstill;

pub(super) const RULE: Rule = Rule { find: Find::InEachLog(find), needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for standstill in evidence.unexplained_standstills() {
        if let Activity::Running { since, .. } = standstill.activity {
            found.push(describe(evidence, standstill, since));
        }
    }
    found
}

fn describe(evidence: &Evidence, standstill: &Standstill, since: Timestamp) -> Trouble {
    let entry = standstill.entry;
    let behind = standstill.entries_behind(evidence);
    let running_for = roughly(evidence.age(since));
    let mut seen =
        format!("It has been running {} for {running_for}, with {} behind it.", described(entry), entries(behind));
    if let Some(risk) = entry.submission.statement().blocking_risk() {
        seen += &format!(" That is usual, since {risk}.");
    }
    let peers = standstill.waiting_peers(evidence);
    if !peers.is_empty() {
        seen += &format!(" It holds up {} as well.", some_of(peers.iter().map(|peer| &peer.host)));
    }
    let (severity, action) =
        if behind == 0 { (Severity::Warning, Action::Wait) } else { (Severity::Critical, Action::Kill) };
    let action = if standstill.unfound_table.is_some() { Action::Inspect } else { action };
    let remedy = if evidence.is_database() {
        in_database(evidence, standstill, action)
    } else {
        in_queue(evidence, standstill, action)
    };
    Trouble::new(severity, seen, remedy).at(standstill).because(progress(evidence, standstill))
}

fn in_queue(evidence: &Evidence, standstill: &Standstill, action: Action) -> Remedy {
    let Standstill { view, entry, .. } = standstill;
    let mut advice = "Closing the client or deleting the entry stops nothing, a restart runs it again, \
                      and a kill undoes nothing."
        .to_owned();
    if entry.submission.statement().may_mutate() {
        advice += " A mutation that it has started goes on, so look at system.mutations there first.";
    }
    let kill = Step::kill(entry, &view.host);
    if view.presence.is_ddlq_worker || evidence.options.host_queries.is_some() {
        return wait_or_stop(action, format!("{advice} To stop it:"), kill);
    }
    let advice = format!("{advice} To stop it, run this on that host itself, never ON CLUSTER:");
    wait_or_stop(action, advice, Step::ServerSql(evidence.kill_query(standstill)))
        .then("Or add that server's address to this:", kill)
}

/// Programs run a remedy's first step, so that is the kill only where the remedy is one.
fn wait_or_stop(action: Action, how_to_stop: String, stop: Step) -> Remedy {
    match action {
        Action::Kill => Remedy::new(action, format!("Wait, or stop it. {how_to_stop}")).with_step(stop),
        Action::Inspect => {
            let advice = "If it waits for a mutation that fails, it will never finish. So first run the doctor again, with \
                          its table's directory.";
            Remedy::new(action, advice).then(how_to_stop, stop)
        }
        _ => Remedy::new(action, "No later entry waits for it, so it can be left to finish.").then(how_to_stop, stop),
    }
}

fn in_database(evidence: &Evidence, standstill: &Standstill, action: Action) -> Remedy {
    if evidence.details(standstill.index).is_some_and(|details| details.is_pending) {
        let advice = "If it is stopped, no replica runs it. To stop it, run this on that host:";
        return wait_or_stop(action, advice.into(), Step::ServerSql(evidence.kill_query(standstill)));
    }
    let advice = "It is committed, so this replica must finish it: after a kill or a restart it would begin again. To follow it:";
    Remedy::new(Action::Wait, advice).with_step(Step::Watch)
}

fn progress(evidence: &Evidence, standstill: &Standstill) -> Option<String> {
    if standstill.view.presence.is_ddlq_worker {
        return None;
    }
    let sql = format!(
        "SELECT if(max(read_rows) > 0, concat(toString(max(read_rows)), ' rows read so far'), '') FROM system.processes WHERE {}",
        evidence.process_condition(standstill)
    );
    evidence.ask_for_message(&standstill.view.host, sql, "The server says")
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
            long-running-head warning b 1 1, high, wait
            It has been running query-0000000001 (DROP TABLE t ON CLUSTER c) for 60 min, with 0 entries behind it.
            No later entry waits for it, so it can be left to finish.
            Closing the client or deleting the entry stops nothing, a restart runs it again, and a kill undoes nothing. To stop it, run this on that host itself, never ON CLUSTER:
            KILL QUERY WHERE query LIKE '/* ddl_entry=query-0000000001 */%' SYNC
            Or add that server's address to this:
            ddlq kill --entry query-0000000001 --host b:9000
        "#]].assert_eq(&scene.report_at(2 * HOUR).await);
        scene.done_by(SQL, BOTH, &["a"]).await;
        assert_eq!(scene.findings_at(HOUR + 5).await, "", "an old entry that has just started");
        expect![[r#"
            long-running-head critical b 1 2, high, kill
            It has been running query-0000000001 (DROP TABLE t ON CLUSTER c) for 60 min, with 1 entry behind it.
            Wait, or stop it. Closing the client or deleting the entry stops nothing, a restart runs it again, and a kill undoes nothing. To stop it, run this on that host itself, never ON CLUSTER:
            KILL QUERY WHERE query LIKE '/* ddl_entry=query-0000000001 */%' SYNC
            Or add that server's address to this:
            ddlq kill --entry query-0000000001 --host b:9000
        "#]].assert_eq(&scene.report_at(2 * HOUR).await);
    }
}
