//! Keeping text from the znodes as text, wherever it lands.

use std::borrow::Cow;
use std::fmt::Write;

/// Controls, and the marks that reorder the text around them.
fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Writes `c` as ClickHouse's TabSeparated reader takes it back.
fn push_escape(c: char, out: &mut String) {
    match c {
        '\u{8}' => out.push_str("\\b"),
        '\u{C}' => out.push_str("\\f"),
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        '\0' => out.push_str("\\0"),
        _ => out.extend(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("\\x{byte:02X}"))),
    }
}

fn escaped(text: &str, must_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&must_escape) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    text.chars().for_each(|c| if must_escape(c) { push_escape(c, &mut out) } else { out.push(c) });
    out.into()
}

/// `text` on one line, safe for a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, acts_on_terminal)
}

/// The same, with its newlines kept.
pub fn printable_lines(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c != '\n' && acts_on_terminal(c))
}

pub(super) fn push_tab_separated(text: &str, out: &mut String) {
    // A fold has no early exit, so it is vectorized.
    if text
        .bytes()
        .fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~') & (byte != b'\\') & (byte != b'\''))
    {
        return out.push_str(text);
    }
    for c in text.chars() {
        match c {
            '\\' | '\'' => out.extend(['\\', c]),
            _ if acts_on_terminal(c) => push_escape(c, out),
            _ => out.push(c),
        }
    }
}

pub(super) fn push_csv(text: &str, out: &mut String) {
    // A spreadsheet would run such a cell as a formula.
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    let text = escaped(text, |c| c != '\n' && c != '\t' && acts_on_terminal(c));
    let _ = write!(out, "\"{guard}{}\"", text.replace('"', "\"\""));
}

pub(super) fn push_markdown(text: &str, out: &mut String) {
    for c in printable(text).chars() {
        out.extend(matches!(c, '\\' | '|' | '<' | '>' | '[' | ']' | '*' | '`' | '&').then_some('\\'));
        out.push(c);
    }
}
