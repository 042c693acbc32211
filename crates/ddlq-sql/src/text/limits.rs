//! Limits that are checked before parsing, since a deep tree can overflow the stack even as it is dropped.

use ddlq_protocol::lexer::{Token, TokenKind};

use crate::{Error, Result};

/// The longest statement, which is also ClickHouse's default `max_query_size`.
pub const MAX_QUERY_BYTES: usize = ddlq_protocol::script::MAX_STATEMENT_BYTES;
pub(super) const MAX_NESTING: usize = 32;
/// Operators in one expression and those around it, and set operations and joins in one query.
const MAX_CHAIN: usize = 256;
/// The parser counts several levels for each bracket.
pub(super) const MAX_PARSER_DEPTH: usize = MAX_NESTING * 4;

pub(super) fn check_length(bytes: usize) -> Result<()> {
    if bytes <= MAX_QUERY_BYTES {
        return Ok(());
    }
    Err(Error::too_long(bytes))
}

pub(super) fn too_deep() -> Error {
    Error::Limit(format!("the query nests deeper than the limit of {MAX_NESTING} levels; flatten it with WITH"))
}

/// What has been counted within one pair of brackets, or one CASE.
#[derive(Default)]
struct Level {
    operators: usize,
    clauses: usize,
    /// The longest chain in any bracket of the current expression, and in any finished expression.
    inner: usize,
    longest: usize,
}

impl Level {
    fn chain(&self) -> usize {
        self.clauses + self.longest.max(self.operators + self.inner)
    }
}

pub(super) fn check_depth(tokens: &[Token]) -> Result<()> {
    const OPERATORS: &[&str] = &[
        "AND", "OR", "XOR", "NOT", "IS", "IN", "LIKE", "ILIKE", "REGEXP", "RLIKE", "BETWEEN", "DIV", "MOD", "AT",
        "COLLATE",
    ];
    const CLAUSES: &[&str] =
        &["UNION", "EXCEPT", "INTERSECT", "MINUS", "JOIN", "LIMIT", "WITH", "INTERVAL", "PIVOT", "UNPIVOT"];
    let mut outer = Vec::new();
    let mut open_cases = 0;
    let mut level = Level::default();
    for (at, token) in tokens.iter().enumerate() {
        let continues_symbol =
            at > 0 && tokens[at - 1].end() == token.start && tokens[at - 1].is_any(&["<", ">", "!", "=", "|", ":"]);
        let mut nesting = token.nesting();
        if token.is("CASE") {
            open_cases += 1;
            nesting = 1;
        } else if token.is("END") && open_cases > 0 {
            open_cases -= 1;
            nesting = -1;
        }
        match nesting {
            1 if outer.len() == MAX_NESTING => return Err(too_deep()),
            1 => {
                if token.is("[") {
                    level.operators += 1;
                }
                outer.push(std::mem::take(&mut level));
            }
            -1 => {
                let chain = level.chain();
                level = outer.pop().unwrap_or_default();
                level.inner = level.inner.max(chain);
            }
            _ if token.is_any(&[",", "WHEN", "SELECT", "FROM", "WHERE", "HAVING"]) => {
                level = Level {
                    longest: level.longest.max(level.operators + level.inner),
                    clauses: level.clauses,
                    ..Level::default()
                };
            }
            _ if token.is_any(CLAUSES) => level.clauses += 1,
            _ if token.is_any(OPERATORS) || token.kind == TokenKind::Symbol && !continues_symbol => {
                level.operators += 1
            }
            _ => {}
        }
        if level.chain() > MAX_CHAIN {
            return Err(Error::Limit(format!(
                "the query chains more than the limit of {MAX_CHAIN} operators; write a long OR as IN (…)"
            )));
        }
    }
    Ok(())
}
