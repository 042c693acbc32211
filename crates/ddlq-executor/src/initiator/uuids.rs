//! The UUID that a CREATE gets, so that all hosts share it.
//!
//! The default replication path holds `{uuid}`. Hosts that each make up their own would all succeed, and never
//! replicate to each other.

use std::ops::Range;

use ddlq_protocol::lexer::{Token, TokenKind};
use ddlq_protocol::{ObjectName, Statement, Topology, codes};

use crate::error::option_names::{FORCE, FORMAT_VERSION};
use crate::{Error, Result};

/// Spans of a statement, and the text to put in their place.
pub(super) type Edits = Vec<(Range<usize>, String)>;

/// The clauses to put in. There are none for a statement that takes no UUID or has one.
pub(super) fn clauses(statement: &Statement) -> Edits {
    let (Some(name), Some(on_cluster)) = (object_without_uuid(statement), statement.on_cluster()) else {
        return Edits::new();
    };
    let clause = |at: usize, keyword: &str| (at..at, format!(" {keyword} '{}'", uuid::Uuid::new_v4()));
    let mut clauses = vec![clause(name.span.end, "UUID")];
    let is_refreshable = statement.has_words(&["REFRESH", "EVERY"]) || statement.has_words(&["REFRESH", "AFTER"]);
    if has_inner_table(statement) && !is_refreshable {
        clauses.push(clause(on_cluster.span.end, "TO INNER UUID"));
    }
    clauses
}

/// Servers that write only format 1 may be too old to parse the clause, so they get it only if the statement shows that
/// they need it. One that may need it and does not show it is refused, unless it is forced.
pub(super) fn are_needed_in_format_1(statement: &Statement, topology: &Topology, force: bool) -> Result<bool> {
    if object_without_uuid(statement).is_none() {
        return Ok(false);
    }
    let holds_uuid_macro = |token: &Token| {
        let text = token.value();
        // Expanding stops at the first macro that only the server defines, which may come before `{uuid}`.
        let is_used = |name: &str| text.contains(&format!("{{{name}}}"));
        is_used("uuid") || topology.macros.iter().any(|(name, value)| is_used(name) && value.contains("{uuid}"))
    };
    if statement.tokens().iter().filter(|token| token.kind == TokenKind::String).any(holds_uuid_macro) {
        return Ok(true);
    }
    let is_table = statement.object_type().as_deref() == Some("TABLE");
    match statement.engine() {
        Some([name, arguments @ ..]) => {
            let has_path = matches!(arguments, [open, path, ..] if open.is("(") && path.kind == TokenKind::String);
            Ok(name.value().starts_with("Replicated") && !has_path)
        }
        _ if is_table && statement.tables().len() > 1 && !force => Err(Error::statement(
            codes::BAD_ARGUMENTS,
            format!(
                "In entry format 1 each host would give the new table its own UUID, and if the table that it copies is \
                 replicated, the copies would never replicate. Not every host has shown that it reads a later format. \
                 If the servers are from mid-2023 or later, add {FORMAT_VERSION} 5; else write out the ENGINE, or add \
                 {FORCE}."
            ),
        )),
        _ if is_table && statement.tables().len() > 1 => Ok(false),
        // The server's default engine may be a replicated one. A server that has such a default knows the clause.
        _ => Ok(is_table && !is_table_function(statement) || has_inner_table(statement)),
    }
}

/// The object that the statement creates, if it takes a UUID and has none.
fn object_without_uuid(statement: &Statement) -> Option<ObjectName> {
    let outer = statement.outer_tokens();
    let takes_one = match statement.object_type()?.as_str() {
        "DATABASE" => statement.engine().is_none_or(|engine| engine[0].is_any(&["Atomic", "Replicated"])),
        "TABLE" | "VIEW" | "DICTIONARY" => !statement.has_modifier("EXTERNAL"),
        _ => false,
    };
    let name = statement.database().or_else(|| statement.tables().into_iter().next())?;
    let has_one = outer.iter().find(|token| token.start >= name.span.end).is_some_and(|next| next.is("UUID"));
    (outer[0].is_any(&["CREATE", "REPLACE"]) && takes_one && !has_one).then_some(name)
}

fn has_inner_table(statement: &Statement) -> bool {
    statement.has_modifier("MATERIALIZED") && statement.tables().len() == 1
}

/// As in `CREATE TABLE t AS numbers(3)`.
fn is_table_function(statement: &Statement) -> bool {
    let is_call = |run: &[Token]| run[0].is("AS") && !run[1].is_any(&["SELECT", "WITH"]) && run[2].is("(");
    statement.outer_tokens().windows(3).any(is_call)
}
