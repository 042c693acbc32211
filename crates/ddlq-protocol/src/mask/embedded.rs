//! Secrets inside text: `scheme://user:password@host`, URL parameters and connection strings.

use super::{Edits, HIDDEN, is_secret_name};

pub(super) fn find(text: &str, edits: &mut Edits) {
    let mut hide = |start: usize, length: usize| {
        if length > 0 {
            edits.push((start..start + length, HIDDEN.to_owned()));
        }
    };
    let mut scanned = 0;
    for (at, _) in text.match_indices("://") {
        let start = at + "://".len();
        if start < scanned {
            continue;
        }
        let url = &text[start..start + value_length(&text[start..], b" \"")];
        // Passwords hold `/` and `@` unescaped more often than they should, so go by the last `@`.
        if let Some((credentials, _)) = url.rsplit_once('@')
            && let Some((user, password)) = credentials.split_once(':')
            && !user.contains('/')
        {
            hide(start + user.len() + 1, password.len());
        }
        scanned = start + url.len();
    }
    for (at, scheme) in text.match_indices("jdbc:oracle:").take(64) {
        let start = at + scheme.len();
        let url = &text[start..start + value_length(&text[start..], b" ")];
        if let Some((user, password)) = url.rsplit_once('@').and_then(|(credentials, _)| credentials.split_once('/')) {
            hide(start + user.len() + 1, password.len());
        }
    }
    let mut scanned = 0;
    for (at, _) in text.match_indices('=') {
        let name_length = text[..at].bytes().rev().take_while(|&byte| crate::escape::is_word_byte(byte)).count();
        let (name, value) = (&text[at - name_length..at], &text[at + 1..]);
        if at >= scanned && (is_secret_name(name) || name.eq_ignore_ascii_case("sig")) {
            // ODBC puts braces around a value with special characters.
            let length = value_length(value, if value.starts_with('{') { b"}" } else { b" \"&;,)" });
            hide(at + 1, length);
            scanned = at + length;
        }
    }
}

/// The length of `text` up to one of `ends`, a line end, or the quote that closes the surrounding string.
fn value_length(text: &str, ends: &[u8]) -> usize {
    let bytes = text.as_bytes();
    let mut at = 0;
    while let Some(byte) = bytes.get(at) {
        match (byte, bytes.get(at + 1)) {
            (b'\\', Some(b'\'')) if at == 0 => break,
            (b'\\', Some(b'\'' | b'\\')) | (b'\'', Some(b'\'')) if at > 0 => at += 2,
            (b'\'' | b'\n' | b'\r' | b'\t', _) => break,
            _ if ends.contains(byte) => break,
            _ => at += 1,
        }
    }
    at
}
