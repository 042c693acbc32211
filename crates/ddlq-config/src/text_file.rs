//! Text files as people save them. `what` says in messages what the file is for, as in "SQL file". The path `-` is
//! standard input.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::error::{ConfigError, Result};

const MAX_BYTES: u64 = 16 << 20;
/// What DOS programs put at the end of a text file.
const END_OF_FILE: char = '\u{1A}';

/// Opens a file to read as bytes.
pub fn open(path: &Path, what: &str) -> Result<Box<dyn Read + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(std::io::stdin()));
    }
    let name = path.display();
    if path.is_dir() {
        return Err(ConfigError::new(format!("{what} {name} is a directory; name the file itself")));
    }
    match File::open(path) {
        Ok(file) => Ok(Box::new(file)),
        Err(error) => {
            Err(ConfigError::new(format!("cannot open {what} {name}: {error}; check the path and its permissions")))
        }
    }
}

/// Reads up to 16 MiB of text, and makes every line end a newline. It is UTF-8, unless a BOM or an XML declaration says
/// otherwise.
pub fn read(path: &Path, what: &str) -> Result<String> {
    let name = if path == Path::new("-") { "standard input".into() } else { format!("{what} {}", path.display()) };
    let mut bytes = Vec::new();
    if let Err(error) = open(path, what)?.take(MAX_BYTES + 1).read_to_end(&mut bytes) {
        return Err(ConfigError::new(format!("cannot read {name}: {error}")));
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(ConfigError::new(format!(
            "{name} is larger than the limit of 16 MiB; check that it is the right file"
        )));
    }
    decode(&bytes, &name)
}

fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, had_errors) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // A guess at another encoding could silently change a literal.
    if let Some(offset) = text.find(|c| c == '\0' || had_errors && c == char::REPLACEMENT_CHARACTER) {
        let line = text[..offset].matches('\n').count() + 1;
        return Err(ConfigError::new(format!(
            "{name}, line {line}: not UTF-8 text; if it is compressed, unpack it, and if it is UTF-16 without a BOM or \
             in another encoding, save it as UTF-8"
        )));
    }
    Ok(text.trim_end_matches(END_OF_FILE).to_owned())
}

/// The encoding in `<?xml … encoding="…"?>`. ClickHouse goes by it even if the file was saved as UTF-8. A declaration
/// that can be read as ASCII cannot be right about UTF-16.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let declaration = bytes.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let (_, after_keyword) = str::from_utf8(declaration).ok()?.split_once("encoding")?;
    let label = after_keyword.split(['"', '\'']).nth(1)?;
    Encoding::for_label(label.as_bytes()).filter(|encoding| encoding.is_ascii_compatible())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn a_bom_or_a_declaration_names_the_encoding() {
        assert_eq!(decode(&utf16("\u{FEFF}é\r\n"), "f").unwrap(), "é\n");
        assert_eq!(decode("\u{FEFF}é\r\x1A".as_bytes(), "f").unwrap(), "é\n");
        assert!(decode(b"<?xml version='1.0' encoding='ISO-8859-1'?>\xE9", "f").unwrap().ends_with('é'));
    }

    #[test]
    fn a_wrong_declaration_reads_as_on_a_server() {
        assert!(decode("<?xml version='1.0' encoding='ISO-8859-1'?>é".as_bytes(), "f").unwrap().ends_with("Ã©"));
    }

    #[test]
    fn nothing_else_is_guessed_at() {
        for (bytes, line) in [(&utf16("a")[..], 1), (b"\x1F\x8B\x08", 1), (b"a\ncaf\xE9", 2)] {
            let error = decode(bytes, "f").unwrap_err().to_string();
            assert!(
                error.starts_with(&format!("f, line {line}: not UTF-8")) && error.contains("without a BOM"),
                "{error}"
            );
        }
    }
}
