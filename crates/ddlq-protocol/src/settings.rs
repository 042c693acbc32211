//! The `settings:` line of an entry, which is the body of a SQL `SET` statement.

use crate::escape::{quote_identifier, quote_string};
use crate::lexer::{self, Token, TokenKind};

/// The names and values in `line`, in order. Strings are unquoted and a bare name means `true`.
pub fn parse(line: &str) -> Option<Vec<(String, String)>> {
    let tokens = lexer::significant(line);
    if tokens.is_empty() {
        return Some(Vec::new());
    }
    lexer::split_commas(&tokens).map(|setting| parse_one(line, setting)).collect()
}

fn parse_one(line: &str, tokens: &[Token]) -> Option<(String, String)> {
    let (name, assignment) = tokens.split_at(tokens.iter().position(|token| token.is("=")).unwrap_or(tokens.len()));
    let dotted = name.iter().enumerate().all(|(at, token)| if at % 2 == 0 { token.is_name() } else { token.is(".") });
    if !dotted || name.len() % 2 == 0 || tokens.iter().any(|token| !token.closed) {
        return None;
    }
    let value = match assignment {
        [] => "true".to_owned(),
        [_] => return None,
        [_, string] if string.kind == TokenKind::String => string.value(),
        [_, first, ..] => line[first.start..assignment.last()?.end()].to_owned(),
    };
    Some((name.iter().map(Token::value).collect(), value))
}

/// The line for these settings. Integers are written bare and all else as strings, which every setting accepts.
pub fn format(settings: &[(String, String)]) -> String {
    let one = |(name, value): &(String, String)| {
        let is_integer = value.parse::<i64>().is_ok_and(|number| number.to_string() == *value);
        // ClickHouse refuses a number for a string setting, and comments are often numbers.
        let literal = if is_integer && name != "log_comment" { value.clone() } else { quote_string(value) };
        format!("{} = {literal}", quote_identifier(name))
    };
    settings.iter().map(one).collect::<Vec<_>>().join(", ")
}
