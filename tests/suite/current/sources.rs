//! What the config and the registry say, against the server's own view.

use ddlq_protocol::QueuePaths;
use ddlq_tests::CurrentCluster;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn clusters_and_column_types_are_the_servers_and_strangers_are_not_our_hosts() {
    let cluster = CurrentCluster::start(&[1, 1]).await;
    let server = &cluster.servers[0];
    let names = server.sql("SELECT name FROM system.columns WHERE database = 'system' AND table = 'clusters'").await;
    let only_a_server_knows =
        ["host_address", "is_local", "errors_count", "slowdowns_count", "estimated_recovery_time"];
    let known: Vec<_> = names.lines().filter(|name| !only_a_server_knows.contains(name)).collect();
    for sql in [
        &format!("SELECT {} FROM system.clusters WHERE cluster = 'mixed' ORDER BY shard_num", known.join(", ")),
        "SELECT name, type, position FROM system.columns WHERE table = 'distributed_ddl_queue' ORDER BY position",
        "SELECT getMacro('replica')",
    ] {
        assert_eq!(cluster.ddlq(&["query", sql]).success(), server.sql(sql).await, "{sql}");
    }

    // Another installation has a queue of its own, and shares the registry with these servers.
    let paths = QueuePaths::new("/other/ddl", QueuePaths::default().replicas());
    let other = cluster.queue().with_paths(paths);
    other.store().session().await.unwrap().create_path("/other/ddl").await.unwrap();
    assert!(other.read_all().await.unwrap().hosts.is_empty());
    assert_eq!(cluster.ddlq(&["query", "SELECT count() FROM ddl_hosts WHERE online"]).success(), "2\n");
}
