//! `--drill`: a demo of one incident that can be mended, since it keeps its znodes from one command to the next.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use chrono_tz::Tz;
use ddlq_config::text_file;
use ddlq_executor::{Engine, Executed, Task, Unavailable};
use ddlq_protocol::{Outcome, path};
use ddlq_queue::Queue;
use ddlq_store::{CreateMode, MemoryStore, SnapshotStore, Store};

use super::past::{self, PastEntry};
use super::{CREATE_ORDERS, CREATE_SHOP, STUCK_POPULATE, hosts, workers};

/// A snapshot, in the drill's directory.
const FILE_NAME: &str = "ddlq-drill.jsonl";

const INCIDENT: &[PastEntry] = &[CREATE_SHOP, CREATE_ORDERS, STUCK_POPULATE];

/// Goes on from what `directory` holds, or else from the start of the incident.
pub async fn start(directory: &Path) -> Result<Arc<dyn Store>> {
    let store = MemoryStore::new();
    let file = directory.join(FILE_NAME);
    if file.exists() {
        restore(&store, &file).await.with_context(|| format!("delete {} to start the drill anew", file.display()))?;
    } else {
        past::write(&store, INCIDENT, SystemTime::now()).await?;
    }
    for host in &hosts() {
        workers::start(&store, host, Box::new(RunsNothing)).await?;
    }
    Ok(Arc::new(store))
}

pub async fn save(store: &Arc<dyn Store>, directory: &Path) -> Result<()> {
    let dump = Queue::new(Arc::clone(store)).dump().await?;
    let write = || {
        std::fs::create_dir_all(directory)?;
        // A command in another terminal must not find half a file.
        let draft = directory.join(format!("{FILE_NAME}.{}", std::process::id()));
        dump.write(File::create(&draft)?)?;
        std::fs::rename(draft, directory.join(FILE_NAME))
    };
    write().with_context(|| format!("cannot save the drill in {}; give --drill another directory", directory.display()))
}

async fn restore(store: &MemoryStore, file: &Path) -> Result<()> {
    let snapshot = SnapshotStore::read(&file.display().to_string(), text_file::open(file, "drill")?, Tz::UTC)?;
    let mut nodes = Queue::new(Arc::new(snapshot)).dump().await?.nodes;
    // Ephemeral nodes are the workers', which make them again.
    nodes.retain(|(_, node)| node.stat.ephemeral_owner == 0);
    nodes.sort_by_key(|(_, node)| node.stat.czxid);
    let session = store.session().await?;
    for (path, node) in nodes {
        store.set_time(Some(node.stat.ctime));
        if let Some((parent, _)) = path::split(&path) {
            session.create_path(parent).await?;
        }
        session.create_if_missing(&path, &node.data).await?;
        // A directory numbers its children by how many it has ever had, so the deleted ones must count again.
        let deleted_children = (node.stat.cversion - node.stat.num_children) / 2;
        for _ in 0..deleted_children {
            let placeholder = path::join(&path, "deleted");
            session.create(&placeholder, b"", CreateMode::Persistent).await?;
            session.delete(&placeholder).await?;
        }
    }
    Ok(())
}

/// The drill's hosts have no tables, so every statement succeeds on them.
struct RunsNothing;

#[async_trait::async_trait]
impl Engine for RunsNothing {
    async fn execute(&self, _: &Task) -> Result<Executed, Unavailable> {
        Ok(Outcome::SUCCESS.into())
    }
}
