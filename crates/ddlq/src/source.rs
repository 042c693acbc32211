//! From the source options to a queue and its SQL.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use chrono_tz::Tz;
use datafusion::prelude::{SessionConfig, SessionContext};
use ddlq_protocol::QueuePaths;
use ddlq_queue::diagnosis::{self, shell_word};
use ddlq_queue::{Queue, Retention, Secrets};
use ddlq_sql::ClickHouseSql;
use ddlq_store::snapshot::parse_time;
use ddlq_store::{SnapshotStore, Store, ZooKeeperConfig, ZooKeeperStore};

use crate::arguments::{SourceArgs, ThresholdArgs};
use crate::config::ServerConfig;
use crate::demo::Demo;
use crate::{connection, output, text_file};

pub struct Source {
    pub queue: Queue,
    pub config: ServerConfig,
    pub zone: Tz,
    pub demo: Option<Demo>,
    pub arguments: SourceArgs,
    /// How to connect, if it is a live ensemble.
    live: Option<ZooKeeperConfig>,
}

impl Source {
    /// Reads files, but does not yet connect.
    pub async fn open(arguments: SourceArgs) -> Result<Self> {
        let mut config = arguments.config.as_deref().map(ServerConfig::load).transpose()?.unwrap_or_default();
        config.warnings.iter().for_each(|warning| output::warn(warning));
        let zone = arguments.timezone.or(config.timezone).unwrap_or_else(local_zone);
        let ThresholdArgs { task_max_lifetime, max_tasks_in_queue, cleanup_delay_period, .. } = arguments.thresholds;
        config.retention = Retention {
            task_max_lifetime: task_max_lifetime.unwrap_or(config.retention.task_max_lifetime),
            max_tasks_in_queue: max_tasks_in_queue.unwrap_or(config.retention.max_tasks_in_queue),
            cleanup_delay_period: cleanup_delay_period.unwrap_or(config.retention.cleanup_delay_period),
        };
        let mut demo = None;
        let mut live = None;
        let store: Arc<dyn Store> = match (&arguments.zookeeper, &arguments.snapshot, arguments.demo) {
            (None, None, true) => {
                let started = demo.insert(Demo::start().await?);
                (config.topology, config.paths) = (started.topology.clone(), QueuePaths::default());
                started.store()
            }
            (None, Some(path), false) => {
                let snapshot =
                    SnapshotStore::read(&path.display().to_string(), text_file::open(path, "snapshot")?, zone)?;
                snapshot.warnings().iter().for_each(|warning| output::warn(warning));
                if let Some(header) = snapshot.header() {
                    config.paths = QueuePaths::new(&header.queue_path, &header.replicas_path);
                }
                Arc::new(snapshot)
            }
            (None, None, false) if arguments.config.is_none() => {
                bail!("no source given; use --zookeeper HOST:PORT, --config FILE, --snapshot FILE or --demo")
            }
            (address, None, false) => {
                let settings = connection::settings(address.as_deref(), &arguments.connection, &config)?;
                live = Some(settings.clone());
                Arc::new(ZooKeeperStore::new(settings))
            }
            _ => bail!("more than one source given; use only one of --zookeeper, --snapshot and --demo"),
        };
        let paths = QueuePaths::new(
            arguments.queue_path.as_deref().unwrap_or(config.paths.queue()),
            arguments.replicas_path.as_deref().unwrap_or(config.paths.replicas()),
        );
        let secrets = if arguments.show_secrets { Secrets::Shown } else { Secrets::Masked };
        let mut queue = Queue::new(store).with_paths(paths).with_secrets(secrets).with_hosts_of(&config.topology);
        if let Some(text) = &arguments.now {
            if arguments.snapshot.is_none() {
                bail!("--now sets a snapshot's clock; leave it out for a live source");
            }
            let unreadable = || anyhow!("cannot read --now {text:?}; write YYYY-MM-DD hh:mm:ss or ISO 8601");
            let now = parse_time(text, zone).ok_or_else(unreadable)?;
            if queue.now() / 1000 > now / 1000 {
                let time = chrono::DateTime::from_timestamp_millis(now).unwrap_or_default().with_timezone(&zone);
                output::warn(&format!(
                    "--now is {}, before the snapshot was taken, so trouble may not show",
                    time.naive_local()
                ));
            }
            queue = queue.with_now(now);
        }
        Ok(Self { queue, config, zone, demo, arguments, live })
    }

    /// The queue through a second client. A request that times out ends its session, and with it all of that
    /// session's markers.
    pub fn queue_with_own_session(&self) -> Queue {
        match &self.live {
            Some(settings) => self.queue.clone().with_store(Arc::new(ZooKeeperStore::new(settings.clone()))),
            None => self.queue.clone(),
        }
    }

    pub fn table_options(&self) -> ddlq_tables::Options {
        let mut options = ddlq_tables::Options::default();
        options.timezone = self.zone;
        options.unrestricted_reads = self.arguments.allow_unrestricted_reads;
        options.topology = self.config.topology.clone();
        options.shard_names = self.config.shard_names.clone();
        options.diagnosis = self.diagnosis_options();
        options
    }

    pub fn diagnosis_options(&self) -> diagnosis::Options {
        let (mut options, given) = (diagnosis::Options::default(), &self.arguments.thresholds);
        options.retention = self.config.retention;
        options.pool_size = self.config.pool_size.unwrap_or(options.pool_size);
        options.stuck_after = given.stuck_after.unwrap_or(options.stuck_after);
        options.expiry_time = given.expiry_within.unwrap_or(options.expiry_time);
        options.expiry_entries = given.expiry_entries.unwrap_or(options.expiry_entries);
        options.backlog_entries = given.backlog_entries.unwrap_or(options.backlog_entries);
        options.recent_failures = given.recent_failures.unwrap_or(options.recent_failures);
        options.source_options = self.as_options();
        options.snapshot_options = self.arguments.snapshot.as_ref().map(|path| {
            format!(
                "--snapshot {} --queue-path {}",
                shell_word(&path.display().to_string()),
                shell_word(self.queue.paths().queue())
            )
        });
        options
    }

    /// The options that name this source again, for commands to paste. Repairs need the ensemble behind a snapshot.
    fn as_options(&self) -> String {
        let SourceArgs { zookeeper, config, snapshot, demo, queue_path, replicas_path, connection, .. } =
            &self.arguments;
        let file = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let values = [
            (
                "zookeeper",
                zookeeper.clone().or(snapshot.as_ref().filter(|_| config.is_none()).map(|_| "HOST:PORT".into())),
            ),
            ("config", file(config)),
            ("queue-path", queue_path.clone()),
            ("replicas-path", replicas_path.clone()),
            ("zookeeper-user", connection.zookeeper_user.clone()),
            ("zookeeper-password-file", file(&connection.zookeeper_password_file)),
            ("zookeeper-ca", file(&connection.zookeeper_ca)),
            ("zookeeper-cert", file(&connection.zookeeper_cert)),
            ("zookeeper-key", file(&connection.zookeeper_key)),
        ];
        let switches = [
            ("--demo", *demo),
            ("--zookeeper-tls", connection.zookeeper_tls),
            ("--zookeeper-tls-no-verify", connection.zookeeper_tls_no_verify),
        ];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on);
        let values = values.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", shell_word(&value?))));
        switches.map(|(name, _)| name.to_owned()).chain(values).collect::<Vec<_>>().join(" ")
    }

    /// The clusters, which `command` cannot do without.
    pub fn topology(&self, command: &str) -> Result<ddlq_protocol::Topology> {
        if self.arguments.config.is_none() && self.demo.is_none() {
            bail!("ddlq {command} needs the clusters; give a ClickHouse server's config with --config FILE");
        }
        Ok(self.config.topology.clone())
    }

    /// A configuration in which `system` is the current database.
    pub fn session_config() -> SessionConfig {
        SessionConfig::new().with_default_catalog_and_schema("datafusion", ddlq_tables::SCHEMA)
    }

    pub fn sql_options(&self) -> ddlq_sql::Options {
        let mut options = ddlq_sql::Options::default();
        options.timezone = self.zone;
        options.now = self.queue.fixed_now();
        for (name, value) in &self.config.topology.macros {
            options.macros.insert(name.clone(), self.queue.secrets().setting(name, value));
        }
        options
    }

    pub fn sql(&self) -> Result<ClickHouseSql> {
        let context = SessionContext::new_with_config(Self::session_config());
        ddlq_tables::register(&context, self.queue.clone(), self.table_options())?;
        Ok(ClickHouseSql::new(&context, self.sql_options()))
    }
}

/// Where ddlq keeps what it remembers between runs.
pub fn state_directory() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("ddlq"))
}

fn local_zone() -> Tz {
    let variable = std::env::var("TZ").unwrap_or_default();
    let name = variable.trim_start_matches(':').rsplit("zoneinfo/").next().unwrap_or_default();
    name.parse().unwrap_or_else(|_| {
        let system = iana_time_zone::get_timezone().ok().and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC);
        if !["", "/etc/localtime"].contains(&name) {
            output::warn(&format!(
                "TZ={variable} names no zone that ddlq knows, so times are in {system}; give --timezone"
            ));
        }
        system
    })
}
