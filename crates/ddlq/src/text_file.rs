//! Text files as people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::output;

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

/// The encoding that a file without a BOM shows by its first character, or that it declares as XML.
fn encoding(bytes: &[u8]) -> &'static Encoding {
    let declared = || {
        let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
        let label = str::from_utf8(declaration).ok()?.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
        // Editors save as UTF-8 whatever the declaration says.
        Encoding::for_label(label.as_bytes())
            .filter(|known| known.is_ascii_compatible() && str::from_utf8(bytes).is_err())
    };
    match bytes {
        [1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, ..] => UTF_16BE,
        _ => declared().unwrap_or(UTF_8),
    }
}

/// Reads UTF-8 or UTF-16, and makes every line end a newline.
pub fn read(path: &Path, what: &str) -> Result<String> {
    let name = if path == Path::new("-") { "standard input".into() } else { format!("{what} {}", path.display()) };
    let mut bytes = Vec::new();
    open(path, what)?.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("{name} is larger than the limit of 16 MiB; check that it is the right file");
    }
    if bytes.starts_with(b"\x1F\x8B") {
        bail!("{name} is compressed; unpack it with gunzip");
    }
    let (text, _, had_errors) = encoding(&bytes).decode(&bytes);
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

/// A [`secret`] that may hold any character, so that stray white space can only be pointed out.
pub fn password(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let password = secret(file, variable)?;
    if let (Some(path), Some(text)) = (file, &password)
        && (text.is_empty() || text.trim() != text || text.contains('\n'))
    {
        output::warn(&format!(
            "{} is empty, has several lines or has white space around the password, and is used as it is",
            path.display()
        ));
    }
    Ok(password)
}
