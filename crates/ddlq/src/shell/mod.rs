//! The interactive SQL shell.

mod helper;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use ddlq_queue::QueueError;
use ddlq_sql::ClickHouseSql;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Editor};

use crate::commands::{query, submit};
use crate::output;
use crate::source::Source;
use ddlq_format::Format;
use helper::SqlHelper;

const HELP: &str = "\
End a statement with ; or, for one value per line, with \\G. Tab completes names, and Ctrl-C cancels a query.
  \\d         list the tables
  \\d TABLE   list its columns
  \\q         quit (or Ctrl-D)
Try: SELECT entry, host, status, query FROM system.distributed_ddl_queue WHERE status != 'Finished';";

const DEMO_HELP: &str =
    "The demo's workers are real. Try: CREATE DATABASE test ON CLUSTER pair; and then the same ON CLUSTER main;";
/// Half of the demo's cluster `main` is stuck, so a longer wait would show nothing more.
const DEMO_TIMEOUT_SECONDS: i64 = 2;

enum Input {
    Quit,
    Help,
    Sql(String),
}

impl Input {
    /// What a line means if it is a command of the shell, which needs no semicolon.
    fn command(line: &str) -> Option<Self> {
        let line = line.trim().trim_end_matches(';');
        Some(match line.to_ascii_lowercase().as_str() {
            "\\q" | "quit" | "exit" => Self::Quit,
            "\\d" => Self::Sql("SHOW TABLES".into()),
            _ if let Some(table) = line.strip_prefix("\\d ") => Self::Sql(format!("DESCRIBE {table}")),
            other if other == "help" || other.starts_with('\\') => Self::Help,
            _ => return None,
        })
    }
}

pub async fn run(source: &Arc<Source>) -> Result<()> {
    let sql = source.sql()?;
    match source.queue.entry_names().await {
        Ok(names) => {
            output::say(&format!("{} entries in {}. Type help for help.", names.len(), source.queue.store().describe()))
        }
        // system.zookeeper still works, and can help to find the queue.
        Err(error @ QueueError::NoQueue { .. }) => output::warn(&error.to_string()),
        Err(error) => return Err(error.into()),
    }
    source.demo.iter().for_each(|_| output::say(DEMO_HELP));
    let colour = if output::use_colour(&std::io::stdout()) { ColorMode::Enabled } else { ColorMode::Disabled };
    let config =
        Config::builder().completion_type(CompletionType::List).color_mode(colour).max_history_size(1000)?.build();
    let mut editor = Editor::<SqlHelper, FileHistory>::with_config(config)?;
    editor.set_helper(Some(SqlHelper::new(&sql).await?));
    let history = history_file();
    // The shell works without its history, as on a read-only home.
    let _ = history.as_ref().map(|file| editor.load_history(file));
    loop {
        let line = match tokio::task::block_in_place(|| editor.readline("ddlq> ")) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(ddlq_protocol::mask::statement(&line))?;
        let _ = history.as_ref().map(|file| editor.append_history(file));
        match Input::command(&line).unwrap_or(Input::Sql(line)) {
            Input::Quit => return Ok(()),
            Input::Help => output::say(HELP),
            Input::Sql(script) => run_cancellably(Arc::clone(source), sql.clone(), script).await?,
        }
    }
}

async fn run_cancellably(source: Arc<Source>, sql: ClickHouseSql, script: String) -> Result<()> {
    let mut task = tokio::spawn(async move {
        for statement in ddlq_sql::split_statements(&script) {
            let started = Instant::now();
            let rows = execute(&source, &sql, statement, None).await?;
            output::say(&format!(
                "{rows} row{} in {:.3} s\n",
                if rows == 1 { "" } else { "s" },
                started.elapsed().as_secs_f64()
            ));
        }
        Ok(())
    });
    tokio::select! {
        result = &mut task => result?.unwrap_or_else(|error| output::report_error(&error)),
        _ = tokio::signal::ctrl_c() => {
            task.abort();
            output::say("\nCancelled.");
        }
    }
    Ok(())
}

/// Runs one statement of the shell, and returns its number of rows.
pub async fn execute(source: &Source, sql: &ClickHouseSql, statement: &str, format: Option<Format>) -> Result<usize> {
    let scanned = ddlq_protocol::Statement::new(statement);
    if source.demo.is_some() && scanned.kind().is_some() && scanned.cluster().is_some() {
        let mut options = ddlq_executor::SubmitOptions::default();
        options.timeout = DEMO_TIMEOUT_SECONDS;
        return submit::print(source, statement, &options, format).await;
    }
    query::print(sql, statement, format).await
}

fn history_file() -> Option<PathBuf> {
    let directory = crate::source::state_directory()?;
    std::fs::create_dir_all(&directory).ok().map(|()| directory.join("history"))
}
