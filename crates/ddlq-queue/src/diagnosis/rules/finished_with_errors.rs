//! `finished-with-errors`: hosts ran entries and failed. There is one finding for each error code and severity. A failure
//! that a later run of the same statement has mended is left out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ddlq_protocol::{Statement, codes, lexer};

use super::prelude::*;
use crate::text::shorten;
use crate::{EntryState, Host, HostProgress, Mark};

pub(super) const RULE: Rule = Rule { find, needs_second_reading: false };

const DUPLICATE_COLUMN: i32 = 15;
const UNKNOWN_USER: i32 = 192;
const ACCESS_ENTITY_ALREADY_EXISTS: i32 = 493;
const UNKNOWN_ROLE: i32 = 511;

struct Failure<'a> {
    entry: &'a EntryState,
    host: &'a Arc<Host>,
    mark: &'a Mark,
}

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut groups = BTreeMap::<(Severity, i32), Vec<Failure>>::new();
    for failure in unmended_failures(evidence) {
        // That is `unreadable-entry`.
        if evidence.is_refusal_to_read(failure.mark) {
            continue;
        }
        let severity = if failure.may_be_wanted() { Severity::Info } else { evidence.severity_by_age(failure.mark) };
        groups.entry((severity, failure.mark.outcome.code)).or_default().push(failure);
    }
    groups.into_iter().map(|((severity, _), failures)| describe(severity, &failures)).collect()
}

/// Newest first.
fn unmended_failures<'a>(evidence: &Evidence<'a>) -> Vec<Failure<'a>> {
    // Entries before the first failure can mend nothing, and most queues have none.
    let has_failed = |entry: &EntryState| entry.hosts.iter().any(|host| host.failure().is_some());
    let entries: Vec<_> = evidence.entries().skip_while(|entry| !has_failed(entry)).collect();
    let mut runs_by_statement = HashMap::<String, Vec<&EntryState>>::new();
    let mut failures = Vec::new();
    for entry in entries.into_iter().rev() {
        let later_runs = runs_by_statement.entry(normalized_statement(entry)).or_default();
        for progress in &entry.hosts {
            let Some(mark) = progress.failure() else { continue };
            let host = &progress.host;
            if !later_runs.iter().any(|run| run.host(&host.id).is_some_and(HostProgress::has_succeeded)) {
                failures.push(Failure { entry, host, mark });
            }
        }
        later_runs.push(entry);
    }
    failures
}

/// The statement without what differs when it is submitted again: `IF [NOT] EXISTS` and `UUID '…'`.
fn normalized_statement(entry: &EntryState) -> String {
    let sql = Statement::new(&entry.submission.query).without_on_cluster();
    let mut kept = Vec::new();
    let mut follows_uuid = false;
    for token in lexer::significant(&sql) {
        if !follows_uuid && !token.is_any(&["IF", "NOT", "EXISTS", "UUID"]) {
            kept.push(token.text);
        }
        follows_uuid = token.is("UUID");
    }
    kept.join(" ")
}

impl Failure<'_> {
    /// A skip, "already exists" for a CREATE and "does not exist" for a DROP leave the host as was wanted.
    fn may_be_wanted(&self) -> bool {
        if self.mark.outcome.is_skip() {
            return true;
        }
        let statement = Statement::new(&self.entry.submission.query);
        let starts_with = |verb| statement.tokens().first().is_some_and(|first| first.is(verb));
        match self.mark.outcome.code {
            codes::TABLE_ALREADY_EXISTS | codes::DATABASE_ALREADY_EXISTS | ACCESS_ENTITY_ALREADY_EXISTS => {
                starts_with("CREATE")
            }
            codes::UNKNOWN_TABLE | codes::UNKNOWN_DATABASE | UNKNOWN_USER | UNKNOWN_ROLE => starts_with("DROP"),
            // On some hosts only, it shows that the schemas had drifted.
            DUPLICATE_COLUMN => {
                statement.alter_commands().len() == 1 && self.entry.hosts.iter().all(|host| host.failure().is_some())
            }
            _ => false,
        }
    }
}

/// `failures` have one code, and the newest comes first.
fn describe(severity: Severity, failures: &[Failure]) -> Trouble {
    let newest = &failures[0];
    let code = newest.mark.outcome.code;
    let hosts: BTreeSet<_> = failures.iter().map(|failure| failure.host).collect();
    let entry_names: HashSet<_> = failures.iter().map(|failure| failure.entry.name()).collect();
    let seen = format!(
        "{} failed with code {code} {} on {}. The latest is {}: {}",
        entries(entry_names.len()),
        codes::name(code).unwrap_or(""),
        some_of(&hosts),
        described(newest.entry),
        shorten(&newest.mark.outcome.message, 120)
    );
    let trouble = Trouble::new(severity, seen, remedy(newest)).at_entry(newest.entry, 0);
    if hosts.len() == 1 { trouble.on_host(newest.host) } else { trouble }
}

fn remedy(failure: &Failure) -> Remedy {
    let code = failure.mark.outcome.code;
    let (action, meaning) = if code == codes::INCONSISTENT_CLUSTER_DEFINITION {
        (Action::FixConfig, "The servers disagree on the cluster's definition, so align their configs.")
    } else if failure.may_be_wanted() {
        (Action::Nothing, "That may be what was wanted; if so, do nothing.")
    } else if failure.entry.hosts.iter().any(HostProgress::has_succeeded) {
        let meaning = "Other hosts succeeded, so the schemas may differ: run it again on the failed hosts only, never a \
                       RENAME or EXCHANGE across the cluster.";
        (Action::Inspect, meaning)
    } else {
        (Action::FixStatement, "No host succeeded, so correct the statement.")
    };
    let query = format!(
        "SELECT entry, host, port, exception_text FROM system.distributed_ddl_queue WHERE exception_code = {code}"
    );
    Remedy::new(action, format!("This does not block the queue. {meaning}")).with_step(Step::Query(query))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, Scene};

    #[tokio::test]
    async fn a_failure_that_reached_its_goal_or_was_mended_is_no_warning() {
        let scene = Scene::in_memory().await;
        scene.finish(&scene.done_by(SQL, BOTH, &["a"]).await, "b", 60).await;
        let alter = "ALTER TABLE t ON CLUSTER c ADD COLUMN x Int8";
        scene.finish(&scene.done_by(alter, BOTH, &["a"]).await, "b", 241).await;
        expect![[r#"
            finished-with-errors warning b 1 0, high, inspect
            1 entry failed with code 241 MEMORY_LIMIT_EXCEEDED on b:9000. The latest is query-0000000001 (ALTER TABLE t ON CLUSTER c ADD COLUMN x Int8): Code: 241. It went wrong.
            This does not block the queue. Other hosts succeeded, so the schemas may differ: run it again on the failed hosts only, never a RENAME or EXCHANGE across the cluster.
            ddlq query 'SELECT entry, host, port, exception_text FROM system.distributed_ddl_queue WHERE exception_code = 241'
            finished-with-errors info b 0 0, high, none
            1 entry failed with code 60 UNKNOWN_TABLE on b:9000. The latest is query-0000000000 (DROP TABLE t ON CLUSTER c): Code: 60. It went wrong.
            This does not block the queue. That may be what was wanted; if so, do nothing.
            ddlq query 'SELECT entry, host, port, exception_text FROM system.distributed_ddl_queue WHERE exception_code = 60'
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.done_by(&alter.replace("COLUMN", "COLUMN IF NOT EXISTS"), BOTH, BOTH).await;
        assert_eq!(scene.findings_at(HOUR).await, "finished-with-errors info b 0 0");
    }
}
