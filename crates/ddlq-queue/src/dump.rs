//! The queue and the registry as a snapshot.

use ddlq_store::snapshot::Header;
use ddlq_store::{Node, StoreError, path};
use futures::TryStreamExt;

use crate::{Queue, Result, Secrets};

/// Znodes ready to be written as a snapshot.
#[derive(Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The snapshot's first line.
    pub header: Header,
    /// Full paths and their nodes, parents first.
    pub nodes: Vec<(String, Node)>,
    /// Why nodes are missing from it.
    pub unreadable: Vec<StoreError>,
}

impl Dump {
    /// Writes it in the snapshot format.
    pub fn write(&self, out: impl std::io::Write) -> std::io::Result<()> {
        ddlq_store::snapshot::write(out, &self.header, &self.nodes)
    }
}

impl Queue {
    /// Reads every znode of the queue and the registry.
    pub async fn dump(&self) -> Result<Dump> {
        self.entry_names().await?;
        let (queue, replicas) = (self.paths.queue(), self.paths.replicas());
        let roots = match () {
            () if path::is_within(replicas, queue) => vec![queue.to_owned()],
            () if path::is_within(queue, replicas) => vec![replicas.to_owned()],
            () => vec![queue.to_owned(), replicas.to_owned()],
        };
        self.dump_subtrees(roots).await
    }

    /// Reads these nodes and all that is under them.
    pub async fn dump_subtrees(&self, roots: Vec<String>) -> Result<Dump> {
        let (mut nodes, mut unreadable) = (Vec::new(), Vec::new());
        let mut walk = self.reader.walk(roots);
        while let Some(found) = walk.try_next().await? {
            for (path, node) in found {
                match node {
                    Ok(node) => {
                        nodes.push((path, Node { data: self.secrets.znode(&node.data).into_owned().into(), ..node }))
                    }
                    Err(error) => unreadable.push(error),
                }
            }
        }
        let header = Header {
            taken_at: self.now(),
            queue_path: self.paths.queue().into(),
            replicas_path: self.paths.replicas().into(),
            masked: self.secrets == Secrets::Masked,
        };
        Ok(Dump { header, nodes, unreadable })
    }
}
