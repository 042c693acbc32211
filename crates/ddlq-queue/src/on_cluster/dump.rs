//! The queue and the registry as a snapshot.

use ddlq_store::snapshot::{self, Extent, Header, Unreadable};
use ddlq_store::{Expect, Node, RecordedSearch, StoreError, path};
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
    /// Set if it holds replicated tables and databases too.
    pub search: Option<RecordedSearch>,
}

impl Dump {
    /// Writes it in the snapshot format.
    pub fn write(&self, out: impl std::io::Write) -> std::io::Result<()> {
        let mut extent = Extent::default();
        extent.search = self.search.clone();
        extent.unreadable = self.unreadable.iter().filter_map(Unreadable::from_error).collect();
        snapshot::write_with_extent(out, &self.header, &extent, &self.nodes)
    }

    /// A node that is absent is not missing from the dump.
    pub(crate) fn add_refusal(&mut self, error: Option<StoreError>) {
        self.unreadable.extend(error.filter(|error| !matches!(error, StoreError::NoNode(_))));
    }
}

impl Queue {
    /// Reads every znode of the queue and the registry.
    pub async fn dump(&self) -> Result<Dump> {
        self.entry_names().await?;
        let queue = self.paths.queue();
        let registry = self.paths.replicas();
        let mut roots = if path::is_within(registry, queue) {
            vec![queue.to_owned()]
        } else if path::is_within(queue, registry) {
            vec![registry.to_owned()]
        } else {
            vec![queue.to_owned(), registry.to_owned()]
        };
        roots.extend(self.paths.own_directory().filter(|own| !path::is_within(own, registry)));
        self.dump_subtrees(roots).await
    }

    /// Reads these nodes and all that is under them.
    pub async fn dump_subtrees(&self, roots: Vec<String>) -> Result<Dump> {
        let header = Header {
            taken_at: self.now(),
            queue_path: self.paths.queue().into(),
            replicas_path: self.paths.replicas().into(),
            masked: self.secrets() == Secrets::Masked,
        };
        let mut dump = Dump { header, nodes: Vec::new(), unreadable: Vec::new(), search: None };
        self.dump_walk(roots, &mut dump).await?;
        Ok(dump)
    }

    /// Adds these nodes and all that is under them to `dump`.
    pub(crate) async fn dump_walk(&self, roots: Vec<String>, dump: &mut Dump) -> Result<()> {
        let mut walk = self.reader().walk(roots);
        while let Some(found) = walk.try_next().await? {
            self.add_to_dump(found, dump);
        }
        Ok(())
    }

    /// Adds these nodes to `dump`, without their children.
    pub(crate) async fn dump_nodes(&self, paths: Vec<String>, dump: &mut Dump) -> Result<()> {
        let nodes = self.reader().get_many(&paths, Expect::Present).await?;
        self.add_to_dump(paths.into_iter().zip(nodes).collect(), dump);
        Ok(())
    }

    fn add_to_dump(&self, found: Vec<(String, Result<Node, StoreError>)>, dump: &mut Dump) {
        for (path, node) in found {
            match node {
                Ok(node) => {
                    let data = self.secrets().znode(&node.data).into_owned().into();
                    dump.nodes.push((path, Node { data, ..node }));
                }
                Err(error) => dump.add_refusal(Some(error)),
            }
        }
        // So that no znode is newer than the snapshot's clock.
        dump.header.taken_at = self.now();
    }
}
