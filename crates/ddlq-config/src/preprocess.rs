//! What ClickHouse does to a config before it reads it: merging `config.d`, then substituting.

use std::path::{Path, PathBuf};

use crate::element::Element;
use crate::error::{ConfigError, Result};
use crate::file;
use crate::merge::merge;
use crate::substitute::Substituter;

/// The config at `path`, with only the `sections` that are wanted.
pub fn load(path: &Path, sections: &[&str], warnings: &mut Vec<String>) -> Result<Element> {
    let mut root = file::load(path)?;
    for path in override_files(path)? {
        // The main file's root may have any name. The others' must match it, where the two usual names count as one.
        let extra = file::load(&path)?;
        if extra.name == root.name || extra.is_root() && root.is_root() {
            merge(&mut root, extra);
        } else if root.is_root() {
            return Err(extra.error("the root element must be <clickhouse> or <yandex>, as in the main config"));
        } else {
            let problem =
                format!("the root element is not <{}>, so ClickHouse and ddlq pass over this file", root.name);
            warnings.push(extra.error(problem).to_string());
        }
    }
    let mut substituter = Substituter::new(&root, path, warnings)?;
    let is_wanted = |child: &Element| sections.contains(&&*child.name);
    root.children.retain(|child| is_wanted(child) || child.name == "include");
    substituter.resolve(&mut root, 0)?;
    // An `<include>` that is still there could not be resolved, and may have held a wanted section.
    for include in root.children.iter().filter(|child| child.name == "include") {
        if let Err(problem) = include.readable() {
            warnings.push(problem.to_string());
        }
    }
    root.children.retain(is_wanted);
    Ok(root)
}

fn override_files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut directories = vec![path.with_extension("d"), path.with_file_name("conf.d")];
    directories.dedup();
    let mut files = Vec::new();
    for directory in directories.iter().filter(|directory| directory.is_dir()) {
        let unreadable =
            |error| ConfigError::new(format!("cannot list {}; check its permissions: {error}", directory.display()));
        for file in std::fs::read_dir(directory).map_err(unreadable)? {
            let file = file.map_err(unreadable)?;
            let name = file.file_name().to_string_lossy().to_lowercase();
            let is_config = [".xml", ".conf", ".yaml", ".yml"].iter().any(|extension| name.ends_with(extension));
            if is_config && !name.starts_with('.') && file.path().is_file() {
                files.push(file.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
