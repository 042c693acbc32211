//! Znode stores behind one trait: a live ZooKeeper or ClickHouse Keeper ensemble, memory, and snapshot files.
//!
//! A [`Store`] hands out [`Session`]s. A session ends for good when its connection does, so code that holds ephemeral
//! nodes or writes always learns of it. Code that only reads uses a [`Reader`], which moves on to the next session by
//! itself.

mod error;
mod memory;
pub mod path;
mod reader;
mod session;
pub mod snapshot;
mod zookeeper;

pub use error::{Result, StoreError};
pub use memory::{MemoryStore, WriteFault};
pub use reader::{Meter, Reader};
pub use session::{CreateMode, Expect, Node, Session, Stat, Store, Update, Watch, WriteOp};
pub use snapshot::SnapshotStore;
pub use zookeeper::{Acl, Tls, ZooKeeperConfig, ZooKeeperStore, install_tls_provider, system_root_certificates};
