//! The parts of a ClickHouse server's config that say where its queue is and which clusters it knows.

mod element;
mod ensemble;
mod preprocess;
mod yaml;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use chrono_tz::Tz;
use ddlq_protocol::{Cluster, HostId, QueuePaths, Replica, Shard, Topology};
use ddlq_queue::Retention;
use element::Element;
pub use ensemble::{Ensemble, TlsSettings};

const SECTIONS: &[&str] = &[
    "zookeeper",
    "keeper",
    "keeper_server",
    "distributed_ddl",
    "remote_servers",
    "macros",
    "timezone",
    "tcp_port",
    "tcp_port_secure",
    "openSSL",
];
const PORT: &str = "a port number";

#[derive(Default)]
pub struct ServerConfig {
    pub ensemble: Ensemble,
    pub paths: QueuePaths,
    pub retention: Retention,
    pub pool_size: Option<u32>,
    pub topology: Topology,
    /// By cluster and shard number.
    pub shard_names: BTreeMap<(String, usize), String>,
    pub timezone: Option<Tz>,
    pub warnings: Vec<String>,
}

impl ServerConfig {
    pub fn load(path: &Path) -> Result<Self> {
        let mut config = Self::default();
        let root = preprocess::load(path, SECTIONS, &mut config.warnings)?;
        config.ensemble = Ensemble::read(&root);
        let zone =
            |element: &Element| crate::arguments::timezone(&element.text).map_err(|problem| element.error(problem));
        config.timezone = root.child("timezone")?.map(zone).transpose()?;
        if let Some(section) = root.child("distributed_ddl")? {
            config.read_queue(section)?;
        }
        match root.child("macros") {
            Ok(section) => config.read_macros(section.map_or(&[], |section| &section.children)),
            Err(problem) => config.warnings.push(format!("{problem}. Until then there are no macros")),
        }
        let port = |name| root.value(name, PORT).ok().flatten();
        let ports = Ports { plain: port("tcp_port").unwrap_or(9000), secure: port("tcp_port_secure").unwrap_or(9440) };
        for definition in root.child("remote_servers")?.map(|servers| servers.all("")).transpose()?.unwrap_or_default()
        {
            if definition.children.iter().any(|child| child.name == "discovery") {
                config.warnings.push(
                    definition.error("cluster discovery is not supported, so this cluster is left out").to_string(),
                );
            } else {
                let cluster = cluster(definition, &ports, &mut config.warnings)?;
                for (shard, number) in shard_elements(definition).zip(1..) {
                    if let Ok(Some(name)) = shard.string("name") {
                        config.shard_names.entry((definition.name.clone(), number)).or_insert(name);
                    }
                }
                config.topology.clusters.entry(definition.name.clone()).or_insert(cluster);
            }
        }
        Ok(config)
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

    fn read_queue(&mut self, section: &Element) -> Result<()> {
        let (queue, replicas) = (section.string("path")?, section.string("replicas_path")?);
        self.paths = QueuePaths::new(
            queue.as_deref().unwrap_or(self.paths.queue()),
            replicas.as_deref().unwrap_or(self.paths.replicas()),
        );
        let number = |name| section.value::<u32>(name, "a whole number");
        let seconds = |name, default| {
            Ok::<_, anyhow::Error>(number(name)?.map_or(default, |seconds| Duration::from_secs(seconds.into())))
        };
        self.pool_size = number("pool_size")?;
        self.retention = Retention {
            task_max_lifetime: seconds("task_max_lifetime", self.retention.task_max_lifetime)?,
            max_tasks_in_queue: number("max_tasks_in_queue")?
                .map_or(self.retention.max_tasks_in_queue, |count| count.max(1).into()),
            cleanup_delay_period: seconds("cleanup_delay_period", self.retention.cleanup_delay_period)?,
        };
        Ok(())
    }
}

fn host(element: &Element, default_port: u16) -> Result<HostId> {
    let name = element.string("host")?.ok_or_else(|| element.error("has no <host>; add one"))?;
    Ok(HostId::new(name, element.value("port", PORT)?.unwrap_or(default_port)))
}

/// What a replica without a `<port>` has.
struct Ports {
    plain: u16,
    secure: u16,
}

/// ClickHouse refuses an element that it does not know here, and ignoring a misspelt one would leave hosts out. One
/// that is no mere slip of letter case may be from a newer release.
fn check_names(parent: &Element, known: &[&str], warnings: &mut Vec<String>) -> Result<()> {
    let meaning = |name: &str| known.iter().chain(&["include"]).find(|known| name.starts_with(**known));
    for child in parent.children.iter().filter(|child| meaning(&child.name).is_none()) {
        match meaning(&child.name.to_lowercase()) {
            Some(meant) => return Err(child.error(format!("names are case-sensitive; write <{meant}>"))),
            None => warnings.push(child.error("is unknown here, and is left out; check its spelling").to_string()),
        }
    }
    Ok(())
}

fn shard_elements(cluster: &Element) -> impl Iterator<Item = &Element> {
    cluster.children.iter().filter(|child| ["shard", "node", "include"].iter().any(|kind| child.name.starts_with(kind)))
}

fn cluster(definition: &Element, ports: &Ports, warnings: &mut Vec<String>) -> Result<Cluster> {
    check_names(definition, &["shard", "node", "secret", "allow_distributed_ddl_queries"], warnings)?;
    let replica = |element: &Element| {
        // A replica has many other settings, which are none of ddlq's business.
        check_names(element, &["host", "port"], &mut Vec::new())?;
        let default_port = if element.flag("secure").ok().flatten() == Some(true) { ports.secure } else { ports.plain };
        let user = element.string("user")?.unwrap_or_else(|| "default".into());
        Ok(Replica { host: host(element, default_port)?, user, default_database: element.string("default_database")? })
    };
    let mut shards = Vec::new();
    for element in shard_elements(definition) {
        let members = if element.readable()?.name.starts_with("node") {
            vec![element]
        } else {
            check_names(element, &["replica", "weight", "internal_replication", "name"], warnings)?;
            element.all("replica")?
        };
        if members.is_empty() {
            return Err(element.error("has no <replica>; add one"));
        }
        shards.push(Shard {
            replicas: members.into_iter().map(replica).collect::<Result<_>>()?,
            weight: element.value("weight", "a whole number")?.unwrap_or(1),
            internal_replication: element.flag("internal_replication")?.unwrap_or(false),
        });
    }
    Ok(Cluster { shards, allow_distributed_ddl: definition.flag("allow_distributed_ddl_queries")?.unwrap_or(true) })
}
