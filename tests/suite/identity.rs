//! Telling an entry from its namesake, a missing node from a hidden one, and a whole journal from a short one.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ddlq_executor::{Error, Initiator, SubmitOptions};
use ddlq_protocol::Outcome;
use ddlq_queue::{CacheOptions, Queue};
use ddlq_store::{CreateMode, Store, ZooKeeperConfig, ZooKeeperStore};
use ddlq_tests::{Running, Runs, Scene, TestWorker, ZooKeeper, ddlq_command, eventually, topology};

fn statements(runs: &Runs) -> Vec<String> {
    runs.lock().iter().map(|(_, task)| task.statement.clone()).collect()
}

fn queue_at(address: &str) -> Queue {
    Queue::new(Arc::new(ZooKeeperStore::at(address).unwrap()))
}

async fn reset(scene: &Scene) {
    scene.session.delete_children(scene.paths.queue()).await.unwrap();
    scene.session.delete(scene.paths.queue()).await.unwrap();
    scene.session.create_path(scene.paths.queue()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_rebuild_the_same_name_and_transaction_are_another_entry() {
    let (mut zookeeper, runs, folder) = (ZooKeeper::start(), Runs::default(), tempfile::tempdir().unwrap());
    let mut identities = Vec::new();
    for database in ["first", "second"] {
        let scene = Scene::on_zookeeper(&zookeeper.address()).await;
        let name = scene.submit(&format!("CREATE DATABASE {database} ON CLUSTER one"), &["a"]).await;
        identities.push((scene.queue().states(vec![name.clone()]).await.unwrap()[0].submission.czxid, name.clone()));
        let worker = TestWorker::recording(queue_at(&zookeeper.address()), "a", Some(folder.path()), &runs).await;
        assert_eq!(scene.code(&name, "a").await, 0);
        worker.stop().await;
        zookeeper.rebuild();
    }
    assert_eq!(identities[0], identities[1]);
    assert_eq!(statements(&runs), ["CREATE DATABASE first", "CREATE DATABASE second"]);
}

#[tokio::test]
async fn a_result_is_never_written_on_a_namesake() {
    let (scene, runs) = (Scene::in_memory().await, Runs::default());
    let name = scene.submit("DROP TABLE slow ON CLUSTER one", &["a"]).await;
    let worker = TestWorker::recording(scene.client(), "a", None, &runs).await;
    let running = eventually("it starts", async || runs.lock().first().cloned()).await.1;
    reset(&scene).await;
    assert_eq!(scene.submit("DROP TABLE other ON CLUSTER one", &["a"]).await, name);
    running.cancelled.cancel();
    assert_eq!(scene.code(&name, "a").await, 0);
    assert_eq!(statements(&runs), ["DROP TABLE slow", "DROP TABLE other"]);
    worker.stop().await;
}

#[tokio::test]
async fn submit_never_reports_a_namesakes_result() {
    let scene = Scene::in_memory().await;
    let initiator = Initiator::new(scene.queue(), topology());
    let submitted = initiator.submit("DROP TABLE mine ON CLUSTER one", &SubmitOptions::default()).await.unwrap();
    reset(&scene).await;
    assert_eq!(scene.done_by("DROP TABLE other ON CLUSTER one", &["a"], &["a"]).await, submitted.entry());
    assert!(matches!(submitted.finish().await, Err(Error::Statement { code: 341, .. })));
}

/// The first release recorded only an entry's name and transaction.
#[tokio::test]
async fn an_old_record_counts_only_for_an_entry_from_before_it_was_written() {
    let entry_time = SystemTime::UNIX_EPOCH + Duration::from_millis(Scene::EPOCH as u64);
    let minute = Duration::from_secs(60);
    for (written, code) in [(entry_time + minute, 57), (entry_time - minute, 341)] {
        let (scene, runs, folder) = (Scene::in_memory().await, Runs::default(), tempfile::tempdir().unwrap());
        let name = scene.submit("DROP TABLE t ON CLUSTER one", &["a"]).await;
        let czxid = scene.queue().states(vec![name.clone()]).await.unwrap()[0].submission.czxid;
        let records = [
            serde_json::json!({"ddlq_journal": 1, "worker": "w", "host": "a:9000"}),
            serde_json::json!({"finished": {
                "key": {"czxid": czxid, "entry": name},
                "result": {"code": 57, "message": "m", "executed_for": null},
                "changes": [],
            }}),
        ];
        let line = |json: String| format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
        let journal = folder.path().join("journal");
        std::fs::write(&journal, records.map(|record| line(record.to_string())).concat()).unwrap();
        std::fs::File::options().write(true).open(&journal).unwrap().set_modified(written).unwrap();
        // Opening rewrites the file, and that must not make the record look newer.
        TestWorker::recording(scene.client(), "a", Some(folder.path()), &runs).await.crash().await;
        let worker = TestWorker::recording(scene.client(), "a", Some(folder.path()), &runs).await;
        assert_eq!((scene.code(&name, "a").await, runs.lock().len()), (code, 0));
        worker.stop().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_journal_that_lacks_what_the_marks_show_is_reported() {
    let (address, folder) = (ZooKeeper::shared().new_address().await, tempfile::tempdir().unwrap());
    let (scene, config) = (Scene::on_zookeeper(&address).await, folder.path().join("config.yaml"));
    std::fs::write(&config, "remote_servers: {one: {node: {host: a}}}").unwrap();
    let log_of_a_run = async |database: &str| {
        let mut command =
            ddlq_command(&["worker", "--host", "a:9000", "--engine", "datafusion", "--zookeeper", &address]);
        let mut worker = Running::start(command.arg("--config").arg(&config).arg("--data-dir").arg(folder.path()));
        scene.code(&scene.submit(&format!("CREATE DATABASE {database} ON CLUSTER one"), &["a"]).await, "a").await;
        assert_eq!(worker.terminate().await, Some(0));
        worker.log()
    };
    for database in ["first", "second"] {
        assert!(!log_of_a_run(database).await.contains("journal"));
    }
    let journal = folder.path().join("journal");
    let whole = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, &whole[..=whole.trim_end().rfind('\n').unwrap()]).unwrap();
    assert!(log_of_a_run("third").await.contains("journal lacks at least 1 of the entries"));
    std::fs::remove_file(&journal).unwrap();
    assert!(log_of_a_run("fourth").await.contains("journal lacks at least 3 of the entries"));
}

#[tokio::test(flavor = "multi_thread")]
async fn what_an_acl_hides_is_not_absent() {
    let (address, runs) = (ZooKeeper::shared().new_address().await, Runs::default());
    let scene = Scene::on_zookeeper(&address).await;
    let mut config = ZooKeeperConfig::parse(&address).unwrap();
    config.identity = Some("operator:secret".into());
    let owner = ZooKeeperStore::new(config).session().await.unwrap();
    let hide = async |path: String, data: &[u8]| owner.create(&path, data, CreateMode::Persistent).await.unwrap();

    let skipped = scene.submit("DROP TABLE skipped ON CLUSTER one", &["a"]).await;
    let mark = scene.paths.under(&skipped, &["finished", "a:9000"]);
    hide(mark.clone(), &Outcome::skipped().to_bytes()).await;
    let killed = scene.submit("DROP TABLE killed ON CLUSTER one", &["a"]).await;
    scene.put(&killed, &["kill"], b"").await;
    hide(scene.paths.under(&killed, &["kill", "a:9000"]), b"").await;
    let last = scene.submit("DROP TABLE last ON CLUSTER one", &["a", "b"]).await;
    let worker = TestWorker::recording(queue_at(&address), "a", None, &runs).await;
    assert_eq!([scene.code(&killed, "a").await, scene.code(&last, "a").await], [394, 0]);
    assert_eq!(statements(&runs), ["DROP TABLE last"]);

    hide(scene.paths.registration("b:9000"), b"").await;
    let online: Vec<_> = scene.queue().read_all().await.unwrap().hosts.iter().map(|view| view.online).collect();
    assert_eq!(online, [Some(true), None]);
    worker.stop().await;

    // A read that was refused is not kept, since the refusal can be lifted with no other change.
    let cached = scene.queue().with_cache(CacheOptions::default());
    let code = async || cached.entries(vec![skipped.clone()]).await.unwrap()[0].hosts[0].mark().unwrap().outcome.code;
    assert_eq!(code().await, 1002);
    let client = zookeeper_client::Client::connector().with_auth("digest", b"operator:secret").connect(&address).await;
    client.unwrap().set_acl(&mark, &zookeeper_client::Acls::anyone_all(), None).await.unwrap();
    assert_eq!(code().await, 394);
}

#[tokio::test]
async fn an_entry_that_is_edited_while_it_runs_is_run_once() {
    let (scene, runs) = (Scene::in_memory().await, Runs::default());
    let name = scene.submit("DROP TABLE slow ON CLUSTER one", &["a"]).await;
    let worker = TestWorker::recording(scene.client(), "a", None, &runs).await;
    let running = eventually("it starts", async || runs.lock().first().cloned()).await.1;
    let path = scene.paths.entry(&name);
    let text = String::from_utf8(scene.session.get(&path).await.unwrap().unwrap().data.to_vec()).unwrap();
    scene.session.set(&path, text.replace("slow", "edited").as_bytes(), None).await.unwrap();
    running.cancelled.cancel();
    assert_eq!(scene.code(&name, "a").await, 394);
    assert_eq!(statements(&runs), ["DROP TABLE slow"]);
    worker.stop().await;
}

#[tokio::test]
async fn a_skip_never_stands_for_a_statement_that_had_started() {
    let (scene, runs, folder) = (Scene::in_memory().await, Runs::default(), tempfile::tempdir().unwrap());
    let name = scene.submit("DROP TABLE slow ON CLUSTER one", &["a"]).await;
    let worker = TestWorker::recording(scene.client(), "a", Some(folder.path()), &runs).await;
    eventually("it starts", async || runs.lock().first().cloned()).await;
    worker.crash().await;
    let mark = scene.paths.under(&name, &["finished", "a:9000"]);
    scene.session.create(&mark, &Outcome::skipped().to_bytes(), CreateMode::Persistent).await.unwrap();

    let worker = TestWorker::recording(scene.client(), "a", Some(folder.path()), &runs).await;
    eventually("the mark is corrected", async || (scene.code(&name, "a").await == 341).then_some(())).await;
    assert_eq!(statements(&runs), ["DROP TABLE slow"]);
    worker.stop().await;
}
