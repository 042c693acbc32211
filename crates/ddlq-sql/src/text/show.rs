//! The `SHOW` statements that stand for a query.

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::lexer::Token;
use ddlq_tables::{SCHEMA, SHOW_STATEMENTS};

/// The query for `SHOW what [FROM schema] [LIKE pattern]`. `None` for any other statement.
pub(super) fn as_query(tokens: &[Token], default_schema: &str) -> Option<String> {
    let [show, what, rest @ ..] = tokens else { return None };
    if !show.is("SHOW") {
        return None;
    }
    let (schema, rest) = match rest {
        [from, schema, rest @ ..] if from.is_any(&["FROM", "IN"]) => (schema.value(), rest),
        _ => (default_schema.to_owned(), rest),
    };
    let filter = match rest {
        [] => String::new(),
        [like, pattern] if like.is_any(&["LIKE", "ILIKE"]) => format!("AND name {} {}", like.text, pattern.text),
        _ => return None,
    };
    let source = if what.is("TABLES") {
        format!("table_name AS name FROM information_schema.tables WHERE table_schema = {}", quote_string(&schema))
    } else if what.is_any(&["DATABASES", "SCHEMAS"]) {
        "schema_name AS name FROM information_schema.schemata WHERE true".into()
    } else {
        let statement = SHOW_STATEMENTS.iter().find(|statement| what.is(statement.word))?;
        format!("{} AS name FROM {SCHEMA}.{} WHERE true", statement.column, statement.table)
    };
    Some(format!("SELECT DISTINCT {source} {filter} ORDER BY name"))
}
