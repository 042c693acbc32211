//! The entries for one host, from the first that it lacks, and which of them have to do with each other.

use std::collections::{BTreeSet, HashMap};

use ddlq_protocol::Statement;

use super::footprint::{Footprint, Operation};
use super::standing::Standing;
use super::timeline::{Timeline, TimelineEntry};
use super::{Omission, OmissionKind};
use crate::on_cluster::records::{Records, Replayed};
use crate::{Host, HostProgress};

/// One entry for the host.
pub(super) struct Step<'a> {
    pub(super) entry: &'a TimelineEntry,
    pub(super) own: &'a HostProgress,
    pub(super) statement: Statement<'a>,
    pub(super) footprint: Footprint,
    pub(super) standing: Standing,
    pub(super) was_replayed: bool,
    /// Set on a DROP that is left out together with the CREATE of its object.
    pub(super) is_never_needed: bool,
    /// The name that its table has on the host now, if that is another.
    pub(super) new_name: Option<String>,
}

impl Step<'_> {
    pub(super) fn name(&self) -> &str {
        self.entry.state.name()
    }

    pub(super) fn is_to_run(&self) -> bool {
        matches!(self.standing, Standing::Lacks(_, None))
    }

    pub(super) fn leave_out(&mut self, kind: OmissionKind, why: String) {
        if let Standing::Lacks(_, omission @ None) = &mut self.standing {
            *omission = Some(Omission::new(kind, why));
        }
    }

    pub(super) fn creates_replicated_table(&self) -> bool {
        let engine = self.statement.engine().and_then(|tokens| tokens.first());
        let is_replicated =
            engine.is_some_and(|name| name.text.starts_with("Replicated") && name.text.ends_with("MergeTree"));
        is_replicated && self.statement.object_type().as_deref() == Some("TABLE")
    }
}

pub(super) struct Steps<'a> {
    pub(super) all: Vec<Step<'a>>,
    /// Indexes into `all`, by the names of objects. A history is long, and most of it is about other tables.
    by_key: HashMap<String, Vec<usize>>,
    about_databases: Vec<usize>,
}

impl<'a> Steps<'a> {
    /// `standings` has one item for each entry of `timeline`.
    pub(super) fn new(
        timeline: &'a Timeline,
        host: &Host,
        standings: Vec<Option<Standing>>,
        records: &Records,
    ) -> Self {
        let mut all = Vec::new();
        for (entry, standing) in timeline.entries.iter().zip(standings) {
            let (Some(standing), Some(own)) = (standing, entry.progress_of(host)) else { continue };
            let was_replayed =
                matches!(records.replay_of(&entry.state.submission, &own.host), Some(Replayed::Done { .. }));
            // What came before the first lack has no bearing on any.
            if !all.is_empty() || was_replayed || !matches!(standing, Standing::Ran | Standing::Acknowledged) {
                let statement = entry.state.submission.statement();
                let footprint = Footprint::of(&statement);
                all.push(Step {
                    entry,
                    own,
                    footprint,
                    statement,
                    standing,
                    was_replayed,
                    is_never_needed: false,
                    new_name: None,
                });
                follow_rename(&mut all);
            }
        }
        let mut steps = Self { all: Vec::new(), by_key: HashMap::new(), about_databases: Vec::new() };
        for step in all {
            steps.push(step);
        }
        steps
    }

    fn push(&mut self, step: Step<'a>) {
        for key in step.footprint.keys() {
            self.by_key.entry(key.into()).or_default().push(self.all.len());
        }
        if step.footprint.is_about_database() {
            self.about_databases.push(self.all.len());
        }
        self.all.push(step);
    }

    /// The indexes of the steps that may have to do with the one at `at`, in order.
    pub(super) fn related(&self, at: usize) -> BTreeSet<usize> {
        let footprint = &self.all[at].footprint;
        if footprint.is_about_database() {
            return (0..self.all.len()).collect();
        }
        footprint.keys().flat_map(|key| &self.by_key[key]).chain(&self.about_databases).copied().collect()
    }

    pub(super) fn earlier(&self, at: usize) -> impl Iterator<Item = &Step<'a>> {
        self.related(at).into_iter().filter(move |other| *other < at).map(|other| &self.all[other])
    }

    pub(super) fn later(&self, at: usize) -> impl Iterator<Item = &Step<'a>> {
        self.related(at).into_iter().filter(move |other| *other > at).map(|other| &self.all[other])
    }
}

/// If the last of `steps` has renamed one table on the host, the earlier changes of that table now belong to its new name.
fn follow_rename(steps: &mut [Step]) {
    let Some((rename, earlier)) = steps.split_last_mut() else { return };
    let is_plain_rename = rename.statement.tokens().first().is_some_and(|verb| verb.is("RENAME"));
    let (true, Standing::Ran, [old, new]) = (is_plain_rename, &rename.standing, &rename.footprint.objects[..]) else {
        return;
    };
    let Some(new_name) = rename.statement.tables().into_iter().nth(1) else { return };
    let new_name = &rename.entry.state.submission.query[new_name.span];
    if earlier.iter().any(|step| step.footprint.acts_on(new)) {
        return;
    }
    // Only since this step has the old name meant the table that was renamed.
    let origin =
        earlier.iter().rposition(|step| step.footprint.operation != Operation::Change && step.footprint.acts_on(old));
    if origin.is_some_and(|at| !matches!(earlier[at].standing, Standing::Ran)) {
        return;
    }
    for step in &mut earlier[origin.map_or(0, |at| at + 1)..] {
        if step.footprint.objects == std::slice::from_ref(old) {
            step.footprint.objects = vec![new.clone()];
            step.new_name = Some(new_name.into());
        }
    }
    // Those changes follow the table, so the RENAME no longer stands between them and its new name.
    rename.footprint.objects.truncate(1);
}
