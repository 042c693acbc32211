//! A snapshot's first line.

/// The format version that this release writes, and the newest that it reads.
pub(super) const FORMAT_VERSION: u64 = 1;

/// The first line of a snapshot that ddlq wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// When it was taken, in milliseconds since 1970.
    pub taken_at: i64,
    /// The queue's root.
    pub queue_path: String,
    /// The registry's root.
    pub replicas_path: String,
    /// Whether secrets were replaced.
    pub masked: bool,
}
