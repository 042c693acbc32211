//! The worker, its journal, the DataFusion engine and the cleaner.

use std::sync::Arc;
use std::time::Duration;

use datafusion::prelude::SessionContext;
use ddlq_executor::{Cleaner, DataFusionEngine, Error, Worker};
use ddlq_queue::Retention;
use ddlq_tests::{Output, RecordingEngine, Runs, Scene, TestWorker, binary, data, ddlq_command, eventually};

fn entries(runs: &Runs) -> Vec<String> {
    runs.lock().iter().map(|(host, task)| format!("{host}{}", &task.entry[15..])).collect()
}

#[tokio::test]
async fn runs_its_own_entries_in_order_and_reports_the_rest() {
    let (scene, runs) = (Scene::in_memory().await, Runs::default());
    let mut entry = Scene::entry("DROP TABLE t ON CLUSTER one SYNC", &["a"]);
    entry.settings = Some(b"max_threads = 2".to_vec());
    let first = scene.submit_bytes(&entry.to_bytes()).await;
    scene.session.delete_children(&scene.paths.entry(&first)).await.unwrap();
    scene.done_by("DROP TABLE done ON CLUSTER one", &["a"], &["a"]).await;
    scene.submit("DROP TABLE theirs ON CLUSTER one", &["b"]).await;
    scene.submit_bytes(b"rubbish").await;
    let half_deleted = scene.submit("DROP TABLE going ON CLUSTER one", &["a"]).await;
    scene.remove(&half_deleted, &["active"]).await;
    let too_new = scene.submit_bytes(b"version: 9\nquery: DROP TABLE t\nhosts: ['a:9000']\n").await;
    let unknown_cluster = scene.submit("DROP TABLE t ON CLUSTER other", &["a"]).await;
    let failing = scene.submit("DROP TABLE d.bad ON CLUSTER one", &["a"]).await;
    assert_eq!(Worker::pending(&scene.queue(), &TestWorker::options("a", None)).await.unwrap().len(), 4);

    let worker = TestWorker::recording(scene.client(), "a", None, &runs).await;
    for (entry, code) in [(first, 0), (too_new, 287), (unknown_cluster, 371), (failing, 60)] {
        assert_eq!(scene.code(&entry, "a").await, code);
    }
    assert_eq!(entries(&runs), ["a0", "a7"]);
    let task = runs.lock()[0].1.clone();
    assert_eq!((&*task.statement, task.settings), ("DROP TABLE t SYNC", vec![("max_threads".into(), "2".into())]));
    let rival = TestWorker::recording(scene.client(), "a", None, &runs).await;
    assert!(matches!(rival.task.await.unwrap(), Err(Error::HostTaken { .. })));
    worker.stop().await;
    assert_eq!(scene.session.get(&scene.paths.liveness_marker("a:9000")).await.unwrap(), None);
}

#[tokio::test]
async fn a_crash_gives_doubt_and_never_a_second_run() {
    let (scene, runs, directory) = (Scene::in_memory().await, Runs::default(), tempfile::tempdir().unwrap());
    let done = scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await;
    let cut_short = scene.submit("ALTER TABLE slow ON CLUSTER all DROP COLUMN x", &["a", "b"]).await;
    // Its old session lives on, as it would until the server times it out.
    let old_client = scene.client();
    let worker = TestWorker::recording(old_client.clone(), "a", Some(directory.path()), &runs).await;
    eventually("it starts", async || (runs.lock().len() == 2).then_some(())).await;
    let peer = TestWorker::recording(scene.client(), "b", None, &runs).await;
    worker.crash().await;
    scene.remove(&done, &["finished", "a:9000"]).await;
    let worker = TestWorker::recording(scene.client(), "a", Some(directory.path()), &runs).await;
    assert_eq!(
        [scene.code(&done, "a").await, scene.code(&cut_short, "a").await, scene.code(&cut_short, "b").await],
        [0, 341, 341]
    );
    assert_eq!(entries(&runs), ["a0", "a1"]);
    peer.stop().await;

    // After a reset the same name is another entry.
    scene.session.delete_children(scene.paths.queue()).await.unwrap();
    scene.session.delete(scene.paths.queue()).await.unwrap();
    scene.session.create_path(scene.paths.queue()).await.unwrap();
    assert_eq!(scene.submit("DROP TABLE again ON CLUSTER one", &["a"]).await, done);
    assert_eq!((scene.code(&done, "a").await, entries(&runs).len()), (0, 3));
    worker.stop().await;
    drop(old_client);
}

#[tokio::test]
async fn the_datafusion_catalog_survives_a_restart_and_a_torn_journal() {
    let (scene, directory) = (Scene::in_memory().await, tempfile::tempdir().unwrap());
    let (csv, data_dir) = (directory.path().join("rows.csv"), directory.path().join("data"));
    std::fs::write(&csv, "n\n1\n2\n").unwrap();
    let start = async |context: &SessionContext| {
        TestWorker::start(
            scene.client(),
            Arc::new(DataFusionEngine::new(context.clone())),
            TestWorker::options("a", Some(&data_dir)),
        )
        .await
    };
    let external = format!(
        "CREATE EXTERNAL TABLE shop.raw @ STORED AS CSV LOCATION '{}' OPTIONS ('format.has_header' 'true')",
        csv.display()
    );
    let statements = [
        ("CREATE DATABASE shop UUID '1' @", 0),
        ("CREATE DATABASE shop @", 82),
        ("CREATE DATABASE IF NOT EXISTS shop @", 0),
        (&external, 0),
        (&external, 57),
        ("CREATE VIEW shop.z @ (`total` Int64) AS SELECT sum(n) FROM shop.raw WHERE 'it\\'s' != ''", 0),
        ("CREATE VIEW shop.a @ AS SELECT total * 2 AS twice FROM shop.z", 0),
        ("CREATE VIEW shop.v @ AS SELECT * FROM shop.missing", 60),
        ("CREATE VIEW nowhere.v @ AS SELECT 1", 81),
        ("RENAME TABLE shop.a TO shop.b, shop.missing TO shop.c @", 60),
        ("RENAME TABLE shop.a TO shop.answer @", 0),
        ("CREATE TABLE shop.t @ (a Int8) ENGINE = Log", 48),
        ("ALTER TABLE shop.raw @ DROP COLUMN n", 48),
        ("DROP DATABASE public @", 48),
        ("CREATE DATABASE tmp @", 0),
        ("CREATE VIEW tmp.v @ AS SELECT 1", 0),
        ("RENAME DATABASE tmp TO old @", 0),
        ("DROP VIEW old.v @", 0),
        ("DROP DATABASE old @", 0),
        ("DROP TABLE IF EXISTS old.v @", 0),
    ];
    let mut context = SessionContext::new();
    let mut worker = start(&context).await;
    for (sql, code) in statements {
        assert_eq!(
            scene.code(&scene.submit(&sql.replace('@', "ON CLUSTER one"), &["a"]).await, "a").await,
            code,
            "{sql}"
        );
    }
    for _ in 0..2 {
        assert_eq!(Scene::rows(&context, "SELECT * FROM shop.answer").await, ["6"]);
        assert!(context.catalog("datafusion").unwrap().schema("old").is_none());
        worker.crash().await;
        let journal = std::fs::read_to_string(data_dir.join("journal")).unwrap();
        std::fs::write(data_dir.join("journal"), journal + "0123abcd {\"finished\":{\"ke").unwrap();
        context = SessionContext::new();
        worker = start(&context).await;
    }
    worker.stop().await;
}

/// `journal-1` stands for what users have stored. It must never be regenerated.
#[tokio::test]
async fn journal_format_1_opens_and_a_damaged_or_foreign_one_is_refused() {
    let stored = std::fs::read_to_string(data("journal-1")).unwrap();
    let open = async |content: &str, host| {
        let (directory, context) = (tempfile::tempdir().unwrap(), SessionContext::new());
        std::fs::write(directory.path().join("journal"), content).unwrap();
        let engine = Arc::new(DataFusionEngine::new(context.clone()));
        Worker::open(Scene::in_memory().await.queue(), engine, TestWorker::options(host, Some(directory.path())))
            .await
            .map(|_| context)
            .map_err(|error| error.to_string())
    };
    assert_eq!(Scene::rows(&open(&stored, "ch-4").await.unwrap(), "SELECT * FROM kept.answer").await, ["42"]);
    assert!(open(&stored, "b").await.err().unwrap().contains("belongs to host ch-4:9000"));
    assert!(open(&stored.replacen("kept", "kapt", 1), "ch-4").await.err().unwrap().contains("is damaged"));
}

#[tokio::test]
async fn the_journal_does_not_grow_with_cleaned_entries() {
    let (scene, runs, directory) = (Scene::in_memory().await, Runs::default(), tempfile::tempdir().unwrap());
    let mut options = TestWorker::options("a", Some(directory.path()));
    options.retention = Some(Retention {
        max_tasks_in_queue: 5,
        task_max_lifetime: Duration::MAX,
        cleanup_delay_period: Duration::ZERO,
    });
    let worker = TestWorker::start(
        scene.client(),
        Arc::new(RecordingEngine { host: "a".into(), runs: runs.clone(), pause: Duration::ZERO }),
        options,
    )
    .await;
    for _ in 0..250 {
        scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await;
    }
    let lines = || std::fs::read_to_string(directory.path().join("journal")).unwrap().lines().count();
    eventually("the queue and the journal shrink", async || {
        (runs.lock().len() == 250 && scene.queue().entry_names().await.unwrap().len() == 6 && lines() < 300)
            .then_some(())
    })
    .await;
    worker.stop().await;
}

#[tokio::test]
async fn the_cleaner_keeps_unfinished_entries_unless_told() {
    let scene = Scene::in_memory().await;
    let sql = "DROP TABLE t ON CLUSTER all";
    scene.done_by(sql, &["a", "b"], &["a", "b"]).await;
    scene.done_by(sql, &["a", "b"], &["a", "unlisted"]).await;
    scene.start(&scene.submit(sql, &["a"]).await, "a").await;
    scene.remove(&scene.submit(sql, &["a"]).await, &["active"]).await;
    scene.at(8 * 86_400).done_by(sql, &["a"], &["a"]).await;
    let queue = scene.queue().with_now(Scene::EPOCH + 8 * 86_400_000);
    for (removes_unfinished, left) in [(false, "1 2 4"), (true, "2 4")] {
        Cleaner::new(&queue, Retention::default()).removing_unfinished(removes_unfinished).run_once().await.unwrap();
        assert_eq!(
            queue.entry_names().await.unwrap().iter().map(|name| &name[15..]).collect::<Vec<_>>().join(" "),
            left
        );
    }
}

#[test]
fn the_demo_and_the_example_run_real_workers() {
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, "CREATE DATABASE fresh ON CLUSTER pair FORMAT Null; SELECT state, finished FROM ddl_entries WHERE cluster = 'pair'").unwrap();
    assert!(Output::of(ddlq_command(&["--demo"]).stdin(script.reopen().unwrap())).success().ends_with("Finished\t2\n"));
    assert_eq!(
        Output::of(&mut std::process::Command::new(binary("examples/three_nodes"))).success().matches("| 42 |").count(),
        3
    );
}

#[tokio::test]
async fn a_healthy_replica_takes_over_from_a_read_only_one() {
    let (scene, runs) = (Scene::in_memory().await, Runs::default());
    let entry = scene.submit("TRUNCATE TABLE read_only_on_a ON CLUSTER all", &["a", "b"]).await;
    let read_only = TestWorker::recording(scene.client(), "a", None, &runs).await;
    eventually("it tries again", async || (runs.lock().len() > 2).then_some(())).await;
    let healthy = TestWorker::recording(scene.client(), "b", None, &runs).await;
    assert_eq!([scene.code(&entry, "a").await, scene.code(&entry, "b").await], [0, 0]);
    assert_eq!(entries(&runs).iter().position(|run| run == "b0"), Some(runs.lock().len() - 1));
    read_only.stop().await;
    healthy.stop().await;
}

#[tokio::test]
async fn a_statement_that_is_always_turned_away_fails_and_leaves_the_turn_to_a_peer() {
    let (scene, runs) = (Scene::in_memory().await, Runs::default());
    let entry = scene.submit("TRUNCATE TABLE read_only_on_a ON CLUSTER all", &["a", "b"]).await;
    for (host, code) in [("a", 242), ("b", 0)] {
        let worker = TestWorker::recording(scene.client(), host, None, &runs).await;
        assert_eq!(scene.code(&entry, host).await, code);
        worker.stop().await;
    }
    assert_eq!(entries(&runs), [vec!["a0"; 40], vec!["b0"]].concat());
}

#[tokio::test]
async fn the_datafusion_engine_takes_any_name_and_leaves_the_embedders_tables() {
    let (scene, context) = (Scene::in_memory().await, SessionContext::new());
    let engine = Arc::new(DataFusionEngine::new(context.clone()));
    let worker = TestWorker::start(scene.client(), engine, TestWorker::options("a", None)).await;
    let run = async |sql: &str| scene.code(&scene.submit(&sql.replace('@', "ON CLUSTER one"), &["a"]).await, "a").await;
    for name in ["live", "window", "materialized", "external", "empty", "replace"] {
        assert_eq!(run(&format!("CREATE DATABASE {name} @")).await, 0);
        for code in [0, 57] {
            assert_eq!(run(&format!("CREATE VIEW {name}.v @ AS SELECT 1")).await, code, "{name}");
        }
        assert_eq!(run(&format!("DROP VIEW {name}.v @")).await, 0, "{name}");
    }
    context.sql("CREATE TABLE live.own AS SELECT 42").await.unwrap();
    assert_eq!([run("DROP DATABASE live @").await, run("RENAME DATABASE live TO other @").await], [48, 48]);
    assert_eq!(Scene::rows(&context, "SELECT * FROM live.own").await, ["42"]);
    worker.stop().await;
}

#[tokio::test]
async fn an_entry_without_hosts_is_never_finished() {
    let scene = Scene::in_memory().await;
    scene.submit("DROP TABLE t", &[]).await;
    let plan = Cleaner::new(&scene.queue(), Retention::default()).plan().await.unwrap();
    assert_eq!((plan.remove.len(), plan.keep.len()), (0, 1));
}

#[tokio::test]
async fn a_replica_resumes_its_attempt_though_a_waiting_peer_has_the_lock() {
    let (scene, runs, directory) = (Scene::in_memory().await, Runs::default(), tempfile::tempdir().unwrap());
    let worker = TestWorker::recording(scene.client(), "a", Some(directory.path()), &runs).await;
    let marker = scene.paths.liveness_marker("a:9000");
    let uuid = eventually("it registers", async || scene.session.get(&marker).await.unwrap()).await.data;
    worker.stop().await;
    let (entry, shard) = (scene.submit("TRUNCATE TABLE t ON CLUSTER all", &["a", "b"]).await, "a:9000,b:9000");
    scene.session.create_path(&scene.paths.under(&entry, &["shards", shard])).await.unwrap();
    for (name, data) in
        [("tries_to_execute", &b"1"[..]), ("lock", b"b:9000"), ("attempt", &[b"a:9000 ", &uuid[..], b" 1"].concat())]
    {
        scene.put(&entry, &["shards", shard, name], data).await;
    }
    let worker = TestWorker::recording(scene.client(), "a", Some(directory.path()), &runs).await;
    assert_eq!((scene.code(&entry, "a").await, entries(&runs)), (0, vec!["a0".into()]));
    worker.stop().await;
}
