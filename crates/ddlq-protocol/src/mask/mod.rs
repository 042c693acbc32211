//! Replaces passwords and keys with `[HIDDEN]`. It works on tokens, so it also covers SQL that does not parse.

mod calls;
mod embedded;

use std::borrow::Cow;
use std::ops::Range;

use crate::Outcome;
use crate::escape::{escape_into, unescape};
use crate::lexer::{self, Token, TokenKind};

/// What stands in place of a secret.
pub const HIDDEN: &str = "[HIDDEN]";

type Edits = Vec<(Range<usize>, String)>;

/// Masks a SQL statement or a settings line.
pub fn statement(sql: &str) -> Cow<'_, str> {
    let mut edits = Edits::new();
    find_in_sql(sql, 0, &mut edits);
    embedded::find(sql, &mut edits);
    apply(sql, edits)
}

/// Masks prose that may quote SQL, such as an error message.
pub fn message(text: &str) -> Cow<'_, str> {
    const MAX_RESTARTS: usize = 64;
    let mut edits = Edits::new();
    find_in_sql(text, 0, &mut edits);
    // An apostrophe in prose puts the lexer on the wrong side of every later quote, so start again at each clue.
    let is_boundary = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let clues = text.split(is_boundary).filter(|word| {
        ["IDENTIFIED", "NAMED"].iter().any(|clue| word.eq_ignore_ascii_case(clue))
            || is_secret_name(word)
            || calls::takes_secrets(word)
    });
    for clue in clues.take(MAX_RESTARTS) {
        find_in_sql(text, clue.as_ptr().addr() - text.as_ptr().addr(), &mut edits);
    }
    embedded::find(text, &mut edits);
    apply(text, edits)
}

/// Masks the unquoted value of one setting.
pub fn setting<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    if is_secret_name(name) { HIDDEN.into() } else { message(value) }
}

/// Masks the raw data of any znode. An entry or a finished mark stays readable as one.
pub fn znode(data: &[u8]) -> Cow<'_, [u8]> {
    let is_mark = Outcome::parse(data).is_ok();
    let is_escaped = is_mark || data.starts_with(b"version: ") || data.windows(2).any(|pair| pair == b"\\'");
    if !is_escaped {
        return changed(data, message).map_or(data.into(), Into::into);
    }
    let lines: Vec<_> = data.split(|&byte| byte == b'\n').map(|line| znode_line(line, is_mark)).collect();
    if lines.iter().any(|line| matches!(line, Cow::Owned(_))) { lines.join(&b'\n').into() } else { data.into() }
}

fn znode_line(line: &[u8], is_mark: bool) -> Cow<'_, [u8]> {
    if !is_mark && line.starts_with(b"settings: ") {
        return changed(line, message).map_or(line.into(), Into::into);
    }
    let masked = match line.strip_prefix(b"query: ") {
        Some(query) if !is_mark => changed(&unescape(query), statement).map(|sql| [b"query: ", &sql[..]].concat()),
        _ => changed(&unescape(line), message),
    };
    masked.map_or(line.into(), |text| {
        let mut escaped = Vec::new();
        escape_into(&mut escaped, &text);
        escaped.into()
    })
}

fn changed(data: &[u8], mask: fn(&str) -> Cow<'_, str>) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(data);
    let masked = mask(&text);
    (masked != text).then(|| masked.into_owned().into_bytes())
}

fn apply(text: &str, edits: Edits) -> Cow<'_, str> {
    if edits.is_empty() { text.into() } else { lexer::splice(text, edits).into() }
}

/// Whether a setting, argument or URL parameter of this name holds a secret.
fn is_secret_name(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "password",
        "passwd",
        "passphrase",
        "pwd",
        "secret",
        "token",
        "access_key",
        "accesskey",
        "account_key",
        "accountkey",
        "api_key",
        "apikey",
        "private_key",
        "secret_key",
        "encryption_key",
        "key_base64",
        "key_hex",
        "credential",
        "credentials",
        "auth_header",
        "authorization",
        "signature",
        "password_sha256_hex",
    ];
    let name = name.as_bytes();
    let ends_with =
        |ending: &&str| name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes());
    ENDINGS.iter().any(ends_with) && !name.eq_ignore_ascii_case(b"insert_deduplication_token")
}

fn find_in_sql(text: &str, from: usize, edits: &mut Edits) {
    let tokens = lexer::significant(&text[from..]);
    let mut spans = Vec::new();
    let (mut in_authentication, mut in_collection, mut in_source) = (false, false, false);
    // In a message the statement's head may be before the point where lexing started.
    let in_database = text.split_whitespace().take(200).any(|word| word.eq_ignore_ascii_case("DATABASE"));
    let mut calls = calls::OpenCalls::new(in_database);
    for (at, token) in tokens.iter().enumerate() {
        let previous_is = |word| at > 0 && tokens[at - 1].is(word);
        let rest = &tokens[at + 1..];
        in_authentication |= token.is("IDENTIFIED");
        in_collection |= token.is("COLLECTION") && previous_is("NAMED");
        in_source |= token.is("(") && previous_is("SOURCE");
        calls.step(&tokens, at, &mut spans);
        let is_key = |token: &Token| match token.kind {
            TokenKind::Word => is_secret_name(token.text),
            TokenKind::QuotedName | TokenKind::String => is_secret_name(&token.value()),
            _ => false,
        };
        let value = match rest {
            _ if in_collection && token.is("=") => literal(rest),
            [value, ..] if in_authentication && token.is_any(&["BY", "SALT", "KEY"]) && !value.is("KEY") => {
                literal(rest).or(Some(value.span()).filter(|_| token.is("BY")))
            }
            [sign, value @ ..] if sign.is_any(&["=", ":"]) && is_key(token) => literal(value),
            [word, ..] if in_source && token.is("PASSWORD") && word.is_name() => Some(word.span()),
            // Dictionary sources: PASSWORD 'x'.
            _ if token.kind == TokenKind::Word && !previous_is("COLUMN") && is_key(token) => literal(rest),
            _ => None,
        };
        spans.extend(value);
    }
    calls.finish(&tokens, &mut spans);
    edits.extend(spans.into_iter().map(|span| (span.start + from..span.end + from, format!("'{HIDDEN}'"))));
    for comment in lexer::tokens(&text[from..]).filter(|token| token.kind == TokenKind::Comment && from == 0).take(64) {
        // People comment out old credentials.
        find_in_sql(&text[..comment.end()], comment.start + 1, edits);
    }
}

/// Where the literal that `tokens` start with stands.
fn literal(tokens: &[Token]) -> Option<Range<usize>> {
    match tokens {
        [value, ..] if matches!(value.kind, TokenKind::String | TokenKind::Number | TokenKind::QuotedName) => {
            Some(value.span())
        }
        [prefix, value, ..]
            if prefix.is_any(&["-", "x", "b"]) && !value.is_name() && value.kind != TokenKind::Symbol =>
        {
            Some(prefix.start..value.end())
        }
        _ => None,
    }
}
