//! The options that say which queue to read, and how to judge it. Every command takes them.

use std::path::PathBuf;
use std::time::Duration;

use chrono_tz::Tz;
use clap::Args;
use ddlq_protocol::QueuePaths;
use ddlq_protocol::time::parse_zone;
use ddlq_queue::diagnosis::shell_word;

use super::servers::ServerArgs;
use crate::values::{positive_seconds, seconds};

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
    /// A directory from `ddlq record`. Beside a live source, it tells doctor, wait and replay what has been cleaned
    #[arg(long, global = true, value_name = "DIR")]
    pub history: Option<PathBuf>,
    /// Leave out a history's entries from before this time, except those that still wait for a host
    #[arg(long, global = true, value_name = "TIME", conflicts_with = "now")]
    pub since: Option<String>,
    /// An embedded cluster whose queue is stuck
    #[arg(long, global = true)]
    pub demo: bool,
    /// A smaller demo to practise repairs on. It remembers them in this directory
    #[arg(long, global = true, value_name = "DIR")]
    pub drill: Option<PathBuf>,
    /// The queue's znode [default: /clickhouse/task_queue/ddl]
    #[arg(long, global = true, value_name = "PATH")]
    pub queue_path: Option<String>,
    /// The host registry's znode [default: /clickhouse/task_queue/replicas]
    #[arg(long, global = true, value_name = "PATH")]
    pub replicas_path: Option<String>,
    /// Look for replicated tables and databases under this znode too, beside /clickhouse; may be repeated
    #[arg(long, global = true, value_name = "PATH")]
    pub search_path: Vec<String>,
    /// The zone to show times in, and to read times without one in [default: the config's, else the local one]
    #[arg(long, global = true, value_name = "ZONE", value_parser = parse_zone)]
    pub timezone: Option<Tz>,
    /// The time to show of a history, or a snapshot's clock [default: when it was dumped, else its newest mtime]
    #[arg(long, global = true, value_name = "TIME")]
    pub now: Option<String>,
    /// Show passwords and keys instead of [HIDDEN]
    #[arg(long, global = true)]
    pub show_secrets: bool,
    /// Let system.zookeeper be read without a condition on path
    #[arg(long, global = true)]
    pub allow_unrestricted_reads: bool,
    /// Its name, if it is one of a fleet.
    #[arg(skip)]
    pub name: Option<String>,
    #[command(flatten)]
    pub connection: ConnectionArgs,
    #[command(flatten)]
    pub servers: ServerArgs,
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
    /// A difference between hosts that is meant: DATABASE, TABLE or DATABASE.TABLE, perhaps with :WHAT; * is any text; may be repeated
    #[arg(long, global = true, value_name = "PATTERN", value_delimiter = ',')]
    pub drift_ignore: Vec<String>,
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

impl SourceArgs {
    /// Whether the source is an embedded cluster: the demo or the drill.
    pub fn is_demo(&self) -> bool {
        self.demo || self.drill.is_some()
    }

    /// Whether they say where the znodes are, other than in a history.
    pub fn names_a_source(&self) -> bool {
        self.zookeeper.is_some() || self.config.is_some() || self.snapshot.is_some() || self.is_demo()
    }

    /// Whether the znodes come from the history, rather than from a source beside it.
    pub fn is_history_alone(&self) -> bool {
        let is_live = self.zookeeper.is_some() || self.config.is_some();
        self.history.is_some() && self.snapshot.is_none() && !self.is_demo() && (!is_live || self.now.is_some())
    }

    /// For a query of the same snapshot or history, if one is read.
    pub fn to_command_line_of_copy(&self, paths: &QueuePaths) -> Option<String> {
        let (flag, path) =
            if self.is_history_alone() { ("--history", &self.history) } else { ("--snapshot", &self.snapshot) };
        let mut line = format!(
            "{flag} {} --queue-path {}",
            shell_word(&path.as_ref()?.display().to_string()),
            shell_word(paths.queue())
        );
        if let Some(time) = self.now.as_ref().filter(|_| self.is_history_alone()) {
            line += &format!(" --now {}", shell_word(time));
            line.extend(self.timezone.map(|zone| format!(" --timezone {zone}")));
        }
        Some(line)
    }

    /// The options that name this source again, for commands to paste. Repairs need the ensemble behind a snapshot, so
    /// a placeholder stands for that. `paths` are those in use, which a snapshot may have given.
    pub fn to_command_line(&self, paths: &QueuePaths) -> String {
        let is_copy = self.snapshot.is_some() || self.is_history_alone();
        let may_be_unsaid = is_copy && (self.config.is_some() || *paths != QueuePaths::default());
        let path = |typed: &Option<String>, in_use: &str| typed.clone().or(may_be_unsaid.then(|| in_use.into()));
        let connection = &self.connection;
        let switches = [
            ("--demo", self.demo),
            ("--zookeeper-tls", connection.zookeeper_tls),
            ("--zookeeper-tls-no-verify", connection.zookeeper_tls_no_verify),
        ];
        let needs_placeholder = is_copy && self.config.is_none();
        let file = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let values = [
            ("--zookeeper", self.zookeeper.clone().or(needs_placeholder.then(|| "HOST:PORT".into()))),
            ("--drill", file(&self.drill)),
            ("--config", file(&self.config)),
            ("--history", file(&self.history)),
            ("--queue-path", path(&self.queue_path, paths.queue())),
            ("--replicas-path", path(&self.replicas_path, paths.replicas())),
            ("--zookeeper-user", connection.zookeeper_user.clone()),
            ("--zookeeper-password-file", file(&connection.zookeeper_password_file)),
            ("--zookeeper-ca", file(&connection.zookeeper_ca)),
            ("--zookeeper-cert", file(&connection.zookeeper_cert)),
            ("--zookeeper-key", file(&connection.zookeeper_key)),
        ];
        let mut words = Vec::new();
        for (flag, is_on) in switches {
            if is_on {
                words.push(flag.to_owned());
            }
        }
        for (flag, value) in values {
            if let Some(value) = value {
                words.extend([flag.to_owned(), shell_word(&value)]);
            }
        }
        for path in &self.search_path {
            words.extend(["--search-path".to_owned(), shell_word(path)]);
        }
        words.join(" ")
    }
}
