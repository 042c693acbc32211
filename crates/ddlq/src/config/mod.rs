//! The parts of a ClickHouse server's config that say where its queue is and which clusters it knows.

mod element;
mod preprocess;
mod yaml;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use chrono_tz::Tz;
use ddlq_protocol::{Cluster, HostId, QueuePaths, Replica, Shard, Topology};
use ddlq_queue::Retention;
use element::Element;

const SECTIONS: &[&str] = &[
    "zookeeper",
    "keeper",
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
    /// A fault here matters only if `--zookeeper` does not stand in for the section.
    pub ensemble: Option<Result<Ensemble, String>>,
    pub paths: QueuePaths,
    pub retention: Retention,
    pub pool_size: Option<u32>,
    pub topology: Topology,
    pub timezone: Option<Tz>,
    pub warnings: Vec<String>,
}

pub struct Ensemble {
    pub hosts: String,
    pub root: String,
    pub identity: Option<String>,
    pub tls: Option<TlsFiles>,
}

#[derive(Clone, Default)]
pub struct TlsFiles {
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl ServerConfig {
    pub fn load(path: &Path) -> Result<Self> {
        let mut config = Self::default();
        let root = preprocess::load(path, SECTIONS, &mut config.warnings)?;
        config.ensemble = Some(ensemble(&root).map_err(|error| error.to_string()));
        let zone =
            |element: &Element| crate::arguments::timezone(&element.text).map_err(|problem| element.error(problem));
        config.timezone = root.child("timezone")?.map(zone).transpose()?;
        if let Some(section) = root.child("distributed_ddl")? {
            config.read_queue(section)?;
        }
        for definition in root.child("macros")?.map(|macros| macros.all("")).transpose()?.unwrap_or_default() {
            config.topology.macros.entry(definition.name.clone()).or_insert(definition.text.clone());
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
                config.topology.clusters.entry(definition.name.clone()).or_insert(cluster);
            }
        }
        Ok(config)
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

fn ensemble(root: &Element) -> Result<Ensemble> {
    let missing = || {
        anyhow!("config {} has no <zookeeper> section; give the server's main config, or add --zookeeper", root.file)
    };
    let section = root.child("zookeeper")?.or(root.child("keeper")?).ok_or_else(missing)?;
    let (mut hosts, mut secure_nodes) = (Vec::new(), 0);
    for node in section.all("node")? {
        hosts.push(host(node, 2181)?.to_string());
        secure_nodes += usize::from(node.flag("secure")?.unwrap_or(false));
    }
    if hosts.is_empty() {
        return Err(section.error("has no <node>; add one, or give --zookeeper"));
    }
    if secure_nodes != 0 && secure_nodes != hosts.len() {
        return Err(section.error("mixes secure and plain nodes; name those of one kind with --zookeeper"));
    }
    let tls = || {
        let client = root.child("openSSL")?.map(|section| section.child("client")).transpose()?.flatten();
        let file = |name| {
            Ok::<_, anyhow::Error>(client.map(|client| client.string(name)).transpose()?.flatten().map(PathBuf::from))
        };
        Ok::<_, anyhow::Error>(TlsFiles {
            ca: file("caConfig")?,
            certificate: file("certificateFile")?,
            key: file("privateKeyFile")?,
        })
    };
    let (root, identity) = (section.string("root")?.unwrap_or_default(), section.string("identity")?);
    Ok(Ensemble { hosts: hosts.join(","), root, identity, tls: (secure_nodes > 0).then(tls).transpose()? })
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
    for element in definition
        .children
        .iter()
        .filter(|child| ["shard", "node", "include"].iter().any(|kind| child.name.starts_with(kind)))
    {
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
