//! `system.zookeeper`.

mod access;
mod paths;
mod walk;

use access::Access;
use ddlq_queue::Ensemble;
use futures::{StreamExt, TryStreamExt, stream};
use walk::{Child, Stage, Walk};

use super::prelude::*;

pub(super) struct Zookeeper {
    ensemble: Ensemble,
    access: Access,
}

impl Zookeeper {
    pub(super) fn new(sources: &Sources) -> Self {
        Self {
            ensemble: sources.queue.ensemble().clone(),
            access: Access::new(&sources.options, sources.queue.paths().queue()),
        }
    }
}

type Column = adapter::Column<Child, Stage>;

impl SystemTable for Zookeeper {
    type Row = Child;
    type Stage = Stage;

    const NAME: &str = "zookeeper";
    const DESCRIPTION: &str = "One row for each child of the paths that a query names.";

    fn columns() -> Vec<Column> {
        vec![
            Column::text("name", "The child's name", |row| &row.name).known_at(Stage::Listing),
            Column::nullable_text("value", "Its data", |row| row.value.as_deref()).null_only_if_refused(),
            Column::int64("czxid", "The transaction that created it", |row| Some(row.stat?.czxid))
                .null_only_if_refused(),
            Column::int64("mzxid", "The transaction that last set its data", |row| Some(row.stat?.mzxid))
                .null_only_if_refused(),
            Column::time("ctime", "When it was created", |row| Some(row.stat?.created_at())).null_only_if_refused(),
            Column::time("mtime", "When its data was last set", |row| Some(row.stat?.modified_at()))
                .null_only_if_refused(),
            Column::int32("version", "How often its data was set", |row| Some(row.stat?.version))
                .null_only_if_refused(),
            Column::int32("cversion", "How often its children changed", |row| Some(row.stat?.cversion))
                .null_only_if_refused(),
            Column::int32("aversion", "How often its ACL was set", |row| Some(row.stat?.aversion))
                .null_only_if_refused(),
            Column::int64("ephemeralOwner", "The session that owns it, or 0", |row| Some(row.stat?.ephemeral_owner))
                .null_only_if_refused(),
            Column::int32("dataLength", "The size of its data", |row| Some(row.stat?.data_length))
                .null_only_if_refused(),
            Column::int32("numChildren", "The number of its children", |row| Some(row.stat?.num_children))
                .null_only_if_refused(),
            Column::int64("pzxid", "The transaction that last changed its children", |row| Some(row.stat?.pzxid))
                .null_only_if_refused(),
            Column::text("path", "Its parent, as the query spelled it", |row| &row.parent)
                .known_at(Stage::Listing)
                .lookup_key(),
        ]
    }

    fn explain(&self, scan: &ScanOf<Self>) -> Result<String> {
        let paths = self.access.paths_for(scan)?;
        let mut reads: Vec<_> = paths.roots.iter().map(|root| format!("walk from {root}")).collect();
        if !paths.named.is_empty() {
            reads.push(format!("children of {} paths", paths.named.len()));
        }
        if scan.needs_more_than(Stage::Listing) {
            reads.push("data".into());
        }
        Ok(reads.join(", "))
    }

    fn rows(&self, scan: Arc<ScanOf<Self>>) -> Rows<Child> {
        let paths = match self.access.paths_for(&scan) {
            Ok(paths) => paths,
            Err(refusal) => return all_at_once(async { Err(refusal.into()) }),
        };
        let walk = Walk::new(self.ensemble.metered(Arc::clone(&scan.meter)), paths, scan);
        let step = |mut walk: Walk| async { walk.next_rows().await.map(|rows| Some((rows?, walk))) };
        stream::try_unfold(walk, step).err_into().boxed()
    }

    fn text_size(row: &Child) -> usize {
        row.value.as_ref().map_or(0, String::len)
    }
}
