//! What can go wrong in a store.

/// The result of a store operation.
pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A failed store operation. Variants with one string hold the znode's path unless they say otherwise.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The node, or the parent of a new one, is missing.
    #[error("znode {0} does not exist")]
    NoNode(String),
    /// The node to create is there already.
    #[error("znode {0} already exists")]
    NodeExists(String),
    /// The node to delete has children.
    #[error("znode {0} has children")]
    NotEmpty(String),
    /// The node's version is not the expected one.
    #[error("znode {0} was changed by someone else")]
    BadVersion(String),
    /// The node's ACL does not allow it.
    #[error(
        "access to znode {0} was refused; check the ZooKeeper user and password against <zookeeper><identity> in \
         ClickHouse's config"
    )]
    Denied(String),
    /// The request can never succeed.
    #[error("znode {path:?}: {reason}")]
    Invalid {
        /// The node.
        path: String,
        /// What is wrong.
        reason: String,
    },
    /// No session could be opened. Holds the cause and the next step.
    #[error("{0}")]
    Unreachable(String),
    /// The session ended. A read may be repeated on the next one; a write was not sent. Holds the cause.
    #[error("the ZooKeeper connection was lost ({0}); check the ensemble's health and try again")]
    SessionLost(String),
    /// The session ended after a write was sent. The write may have been applied, or may yet be.
    #[error("the ZooKeeper connection was lost while writing {0}, so the write may or may not have happened")]
    OutcomeUnknown(String),
    /// The store takes no writes.
    #[error("a snapshot cannot be changed, nor can a history; use a live ensemble")]
    ReadOnly,
}

impl StoreError {
    /// Whether the connection is at fault rather than the request.
    pub fn is_connection_fault(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::SessionLost(_) | Self::OutcomeUnknown(_))
    }

    pub(crate) fn invalid(path: &str, reason: impl ToString) -> Self {
        Self::Invalid { path: path.to_owned(), reason: reason.to_string() }
    }
}

/// `None` if the node is absent. Only [`StoreError::NoNode`] says so; any other failure stays one.
pub fn found<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(StoreError::NoNode(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether a node exists, where its content does not matter. A server refuses access only to a node that exists.
pub fn exists<T>(answer: Result<T>) -> Result<bool> {
    match answer {
        Err(StoreError::Denied(_)) => Ok(true),
        other => Ok(found(other)?.is_some()),
    }
}
