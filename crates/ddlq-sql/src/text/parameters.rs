//! `{name:Type}` parameters. Each becomes a literal that is made from its value, so no value can be taken for SQL.

use std::collections::BTreeMap;

use ddlq_protocol::escape::{quote_string, unescape};
use ddlq_protocol::lexer::{self, Token, TokenKind};

use super::limits::{self, MAX_NESTING};
use crate::{Error, Result};

/// The types that are a string here.
const TEXT_TYPES: &[&str] = &["String", "FixedString", "UUID", "IPv4", "IPv6", "Enum", "Enum8", "Enum16"];

/// `sql` with its parameters filled in.
pub(super) fn substitute(sql: &str, values: &BTreeMap<String, String>) -> Result<String> {
    let tokens = lexer::significant(sql);
    // Its data may be JSON, which looks like a parameter. It will be refused anyway.
    if tokens.first().is_some_and(|first| first.is("INSERT")) {
        return Ok(sql.into());
    }
    let mut text = String::new();
    let mut copied = 0;
    let mut value_bytes = 0;
    let mut at = 0;
    while at < tokens.len() {
        let Some(Placeholder { name, type_tokens }) = placeholder_at(&tokens[at..]) else {
            at += 1;
            continue;
        };
        let closing = at + 3 + type_tokens.len();
        let type_name = &sql[tokens[at + 2].end()..tokens[closing].start];
        let value = values.get(&name).ok_or_else(|| Error::missing_parameter(&name))?;
        // A long value can make a short literal, and it is read anew at each place.
        value_bytes += value.len();
        limits::check_length(value_bytes)?;
        let Some(value_type) = Type::read(sql, type_tokens, 0) else {
            let feature = format!("a parameter of type {}", type_name.trim());
            return Err(Error::unsupported(&feature, "use a string, a number, a time or an array"));
        };
        let literal = literal_in_place(&value_type, value, &tokens[..at], &tokens[closing + 1..]);
        let literal = literal.ok_or_else(|| Error::bad_parameter(&name, type_name.trim()))?;
        text.extend([&sql[copied..tokens[at].start], &literal]);
        limits::check_length(text.len())?;
        copied = tokens[closing].end();
        at = closing + 1;
    }
    Ok(text + &sql[copied..])
}

struct Placeholder<'t, 'a> {
    name: String,
    type_tokens: &'t [Token<'a>],
}

fn placeholder_at<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<Placeholder<'t, 'a>> {
    let [opening, name, colon, rest @ ..] = tokens else { return None };
    if !(opening.is("{") && name.is_name() && colon.is(":")) {
        return None;
    }
    let end = rest.iter().position(|token| token.is_any(&["}", "{"])).filter(|&end| rest[end].is("}"))?;
    Some(Placeholder { name: name.value(), type_tokens: &rest[..end] })
}

fn literal_in_place(value_type: &Type, value: &str, before: &[Token], after: &[Token]) -> Option<String> {
    let is_count = match before {
        [.., keyword] if keyword.is_any(&["LIMIT", "OFFSET"]) => true,
        [.., keyword, _, comma] => keyword.is("LIMIT") && comma.is(","),
        _ => false,
    };
    let is_whole_list = matches!((before, after), ([.., word, opening], [closing, ..]) if word.is("IN") && opening.is("(") && closing.is(")"));
    match value_type {
        Type::Nullable(_) if value == "\\N" => Some("NULL".into()),
        Type::Nullable(inner) => literal_in_place(inner, value, before, after),
        Type::Integer(_) if is_count => Some(format!(" {} ", value.parse::<u64>().ok()?)),
        Type::Array(item_type) => {
            let items = item_type.items(&lexer::significant(value))?;
            Some(if is_whole_list { items } else { format!(" [{items}]") })
        }
        Type::Identifier => Some(backquoted(value)).filter(|_| !value.is_empty()),
        plain => plain.literal(&String::from_utf8(unescape(value.as_bytes())).ok()?),
    }
}

/// Even a plain word is quoted, or it could be a keyword.
fn backquoted(name: &str) -> String {
    format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`"))
}

enum Type<'a> {
    Text,
    Identifier,
    Bool,
    /// These hold the name to cast to.
    Integer(&'a str),
    Fraction(&'a str),
    Time(&'a str),
    Nullable(Box<Type<'a>>),
    Array(Box<Type<'a>>),
}

impl<'a> Type<'a> {
    /// `tokens` are from `sql`. `None` for a type that no parameter can have here.
    fn read(sql: &'a str, tokens: &[Token], depth: usize) -> Option<Self> {
        let base = tokens.first().filter(|_| depth < MAX_NESTING)?;
        let name = &sql[base.start..tokens.last()?.end()];
        let inner = || Self::read(sql, tokens.get(2..tokens.len() - 1)?, depth + 1);
        Some(match base.text {
            "Nullable" => Self::Nullable(Box::new(inner()?)),
            "Array" => Self::Array(Box::new(inner()?)),
            "LowCardinality" => inner()?,
            "Identifier" => Self::Identifier,
            // The type of NULL, and of the items of an empty array.
            "Nothing" => Self::Nullable(Box::new(Self::Text)),
            "Bool" | "Boolean" => Self::Bool,
            "Int8" | "Int16" | "Int32" | "Int64" | "UInt8" | "UInt16" | "UInt32" | "UInt64" => Self::Integer(name),
            "Float32" | "Float64" => Self::Fraction(name),
            "Date" | "Date32" => Self::Time("Date"),
            "DateTime" | "DateTime64" => Self::Time(name),
            _ if base.is_any(TEXT_TYPES) => Self::Text,
            _ => return None,
        })
    }

    /// For a type that holds no other. `None` if `value` is not of it.
    fn literal(&self, value: &str) -> Option<String> {
        let cast = |literal: &str, name: &str| format!(" CAST({literal}, {})", quote_string(name));
        let is_unix_time =
            value.parse::<f64>().is_ok() && value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        Some(match self {
            Self::Text => format!(" {} ", quote_string(value)),
            Self::Bool => match value.to_ascii_lowercase().as_str() {
                "1" | "true" => " true ".into(),
                "0" | "false" => " false ".into(),
                _ => return None,
            },
            Self::Integer(name) => cast(&value.parse().ok().filter(|number| holds(name, *number))?.to_string(), name),
            Self::Fraction(name) => cast(&quote_string(&value.parse::<f64>().ok()?.to_string()), name),
            Self::Time(name) if is_unix_time => cast(value, name),
            Self::Time(name) => cast(&quote_string(value), name),
            Self::Identifier | Self::Nullable(_) | Self::Array(_) => return None,
        })
    }

    /// The literals for the items of an array of this type, with commas between them.
    fn items(&self, array: &[Token]) -> Option<String> {
        let [opening, inside @ .., closing] = array else { return None };
        if !opening.is("[") || !closing.is("]") {
            return None;
        }
        let items = lexer::split_commas(inside).filter(|item| !item.is_empty());
        Some(items.map(|item| self.item(item)).collect::<Option<Vec<_>>>()?.join(","))
    }

    fn item(&self, tokens: &[Token]) -> Option<String> {
        match (self, tokens) {
            (Self::Nullable(_), [null]) if null.is("NULL") => Some("NULL".into()),
            (Self::Nullable(inner), _) => inner.item(tokens),
            (Self::Array(inner), _) => Some(format!("[{}]", inner.items(tokens)?)),
            (_, [text]) if text.kind == TokenKind::String && text.closed => self.literal(&text.value()),
            (Self::Text, _) => None,
            (_, [word]) => self.literal(word.text),
            (_, [minus, number]) if minus.is("-") => self.literal(&format!("-{}", number.text)),
            _ => None,
        }
    }
}

/// Whether the integer type of this name holds `number`.
fn holds(name: &str, number: i128) -> bool {
    let bits: u32 = name.trim_start_matches(char::is_alphabetic).parse().unwrap_or(64);
    let range = if name.starts_with('U') { 0..1 << bits } else { -(1 << (bits - 1))..1 << (bits - 1) };
    range.contains(&number)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(sql: &str, value: &str) -> Result<String> {
        let text = substitute(sql, &[("p".into(), value.into())].into())?;
        Ok(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_value_becomes_one_literal_of_its_type() {
        for (sql, value, expected) in [
            ("{p:String} '{p:String}'", r"'; --\t", r"'\'; --\t' '{p:String}'"),
            ("1-{p: Int8}", "-128", "1- CAST(-128, 'Int8')"),
            ("LIMIT {p:UInt8}", "5", "LIMIT 5"),
            ("{p:Nullable(String)}", r"\N", "NULL"),
            ("IN ({p:Array(String)})", r"['a', 'b\'']", r"IN ( 'a' , 'b\'' )"),
            ("{p:DateTime('UTC')}", "86400", r"CAST(86400, 'DateTime(\'UTC\')')"),
            ("system.{p:Identifier}", "a` b", r"system.`a\` b`"),
        ] {
            assert_eq!(filled(sql, value).unwrap(), expected);
        }
    }

    #[test]
    fn a_value_of_another_type_is_refused_and_not_echoed() {
        for (sql, value) in [
            ("{p:UInt8}", "256"),
            ("{p:Int64}", "1 OR hunter2"),
            ("{p:Array(String)}", "['a'] OR ['hunter2']"),
            ("{p:Array(String)}", "[hunter2]"),
            ("{p:Array(Int8)}", "[1 + hunter2]"),
        ] {
            let error = filled(sql, value).unwrap_err();
            assert!(
                error.code() == ddlq_protocol::codes::BAD_QUERY_PARAMETER && !error.to_string().contains("hunter2")
            );
        }
    }
}
