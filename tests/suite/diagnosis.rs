//! Each kind of finding, beside a look-alike that must not raise it.

use std::time::Duration;

use ddlq_protocol::Entry;
use ddlq_queue::diagnosis::{Options, diagnose};
use ddlq_tests::{Scene, data, ddlq, free_port, rows};

const SQL: &str = "DROP TABLE t ON CLUSTER c";
const BOTH: &[&str] = &["a", "b"];
const HOUR: i64 = 3600;

/// The findings at `seconds`, each as kind, severity, host, the entry's last digit and the number waiting. Their evidence
/// and advice must stand in `findings.tsv`.
async fn at(scene: &Scene, seconds: i64) -> String {
    let mut options = Options::default();
    options.second_reading_after = Duration::ZERO;
    let (_, findings) = scene.queue().with_now(Scene::EPOCH + seconds * 1000).diagnose(&options).await.unwrap();
    let wordings = std::fs::read_to_string(data("findings.tsv")).unwrap();
    for finding in &findings {
        let wording = format!("{}\t{}\t{}", finding.kind.name(), finding.evidence, finding.advice).replace('\n', " ");
        assert!(wordings.lines().any(|line| line == wording), "findings.tsv lacks:\n{wording}");
    }
    let line = |finding: &ddlq_queue::diagnosis::Finding| {
        let (host, entry) = (
            finding.host.as_ref().map_or("-", |host| &host.name),
            finding.entry.as_ref().map_or("-", |name| &name[15..]),
        );
        format!("{} {} {host} {entry} {}", finding.kind.name(), finding.severity.name(), finding.waiting)
    };
    findings.iter().map(line).collect::<Vec<_>>().join("; ")
}

/// Both hosts have finished entry 0, and only `a` has finished entry 1.
async fn b_is_behind() -> (Scene, String) {
    let scene = Scene::in_memory().await;
    scene.done_by(SQL, BOTH, BOTH).await;
    let head = scene.done_by(SQL, BOTH, &["a"]).await;
    (scene, head)
}

#[tokio::test]
async fn a_healthy_queue_has_no_findings_however_full() {
    let scene = Scene::in_memory().await;
    for _ in 0..1100 {
        scene.done_by(SQL, BOTH, BOTH).await;
    }
    assert_eq!(at(&scene, 30 * 24 * HOUR).await, "");
}

#[tokio::test]
async fn host_down_and_worker_stalled() {
    let (scene, _) = b_is_behind().await;
    assert_eq!(at(&scene, 100).await, "", "a rolling restart");
    assert_eq!(at(&scene, HOUR).await, "host-down critical b 1 1");
    scene.online(&["a"]).await;
    assert_eq!(at(&scene, HOUR).await, "host-down critical b 1 1");
    scene.online(&["b"]).await;
    assert_eq!(at(&scene, HOUR).await, "worker-stalled critical b 1 1");
    scene.at(HOUR / 2).session.set(&scene.paths.registration("b:9000"), b"", None).await.unwrap();
    assert_eq!(at(scene.at(0), HOUR / 2 + 5).await, "", "scanning after a restart");
    scene.done_by(SQL, BOTH, &["a"]).await;
    scene.at(HOUR - 1).finish("query-0000000001", "b", 0).await;
    assert_eq!(at(&scene, HOUR).await, "", "between two entries");
}

#[tokio::test]
async fn a_host_that_works_without_registering_is_not_offline() {
    let scene = Scene::in_memory().await;
    let hosts = ["died", "live", "old", "silent"];
    scene.online(&hosts[..2]).await;
    scene.at(10).done_by(SQL, &hosts, &hosts[..3]).await;
    scene.session.delete(&scene.paths.liveness_marker("died:9000")).await.unwrap();
    let online = Scene::rows(&Scene::context(scene.queue()), "SELECT online FROM system.ddl_hosts ORDER BY host").await;
    assert_eq!(online, ["false", "true", "NULL", "false"]);
}

#[tokio::test]
async fn a_host_that_moves_between_two_readings_is_not_accused() {
    let (scene, head) = b_is_behind().await;
    scene.done_by(SQL, BOTH, &["a"]).await;
    let queue = scene.queue().with_now(Scene::EPOCH + HOUR * 1000);
    let first = queue.read_all().await.unwrap();
    scene.finish(&head, "b", 0).await;
    assert!(diagnose(&queue.read_all().await.unwrap(), Some(&first), &Options::default()).is_empty());
    assert_eq!(diagnose(&first, None, &Options::default())[0].confidence.name(), "low");
}

#[tokio::test]
async fn host_not_self() {
    let scene = Scene::in_memory().await;
    scene.done_by(SQL, BOTH, &["a"]).await;
    assert_eq!(at(&scene, 60).await, "", "just added");
    assert_eq!(at(&scene, HOUR).await, "host-not-self warning b 0 1");
    let own = scene
        .submit_bytes(&Entry { initiator: Scene::id("b.example.com"), ..Scene::entry(SQL, BOTH) }.to_bytes())
        .await;
    scene.finish(&own, "a", 0).await;
    assert_eq!(at(&scene, HOUR).await, "host-not-self critical b 0 2");
}

#[tokio::test]
async fn host_removed() {
    let (scene, _) = b_is_behind().await;
    scene.done_by("DROP TABLE t ON CLUSTER other", &["a"], &["a"]).await;
    assert_eq!(at(&scene, HOUR).await, "host-down critical b 1 1", "another cluster on the same queue");
    scene.done_by(SQL, &["a"], &["a"]).await;
    assert_eq!(at(&scene, 7 * 24 * HOUR).await, "host-removed info b 1 1");
}

#[tokio::test]
async fn long_running_head() {
    let (scene, head) = b_is_behind().await;
    scene.at(HOUR).start(&head, "b").await;
    assert_eq!(at(&scene, 2 * HOUR).await, "long-running-head info b 1 1", "nothing is behind it");
    scene.done_by(SQL, BOTH, &["a"]).await;
    assert_eq!(at(&scene, HOUR + 5).await, "", "an old entry that has just started");
    assert_eq!(at(&scene, 2 * HOUR).await, "long-running-head critical b 1 2");
}

#[tokio::test]
async fn retry_loop() {
    let (scene, head) = b_is_behind().await;
    for attempt in 1..=20 {
        scene.at(HOUR).start(&head, "b").await;
        assert_eq!(at(&scene, HOUR).await.is_empty(), attempt <= 4, "a few extra attempts are no loop");
        scene.remove(&head, &["active", "b:9000"]).await;
    }
    assert_eq!(at(&scene, HOUR).await, "retry-loop critical b 1 1");
    scene.finish(&head, "b", 0).await;
    assert_eq!(at(&scene, 2 * HOUR).await, "");
}

#[tokio::test]
async fn shard_wait() {
    let scene = Scene::in_memory().await;
    let (head, shard) = (scene.submit(SQL, BOTH).await, "a:9000,b:9000");
    scene.submit(SQL, BOTH).await;
    scene.session.create_path(&scene.paths.under(&head, &["shards", shard])).await.unwrap();
    scene.put(&head, &["shards", shard, "tries_to_execute"], b"1").await;
    tokio::join!(scene.start(&head, "a"), scene.start(&head, "b"));
    assert_eq!(at(&scene, HOUR).await, "shard-wait critical a 0 2; shard-wait critical b 0 2");
    scene.put(&head, &["shards", shard, "lock"], b"b:9000").await;
    assert_eq!(at(&scene, HOUR).await, "long-running-head critical b 0 2", "the other replica only looks busy");
    assert_eq!(
        Scene::rows(&Scene::context(scene.queue()), "SELECT * FROM system.ddl_shards").await,
        [format!("{head}|{shard}|b:9000|1|NULL")]
    );
    scene.remove(&head, &["shards", shard, "lock"]).await;
    scene.session.set(&scene.paths.under(&head, &["shards", shard, "tries_to_execute"]), b"4", None).await.unwrap();
    scene.session.delete_children(&scene.paths.under(&head, &["active"])).await.unwrap();
    assert_eq!(at(&scene, HOUR).await, "shard-wait critical a 0 2; shard-wait critical b 0 2");
}

#[tokio::test]
async fn finished_with_errors() {
    let scene = Scene::in_memory().await;
    scene.finish(&scene.done_by(SQL, BOTH, &["a"]).await, "b", 60).await;
    assert_eq!(at(&scene, HOUR).await, "finished-with-errors info b 0 0", "gone was the goal");
    let alter = "ALTER TABLE t ON CLUSTER c ADD COLUMN x Int8";
    scene.finish(&scene.done_by(alter, BOTH, &["a"]).await, "b", 241).await;
    assert!(at(&scene, HOUR).await.starts_with("finished-with-errors warning b 1 0;"));
    scene.done_by(&alter.replace("COLUMN", "COLUMN IF NOT EXISTS"), BOTH, BOTH).await;
    assert!(!at(&scene, HOUR).await.contains("warning"), "mended by a later entry");
}

#[tokio::test]
async fn skipped_entry() {
    let (scene, head) = b_is_behind().await;
    scene.done_by(SQL, BOTH, BOTH).await;
    assert_eq!(at(&scene, HOUR).await, "skipped-entry warning b 1 1");
    scene.finish(&head, "B.example.com", 0).await;
    assert_eq!(at(&scene, HOUR).await, "", "a mark under another spelling");
}

#[tokio::test]
async fn half_deleted_entry() {
    let (scene, head) = b_is_behind().await;
    scene.remove(&head, &["active"]).await;
    assert_eq!(at(&scene, HOUR).await, "half-deleted-entry warning - 1 0");
    let fresh = scene.at(HOUR).submit(SQL, &["b"]).await;
    scene.session.delete_children(&scene.paths.entry(&fresh)).await.unwrap();
    assert_eq!(at(&scene, HOUR).await, "half-deleted-entry warning - 1 0", "a new entry has no directories");
    assert_eq!(at(&scene, 2 * HOUR).await, "half-deleted-entry critical - 1 1");
    scene.remove(&head, &[]).await;
    scene.put(&fresh, &["active"], b"").await;
    assert_eq!(at(&scene, 2 * HOUR).await, "half-deleted-entry critical - 2 1");
}

#[tokio::test]
async fn unreadable_entry() {
    let scene = Scene::in_memory().await;
    let newer = scene.submit_bytes(b"version: 9\nquery: DROP TABLE t\nhosts: ['a:9000']\n").await;
    scene.finish(&newer, "a", 0).await;
    scene.done_by("DROP ? ? that only ddlq cannot parse '", &["a"], &["a"]).await;
    assert_eq!(at(&scene, HOUR).await, "unreadable-entry info - 0 0");
    scene.finish(&newer, "old.example.com", 287).await;
    scene.submit_bytes(b"rubbish").await;
    assert_eq!(at(&scene, HOUR).await, "unreadable-entry warning - 0 0; unreadable-entry warning - 2 0");
}

#[tokio::test]
async fn expiry_risk() {
    let (scene, _) = b_is_behind().await;
    assert!(!at(&scene, 5 * 24 * HOUR).await.contains("expiry"));
    assert!(at(&scene, 6 * 24 * HOUR + 1).await.ends_with("expiry-risk critical b 1 1"));
    for _ in 0..900 {
        scene.done_by("DROP TABLE t ON CLUSTER other", &["a"], &["a"]).await;
    }
    assert!(at(&scene, HOUR).await.ends_with("expiry-risk critical b 1 1"));
}

#[tokio::test]
async fn backlog() {
    for (submitted_at, expected) in [(HOUR - 300, "backlog warning a 5 75"), (0, "backlog info a 5 75")] {
        let scene = Scene::in_memory().await;
        for number in 0..80 {
            let name = scene.at(submitted_at).submit(SQL, &["a"]).await;
            if number < 5 {
                scene.at(HOUR - 10).finish(&name, "a", 0).await;
            }
        }
        assert_eq!(at(&scene, HOUR).await, expected);
    }
}

#[tokio::test]
async fn queue_split_or_reset() {
    let mut scene = Scene::in_memory().await;
    let own_paths = std::mem::replace(&mut scene.paths, ddlq_protocol::QueuePaths::new("/clickhouse/other/ddl", "/r"));
    scene.session.create_path(scene.paths.queue()).await.unwrap();
    scene.done_by(SQL, &["b"], &["b"]).await;
    scene.paths = own_paths;
    scene.done_by(SQL, &["a"], &["a"]).await;
    assert_eq!(at(&scene, HOUR).await, "", "separate queues on purpose");
    scene.done_by(SQL, BOTH, &["a"]).await;
    assert_eq!(at(&scene, HOUR).await, "queue-split-or-reset critical - 1 1");

    let scene = Scene::in_memory().await;
    scene.online(BOTH).await;
    scene.session.delete(scene.paths.queue()).await.unwrap();
    scene.at(HOUR).session.create_path(scene.paths.queue()).await.unwrap();
    scene.submit(SQL, BOTH).await;
    assert_eq!(at(&scene, 2 * HOUR).await, "queue-split-or-reset critical - 0 1");
}

#[test]
fn the_capture_an_hour_on() {
    let source = ["--snapshot", &data("stuck-populate.jsonl"), "--now", "2026-12-25 08:30:00"];
    let expected = [
        "long-running-head|critical|19001|query-0000000009|4|medium",
        "host-not-self|warning|19003|query-0000000005|2|low",
        "finished-with-errors|warning|\\N|query-0000000004|0|high",
        "finished-with-errors|info|\\N|query-0000000002|0|high",
        "finished-with-errors|info|19001|query-0000000003|0|high",
    ];
    assert_eq!(rows(&source, "SELECT kind, severity, port, entry, waiting, confidence FROM ddl_findings"), expected);
    let hosts = rows(
        &source,
        "SELECT port, online, waiting, failed, head_entry, head_age_seconds, running_since, last_finished_entry FROM ddl_hosts LIMIT 1",
    );
    assert_eq!(hosts, ["19001|\\N|4|3|query-0000000009|3602|2026-12-25 07:29:58|query-0000000008"]);
    let states = rows(
        &source,
        "SELECT state, count(), sum(waiting), sum(failed), min(expire_time) FROM ddl_entries GROUP BY state ORDER BY state",
    );
    assert_eq!(
        states,
        [
            "Waiting|4|5|0|2027-01-01 07:29:52",
            "Running|1|1|0|2027-01-01 07:29:58",
            "Finished|5|0|0|2027-01-01 07:29:51",
            "Failed|3|0|5|2027-01-01 07:29:51"
        ]
    );
}

#[tokio::test]
async fn doctor_fits_one_screen_and_its_exit_code_is_the_verdict() {
    let (scene, hosts) = (Scene::in_memory().await, (0..100).map(|number| format!("h{number}")).collect::<Vec<_>>());
    let hosts: Vec<_> = hosts.iter().map(String::as_str).collect();
    for number in 0..60 {
        scene.done_by("DROP TABLE `\x1B[2J` ON CLUSTER c", &hosts, &hosts[..100 - number]).await;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    scene.queue().with_now(Scene::EPOCH).dump().await.unwrap().write(&file).unwrap();
    let doctor = |more: &[&str]| ddlq(&[&["doctor", "--snapshot", file.path().to_str().unwrap()], more].concat());
    let report = doctor(&["--now", "2026-01-01 01:00"]);
    assert!(
        report.code == 2 && report.stdout.lines().count() <= 45 && !report.stdout.contains('\x1B'),
        "{}",
        report.stdout
    );
    assert_eq!(doctor(&["--now", "2026-01-01 01:00", "--format", "JSONEachRow"]).stdout.lines().count(), 59);
    assert!(doctor(&[]).success().contains("The queue is healthy"));
    assert_eq!(ddlq(&["doctor", "--snapshot", &data("stuck-populate.jsonl")]).code, 1);
    assert_eq!(
        [
            doctor(&["--queue-path", "/none"]).code,
            doctor(&["--no-such-option"]).code,
            ddlq(&["doctor", "--zookeeper", &format!("127.0.0.1:{}", free_port())]).code
        ],
        [3; 3]
    );
}
