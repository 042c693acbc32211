//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

const MAX_BYTES: u64 = 16 << 20;

/// A file, or standard input for `-`.
pub fn open(path: &Path, what: &str) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(std::io::stdin()));
    }
    if path.is_dir() {
        bail!("{what} {} is a directory; name the file itself", path.display());
    }
    let file = File::open(path)
        .map_err(|error| anyhow!("cannot open {what} {}: {error}; check the path and its permissions", path.display()));
    Ok(Box::new(file?))
}

/// Reads UTF-8, or UTF-16 with a BOM, and makes every line end a newline.
pub fn read(path: &Path, what: &str) -> Result<String> {
    let name = format!("{what} {}", path.display());
    let mut bytes = Vec::new();
    open(path, what)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("{name} is larger than the limit of 16 MiB; check that it is the right file");
    }
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // A guess at a legacy encoding could silently change a literal.
    if let Some(at) = text.find(|c| c == '\0' || had_errors && c == char::REPLACEMENT_CHARACTER) {
        bail!("{name}, line {}: not UTF-8 text; save the file as UTF-8", text[..at].matches('\n').count() + 1);
    }
    Ok(text.trim_end_matches('\u{1A}').to_owned())
}

/// A secret from a file, else from a variable. Neither shows in a process list.
pub fn secret(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    match file {
        Some(path) => Ok(Some(read(path, "secret file")?.trim_matches('\n').to_owned())),
        None => Ok(std::env::var(variable).ok()),
    }
}
