//! `shard-wait`: one replica is to run an entry for its shard, and none does.

use std::time::Duration;

use super::prelude::*;
use crate::{EntryState, ShardState};

pub(super) const RULE: Rule = Rule { find, needs_second_reading: true };

fn find(evidence: &Evidence) -> Vec<Trouble> {
    let mut found = Vec::new();
    for standstill in &evidence.standstills {
        let trouble = match standstill.activity {
            Activity::AwaitingLock { since, shard } => lock_not_taken(standstill.entry, shard, evidence.age(since)),
            Activity::OutOfTries { shard } => out_of_tries(standstill.entry, shard),
            _ => continue,
        };
        found.push(trouble.at(standstill));
    }
    found
}

fn lock_not_taken(entry: &EntryState, shard: &ShardState, waited: Duration) -> Trouble {
    let seen = format!(
        "It has waited {} on {}, but no replica of shard {} takes the lock.",
        roughly(waited),
        described(entry),
        shard.shard
    );
    let remedy =
        Remedy::new(Action::RepairReplica, "Repair the read-only or stale replica. On each host of the shard, run:");
    let check = "SELECT table, is_readonly, absolute_delay FROM system.replicas";
    Trouble::new(Severity::Critical, seen, remedy.with_step(Step::ServerSql(check.into())))
}

fn out_of_tries(entry: &EntryState, shard: &ShardState) -> Trouble {
    let seen =
        format!("Shard {} has used up its tries on {}, and no replica will try again.", shard.shard, described(entry));
    let remedy = Remedy::new(
        Action::RepairReplica,
        "Repair the read-only or stale replica, remove the entry, and submit it again for the shards that \
         system.ddl_shards shows as not executed:",
    );
    Trouble::new(Severity::Critical, seen, remedy.with_step(Step::remove(entry)))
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
            shard-wait critical a 0 2, high, repair-replica
            It has waited 60 min on query-0000000000 (DROP TABLE t ON CLUSTER c), but no replica of shard a:9000,b:9000 takes the lock.
            Repair the read-only or stale replica. On each host of the shard, run:
            SELECT table, is_readonly, absolute_delay FROM system.replicas
            shard-wait critical b 0 2, high, repair-replica
            It has waited 60 min on query-0000000000 (DROP TABLE t ON CLUSTER c), but no replica of shard a:9000,b:9000 takes the lock.
            Repair the read-only or stale replica. On each host of the shard, run:
            SELECT table, is_readonly, absolute_delay FROM system.replicas
        "#]].assert_eq(&scene.report_at(HOUR).await);
        scene.put(&head, &["shards", SHARD, "lock"], b"b:9000").await;
        expect![[r#"
            long-running-head critical b 0 2, high, kill
            It has been running query-0000000000 (DROP TABLE t ON CLUSTER c) for 60 min, with 1 entry behind it. It holds the shard's lock, for which a:9000 wait.
            Wait, or stop it on that host. Closing the client or deleting the entry stops nothing, and a restart runs it again:
            ddlq kill --entry query-0000000000 --host b:9000
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }

    #[tokio::test]
    async fn clickhouse_gives_up_after_four_tries() {
        let (scene, _) = first_of_two_entries_after("4").await;
        expect![[r#"
            shard-wait critical a 0 2, high, repair-replica
            Shard a:9000,b:9000 has used up its tries on query-0000000000 (DROP TABLE t ON CLUSTER c), and no replica will try again.
            Repair the read-only or stale replica, remove the entry, and submit it again for the shards that system.ddl_shards shows as not executed:
            ddlq remove --entry query-0000000000
            shard-wait critical b 0 2, high, repair-replica
            Shard a:9000,b:9000 has used up its tries on query-0000000000 (DROP TABLE t ON CLUSTER c), and no replica will try again.
            Repair the read-only or stale replica, remove the entry, and submit it again for the shards that system.ddl_shards shows as not executed:
            ddlq remove --entry query-0000000000
        "#]].assert_eq(&scene.report_at(HOUR).await);
    }
}
