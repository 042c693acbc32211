//! Which server a replica is on, and what the table is called there.

use ddlq_protocol::replication::{Creator, TableAddress, names};

use super::replica::{TableReplica, by_table, under_each};
use crate::replication::search::Server;
use crate::{Replication, Result, Roots};

impl Replication {
    /// Sets `host` and `table`. A replica that has never started has neither, so it takes a peer's name for the table.
    pub async fn load_names(&self, roots: &Roots, replicas: &mut [TableReplica]) -> Result<()> {
        if !roots.names.is_empty() {
            self.load_creators(replicas).await?;
        }
        let paths = under_each(replicas, names::HOST);
        let nodes = self.get_all(&paths).await?;
        for ((replica, path), node) in replicas.iter_mut().zip(&paths).zip(nodes) {
            let Some(node) = node.ok().filter(|node| !node.data.is_empty()) else { continue };
            let Some(TableAddress { host, mut table }) = self.parse(path, &node, "an address", TableAddress::parse)
            else {
                continue;
            };
            let creator = replica.creator.as_ref();
            let server = Server { host: &host, uuid: creator.map(|creator| creator.server_uuid.as_str()) };
            let table_uuid = creator.map(|creator| creator.table_uuid.as_str());
            let table_uuid = table_uuid.or_else(|| roots.names.table_uuid_in(&replica.table_path));
            roots.names.update(&mut table, node.stat.modified_at(), server, table_uuid);
            replica.host = Some(host);
            replica.table = Some(table);
            replica.named_at = Some(node.stat.modified_at());
        }
        for peers in by_table(replicas) {
            if let Some(named) = peers.iter().position(|peer| peer.table.is_some()) {
                for at in 0..peers.len() {
                    if peers[at].table.is_none() {
                        peers[at].table = peers[named].table.clone();
                    }
                }
            }
        }
        Ok(())
    }

    /// Sets `creator`, where that is not yet known.
    pub async fn load_creators(&self, replicas: &mut [TableReplica]) -> Result<()> {
        let due: Vec<_> = replicas.iter_mut().filter(|replica| replica.creator.is_none()).collect();
        let paths: Vec<_> = due.iter().map(|replica| replica.child(names::CREATOR_INFO)).collect();
        for (replica, node) in due.into_iter().zip(self.get_all(&paths).await?) {
            replica.creator = node.ok().and_then(|node| Creator::parse(&node.data));
        }
        Ok(())
    }
}
