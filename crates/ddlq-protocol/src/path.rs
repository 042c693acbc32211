//! Joining and splitting znode paths.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_is_no_special_case_for_callers() {
        assert_eq!([normalize(""), normalize("a//b/"), join("/", "a")], ["/", "/a/b", "/a"]);
        assert_eq!([split("/a/b"), split("/a"), split("/")], [Some(("/a", "b")), Some(("/", "a")), None]);
        assert!(is_within("/a", "/") && is_within("/a", "/a") && !is_within("/ab", "/a"));
    }
}
