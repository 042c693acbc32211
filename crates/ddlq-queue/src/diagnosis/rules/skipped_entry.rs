//! `skipped-entry`: a host has finished later entries, but has no mark on an earlier one.

use super::prelude::*;
use crate::diagnosis::evidence::has_answered_under_other_name;
use crate::{EntryState, Host, HostView, Status};

pub(super) const RULE: Rule = Rule { find: Find::InQueue(find), needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    evidence.hosts_with_work().filter_map(|view| find_on_host(evidence, view)).collect()
}

fn find_on_host(evidence: &Evidence, view: &HostView) -> Option<Trouble> {
    let last_finished = view.last_finish()?.index;
    let earlier = view.waiting.iter().take_while(|&&index| index < last_finished).map(|&index| evidence.entry(index));
    let passed: Vec<_> = earlier.filter(|entry| was_passed_over(evidence, entry, &view.host)).collect();
    let first = passed.first()?;
    let seen = format!(
        "It has finished later entries but has no mark on {}: {}.",
        entries(passed.len()),
        some_of(passed.iter().map(|entry| described(entry)))
    );
    let remedy = Remedy::new(Action::Inspect, "Compare the schema, and decide whether the statement is still wanted.")
        .then("If so, this prints it, and can run it there:", Step::Replay { host: view.host.clone() })
        .then(
            "A restart would run it late and out of order, unless you skip it:",
            Step::skip(first, &view.host, view.online != Some(false)),
        );
    // A pool of workers finishes entries out of order all the time.
    let severity = if evidence.options.pool_size > 1 { Severity::Info } else { Severity::Warning };
    Some(Trouble::new(severity, seen, remedy).on_host(&view.host).at_entry(first, passed.len()))
}

fn was_passed_over(evidence: &Evidence, entry: &EntryState, host: &Host) -> bool {
    entry.status_of(&host.id) == Some(Status::Inactive)
        && !has_answered_under_other_name(entry, host)
        && entry.submission.fault.is_none()
        && evidence.is_long_ago(entry.submission.created_at())
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, b_is_behind};

    #[tokio::test]
    async fn a_mark_under_another_spelling_is_no_skip() {
        let (scene, head) = b_is_behind().await;
        scene.done_by(SQL, BOTH, BOTH).await;
        expect![[r#"
            skipped-entry warning b 1 1, high, inspect
            It has finished later entries but has no mark on 1 entry: query-0000000001 (DROP TABLE t ON CLUSTER c).
            Compare the schema, and decide whether the statement is still wanted.
            If so, this prints it, and can run it there:
            ddlq replay --host b:9000
            A restart would run it late and out of order, unless you skip it:
            ddlq skip --entry query-0000000001 --host b:9000 --force
        "#]]
        .assert_eq(&scene.report_at(HOUR).await);
        scene.finish(&head, "B.example.com", 0).await;
        assert_eq!(scene.findings_at(HOUR).await, "");
    }
}
