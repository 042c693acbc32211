//! The commands of a statement that changes an object: what each reads and writes, and which two may swap places.

use std::collections::BTreeSet;

use ddlq_protocol::lexer::{self, Token, TokenKind};
use ddlq_protocol::{Kind, Statement};

/// What a command does to a table's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Rows {
    #[default]
    Untouched,
    Updated,
    Removed,
    /// Attached, detached or replaced.
    Moved,
}

/// What a command writes.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Target {
    Column(String),
    /// Of this column, or for an empty name of the table.
    Comment(String),
    Setting(String),
    /// An index, a projection or the like.
    Named {
        kind: String,
        name: String,
    },
    /// Such as the TTL, by its first word. Empty for the whole definition.
    Clause(String),
    Privileges,
}

/// Two commands of one family may run in either order, though they write the same thing.
#[derive(Debug, PartialEq, Eq)]
enum Family {
    Grant,
    Revoke,
    /// Such as `UPDATE n = n + 1`. It holds only if neither's condition looks at what the other writes.
    Increment {
        condition: BTreeSet<String>,
    },
}

#[derive(Debug, Default)]
pub(super) struct Command {
    pub(super) writes: Vec<Target>,
    /// Every name in it.
    reads: BTreeSet<String>,
    /// Whether what it writes is then the same, whatever was there before.
    pub(super) overwrites: bool,
    pub(super) rows: Rows,
    /// Whether it looks at other rows than the one that it changes.
    has_subquery: bool,
    family: Option<Family>,
    pub(super) is_harmless: bool,
}

impl Command {
    fn writing(target: Target) -> Self {
        Self { writes: vec![target], ..Self::default() }
    }

    fn on_rows(rows: Rows, tokens: &[Token]) -> Self {
        let names_a_table = |pair: &[Token]| pair[0].is("IN") && pair[1].is_name() && !pair[1].is("PARTITION");
        let has_subquery = tokens.iter().any(|token| token.is("SELECT")) || tokens.windows(2).any(names_a_table);
        Self { rows, reads: names_in(tokens), has_subquery, ..Self::default() }
    }

    /// For a command on the same table, or on one that this takes rows from.
    pub(super) fn depends_on_rows_of(&self, other: &Self) -> bool {
        (self.rows == Rows::Moved || self.has_subquery) && other.rows != Rows::Untouched
    }

    /// For a command on the same table.
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        match (&self.family, &other.family) {
            (Some(Family::Increment { condition: own }), Some(Family::Increment { condition: theirs })) => {
                self.writes_one_of(theirs) || other.writes_one_of(own)
            }
            (Some(own), Some(theirs)) if own == theirs => false,
            _ => {
                let shares_target = self.writes.iter().any(|target| other.writes.contains(target));
                shares_target || self.writes_one_of(&other.reads) || other.writes_one_of(&self.reads)
            }
        }
    }

    fn writes_one_of(&self, columns: &BTreeSet<String>) -> bool {
        self.writes.iter().any(|target| matches!(target, Target::Column(name) if columns.contains(name)))
    }
}

pub(super) fn commands_of(statement: &Statement) -> Vec<Command> {
    let tokens = statement.tokens();
    let after = |word| tokens.splitn(2, |token| token.is(word)).nth(1).unwrap_or_default();
    let of_rows = |rows| Command::on_rows(rows, after("WHERE"));
    let command = match statement.kind() {
        Some(Kind::Alter) if !statement.alter_commands().is_empty() => return alter_commands_of(statement),
        Some(Kind::Grant) => Command { family: Some(Family::Grant), ..Command::writing(Target::Privileges) },
        Some(Kind::Revoke) => Command { family: Some(Family::Revoke), ..Command::writing(Target::Privileges) },
        Some(Kind::Update) => update(after("SET")),
        Some(Kind::Optimize) if !statement.has_words(&["DEDUPLICATE"]) => Command::default(),
        _ if statement.object_type().as_deref() == Some("INDEX") => {
            let name = name_at_start(after("INDEX"));
            Command {
                is_harmless: statement.kind() == Some(Kind::Create),
                ..Command::writing(Target::Named { kind: "INDEX".into(), name })
            }
        }
        Some(Kind::Delete | Kind::Drop | Kind::Optimize) => of_rows(Rows::Removed),
        _ if statement.has_words(&["MODIFY", "COMMENT"]) => comment(""),
        _ => Command::writing(Target::Clause(String::new())),
    };
    vec![command]
}

fn alter_commands_of(statement: &Statement) -> Vec<Command> {
    let tokens = statement.tokens();
    let starts: Vec<_> = statement.alter_commands().iter().map(|command| command[0].start).collect();
    let mut commands = Vec::new();
    // A command with a list in it goes on to the start of the next.
    for (at, start) in starts.iter().enumerate() {
        let end = starts.get(at + 1).copied().unwrap_or(usize::MAX);
        let first = tokens.partition_point(|token| token.start < *start);
        commands.push(alter_command(&tokens[first..tokens.partition_point(|token| token.start < end)]));
    }
    commands
}

fn alter_command(tokens: &[Token]) -> Command {
    let verb = tokens[0].text.to_ascii_uppercase();
    let what = tokens.get(1).map_or(String::new(), |token| token.text.to_ascii_uppercase());
    let rest = tokens.get(2..).unwrap_or_default();
    let name = name_at_start(rest);
    let mut command = match (verb.as_str(), what.as_str()) {
        ("UPDATE", _) => return update(&tokens[1..]),
        ("COMMENT", _) => return comment(&name),
        ("MODIFY", "COMMENT") => return comment(""),
        ("MODIFY", "COLUMN") if is_only_comment(rest) => return comment(&name),
        ("MODIFY" | "RESET", "SETTING") => {
            let writes = lexer::split_commas(rest).map(|setting| Target::Setting(name_at_start(setting))).collect();
            return Command { writes, overwrites: true, ..Command::default() };
        }
        ("DELETE", _) | ("DROP", "PARTITION" | "PART") => Command::on_rows(Rows::Removed, tokens),
        ("FREEZE" | "UNFREEZE" | "MATERIALIZE" | "APPLY", _) => Command::default(),
        (_, "PARTITION" | "PART" | "DETACHED") => Command { rows: Rows::Moved, ..Command::default() },
        ("RENAME", "COLUMN") => {
            Command { writes: names_in(rest).into_iter().map(Target::Column).collect(), ..Command::default() }
        }
        ("CLEAR", "COLUMN") => Command { rows: Rows::Updated, ..Command::writing(Target::Column(name)) },
        (_, "COLUMN") => Command::writing(Target::Column(name)),
        (_, "INDEX" | "PROJECTION" | "CONSTRAINT" | "STATISTICS") => {
            Command::writing(Target::Named { kind: what, name })
        }
        _ => Command { overwrites: true, ..Command::writing(Target::Clause(what)) },
    };
    command.overwrites |= verb == "DROP";
    command.is_harmless = verb == "ADD";
    command.reads = names_in(&tokens[1..]);
    // Only its place depends on that column.
    if let Some(at) = tokens.iter().position(|token| token.is("AFTER")) {
        command.reads = names_in(&tokens[1..at]);
    }
    command
}

fn comment(column: &str) -> Command {
    let reads = [column.to_owned()].into();
    Command { reads, overwrites: true, is_harmless: true, ..Command::writing(Target::Comment(column.into())) }
}

fn is_only_comment(tokens: &[Token]) -> bool {
    let words: Vec<_> = without_condition(tokens).iter().filter(|token| token.kind != TokenKind::Symbol).collect();
    matches!(words[..], [_name, comment, text] if comment.is("COMMENT") && text.kind == TokenKind::String)
}

/// From `a = …, b = … WHERE …`.
fn update(tokens: &[Token]) -> Command {
    let end = tokens.iter().position(|token| token.is("WHERE")).unwrap_or(tokens.len());
    let assignments: Vec<_> = lexer::split_commas(&tokens[..end]).collect();
    let writes = assignments.iter().map(|assignment| Target::Column(name_at_start(assignment))).collect();
    let is_increment = |assignment: &&[Token]| {
        let plain: Vec<_> = assignment.iter().filter(|token| token.nesting() == 0).collect();
        matches!(plain[..], [column, _, same, sign, number] if column.value() == same.value() && sign.is_any(&["+", "-"]) && number.kind == TokenKind::Number)
    };
    let only_adds = assignments.len() == 1 && assignments.iter().all(is_increment);
    let family = only_adds.then(|| Family::Increment { condition: names_in(&tokens[end..]) });
    Command { writes, family, ..Command::on_rows(Rows::Updated, tokens) }
}

fn without_condition<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match tokens {
        [first, ..] if first.is("IF") => tokens.splitn(2, |token| token.is("EXISTS")).nth(1).unwrap_or_default(),
        _ => tokens,
    }
}

/// The name after any `IF [NOT] EXISTS`.
pub(in crate::shortfall) fn name_at_start(tokens: &[Token]) -> String {
    without_condition(tokens).first().map(Token::value).unwrap_or_default()
}

fn names_in(tokens: &[Token]) -> BTreeSet<String> {
    const KEYWORDS: &[&str] = &["IF", "EXISTS", "TO"];
    tokens.iter().filter(|token| token.is_name() && !token.is_any(KEYWORDS)).map(Token::value).collect()
}
