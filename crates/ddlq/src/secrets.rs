//! Passwords and tokens, which are never given as arguments.

use std::path::Path;

use anyhow::Result;
use ddlq_config::text_file;

use crate::output;

/// A secret from a file, else from a variable. Neither shows in a process list.
pub fn secret(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    match file {
        Some(path) => Ok(Some(text_file::read(path, "secret file")?.trim_matches('\n').to_owned())),
        None => Ok(std::env::var(variable).ok()),
    }
}

/// A [`secret`] that may hold any character, so that stray white space can only be pointed out.
pub fn password(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let password = secret(file, variable)?;
    if let Some(path) = file
        && let Some(text) = &password
        && (text.is_empty() || text.trim() != text || text.contains('\n'))
    {
        output::warn(&format!(
            "{} is empty, has several lines or has white space around the password, and is used as it is",
            path.display()
        ));
    }
    Ok(password)
}
