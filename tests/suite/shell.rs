//! The interactive shell, on a real terminal.

use std::process::Command;

use ddlq_tests::{Output, binary, eventually};
use tempfile::TempDir;

struct Terminal(TempDir);

impl Terminal {
    fn tmux(&self, arguments: &[&str]) -> String {
        Output::of(Command::new("tmux").arg("-u").arg("-S").arg(self.0.path().join("socket")).args(arguments)).success()
    }

    async fn shows(&self, text: &str) -> String {
        eventually(text, async || Some(self.tmux(&["capture-pane", "-p", "-e"])).filter(|screen| screen.contains(text)))
            .await
    }

    async fn type_at_prompt(&self, keys: &[&str]) {
        eventually("the prompt", async || {
            self.tmux(&["capture-pane", "-p"]).trim_end().ends_with("ddlq>").then_some(())
        })
        .await;
        self.tmux(&[&["send-keys"], keys].concat());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = Command::new("tmux").arg("-S").arg(self.0.path().join("socket")).arg("kill-server").output();
    }
}

#[tokio::test]
async fn completes_highlights_cancels_and_remembers() {
    let terminal = Terminal(TempDir::new().unwrap());
    let home = terminal.0.path().display();
    let command = format!("env -i TERM=xterm XDG_STATE_HOME={home} {} --demo", binary("ddlq").display());
    terminal.tmux(&["new-session", "-d", "-x", "90", "-y", "60", &command]);
    terminal
        .type_at_prompt(&[
            "SELECT host, query, exception_c",
            "Tab",
            " FROM system.dist",
            "Tab",
            "Enter",
            "WHERE status != 'Finished' LIMIT 1\\;",
            "Enter",
        ])
        .await;
    let screen = terminal.shows("1 row in").await;
    assert!(screen.contains("│ ch-3 │ CREATE MATERIALIZED VIEW") && screen.contains("exception_code │"), "{screen}");
    assert!(screen.contains("mSELECT") && screen.contains("!="), "{screen:?}");
    terminal
        .type_at_prompt(&[
            "SELECT 'started'; SELECT sum(value % 7) FROM generate_series(1, 100000000000000)\\;",
            "Enter",
        ])
        .await;
    terminal.shows("│ started").await;
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows("Cancelled.").await;
    terminal.type_at_prompt(&["SELECT nonsense FROM mysql('h', 'd', 't', 'u', 'hunter2')\\;", "Enter"]).await;
    terminal.shows("error: table function mysql").await;
    let history = std::fs::read_to_string(terminal.0.path().join("ddlq/history")).unwrap();
    assert!(history.contains("distributed_ddl_queue") && !history.contains("hunter2"), "{history}");
}
