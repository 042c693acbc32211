//! One module for each command.

pub mod doctor;
mod dump;
pub mod query;
mod repair;
mod serve;
pub mod submit;
mod wait;
mod worker;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::arguments::Cli;
use crate::shell;
use crate::source::Source;

#[derive(Subcommand)]
pub enum Command {
    /// Say what is wrong and what to do. Exits 0 if healthy, 1 on a warning, 2 if critical, 3 if it could not tell
    Doctor(doctor::DoctorArgs),
    /// Run SQL and print the result
    Query(query::QueryArgs),
    /// Write the queue and the host registry to standard output as a snapshot
    Dump,
    /// Wait until every host has finished; fail if one fails or time runs out
    Wait(wait::WaitArgs),
    /// Queue an ON CLUSTER statement and show the hosts as they finish
    Submit(submit::SubmitArgs),
    /// Run and clean the queue for a host id that no ClickHouse server answers to
    Worker(Box<worker::WorkerArgs>),
    /// Stop a running statement
    Kill(repair::KillArgs),
    /// Mark an entry as not run on one host
    Skip(repair::SkipArgs),
    /// Delete an entry, or complete a half-deleted one
    Remove(repair::EntryArgs),
    /// Remove the entries that are past the queue's limits
    Clean(repair::CleanArgs),
    /// Serve the tables over Flight SQL, for Grafana and other clients
    Serve(serve::ServeArgs),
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
    if cli.command.is_none() && cli.source.snapshot.as_deref() == Some("-".as_ref()) {
        anyhow::bail!("standard input cannot hold both the snapshot and the SQL; give the SQL to ddlq query");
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
        Some(Command::Doctor(arguments)) => return doctor::run(source, arguments).await,
        Some(Command::Wait(arguments)) => wait::run(source, arguments).await?,
        Some(Command::Submit(arguments)) => submit::run(source, arguments).await?,
        Some(Command::Worker(arguments)) => worker::run(source, *arguments).await?,
        Some(Command::Kill(arguments)) => repair::kill(source, arguments).await?,
        Some(Command::Skip(arguments)) => repair::skip(source, arguments).await?,
        Some(Command::Remove(arguments)) => repair::remove(source, arguments).await?,
        Some(Command::Clean(arguments)) => repair::clean(source, arguments).await?,
        Some(Command::Serve(arguments)) => serve::run(source, arguments).await?,
        Some(Command::Completions { .. }) => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// A token that the next SIGTERM or Ctrl-C cancels.
fn on_shutdown_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let token = CancellationToken::new();
    let guard = token.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        drop(guard);
    });
    Ok(token)
}

/// An entry's name, which may be typed as its number.
fn entry_name(text: &str) -> Result<String, std::convert::Infallible> {
    let number = text.trim_start_matches(ddlq_protocol::ENTRY_PREFIX).parse::<u64>();
    Ok(number.map_or_else(|_| text.to_owned(), |number| format!("{}{number:010}", ddlq_protocol::ENTRY_PREFIX)))
}
