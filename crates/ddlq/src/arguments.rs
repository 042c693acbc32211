//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use chrono_tz::Tz;
use clap::builder::FalseyValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueHint};

use crate::commands::Command;
use crate::commands::doctor::COULD_NOT_TELL;

/// See, explain and repair ClickHouse's ON CLUSTER queue, straight from ZooKeeper or Keeper.
///
/// Without a command it opens a SQL shell, or runs the SQL on standard input. Try: ddlq doctor --demo
#[derive(Parser)]
#[command(name = "ddlq", version, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// A live ZooKeeper or Keeper ensemble
    #[arg(long, global = true, value_name = "HOST:PORT[,…][/chroot]")]
    pub zookeeper: Option<String>,
    /// A ClickHouse server's config, XML or YAML; other options override it
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A file from `ddlq dump` or an export of system.zookeeper; - is standard input
    #[arg(long, global = true, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    /// An embedded cluster whose queue is stuck
    #[arg(long, global = true)]
    pub demo: bool,
    /// The queue's znode [default: /clickhouse/task_queue/ddl]
    #[arg(long, global = true, value_name = "PATH")]
    pub queue_path: Option<String>,
    /// The host registry's znode [default: /clickhouse/task_queue/replicas]
    #[arg(long, global = true, value_name = "PATH")]
    pub replicas_path: Option<String>,
    /// The zone to show times in, and to read times without one in [default: the config's, else the local one]
    #[arg(long, global = true, value_name = "ZONE", value_parser = timezone)]
    pub timezone: Option<Tz>,
    /// A snapshot's clock [default: when it was dumped, else its newest mtime]
    #[arg(long, global = true, value_name = "TIME")]
    pub now: Option<String>,
    /// Show passwords and keys instead of [HIDDEN]
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Let system.zookeeper be read without a condition on path
    #[arg(long, global = true)]
    pub allow_unrestricted_reads: bool,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub thresholds: ThresholdArgs,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Findings and cleaning")]
pub struct ThresholdArgs {
    /// How long a host may stand still [default: 180]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub stuck_after: Option<Duration>,
    /// Warn this long before an unfinished entry expires [default: 86400]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub expiry_within: Option<Duration>,
    /// Warn this many entries before one is crowded out [default: 100]
    #[arg(long, global = true, value_name = "N")]
    pub expiry_entries: Option<u32>,
    /// How many entries may wait for a host that is moving [default: 50]
    #[arg(long, global = true, value_name = "N")]
    pub backlog_entries: Option<usize>,
    /// An older failure is only information [default: 86400]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub recent_failures: Option<Duration>,
    /// The age at which an entry may be cleaned away [default: the config's, else 604800]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub task_max_lifetime: Option<Duration>,
    /// How many entries the queue keeps [default: the config's, else 1000]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_tasks_in_queue: Option<u64>,
    /// The pause between a worker's cleanings [default: the config's, else 60]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub cleanup_delay_period: Option<Duration>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "ZooKeeper connection")]
pub struct ConnectionArgs {
    /// The user for digest authentication
    #[arg(long, global = true, value_name = "USER")]
    pub zookeeper_user: Option<String>,
    /// A file with that user's password; or set DDLQ_ZOOKEEPER_PASSWORD
    #[arg(long, global = true, value_name = "FILE")]
    pub zookeeper_password_file: Option<PathBuf>,
    /// Use TLS, trusting the system's authorities
    #[arg(long, global = true)]
    pub zookeeper_tls: bool,
    /// Use TLS, taking any certificate; anyone on the way can then pose as the ensemble
    #[arg(long, global = true, conflicts_with = "zookeeper_ca")]
    pub zookeeper_tls_no_verify: bool,
    /// Use TLS, trusting the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    pub zookeeper_ca: Option<PathBuf>,
    /// Use TLS with this client certificate, in PEM
    #[arg(long, global = true, value_name = "FILE")]
    pub zookeeper_cert: Option<PathBuf>,
    /// The client certificate's key, in PEM
    #[arg(long, global = true, value_name = "FILE")]
    pub zookeeper_key: Option<PathBuf>,
    /// How long to wait for a connection or a reply [default: 5 and 10]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = positive_seconds)]
    pub zookeeper_timeout: Option<Duration>,
    /// How long the ensemble keeps a silent worker's markers [default: 30]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = positive_seconds)]
    pub zookeeper_session_timeout: Option<Duration>,
    /// The most requests on the wire at once [default: 64]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub zookeeper_max_in_flight: Option<u16>,
}

pub fn timezone(name: &str) -> Result<Tz, String> {
    let any_case = || chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
    name.parse().ok().or_else(any_case).ok_or_else(|| "name a zone such as UTC or Europe/Berlin".into())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    const TEN_YEARS: f64 = 315_360_000.0;
    let seconds = text.parse().ok().filter(|seconds| (0.0..=TEN_YEARS).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "give a number of seconds, from 0 to ten years".into())
}

pub fn positive_seconds(text: &str) -> Result<Duration, String> {
    Some(seconds(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "give a number of seconds above 0".into())
}

/// Gives each option its `DDLQ_*` variable.
fn with_variables(command: clap::Command) -> clap::Command {
    let add_variable = |option: Arg| {
        let Some(long) = option.get_long() else { return option };
        let name: &str = format!("DDLQ_{}", long.replace('-', "_").to_uppercase()).leak();
        let is_path = option.get_value_names().is_some_and(|names| names == ["FILE"] || names == ["DIR"]);
        let is_other_value =
            option.get_action().takes_values() && !is_path && option.get_value_hint() == ValueHint::Unknown;
        // Or completion would offer file names for it.
        let option = if is_other_value { option.value_hint(ValueHint::Other) } else { option };
        let option = option.env(name).hide_env_values(true);
        if matches!(option.get_action(), ArgAction::SetTrue) {
            option.value_parser(FalseyValueParser::new())
        } else {
            option
        }
    };
    command.mut_args(add_variable).mut_subcommands(with_variables)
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

impl Cli {
    pub fn definition() -> clap::Command {
        with_variables(Self::command())
    }

    /// Parses the arguments and variables, or prints help or the mistake.
    pub fn from_environment() -> Result<Self, ExitCode> {
        let matches = Self::definition().try_get_matches_from(std::env::args_os().map(shield_leading_comment));
        let parsed = matches.and_then(|matches| Ok((Self::from_arg_matches(&matches)?, matches)));
        let (mut cli, matches) = parsed.map_err(|error| {
            let _ = error.print();
            // For doctor, 2 would mean a critical finding.
            let is_doctor = std::env::args_os().any(|argument| argument == "doctor");
            ExitCode::from(if !error.use_stderr() {
                0
            } else if is_doctor {
                COULD_NOT_TELL
            } else {
                2
            })
        })?;
        // A source on the command line wins over one from a variable.
        let is_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
        if ["zookeeper", "snapshot", "demo"].into_iter().any(is_typed) {
            cli.source.zookeeper.take_if(|_| !is_typed("zookeeper"));
            cli.source.snapshot.take_if(|_| !is_typed("snapshot"));
            cli.source.demo &= is_typed("demo");
            cli.source.config.take_if(|_| cli.source.demo && !is_typed("config"));
        } else if is_typed("config") {
            let SourceArgs { zookeeper, snapshot, demo, .. } = &cli.source;
            let variables = [("ZOOKEEPER", zookeeper.is_some()), ("SNAPSHOT", snapshot.is_some()), ("DEMO", *demo)];
            for (name, _) in variables.into_iter().filter(|(_, is_set)| *is_set) {
                crate::output::say(&format!("note: the source is DDLQ_{name}, not the ensemble in --config"));
            }
        }
        Ok(cli)
    }

    pub fn failure_code(&self) -> ExitCode {
        if matches!(self.command, Some(Command::Doctor(_))) {
            ExitCode::from(COULD_NOT_TELL)
        } else {
            ExitCode::FAILURE
        }
    }
}
