//! The `SHOW` and `DESCRIBE` statements that stand for a query.

use datafusion::execution::SessionState;
use ddlq_protocol::escape::{quote_identifier, quote_string};
use ddlq_protocol::lexer::Token;
use ddlq_tables::{SCHEMA, SHOW_STATEMENTS};

/// The query for `SHOW what [FROM schema] [LIKE pattern]`. `None` for any other statement.
pub(super) fn as_query(tokens: &[Token], state: &SessionState) -> Option<String> {
    let defaults = &state.config_options().catalog;
    let [show, what, rest @ ..] = tokens else { return None };
    if !show.is("SHOW") {
        return None;
    }
    let (schema, rest) = match rest {
        [from, schema, rest @ ..] if from.is_any(&["FROM", "IN"]) => (schema.value(), rest),
        _ => (defaults.default_schema.clone(), rest),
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
        let tables =
            state.catalog_list().catalog(&defaults.default_catalog).and_then(|catalog| catalog.schema(&schema));
        let schema = if tables.is_some_and(|tables| tables.table_exist(statement.table)) { &schema } else { SCHEMA };
        format!("{} AS name FROM {}.{} WHERE true", statement.column, quote_identifier(schema), statement.table)
    };
    Some(format!("SELECT DISTINCT {source} {filter} ORDER BY name"))
}

/// The query whose columns `DESCRIBE [TABLE] what` asks for. `tokens` are from `sql`.
pub(super) fn described_query(sql: &str, tokens: &[Token]) -> Option<String> {
    let what = match tokens {
        [verb, ..] if !verb.is_any(&["DESCRIBE", "DESC"]) => return None,
        [_, table, what @ ..] if table.is("TABLE") => what,
        [_, what @ ..] => what,
        [] => return None,
    };
    let text = &sql[what.first()?.start..what.last()?.end()];
    Some(if what[0].is_any(&["SELECT", "WITH"]) { text.to_owned() } else { format!("SELECT * FROM {text}") })
}
