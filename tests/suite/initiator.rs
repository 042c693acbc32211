//! What is queued, and how the wait ends.

use std::sync::Arc;

use ddlq_executor::{Error, Initiator, SubmitOptions};
use ddlq_protocol::{Entry, Topology};
use ddlq_queue::Queue;
use ddlq_store::{Store, WriteFault};
use ddlq_tests::{Scene, ask_clickhouse_engine, topology};

async fn queued(topology: Topology, sql: &str, version: Option<u64>) -> Result<Entry, i32> {
    let scene = Scene::in_memory().await;
    let mut options = SubmitOptions::default();
    (options.format_version, options.database) = (version, "db".into());
    match Initiator::new(scene.queue(), topology).submit(sql, &options).await {
        Ok(submitted) => {
            Ok(Entry::parse(&scene.session.get(&scene.paths.entry(submitted.entry())).await.unwrap().unwrap().data)
                .unwrap())
        }
        Err(Error::Statement { code, .. }) => Err(code),
        Err(other) => panic!("{other}"),
    }
}

/// `@` is the clause, `§` where the database goes, and `¤` where a UUID does.
const FAMILIES: &str = "\
CREATE DATABASE d¤ @
CREATE TABLE §t¤ @ AS §u
CREATE MATERIALIZED VIEW §v¤ @ TO §t AS SELECT * FROM d.s
CREATE DICTIONARY §x¤ @ (a UInt64) PRIMARY KEY a SOURCE(NULL()) LAYOUT(FLAT()) LIFETIME(0)
ATTACH TABLE §t @
ALTER TABLE §t @ REPLACE PARTITION 1 FROM §u, MOVE PARTITION 2 TO TABLE other.t
DROP TABLE IF EXISTS §a, §b @ SYNC
DETACH TABLE §t @ PERMANENTLY
TRUNCATE §t @
RENAME TABLE §a TO §b @
EXCHANGE TABLES §a AND d.b @
OPTIMIZE TABLE §t @ FINAL
DELETE FROM §t @ WHERE a
CREATE INDEX i ON §t @ a TYPE minmax
KILL QUERY @ WHERE user = 'x'
GRANT @ SELECT ON §* TO u
REVOKE @ SELECT ON *.* FROM u
CREATE USER u @ IDENTIFIED BY 'p'
DROP ROLE r @
CREATE QUOTA q @ FOR INTERVAL 1 HOUR MAX queries = 1
CREATE ROW POLICY p ON §t @ USING 1
ALTER SETTINGS PROFILE p @ SETTINGS max_threads = 1
SYSTEM STOP MERGES @ §t";

#[tokio::test]
async fn every_family_is_qualified_and_parses_in_real_clickhouse() {
    let (uuid, mut texts) = (regex::Regex::new("UUID '[-0-9a-f]{36}'").unwrap(), Vec::new());
    for template in FAMILIES.lines() {
        let typed = format!("-- note\n{};\n", template.replace('@', "on cluster '{cluster}'").replace(['§', '¤'], ""));
        let text = queued(topology(), &typed, Some(5)).await.unwrap().query_text().into_owned();
        assert_eq!(
            uuid.replace_all(&text, "UUID"),
            template.replace('@', "ON CLUSTER one").replace('§', "db.").replace('¤', " UUID")
        );
        texts.push(text);
    }
    for (arguments, gets_one) in [("", true), ("('/t/{uuid}', 'r')", true), ("('/t', 'r')", false)] {
        let sql = format!(
            "CREATE TABLE t ON CLUSTER one (format Int8) ENGINE = ReplicatedMergeTree{arguments} ORDER BY format DESC"
        );
        let text = queued(topology(), &sql, Some(1)).await.unwrap().query_text().into_owned();
        assert!(uuid.is_match(&text) == gets_one && text.contains("format DESC"), "{text}");
    }
    let with_inner_table =
        queued(topology(), "CREATE MATERIALIZED VIEW v ON CLUSTER one ENGINE = Log AS SELECT 1", Some(2))
            .await
            .unwrap();
    assert!(with_inner_table.query_text().contains("TO INNER UUID"));
    texts.push(with_inner_table.query_text().into());
    let queries: Vec<_> = texts
        .iter()
        .map(|text| {
            format!(
                "SELECT position(formatQuerySingleLine({}), 'ON CLUSTER one') > 0 AS ok",
                ddlq_protocol::escape::quote_string(text)
            )
        })
        .collect();
    assert_eq!(ask_clickhouse_engine(serde_json::json!({}), &queries), vec!["ok\n1\n"; texts.len()]);
}

#[tokio::test]
async fn what_cannot_work_is_refused_with_clickhouses_code() {
    for (sql, code) in [
        ("DROP TABLE t", 62),
        ("DROP TABLE t ON CLUSTER one; DROP TABLE u ON CLUSTER one", 62),
        ("CREATE TABLE t ON CLUSTER one (a Int8", 62),
        ("ALTER TABLE t ON CLUSTER one ADDD COLUMN a Int8", 62),
        ("INSERT INTO t ON CLUSTER one VALUES (1)", 48),
        ("CREATE TEMPORARY TABLE t ON CLUSTER one (a Int8)", 48),
        ("ALTER TABLE t ON CLUSTER one ATTACH PARTITION 1", 48),
        ("CREATE VIEW v ON CLUSTER one AS SELECT * FROM t", 36),
        ("DROP TABLE t ON CLUSTER other", 701),
        ("DROP TABLE t ON CLUSTER '{nothing}'", 701),
    ] {
        assert_eq!(queued(topology(), sql, None).await, Err(code), "{sql}");
    }
}

#[tokio::test]
async fn the_shards_database_comes_before_the_sessions() {
    for (databases, expected) in
        [([Some("x"); 3], Ok("x.t")), ([Some("x"), Some("y"), Some("y")], Ok("t")), ([Some("x"), None, None], Err(48))]
    {
        let mut topology = topology();
        let replicas =
            topology.clusters.get_mut("all").unwrap().shards.iter_mut().flat_map(|shard| &mut shard.replicas);
        replicas.zip(databases).for_each(|(replica, database)| replica.default_database = database.map(String::from));
        let entry = queued(topology, "DROP TABLE t ON CLUSTER all", Some(5)).await;
        assert_eq!(
            entry.map(|entry| entry.query_text().into_owned()),
            expected.map(|name| format!("DROP TABLE {name} ON CLUSTER `all`"))
        );
    }
}

#[tokio::test]
async fn the_format_follows_the_queue_and_a_lost_reply_queues_once() {
    for (newest, written) in [(None, 1), (Some(2), 2), (Some(8), 5)] {
        for fault in [WriteFault::ReplyLost, WriteFault::RequestLost] {
            let scene = Scene::in_memory().await;
            scene.session.create_path(&scene.paths.registration("a:9000")).await.unwrap();
            if let Some(version) = newest {
                scene.submit_bytes(&Entry { version, ..Scene::entry("DROP TABLE old", &["a"]) }.to_bytes()).await;
            }
            let store = Arc::new(scene.memory.as_ref().unwrap().new_client());
            store.inject(fault);
            let submitted = Initiator::new(Queue::new(store.clone()), topology())
                .submit("DROP TABLE t ON CLUSTER one", &SubmitOptions::default())
                .await
                .unwrap();
            let entries = scene.queue().entries(scene.queue().entry_names().await.unwrap()).await.unwrap();
            let ours: Vec<_> = entries.iter().filter(|entry| entry.submission.cluster == "one").collect();
            assert_eq!((ours.len(), ours[0].name(), ours[0].submission.version), (1, submitted.entry(), Some(written)));
            store.close().await;
        }
    }
}

#[tokio::test]
async fn a_host_outside_the_registry_does_not_get_the_format_of_those_in_it() {
    let scene = Scene::in_memory().await;
    scene.online(&["a"]).await;
    let initiator = Initiator::new(scene.queue(), topology());
    for (cluster, version) in [("one", 5), ("all", 1)] {
        let sql = format!("DROP TABLE t ON CLUSTER {cluster}");
        let submitted = initiator.submit(&sql, &SubmitOptions::default()).await.unwrap();
        let entry = scene.queue().states(vec![submitted.entry().into()]).await.unwrap().remove(0);
        assert_eq!(entry.submission.version, Some(version));
    }
}

#[tokio::test]
async fn the_format_is_5_once_every_host_has_registered() {
    let scene = Scene::in_memory().await;
    let initiator = Initiator::new(scene.queue(), topology());
    for (hosts, version) in [(&["a", "b"][..], 1), (&["c"], 5)] {
        scene.online(hosts).await;
        let submitted = initiator.submit("DROP TABLE t ON CLUSTER all", &SubmitOptions::default()).await.unwrap();
        assert_eq!(
            scene.queue().states(vec![submitted.entry().into()]).await.unwrap()[0].submission.version,
            Some(version)
        );
    }
}

#[tokio::test]
async fn in_format_1_what_could_split_replicas_gets_a_uuid_or_is_refused() {
    let mut topology = topology();
    topology.macros.insert("place".into(), "/tables/{uuid}".into());
    for (sql, gets_uuid) in [
        ("CREATE TABLE t @ (a Int8) ENGINE ReplicatedMergeTree ORDER BY a", Ok(true)),
        ("CREATE TABLE t @ (a Int8) ENGINE = ReplicatedReplacingMergeTree(a) ORDER BY a", Ok(true)),
        ("CREATE TABLE t @ (a Int8) ENGINE = ReplicatedMergeTree('{place}', 'r') ORDER BY a", Ok(true)),
        ("CREATE TABLE external.t @ (a Int8) ORDER BY a", Ok(true)),
        ("CREATE TABLE t @ AS u ENGINE ReplicatedMergeTree", Ok(true)),
        ("CREATE DATABASE d @ ENGINE Replicated", Ok(true)),
        ("CREATE TABLE t @ AS u", Err(36)),
        ("CREATE TABLE t @ CLONE AS engine", Err(36)),
        ("CREATE TABLE t @ AS u ENGINE = Distributed(one, d, u)", Ok(false)),
        ("CREATE TABLE t @ AS numbers(3)", Ok(false)),
        ("CREATE VIEW materialized.v @ AS SELECT 1 AS engine", Ok(false)),
        ("CREATE DATABASE d @", Ok(false)),
    ] {
        let entry = queued(topology.clone(), &sql.replace('@', "ON CLUSTER one"), Some(1)).await;
        assert_eq!(entry.map(|entry| entry.query_text().contains(" UUID '")), gets_uuid, "{sql}");
    }
}

#[tokio::test]
async fn the_format_follows_the_newest_entry_for_the_same_hosts() {
    let scene = Scene::in_memory().await;
    scene.submit_bytes(&Entry { version: 2, ..Scene::entry("DROP TABLE t ON CLUSTER all", &["a"]) }.to_bytes()).await;
    scene.submit("DROP TABLE t ON CLUSTER other", &["z"]).await;
    let initiator = Initiator::new(scene.queue(), topology());
    let submitted = initiator.submit("DROP TABLE t ON CLUSTER all", &SubmitOptions::default()).await.unwrap();
    assert_eq!(scene.queue().states(vec![submitted.entry().into()]).await.unwrap()[0].submission.version, Some(2));
}

/// `a` ends with `code`, `b` is online and is either done or busy with an older entry, and `c` is offline.
async fn wait(mode: &str, code: i32, is_b_late: bool) -> (String, Option<Error>) {
    let scene = Scene::in_memory().await;
    scene.online(&["a", "b"]).await;
    scene.start(&scene.submit("OPTIMIZE TABLE d.big ON CLUSTER `all` FINAL", &["b"]).await, "b").await;
    let mut options = SubmitOptions::default();
    (options.output_mode, options.timeout) = (mode.parse().unwrap(), if is_b_late { 1 } else { -1 });
    let mut submitted =
        Initiator::new(scene.queue(), topology()).submit("DROP TABLE t ON CLUSTER all", &options).await.unwrap();
    scene.finish(submitted.entry(), "a", code).await;
    if !is_b_late {
        scene.finish(submitted.entry(), "b", 0).await;
    }
    let mut rows = Vec::new();
    loop {
        match submitted.next().await {
            Ok(Some(more)) => rows.extend(more.iter().map(|row| {
                format!(
                    "{}{}",
                    row.host.name,
                    row.outcome.as_ref().map_or("-".into(), |outcome| outcome.code.to_string())
                )
            })),
            end => return (rows.join(" "), end.err()),
        }
    }
}

#[tokio::test]
async fn all_seven_output_modes() {
    let cases = [
        ("throw", 0, true, "a0", Some(159)),
        ("throw", 60, true, "a60", Some(60)),
        ("none", 0, true, "", Some(159)),
        ("null_status_on_timeout", 0, true, "a0 b- c-", None),
        ("null_status_on_timeout", 60, true, "a60 b- c-", Some(60)),
        ("never_throw", 60, true, "a60 b- c-", None),
        ("throw_only_active", 0, false, "a0 b0 c-", None),
        ("throw_only_active", 0, true, "a0", Some(159)),
        ("null_status_on_timeout_only_active", 0, true, "a0 b- c-", None),
        ("none_only_active", 0, false, "", None),
    ];
    let results = futures::future::join_all(cases.map(|(mode, code, is_b_late, ..)| wait(mode, code, is_b_late))).await;
    let timeout = results[0].1.as_ref().unwrap().to_string();
    assert!(
        timeout.contains("goes on in the background")
            && timeout.contains("b:9000 is busy with query-0000000000 (OPTIMIZE"),
        "{timeout}"
    );
    for ((rows, error), (mode, _, _, expected, code)) in results.into_iter().zip(cases) {
        assert_eq!(
            (&*rows, error.map(|error| if let Error::Statement { code, .. } = error { code } else { -1 })),
            (expected, code),
            "{mode}"
        );
    }
}
