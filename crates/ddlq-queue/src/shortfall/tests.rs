//! The plan for host `b`, given how each statement ended there. `tests/suite/incidents/replay.rs` has real servers.

use ddlq_protocol::{HostId, Outcome};

use crate::diagnosis::Options;
use crate::testing::{BOTH, Scene};
use crate::{Lack, OmissionKind};

/// Each line is what `b` did, and then a statement that has succeeded on `a`. Returns the verdict on each that `b` lacks.
async fn plan(lines: &[&str]) -> String {
    let scene = Scene::in_memory().await;
    for line in lines.iter().chain(&["ran DROP TABLE IF EXISTS d.other"]) {
        let (end, sql) = line.split_once(' ').unwrap();
        let entry = scene.done_by(sql, BOTH, &["a"]).await;
        match end {
            "ran" => scene.finish(&entry, "b", 0).await,
            "missed" => {}
            "skipped" => scene.put(&entry, &["finished", &Scene::id("b")], &Outcome::skipped().to_bytes()).await,
            code => scene.finish(&entry, "b", code.parse().unwrap()).await,
        }
    }
    verdicts(&scene).await
}

async fn verdicts(scene: &Scene) -> String {
    let shortfall = scene.queue().shortfall(&HostId::new("b", 9000), &Options::default()).await.unwrap().unwrap();
    shortfall.lacks.iter().map(verdict).collect::<Vec<_>>().join(" ")
}

fn verdict(lack: &Lack) -> String {
    let new_name = lack.adaptation.table_name.as_ref().map_or(String::new(), |name| format!("({name})"));
    match &lack.omission {
        Some(omission) => format!("{:?}", omission.kind),
        None if lack.is_destructive => format!("RUN{new_name}"),
        None => format!("run{new_name}"),
    }
}

#[tokio::test]
async fn only_a_plain_create_an_add_and_a_comment_are_harmless() {
    for sql in [
        "CREATE TABLE d.t (a Int8) ENGINE = Log",
        "CREATE DATABASE IF NOT EXISTS e",
        "CREATE VIEW d.v AS SELECT 1",
        "CREATE TABLE d.t (a Int8, PROJECTION p (SELECT a AS b ORDER BY a)) ENGINE = ReplicatedMergeTree ORDER BY a",
        "CREATE TABLE d.t ENGINE = Log EMPTY AS SELECT 1",
        "CREATE INDEX i ON d.t (a) TYPE minmax",
        "ALTER TABLE d.t (ADD COLUMN b Int8), (COMMENT COLUMN a 'x'), (MODIFY COMMENT 'y')",
        "ALTER TABLE d.t MODIFY COLUMN a COMMENT 'x'",
    ] {
        assert_eq!(plan(&[&format!("missed {sql}")]).await, "run", "{sql}");
    }
    for sql in [
        "CREATE OR REPLACE TABLE d.t (a Int8) ENGINE = Log",
        "CREATE TABLE d.t ENGINE = Log AS SELECT 1",
        "CREATE MATERIALIZED VIEW d.v REFRESH EVERY 1 HOUR TO d.t AS SELECT 1",
        "CREATE MATERIALIZED VIEW d.v ENGINE = Log POPULATE AS SELECT 1",
        "ALTER TABLE d.t (ADD COLUMN b Int8), (DROP COLUMN a)",
        "ALTER TABLE d.t MODIFY COLUMN a String COMMENT 'x'",
        "ALTER TABLE d.t MODIFY TTL now()",
        "ALTER TABLE d.t UPDATE a = 1 WHERE 1",
        "DELETE FROM d.t WHERE 1",
        "TRUNCATE TABLE d.t",
        "RENAME TABLE d.t TO d.u",
        "OPTIMIZE TABLE d.t FINAL",
        "GRANT ALL ON *.* TO u",
    ] {
        assert_eq!(plan(&[&format!("missed {sql}")]).await, "RUN", "{sql}");
    }
}

#[tokio::test]
async fn a_later_statement_can_make_one_pointless_or_dangerous() {
    let create = "missed CREATE TABLE d.t (a Int8) ENGINE = Log";
    let cases: &[(&[&str], &str)] = &[
        (
            &[create, "missed ALTER TABLE d.t ADD COLUMN b Int8", "missed DROP TABLE d.t"],
            "Pointless Pointless Pointless",
        ),
        (&[create, "ran DROP TABLE IF EXISTS d.t"], "Pointless"),
        (&[create, "ran DROP DATABASE d"], "Pointless"),
        (&[create, "60 ALTER TABLE d.t ADD COLUMN b Int8"], "run run"),
        (&[create, "missed RENAME TABLE d.t TO d.u", "missed DROP TABLE IF EXISTS d.t"], "run RUN RUN"),
        (&["missed DROP TABLE d.t", "ran CREATE OR REPLACE TABLE d.t (a Int8) ENGINE = Log"], "Pointless"),
        (&["missed DROP TABLE d.t", "57 CREATE TABLE d.t (b Int8) ENGINE = Log"], "RUN run"),
        (&["missed DROP TABLE d.t", "ran CREATE TABLE IF NOT EXISTS d.t (b Int8) ENGINE = Log"], "Dangerous"),
        (&["missed TRUNCATE TABLE d.t", "ran EXCHANGE TABLES d.t AND d.u"], "Dangerous"),
        (&["missed ALTER TABLE d.t MODIFY COMMENT 'x'", "ran ALTER TABLE d.t MODIFY COMMENT 'y'"], "Pointless"),
        (&["missed ALTER TABLE d.t ADD COLUMN b Int8", "ran ALTER TABLE d.t DROP COLUMN IF EXISTS b"], "Pointless"),
        (&["missed ALTER TABLE d.t DROP COLUMN b", "ran ALTER TABLE d.t ADD COLUMN IF NOT EXISTS b Int8"], "Dangerous"),
        (&["missed ALTER TABLE d.t ADD COLUMN b Int8", "ran ALTER TABLE d.t ADD COLUMN c Int8"], "run"),
        (
            &["missed ALTER TABLE d.t UPDATE a = a + 1 WHERE 1", "ran ALTER TABLE d.t UPDATE a = a * 2 WHERE 1"],
            "Dangerous",
        ),
        (&["missed ALTER TABLE d.t UPDATE a = a + 1 WHERE 1", "ran ALTER TABLE d.t UPDATE a = a + 2 WHERE 1"], "RUN"),
        (&["missed ALTER TABLE d.t UPDATE a = 1 WHERE 1", "ran TRUNCATE TABLE d.t"], "Pointless"),
        (&["missed GRANT SELECT ON d.* TO u", "ran REVOKE SELECT ON d.* FROM u"], "Dangerous"),
        (&[create, "missed CREATE VIEW d.v AS SELECT * FROM d.t", "missed DROP TABLE d.t"], "run run RUN"),
        (&["missed TRUNCATE TABLE d.t", "ran RENAME TABLE d.t TO d.u", "ran RENAME TABLE d.u TO d.v"], "RUN(d.v)"),
        (
            &["missed TRUNCATE TABLE d.t", "ran RENAME TABLE d.t TO d.u", "ran CREATE TABLE d.t (a Int8) ENGINE = Log"],
            "RUN(d.u)",
        ),
        (&["missed TRUNCATE TABLE d.t", "ran DROP TABLE d.u", "ran RENAME TABLE d.t TO d.u"], "Dangerous"),
        (
            &["missed DROP TABLE d.t", create, "missed TRUNCATE TABLE d.t", "ran RENAME TABLE d.t TO d.u"],
            "Dangerous Dangerous Dangerous",
        ),
        (&["missed SYSTEM STOP MERGES"], "Pointless"),
        (&["missed ALTER TABLE d.t DELETE WHERE a NOT IN (SELECT a FROM d.keep)", "ran TRUNCATE d.keep"], "Dangerous"),
        (&["missed DELETE FROM d.t WHERE a NOT IN d.keep", "ran TRUNCATE TABLE d.keep"], "Dangerous"),
        (&[create, "missed DELETE FROM d.u WHERE a IN (SELECT a FROM d.t)", "missed DROP TABLE d.t"], "run RUN RUN"),
        (
            &["missed ALTER TABLE d.t UPDATE a = a + 1 WHERE b > 0", "ran ALTER TABLE d.t UPDATE b = b + 1 WHERE 1"],
            "Dangerous",
        ),
        (&["missed CREATE TABLE d.u ENGINE = Log AS SELECT * FROM d.t", "ran TRUNCATE TABLE d.t"], "Dangerous"),
        (&["missed CREATE TABLE d.u ENGINE = Log AS SELECT * FROM d.t", "missed TRUNCATE TABLE d.t"], "RUN RUN"),
        (&["missed CREATE VIEW d.v AS SELECT * FROM d.t", "ran TRUNCATE TABLE d.t"], "run"),
        (&["missed CREATE USER u", "ran ALTER USER IF EXISTS u HOST ANY"], "run"),
    ];
    for (lines, expected) in cases {
        assert_eq!(plan(lines).await, *expected, "{lines:?}");
    }
}

#[tokio::test]
async fn only_a_failure_that_had_no_effect_is_run_again() {
    let update = "ALTER TABLE d.t UPDATE a = a + 1 WHERE 1";
    let cases: &[(&[&str], &str)] = &[
        (&[&format!("60 {update}")], "RUN"),
        (&[&format!("159 {update}")], "InDoubt"),
        (&[&format!("60 {update}"), &format!("ran {update}")], "Dangerous"),
        (&["57 CREATE TABLE d.t (a Int8) ENGINE = Log"], "InDoubt"),
        (&["60 DROP TABLE d.t"], "Pointless"),
        (
            &["skipped CREATE TABLE d.t (a Int8) ENGINE = Log", "60 ALTER TABLE d.t ADD COLUMN b Int8"],
            "Skipped Dangerous",
        ),
    ];
    for (lines, expected) in cases {
        assert_eq!(plan(lines).await, *expected, "{lines:?}");
    }
}

#[tokio::test]
async fn what_is_queued_or_failed_everywhere_is_left_out() {
    let scene = Scene::in_memory().await;
    let typo = scene.submit("ALTER TABLE d.typo ADD COLUMN b Int8", BOTH).await;
    for host in BOTH {
        scene.finish(&typo, host, 60).await;
    }
    scene.done_by("DROP TABLE d.t", BOTH, &["a"]).await;
    assert_eq!(verdicts(&scene).await, format!("{:?} {:?}", OmissionKind::Pointless, OmissionKind::StillQueued));
}

#[tokio::test]
async fn what_no_other_host_has_ended_is_not_called_pointless() {
    let scene = Scene::in_memory().await;
    let name = scene.submit("ALTER TABLE d.t ADD COLUMN b Int8", BOTH).await;
    scene.finish(&name, "b", 60).await;
    assert_eq!(verdicts(&scene).await, "Dangerous");
}

#[tokio::test]
async fn a_claim_is_taken_once_and_leaves_doubt_until_it_is_confirmed() {
    let scene = Scene::in_memory().await;
    let name = scene.done_by("TRUNCATE TABLE d.t", BOTH, &["a"]).await;
    scene.finish(&name, "b", 60).await;
    let queue = scene.queue();
    let entry = queue.entries(vec![name]).await.unwrap().remove(0);
    let (session, entry, host) = (&*scene.session, &entry.submission, &entry.hosts[1].host);

    assert!(queue.claim_replay(session, entry, host).await.unwrap());
    assert!(!queue.claim_replay(session, entry, host).await.unwrap());
    assert_eq!(verdicts(&scene).await, "InDoubt");
    queue.withdraw_replay(session, entry, host).await.unwrap();
    assert_eq!(verdicts(&scene).await, "RUN");
    queue.claim_replay(session, entry, host).await.unwrap();
    queue.confirm_replay(session, entry, host, host).await.unwrap();
    assert_eq!(verdicts(&scene).await, "");
}
