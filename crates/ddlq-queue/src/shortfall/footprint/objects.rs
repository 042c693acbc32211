//! Reading from a statement which objects it acts on, and how.

use ddlq_protocol::lexer::{Token, TokenKind};
use ddlq_protocol::{Kind, Statement};

use super::{Object, Operation};

pub(super) fn operation_of(statement: &Statement) -> Operation {
    let (Some(kind), Some(verb)) = (statement.kind(), statement.tokens().first()) else { return Operation::Passing };
    match kind {
        Kind::KillQuery | Kind::System | Kind::Backup | Kind::Restore => Operation::Passing,
        Kind::Rename | Kind::Undrop => Operation::Rename,
        _ if verb.is_any(&["ATTACH", "DETACH"]) => Operation::Rename,
        Kind::Create if verb.is("REPLACE") || statement.has_words(&["OR", "REPLACE"]) => Operation::Replace,
        _ if statement.object_type().as_deref() == Some("INDEX") => Operation::Change,
        Kind::Create if statement.has_words(&["IF", "NOT", "EXISTS"]) => Operation::CreateIfMissing,
        Kind::Create => Operation::Create,
        Kind::Drop if verb.is("DROP") => Operation::Drop,
        Kind::Alter if statement.tables().is_empty() && statement.has_words(&["RENAME", "TO"]) => Operation::Rename,
        _ => Operation::Change,
    }
}

pub(super) fn objects_of(statement: &Statement) -> Vec<Object> {
    let outer = statement.outer_tokens();
    let names_after = |words: &[&str]| {
        let start = outer.iter().rposition(|token| token.is_any(words)).map_or(outer.len(), |at| at + 1);
        list_of_names(&outer[start..])
    };
    let object_type = statement.object_type().unwrap_or_default();
    if matches!(statement.kind(), Some(Kind::Grant | Kind::Revoke | Kind::Set)) {
        return names_after(&["TO", "FROM"]).into_iter().map(Object::Other).collect();
    }
    if let Some(database) = statement.database() {
        let new_name = names_after(&["TO"]).into_iter().filter(|_| statement.kind() == Some(Kind::Rename));
        return [database.name].into_iter().chain(new_name).map(Object::Database).collect();
    }
    if statement.has_words(&["TABLES", "FROM"]) {
        return names_after(&["FROM", "EXISTS"]).into_iter().map(Object::Database).collect();
    }
    let tables = statement.tables();
    if !tables.is_empty() && object_type != "POLICY" {
        return tables.iter().map(Object::from).collect();
    }
    const BEFORE_NAME: &[&str] = &["PROFILE", "COLLECTION", "IF", "NOT", "EXISTS", "OR", "REPLACE"];
    let after_type = outer.iter().position(|token| token.is(&object_type)).map_or(outer.len(), |at| at + 1);
    let start = after_type + outer[after_type..].iter().take_while(|token| token.is_any(BEFORE_NAME)).count();
    list_of_names(&outer[start..]).into_iter().map(Object::Other).collect()
}

/// What follows each FROM, JOIN and IN of a definition or a mutation.
pub(super) fn tables_read_by(statement: &Statement) -> Vec<Object> {
    let mut tables = Vec::new();
    if !matches!(statement.kind(), Some(Kind::Create | Kind::Alter | Kind::Delete | Kind::Update)) {
        return tables;
    }
    for after_keyword in statement.tokens().split(|token| token.is_any(&["FROM", "JOIN", "IN"])).skip(1) {
        match after_keyword {
            [word, ..] if word.is("PARTITION") => {}
            [database, dot, name, ..] if dot.is(".") => {
                tables.push(Object::Table { database: Some(database.value()), name: name.value() });
            }
            [name, ..] if name.is_name() => tables.push(Object::Table { database: None, name: name.value() }),
            _ => {}
        }
    }
    tables
}

/// The names in `a, 'b', c …`.
fn list_of_names(tokens: &[Token]) -> Vec<String> {
    let mut names = Vec::new();
    for pair in tokens.chunks(2) {
        if pair[0].is_name() || pair[0].kind == TokenKind::String {
            names.push(pair[0].value());
        }
        if pair.get(1).is_none_or(|next| !next.is(",")) {
            break;
        }
    }
    names
}
