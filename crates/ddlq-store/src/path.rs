//! Znode paths.

pub use ddlq_protocol::path::{is_within, join, normalize, split};

use crate::{Result, StoreError};

/// Refuses what ZooKeeper refuses.
pub(crate) fn validate(path: &str) -> Result<()> {
    let bad_char = |c: char| c.is_control() || matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FFF0}'..='\u{FFFF}');
    let bad_part = |part: &str| matches!(part, "" | "." | "..") || part.contains(bad_char);
    match path.strip_prefix('/') {
        Some(rest) if rest.is_empty() || !rest.split('/').any(bad_part) => Ok(()),
        _ => Err(StoreError::invalid(path, "not a valid ZooKeeper path")),
    }
}
