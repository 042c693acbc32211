//! What the statements that survive in the ON CLUSTER queue say of tables and databases.

use std::sync::Arc;

use ddlq_protocol::replication::{Location, NameChange, RootKind};
use ddlq_protocol::{Kind, Statement};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Hint, Names};
use crate::{QueueError, Replication, Result, Submission, batches};

pub(super) struct Statements {
    pub(super) hints: Vec<Hint>,
    pub(super) names: Names,
}

impl Replication {
    pub(super) async fn read_statements(&self, wanted: RootKind) -> Result<Statements> {
        let mut hints = Vec::new();
        let mut renames = Vec::new();
        for submission in self.naming_submissions().await? {
            let statement = Statement::new(&submission.query);
            if let Some(location) = Location::of(&statement, &self.options.macros) {
                hints.extend(objects(&statement).pop().map(|(kind, object)| Hint { kind, object, location }));
            } else if statement.tokens().first().is_some_and(|verb| verb.is("DROP")) {
                forget_dropped(&mut hints, &statement);
            }
            let mut changes = NameChange::of(&statement);
            changes.retain(|change| wanted == RootKind::Table || matches!(change, NameChange::RenameDatabase(..)));
            if !changes.is_empty() {
                renames.push((submission.name.clone(), changes));
            }
        }
        Ok(Statements { hints, names: self.read_renames(without_needless_drops(renames)).await? })
    }

    /// The entries that create, drop or rename something, oldest first.
    async fn naming_submissions(&self) -> Result<Vec<Arc<Submission>>> {
        if let Some(entries) = &self.entries_already_read {
            return Ok(self.keep_naming_submissions(entries.iter().cloned()));
        }
        let mut names = match self.queue.newest_entry_names(usize::MAX).await {
            Err(QueueError::Store(error)) if !error.is_connection_fault() => {
                self.note_refusal(self.queue.paths().queue(), &error);
                Vec::new()
            }
            other => other?,
        };
        names.reverse();
        let read = |names: Vec<String>| async move {
            let entries = self.queue.submissions(&names).await?;
            Ok(self.keep_naming_submissions(entries.into_iter().map(|entry| entry.submission)))
        };
        stream::iter(batches(names)).map(read).buffered(2).try_concat().await
    }

    fn keep_naming_submissions(&self, submissions: impl Iterator<Item = Arc<Submission>>) -> Vec<Arc<Submission>> {
        let mut naming = Vec::new();
        for submission in submissions {
            let Submission { name, kind, fault, is_hidden, .. } = &*submission;
            if matches!(kind, Some(Kind::Create | Kind::Drop | Kind::Rename)) {
                naming.push(submission);
            } else if let Some(refusal) = fault.clone().filter(|_| *is_hidden) {
                self.note_unreadable(&self.queue.paths().entry(name), refusal);
            }
        }
        naming
    }
}

/// Each statement costs a read of its marks, and a DROP matters only if a table of its name is renamed.
fn without_needless_drops(mut statements: Vec<(String, Vec<NameChange>)>) -> Vec<(String, Vec<NameChange>)> {
    let all_steps = statements.iter().flat_map(|(_, steps)| steps);
    let renames: Vec<_> = all_steps.filter(|step| !matches!(step, NameChange::Drop(_))).cloned().collect();
    let matters = |step: &NameChange| match step {
        NameChange::Drop(dropped) => renames.iter().any(|rename| rename.may_rename(&dropped.name)),
        _ => true,
    };
    statements.retain(|(_, steps)| steps.iter().any(matters));
    statements
}

/// The database or the tables that a statement acts on, last first, as a message would name them.
fn objects(statement: &Statement) -> Vec<(RootKind, String)> {
    match statement.database() {
        Some(name) => vec![(RootKind::Database, format!("database {name}"))],
        None => statement.tables().iter().rev().map(|name| (RootKind::Table, format!("table {name}"))).collect(),
    }
}

/// What was dropped is no longer out of reach. In this ensemble its place is still searched, as a host may have kept it.
fn forget_dropped(hints: &mut Vec<Hint>, drop: &Statement) {
    let dropped = objects(drop);
    let tables_of_database = drop.database().map(|name| format!("table {name}."));
    let is_dropped = |hint: &Hint| {
        dropped.iter().any(|(_, object)| *object == hint.object)
            || tables_of_database.as_ref().is_some_and(|prefix| hint.object.starts_with(prefix))
    };
    hints.retain(|hint| hint.location.ensemble.is_none() || !is_dropped(hint));
}
