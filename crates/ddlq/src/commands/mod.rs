//! One module for each command.

mod dump;
pub mod query;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::arguments::Cli;
use crate::shell;
use crate::source::Source;

#[derive(Subcommand)]
pub enum Command {
    /// Run SQL and print the result
    Query(query::QueryArgs),
    /// Write the queue and the host registry to standard output as a snapshot
    Dump,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub async fn run(cli: Cli) -> Result<ExitCode> {
    if let Some(Command::Completions { shell }) = cli.command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::definition(), "ddlq", &mut script);
        std::io::stdout().write_all(&script)?;
        return Ok(ExitCode::SUCCESS);
    }
    let source = std::sync::Arc::new(Source::open(cli.source).await?);
    let result = run_on(&source, cli.command).await;
    source.queue.store().close().await;
    result
}

async fn run_on(source: &std::sync::Arc<Source>, command: Option<Command>) -> Result<ExitCode> {
    match command {
        None if std::io::stdin().is_terminal() => shell::run(source).await?,
        None => query::run_standard_input(source).await?,
        Some(Command::Query(arguments)) => query::run(source, arguments).await?,
        Some(Command::Dump) => dump::run(source).await?,
        Some(Command::Completions { .. }) => {}
    }
    Ok(ExitCode::SUCCESS)
}
