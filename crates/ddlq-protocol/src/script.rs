//! Where a statement ends, and what people put after it: a semicolon, `\G` or a `FORMAT` clause.

use std::ops::Range;

use crate::lexer::{self, Token};

/// The longest statement. It is ClickHouse's default `max_query_size`, so a server's worker refuses more.
pub const MAX_STATEMENT_BYTES: usize = 256 * 1024;

/// The comment that a worker puts before a statement, by which it is found in a server's `system.processes`.
pub fn entry_comment(entry: &str) -> String {
    format!("/* ddl_entry={entry} */")
}

/// The statements of a script, without their semicolons; `\G` ends one too, and stays. Those that hold only comments
/// are left out.
pub fn split_statements(script: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut open: Option<Range<usize>> = None;
    for token in meaningful_tokens(script) {
        if !token.is(";") {
            open.get_or_insert(token.span()).end = token.end();
        }
        let ends_vertical = token.text == "G" && script[..token.start].ends_with('\\');
        if token.is(";") || ends_vertical {
            statements.extend(open.take());
        }
    }
    statements.extend(open);
    statements.into_iter().map(|span| &script[span]).collect()
}

/// Whether `text` leaves no statement open: it ends in `;` or `\G`, or holds only comments.
pub fn ends_statement(text: &str) -> bool {
    let tokens: Vec<_> = meaningful_tokens(text).collect();
    tokens.last().is_none_or(|last| last.is(";")) || ends_in_vertical(&tokens)
}

/// A comment that is never closed counts, so that it is reported and not dropped.
fn meaningful_tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    lexer::tokens(text).filter(|token| !token.is_blank() || !token.closed)
}

/// The tokens of one statement, without comments and without the semicolons after it.
pub fn statement_tokens(sql: &str) -> Vec<Token<'_>> {
    let mut tokens = lexer::significant(sql);
    while tokens.last().is_some_and(|last| last.is(";")) {
        tokens.pop();
    }
    tokens
}

/// Removes a final `\G`. Says whether there was one.
pub fn take_vertical(tokens: &mut Vec<Token>) -> bool {
    let is_there = ends_in_vertical(tokens);
    if is_there {
        tokens.truncate(tokens.len() - 2);
    }
    is_there
}

fn ends_in_vertical(tokens: &[Token]) -> bool {
    matches!(tokens, [.., backslash, letter] if backslash.is("\\") && letter.text == "G")
}

/// Removes a final `FORMAT name`, and returns the name.
///
/// A column may be called `format` too, as in `ADD COLUMN format JSON` or `ORDER BY format DESC`. What tells them
/// apart depends on the kind of statement, so `is_clause` decides, given the token before the keyword and the name.
pub fn take_format(tokens: &mut Vec<Token>, is_clause: impl Fn(&Token, &Token) -> bool) -> Option<String> {
    let [.., before, keyword, name] = &tokens[..] else { return None };
    if !keyword.is("FORMAT") || !name.is_name() || !is_clause(before, name) {
        return None;
    }
    let name = name.value();
    tokens.truncate(tokens.len() - 2);
    Some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_splits_only_outside_quotes_and_comments() {
        let script = "SELECT ';' -- ;\n;; SELECT 2\\G SELECT 3; /* end */";
        assert_eq!(split_statements(script), ["SELECT ';'", "SELECT 2\\G", "SELECT 3"]);
        assert!(ends_statement(script) && !ends_statement("SELECT 1; /* open"));
    }

    #[test]
    fn the_caller_decides_what_is_a_format_clause() {
        let is_clause = |before: &Token, _: &Token| !before.is("COLUMN");
        let mut tokens = statement_tokens("DROP TABLE t FORMAT JSON;;");
        assert_eq!((take_format(&mut tokens, is_clause).as_deref(), tokens.len()), (Some("JSON"), 3));
        assert_eq!(take_format(&mut statement_tokens("ADD COLUMN format JSON"), is_clause), None);
    }
}
