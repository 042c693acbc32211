//! One pass over SQL tokens, for the secrets that a keyword, a key or a call gives away.

use super::calls::Subject;
use super::embedded::{self, Extent};
use super::tokens::{Tokens, inside_quotes};
use super::{HIDDEN, Secrets, calls, names};
use crate::lexer::{self, TokenKind};
use crate::{Kind, Statement};

/// How deep SQL is followed into strings.
const MAX_NESTING: u8 = 4;

/// What is known of the text around the tokens.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) subject: Subject,
    /// How many strings it is inside.
    nesting: u8,
}

impl Setting {
    pub(super) const PROSE: Self = Self { subject: Subject::Unknown, nesting: 0 };

    pub(super) fn of_statement(sql: &str) -> Self {
        let statement = Statement::new(sql);
        let subject = match statement.kind() {
            None if statement.has_words(&["DATABASE"]) => Subject::Unknown,
            _ if statement.has_words(&["PARALLEL", "WITH"]) => Subject::Unknown,
            Some(Kind::Backup | Kind::Restore | Kind::System) => Subject::Backup,
            Some(_) if statement.database().is_some() => Subject::Database,
            _ => Subject::Other,
        };
        Self { subject, nesting: 0 }
    }
}

/// The clauses that have begun. None is taken to end before the text does.
#[derive(Default)]
struct Clauses {
    authentication: bool,
    named_collection: bool,
    dictionary_source: bool,
    storage_url: bool,
}

/// Whether a scan that starts at this word may find a secret.
pub(super) fn may_lead_to_secret(word: &str) -> bool {
    const KEYWORDS: &[&str] =
        &["IDENTIFIED", "NAMED", "SOURCE", "ENGINE", "OPTIONS", "BACKUP", "RESTORE", "SELECT", "TABLE"];
    KEYWORDS.iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
        || names::is_secret(word)
        || names::is_storage_url(word)
        || calls::takes_secrets(word)
}

/// Scans `text` from an offset on. Returns the offsets of what it read as words.
pub(super) fn find(text: &str, from: usize, setting: Setting, secrets: &mut Secrets) -> Vec<usize> {
    let tokens = Tokens::new(text, from);
    calls::find(&tokens, setting.subject, secrets);
    let mut clauses = Clauses::default();
    for (at, token) in tokens.all.iter().enumerate() {
        clauses.authentication |= token.is("IDENTIFIED");
        clauses.named_collection |= token.is("COLLECTION") && tokens.follows(at, &["NAMED"]);
        clauses.dictionary_source |= token.is("(") && tokens.follows(at, &["SOURCE"]);
        clauses.storage_url |= token.is_name() && names::is_storage_url(token.text.trim_matches(['`', '"']));
        if let Some(span) = secret_after(&tokens, at, &clauses).and_then(|value| tokens.span(&value)) {
            secrets.hide_tokens(span);
        }
        if matches!(token.kind, TokenKind::String | TokenKind::QuotedName) {
            find_in_string(token, setting, &clauses, secrets);
        }
    }
    tokens.all.iter().filter(|token| token.kind == TokenKind::Word).map(|token| token.start).collect()
}

/// The tokens of the value that the token at `at` shows to be secret, if it does.
fn secret_after(tokens: &Tokens, at: usize, clauses: &Clauses) -> Option<std::ops::Range<usize>> {
    let token = &tokens.all[at];
    let next = tokens.all.get(at + 1)?;
    if clauses.named_collection && token.is("=") {
        return Some(tokens.value(at + 1));
    }
    if token.is("IDENTIFIED") && next.kind == TokenKind::String {
        return Some(tokens.value(at + 1));
    }
    if clauses.authentication && token.is_any(&["BY", "SALT", "KEY"]) && !next.is("KEY") {
        return Some(tokens.value(at + 1)).filter(|value| token.is("BY") || tokens.has_literal(value));
    }
    if clauses.dictionary_source && token.kind == TokenKind::Word {
        let is_computed_address = token.is_any(&["URL", "URI", "ENDPOINT", "OPTIONS"]) && tokens.is(at + 2, "(");
        let is_secret = token.is("DATASOURCE") || names::is_secret(token.text) && !next.is("(");
        if is_secret && !next.is("=") || is_computed_address {
            return Some(tokens.value(at + 1));
        }
    }
    let is_key = match token.kind {
        TokenKind::Word => names::is_secret(token.text),
        TokenKind::QuotedName | TokenKind::String => names::is_secret(&token.value()),
        _ => false,
    };
    if !is_key {
        return None;
    }
    let value = if next.is_any(&["=", ":"]) {
        tokens.value(if tokens.is(at + 2, "=") { at + 3 } else { at + 2 })
    } else if token.kind == TokenKind::String && next.is(",") && tokens.follows(at, &["(", ","]) {
        // A pair, as in `('password', 'x')` and `map('password', 'x')`.
        tokens.value(at + 2)
    } else if next.kind == TokenKind::Symbol || tokens.is(at + 2, "(") || tokens.follows(at, &["COLUMN", "EXISTS"]) {
        // A column of that name, before its type or its comment.
        return None;
    } else {
        // With nothing between them, as in DataFusion's OPTIONS ('key' 'value').
        tokens.value(at + 1)
    };
    // `password = other_column` gives nothing away.
    let is_quoted = tokens.all.get(value.start).is_some_and(|first| first.kind == TokenKind::QuotedName);
    (is_quoted || tokens.has_literal(&value)).then_some(value)
}

fn find_in_string(token: &lexer::Token, setting: Setting, clauses: &Clauses, secrets: &mut Secrets) {
    let (inside, offset) = inside_quotes(token);
    let is_cut_off = !token.closed && setting.subject != Subject::Unknown;
    embedded::find(inside, offset, if is_cut_off { Extent::CutOff } else { Extent::String }, secrets);
    if clauses.storage_url {
        embedded::find_user_info(inside, offset, secrets);
    }
    if inside.contains("\\x") {
        // An escape may stand for the `@` or `=` that gives a secret away.
        let mut found = Secrets::default();
        embedded::find(&token.value(), 0, Extent::String, &mut found);
        if !found.is_empty() {
            secrets.hide_tokens(token.span());
        }
    }
    // In prose, a quote that is never closed is an apostrophe, and what follows is scanned by itself.
    if (token.closed || is_cut_off)
        && inside.contains(['\'', '"', '$', '‘', '“'])
        && holds_sql_with_secret(token, setting)
    {
        secrets.hide_tokens(token.span());
    }
}

/// As a dictionary's QUERY may. Offsets do not survive unescaping, so the caller hides the whole string.
fn holds_sql_with_secret(token: &lexer::Token, setting: Setting) -> bool {
    if setting.nesting >= MAX_NESTING {
        return true;
    }
    let mut found = Secrets::default();
    let sql = token.value();
    find(&sql, 0, Setting { subject: Subject::Unknown, nesting: setting.nesting + 1 }, &mut found);
    found.spans().any(|span| !sql[span.clone()].contains(HIDDEN) || span.len() > HIDDEN.len() + 2)
}
