//! Znode stores behind one trait: a live ZooKeeper or ClickHouse Keeper ensemble, memory, and snapshot files.
//!
//! A [`Store`] hands out [`Session`]s. A session ends for good when its connection does, so code that holds ephemeral
//! nodes or writes always learns of it. Code that only reads uses a [`Reader`], which moves on to the next session by
//! itself.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ddlq_store::{MemoryStore, Reader, Store};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> ddlq_store::Result<()> {
//! // For a live ensemble: ZooKeeperStore::at("zk-1:2181")?
//! let store = Arc::new(MemoryStore::new());
//! store.session().await?.create_path("/clickhouse/task_queue").await?;
//!
//! let reader = Reader::new(store);
//! assert_eq!(reader.list("/clickhouse").await?, Some(vec!["task_queue".into()]));
//! assert_eq!(reader.get("/missing").await?, None);
//! # Ok(())
//! # }
//! ```

mod coverage;
mod error;
mod memory;
mod meter;
pub mod path;
mod reader;
mod recording;
mod session;
pub mod snapshot;
mod znode;
#[cfg(feature = "zookeeper")]
mod zookeeper;

pub use coverage::{Coverage, RecordedSearch};
pub use error::{Result, StoreError, exists, found};
pub use memory::{MemoryStore, WriteFault};
pub use meter::Meter;
pub use reader::Reader;
pub use recording::{Cleaning, GapCause, Recording, RecordingGap};
pub use session::{Expect, Session, Store, Watch};
pub use snapshot::SnapshotStore;
pub use znode::{CreateMode, Node, Stat, Update, WriteOp};
#[cfg(feature = "zookeeper")]
pub use zookeeper::{
    Acl, SharedConnections, Tls, ZooKeeperConfig, ZooKeeperStore, install_tls_provider, system_root_certificates,
};
