//! A host that is away while the cleaner takes its entries, with a recorder running.

use ddlq_tests::{Output, Running, eventually, rows};

use super::lab::Lab;
use crate::history::History;

pub const DRIFT: &str = "SELECT database, table, what, expected, found FROM schema_drift";

pub struct Outage {
    pub lab: Lab,
    pub history: History,
    pub recorder: Running,
    /// The server that goes away. It is never the first, which submits and cleans.
    away: usize,
}

impl Outage {
    pub async fn prepare(shape: &[usize], away: usize) -> Self {
        let mut lab = Lab::start(shape).await;
        lab.keep_five_entries().await;
        lab.give_host_urls();
        let history = History::new();
        let recorder = history.record(&lab.cluster.zookeeper).await;
        lab.options.extend(history.source().map(String::from));
        Self { lab, history, recorder, away }
    }

    pub async fn begin(&mut self) {
        self.lab.stop(self.away).await;
    }

    /// Runs statements as [`Lab::run`] does, and waits only for the hosts that are there.
    pub async fn run(&self, script: &str, settings: &str) {
        let live = ["--zookeeper", &self.lab.cluster.zookeeper];
        let port = self.lab.server(self.away).port;
        for sql in script.split("; ") {
            let sql = sql.replace('@', "ON CLUSTER native");
            self.lab.server(0).post(&format!("&distributed_ddl_task_timeout=0{settings}"), &sql).await.unwrap();
            self.lab.shows(&format!("SELECT sum(waiting) FROM ddl_hosts WHERE port != {port}"), "0").await;
            let failures = rows(
                &live,
                &format!(
                    "SELECT exception_text FROM distributed_ddl_queue WHERE exception_code != 0 AND port != {port}"
                ),
            );
            assert!(failures.is_empty(), "{sql}: {failures:?}");
        }
    }

    /// The host returns, and runs what is left of the queue.
    pub async fn end(&mut self) {
        // A server cleans at most once a second, and only when woken. What it has left would go while the host starts, and
        // then no one could tell whether the host had run it.
        let backups = tempfile::TempDir::new().unwrap();
        let clean = ["clean", "--clean-unfinished", "--yes", "--backup-dir", backups.path().to_str().unwrap()];
        eventually("the queue is clean", async || {
            self.lab.ddlq(&clean).stdout.contains("nothing to remove").then_some(())
        })
        .await;
        self.lab.cluster.servers[self.away].restart().await;
        self.await_rest().await;
    }

    pub async fn await_rest(&self) {
        self.lab.shows("SELECT countIf(NOT online) + sum(waiting) FROM ddl_hosts", "0").await;
        self.history.shows("SELECT countIf(NOT online) + sum(waiting) FROM ddl_hosts", "0").await;
    }

    pub fn replay(&self, options: &[&str]) -> Output {
        let output = self.lab.ddlq(&[&["replay", "--host", &self.lab.server(self.away).host()], options].concat());
        println!("replay {options:?}:\n{}{}", output.stdout, output.stderr);
        output
    }

    /// The hosts agree, the doctor is quiet, and neither a restart nor a second replay has anything to run.
    pub async fn assert_healed(&mut self) {
        for is_restarted in [false, true] {
            if is_restarted {
                self.lab.cluster.servers[self.away].restart().await;
                // Its old marker outlives it, so only a new entry shows that it has been through the queue.
                self.lab.run("DROP TABLE IF EXISTS default.probe @").await;
                self.await_rest().await;
            }
            let agrees = async || {
                let drift = rows(&self.lab.source(), DRIFT);
                println!("{drift:#?}");
                drift.is_empty().then_some(())
            };
            eventually("schema_drift is empty", agrees).await;
            assert!(self.replay(&["--yes"]).success().contains("nothing to run"));
            self.lab.assert_quiet().await;
        }
    }
}
