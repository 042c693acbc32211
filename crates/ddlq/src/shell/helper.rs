//! Completion, highlighting and knowing when a statement is whole.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use datafusion::common::config::Dialect;
use datafusion_cli::highlighter::SyntaxHighlighter;
use ddlq_protocol::lexer::{self, TokenKind};
use ddlq_sql::ClickHouseSql;
use rustyline::completion::Completer;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::Input;

const KEYWORDS: &str =
    "SELECT DISTINCT FROM WHERE GROUP ORDER HAVING LIMIT FORMAT SETTINGS INTERVAL EXPLAIN ANALYZE DESCRIBE";

pub struct SqlHelper {
    tables: BTreeSet<String>,
    columns: BTreeSet<String>,
    other_words: BTreeSet<String>,
    highlighter: SyntaxHighlighter,
}

impl SqlHelper {
    pub async fn new(sql: &ClickHouseSql) -> Result<Self> {
        let (mut tables, mut columns) = (BTreeSet::new(), BTreeSet::new());
        let schema = sql.state().schema_for_ref("any")?;
        for name in schema.table_names() {
            if let Some(table) = schema.table(&name).await? {
                columns.extend(table.schema().fields().iter().map(|field| field.name().clone()));
            }
            tables.extend([format!("{}.{name}", ddlq_tables::SCHEMA), name]);
        }
        let other_words = sql.function_names().into_iter().chain(KEYWORDS.split(' ').map(String::from)).collect();
        Ok(Self { tables, columns, other_words, highlighter: SyntaxHighlighter::new(&Dialect::ClickHouse) })
    }
}

impl Completer for SqlHelper {
    type Candidate = String;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let before = line[..at].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
        let previous = before.split_whitespace().next_back().unwrap_or_default().to_ascii_uppercase();
        let (start, groups) = match ["FROM", "JOIN", "DESCRIBE", "DESC", "\\D"].contains(&&*previous) {
            true => (before.len(), vec![&self.tables]),
            false => (
                line[before.len()..at].rfind('.').map_or(before.len(), |dot| before.len() + dot + 1),
                vec![&self.columns, &self.other_words],
            ),
        };
        let typed = line[start..at].to_lowercase();
        let matches = |words: &BTreeSet<String>| {
            words.iter().filter(|word| word.to_lowercase().starts_with(&typed)).cloned().collect::<Vec<_>>()
        };
        Ok((start, groups.into_iter().map(matches).find(|found| !found.is_empty()).unwrap_or_default()))
    }
}

impl Highlighter for SqlHelper {
    /// Word by word, since datafusion-cli's highlighter respells some operators, such as `!=`.
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let piece = |token: lexer::Token<'l>| match token.kind {
            TokenKind::Word | TokenKind::String if !self.columns.contains(token.text) => {
                self.highlighter.highlight(token.text, 0)
            }
            _ => token.text.into(),
        };
        lexer::tokens(line).map(piece).collect::<String>().into()
    }

    fn highlight_char(&self, line: &str, at: usize, kind: CmdKind) -> bool {
        self.highlighter.highlight_char(line, at, kind)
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
