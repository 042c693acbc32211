//! What the client's errors mean.

use zookeeper_client as zk;

use crate::StoreError;

/// Whether the error says nothing of the request. That goes for every code that the client does not know: Keeper
/// answers -4 and -7 on a live socket while it has no leader, and such a write may still commit.
pub(super) fn is_connection_fault(error: &zk::Error) -> bool {
    use zk::Error::*;
    matches!(
        error,
        Custom(_)
            | ConnectionLoss
            | SessionExpired
            | SessionMoved
            | ClientClosed
            | Timeout
            | NoHosts
            | Throttled
            | UnexpectedErrorCode(_)
    )
}

/// The server's reason for turning down a request on `path`.
pub(super) fn refusal(error: zk::Error, path: &str) -> StoreError {
    match error {
        zk::Error::NoNode => StoreError::NoNode(path.into()),
        zk::Error::NodeExists => StoreError::NodeExists(path.into()),
        zk::Error::NotEmpty => StoreError::NotEmpty(path.into()),
        zk::Error::BadVersion => StoreError::BadVersion(path.into()),
        zk::Error::NoAuth | zk::Error::AuthFailed | zk::Error::InvalidAcl => StoreError::Denied(path.into()),
        other => StoreError::invalid(path, other),
    }
}

/// Words for a failure of the connection. The client has none for the codes that Keeper gives while it has no leader.
pub(super) fn describe(error: &zk::Error) -> String {
    match error {
        zk::Error::UnexpectedErrorCode(code @ (-4 | -7)) => {
            format!("the server answered {code}, as Keeper does while it has no leader")
        }
        other => other.to_string(),
    }
}
