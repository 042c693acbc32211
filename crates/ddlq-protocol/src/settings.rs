//! The `settings:` line of an entry, which is the body of a SQL `SET` statement.

use crate::escape::{quote_identifier, quote_string};
use crate::lexer::{self, Token, TokenKind};

/// The names and values in `line`, in order. Strings are unquoted and a bare name means `true`.
pub fn parse(line: &str) -> Option<Vec<(String, String)>> {
    parse_all(line, as_written)
}

/// Like [`parse`], with the values that ClickHouse's queue table shows: `1` for `true`, `900` for `900.`, and
/// `[('a', 'b')]` for `{'a':'b'}`.
pub fn parse_as_shown(line: &str) -> Option<Vec<(String, String)>> {
    parse_all(line, as_shown)
}

/// Spells a value that is no string, from its text and its tokens.
type Spelling = fn(&str, &[Token]) -> String;

fn as_written(text: &str, _: &[Token]) -> String {
    text.to_owned()
}

fn as_shown(text: &str, tokens: &[Token]) -> String {
    if let [open, pairs @ .., close] = tokens
        && open.is("{")
        && close.is("}")
    {
        let pair = |pair: &[Token]| {
            let key_and_value: Vec<_> = pair.iter().filter(|token| !token.is(":")).map(|token| token.text).collect();
            format!("({})", key_and_value.join(", "))
        };
        let pairs: Vec<_> = lexer::split_commas(pairs).filter(|pair| !pair.is_empty()).map(pair).collect();
        return format!("[{}]", pairs.join(", "));
    }
    match text.to_ascii_lowercase().as_str() {
        "true" => "1".to_owned(),
        "false" => "0".to_owned(),
        _ => text.strip_suffix('.').unwrap_or(text).to_owned(),
    }
}

fn parse_all(line: &str, spelling: Spelling) -> Option<Vec<(String, String)>> {
    let tokens = lexer::significant(line);
    if tokens.is_empty() {
        return Some(Vec::new());
    }
    lexer::split_commas(&tokens).map(|setting| parse_one(line, setting, spelling)).collect()
}

fn parse_one(line: &str, tokens: &[Token], spelling: Spelling) -> Option<(String, String)> {
    let (name, assignment) = tokens.split_at(tokens.iter().position(|token| token.is("=")).unwrap_or(tokens.len()));
    let dotted = name.iter().enumerate().all(|(at, token)| if at % 2 == 0 { token.is_name() } else { token.is(".") });
    if !dotted || name.len() % 2 == 0 || tokens.iter().any(|token| !token.closed) {
        return None;
    }
    let value = match assignment {
        [] => spelling("true", &[]),
        [_] => return None,
        [_, string] if string.kind == TokenKind::String => string.value(),
        [_, first, ..] => spelling(&line[first.start..assignment.last()?.end()], &assignment[1..]),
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
