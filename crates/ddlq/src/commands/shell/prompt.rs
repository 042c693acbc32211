//! Reading lines at a terminal, with a history that holds no secrets.

use std::path::PathBuf;

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{ColorMode, CompletionType, Config, Editor, Helper};

use crate::output;
use crate::state::state_directory;

const HISTORY_LINES: usize = 1000;

pub struct Prompt<H: Helper> {
    text: &'static str,
    editor: Editor<H, FileHistory>,
    /// The shell works without one, as on a read-only home.
    history_file: Option<PathBuf>,
}

impl<H: Helper> Prompt<H> {
    /// `history_name` is that of a file in the state directory.
    pub fn new(text: &'static str, helper: H, history_name: &str) -> Result<Self> {
        let colour = if output::use_colour(&std::io::stdout()) { ColorMode::Enabled } else { ColorMode::Disabled };
        let config = Config::builder().completion_type(CompletionType::List).color_mode(colour);
        let mut editor = Editor::with_config(config.max_history_size(HISTORY_LINES)?.build())?;
        editor.set_helper(Some(helper));
        let directory = state_directory().filter(|directory| std::fs::create_dir_all(directory).is_ok());
        let history_file = directory.map(|directory| directory.join(history_name));
        if let Some(file) = &history_file {
            let _ = editor.load_history(file);
        }
        Ok(Self { text, editor, history_file })
    }

    /// The next whole input, or `None` after Ctrl-D. Ctrl-C drops what was typed.
    pub fn read(&mut self) -> Result<Option<String>> {
        let line = loop {
            match tokio::task::block_in_place(|| self.editor.readline(self.text)) {
                Ok(line) => break line,
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        };
        self.editor.add_history_entry(ddlq_protocol::mask::statement(&line))?;
        if let Some(file) = &self.history_file {
            let _ = self.editor.append_history(file);
        }
        Ok(Some(line))
    }
}

/// Runs what was typed until it ends or Ctrl-C is pressed, and reports its error.
pub async fn run_cancellably(work: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
    let mut task = tokio::spawn(work);
    tokio::select! {
        result = &mut task => {
            if let Err(error) = result? {
                output::report_error(&error);
            }
        }
        _ = tokio::signal::ctrl_c() => {
            task.abort();
            output::say("\nCancelled.");
        }
    }
    Ok(())
}
