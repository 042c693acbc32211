//! Znode paths.

use crate::{Result, StoreError};

/// `path` with one leading slash and no doubled or trailing ones.
pub fn normalize(path: &str) -> String {
    format!("/{}", path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/"))
}

/// The path of `parent`'s child `name`.
pub fn join(parent: &str, name: &str) -> String {
    [parent.trim_end_matches('/'), name].join("/")
}

/// The parent and the name of a normalized path other than the root.
pub fn split(path: &str) -> Option<(&str, &str)> {
    let (parent, name) = path.rsplit_once('/').filter(|(_, name)| !name.is_empty())?;
    Some((if parent.is_empty() { "/" } else { parent }, name))
}

/// Whether `path` is `root` or under it. Both are normalized.
pub fn is_within(path: &str, root: &str) -> bool {
    path.strip_prefix(root.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Refuses what ZooKeeper refuses.
pub(crate) fn validate(path: &str) -> Result<()> {
    let bad_char = |c: char| c.is_control() || matches!(c, '\u{E000}'..='\u{F8FF}' | '\u{FFF0}'..='\u{FFFF}');
    let bad_part = |part: &str| matches!(part, "" | "." | "..") || part.contains(bad_char);
    match path.strip_prefix('/') {
        Some(rest) if rest.is_empty() || !rest.split('/').any(bad_part) => Ok(()),
        _ => Err(StoreError::invalid(path, "not a valid ZooKeeper path")),
    }
}
