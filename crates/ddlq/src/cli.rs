//! The command line, and which module each command goes to.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::repair::{ack, kill, skip};
use crate::commands::{check, doctor, dump, query, record, repair, replay, serve, shell, submit, wait, worker};
use crate::source::{FleetArgs, HistoryUse, SourceArgs, Sources};
use crate::variables;

const USAGE_ERROR: u8 = 2;

/// See, explain and repair ClickHouse's ON CLUSTER queue, straight from ZooKeeper or Keeper.
///
/// Without a command it opens a SQL shell, or runs the SQL on standard input. Try: ddlq doctor --demo
#[derive(Parser)]
#[command(name = "ddlq", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[arg(skip)]
    command_name: String,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    fleet: FleetArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Say what is wrong and what to do. Exits 0 if healthy, 1 on a warning, 2 if critical, 3 if it could not tell
    Doctor(doctor::DoctorArgs),
    /// Say whether statements would finish now. Exits 0 if so, 1 if they may block for long, 2 if not, 3 if it could not tell
    Check(check::CheckArgs),
    /// Run SQL and print the result
    Query(query::QueryArgs),
    /// Open a SQL shell, or run the SQL on standard input
    Shell(shell::ShellArgs),
    /// Write the queue, the host registry and the replicated tables and databases to standard output as a snapshot
    Dump,
    /// Keep every change of the queue, the registry and the Replicated databases' logs in --history DIR, until stopped
    Record(record::RecordArgs),
    /// Wait until every replica has the change; fail if one fails or time runs out
    Wait(wait::WaitArgs),
    /// Queue an ON CLUSTER statement, or a file of them, and show the hosts as they finish
    Submit(submit::SubmitArgs),
    /// Run and clean the queue for a host id that no ClickHouse server answers to
    Worker(Box<worker::WorkerArgs>),
    /// Stop a running statement
    Kill(kill::KillArgs),
    /// Mark an entry, or all that wait, as not run on one host
    Skip(skip::SkipArgs),
    /// Record that a failure has been dealt with, so that it stops alerting
    Ack(ack::AckArgs),
    /// Print the statements that one host lacks; with --yes, run them there
    Replay(replay::ReplayArgs),
    /// Delete an entry, or complete a half-deleted one
    Remove(repair::EntryArgs),
    /// Remove the entries that are past the queue's limits
    Clean(repair::CleanArgs),
    /// Serve the tables over Flight SQL and ClickHouse's HTTP interface, for Grafana and other clients
    Serve(serve::ServeArgs),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Cli {
    fn definition() -> clap::Command {
        variables::with_variables(Self::command())
    }

    /// Parses the arguments and variables, or prints help or the mistake.
    pub fn from_environment() -> Result<Self, ExitCode> {
        let arguments = std::env::args_os().map(shield_leading_comment);
        let matches = Self::definition().try_get_matches_from(arguments).map_err(print_usage)?;
        let mut cli = Self::from_arg_matches(&matches).map_err(print_usage)?;
        variables::prefer_typed_source(&mut cli.source, &matches);
        variables::prefer_typed_fleet(&mut cli.fleet, &mut cli.source, &matches);
        cli.fleet.take_defaults_from(&matches);
        cli.command_name = matches.subcommand_name().unwrap_or("shell").into();
        Ok(cli)
    }

    pub fn failure_code(&self) -> ExitCode {
        match &self.command {
            Some(Command::Doctor(_) | Command::Check(_)) => ExitCode::from(doctor::COULD_NOT_TELL),
            Some(Command::Wait(arguments)) if arguments.detailed_exit_code => ExitCode::from(wait::COULD_NOT_TELL),
            _ => ExitCode::FAILURE,
        }
    }

    pub async fn run(self) -> Result<ExitCode> {
        let command = self.command.unwrap_or(Command::Shell(shell::ShellArgs::default()));
        if let Command::Completions { shell } = command {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Self::definition(), "ddlq", &mut script);
            std::io::stdout().write_all(&script)?;
            return Ok(ExitCode::SUCCESS);
        }
        if matches!(command, Command::Shell(_)) && self.source.snapshot.as_deref() == Some("-".as_ref()) {
            bail!("standard input cannot hold both the snapshot and the SQL; give the SQL to ddlq query");
        }
        let command_for_one = (!command.takes_a_fleet()).then_some(&*self.command_name);
        let sources = Sources::open(self.source, &self.fleet, command.use_of_history(), command_for_one).await?;
        let may_change_a_drill = command.may_change_a_drill();
        let result = run_on(&sources, command).await;
        // Also after a failure: a statement that has timed out stays queued.
        let saved = match sources.only() {
            Some(source) if may_change_a_drill => source.save_drill().await,
            _ => Ok(()),
        };
        sources.close().await;
        let code = result?;
        saved?;
        Ok(code)
    }
}

impl Command {
    fn takes_a_fleet(&self) -> bool {
        matches!(self, Self::Shell(_) | Self::Query(_) | Self::Doctor(_) | Self::Serve(_) | Self::Record(_))
    }

    fn may_change_a_drill(&self) -> bool {
        matches!(
            self,
            Self::Submit(_) | Self::Kill(_) | Self::Skip(_) | Self::Ack(_) | Self::Remove(_) | Self::Clean(_)
        )
    }

    fn use_of_history(&self) -> HistoryUse {
        match self {
            Self::Record(_) => HistoryUse::Writes,
            Self::Serve(arguments) if arguments.record.is_some() => HistoryUse::Writes,
            Self::Doctor(_) | Self::Replay(_) | Self::Ack(_) => HistoryUse::Judges,
            Self::Query(_) | Self::Shell(_) | Self::Serve(_) | Self::Wait(_) => HistoryUse::Queries,
            _ => HistoryUse::OnlyAsSource,
        }
    }
}

async fn run_on(sources: &Sources, command: Command) -> Result<ExitCode> {
    // For a command that takes no fleet, this is the only one.
    let source = &sources.all[0];
    match command {
        Command::Shell(arguments) => shell::run(sources, arguments).await?,
        Command::Query(arguments) => query::run(sources, arguments).await?,
        Command::Dump => dump::run(source).await?,
        Command::Record(arguments) => record::run(sources, arguments).await?,
        Command::Replay(arguments) => replay::run(source, arguments).await?,
        Command::Doctor(arguments) => return doctor::run(sources, arguments).await,
        Command::Check(arguments) => return check::run(source, arguments).await,
        Command::Wait(arguments) => return wait::run(source, arguments).await,
        Command::Submit(arguments) => submit::run(source, arguments).await?,
        Command::Worker(arguments) => worker::run(sources, *arguments).await?,
        Command::Kill(arguments) => kill::run(source, arguments).await?,
        Command::Skip(arguments) => skip::run(source, arguments).await?,
        Command::Ack(arguments) => ack::run(source, arguments).await?,
        Command::Remove(arguments) => repair::remove(source, arguments).await?,
        Command::Clean(arguments) => repair::clean(source, arguments).await?,
        Command::Serve(arguments) => serve::run(sources, arguments).await?,
        Command::Completions { .. } => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints help or a mistake in the arguments, and returns the code to exit with.
fn print_usage(error: clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    // For some commands, 2 is a verdict.
    let arguments: Vec<_> = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let definition = Cli::command();
    let command = arguments.iter().skip(1).find(|argument| definition.find_subcommand(argument).is_some());
    let is_detailed = arguments.iter().any(|argument| argument == "--detailed-exit-code")
        || variables::is_on("DDLQ_DETAILED_EXIT_CODE");
    ExitCode::from(match command.map(String::as_str) {
        Some("doctor" | "check") => doctor::COULD_NOT_TELL,
        Some("wait") if is_detailed => wait::COULD_NOT_TELL,
        _ => USAGE_ERROR,
    })
}

/// SQL that begins with a `--` comment would be taken for an option, and be quoted in the error, secrets included.
fn shield_leading_comment(argument: OsString) -> OsString {
    let text = argument.to_string_lossy();
    let option_name = text.split('=').next().unwrap_or_default();
    if text.starts_with("--") && option_name.contains(char::is_whitespace) {
        format!(" {text}").into()
    } else {
        argument
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sql_that_begins_with_a_comment_is_no_option() {
        assert_eq!(shield_leading_comment("-- note\nSELECT 1".into()), " -- note\nSELECT 1");
        assert_eq!(shield_leading_comment("--log-comment=a b".into()), "--log-comment=a b");
    }

    #[test]
    fn the_options_do_not_clash() {
        Cli::definition().debug_assert();
    }
}
