//! What can go wrong for a server, and for one of its queries.

use std::net::SocketAddr;
use std::time::Duration;

use ddlq_protocol::codes;

use crate::options::Limits;

/// Why the server cannot run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address is not loopback and there is no token.
    #[error("{0} can be reached from other machines, and no token is set")]
    Unprotected(SocketAddr),
    /// An option or the transport is at fault.
    #[error("{0}")]
    Setup(String),
}

/// Why a query has no result.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// The query itself failed.
    #[error(transparent)]
    Sql(#[from] ddlq_sql::Error),
    /// It found no place to wait for a turn.
    #[error("more queries are waiting than the limit allows; try again later")]
    TooManyWaiting,
    /// Results that other clients have yet to fetch leave no room for this one.
    #[error("results that are still being sent hold all the memory that the limits allow; try again later")]
    TooManyUnsent,
    /// It did not end within this time.
    #[error("the query took longer than the limit of {0:?}; narrow it")]
    TimedOut(Duration),
    /// Its result is past one of these limits.
    #[error("the result is past the limit of {} rows or {} MiB; narrow it with WHERE or LIMIT", .0.result_rows, .0.result_bytes >> 20)]
    ResultTooLarge(Limits),
    /// A fault in ddlq or DataFusion.
    #[error("{0}")]
    Internal(String),
}

impl QueryError {
    /// The nearest of ClickHouse's error codes.
    pub fn code(&self) -> i32 {
        match self {
            Self::Sql(error) => error.code(),
            Self::TooManyWaiting | Self::TooManyUnsent => codes::TOO_MANY_SIMULTANEOUS_QUERIES,
            Self::TimedOut(_) => codes::TIMEOUT_EXCEEDED,
            Self::ResultTooLarge(_) => codes::TOO_MANY_ROWS_OR_BYTES,
            Self::Internal(_) => codes::LOGICAL_ERROR,
        }
    }
}
