//! From text to a syntax tree: limits, the clauses that the parser lacks, and parsing.

mod dialect;
mod limits;
mod normalize;
mod refusals;
mod settings;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::Statement;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use ddlq_protocol::escape::quote_string;
use ddlq_protocol::lexer::{self, Token};

use crate::{Error, Result};
pub(crate) use dialect::Dialect;
pub use limits::MAX_QUERY_BYTES;
pub(crate) use normalize::LIMIT_BY;
pub(crate) use settings::Settings;

pub(crate) struct Parsed {
    pub(crate) statement: Statement,
    pub(crate) format: Option<String>,
    pub(crate) settings: Settings,
}

/// The statements of a script, without their semicolons; `\G` ends one too, and stays. Those that hold only comments are left out.
pub fn split_statements(script: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut span: Option<(usize, usize)> = None;
    for token in lexer::tokens(script).filter(|token| !token.is_blank() || !token.closed) {
        if token.is(";") {
            statements.extend(span.take());
        } else {
            span = Some((span.map_or(token.start, |(start, _)| start), token.end()));
        }
        if token.text == "G" && script[..token.start].ends_with('\\') {
            statements.extend(span.take());
        }
    }
    statements.into_iter().chain(span).map(|(start, end)| &script[start..end]).collect()
}

/// Whether `text` leaves no statement open: it ends in `;` or `\G`, or holds only comments.
pub fn ends_statement(text: &str) -> bool {
    let tokens: Vec<_> = lexer::tokens(text).filter(|token| !token.is_blank() || !token.closed).collect();
    tokens.last().is_none_or(|last| last.is(";")) || settings::ends_in_vertical(&tokens)
}

/// How many values the `?` or `$1` parameters of a statement take, up to 10,000.
pub fn parameter_count(sql: &str) -> usize {
    const MAX_PARAMETERS: usize = 10_000;
    let tokens = lexer::significant(sql);
    let numbered = tokens.windows(2).filter(|pair| pair[0].is("$")).filter_map(|pair| pair[1].text.parse().ok()).max();
    let marks = tokens[refusals::last_lone_colon(&tokens).unwrap_or(0)..].iter().filter(|token| token.is("?"));
    numbered.unwrap_or_else(|| marks.count()).min(MAX_PARAMETERS)
}

pub(crate) fn parse(sql: &str, state: &SessionState) -> Result<Parsed> {
    limits::check_length(sql)?;
    if let Some(open) = lexer::tokens(sql).last().filter(|token| !token.closed) {
        let (line, opener) =
            (sql[..open.start].matches('\n').count() + 1, open.text.chars().next().unwrap_or_default());
        return Err(Error::query(format!("syntax error: the {opener} on line {line} is never closed")));
    }
    let mut tokens = lexer::significant(sql);
    while tokens.pop_if(|token| token.is(";")).is_some() {}
    limits::check_depth(&tokens)?;
    let (format, settings) = settings::take(&mut tokens)?;
    if let Some(query) = shorthand(&tokens, state) {
        return Ok(Parsed { format, ..parse(&query, state)? });
    }
    refusals::check(&tokens)?;
    let text = normalize::normalize(sql, &tokens)?;
    let parser = Parser::new(&Dialect).with_recursion_limit(limits::MAX_PARSER_DEPTH).try_with_sql(&text);
    let statement = parser.and_then(|mut parser| parser.parse_statements()).map_err(|error| match error {
        ParserError::RecursionLimitExceeded => limits::too_deep(),
        // Columns shift when the text is normalized, but lines do not.
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            let message = message.rsplit_once(", Column: ").map_or(&*message, |(message, _)| message);
            Error::query(format!(
                "syntax error: {}",
                message.replace("at Line: ", "on line ").replace("Expected:", "expected")
            ))
        }
    });
    let statement = statement?.pop().ok_or_else(|| Error::query("the query is empty; try SHOW TABLES"))?;
    Ok(Parsed { statement, format, settings })
}

/// The query that a `SHOW` statement stands for.
fn shorthand(tokens: &[Token], state: &SessionState) -> Option<String> {
    let [show, what, rest @ ..] = tokens else { return None };
    let (schema, rest) = match rest {
        [from, schema, rest @ ..] if from.is_any(&["FROM", "IN"]) => (schema.value(), rest),
        _ => (state.config_options().catalog.default_schema.clone(), rest),
    };
    let filter = match rest {
        [] => String::new(),
        [like, pattern] if like.is_any(&["LIKE", "ILIKE"]) => format!("AND name {} {}", like.text, pattern.text),
        _ => return None,
    };
    let source = match what.text.to_ascii_uppercase().as_str() {
        "TABLES" => {
            format!("table_name AS name FROM information_schema.tables WHERE table_schema = {}", quote_string(&schema))
        }
        "DATABASES" | "SCHEMAS" => "schema_name AS name FROM information_schema.schemata WHERE true".into(),
        "CLUSTERS" => "cluster AS name FROM system.clusters WHERE true".into(),
        _ => return None,
    };
    show.is("SHOW").then(|| format!("SELECT DISTINCT {source} {filter} ORDER BY name"))
}
