//! What one of ClickHouse's own clients sends beside its SQL, and what it expects of a server.

use std::collections::BTreeMap;

use ddlq_protocol::lexer::TokenKind;
use ddlq_protocol::script;

/// What `version()` tells a [`Client`]: the release whose SQL and formats are followed. Drivers choose features by it.
pub const CLICKHOUSE_VERSION: &str = "26.11.1.0";
/// What `revision()` returns.
pub(crate) const REVISION: u32 = 54_460;

/// A client that takes the SQL for a ClickHouse server's. See [`ClickHouseSql::plan_for`](crate::ClickHouseSql::plan_for).
/// Start from the default and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Client {
    /// The current database, if not the session's.
    pub database: Option<String>,
    /// What `currentUser()` returns, if not `default`.
    pub user: Option<String>,
    /// Settings, as if the query began with them in a `SETTINGS` clause.
    pub settings: Vec<(String, String)>,
    /// The values of `{name:Type}` parameters, each written as in TabSeparated.
    pub parameters: BTreeMap<String, String>,
}

/// Whether a statement is one of those with which clients test a connection, such as `SELECT 1` or `SELECT version()`. It
/// reads no table and computes nothing, so a server can answer it however busy it is.
pub fn is_connection_test(sql: &str) -> bool {
    const MAX_BYTES: usize = 256;
    if sql.len() > MAX_BYTES {
        return false;
    }
    let tokens = script::statement_tokens(sql);
    let is_harmless = |at: usize| match tokens[at].kind {
        TokenKind::Symbol if tokens[at].is("(") => tokens.get(at + 1).is_some_and(|next| next.is(")")),
        TokenKind::Symbol => tokens[at].is_any(&[",", ")"]),
        _ => !tokens[at].is_any(&["FROM", "BETWEEN", "CASE", "LIKE", "ILIKE", "REGEXP", "RLIKE", "SIMILAR"]),
    };
    tokens.first().is_some_and(|first| first.is("SELECT")) && (0..tokens.len()).all(is_harmless)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_costs_nothing_is_a_connection_test() {
        for sql in ["select 1;", "SELECT version() AS v, timezone() LIMIT 1\n FORMAT Native"] {
            assert!(is_connection_test(sql), "{sql}");
        }
        for sql in ["SELECT 1 FROM errors", "SELECT arrayJoin([1])", "SELECT 'a' AS a, a || a", "SHOW TABLES", ""] {
            assert!(!is_connection_test(sql), "{sql}");
        }
    }
}
