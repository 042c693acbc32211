//! From text to a syntax tree: limits, the clauses that the parser lacks, and parsing.

mod dialect;
mod limits;
mod normalize;
mod parameters;
mod refusals;
mod settings;
mod show;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::Statement;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use ddlq_protocol::{lexer, script};

use crate::{Client, Error, Result};
pub(crate) use dialect::Dialect;
pub use limits::MAX_QUERY_BYTES;
pub(crate) use settings::{Settings, settings_table};

pub(crate) struct Parsed {
    pub(crate) statement: Statement,
    pub(crate) format: Option<String>,
    pub(crate) settings: Settings,
    /// Whether the result is to be the statement's columns, as ClickHouse's `DESCRIBE` lists them.
    pub(crate) is_to_be_described: bool,
}

/// How many values the `?` or `$1` parameters of a statement take, up to 10,000.
pub fn parameter_count(sql: &str) -> usize {
    const MAX_PARAMETERS: usize = 10_000;
    let tokens = lexer::significant(sql);
    let numbered = tokens.windows(2).filter(|pair| pair[0].is("$")).filter_map(|pair| pair[1].text.parse().ok()).max();
    let marks = tokens[refusals::last_lone_colon(&tokens).unwrap_or(0)..].iter().filter(|token| token.is("?"));
    numbered.unwrap_or_else(|| marks.count()).min(MAX_PARAMETERS)
}

/// `sql` with the client's values for its `{name:Type}` parameters. It fails if that is too long.
pub(crate) fn with_parameters(sql: &str, client: Option<&Client>) -> Result<String> {
    limits::check_length(sql.len())?;
    let Some(client) = client else { return Ok(sql.into()) };
    let sql = parameters::substitute(sql, &client.parameters)?;
    limits::check_length(sql.len())?;
    Ok(sql)
}

/// `sql` is from [`with_parameters`].
pub(crate) fn parse(sql: &str, state: &SessionState, client: Option<&Client>) -> Result<Parsed> {
    match client {
        Some(client) => parse_with(sql, state, Settings::of_client(&client.settings)?, true),
        None => parse_with(sql, state, Settings::default(), false),
    }
}

fn parse_with(
    sql: &str,
    state: &SessionState,
    mut settings: Settings,
    describes_as_clickhouse: bool,
) -> Result<Parsed> {
    if let Some(open) = lexer::tokens(sql).last().filter(|token| !token.closed) {
        let line = sql[..open.start].matches('\n').count() + 1;
        let opener = open.text.chars().next().unwrap_or_default();
        return Err(Error::syntax(&format!("the {opener} on line {line} is never closed")));
    }
    let mut tokens = script::statement_tokens(sql);
    limits::check_depth(&tokens)?;
    settings::take_settings(&mut tokens, &mut settings)?;
    let format = settings::take_format(&mut tokens);
    if let Some(query) = show::as_query(&tokens, state) {
        return Ok(Parsed { format, ..parse_with(&query, state, settings, false)? });
    }
    if let Some(query) = show::described_query(sql, &tokens).filter(|_| describes_as_clickhouse) {
        return Ok(Parsed { format, is_to_be_described: true, ..parse_with(&query, state, settings, false)? });
    }
    refusals::check(&tokens)?;
    let text = normalize::normalize(sql, &tokens)?;
    let parser = Parser::new(&Dialect).with_recursion_limit(limits::MAX_PARSER_DEPTH).try_with_sql(&text);
    let mut statements = parser.and_then(|mut parser| parser.parse_statements()).map_err(parser_error)?;
    let statement = statements.pop().ok_or_else(|| Error::query("the query is empty; try SHOW TABLES"))?;
    Ok(Parsed { statement, format, settings, is_to_be_described: false })
}

fn parser_error(error: ParserError) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return limits::too_deep();
    };
    // Columns shift when the text is normalized, but lines do not.
    let message = message.rsplit_once(", Column: ").map_or(&*message, |(message, _)| message);
    Error::syntax(&message.replace("at Line: ", "on line ").replace("Expected:", "expected"))
}
