//! The statements that the DataFusion engine takes.

use ddlq_protocol::lexer::{self, Token, TokenKind};
use ddlq_protocol::{Kind, ObjectName, Outcome, Statement, codes};

use super::objects::{Command, Definition, Name, Renaming};
use crate::engine::Task;

pub(super) struct Parsed {
    pub(super) command: Command,
    /// Whether it has IF EXISTS or IF NOT EXISTS.
    pub(super) is_lenient: bool,
}

fn unsupported(what: &str) -> Outcome {
    let supported = "it creates, drops and renames databases, external tables and views";
    Outcome::failure(codes::NOT_IMPLEMENTED, format!("The DataFusion engine does not support {what}; {supported}."))
}

/// `database` is that of unqualified names.
pub(super) fn parse(task: &Task, database: &str) -> Result<Parsed, Outcome> {
    let statement = Statement::new(&task.statement);
    let tokens = statement.tokens();
    let verb = tokens.first().map(|verb| verb.text.to_ascii_uppercase()).unwrap_or_default();
    let object = statement.object_type().unwrap_or_default();
    let tables = statement.tables();
    let schema = statement.database();
    let first = schema.as_ref().or(tables.first()).ok_or_else(|| unsupported(&format!("{verb} {object}")))?;

    let before_name = &tokens[..tokens.partition_point(|token| token.start < first.span.start)];
    let has = |word| before_name.iter().any(|token| token.is(word));
    let after_name = match &tokens[tokens.partition_point(|token| token.start < first.span.end)..] {
        [keyword, _uuid, rest @ ..] if keyword.is("UUID") => rest,
        rest => rest,
    };
    let qualified = |name: &ObjectName| Name {
        schema: name.database.as_deref().unwrap_or(database).to_owned(),
        table: name.name.clone(),
    };
    let is_view = object == "VIEW";
    let is_plain_view = is_view && !["MATERIALIZED", "LIVE", "WINDOW"].into_iter().any(has);
    let is_external_table = has("EXTERNAL") && !has("UNBOUNDED");

    if verb == "DROP" && has("EMPTY") {
        return Err(unsupported("IF EMPTY"));
    }
    let command = match &*verb {
        _ if schema.is_some() => schema_command(&verb, first.name.clone(), after_name)?,
        "CREATE" if is_plain_view || is_external_table => {
            let settings = task.settings.iter().filter(|(name, _)| name.starts_with("datafusion.")).cloned().collect();
            let definition =
                Definition { is_view, body: body(after_name, is_view), database: database.into(), settings };
            Some(Command::Create { name: qualified(first), definition, replaces: has("REPLACE") })
        }
        "DROP" if object == "TABLE" || is_view => Some(Command::Drop(tables.iter().map(qualified).collect())),
        "RENAME" if object == "TABLE" && statement.kind() == Some(Kind::Rename) && tables.len().is_multiple_of(2) => {
            let renaming = |pair: &[ObjectName]| Renaming { from: qualified(&pair[0]), to: qualified(&pair[1]) };
            Some(Command::Rename(tables.chunks(2).map(renaming).collect()))
        }
        _ => None,
    };
    let command = command.ok_or_else(|| unsupported(&format!("this form of {verb} {object}")))?;
    Ok(Parsed { command, is_lenient: has("EXISTS") })
}

fn schema_command(verb: &str, schema: String, after_name: &[Token]) -> Result<Option<Command>, Outcome> {
    Ok(match (verb, after_name) {
        ("CREATE", []) => Some(Command::CreateSchema(schema)),
        ("CREATE", [keyword, engine] | [keyword, _, engine])
            if keyword.is("ENGINE") && engine.is_any(&["Atomic", "Ordinary", "Memory"]) =>
        {
            Some(Command::CreateSchema(schema))
        }
        ("CREATE", _) => return Err(unsupported("database engines or options")),
        ("DROP", _) => Some(Command::DropSchema(schema)),
        ("RENAME", [keyword, to]) if keyword.is("TO") => {
            Some(Command::RenameSchema(Renaming { from: schema, to: to.value() }))
        }
        _ => None,
    })
}

/// The tokens in DataFusion's spelling: no backslash escapes, and no types in a view's list of columns.
fn body(mut tokens: &[Token], is_view: bool) -> String {
    let spell = |token: &Token| match token.kind {
        TokenKind::String => format!("'{}'", token.value().replace('\'', "''")),
        TokenKind::QuotedName => format!("\"{}\"", token.value().replace('"', "\"\"")),
        _ => token.text.to_owned(),
    };
    let mut text = String::new();
    if is_view && tokens.first().is_some_and(|open| open.is("(")) {
        let close = lexer::closing_bracket(tokens, 0);
        let names: Vec<_> = lexer::split_commas(&tokens[1..close]).filter_map(<[_]>::first).map(spell).collect();
        text = format!("({})", names.join(", "));
        tokens = tokens.get(close + 1..).unwrap_or_default();
    }
    let mut previous_end = None;
    for token in tokens {
        // Symbols that touch may be one operator.
        if previous_end != Some(token.start) {
            text.push(' ');
        }
        text.push_str(&spell(token));
        previous_end = Some(token.end());
    }
    text
}
