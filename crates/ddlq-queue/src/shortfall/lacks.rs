//! From judged steps to what a replay needs to know of each.

use std::sync::Arc;

use ddlq_protocol::{ObjectName, Statement, appends_column};

use super::footprint::{Object, Operation, name_at_start};
use super::standing::Standing;
use super::steps::{Step, Steps};
use super::{Adaptation, Lack, LackCause, LaterDefinition, Omission, OmissionKind};

impl Steps<'_> {
    pub(super) fn lacks(&self) -> Vec<Lack> {
        (0..self.all.len()).filter_map(|at| self.lack(at)).collect()
    }

    /// `None` if the host has the step at `at`.
    fn lack(&self, at: usize) -> Option<Lack> {
        let step = &self.all[at];
        let (cause, omission) = match &step.standing {
            Standing::Ran | Standing::Acknowledged => return None,
            Standing::Lacks(cause, omission) => (*cause, omission.clone()),
            Standing::Queued => (
                LackCause::Unfinished,
                Some(Omission::new(OmissionKind::StillQueued, "it is still queued for the host")),
            ),
            Standing::RanOnPeer(cause, peer) => {
                (*cause, Some(Omission::new(OmissionKind::RunByShard, format!("{peer} has run it for the shard"))))
            }
        };
        let may_be_run = omission
            .as_ref()
            .is_none_or(|omission| !matches!(omission.kind, OmissionKind::RunByShard | OmissionKind::StillQueued));
        let mut lack = Lack {
            entry: Arc::clone(&step.entry.state),
            host: Arc::clone(&step.own.host),
            is_cleaned: step.entry.cleaning.is_some(),
            cause,
            omission,
            is_destructive: step.footprint.is_destructive,
            adaptation: Adaptation::default(),
            follows: Vec::new(),
            precedes: Vec::new(),
        };
        if may_be_run {
            let clashes = |other: &&Step| other.footprint.clashes_with(&step.footprint);
            let is_queued = |other: &&Step| matches!(other.standing, Standing::Queued);
            lack.follows = self
                .earlier(at)
                .filter(|other| other.is_to_run())
                .filter(clashes)
                .map(|other| other.name().into())
                .collect();
            lack.precedes = self.later(at).filter(is_queued).filter(clashes).map(|other| other.name().into()).collect();
            lack.adaptation = self.adaptation(at);
        }
        Some(lack)
    }

    fn adaptation(&self, at: usize) -> Adaptation {
        let step = &self.all[at];
        let is_made_late = |earlier: &Step| {
            let has_later_definition = earlier.creates_replicated_table() || !earlier.footprint.sources.is_empty();
            (earlier.is_to_run() || earlier.was_replayed)
                && earlier.footprint.operation != Operation::Change
                && has_later_definition
                && earlier.footprint.shares_object_with(&step.footprint)
        };
        let mut later_columns = Vec::new();
        if !appended_columns(&step.statement).is_empty() {
            let has_run = |later: &&Step| matches!(later.standing, Standing::Ran | Standing::RanOnPeer(..));
            for later in
                self.later(at).filter(has_run).filter(|later| later.footprint.shares_object_with(&step.footprint))
            {
                later_columns.extend(appended_columns(&later.statement));
            }
        }
        Adaptation {
            later_definition: self.later_definition(at),
            may_be_there: step.footprint.operation == Operation::Change && self.earlier(at).any(is_made_late),
            later_columns,
            table_name: step.new_name.clone(),
        }
    }

    /// Set if the step at `at` creates a replicated table that its shard has altered since, under any name.
    fn later_definition(&self, at: usize) -> Option<LaterDefinition> {
        let step = &self.all[at];
        let mut table = step.statement.tables().into_iter().next().filter(|_| step.creates_replicated_table())?;
        let mut replica = None;
        for later in self.all[at + 1..].iter().filter(|later| later.entry.state.has_succeeded_anywhere()) {
            if !later.footprint.acts_on(&Object::from(&table)) {
                continue;
            }
            match (later.footprint.operation, &later.standing) {
                (Operation::Rename, _) => table = name_after(&later.statement, table),
                (Operation::Drop | Operation::Replace, _) => break,
                (_, Standing::RanOnPeer(_, peer)) if later.statement.changes_schema() => {
                    replica = Some(Arc::clone(peer))
                }
                _ => {}
            }
        }
        Some(LaterDefinition { replica: replica?, table })
    }
}

/// What `table` is called after a RENAME or an EXCHANGE.
fn name_after(statement: &Statement, mut table: ObjectName) -> ObjectName {
    let is_exchange = statement.tokens().first().is_some_and(|verb| verb.is("EXCHANGE"));
    for [old, new] in statement.tables().as_chunks().0 {
        if Object::from(old) == Object::from(&table) {
            table = new.clone();
        } else if is_exchange && Object::from(new) == Object::from(&table) {
            table = old.clone();
        }
    }
    table
}

/// The columns that an ALTER adds without saying where.
fn appended_columns(statement: &Statement) -> Vec<String> {
    let commands = statement.alter_commands();
    commands.into_iter().filter(|command| appends_column(command)).map(|command| name_at_start(&command[2..])).collect()
}
