//! What a statement touches, and so whether its order beside another matters. Where its tokens leave that open, it does.

use std::collections::BTreeSet;

use ddlq_protocol::lexer::{self, Token, TokenKind};
use ddlq_protocol::{Kind, ObjectName, Statement};

/// What a statement does to its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deed {
    Create,
    CreateIfMissing,
    Replace,
    Drop,
    /// RENAME, EXCHANGE, ATTACH, DETACH or UNDROP, after which a name means something else.
    Rename,
    Change,
    /// It acts on what goes on at its time, as KILL, SYSTEM and BACKUP do.
    Passing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Object {
    Database(String),
    /// Also a view or a dictionary.
    Table {
        database: Option<String>,
        name: String,
    },
    /// A user, a role, a function or the like.
    Other(String),
}

impl Object {
    /// A table with no database may be in any.
    fn may_be(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Table { database, name }, Self::Table { database: other_database, name: other_name }) => {
                name == other_name && (database == other_database || database.is_none() || other_database.is_none())
            }
            _ => self == other,
        }
    }

    fn holds(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Database(own), Self::Table { database: Some(database), .. }) if own == database)
    }
}

impl From<&ObjectName> for Object {
    fn from(name: &ObjectName) -> Self {
        Self::Table { database: name.database.clone(), name: name.name.clone() }
    }
}

/// What a command does to a table's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Rows {
    #[default]
    Untouched,
    Updated,
    Removed,
    /// Attached, detached or replaced.
    Moved,
}

/// One command of a [`Deed::Change`].
#[derive(Debug, Default)]
struct Command {
    /// A column by its name. Anything else has a word and a colon first, as in `setting:index_granularity`.
    writes: Vec<String>,
    /// Every name in it.
    reads: BTreeSet<String>,
    /// Whether what it writes is then the same, whatever was there before.
    overwrites: bool,
    rows: Rows,
    /// Two commands of one such family may run in either order.
    family: Option<&'static str>,
    is_harmless: bool,
}

#[derive(Debug)]
pub(super) struct Footprint {
    pub(super) deed: Deed,
    pub(super) objects: Vec<Object>,
    /// The tables that it reads, copies from or moves rows to.
    pub(super) sources: Vec<Object>,
    commands: Vec<Command>,
    /// Whether it empties its table.
    truncates: bool,
    pub(super) is_undrop: bool,
    pub(super) is_destructive: bool,
}

impl Footprint {
    pub(super) fn of(statement: &Statement) -> Self {
        let starts_with = |verb| statement.tokens().first().is_some_and(|first| first.is(verb));
        let deed = deed_of(statement);
        let mut objects = objects_of(statement);
        let has_sources =
            matches!(statement.kind(), Some(Kind::Create | Kind::Alter)) && !statement.tables().is_empty();
        let mut sources = objects.split_off(if has_sources { objects.len().min(1) } else { objects.len() });
        if statement.kind() == Some(Kind::Create) {
            sources.extend(tables_read_by(statement));
        }
        let commands = if deed == Deed::Change { commands_of(statement) } else { Vec::new() };
        let is_harmless = match deed {
            Deed::Create | Deed::CreateIfMissing => !statement.fills_what_it_creates(),
            Deed::Change => commands.iter().all(|command| command.is_harmless),
            _ => false,
        };
        Self {
            deed,
            objects,
            sources,
            commands,
            truncates: starts_with("TRUNCATE"),
            is_undrop: starts_with("UNDROP"),
            is_destructive: !is_harmless,
        }
    }

    /// The names by which to find the statements that it may have to do with.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.objects.iter().chain(&self.sources).map(|object| match object {
            Object::Database(name) | Object::Table { name, .. } | Object::Other(name) => name.as_str(),
        })
    }

    pub(super) fn is_about_database(&self) -> bool {
        matches!(self.objects[..], [Object::Database(_), ..])
    }

    pub(super) fn creates(&self) -> bool {
        matches!(self.deed, Deed::Create | Deed::CreateIfMissing)
    }

    pub(super) fn shares_object_with(&self, other: &Self) -> bool {
        self.objects.iter().any(|own| other.objects.iter().any(|theirs| own.may_be(theirs)))
    }

    /// Whether it acts on `table`, or on its database other than to create that.
    pub(super) fn acts_on(&self, table: &Object) -> bool {
        self.objects.iter().any(|own| own.may_be(table) || own.holds(table) && !self.creates())
    }

    /// Whether it takes rows or a definition from an object of `other`, or gives that another name.
    pub(super) fn passes_on(&self, other: &Self) -> bool {
        let is_source = |theirs: &Object| self.sources.iter().any(|source| source.may_be(theirs));
        other.objects.iter().any(is_source) || self.deed == Deed::Rename && self.reaches(other)
    }

    /// Whether `other` acts on one of its objects, or on a table in its database.
    fn reaches(&self, other: &Self) -> bool {
        let theirs = || other.objects.iter().chain(&other.sources);
        self.objects.iter().any(|own| theirs().any(|theirs| own.may_be(theirs) || own.holds(theirs)))
    }

    /// Whether nothing is left of what `earlier` did once it has dropped or replaced its objects.
    pub(super) fn removes_all_of(&self, earlier: &Self) -> bool {
        let is_removed = |theirs: &Object| self.objects.iter().any(|own| own == theirs || own.holds(theirs));
        let moves_rows_out = earlier.deed == Deed::Change && !earlier.sources.is_empty();
        matches!(self.deed, Deed::Drop | Deed::Replace)
            && !moves_rows_out
            && !earlier.objects.is_empty()
            && earlier.objects.iter().all(is_removed)
    }

    /// Whether it sets anew, or drops, all that the change `earlier` wrote.
    pub(super) fn overwrites(&self, earlier: &Self) -> bool {
        let is_overwritten = |command: &Command| {
            let is_set_anew =
                |written: &String| self.commands.iter().any(|own| own.overwrites && own.writes.contains(written));
            match command.rows {
                Rows::Updated | Rows::Removed if self.truncates => true,
                Rows::Untouched => !command.writes.is_empty() && command.writes.iter().all(is_set_anew),
                _ => false,
            }
        };
        earlier.deed == Deed::Change && self.objects == earlier.objects && earlier.commands.iter().all(is_overwritten)
    }

    /// Whether the two would leave something else behind if they ran in the other order.
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        let changes_names = |one: &Self| matches!(one.deed, Deed::Drop | Deed::Replace | Deed::Rename);
        if changes_names(self) && self.reaches(other) || changes_names(other) && other.reaches(self) {
            return true;
        }
        if self.deed != Deed::Change || other.deed != Deed::Change {
            return self.shares_object_with(other);
        }
        let is_same_table = self.shares_object_with(other);
        let clash = |own: &Command, theirs: &Command| {
            own.moves_rows_under(theirs) || theirs.moves_rows_under(own) || is_same_table && own.clashes_with(theirs)
        };
        (self.reaches(other) || other.reaches(self))
            && self.commands.iter().any(|own| other.commands.iter().any(|theirs| clash(own, theirs)))
    }
}

impl Command {
    fn moves_rows_under(&self, other: &Self) -> bool {
        self.rows == Rows::Moved && other.rows != Rows::Untouched
    }

    fn clashes_with(&self, other: &Self) -> bool {
        let is_used_by = |one: &Self, other: &Self| {
            one.writes.iter().any(|name| other.writes.contains(name) || other.reads.contains(name))
        };
        (self.family.is_none() || self.family != other.family) && (is_used_by(self, other) || is_used_by(other, self))
    }

    fn writing(what: impl Into<String>) -> Self {
        Self { writes: vec![what.into()], ..Self::default() }
    }
}

fn deed_of(statement: &Statement) -> Deed {
    let (Some(kind), Some(verb)) = (statement.kind(), statement.tokens().first()) else { return Deed::Passing };
    match kind {
        Kind::KillQuery | Kind::System | Kind::Backup | Kind::Restore => Deed::Passing,
        Kind::Rename | Kind::Undrop => Deed::Rename,
        _ if verb.is_any(&["ATTACH", "DETACH"]) => Deed::Rename,
        Kind::Create if verb.is("REPLACE") || statement.has_words(&["OR", "REPLACE"]) => Deed::Replace,
        _ if statement.object_type().as_deref() == Some("INDEX") => Deed::Change,
        Kind::Create if statement.has_words(&["IF", "NOT", "EXISTS"]) => Deed::CreateIfMissing,
        Kind::Create => Deed::Create,
        Kind::Drop if verb.is("DROP") => Deed::Drop,
        Kind::Alter if statement.tables().is_empty() && statement.has_words(&["RENAME", "TO"]) => Deed::Rename,
        _ => Deed::Change,
    }
}

fn objects_of(statement: &Statement) -> Vec<Object> {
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

/// What follows each FROM and JOIN.
fn tables_read_by(statement: &Statement) -> Vec<Object> {
    let mut tables = Vec::new();
    for after_keyword in statement.tokens().split(|token| token.is_any(&["FROM", "JOIN"])).skip(1) {
        match after_keyword {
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

fn commands_of(statement: &Statement) -> Vec<Command> {
    let tokens = statement.tokens();
    let after = |word| tokens.splitn(2, |token| token.is(word)).nth(1).unwrap_or_default();
    let of_rows = |rows| Command { rows, reads: names_in(after("WHERE")), ..Command::default() };
    let command = match statement.kind() {
        Some(Kind::Alter) if !statement.alter_commands().is_empty() => return alter_commands_of(statement),
        Some(Kind::Grant) => Command { family: Some("grant"), ..Command::writing("privileges:") },
        Some(Kind::Revoke) => Command { family: Some("revoke"), ..Command::writing("privileges:") },
        Some(Kind::Update) => update(after("SET")),
        Some(Kind::Optimize) if !statement.has_words(&["DEDUPLICATE"]) => Command::default(),
        _ if statement.object_type().as_deref() == Some("INDEX") => {
            let name = name_at_start(after("INDEX"));
            Command { is_harmless: statement.kind() == Some(Kind::Create), ..Command::writing(format!("index:{name}")) }
        }
        Some(Kind::Delete | Kind::Drop | Kind::Optimize) => of_rows(Rows::Removed),
        _ if statement.has_words(&["MODIFY", "COMMENT"]) => comment(""),
        _ => Command::writing("definition:"),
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
            let writes =
                lexer::split_commas(rest).map(|setting| format!("setting:{}", name_at_start(setting))).collect();
            return Command { writes, overwrites: true, ..Command::default() };
        }
        ("DELETE", _) | ("DROP", "PARTITION" | "PART") => Command { rows: Rows::Removed, ..Command::default() },
        ("FREEZE" | "UNFREEZE" | "MATERIALIZE" | "APPLY", _) => Command::default(),
        (_, "PARTITION" | "PART" | "DETACHED") => Command { rows: Rows::Moved, ..Command::default() },
        ("RENAME", "COLUMN") => Command { writes: names_in(rest).into_iter().collect(), ..Command::default() },
        ("CLEAR", "COLUMN") => Command { rows: Rows::Updated, ..Command::writing(name) },
        (_, "COLUMN") => Command::writing(name),
        (_, "INDEX" | "PROJECTION" | "CONSTRAINT" | "STATISTICS") => {
            Command::writing(format!("{}:{name}", what.to_lowercase()))
        }
        _ => Command { overwrites: true, ..Command::writing(format!("{}:", what.to_lowercase())) },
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
    Command { reads, overwrites: true, is_harmless: true, ..Command::writing(format!("comment:{column}")) }
}

fn is_only_comment(tokens: &[Token]) -> bool {
    let words: Vec<_> = without_condition(tokens).iter().filter(|token| token.kind != TokenKind::Symbol).collect();
    matches!(words[..], [_name, comment, text] if comment.is("COMMENT") && text.kind == TokenKind::String)
}

/// From `a = …, b = … WHERE …`.
fn update(tokens: &[Token]) -> Command {
    let end = tokens.iter().position(|token| token.is("WHERE")).unwrap_or(tokens.len());
    let assignments: Vec<_> = lexer::split_commas(&tokens[..end]).collect();
    let writes: Vec<_> = assignments.iter().map(|assignment| name_at_start(assignment)).collect();
    let is_increment = |assignment: &&[Token]| {
        let plain: Vec<_> = assignment.iter().filter(|token| token.nesting() == 0).collect();
        matches!(plain[..], [column, _, same, sign, number] if column.value() == same.value() && sign.is_any(&["+", "-"]) && number.kind == TokenKind::Number)
    };
    // Increments of one column add up the same in any order, unless a condition looks at a column.
    let condition = names_in(&tokens[end..]);
    let only_adds = assignments.len() == 1
        && assignments.iter().all(is_increment)
        && writes.iter().all(|column| !condition.contains(column));
    let family = only_adds.then_some("increment");
    Command { writes, reads: names_in(tokens), rows: Rows::Updated, family, ..Command::default() }
}

fn without_condition<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    match tokens {
        [first, ..] if first.is("IF") => tokens.splitn(2, |token| token.is("EXISTS")).nth(1).unwrap_or_default(),
        _ => tokens,
    }
}

/// The name after any `IF [NOT] EXISTS`.
pub(super) fn name_at_start(tokens: &[Token]) -> String {
    without_condition(tokens).first().map(Token::value).unwrap_or_default()
}

fn names_in(tokens: &[Token]) -> BTreeSet<String> {
    const KEYWORDS: &[&str] = &["IF", "EXISTS", "TO"];
    tokens.iter().filter(|token| token.is_name() && !token.is_any(KEYWORDS)).map(Token::value).collect()
}
