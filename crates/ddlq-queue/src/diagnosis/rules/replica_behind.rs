//! `replica-behind`: a live replica has not applied its table's schema, or lacks the parts that a mutation needs.

use super::prelude::*;
use crate::diagnosis::evidence::{ReplicaFault, TableTrouble};
use crate::diagnosis::wording::where_table;

pub(super) const RULE: Rule = Rule { find: Find::Overall(find), needs_second_reading: true };

fn find(logs: &[Evidence]) -> Vec<Trouble> {
    let evidence = &logs[0];
    let mut found = Vec::new();
    found.extend(TableTrouble::all(logs, ReplicaFault::Stale).iter().filter_map(|table| stale(evidence, table)));
    found.extend(
        TableTrouble::all(logs, ReplicaFault::Fetch).iter().filter_map(|table| behind_a_fetch(evidence, table)),
    );
    found
}

fn stale(evidence: &Evidence, table: &TableTrouble) -> Option<Trouble> {
    let replica = &table.lead.replica.replica;
    let (own, wanted) = (replica.state.metadata_version?, replica.table_state.metadata_version?);
    // With two versions to apply, the newest may be young and the replica still long behind.
    let since = table.lead.table.changed_at()?.min(table.mutation_created_at().unwrap_or(evidence.reading.taken_at()));
    if table.victim.is_none() && !evidence.is_long_ago(since) {
        return None;
    }
    let name = table.name.quoted();
    let seen = format!(
        "{name} has had schema version {wanted} for {}, but on {} it is still at {own}. Such a replica lacks the change, and turns ALTERs away.",
        roughly(evidence.age(table.lead.table.changed_at()?)),
        table.hosts()
    );
    let advice = "Unless its queue was stopped on purpose, set it going. On that host, run:";
    let statements = [format!("SYSTEM START REPLICATION QUEUES {name}"), format!("SYSTEM RESTART REPLICA {name}")];
    Some(complete(evidence, table, Trouble::new(Severity::Warning, seen, repair(table, advice, &statements))))
}

fn behind_a_fetch(evidence: &Evidence, table: &TableTrouble) -> Option<Trouble> {
    let undone = table.lead.replica.undone.first()?;
    let created_at = table.mutation_created_at()?;
    if table.victim.is_none() && !evidence.is_long_ago(created_at) {
        return None;
    }
    let name = table.name.quoted();
    let parts = undone.parts_to_fetch();
    let seen = format!(
        "Mutation {} of {name} has waited {} on {} for the fetch of {}: {}.",
        undone.id,
        roughly(evidence.age(created_at)),
        table.hosts(),
        counted(parts.len(), "part"),
        some_of(&parts)
    );
    let advice = "Do not kill the mutation, since here it only lacks its parts. Unless fetches were stopped on purpose, run on that host:";
    let statements = [format!("SYSTEM START FETCHES {name}"), format!("SYSTEM START REPLICATION QUEUES {name}")];
    let severity = if table.lead.replica.blocks_alters() { Severity::Warning } else { Severity::Info };
    Some(complete(evidence, table, Trouble::new(severity, seen, repair(table, advice, &statements))))
}

fn repair(table: &TableTrouble, advice: &str, statements: &[String]) -> Remedy {
    let tasks = format!(
        "SELECT type, new_part_name, last_exception, postpone_reason FROM system.replication_queue {} ORDER BY create_time LIMIT 5",
        where_table(table.name)
    );
    Remedy::new(Action::RepairReplica, advice).with_step(Step::statements(statements)).then(
        "If it stays behind, its oldest tasks say why. Often it cannot reach a peer's interserver port:",
        Step::ServerSql(tasks),
    )
}

fn complete(evidence: &Evidence, table: &TableTrouble, trouble: Trouble) -> Trouble {
    let sql = format!(
        "SELECT argMin(if(last_exception != '', last_exception, postpone_reason), (type != 'GET_PART', create_time)) \
         FROM system.replication_queue {} AND (last_exception != '' OR postpone_reason != '')",
        where_table(table.name)
    );
    table.complete(trouble.because(evidence.ask_for_message(table.host, sql, "The server says of its oldest task")))
}
