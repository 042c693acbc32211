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
        let queue = self.paths.queue();
        let registry = self.paths.replicas();
        let roots = if path::is_within(registry, queue) {
            vec![queue.to_owned()]
        } else if path::is_within(queue, registry) {
            vec![registry.to_owned()]
        } else {
            vec![queue.to_owned(), registry.to_owned()]
        };
        self.dump_subtrees(roots).await
    }

    /// Reads these nodes and all that is under them.
    pub async fn dump_subtrees(&self, roots: Vec<String>) -> Result<Dump> {
        let mut nodes = Vec::new();
        let mut unreadable = Vec::new();
        let mut walk = self.reader().walk(roots);
        while let Some(found) = walk.try_next().await? {
            for (path, node) in found {
                match node {
                    Ok(node) => {
                        let data = self.secrets().znode(&node.data).into_owned().into();
                        nodes.push((path, Node { data, ..node }));
                    }
                    Err(error) => unreadable.push(error),
                }
            }
        }
        let header = Header {
            taken_at: self.now(),
            queue_path: self.paths.queue().into(),
            replicas_path: self.paths.replicas().into(),
            masked: self.secrets() == Secrets::Masked,
        };
        Ok(Dump { header, nodes, unreadable })
    }
}
