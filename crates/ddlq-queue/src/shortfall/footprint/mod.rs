//! What a statement touches, and so whether its order beside another matters. Where its tokens leave that open, it does.

mod commands;
mod objects;

use ddlq_protocol::{Kind, ObjectName, Statement};

pub(super) use commands::name_at_start;
use commands::{Command, Rows, Target, commands_of};
use objects::{objects_of, operation_of, tables_read_by};

/// What a statement does to its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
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

#[derive(Debug)]
pub(super) struct Footprint {
    pub(super) operation: Operation,
    pub(super) objects: Vec<Object>,
    /// The tables that it reads, copies from or moves rows to.
    pub(super) sources: Vec<Object>,
    commands: Vec<Command>,
    /// Whether it empties its table.
    truncates: bool,
    /// Whether it creates a table and fills it from its sources.
    copies_rows: bool,
    pub(super) is_undrop: bool,
    pub(super) is_destructive: bool,
}

impl Footprint {
    pub(super) fn of(statement: &Statement) -> Self {
        let starts_with = |verb| statement.tokens().first().is_some_and(|first| first.is(verb));
        let operation = operation_of(statement);
        let mut objects = objects_of(statement);
        let has_sources =
            matches!(statement.kind(), Some(Kind::Create | Kind::Alter)) && !statement.tables().is_empty();
        let mut sources = objects.split_off(if has_sources { objects.len().min(1) } else { objects.len() });
        sources.extend(tables_read_by(statement).into_iter().filter(|source| !objects.contains(source)));
        let commands = if operation == Operation::Change { commands_of(statement) } else { Vec::new() };
        let is_harmless = match operation {
            Operation::Create | Operation::CreateIfMissing => {
                !statement.fills_what_it_creates() && !refreshes_a_table(statement)
            }
            Operation::Change => commands.iter().all(|command| command.is_harmless),
            _ => false,
        };
        Self {
            operation,
            objects,
            sources,
            commands,
            truncates: starts_with("TRUNCATE"),
            copies_rows: statement.fills_what_it_creates(),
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
        matches!(self.operation, Operation::Create | Operation::CreateIfMissing)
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
        other.objects.iter().any(is_source) || self.operation == Operation::Rename && self.reaches(other)
    }

    /// Whether `other` acts on one of its objects, or on a table in its database.
    fn reaches(&self, other: &Self) -> bool {
        let theirs = || other.objects.iter().chain(&other.sources);
        self.objects.iter().any(|own| theirs().any(|theirs| own.may_be(theirs) || own.holds(theirs)))
    }

    /// Whether nothing is left of what `earlier` did once it has dropped or replaced its objects.
    pub(super) fn removes_all_of(&self, earlier: &Self) -> bool {
        let is_removed = |theirs: &Object| self.objects.iter().any(|own| own == theirs || own.holds(theirs));
        let moves_rows_out = earlier.operation == Operation::Change && !earlier.sources.is_empty();
        matches!(self.operation, Operation::Drop | Operation::Replace)
            && !moves_rows_out
            && !earlier.objects.is_empty()
            && earlier.objects.iter().all(is_removed)
    }

    /// Whether it sets anew, or drops, all that the change `earlier` wrote.
    pub(super) fn overwrites(&self, earlier: &Self) -> bool {
        let is_overwritten = |command: &Command| {
            let is_set_anew =
                |written: &Target| self.commands.iter().any(|own| own.overwrites && own.writes.contains(written));
            match command.rows {
                Rows::Updated | Rows::Removed if self.truncates => true,
                Rows::Untouched => !command.writes.is_empty() && command.writes.iter().all(is_set_anew),
                _ => false,
            }
        };
        earlier.operation == Operation::Change
            && self.objects == earlier.objects
            && earlier.commands.iter().all(is_overwritten)
    }

    /// Whether the two would leave something else behind if they ran in the other order.
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        let changes_names =
            |one: &Self| matches!(one.operation, Operation::Drop | Operation::Replace | Operation::Rename);
        if (changes_names(self) && self.reaches(other)) || (changes_names(other) && other.reaches(self)) {
            return true;
        }
        let copies_what_changes = |copy: &Self, change: &Self| {
            copy.copies_rows && change.operation == Operation::Change && copy.passes_on(change)
        };
        if copies_what_changes(self, other) || copies_what_changes(other, self) {
            return true;
        }
        if self.operation != Operation::Change || other.operation != Operation::Change {
            return self.shares_object_with(other);
        }
        let is_same_table = self.shares_object_with(other);
        let clash = |own: &Command, theirs: &Command| {
            own.depends_on_rows_of(theirs)
                || theirs.depends_on_rows_of(own)
                || (is_same_table && own.clashes_with(theirs))
        };
        (self.reaches(other) || other.reaches(self))
            && self.commands.iter().any(|own| other.commands.iter().any(|theirs| clash(own, theirs)))
    }
}

/// A refreshable view replaces all the rows of the table that it writes to.
fn refreshes_a_table(statement: &Statement) -> bool {
    statement.has_words(&["REFRESH", "EVERY"]) || statement.has_words(&["REFRESH", "AFTER"])
}
