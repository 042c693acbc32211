use ddlq_protocol::{Outcome, Statement};

/// `@` stands for the clause; after `|` come the kind and the tables.
const FAMILIES: &str = "\
CREATE DATABASE IF NOT EXISTS d UUID '1' @ ENGINE = Atomic|Create|
ALTER DATABASE d @ (MODIFY COMMENT 'ON CLUSTER x')|Alter|
CREATE OR REPLACE TABLE d.t @ (cluster String) ENGINE = Log|Create|d.t
CREATE TABLE t @ AS `o ld`|Create|t,o ld
CREATE TABLE t @ AS numbers(3)|Create|t
CREATE EXTERNAL TABLE t @ STORED AS CSV LOCATION 'f'|Create|t
ATTACH TABLE d.t FROM 'path' @ (a Int8)|Create|d.t
CREATE MATERIALIZED VIEW v @ TO t (a Int8) AS SELECT 1 FROM d.a JOIN d.b ON cluster IN (1)|Create|v,t
CREATE DEFINER = u SQL SECURITY DEFINER VIEW v @ AS SELECT 1|Create|v
DROP TABLE IF EXISTS a, d.b @ SYNC|Drop|a,d.b
DETACH DICTIONARY x @ PERMANENTLY|Drop|x
TRUNCATE t @|Drop|t
TRUNCATE ALL TABLES FROM d @|Drop|
UNDROP TABLE d.t @|Undrop|d.t
ALTER TABLE t @ (REPLACE PARTITION 1 FROM s), (MOVE PARTITION 2 TO TABLE d.u)|Alter|t,s,d.u
RENAME TABLE a TO b, d.c TO e @|Rename|a,b,d.c,e
EXCHANGE TABLES a AND b @|Rename|a,b
OPTIMIZE TABLE t @ FINAL|Optimize|t
DELETE FROM d.t @ WHERE a|Delete|d.t
UPDATE t @ SET a = 1 WHERE 1|Update|t
CREATE INDEX i ON cluster @ a TYPE minmax|Create|cluster
DROP INDEX i ON cluster @|Drop|cluster
KILL MUTATION @ WHERE 1 SYNC|KillQuery|
CREATE FUNCTION f @ AS x -> x|Create|
DROP NAMED COLLECTION n @|Drop|
ALTER USER u @ RENAME TO v|Alter|
CREATE SETTINGS PROFILE p @ SETTINGS a = 1|Create|
MOVE ROLE r TO memory @|Move|
SET DEFAULT ROLE r TO u @|Set|
CREATE ROW POLICY p ON cluster.t, q ON u @ FOR SELECT USING 1|Create|cluster.t,u
CREATE ROW POLICY p @ ON cluster USING 1|Create|cluster
GRANT @ SELECT ON cluster TO u|Grant|cluster
GRANT SELECT(a, b) ON cluster.* TO u @|Grant|cluster.*
GRANT @ SELECT ON t, SELECT ON shop*.*, ALTER USER ON bob TO u|Grant|t
RENAME a TO b @|Rename|a,b
GRANT @ NAMED COLLECTION ON n TO u|Grant|
REVOKE @ GRANT OPTION FOR SELECT ON * FROM u|Revoke|*
SYSTEM STOP MERGES @ t|System|t
SYSTEM FLUSH LOGS @ query_log|System|
SYSTEM CLEAR QUERY CACHE TAG 'x' @|System|
BACKUP TABLE t @ TO Disk('b', '1.zip')|Backup|t
RESTORE ALL @ FROM Disk('b', '1.zip')|Restore|";

#[test]
fn every_family_gives_its_cluster_kind_and_tables() {
    let clauses = [("ON CLUSTER main", "main"), ("on cluster `eu-\\`w`", "eu-`w"), ("On /**/ Cluster '{c}'", "{c}")];
    for line in FAMILIES.lines() {
        let [template, kind, tables] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        for (clause, name) in clauses {
            let sql = template.replace('@', clause);
            let statement = Statement::new(&sql);
            assert_eq!(statement.cluster(), Some(name), "{sql}");
            assert_eq!(statement.kind().unwrap().name(), kind, "{sql}");
            let found: Vec<_> = statement.tables().iter().map(ToString::to_string).collect();
            assert_eq!(found.join(","), tables, "{sql}");
            assert_eq!(statement.without_on_cluster(), template.replace(" @", ""));
        }
        assert_eq!(Statement::new(&template.replace(" @", "")).cluster(), None, "{template}");
    }
}

#[test]
fn look_alikes_are_no_clause() {
    for sql in ["DROP TABLE t -- ON CLUSTER c", "DROP TABLE t ON CLUSTER a.b", "DROP TABLE t ON CLUSTER ''", "ON"] {
        assert_eq!(Statement::new(sql).cluster(), None, "{sql}");
    }
}

#[test]
fn once_per_shard_follows_clickhouse() {
    for (sql, once) in [
        ("ALTER TABLE t ON CLUSTER c ADD COLUMN a Int8", true),
        ("ALTER TABLE t ON CLUSTER c MODIFY SETTING a = 1, b = 2", false),
        ("ALTER TABLE t ON CLUSTER c (MODIFY SETTING a = 1), (RESET SETTING b)", false),
        ("ALTER TABLE t ON CLUSTER c MODIFY COLUMN a COMMENT 'x'", false),
        ("ALTER TABLE t ON CLUSTER c MODIFY COLUMN IF EXISTS n.a COMMENT 'x' SETTINGS alter_sync = 2", false),
        ("ALTER TABLE t ON CLUSTER c MODIFY COLUMN a COMMENT 'x', MODIFY COMMENT 'y', MODIFY SETTING a = 1", false),
        ("ALTER TABLE t ON CLUSTER c MODIFY COLUMN a Int8 COMMENT 'x'", true),
        ("ALTER TABLE t ON CLUSTER c MODIFY COLUMN a COMMENT 'x' FIRST", true),
        ("ALTER TABLE t ON CLUSTER c MODIFY COLUMN a REMOVE COMMENT", true),
        ("ALTER TABLE t ON CLUSTER c ADD COLUMN a Int8, MODIFY COMMENT 'y'", true),
        ("ALTER TABLE t ON CLUSTER c (COMMENT COLUMN a 'x'), (COMMENT COLUMN b 'y')", false),
        ("ALTER TABLE t ON CLUSTER c MOVE PARTITION 1 TO DISK 'cold'", false),
        ("ALTER TABLE t ON CLUSTER c MOVE PARTITION 1 TO TABLE u", true),
        ("UPDATE t ON CLUSTER c SET a = a + 1 WHERE 1", true),
        ("TRUNCATE TABLE t ON CLUSTER c", true),
        ("TRUNCATE DATABASE d ON CLUSTER c", false),
        ("DROP INDEX i ON t ON CLUSTER c", true),
        ("DROP TABLE t ON CLUSTER c", false),
        ("ALTER USER u ON CLUSTER c DEFAULT ROLE r", false),
    ] {
        assert_eq!(Statement::new(sql).runs_once_per_shard(), once, "{sql}");
    }
}

#[test]
fn unqualified_names_in_queries_are_found() {
    for (query, names) in [
        ("SELECT a, b FROM t, d.u, w JOIN x USING (a) ORDER BY a, b", "t,w,x"),
        ("WITH [1] AS own SELECT a IN own, a IS DISTINCT FROM b FROM d.t PREWHERE a IN other", "other"),
        ("WITH r AS (SELECT 1) SELECT extract(DAY FROM day) FROM r ARRAY JOIN tags, more", ""),
        ("SELECT dictGet('geo', 'a', 1) FROM numbers(3) WHERE a IN ids", "geo,ids"),
    ] {
        let sql = format!("CREATE VIEW d.v ON CLUSTER c AS {query}");
        assert_eq!(Statement::new(&sql).other_unqualified_tables().join(","), names, "{query}");
    }
}

#[test]
fn only_some_errors_of_some_statements_prove_that_nothing_was_done() {
    for (code, sql, is_proof) in [
        (517, "ALTER TABLE t ADD COLUMN a Int8, DROP COLUMN b", true),
        (517, "ALTER TABLE t UPDATE v = v + 1, w = 2 WHERE 1", true),
        (517, "ALTER TABLE t UPDATE v = v + 1 WHERE 1, ADD COLUMN a Int8", false),
        (517, "ALTER TABLE t (DROP PARTITION 1), (ADD COLUMN a Int8)", false),
        (242, "TRUNCATE TABLE t", true),
        (242, "TRUNCATE DATABASE d", false),
        (242, "CREATE TABLE t ENGINE = ReplicatedMergeTree ORDER BY a AS SELECT 1 AS a", false),
        (202, "DROP TABLE a, b", true),
        (341, "ALTER TABLE t UPDATE v = v + 1 WHERE 1", false),
        (999, "ALTER TABLE t UPDATE v = v + 1 WHERE 1", false),
        (241, "OPTIMIZE TABLE t", false),
    ] {
        assert_eq!(Outcome::failure(code, "").proves_no_effect(&Statement::new(sql)), is_proof, "{code} {sql}");
    }
    let for_a_table = Outcome::failure(202, "Too many simultaneous queries for table default.source");
    assert!(!for_a_table.proves_no_effect(&Statement::new("CREATE TABLE t ENGINE = Log AS SELECT * FROM source")));
    let from_another_server = Outcome::failure(202, "Received from ch-2:9000. Too many simultaneous queries");
    assert!(!from_another_server.proves_no_effect(&Statement::new("CREATE TABLE t AS SELECT 1")));
}
