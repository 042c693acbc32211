//! A cluster to break, and an operator who does what the doctor says.

use std::process::Command;
use std::time::Duration;

use ddlq_tests::{ClickHouse, CurrentCluster, Output, binary, ddlq, eventually, repository, rows};
use serde_json::Value;
use tempfile::TempDir;

pub const STUCK_AFTER: &str = "2";
pub const PLAIN: &str = "(id UInt64, n Int64) ENGINE = MergeTree ORDER BY id";
pub const REPLICATED: &str = "ENGINE = ReplicatedMergeTree ORDER BY id";
/// Runs for minutes, and looks for a kill twice a second.
pub const SLOW_ROWS: &str =
    "SELECT number AS id, sleepEachRow(0.5) AS pause FROM numbers(600) SETTINGS max_block_size = 1";

pub struct Lab {
    pub cluster: CurrentCluster,
    /// Beside the ensemble's address, for every command.
    pub options: Vec<String>,
    /// Where pasted commands run, and leave their backups.
    folder: TempDir,
}

/// A row of `ddl_findings`.
#[derive(Debug)]
pub struct Finding(Value);

impl Finding {
    /// A column as text, or `NULL`.
    pub fn get(&self, column: &str) -> String {
        match &self.0[column] {
            Value::String(text) => text.clone(),
            Value::Null => "NULL".into(),
            other => other.to_string(),
        }
    }

    /// Such as `critical host-down start-host`.
    pub fn heading(&self) -> String {
        ["severity", "kind", "remedy"].map(|column| self.get(column)).join(" ")
    }

    #[track_caller]
    pub fn says(&self, parts: &[&str]) {
        let text = format!("{}\n{}", self.get("evidence"), self.get("advice"));
        for part in parts {
            assert!(text.contains(part), "{part:?} is not in:\n{text}");
        }
    }

    /// The line of its advice that starts so.
    #[track_caller]
    pub fn line(&self, start: &str) -> String {
        let advice = self.get("advice");
        advice
            .lines()
            .find(|line| line.starts_with(start))
            .unwrap_or_else(|| panic!("no {start:?} in:\n{advice}"))
            .into()
    }
}

impl Lab {
    /// `shape` gives the number of replicas in each shard.
    pub async fn start(shape: &[usize]) -> Self {
        // `attach_row` makes that table on one server.
        let options = ["--stuck-after", STUCK_AFTER, "--drift-ignore", "default.seed"].map(String::from).into();
        Self { cluster: CurrentCluster::start(shape).await, options, folder: TempDir::new().unwrap() }
    }

    pub fn server(&self, at: usize) -> &ClickHouse {
        &self.cluster.servers[at]
    }

    /// From now on ddlq may ask the servers.
    pub fn give_host_urls(&mut self) {
        for server in &self.cluster.servers {
            self.options.extend(["--host-url".into(), format!("{}={}", server.host(), server.url)]);
        }
    }

    /// From now on the first server's cleaner leaves five entries, or one more.
    pub async fn keep_five_entries(&mut self) {
        let limits = "<max_tasks_in_queue>5</max_tasks_in_queue><cleanup_delay_period>0</cleanup_delay_period>";
        self.cluster.servers[0].reconfigure("</distributed_ddl>", &format!("{limits}</distributed_ddl>")).await;
        self.options.extend(["--max-tasks-in-queue", "5", "--expiry-entries", "1"].map(String::from));
    }

    /// Has the cleaner take every entry that is in the queue now, and the next one too. The first server cleans at most once a
    /// second, and only when a new entry wakes it, so no fixed number of entries is sure to do that.
    pub async fn push_out(&self) {
        let queue = self.cluster.queue();
        let mut first_filler = None;
        let add_filler = async || {
            let filler = "DROP TABLE IF EXISTS default.nothing ON CLUSTER native";
            self.server(0).post("&distributed_ddl_task_timeout=0", filler).await.unwrap();
            self.shows("SELECT sum(waiting) FROM ddl_hosts WHERE online", "0").await;
            // A recorder gets the time to see each one.
            tokio::time::sleep(Duration::from_millis(300)).await;
            let names = queue.entry_names().await.unwrap();
            let first_filler = first_filler.get_or_insert_with(|| names.last().unwrap().clone());
            (!names.contains(first_filler)).then_some(())
        };
        eventually("the cleaner takes what was queued", add_filler).await;
    }

    /// Restarts every server with one more cluster, in which each of `hosts` is a shard.
    pub async fn add_cluster(&mut self, name: &str, hosts: &[String]) {
        for server in &mut self.cluster.servers {
            server.reconfigure("<remote_servers>", &format!("<remote_servers>{}", cluster_xml(name, hosts))).await;
        }
    }

    /// Runs statements on the first server, with `@` for the ON CLUSTER clause.
    pub async fn run(&self, script: &str) {
        for sql in script.split("; ") {
            self.server(0).sql(&with_cluster(sql)).await;
        }
    }

    /// The same for one statement that must fail. Returns the error.
    pub async fn fail(&self, sql: &str) -> String {
        self.server(0).try_sql(&with_cluster(sql)).await.unwrap_err()
    }

    /// Queues a statement with these settings, each as `&name=value`, and does not wait.
    pub async fn enqueue(&self, sql: &str, settings: &str) {
        let answer =
            self.server(0).post(&format!("&distributed_ddl_task_timeout=1{settings}"), &with_cluster(sql)).await;
        // A shard can use up its tries within that second, and then the client hears of that instead of the timeout.
        let is_expected = |error: &String| error.contains("Code: 159") || error.contains("Code: 341");
        assert!(answer.as_ref().err().is_none_or(is_expected), "{sql}: {answer:?}");
    }

    /// Makes a Replicated database `app`, and waits until it is active everywhere.
    pub async fn create_database(&self, settings: &str) {
        self.run(&format!("CREATE DATABASE app @ ENGINE = Replicated('/clickhouse/databases/app', '{{shard}}', '{{replica}}') {settings}")).await;
        self.shows("SELECT count() FROM database_replicas WHERE is_active", &self.cluster.servers.len().to_string())
            .await;
    }

    /// Creates a replicated table with one row, in which `balance` is 0 and `tag` is no number.
    pub async fn create_accounts(&self, table: &str) {
        let clause = if table.starts_with("app.") { "" } else { "@" };
        self.run(&format!("CREATE TABLE {table} {clause} (id UInt64, balance Int64, tag String) {REPLICATED}")).await;
        self.attach_row(table, 1).await;
        self.all_answer(&format!("SELECT count() FROM {table}"), "1").await;
    }

    /// Every replica of the first shard gets the part from its own disk, so the servers need no interserver port.
    pub async fn attach_row(&self, table: &str, id: u64) {
        self.run(&format!(
            "CREATE OR REPLACE TABLE default.seed (id UInt64, balance Int64, tag String) ENGINE = MergeTree ORDER BY id; \
             INSERT INTO default.seed VALUES ({id}, 0, 'word')"
        ))
        .await;
        let part = self.server(0).sql("SELECT path FROM system.parts WHERE table = 'seed'").await;
        let folder = format!("SELECT data_paths[1] FROM system.tables WHERE concat(database, '.', name) = '{table}'");
        for server in &self.cluster.servers {
            let copy = format!("{}detached/all_1_1_0", server.sql(&folder).await.trim());
            Output::of(Command::new("cp").args(["-r", part.trim(), &copy])).success();
        }
        self.run(&format!("ALTER TABLE {table} ATTACH PART 'all_1_1_0'")).await;
    }

    pub fn source(&self) -> Vec<&str> {
        ["--zookeeper", &self.cluster.zookeeper].into_iter().chain(self.options.iter().map(String::as_str)).collect()
    }

    pub fn ddlq(&self, arguments: &[&str]) -> Output {
        ddlq(&[arguments, &self.source()].concat())
    }

    /// Waits until ddlq answers `sql` with this one row.
    pub async fn shows(&self, sql: &str, row: &str) {
        eventually(&format!("{sql} gives {row}"), async || (rows(&self.source(), sql) == [row]).then_some(())).await;
    }

    /// Waits until every server does.
    pub async fn all_answer(&self, sql: &str, row: &str) {
        for server in &self.cluster.servers {
            answers(server, sql, row).await;
        }
    }

    /// Kills a server, and waits until its markers have gone.
    pub async fn stop(&mut self, at: usize) {
        self.cluster.servers[at].stop();
        self.shows(&format!("SELECT count() FROM ddl_hosts WHERE online AND port = {}", self.server(at).port), "0")
            .await;
        self.shows(&format!("SELECT count() FROM replicas WHERE is_active AND port = {}", self.server(at).port), "0")
            .await;
    }

    pub fn findings(&self) -> Vec<Finding> {
        findings_of(&self.ddlq(&["doctor", "--format", "JSONEachRow"]))
    }

    /// Waits until the findings have exactly these headings.
    pub async fn diagnosis(&self, headings: &[&str]) -> Vec<Finding> {
        let mut last_shown = String::new();
        let look = async || {
            let findings = self.findings();
            // Times change at every look.
            let without_numbers = format!("{findings:?}").replace(|letter: char| letter.is_ascii_digit(), "");
            if without_numbers != last_shown {
                println!("{findings:#?}");
                last_shown = without_numbers;
            }
            findings.iter().map(Finding::heading).eq(headings.iter().copied()).then_some(findings)
        };
        eventually(&format!("the findings are {headings:?}"), look).await
    }

    /// The first finding of that diagnosis, which a snapshot must give too. That is saved under `name`.
    pub async fn incident(&self, name: &str, headings: &[&str]) -> Finding {
        let first = self.diagnosis(headings).await.remove(0);
        let on_snapshot = self.save(name).remove(0);
        assert_eq!([on_snapshot.get("kind"), on_snapshot.get("command")], [first.get("kind"), "NULL".into()]);
        first
    }

    /// Takes a snapshot, and returns its findings.
    pub fn save(&self, name: &str) -> Vec<Finding> {
        let folder = if std::env::var_os("SAVE_FIXTURES").is_some() {
            repository("tests/data/incidents")
        } else {
            self.folder.path().into()
        };
        let path = folder.join(format!("{name}.jsonl"));
        std::fs::write(&path, self.ddlq(&["dump"]).success()).unwrap();
        findings_of(&ddlq(&[
            "doctor",
            "--format",
            "JSONEachRow",
            "--stuck-after",
            STUCK_AFTER,
            "--snapshot",
            path.to_str().unwrap(),
        ]))
    }

    /// Gives a printed command to a shell, with `--yes` in its variable.
    pub fn paste(&self, command: &str) -> Output {
        let path = format!("{}:/usr/bin:/bin", binary("ddlq").parent().unwrap().display());
        Output::of(
            Command::new("sh")
                .args(["-c", command])
                .env_clear()
                .env("PATH", path)
                .env("DDLQ_YES", "1")
                .current_dir(&self.folder),
        )
    }

    pub fn server_of(&self, finding: &Finding) -> &ClickHouse {
        self.cluster.servers.iter().find(|server| server.port.to_string() == finding.get("port")).unwrap()
    }

    /// Runs the finding's command, or its statements on its host. Returns what they print.
    pub async fn follow(&self, finding: &Finding) -> String {
        if finding.get("command") != "NULL" {
            return self.paste(&finding.get("command")).success();
        }
        let mut printed = String::new();
        for sql in finding.get("statement").split(";\n") {
            // A replica that gets a mutation before it has done the last one may fetch the result, and these servers have no
            // interserver port.
            if sql.starts_with("ALTER TABLE") && finding.get("kind") == "stuck-mutation" {
                self.shows("SELECT count() FROM replication_queue", "0").await;
            }
            printed += &self.server_of(finding).sql(sql).await;
        }
        printed
    }

    /// The queue drains, the servers agree, every column reads, and the doctor has at most information.
    pub async fn assert_healed(&self) {
        self.run("DROP TABLE IF EXISTS default.probe @").await;
        let columns = "SELECT database, table, name, type FROM system.columns \
                       WHERE database IN ('default', 'app') AND table NOT LIKE 'seed%' ORDER BY ALL";
        let agree = async || {
            let expected = self.server(0).sql(columns).await;
            for server in &self.cluster.servers {
                server.try_sql(columns).await.ok().filter(|own| *own == expected)?;
            }
            Some(())
        };
        eventually("the servers agree", agree).await;
        for server in &self.cluster.servers {
            let tables = "SELECT concat(database, '.', name) FROM system.tables WHERE database IN ('default', 'app')";
            for table in server.sql(tables).await.lines() {
                server.sql(&format!("SELECT * FROM {table}")).await;
            }
        }
        self.assert_quiet().await;
    }

    pub async fn assert_quiet(&self) {
        let is_quiet = async || {
            let report = self.ddlq(&["doctor"]);
            println!("{}", report.stdout);
            (report.code == 0).then_some(())
        };
        eventually("the doctor is quiet", is_quiet).await;
    }
}

/// Waits until `server` answers `sql` with this one row.
pub async fn answers(server: &ClickHouse, sql: &str, row: &str) {
    let gives_it = async || server.try_sql(sql).await.ok().filter(|answer| answer.trim_end() == row);
    eventually(&format!("{sql} gives {row} on {}", server.host()), gives_it).await;
}

pub fn cluster_xml(name: &str, hosts: &[String]) -> String {
    let shard = |host: &String| {
        let (name, port) = host.split_once(':').unwrap();
        format!("<shard><replica><host>{name}</host><port>{port}</port></replica></shard>")
    };
    format!("<{name}>{}</{name}>", hosts.iter().map(shard).collect::<String>())
}

fn with_cluster(sql: &str) -> String {
    sql.replace('@', "ON CLUSTER native")
}

fn findings_of(doctor: &Output) -> Vec<Finding> {
    assert!(doctor.code <= 3 && !doctor.stderr.contains("error"), "{}", doctor.stderr);
    doctor.stdout.lines().map(|line| Finding(serde_json::from_str(line).unwrap())).collect()
}
