//! `shard-wait`: one replica is to run an entry for its shard, none does, and the table's znodes show no reason.
//!
//! Releases around 24.8 take the lock only on a leader, and those from 26.3 to 26.7 loop once the tries are used up.

use std::time::Duration;

use super::prelude::*;
use crate::{EntryState, ShardState};

pub(super) const RULE: Rule = Rule { find: Find::InEachLog(find), needs_second_reading: true };

const CHECK: &str = "SELECT database, table, is_readonly, can_become_leader, absolute_delay FROM system.replicas";

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for standstill in evidence.unexplained_standstills() {
        let trouble = match standstill.activity {
            Activity::AwaitingLock { since, shard } => lock_not_taken(standstill.entry, shard, evidence.age(since)),
            Activity::OutOfTries { shard } => out_of_tries(evidence, standstill.entry, shard),
            _ => continue,
        };
        found.push(trouble.at(standstill));
    }
    found
}

fn repair() -> Remedy {
    Remedy::new(
        Action::RepairReplica,
        "Repair the replica that is read-only or stale, or let one become leader. On each host of the shard, run:",
    )
    .with_step(Step::ServerSql(CHECK.into()))
}

fn lock_not_taken(entry: &EntryState, shard: &ShardState, waited: Duration) -> Trouble {
    let seen = format!(
        "It has waited {} on {}, but no replica of shard {} takes the lock.",
        roughly(waited),
        described(entry),
        shard.shard
    );
    Trouble::new(Severity::Critical, seen, repair())
}

fn out_of_tries(evidence: &Evidence, entry: &EntryState, shard: &ShardState) -> Trouble {
    let seen =
        format!("Shard {} has used up its tries on {}, and no replica will try again.", shard.shard, described(entry));
    if evidence.is_database() {
        return Trouble::new(Severity::Critical, seen, repair());
    }
    let advice = "Any of the tries may have taken effect, so look at the table and at system.mutations before you submit it \
                  again. To free the queue:";
    Trouble::new(Severity::Critical, seen, repair().then(advice, Step::remove(entry)))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use crate::testing::{BOTH, HOUR, SQL, Scene};

    const SHARD: &str = "a:9000,b:9000";

    async fn first_of_two_entries_after(tries: &str) -> (Scene, String) {
        let scene = Scene::in_memory().await;
        let head = scene.submit(SQL, BOTH).await;
        scene.submit(SQL, BOTH).await;
        scene.session.create_path(&scene.paths.of(&head).shard(SHARD).directory()).await.unwrap();
        scene.put(&head, &["shards", SHARD, "tries_to_execute"], tries.as_bytes()).await;
        (scene, head)
    }

    #[tokio::test]
    async fn once_a_replica_has_the_lock_only_that_one_is_reported() {
        let (scene, head) = first_of_two_entries_after("1").await;
        scene.start(&head, "a").await;
        scene.start(&head, "b").await;
        expect![[r#"
            shard-wait critical a 0 2, medium, repair-replica
            It has waited 60 min on query-0000000000 (DROP TABLE t ON CLUSTER c), but no replica of shard a:9000,b:9000 takes the lock. No replicated table of that name was found on a:9000, so no replica or mutation was looked at. If it is one, name a directory above all its shards with option `search.paths`.
            Repair the replica that is read-only or stale, or let one become leader. On each host of the shard, run:
            SELECT database, table, is_readonly, can_become_leader, absolute_delay FROM system.replicas
            shard-wait critical b 0 2, medium, repair-replica
            It has waited 60 min on query-0000000000 (DROP TABLE t ON CLUSTER c), but no replica of shard a:9000,b:9000 takes the lock. No replicated table of that name was found on b:9000, so no replica or mutation was looked at. If it is one, name a directory above all its shards with option `search.paths`.
            Repair the replica that is read-only or stale, or let one become leader. On each host of the shard, run:
            SELECT database, table, is_readonly, can_become_leader, absolute_delay FROM system.replicas
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.put(&head, &["shards", SHARD, "lock"], b"b:9000").await;
        expect![[r#"
            long-running-head critical b 0 2, medium, inspect
            It has been running query-0000000000 (DROP TABLE t ON CLUSTER c) for 60 min, with 1 entry behind it. It holds up a:9000 as well. No replicated table of that name was found on b:9000, so no replica or mutation was looked at. If it is one, name a directory above all its shards with option `search.paths`.
            If it waits for a mutation that fails, it will never finish. So first run the doctor again, with its table's directory.
            Closing the client or deleting the entry stops nothing, a restart runs it again, and a kill undoes nothing. To stop it, run this on that host itself, never ON CLUSTER:
            KILL QUERY WHERE query LIKE '/* ddl_entry=query-0000000000 */%' SYNC
            Or add that server's address to this:
            ddlq kill --entry query-0000000000 --host b:9000
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }

    #[tokio::test]
    async fn clickhouse_gives_up_after_four_tries() {
        let (scene, _) = first_of_two_entries_after("4").await;
        expect![[r#"
            shard-wait critical a 0 2, medium, repair-replica
            Shard a:9000,b:9000 has used up its tries on query-0000000000 (DROP TABLE t ON CLUSTER c), and no replica will try again. No replicated table of that name was found on a:9000, so no replica or mutation was looked at. If it is one, name a directory above all its shards with option `search.paths`.
            Repair the replica that is read-only or stale, or let one become leader. On each host of the shard, run:
            SELECT database, table, is_readonly, can_become_leader, absolute_delay FROM system.replicas
            Any of the tries may have taken effect, so look at the table and at system.mutations before you submit it again. To free the queue:
            ddlq remove --entry query-0000000000
            shard-wait critical b 0 2, medium, repair-replica
            Shard a:9000,b:9000 has used up its tries on query-0000000000 (DROP TABLE t ON CLUSTER c), and no replica will try again. No replicated table of that name was found on b:9000, so no replica or mutation was looked at. If it is one, name a directory above all its shards with option `search.paths`.
            Repair the replica that is read-only or stale, or let one become leader. On each host of the shard, run:
            SELECT database, table, is_readonly, can_become_leader, absolute_delay FROM system.replicas
            Any of the tries may have taken effect, so look at the table and at system.mutations before you submit it again. To free the queue:
            ddlq remove --entry query-0000000000
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }
}
