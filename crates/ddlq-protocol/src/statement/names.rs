//! The table names in a statement.

use std::collections::HashSet;
use std::ops::Range;

use super::{Kind, Statement, starts_with};
use crate::lexer::{Token, TokenKind};

/// A table, view or dictionary that a statement names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectName {
    /// Its database, if written.
    pub database: Option<String>,
    /// Its own name.
    pub name: String,
    /// Where both stand in the text.
    pub span: Range<usize>,
}

impl std::fmt::Display for ObjectName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.database {
            Some(database) => write!(f, "{database}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The name that `tokens` start with, and the tokens after it. Grants and policies may use `*` for either part.
fn take_name<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<(ObjectName, &'t [Token<'a>])> {
    let is_part = |token: &Token| token.is_name() || token.is("*");
    match tokens {
        [database, dot, name, rest @ ..] if is_part(database) && dot.is(".") && is_part(name) => {
            let span = database.start..name.end();
            Some((ObjectName { database: Some(database.value()), name: name.value(), span }, rest))
        }
        [name, rest @ ..] if is_part(name) => {
            Some((ObjectName { database: None, name: name.value(), span: name.span() }, rest))
        }
        _ => None,
    }
}

/// Like [`take_name`], but not for a call or a query.
fn table_reference(tokens: &[Token]) -> Option<ObjectName> {
    let (name, rest) = take_name(tokens)?;
    let is_other = tokens[0].is_any(&["SELECT", "WITH", "FROM", "*"]) || starts_with(rest, &["("]);
    (!is_other).then_some(name)
}

fn after<'t, 'a>(tokens: &'t [Token<'a>], words: &[&str]) -> Option<&'t [Token<'a>]> {
    let at = (0..tokens.len()).find(|&at| starts_with(&tokens[at..], words))?;
    Some(&tokens[at + words.len()..])
}

impl<'a> Statement<'a> {
    /// The tables named in positions that the statement's family fixes, its own table first.
    pub fn tables(&self) -> Vec<ObjectName> {
        let mut names = self.head_names();
        let Some(last) = names.last() else { return names };
        let rest = &self.outer[self.outer.partition_point(|token| token.start < last.span.end)..];
        match (self.kind(), self.object_type().as_deref()) {
            // DataFusion's `STORED AS CSV` names no table.
            (Some(Kind::Create), Some("TABLE")) if !self.has_words(&["STORED", "AS"]) => {
                names.extend(after(rest, &["AS"]).and_then(table_reference))
            }
            (Some(Kind::Create), Some("VIEW")) => {
                let clauses = rest.split(|token| token.is_any(&["AS", "ENGINE"])).next().unwrap_or_default();
                let target = after(clauses, &["TO"]).filter(|target| !starts_with(target, &["INNER", "UUID"]));
                names.extend(target.and_then(take_name).map(|(name, _)| name));
            }
            (Some(Kind::Alter), _) => {
                for command in self.alter_commands() {
                    let other = if command[0].is_any(&["ATTACH", "REPLACE"]) {
                        after(command, &["FROM"])
                    } else if command[0].is("MOVE") {
                        after(command, &["TO", "TABLE"])
                    } else {
                        None
                    };
                    names.extend(other.and_then(table_reference));
                }
            }
            _ => {}
        }
        names
    }

    /// The database that a `… DATABASE` statement acts on.
    pub fn database(&self) -> Option<ObjectName> {
        let is_database = matches!(self.object_type()?.as_str(), "DATABASE" | "SCHEMA");
        take_name(self.after_object_type()).filter(|_| is_database).map(|(name, _)| name)
    }

    /// Tables without a database that stand where [`tables`](Self::tables) does not look: in subqueries, after `IN`
    /// and in `dictGet`.
    pub fn other_unqualified_tables(&self) -> Vec<String> {
        let tokens = &self.tokens;
        if matches!(self.kind(), Some(Kind::Grant | Kind::Revoke)) {
            return Vec::new();
        }
        let is_subquery_name = |run: &&[Token]| starts_with(&run[1..], &["AS", "("]);
        let local_names: HashSet<_> = tokens.windows(3).filter(is_subquery_name).map(|run| run[0].value()).collect();
        let aliases: HashSet<_> =
            tokens.windows(2).filter(|pair| pair[0].is("AS")).map(|pair| pair[1].value()).collect();
        let mut found = Vec::new();
        // For each open bracket, the last of these words in it; it tells `SELECT … FROM t` from `EXTRACT(… FROM x)`.
        const CLAUSES: &[&str] =
            &["SELECT", "FROM", "PREWHERE", "WHERE", "BY", "HAVING", "SETTINGS", "ARRAY", "USING", "WITH"];
        let mut clauses: Vec<Option<&Token>> = vec![None];
        for (at, token) in tokens.iter().enumerate().skip(1) {
            let previous = &tokens[at - 1];
            let rest = &tokens[at + 1..];
            let clause = clauses.last().copied().flatten();
            let within = |word| clause.is_some_and(|clause| clause.is(word));
            let is_from = token.is("FROM") && within("SELECT") && !previous.is("DISTINCT");
            let is_set = rest.first().is_some_and(|next| !next.is("PARTITION") && !aliases.contains(&next.value()));
            let names_table = is_from
                || token.is("JOIN") && !previous.is("ARRAY")
                || token.is(",") && within("FROM")
                || token.is("IN") && clause.is_some() && is_set;
            let table = table_reference(rest).filter(|table| names_table && table.database.is_none());
            found.extend(table.map(|table| table.name).filter(|name| !local_names.contains(name)));
            if let [open, name, ..] = rest
                && ["dictGet", "dictHas", "dictIsIn", "joinGet"].iter().any(|call| token.text.starts_with(call))
                && open.is("(")
                && name.kind == TokenKind::String
                && !name.text.contains('.')
            {
                found.push(name.value());
            }
            match token.nesting() {
                1 => clauses.push(None),
                -1 if clauses.len() > 1 => {
                    clauses.pop();
                }
                _ if token.is_any(CLAUSES) && (is_from || !token.is("FROM")) && !previous.is(".") => {
                    clauses.pop();
                    clauses.push(Some(token));
                }
                _ => {}
            }
        }
        found
    }

    fn after_object_type(&self) -> &[Token<'a>] {
        skip_conditions(self.outer.get(self.object_type_at() + 1..).unwrap_or_default())
    }

    /// The names that the statement acts on.
    pub(super) fn head_names(&self) -> Vec<ObjectName> {
        let (Some(kind), Some(object_type)) = (self.kind(), self.object_type()) else { return Vec::new() };
        let outer = &self.outer[..];
        let after_each = |words: &[&str]| -> Vec<ObjectName> {
            let starts = (1..outer.len()).filter(|&at| outer[at - 1].is_any(words));
            starts.filter_map(|at| Some(take_name(&outer[at..])?.0)).collect()
        };
        match (kind, object_type.as_str()) {
            (Kind::Grant | Kind::Revoke, _) => self.granted_tables(),
            (Kind::KillQuery | Kind::Set | Kind::Move, _) => Vec::new(),
            (Kind::System, _) => self.system_table().into_iter().collect(),
            (Kind::Backup | Kind::Restore, _) => after_each(&["TABLE", "DICTIONARY", "VIEW"]),
            (Kind::Delete, _) => name_list(self.after_object_type(), &[]),
            (Kind::Update, _) => name_list(&outer[1..], &[]),
            (_, "POLICY") => after_each(&["ON"]),
            (_, "INDEX") => after(outer, &["ON"]).map(|rest| name_list(rest, &[])).unwrap_or_default(),
            (Kind::Rename, "TABLE" | "TABLES" | "DICTIONARY" | "DICTIONARIES") => {
                name_list(self.after_object_type(), &[",", "TO", "AND"])
            }
            (Kind::Drop, "TABLE" | "VIEW" | "DICTIONARY") => name_list(self.after_object_type(), &[","]),
            (_, "TABLE" | "VIEW" | "DICTIONARY") => name_list(self.after_object_type(), &[]),
            (_, "DATABASE" | "ALL" | "TABLES") => Vec::new(),
            (Kind::Rename, _) if outer[0].is("RENAME") => name_list(&outer[1..], &[",", "TO"]),
            _ if outer[0].is("TRUNCATE") => name_list(skip_conditions(&outer[1..]), &[","]),
            _ => Vec::new(),
        }
    }

    /// Some privileges are granted on users, collections, engines or sources instead.
    fn granted_tables(&self) -> Vec<ObjectName> {
        const OTHER_OBJECTS: &[&str] =
            &["USER", "ROLE", "COLLECTION", "COLLECTIONS", "ENGINE", "DEFINER", "IMPERSONATE", "READ", "WRITE"];
        let parts: Vec<_> = self.outer.split(|token| token.is("ON")).collect();
        let table = |pair: &[&[Token]]| {
            let (name, rest) =
                take_name(pair[1]).filter(|_| !pair[0].iter().any(|token| token.is_any(OTHER_OBJECTS)))?;
            // `shop*.*` is a pattern of databases.
            (!starts_with(rest, &["*", "."])).then_some(name)
        };
        parts.windows(2).filter_map(table).collect()
    }

    fn system_table(&self) -> Option<ObjectName> {
        const BEFORE_TABLE: &[&str] =
            &["MERGES", "MOVES", "FETCHES", "SENDS", "QUEUES", "REPLICA", "DISTRIBUTED", "DICTIONARY", "TABLE", "LOG"];
        let at = self.outer.iter().rposition(|token| token.is_any(BEFORE_TABLE))?;
        let (name, _) = take_name(&self.outer[at + 1..])?;
        let is_keyword = self.outer[at + 1].is_any(&["ON", "SETTINGS", "IF"]) || self.outer[at - 1].is("DATABASE");
        (!is_keyword).then_some(name)
    }
}

fn skip_conditions<'t, 'a>(mut tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    for condition in [&["IF", "NOT", "EXISTS"][..], &["IF", "EXISTS"], &["IF", "EMPTY"]] {
        if starts_with(tokens, condition) {
            tokens = &tokens[condition.len()..];
        }
    }
    tokens
}

fn name_list(mut tokens: &[Token], separators: &[&str]) -> Vec<ObjectName> {
    let mut names = Vec::new();
    while let Some((name, rest)) = take_name(tokens) {
        names.push(name);
        match rest {
            [separator, rest @ ..] if separator.is_any(separators) => tokens = skip_conditions(rest),
            _ => break,
        }
    }
    names
}
