//! Znodes, and the writes that change them.

use std::fmt::{self, Debug};

use bytes::Bytes;
use ddlq_protocol::Timestamp;

use crate::{Result, StoreError, path};

/// The most data that one znode may hold: ZooKeeper's default `jute.maxbuffer`, less room for the request.
const MAX_DATA_BYTES: usize = 1_000_000;

/// A znode's data and metadata. Its `Debug` output leaves out the data, which may hold secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Node {
    /// Its data.
    pub data: Bytes,
    /// Its metadata.
    pub stat: Stat,
}

impl Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("stat", &self.stat).finish_non_exhaustive()
    }
}

/// ZooKeeper's metadata of a node. Times are milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stat {
    /// The transaction that created it.
    pub czxid: i64,
    /// The transaction that last set its data.
    pub mzxid: i64,
    /// The transaction that last changed its children.
    pub pzxid: i64,
    /// When it was created.
    pub ctime: i64,
    /// When its data was last set.
    pub mtime: i64,
    /// How often its data was set.
    pub version: i32,
    /// How often its children changed.
    pub cversion: i32,
    /// How often its ACL was set.
    pub aversion: i32,
    /// The session that owns it, or 0 if it is persistent.
    pub ephemeral_owner: i64,
    /// The size of its data.
    pub data_length: i32,
    /// The number of its children.
    pub num_children: i32,
}

impl Stat {
    /// Its `ctime`.
    pub fn created_at(&self) -> Timestamp {
        Timestamp::from_millis(self.ctime)
    }

    /// Its `mtime`.
    pub fn modified_at(&self) -> Timestamp {
        Timestamp::from_millis(self.mtime)
    }
}

/// How long a new node lives and how it is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateMode {
    /// Until it is deleted.
    Persistent,
    /// Until its session ends.
    Ephemeral,
    /// Persistent, with a ten-digit number appended to its name.
    Sequential,
}

/// One step of [`Session::set_together`](crate::Session::set_together).
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Update<'a> {
    /// The node.
    pub path: &'a str,
    /// Its new data.
    pub data: &'a [u8],
    /// The version that it must have, if any.
    pub version: Option<i32>,
}

impl<'a> Update<'a> {
    /// Replaces a node's data, if its version is `version`.
    pub fn new(path: &'a str, data: &'a [u8], version: Option<i32>) -> Self {
        Self { path, data, version }
    }
}

/// One step of [`Session::multi`](crate::Session::multi).
#[derive(Clone, PartialEq, Eq)]
pub enum WriteOp {
    /// Fails unless the node at this path exists, with this version if one is given.
    Check(String, Option<i32>),
    /// Creates a node with this data.
    Create(String, Vec<u8>, CreateMode),
    /// Deletes a childless node.
    Delete(String),
}

impl Debug for WriteOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check(path, version) => f.debug_tuple("Check").field(path).field(version).finish(),
            Self::Create(path, _data, mode) => f.debug_tuple("Create").field(path).field(mode).finish_non_exhaustive(),
            Self::Delete(path) => f.debug_tuple("Delete").field(path).finish(),
        }
    }
}

impl WriteOp {
    pub(crate) fn path(&self) -> &str {
        let (Self::Check(path, _) | Self::Create(path, ..) | Self::Delete(path)) = self;
        path
    }
}

/// Refuses a write that ZooKeeper would refuse, or hang up on.
pub(crate) fn check_write(path: &str, data: &[u8]) -> Result<()> {
    path::validate(path)?;
    if data.len() > MAX_DATA_BYTES {
        return Err(StoreError::invalid(path, format!("{} bytes exceed the limit of {MAX_DATA_BYTES}", data.len())));
    }
    Ok(())
}
