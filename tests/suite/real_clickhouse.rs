//! Reading a queue that two real ClickHouse servers write.

use ddlq_tests::{ClickHouseCluster, ddlq, eventually, repository, rows};

const TABLES: &str = "SELECT * FROM distributed_ddl_queue; SELECT * FROM errors; SELECT * FROM query_log; \
                      SELECT * FROM zookeeper WHERE path LIKE '/clickhouse/task_queue/ddl%'";

#[tokio::test(flavor = "multi_thread")]
async fn succeeding_failing_and_blocked_statements_show_as_they_are() {
    let cluster = ClickHouseCluster::start().await;
    let (server, live) = (&cluster.servers[0], ["--zookeeper", &cluster.zookeeper]);
    server.sql("CREATE DATABASE shop ON CLUSTER shards").await;
    assert!(server.try_sql("DROP TABLE shop.missing ON CLUSTER shards").await.unwrap_err().contains("Code: 60"));
    cluster.block_first_server().await;
    server.enqueue("DROP DATABASE shop ON CLUSTER shards").await;
    let sql = format!(
        "SELECT right(entry, 1) e, port != {} p, status, exception_code FROM distributed_ddl_queue WHERE e != '2' ORDER BY e, p",
        server.port
    );
    let expected = [
        "0|0|Finished|0",
        "0|1|Finished|0",
        "1|0|Finished|60",
        "1|1|Finished|60",
        "3|0|Active|\\N",
        "3|1|Finished|0",
        "4|0|Inactive|\\N",
        "4|1|Finished|0",
    ];
    eventually("the second server catches up", async || (rows(&live, &sql) == expected).then_some(())).await;

    // The server's own config is enough to find its queue.
    assert_eq!(rows(&["--config", &server.config()], &sql), expected);
    assert_eq!(
        rows(&["--config", &server.config()], "SELECT count() FROM system.clusters WHERE cluster = 'pair'"),
        ["2"]
    );

    for path in ["", "/", "/query-0000000001", "/query-0000000001/finished", "/query-0000000003/active"] {
        let sql = format!(
            "SELECT * FROM system.zookeeper WHERE path = '/clickhouse/task_queue/ddl{path}' ORDER BY name FORMAT TabSeparatedWithNames"
        );
        let ours = ddlq(&[&["query"], &live[..], &[&sql]].concat()).success();
        assert!(ours.lines().count() > 1);
        assert_eq!(ours, server.sql(&sql).await, "{path}");
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    let stored = ["--snapshot", file.path().to_str().unwrap()];
    std::fs::write(&file, ddlq(&["dump", "--zookeeper", &cluster.zookeeper]).success()).unwrap();
    assert_eq!(rows(&stored, TABLES), rows(&live, TABLES));

    // The documented export, level by level, since this release takes no subquery for a path.
    let docs = std::fs::read_to_string(repository("docs/sources.md")).unwrap();
    let columns = docs.split_once("```sql\nSELECT ").unwrap().1.split_once("FROM").unwrap().0;
    let mut export = String::new();
    for path in rows(&live, "SELECT DISTINCT path FROM zookeeper WHERE path LIKE '/clickhouse/task_queue%'") {
        export += &server
            .sql(&format!("SELECT {columns} FROM system.zookeeper WHERE path = '{path}' FORMAT JSONEachRow"))
            .await;
    }
    std::fs::write(&file, export).unwrap();
    assert_eq!(rows(&stored, &sql), expected);
}
