//! Secrets inside text: `scheme://user:password@host`, URL parameters and connection strings.

use super::{Secrets, names};
use crate::escape::is_word_byte;

/// How far a value in the text can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// The text is one string, so a value may hold spaces and quotes.
    String,
    /// The same, and its end is missing.
    CutOff,
    /// A value ends at white space or a quote.
    Prose,
}

/// `offset` is that of `text` in what is being masked.
pub(super) fn find(text: &str, offset: usize, extent: Extent, secrets: &mut Secrets) {
    let mut hide = |start: usize, end: usize| secrets.hide_text(offset + start..offset + end);
    let mut scanned = 0;
    for (at, scheme) in text.match_indices("://") {
        let start = at + scheme.len();
        if start < scanned {
            continue;
        }
        let url = before_next_url(&text[start..]);
        let url = &url[..reach(url, extent)];
        scanned = start + url.len();
        // Passwords hold `/` and `@` unescaped more often than they should, so go by the last `@`.
        let Some(end) = url.rfind('@').or((extent == Extent::CutOff).then_some(url.len())) else { continue };
        match url[..end].split_once(':') {
            Some((user, _)) if !user.contains('/') => hide(start + user.len() + 1, start + end),
            // A token may stand in for both.
            None if end < url.len() && !url[..end].contains('/') => hide(start, start + end),
            _ => {}
        }
    }
    if let Some(at) = text.find("jdbc:oracle:")
        && let Some((credentials, _)) = text[at..].rsplit_once('@')
        && let Some(slash) = credentials.find('/')
    {
        hide(at + slash + 1, at + credentials.len());
    }
    let mut scanned = 0;
    for (at, _) in text.match_indices('=') {
        if at < scanned {
            continue;
        }
        let before = text[..at].trim_end_matches(' ');
        let name_start = before.len() - before.bytes().rev().take_while(|&byte| is_name_byte(byte)).count();
        let name = &before[name_start..];
        let is_in_url = before[..name_start].ends_with(['?', '&']);
        let is_secret = if is_in_url {
            names::is_secret_parameter(name)
        } else {
            names::is_secret(name)
                || ["sig", "authMechanismProperties"].iter().any(|known| name.eq_ignore_ascii_case(known))
        };
        if is_secret {
            let start = text.len() - text[at + 1..].trim_start_matches(' ').len();
            scanned = start + value_length(&text[start..], if is_in_url { b'&' } else { b';' }, extent);
            hide(start, scanned);
        }
    }
}

/// Hides all that stands before the `@` of a URL, whose scheme may be missing.
pub(super) fn find_user_info(url: &str, offset: usize, secrets: &mut Secrets) {
    if let Some(end) = url.rfind('@') {
        let start = url[..end].find("://").map_or(0, |at| at + "://".len());
        secrets.hide_text(offset + start..offset + end);
    }
}

fn is_name_byte(byte: u8) -> bool {
    is_word_byte(byte) || matches!(byte, b'-' | b'%')
}

/// A string may list several URLs, each with a password of its own.
fn before_next_url(text: &str) -> &str {
    let Some(next) = text.find("://") else { return text };
    let Some(authority_end) = text[..next].find(['@', '/', ' ', ',', '|']) else { return text };
    // What follows a colon and is no port is a password, and the `://` may be a part of it.
    let is_port = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_in_password =
        !text[..next].contains('@') && text[..authority_end].rsplit_once(':').is_some_and(|(_, rest)| !is_port(rest));
    if is_in_password && !text.starts_with('[') { text } else { &text[..next] }
}

/// The length of a parameter's value. A separator ends it only if another `name=` follows, since passwords hold them.
fn value_length(text: &str, separator: u8, extent: Extent) -> usize {
    let bytes = text.as_bytes();
    // In braces or quotes, even that may be a part of the value.
    let is_wrapped = text.starts_with(['{', '"', '\'', '\\']);
    let mut at = 0;
    while at < bytes.len() && !(extent == Extent::Prose && ends_word(bytes, at)) {
        if bytes[at] == separator && !is_wrapped {
            let name_length = bytes[at + 1..].iter().take_while(|&&byte| is_name_byte(byte) || byte == b' ').count();
            if bytes.get(at + 1 + name_length) == Some(&b'=') {
                break;
            }
        }
        at += 1;
    }
    at
}

/// The length of `text` that a value can take up.
fn reach(text: &str, extent: Extent) -> usize {
    let end = (0..text.len()).find(|&at| extent == Extent::Prose && ends_word(text.as_bytes(), at));
    end.unwrap_or(text.len())
}

/// White space does, and a quote that is neither escaped nor doubled nor inside a word.
fn ends_word(bytes: &[u8], at: usize) -> bool {
    let is_escaped = at > 0 && matches!(bytes[at - 1], b'\\' | b'\'');
    let goes_on = at > 0 && bytes.get(at + 1).is_some_and(|&next| next == b'\'' || is_word_byte(next));
    bytes[at].is_ascii_whitespace() || matches!(bytes[at], b'\'' | b'"') && !is_escaped && !goes_on
}
