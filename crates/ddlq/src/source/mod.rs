//! From the source options to a queue, or to a fleet of them.

mod arguments;
mod clock;
mod connection;
mod demo;
mod fleet;
mod history;
mod servers;
mod sources;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
pub use arguments::SourceArgs;
use arguments::ThresholdArgs;
use chrono_tz::Tz;
use ddlq_config::{ServerConfig, text_file};
use ddlq_executor::HostUrls;
use ddlq_protocol::QueuePaths;
use ddlq_queue::diagnosis;
use ddlq_queue::{HostQueries, Queue, Replication, Retention, SearchOptions, Secrets};
use ddlq_store::{SharedConnections, SnapshotStore, Store, ZooKeeperConfig, ZooKeeperStore};
pub use fleet::FleetArgs;
pub use history::HistoryUse;
pub use sources::{Sources, session_config};

use crate::output;

pub struct Source {
    pub queue: Queue,
    pub config: ServerConfig,
    pub zone: Tz,
    pub arguments: SourceArgs,
    /// Set if the user has said where the servers are.
    pub host_urls: Option<Arc<HostUrls>>,
    /// How to connect, if it is a live ensemble.
    live: Option<ZooKeeperConfig>,
    /// Its name, also where `--source` has taken it out of its fleet.
    subdirectory: Option<String>,
}

impl Source {
    /// Reads files, but does not yet connect.
    ///
    /// With `shared`, a live source only reads.
    async fn open(
        arguments: SourceArgs,
        mut config: ServerConfig,
        history_use: HistoryUse,
        shared: Option<&mut SharedConnections>,
    ) -> Result<Self> {
        let zone = arguments.timezone.or(config.timezone).unwrap_or_else(clock::local_zone);
        let ThresholdArgs { task_max_lifetime, max_tasks_in_queue, cleanup_delay_period, .. } = arguments.thresholds;
        config.retention = Retention {
            task_max_lifetime: task_max_lifetime.unwrap_or(config.retention.task_max_lifetime),
            max_tasks_in_queue: max_tasks_in_queue.unwrap_or(config.retention.max_tasks_in_queue),
            cleanup_delay_period: cleanup_delay_period.unwrap_or(config.retention.cleanup_delay_period),
        };
        let history_as_source =
            arguments.history.as_ref().filter(|_| arguments.is_history_alone() && history_use != HistoryUse::Writes);
        let is_one_of_many = shared.is_some();
        let mut live = None;
        let store: Arc<dyn Store> = match (&arguments.zookeeper, &arguments.snapshot, arguments.is_demo()) {
            _ if let Some(directory) = history_as_source => {
                let history = history::open(directory, &arguments, zone, &history_use).await?;
                config.paths = history.paths();
                history
            }
            // A report on the drill must not pass for one on the config's cluster.
            _ if arguments.drill.is_some() && (arguments.config.is_some() || arguments.demo) => {
                bail!("more than one source given; --drill and DDLQ_DRILL go with neither a config nor the demo")
            }
            (None, None, true) => {
                config.topology = demo::topology();
                config.paths = QueuePaths::default();
                match &arguments.drill {
                    Some(directory) => demo::drill::start(directory).await?,
                    None => demo::start().await?,
                }
            }
            (None, Some(path), false) => {
                let snapshot =
                    SnapshotStore::read(&path.display().to_string(), text_file::open(path, "snapshot")?, zone)?;
                for warning in snapshot.warnings() {
                    output::warn(warning);
                }
                if let Some(header) = snapshot.header() {
                    config.paths = QueuePaths::new(&header.queue_path, &header.replicas_path);
                }
                Arc::new(snapshot)
            }
            (None, None, false) if arguments.config.is_none() => {
                bail!(
                    "no source given; use --zookeeper HOST:PORT, --config FILE, --snapshot FILE or --demo, or read a --history DIR or a --fleet FILE"
                )
            }
            (_, None, false) => {
                let settings = connection::settings(&arguments, &config)?;
                live = Some(settings.clone());
                match shared {
                    Some(connections) => connections.store(&settings),
                    None => Arc::new(ZooKeeperStore::new(settings)),
                }
            }
            _ => bail!("more than one source given; use only one of --zookeeper, --snapshot, --demo and --drill"),
        };
        let paths = QueuePaths::new(
            arguments.queue_path.as_deref().unwrap_or(config.paths.queue()),
            arguments.replicas_path.as_deref().unwrap_or(config.paths.replicas()),
        );
        let secrets = if arguments.show_secrets { Secrets::Shown } else { Secrets::Masked };
        let mut queue = Queue::new(store).with_paths(paths).with_secrets(secrets).with_hosts_of(&config.topology);
        if let Some(text) = arguments.now.as_ref().filter(|_| history_as_source.is_none()) {
            if arguments.snapshot.is_none() {
                bail!("--now sets a snapshot's clock, or picks a time of a --history; leave it out for a live source");
            }
            queue = clock::set_clock(queue, text, zone)?;
        }
        if arguments.since.is_some() && arguments.history.is_none() {
            bail!("--since bounds a history; add --history DIR");
        }
        if let Some(directory) = &arguments.history
            && history_as_source.is_none()
            && history_use.needs_it_beside_live_source()
        {
            if arguments.snapshot.is_some() {
                bail!("more than one source given; use only one of --snapshot and --history");
            }
            match history::open(directory, &arguments, zone, &history_use).await {
                Ok(history) => queue = queue.with_history(history),
                Err(error) if is_one_of_many => output::warn(&format!("{error:#}; it is read without a history")),
                Err(error) => return Err(error),
            }
        }
        let host_urls = arguments.servers.host_urls(&config.topology)?;
        if arguments.drill.is_some() && host_urls.is_some() {
            bail!("the drill has no servers, and must not reach real ones; leave out --host-url and DDLQ_HOST_URL");
        }
        let subdirectory = arguments.name.clone();
        Ok(Self { queue, config, zone, arguments, host_urls, live, subdirectory })
    }

    /// Keeps a drill's znodes for the next command.
    pub async fn save_drill(&self) -> Result<()> {
        match &self.arguments.drill {
            Some(directory) => demo::drill::save(self.queue.store(), directory).await,
            None => Ok(()),
        }
    }

    /// Its name in its fleet. Empty if it is in none.
    pub fn name(&self) -> &str {
        self.arguments.name.as_deref().unwrap_or_default()
    }

    /// Its own part of a directory that is given for all sources.
    pub fn directory_in(&self, directory: &Path) -> PathBuf {
        self.subdirectory.as_ref().map_or_else(|| directory.into(), |name| directory.join(name))
    }

    pub fn history_span(&self) -> Result<ddlq_history::Span> {
        history::span(&self.arguments, self.zone)
    }

    pub fn host_queries(&self) -> Option<Arc<dyn HostQueries>> {
        Some(self.host_urls.clone()?)
    }

    /// The queue through a second client. A request that times out ends its session, and with it all of that
    /// session's markers.
    pub fn queue_with_own_session(&self) -> Queue {
        match &self.live {
            Some(settings) => self.queue.clone().with_store(Arc::new(ZooKeeperStore::new(settings.clone()))),
            None => self.queue.clone(),
        }
    }

    /// The same for a reader, whose client is one of `connections` if the source is in a fleet.
    pub fn queue_through(&self, connections: &mut SharedConnections) -> Queue {
        match &self.live {
            Some(settings) if self.arguments.name.is_some() => {
                self.queue.clone().with_store(connections.store(settings))
            }
            _ => self.queue_with_own_session(),
        }
    }

    pub fn table_options(&self) -> ddlq_tables::Options {
        let mut options = ddlq_tables::Options::default();
        options.timezone = self.zone;
        options.unrestricted_reads = self.arguments.allow_unrestricted_reads;
        options.topology = self.config.topology.clone();
        options.shard_names = self.config.shard_names.clone();
        options.diagnosis = self.diagnosis_options();
        options.search = self.search_options();
        options
    }

    pub fn search_options(&self) -> SearchOptions {
        let mut options = self.config.search.clone();
        options.paths = self.arguments.search_path.clone();
        options
    }

    /// The queue with the tables and databases around it, read afresh.
    pub fn replication(&self) -> Replication {
        Replication::new(self.queue.uncached(), self.search_options())
    }

    pub fn diagnosis_options(&self) -> diagnosis::Options {
        let given = &self.arguments.thresholds;
        let mut options = diagnosis::Options::default();
        options.retention = self.config.retention;
        options.pool_size = self.config.pool_size.unwrap_or(options.pool_size);
        options.stuck_after = given.stuck_after.unwrap_or(options.stuck_after);
        options.expiry_time = given.expiry_within.unwrap_or(options.expiry_time);
        options.expiry_entries = given.expiry_entries.unwrap_or(options.expiry_entries);
        options.backlog_entries = given.backlog_entries.unwrap_or(options.backlog_entries);
        options.recent_failures = given.recent_failures.unwrap_or(options.recent_failures);
        options.source_options = self.arguments.to_command_line(self.queue.paths());
        options.server_options = self.arguments.servers.to_command_line();
        options.topology = self.config.topology.clone();
        options.search = self.search_options();
        options.host_queries = self.host_queries();
        options.drift_ignore = given.drift_ignore.clone();
        options.snapshot_options = self.arguments.to_command_line_of_copy(self.queue.paths());
        options
    }

    /// The clusters, which `command` cannot do without.
    pub fn topology(&self, command: &str) -> Result<ddlq_protocol::Topology> {
        if self.arguments.config.is_none() && !self.arguments.is_demo() {
            bail!("ddlq {command} needs the clusters; give a ClickHouse server's config with --config FILE");
        }
        Ok(self.config.topology.clone())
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
}

fn load_config(arguments: &SourceArgs) -> Result<ServerConfig> {
    let config = arguments.config.as_deref().map(ServerConfig::load).transpose()?.unwrap_or_default();
    for warning in &config.warnings {
        output::warn(warning);
    }
    Ok(config)
}
