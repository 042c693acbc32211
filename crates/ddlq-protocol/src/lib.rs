//! The formats of ClickHouse's `ON CLUSTER` queue and of its [`replication`], as conversions between bytes and types. No
//! I/O.
//!
//! ```
//! use ddlq_protocol::{Entry, Statement};
//!
//! let znode = b"version: 1\nquery: DROP TABLE t ON CLUSTER main\nhosts: ['ch%2D1:9000']\ninitiator: \n";
//! let entry = Entry::parse(znode)?;
//! assert_eq!(Statement::new(&entry.query_text()).cluster(), Some("main"));
//! assert_eq!(entry.to_bytes(), znode);
//! # Ok::<(), ddlq_protocol::EntryError>(())
//! ```

mod cluster;
pub mod codes;
mod entry;
pub mod escape;
mod host;
pub mod lexer;
pub mod mask;
pub mod path;
mod paths;
pub mod replication;
pub mod script;
pub mod settings;
mod statement;
mod status;
pub mod time;

pub use cluster::{Cluster, Replica, Shard, Topology};
pub use entry::{Entry, EntryError, HostsLine, Tracing};
pub use host::{HostId, HostIdError};
pub use paths::{
    AckScope, ENTRY_PREFIX, EntryPaths, QueuePaths, ShardPaths, entry_name, entry_number, is_entry_name, late_ack_name,
    split_late_ack_name, znode_names,
};
pub use statement::{Kind, ObjectName, OnCluster, Statement, appends_column, retyped_column};
pub use status::{Outcome, OutcomeError};
pub use time::Timestamp;
