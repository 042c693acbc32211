//! Seeded runs of mixed DDL, while one host is away for longer than the cleaner waits. `REPLAY_SEEDS` sets how many.

use ddlq_tests::rows;

use super::lab::REPLICATED;
use super::outage::{DRIFT, Outage};

const STATEMENTS: usize = 40;
const INCREMENT: &str = "UPDATE n = n + 1 WHERE 1";

struct Table {
    name: String,
    columns: Vec<String>,
    /// The view that reads it, which would break if it were renamed.
    view: Option<String>,
}

/// Makes up statements that succeed on a host that has run all the earlier ones.
struct Migrations {
    random: fastrand::Rng,
    databases: Vec<String>,
    tables: Vec<Table>,
    names_used: usize,
}

impl Migrations {
    fn new_name(&mut self, prefix: &str) -> String {
        self.names_used += 1;
        format!("{prefix}{}", self.names_used)
    }

    fn new_table_name(&mut self) -> String {
        let database = self.databases[self.random.usize(..self.databases.len())].clone();
        self.new_name(&format!("{database}.t"))
    }

    fn create_table(&mut self) -> String {
        let name = self.new_table_name();
        let engine = if self.random.bool() { REPLICATED } else { "ENGINE = MergeTree ORDER BY id" };
        let sql = format!("CREATE TABLE {name} @ (id UInt64) {engine}");
        self.tables.push(Table { name, columns: Vec::new(), view: None });
        sql
    }

    fn next(&mut self) -> String {
        match self.random.u8(..12) {
            0 => {
                let name = self.new_name("d");
                self.databases.push(name.clone());
                format!("CREATE DATABASE {name} @")
            }
            1 => format!("ALTER TABLE default.plain @ {INCREMENT}"),
            2 => format!("ALTER TABLE default.replicated @ {INCREMENT}"),
            3 | 4 => self.create_table(),
            _ if self.tables.is_empty() => self.create_table(),
            _ => self.change_table(),
        }
    }

    fn change_table(&mut self) -> String {
        let at = self.random.usize(..self.tables.len());
        let (new_name, new_column) = (self.new_table_name(), self.new_name("c"));
        let table = &mut self.tables[at];
        let name = table.name.clone();
        let column = self.random.choice(table.columns.clone());
        match (self.random.u8(..12), column) {
            (0, _) => match table.view.take() {
                Some(view) => format!("DROP VIEW {view} @"),
                None => format!("DROP TABLE {} @ SYNC", self.tables.remove(at).name),
            },
            (1, _) if table.view.is_none() => {
                table.name = new_name.clone();
                format!("RENAME TABLE {name} TO {new_name} @")
            }
            (2, _) if table.view.is_none() => {
                table.view = Some(new_name.clone());
                format!("CREATE VIEW {new_name} @ AS SELECT id FROM {name}")
            }
            (3, _) => format!("ALTER TABLE {name} @ ADD INDEX {new_column} id TYPE minmax GRANULARITY 1"),
            (4, _) => format!("ALTER TABLE {name} @ MODIFY SETTING merge_with_ttl_timeout = {}", self.names_used),
            (5, _) => format!("ALTER TABLE {name} @ MODIFY COMMENT '{new_column}'"),
            (6, Some(column)) => format!("ALTER TABLE {name} @ MODIFY COLUMN {column} Int64"),
            (7, Some(column)) => {
                table.columns.retain(|other| *other != column);
                format!("ALTER TABLE {name} @ DROP COLUMN {column}")
            }
            _ => {
                table.columns.push(new_column.clone());
                format!("ALTER TABLE {name} @ ADD COLUMN {new_column} Int32")
            }
        }
    }
}

/// With an even seed a replica is away, and with an odd one a whole shard.
async fn run(seed: u64) {
    let shape: &[usize] = if seed.is_multiple_of(2) { &[2] } else { &[1, 1] };
    let mut outage = Outage::prepare(shape, 1).await;
    let random = fastrand::Rng::with_seed(seed);
    let mut migrations = Migrations { random, databases: vec!["default".into()], tables: Vec::new(), names_used: 0 };
    let lab = &outage.lab;
    lab.run("CREATE TABLE default.plain @ (id UInt64, n Int64) ENGINE = MergeTree ORDER BY id").await;
    lab.run(&format!("CREATE TABLE default.replicated @ (id UInt64, n Int64) {REPLICATED}")).await;
    for server in &lab.cluster.servers {
        server.sql("INSERT INTO default.plain VALUES (1, 0)").await;
    }
    for _ in 0..3 {
        lab.run(&migrations.create_table()).await;
    }

    outage.begin().await;
    let script: Vec<_> = (0..STATEMENTS).map(|_| migrations.next()).collect();
    println!("seed {seed}: {script:#?}");
    outage.run(&script.join("; "), "").await;
    outage.end().await;
    assert_eq!(outage.lab.ddlq(&["doctor"]).code, 1);
    assert!(!rows(&outage.lab.source(), DRIFT).is_empty());
    outage.replay(&["--yes", "--allow-destructive"]).success();
    outage.assert_healed().await;

    let increments = |table: &str| script.iter().filter(|sql| sql.contains(table)).count().to_string();
    outage.lab.all_answer("SELECT n FROM default.plain", &increments("default.plain")).await;
    // These servers cannot fetch parts, so that table has no rows.
    let mutations = "SELECT count() FROM system.mutations WHERE table = 'replicated'";
    outage.lab.all_answer(mutations, &increments("default.replicated")).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a current clickhouse binary in TEST_CLICKHOUSE"]
async fn after_a_replay_the_hosts_agree_and_nothing_was_changed_twice() {
    for seed in 0..std::env::var("REPLAY_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        run(seed).await;
    }
}
