//! ClickHouse's ways of writing text: backslash escapes, SQL quoting and file-name escapes.

use std::fmt::Write;

/// The letter that follows a backslash in place of `byte`. ClickHouse writes these eight escapes in entries, marks and
/// TabSeparated output.
pub fn escape_letter(byte: u8) -> Option<u8> {
    match byte {
        0x08 => Some(b'b'),
        0x0C => Some(b'f'),
        b'\n' => Some(b'n'),
        b'\r' => Some(b'r'),
        b'\t' => Some(b't'),
        0 => Some(b'0'),
        b'\\' | b'\'' => Some(byte),
        _ => None,
    }
}

/// Appends `text`, with a backslash and an [`escape_letter`] for each byte that has one.
pub fn escape_into(out: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        match escape_letter(byte) {
            Some(letter) => out.extend([b'\\', letter]),
            None => out.push(byte),
        }
    }
}

/// Appends one line of JSON with DEL and the C1 controls escaped. JSON allows them raw, but a terminal acts on them.
pub fn push_json_without_controls(out: &mut String, json: &str) {
    if json.is_ascii() && !json.contains('\x7F') {
        out.push_str(json);
        return;
    }
    for c in json.chars() {
        if c.is_control() {
            out.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            out.push(c);
        }
    }
}

/// Undoes backslash escapes. An unknown one keeps its backslash, which LIKE and regular expressions rely on.
pub fn unescape(mut text: &[u8]) -> Vec<u8> {
    if !text.contains(&b'\\') {
        return text.to_vec();
    }
    let mut out = Vec::with_capacity(text.len());
    while let Some(at) = text.iter().position(|&byte| byte == b'\\') {
        out.extend(&text[..at]);
        text = &text[at + 1..];
        let Some((&letter, rest)) = text.split_first() else {
            out.push(b'\\');
            return out;
        };
        text = rest;
        match letter {
            b'a' => out.push(0x07),
            b'b' => out.push(0x08),
            b'e' => out.push(0x1B),
            b'f' => out.push(0x0C),
            b'n' => out.push(b'\n'),
            b'r' => out.push(b'\r'),
            b't' => out.push(b'\t'),
            b'v' => out.push(0x0B),
            b'0' => out.push(0),
            b'N' => {}
            b'x' if let Some(byte) = hex_pair(text) => {
                out.push(byte);
                text = &text[2..];
            }
            b'\\' | b'\'' | b'"' | b'`' | b'/' | b'=' | 0..=0x1F => out.push(letter),
            _ => out.extend([b'\\', letter]),
        }
    }
    out.extend(text);
    out
}

/// `text` as a SQL string literal.
pub fn quote_string(text: &str) -> String {
    let mut out = vec![b'\''];
    escape_into(&mut out, text.as_bytes());
    out.push(b'\'');
    into_text(out)
}

/// `name` as a SQL identifier, back-quoted unless it is a plain word.
pub fn quote_identifier(name: &str) -> String {
    const RESERVED: &[&str] = &[
        "all", "as", "distinct", "false", "for", "from", "in", "inf", "nan", "null", "on", "select", "table", "to",
        "true", "using", "values",
    ];
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(is_word_byte)
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(name));
    if plain { name.to_owned() } else { format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`")) }
}

/// Percent-escapes everything but letters, digits and `_`, as in host ids.
pub fn escape_file_name(name: &str) -> String {
    let mut out = String::with_capacity(name.len());
    for byte in name.bytes() {
        if is_word_byte(byte) {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
    }
    out
}

/// Undoes [`escape_file_name`], once. A `%` without two hex digits stays.
pub fn unescape_file_name(name: &str) -> String {
    let mut out = Vec::with_capacity(name.len());
    let mut rest = name.as_bytes();
    while let Some((&byte, tail)) = rest.split_first() {
        let decoded = if byte == b'%' { hex_pair(tail) } else { None };
        out.push(decoded.unwrap_or(byte));
        rest = if decoded.is_some() { &tail[2..] } else { tail };
    }
    into_text(out)
}

pub(crate) fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

pub(crate) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn hex_pair(text: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*text.get(at)?).to_digit(16);
    u8::try_from(digit(0)? * 16 + digit(1)?).ok()
}
