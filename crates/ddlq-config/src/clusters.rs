//! One cluster of `<remote_servers>`.

use ddlq_protocol::{Cluster, Replica, Shard};

use crate::element::{Element, PORT};
use crate::error::Result;

/// What a replica without a `<port>` has.
pub struct Ports {
    plain: u16,
    secure: u16,
}

impl Ports {
    /// The server's own.
    pub fn of(root: &Element) -> Self {
        let port = |name| root.value(name, PORT).ok().flatten();
        Self { plain: port("tcp_port").unwrap_or(9000), secure: port("tcp_port_secure").unwrap_or(9440) }
    }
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

pub fn shard_elements(cluster: &Element) -> impl Iterator<Item = &Element> {
    cluster.children.iter().filter(|child| ["shard", "node", "include"].iter().any(|kind| child.name.starts_with(kind)))
}

pub fn cluster(definition: &Element, ports: &Ports, warnings: &mut Vec<String>) -> Result<Cluster> {
    check_names(definition, &["shard", "node", "secret", "allow_distributed_ddl_queries"], warnings)?;
    let replica = |element: &Element| {
        // A replica has many other settings, which are none of ddlq's business.
        check_names(element, &["host", "port"], &mut Vec::new())?;
        let default_port = if matches!(element.flag("secure"), Ok(Some(true))) { ports.secure } else { ports.plain };
        let user = element.string("user")?.unwrap_or_else(|| "default".into());
        Ok(Replica { host: element.host(default_port)?, user, default_database: element.string("default_database")? })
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
