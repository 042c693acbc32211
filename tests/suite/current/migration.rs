//! One long migration, by each kind of initiator on each kind of worker.

use std::collections::HashMap;

use ddlq_tests::{ClickHouse, CurrentCluster, Output, data, eventually};
use regex::{Captures, Regex};

/// Gives every replica the same part of `accounts`, so that none has to fetch it from another.
async fn fill_accounts(cluster: &CurrentCluster, database: &str) {
    let of = |table: &str| format!("WHERE database = '{database}' AND table = '{table}'");
    for server in &cluster.servers {
        let part = cluster.servers[0].sql(&format!("SELECT path FROM system.parts {} AND active", of("seed"))).await;
        let folder = server.sql(&format!("SELECT data_paths[1] FROM system.tables {}", of("accounts"))).await;
        let copy = format!("{}detached/all_1_1_0", folder.trim());
        Output::of(std::process::Command::new("cp").args(["-r", part.trim(), &copy])).success();
    }
    for first_of_shard in [0, 2] {
        let sql = format!("ALTER TABLE {database}.accounts ATTACH PART 'all_1_1_0' SETTINGS alter_sync = 2");
        cluster.servers[first_of_shard].sql(&sql).await;
    }
}

async fn state_of(server: &ClickHouse, database: &str) -> String {
    let own = format!("IN ('{database}', '{database}_scratch')");
    let busy = format!(
        "SELECT (SELECT count() FROM system.mutations WHERE NOT is_done) + (SELECT count() FROM system.replication_queue) \
         + (SELECT count() FROM system.replicas WHERE log_pointer <= log_max_index AND log_max_index > 0 AND database {own})"
    );
    eventually("the replicas settle", async || (server.sql(&busy).await == "0\n").then_some(())).await;
    let mut state = String::new();
    for sql in [
        format!("SELECT name, engine FROM system.databases WHERE name {own} ORDER BY name"),
        format!("SELECT name, create_table_query FROM system.tables WHERE database {own} ORDER BY database, name"),
        format!(
            "SELECT table, zookeeper_path, total_replicas FROM system.replicas WHERE database {own} ORDER BY table"
        ),
        format!("SELECT table, count() FROM system.mutations WHERE database {own} GROUP BY table ORDER BY table"),
        format!("SELECT * FROM {database}.accounts ORDER BY id"),
        format!("SELECT * FROM {database}.seed ORDER BY id"),
    ] {
        state += &server.sql(&sql).await;
    }
    state.replace(database, "shop")
}

/// Numbers the UUIDs in the order in which they first stand, so that hosts which share one still do.
fn with_numbered_uuids(text: &str) -> String {
    let mut numbers = HashMap::new();
    let number = |found: &Captures| {
        let next = numbers.len();
        format!("uuid{}", numbers.entry(found[0].to_owned()).or_insert(next))
    };
    Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap().replace_all(text, number).into()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn it_ends_the_same_whoever_queues_and_runs_it() {
    let cluster = CurrentCluster::start(&[2, 1]).await;
    let _workers = cluster.start_workers().await;
    let script = std::fs::read_to_string(data("migration.sql")).unwrap();
    let mut states = Vec::new();
    for initiator in ["clickhouse", "ddlq"] {
        for hosts in ["native", "proxied", "mixed"] {
            let database = format!("{initiator}_{hosts}");
            for line in script.lines() {
                let sql = line.replace("shop", &database).replace('@', &format!("ON CLUSTER {hosts}"));
                if line.starts_with("--") {
                    fill_accounts(&cluster, &database).await;
                } else if initiator == "ddlq" {
                    cluster.submit(&sql).success();
                } else {
                    cluster.servers[0].sql(&sql).await;
                }
            }
            let mut state = String::new();
            for server in &cluster.servers {
                state += &state_of(server, &database).await;
            }
            states.push((database, with_numbered_uuids(&state)));
        }
    }
    let (_, reference) = &states[0];
    // Each UPDATE ran once on each of the three servers.
    assert_eq!(reference.matches("\n4\t280\tnone\t0\n").count(), 3, "{reference}");
    assert_eq!(reference.matches("free text").count(), 3, "{reference}");
    for (database, state) in &states {
        for (line, expected) in state.lines().zip(reference.lines()) {
            assert_eq!(line, expected, "{database}");
        }
        assert_eq!(state.lines().count(), reference.lines().count(), "{database}");
    }
}
