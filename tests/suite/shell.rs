//! The interactive shell, on a real terminal.

use std::process::Command;

use ddlq_tests::{Output, binary, ddlq_command, eventually};
use tempfile::TempDir;

pub struct Terminal(TempDir);

impl Terminal {
    pub fn running(command: &str) -> Self {
        let terminal = Self(TempDir::new().unwrap());
        terminal.tmux(&["new-session", "-d", "-x", "110", "-y", "60", &format!("env -i TERM=xterm {command}")]);
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        Output::of(Command::new("tmux").arg("-u").arg("-S").arg(self.0.path().join("socket")).args(arguments)).success()
    }

    pub async fn shows(&self, text: &str) -> String {
        eventually(text, async || Some(self.tmux(&["capture-pane", "-p", "-e"])).filter(|screen| screen.contains(text)))
            .await
    }

    /// All that it has shown, without colours, once that includes `text`.
    pub async fn scrollback_up_to(&self, text: &str) -> String {
        let capture = ["capture-pane", "-p", "-J", "-S", "-"];
        eventually(text, async || Some(self.tmux(&capture)).filter(|screen| screen.contains(text))).await
    }

    async fn type_at_prompt(&self, keys: &[&str]) {
        // datafusion-cli's prompt shows a hint while it is empty.
        let is_at_prompt = |screen: &str| screen.ends_with("ddlq>") || screen.ends_with("\\q to quit");
        eventually("the prompt", async || is_at_prompt(self.tmux(&["capture-pane", "-p"]).trim_end()).then_some(()))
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

#[test]
fn the_datafusion_dialect_joins_a_local_csv_and_copies_to_parquet() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("owners.csv"), "host,team\nch-3,storage\nch-4,billing\n").unwrap();
    let run = |script: &str| {
        let path = folder.path().join("script.sql");
        std::fs::write(&path, script).unwrap();
        let mut command = ddlq_command(&["shell", "--dialect", "datafusion", "--demo"]);
        Output::of(command.current_dir(folder.path()).stdin(std::fs::File::open(path).unwrap()))
    };
    let join = "SELECT team, waiting FROM ddl_hosts JOIN 'owners.csv' o USING (host) ORDER BY team;";
    assert_eq!(run(join).success(), "team,waiting\nbilling,2\nstorage,4\n");

    assert_eq!(run("COPY distributed_ddl_queue TO 'queue.parquet'").success(), "count\n32\n");
    let saved = run("SELECT DISTINCT query FROM 'queue.parquet' WHERE query LIKE 'CREATE USER%'").success();
    assert!(saved.contains("[HIDDEN]") && !saved.contains("demo-password"), "{saved}");

    let with_map = run("SELECT entry, settings FROM distributed_ddl_queue ORDER BY entry DESC LIMIT 1").success();
    assert_eq!(with_map, "entry,settings\nquery-0000000007,{log_comment: migration-8}\n");

    let stopped = run("SELECT 1 AS n; SELECT nonsense; SELECT 2 AS n;").fails_with(&["nonsense"]);
    assert_eq!((stopped.code, &*stopped.stdout), (1, "n\n1\n"));
}

#[tokio::test]
async fn the_datafusion_dialect_keeps_text_as_text_and_secrets_out_of_its_history() {
    let terminal = Terminal(TempDir::new().unwrap());
    let home = terminal.0.path().display().to_string();
    let ddlq = binary("ddlq");
    let command =
        format!("env -i TERM=xterm XDG_STATE_HOME={home} {} shell --dialect datafusion --demo", ddlq.display());
    terminal.tmux(&["new-session", "-d", "-x", "120", "-y", "60", "-c", &home, &command]);
    let hostile = "SELECT host || chr(27) AS a, [chr(7)] AS b FROM ddl_hosts ORDER BY host DESC LIMIT 1\\;";
    terminal.type_at_prompt(&[hostile, "Enter"]).await;
    terminal.shows("| ch-4\\x1B | [\\x07] |").await;
    std::fs::write(terminal.0.path().join("in.sql"), "SELECT 1 AS \"n\x07\"; SELECT CAST(chr(27) AS int);").unwrap();
    terminal.type_at_prompt(&["\\i in.sql", "Enter"]).await;
    assert!(terminal.shows("string '\\x1B'").await.contains("| n\\x07 |"));
    terminal.type_at_prompt(&["\\d ddl_shards", "Enter"]).await;
    terminal.shows("lock_holder").await;
    terminal
        .type_at_prompt(&["SELECT 'begun' || '!'; SELECT sum(value % 7) FROM range(100000000000000)\\;", "Enter"])
        .await;
    terminal.shows("| begun!").await;
    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows("Cancelled.").await;
    let with_secret = "CREATE EXTERNAL TABLE t STORED AS X LOCATION 'f' OPTIONS ('aws.secret_access_key' 'hunter2')\\;";
    terminal.type_at_prompt(&[with_secret, "Enter"]).await;
    let history = eventually("the last line of the history", async || {
        let history = std::fs::read_to_string(terminal.0.path().join("ddlq/history-datafusion")).unwrap();
        history.contains("CREATE EXTERNAL").then_some(history)
    })
    .await;
    assert!(!history.contains("hunter2"), "{history}");
    assert!(!terminal.0.path().join(".history").exists());
}
