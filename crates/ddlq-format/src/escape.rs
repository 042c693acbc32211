//! Keeping text as text, wherever it lands.

use std::borrow::Cow;

use ddlq_protocol::escape::escape_letter;

/// Controls, and the marks that reorder the text around them.
fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Writes `c` as ClickHouse's TabSeparated reader takes it back.
fn push_escape(c: char, out: &mut String) {
    if let Some(letter) = u8::try_from(c).ok().and_then(escape_letter) {
        out.extend(['\\', letter.into()]);
    } else {
        out.extend(c.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("\\x{byte:02X}")));
    }
}

fn escaped(text: &str, must_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&must_escape) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if must_escape(c) {
            push_escape(c, &mut out);
        } else {
            out.push(c);
        }
    }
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

pub(crate) fn push_tab_separated(text: &str, out: &mut String) {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') & (byte != b'\\') & (byte != b'\'');
    // Unlike `all`, a fold has no early exit, so the compiler can vectorize it.
    if text.bytes().fold(true, |so_far, byte| so_far & is_plain(byte)) {
        out.push_str(text);
    } else {
        out.push_str(&escaped(text, |c| c == '\\' || c == '\'' || acts_on_terminal(c)));
    }
}

pub(crate) fn push_csv(text: &str, out: &mut String) {
    out.extend(["\"", &text.replace('"', "\"\""), "\""]);
}

/// See [`PrintOptions::guards_csv`](crate::PrintOptions::guards_csv).
pub(crate) fn push_guarded_csv(text: &str, out: &mut String) {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    let text = escaped(text, |c| c != '\n' && c != '\t' && acts_on_terminal(c));
    if is_formula {
        push_csv(&format!("'{text}"), out);
    } else {
        push_csv(&text, out);
    }
}

pub(crate) fn push_markdown(text: &str, out: &mut String) {
    for c in printable(text).chars() {
        if matches!(c, '\\' | '|' | '<' | '>' | '[' | ']' | '*' | '`' | '&') {
            out.push('\\');
        }
        out.push(c);
    }
}
