//! What can be wrong with a config.

/// The result of reading a config or another file.
pub type Result<T, E = ConfigError> = std::result::Result<T, E>;

/// A file that cannot be used. The message names the file, the line if there is one, and the next step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

impl ConfigError {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn in_file(file: &str, problem: &str) -> Self {
        Self(format!("config {file}: {problem}"))
    }

    pub(crate) fn on_line(file: &str, line: usize, problem: &str) -> Self {
        Self(format!("config {file}, line {line}: {problem}"))
    }
}

/// How messages name the fields of [`ConnectionOverrides`](crate::ConnectionOverrides). A program may replace these
/// with the names that its own users know.
pub mod option_names {
    /// `address`
    pub const ADDRESS: &str = "option `address`";
    /// `tls`
    pub const TLS: &str = "option `tls`";
    /// `accepts_any_certificate`
    pub const ACCEPTS_ANY_CERTIFICATE: &str = "option `accepts_any_certificate`";
    /// `ca`
    pub const CA: &str = "option `ca`";
    /// `certificate`
    pub const CERTIFICATE: &str = "option `certificate`";
    /// `key`
    pub const KEY: &str = "option `key`";
}
