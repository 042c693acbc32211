//! `ddlq record` on real ZooKeeper, and the files that it writes. `incidents` has what a history is for.

mod format;
mod recording;

use ddlq_tests::{Running, ddlq, ddlq_command, eventually};
use tempfile::TempDir;

pub struct History {
    _folder: TempDir,
    pub path: String,
}

impl History {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: folder.path().join("history").display().to_string(), _folder: folder }
    }

    pub fn source(&self) -> [&str; 2] {
        ["--history", &self.path]
    }

    /// Starts a recorder, and waits until the history can be read.
    pub async fn record(&self, zookeeper: &str) -> Running {
        let mut recorder = Running::start(ddlq_command(&["record", "--zookeeper", zookeeper]).args(self.source()));
        recorder.logged("recording").await;
        self.shows("SELECT count() >= 0 FROM ddl_entries", "1").await;
        recorder
    }

    /// Waits until the history answers `sql` with this one row. Returns the warnings.
    pub async fn shows(&self, sql: &str, row: &str) -> String {
        let look = async || {
            let output = ddlq(&["query", "--history", &self.path, sql]);
            (output.stdout.trim_end().replace('\t', "|") == row).then_some(output.stderr)
        };
        eventually(&format!("{sql} gives {row} on the history"), look).await
    }
}
