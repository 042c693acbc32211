//! What can go wrong in the executor.

use ddlq_protocol::codes;
use ddlq_queue::QueueError;
use ddlq_store::StoreError;

/// The result of an executor operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How messages name what the caller can set. A program may replace these with the names that its own users know.
pub mod option_names {
    /// [`SubmitOptions::force`](crate::SubmitOptions::force), or that of [`Action::Skip`](crate::repair::Action::Skip).
    pub const FORCE: &str = "option `force`";
    /// [`SubmitOptions::format_version`](crate::SubmitOptions::format_version).
    pub const FORMAT_VERSION: &str = "option `format_version`";
    /// `ReplayOptions::allow_destructive`.
    pub const ALLOW_DESTRUCTIVE: &str = "option `allow_destructive`";
    /// `ReplayOptions::entries`.
    pub const ENTRIES: &str = "option `entries`";
}

/// A failed operation. Its message names the cause and the next step.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The queue cannot be read or written.
    #[error(transparent)]
    Queue(#[from] QueueError),
    /// A statement was refused, failed on a host or timed out.
    #[error("Code: {code}. {}", with_code_name(message, *.code))]
    Statement {
        /// ClickHouse's error code.
        code: i32,
        /// What happened.
        message: String,
    },
    /// Another worker serves the host id.
    #[error(
        "host id {host} is served by another worker: {evidence}. Two workers for one id would race, so stop the other \
         or choose another id; the markers of one that just died go when its session times out"
    )]
    HostTaken {
        /// The host id.
        host: String,
        /// How it showed.
        evidence: String,
    },
    /// The data directory or a backup cannot be used.
    #[error("{0}")]
    Storage(String),
    /// A repair is not safe, or no longer applies.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn statement(code: i32, message: impl Into<String>) -> Self {
        Self::Statement { code, message: message.into() }
    }

    pub(crate) fn is_connection_fault(&self) -> bool {
        matches!(self, Self::Queue(QueueError::Store(error)) if error.is_connection_fault())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Queue(error.into())
    }
}

/// Ends the message with the code's name, as a server's own message already does.
fn with_code_name(message: &str, code: i32) -> String {
    let name = format!("({})", codes::name(code).unwrap_or("UNKNOWN"));
    if message.contains(&name) { message.to_owned() } else { format!("{message} {name}") }
}
