//! Completion, highlighting and knowing when a statement is whole.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anstyle::AnsiColor;
use anyhow::Result;
use datafusion::sql::sqlparser::keywords::ALL_KEYWORDS;
use ddlq_protocol::escape::quote_identifier;
use ddlq_protocol::lexer::{self, TokenKind};
use ddlq_sql::ClickHouseSql;
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::input::Input;

const KEYWORDS: &str =
    "SELECT DISTINCT FROM WHERE GROUP ORDER HAVING LIMIT FORMAT SETTINGS INTERVAL EXPLAIN ANALYZE DESCRIBE";

pub struct SqlHelper {
    tables: BTreeSet<String>,
    columns: BTreeSet<String>,
    other_words: BTreeSet<String>,
}

impl SqlHelper {
    pub async fn new(sql: &ClickHouseSql) -> Result<Self> {
        let mut tables = BTreeSet::new();
        let mut columns = BTreeSet::new();
        // Any table name without a schema leads to the current one.
        let schema = sql.state().schema_for_ref("unqualified")?;
        for name in schema.table_names() {
            if let Some(table) = schema.table(&name).await? {
                columns.extend(table.schema().fields().iter().map(|field| field.name().clone()));
            }
            tables.insert(name);
        }
        let catalog = sql.state().catalog_list().catalog(&sql.state().config_options().catalog.default_catalog);
        for schema_name in catalog.iter().flat_map(|catalog| catalog.schema_names()) {
            let names = catalog
                .iter()
                .filter_map(|catalog| catalog.schema(&schema_name))
                .flat_map(|schema| schema.table_names());
            tables.extend(names.map(|name| format!("{}.{name}", quote_identifier(&schema_name))));
        }
        let other_words = sql.function_names().into_iter().chain(KEYWORDS.split(' ').map(String::from)).collect();
        Ok(Self { tables, columns, other_words })
    }
}

impl Completer for SqlHelper {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let before = line[..at].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
        let previous = before.split_whitespace().next_back().unwrap_or_default().to_ascii_uppercase();
        if ["FROM", "JOIN", "DESCRIBE", "DESC", "\\D"].contains(&&*previous) {
            return Ok((before.len(), starting_with(&self.tables, &line[before.len()..at])));
        }
        // A column may have its table's name before it.
        let start = before.len() + line[before.len()..at].rfind('.').map_or(0, |dot| dot + 1);
        let mut found = starting_with(&self.columns, &line[start..at]);
        if found.is_empty() {
            found = starting_with(&self.other_words, &line[start..at]);
        }
        Ok((start, found))
    }
}

fn starting_with(words: &BTreeSet<String>, typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    words.iter().filter(|word| word.to_lowercase().starts_with(&typed)).cloned().collect()
}

impl SqlHelper {
    fn colour_of(&self, token: &lexer::Token) -> Option<AnsiColor> {
        let is_keyword = || ALL_KEYWORDS.binary_search(&&*token.text.to_ascii_uppercase()).is_ok();
        match token.kind {
            TokenKind::Word if is_keyword() && !self.columns.contains(token.text) => Some(AnsiColor::BrightRed),
            TokenKind::String if token.closed => Some(AnsiColor::BrightGreen),
            _ => None,
        }
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let mut coloured = String::new();
        for token in lexer::tokens(line) {
            match self.colour_of(&token).map(AnsiColor::on_default) {
                Some(style) => coloured += &format!("{style}{}{style:#}", token.text),
                None => coloured += token.text,
            }
        }
        coloured.into()
    }

    /// Any key may complete a keyword, so the line is always drawn again.
    fn highlight_char(&self, line: &str, _: usize, _: CmdKind) -> bool {
        !line.is_empty()
    }
}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_whole = Input::command(context.input()).is_some() || ddlq_sql::ends_statement(context.input());
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Helper for SqlHelper {}
