//! The sections that ddlq needs, as types.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use chrono_tz::Tz;
use ddlq_protocol::time::parse_zone;
use ddlq_protocol::{QueuePaths, Topology};
use ddlq_queue::{Retention, SearchOptions};

use crate::clusters::{Ports, cluster, shard_elements};
use crate::element::Element;
use crate::ensemble::Ensemble;
use crate::error::Result;
use crate::preprocess;

const SECTIONS: &[&str] = &[
    "zookeeper",
    "keeper",
    "keeper_server",
    "distributed_ddl",
    "default_replica_path",
    "database_replicated",
    "remote_servers",
    "macros",
    "timezone",
    "tcp_port",
    "tcp_port_secure",
    "openSSL",
];

/// What a server's config says. The default is that of a server with no config: ClickHouse's paths and limits.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ServerConfig {
    /// [`connection`](Self::connection) reads this. It may hold a password.
    pub(crate) ensemble: Ensemble,
    /// The queue's and the registry's.
    pub paths: QueuePaths,
    /// The cleaner's limits.
    pub retention: Retention,
    /// `distributed_ddl.pool_size`, if it is set.
    pub pool_size: Option<u32>,
    /// The clusters and macros.
    pub topology: Topology,
    /// The names that shards have, by cluster and shard number.
    pub shard_names: BTreeMap<(String, usize), String>,
    /// Where its replicated tables and Replicated databases are by default.
    pub search: SearchOptions,
    /// The server's time zone, if it is set.
    pub timezone: Option<Tz>,
    /// What was left out, and why. The user should see these.
    pub warnings: Vec<String>,
}

impl ServerConfig {
    /// Reads the main file at `path`, and the files in `config.d` and `conf.d` beside it.
    pub fn load(path: &Path) -> Result<Self> {
        let mut config = Self::default();
        let root = preprocess::load(path, SECTIONS, &mut config.warnings)?;
        config.ensemble = Ensemble::read(&root);
        if let Some(element) = root.child("timezone")? {
            config.timezone = Some(parse_zone(&element.text).map_err(|problem| element.error(problem))?);
        }
        if let Some(section) = root.child("distributed_ddl")? {
            config.read_queue(section)?;
        }
        match root.child("macros") {
            Ok(Some(section)) => config.read_macros(&section.children),
            Ok(None) => {}
            Err(problem) => config.warnings.push(format!("{problem}. Until then there are no macros")),
        }
        config.search.macros = config.topology.macros.clone();
        if let Err(problem) = config.read_default_paths(&root) {
            config.warnings.push(format!("{problem}. Until then that place is not searched for tables"));
        }
        if let Some(section) = root.child("remote_servers")? {
            let ports = Ports::of(&root);
            for definition in section.all("")? {
                config.read_cluster(definition, &ports)?;
            }
        }
        Ok(config)
    }

    fn read_queue(&mut self, section: &Element) -> Result<()> {
        self.paths = QueuePaths::new(
            section.string("path")?.as_deref().unwrap_or(self.paths.queue()),
            section.string("replicas_path")?.as_deref().unwrap_or(self.paths.replicas()),
        );
        let number = |name| section.value::<u32>(name, "a whole number");
        self.pool_size = number("pool_size")?;
        if let Some(seconds) = number("task_max_lifetime")? {
            self.retention.task_max_lifetime = Duration::from_secs(seconds.into());
        }
        if let Some(count) = number("max_tasks_in_queue")? {
            self.retention.max_tasks_in_queue = count.max(1).into();
        }
        if let Some(seconds) = number("cleanup_delay_period")? {
            self.retention.cleanup_delay_period = Duration::from_secs(seconds.into());
        }
        Ok(())
    }

    fn read_default_paths(&mut self, root: &Element) -> Result<()> {
        self.search.default_table_path = root.string("default_replica_path")?;
        if let Some(section) = root.child("database_replicated")? {
            self.search.default_database_path = section.string("default_replica_path")?;
        }
        Ok(())
    }

    /// A macro whose value cannot be known is left out. That is an error only for a command that uses it.
    fn read_macros(&mut self, definitions: &[Element]) {
        for definition in definitions {
            match definition.readable() {
                Ok(_) => {
                    self.topology.macros.entry(definition.name.clone()).or_insert(definition.text.clone());
                }
                Err(problem) => self.warnings.push(format!("{problem}. Until then this macro is left out")),
            }
        }
    }

    /// Of two clusters with one name, the first counts.
    fn read_cluster(&mut self, definition: &Element, ports: &Ports) -> Result<()> {
        if definition.children.iter().any(|child| child.name == "discovery") {
            let problem = definition.error("cluster discovery is not supported, so this cluster is left out");
            self.warnings.push(problem.to_string());
            return Ok(());
        }
        let cluster = cluster(definition, ports, &mut self.warnings)?;
        self.topology.clusters.entry(definition.name.clone()).or_insert(cluster);
        for (shard, number) in shard_elements(definition).zip(1..) {
            if let Ok(Some(name)) = shard.string("name") {
                self.shard_names.entry((definition.name.clone(), number)).or_insert(name);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ConnectionOverrides, option_names};

    const MAIN: &str = "<clickhouse>
        <zookeeper><node><host>zk</host></node><root>/eu</root></zookeeper>
        <remote_servers><main><node><host>a</host></node></main><old><node><host>b</host></node></old></remote_servers>
    </clickhouse>";

    fn load(main: &str, later: &str) -> Result<ServerConfig> {
        let directory = tempfile::tempdir().unwrap();
        std::fs::create_dir(directory.path().join("config.d")).unwrap();
        std::fs::write(directory.path().join("config.xml"), main).unwrap();
        std::fs::write(directory.path().join("config.d/later.yaml"), later).unwrap();
        ServerConfig::load(&directory.path().join("config.xml"))
    }

    #[test]
    fn a_later_file_adds_and_removes() {
        let config = load(MAIN, "distributed_ddl: {path: /q}\nremote_servers: {old: {'@remove': 1}}").unwrap();
        assert_eq!(config.paths.queue(), "/q");
        assert_eq!(config.topology.clusters.keys().collect::<Vec<_>>(), ["main"]);
    }

    #[test]
    fn an_address_keeps_the_configs_root_unless_it_has_its_own() {
        let config = load(MAIN, "").unwrap();
        let chroot = |address: &str| {
            let overrides = ConnectionOverrides { address: Some(address.into()), ..ConnectionOverrides::default() };
            config.connection(&overrides, |warning| panic!("{warning}")).unwrap().chroot
        };
        assert_eq!([chroot("other:2181"), chroot("other:2181/us")], ["/eu", "/us"]);
    }

    #[test]
    fn an_error_names_the_place_and_no_flag() {
        let error = load(MAIN, "\ntimezone: Mars").err().unwrap().to_string();
        assert!(error.contains("later.yaml, line 2, <timezone>"), "{error}");
        let config = load("<clickhouse/>", "").unwrap();
        let error = config.connection(&ConnectionOverrides::default(), |_| {}).err().unwrap().to_string();
        assert!(error.ends_with(option_names::ADDRESS), "{error}");
    }
}
