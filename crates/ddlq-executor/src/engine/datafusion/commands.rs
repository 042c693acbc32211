//! The statements that the DataFusion engine takes.

use ddlq_protocol::lexer::{self, Token, TokenKind};
use ddlq_protocol::{Kind, ObjectName, Outcome, Statement, codes};
use serde::{Deserialize, Serialize};

/// A schema and a table in it.
pub(super) type Name = (String, String);

/// How to build a table or view. It is stored in the journal, and does not hold the object's own name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Definition {
    pub(super) is_view: bool,
    /// DataFusion's SQL from after the name.
    pub(super) body: String,
    /// The schema of unqualified names in the body.
    pub(super) database: String,
    pub(super) settings: Vec<(String, String)>,
}

pub(super) enum Command {
    CreateSchema(String),
    DropSchema(String),
    RenameSchema(String, String),
    Create { name: Name, definition: Definition, replaces: bool },
    Drop(Vec<Name>),
    Rename(Vec<(Name, Name)>),
}

fn unsupported(what: &str) -> Outcome {
    let supported = "it creates, drops and renames databases, external tables and views";
    Outcome::failure(codes::NOT_IMPLEMENTED, format!("The DataFusion engine does not support {what}; {supported}."))
}

/// The command, and whether it has IF EXISTS or IF NOT EXISTS.
pub(super) fn parse(task: &super::Task, database: &str) -> Result<(Command, bool), Outcome> {
    let statement = Statement::new(&task.statement);
    let (tokens, object) = (statement.tokens(), statement.object_type().unwrap_or_default());
    let verb = tokens.first().map(|verb| verb.text.to_ascii_uppercase()).unwrap_or_default();
    let full = |table: &ObjectName| (table.database.as_deref().unwrap_or(database).to_owned(), table.name.clone());
    let (tables, schema) = (statement.tables(), statement.database());
    let first = schema.as_ref().or(tables.first()).ok_or_else(|| unsupported(&format!("{verb} {object}")))?;
    let before_name = &tokens[..tokens.partition_point(|token| token.start < first.span.start)];
    let has = |word| before_name.iter().any(|token| token.is(word));
    let mut rest = &tokens[tokens.partition_point(|token| token.start < first.span.end)..];
    if let [uuid, _, after @ ..] = rest
        && uuid.is("UUID")
    {
        rest = after;
    }
    let command = match (statement.kind(), &*verb, schema.is_some()) {
        (_, "CREATE", true) => match rest {
            [] => Command::CreateSchema(first.name.clone()),
            [engine, name] | [engine, _, name]
                if engine.is("ENGINE") && name.is_any(&["Atomic", "Ordinary", "Memory"]) =>
            {
                Command::CreateSchema(first.name.clone())
            }
            _ => return Err(unsupported("database engines or options")),
        },
        (_, "DROP", _) if has("EMPTY") => return Err(unsupported("IF EMPTY")),
        (_, "DROP", true) => Command::DropSchema(first.name.clone()),
        (_, "RENAME", true)
            if let [to, name] = rest
                && to.is("TO") =>
        {
            Command::RenameSchema(first.name.clone(), name.value())
        }
        (_, "CREATE", false)
            if object == "VIEW" && !["MATERIALIZED", "LIVE", "WINDOW"].into_iter().any(has)
                || has("EXTERNAL") && !has("UNBOUNDED") =>
        {
            let is_view = object == "VIEW";
            let settings = task.settings.iter().filter(|(name, _)| name.starts_with("datafusion.")).cloned().collect();
            let definition = Definition { is_view, body: body(rest, is_view), database: database.into(), settings };
            Command::Create { name: full(first), definition, replaces: has("REPLACE") }
        }
        (_, "DROP", false) if object == "TABLE" || object == "VIEW" => Command::Drop(tables.iter().map(full).collect()),
        (Some(Kind::Rename), "RENAME", false) if object == "TABLE" && tables.len() % 2 == 0 => {
            Command::Rename(tables.chunks(2).map(|pair| (full(&pair[0]), full(&pair[1]))).collect())
        }
        _ => return Err(unsupported(&format!("this form of {verb} {object}"))),
    };
    Ok((command, has("EXISTS")))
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
        (text, tokens) = (format!("({})", names.join(", ")), tokens.get(close + 1..).unwrap_or_default());
    }
    for (at, token) in tokens.iter().enumerate() {
        text.push_str(if at > 0 && tokens[at - 1].end() == token.start { "" } else { " " });
        text.push_str(&spell(token));
    }
    text
}
