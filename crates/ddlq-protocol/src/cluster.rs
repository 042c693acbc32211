//! Clusters and macros, as a server's configuration defines them.

use std::collections::BTreeMap;

use crate::HostId;

/// The `remote_servers` and `macros` of one server.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Topology {
    /// Clusters by name.
    pub clusters: BTreeMap<String, Cluster>,
    /// Values of `{name}` substitutions.
    pub macros: BTreeMap<String, String>,
}

/// One entry of `remote_servers`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// In configuration order.
    pub shards: Vec<Shard>,
    /// False forbids `ON CLUSTER` statements.
    pub allow_distributed_ddl: bool,
}

/// Servers that hold the same data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    /// In configuration order.
    pub replicas: Vec<Replica>,
    /// The shard's share of inserted rows.
    pub weight: u32,
    /// Whether the tables replicate by themselves.
    pub internal_replication: bool,
}

/// One server of a shard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replica {
    /// Its name and native port.
    pub host: HostId,
    /// The user that other servers connect as.
    pub user: String,
    /// The database of unqualified names on this replica.
    pub default_database: Option<String>,
}

impl Topology {
    /// Replaces each `{name}` in `text`. The error is the name of a macro that is undefined or never ends expanding.
    pub fn expand_macros(&self, text: &str) -> Result<String, String> {
        const MAX_STEPS: usize = 100;
        let mut text = text.to_owned();
        let mut steps = 0;
        while let Some((before, rest)) = text.split_once('{') {
            let (name, after) = rest.split_once('}').ok_or(rest)?;
            let value = self.macros.get(name).filter(|_| steps < MAX_STEPS).ok_or(name)?;
            text = format!("{before}{value}{after}");
            steps += 1;
        }
        Ok(text)
    }
}

impl Cluster {
    /// A cluster with these hosts in each shard, and ClickHouse's defaults otherwise.
    pub fn of(shards: impl IntoIterator<Item = Vec<HostId>>) -> Self {
        let replica = |host| Replica { host, user: "default".into(), default_database: None };
        let shard = |hosts: Vec<HostId>| Shard {
            replicas: hosts.into_iter().map(replica).collect(),
            weight: 1,
            internal_replication: false,
        };
        Self { shards: shards.into_iter().map(shard).collect(), allow_distributed_ddl: true }
    }

    /// Every replica of every shard, in the order of an entry's host list.
    pub fn replicas(&self) -> impl Iterator<Item = &Replica> {
        self.shards.iter().flat_map(|shard| &shard.replicas)
    }
}

impl Shard {
    /// The name of this shard's directory under an entry's `shards`.
    pub fn directory_name(&self) -> String {
        let mut names: Vec<_> = self.replicas.iter().map(|replica| replica.host.to_string()).collect();
        names.sort();
        names.join(",")
    }
}
