//! One bad znode never hides the rest, and secrets never show.

use ddlq_queue::Secrets;
use ddlq_tests::{Flavour, Proxy, Scene, ZooKeeper};

const SQL: &str = "DROP TABLE t ON CLUSTER c";

#[tokio::test]
async fn damaged_entries_and_marks_still_give_rows() {
    let scene = Scene::in_memory().await;
    scene.submit_bytes(b"\xFF\xFE rubbish").await;
    scene
        .submit_bytes(b"version: 9\nquery: DROP TABLE n ON CLUSTER new\nhosts: ['a:9000']\ninitiator: a:1\nnovel: 1\n")
        .await;
    scene
        .submit_bytes(b"version: 1\nquery: DROP TABLE `\xFF` ON CLUSTER c\nhosts: ['a:9000','a:9000']\ninitiator: \n")
        .await;
    let marks = scene.submit(SQL, &["a", "b", "c", "d"]).await;
    for (host, mark) in [("a:9000", &b""[..]), ("b:9000", b"0"), ("c:9000", b"65536\nhuge"), ("no%2Dport", b"0\n")] {
        scene.put(&marks, &["finished", host], mark).await;
    }
    let half_deleted = scene.submit(SQL, &["a"]).await;
    scene.remove(&half_deleted, &["active"]).await;
    let just_queued = scene.submit(SQL, &["a"]).await;
    scene.session.delete_children(&scene.paths.entry(&just_queued)).await.unwrap();
    let half_made = scene
        .session
        .create(&scene.paths.entry("query-"), &Scene::entry(SQL, &["a"]).to_bytes(), ddlq_store::CreateMode::Sequential)
        .await;
    scene.put(&half_made.unwrap(), &["finished"], b"").await;
    scene.put("stray", &[], b"?").await;
    let sql = "SELECT right(entry, 1), entry_version, \"cluster\", host, port, status, exception_code, left(exception_text, 16) FROM system.distributed_ddl_queue";
    let expected = [
        "0|NULL||NULL|NULL|Unknown|NULL|unreadable entry",
        "1|9|new|a|9000|Inactive|NULL|NULL",
        "2|1|c|a|9000|Inactive|NULL|NULL",
        "3|5|c|a|9000|Finished|1002|unreadable finis",
        "3|5|c|b|9000|Finished|1002|unreadable finis",
        "3|5|c|c|9000|Finished|1002|huge",
        "3|5|c|no-port|NULL|Finished|0|",
        "3|5|c|d|9000|Inactive|NULL|NULL",
        "4|5|c|a|9000|Removing|NULL|NULL",
        "5|5|c|a|9000|Inactive|NULL|NULL",
        "6|5|c|a|9000|Inactive|NULL|NULL",
    ];
    assert_eq!(Scene::rows(&Scene::context(scene.queue()), sql).await, expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn entries_deleted_during_a_scan_hide_nothing() {
    for flavour in [Flavour::ZooKeeper, Flavour::Keeper] {
        let proxy = Proxy::start(ZooKeeper::shared(), flavour).await;
        let scene = Scene::on_zookeeper(&proxy.address(&ZooKeeper::shared().new_root().await)).await;
        let mut names = Vec::new();
        for _ in 0..60 {
            names.push(scene.done_by(SQL, &["a", "b"], &["a", "b"]).await);
        }
        let context = Scene::context(scene.queue());
        let sql = "SELECT count(*) FILTER (WHERE entry >= 'query-0000000050' AND exception_code = 0), \
                   count(*) FILTER (WHERE exception_code != 0) FROM system.distributed_ddl_queue";
        // Each scan runs to its end, while five entries go.
        for doomed in names[..50].chunks(5) {
            let cleaning = async {
                for name in doomed {
                    scene.remove(name, &["active"]).await;
                    scene.remove(name, &[]).await;
                }
            };
            let (rows, ()) = tokio::join!(Scene::rows(&context, sql), cleaning);
            assert_eq!(rows, ["20|0"]);
        }
    }
}

#[tokio::test]
async fn secrets_are_masked_before_any_filter() {
    let scene = Scene::in_memory().await;
    let mut entry = Scene::entry("CREATE USER u ON CLUSTER c IDENTIFIED BY 'hunter2'", &["a"]);
    entry.settings = Some(b"s3_secret_access_key = 'hunter2'".to_vec());
    let name = scene.submit_bytes(&entry.to_bytes()).await;
    scene.put(&name, &["finished", "a:9000"], b"62\nCan\\'t run: IDENTIFIED BY \\'hunter2\\'").await;
    let probes = [
        "distributed_ddl_queue WHERE query LIKE '%hunter%'",
        "distributed_ddl_queue WHERE exception_text LIKE '%hunter%'",
        "distributed_ddl_queue WHERE settings['s3_secret_access_key'] = 'hunter2'",
        "errors WHERE last_error_message LIKE '%hunter%'",
        "query_log WHERE exception LIKE '%hunter%'",
        "zookeeper WHERE path LIKE '/clickhouse/%' AND value LIKE '%hunter%' AND name = 'a:9000'",
        "zookeeper WHERE path = '/clickhouse/task_queue/ddl' AND value LIKE '%hunter%'",
    ];
    for (secrets, count) in [(Secrets::Masked, "0"), (Secrets::Shown, "1")] {
        let queue = scene.queue().with_secrets(secrets);
        for probe in probes {
            assert_eq!(
                Scene::rows(&Scene::context(queue.clone()), &format!("SELECT count(*) FROM system.{probe}")).await,
                [count],
                "{probe}"
            );
        }
        let (reading, nodes) = (queue.read_all().await.unwrap(), queue.dump().await.unwrap());
        let statement = ddlq_protocol::Statement::new(str::from_utf8(&entry.query).unwrap());
        let write = ddlq_store::WriteOp::Create(name.clone(), entry.to_bytes(), ddlq_store::CreateMode::Persistent);
        let debug =
            format!("{queue:?} {reading:?} {nodes:?} {entry:?} {statement:?} {:?} {write:?}", statement.tokens());
        let as_bytes = format!("{:?}", b"hunter2");
        assert!(!debug.contains("hunter2") && !debug.contains(as_bytes.trim_matches(['[', ']'])), "{debug}");
        let mut dump = Vec::new();
        queue.dump().await.unwrap().write(&mut dump).unwrap();
        assert_eq!(String::from_utf8(dump).unwrap().contains("hunter2"), secrets == Secrets::Shown);
    }
}

#[tokio::test]
async fn a_timeout_counts_once_and_follows_the_entrys_setting() {
    let scene = Scene::in_memory().await;
    for timeout in ["10", "0", "-1", "'500'"] {
        let mut entry = Scene::entry(SQL, &["a", "b"]);
        entry.settings = Some(format!("distributed_ddl_task_timeout = {timeout}").into());
        scene.submit_bytes(&entry.to_bytes()).await;
    }
    let late = scene.submit(SQL, &["a"]).await;
    scene.done_by(SQL, &["a"], &["a"]).await;
    scene.at(181).finish(&late, "a", 0).await;
    let context = Scene::context(scene.queue().with_now(Scene::EPOCH + 400_000));
    assert_eq!(
        Scene::rows(&context, "SELECT name, value, last_error_time FROM system.errors").await,
        ["TIMEOUT_EXCEEDED|2|2026-01-01 00:03:00"]
    );
    assert_eq!(
        Scene::rows(&context, "SELECT hostname, query_duration_ms FROM system.query_log WHERE exception_code = 159")
            .await,
        ["admin|10000", "admin|180000"]
    );
}
