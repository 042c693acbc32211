//! Which of a host's lacks can still be made up for, given all that came after them.

use ddlq_protocol::codes;
use ddlq_store::{GapCause, RecordingGap};

use super::footprint::Operation;
use super::standing::Standing;
use super::steps::{Step, Steps};
use super::{Omission, OmissionKind};

impl Steps<'_> {
    /// Leaves out each step that must not be run. `gaps` may hide entries for the host.
    pub(super) fn judge(&mut self, gaps: &[&RecordingGap]) {
        for at in 0..self.all.len() {
            if self.all[at].is_to_run() {
                self.leave_out_if_dropped_later(at);
            }
            if !self.all[at].is_to_run() {
                continue;
            }
            let omission = self
                .omission_by_statement(at)
                .or_else(|| self.omission_by_failure(at))
                .or_else(|| self.omission_by_later_runs(at))
                .or_else(|| self.omission_by_earlier_steps(at))
                .or_else(|| omission_by_gaps(&self.all[at], gaps));
            if let Some(omission) = omission {
                self.all[at].leave_out(omission.kind, omission.why);
            }
        }
    }

    /// There is no use in making or changing what the same replay would drop.
    fn leave_out_if_dropped_later(&mut self, at: usize) {
        let Some(drop_at) = self.drop_yet_to_run(at) else { return };
        let (own, drop) = (&self.all[at].footprint, &self.all[drop_at].footprint);
        let waits_for_earlier =
            self.earlier(at).any(|earlier| earlier.is_to_run() && earlier.footprint.clashes_with(own));
        let was_never_there = own.operation == Operation::Create
            && drop.operation == Operation::Drop
            && own.objects == drop.objects
            && !waits_for_earlier;
        let goes_with_database = drop.is_about_database() && !own.is_about_database();
        // Any other CREATE stays, since its DROP might fail without it.
        if own.creates() && !was_never_there && !goes_with_database {
            return;
        }
        let (name, drop_name) = (self.all[at].name().to_owned(), self.all[drop_at].name().to_owned());
        self.all[at].leave_out(OmissionKind::Pointless, format!("{drop_name} drops or replaces its object"));
        if was_never_there {
            self.all[drop_at].is_never_needed = true;
            self.all[drop_at]
                .leave_out(OmissionKind::Pointless, format!("the host never ran {name}, which made its object"));
        }
    }

    /// The index of a later lack that would remove all that the step at `at` makes, before anything has used that.
    fn drop_yet_to_run(&self, at: usize) -> Option<usize> {
        let footprint = &self.all[at].footprint;
        let makes_something = footprint.creates() || footprint.operation == Operation::Change;
        if !makes_something || self.later(at).any(|later| later.footprint.is_undrop) {
            return None;
        }
        for other in self.related(at).into_iter().filter(|other| *other > at) {
            let later = &self.all[other];
            if later.footprint.passes_on(footprint) {
                return None;
            }
            if later.footprint.removes_all_of(footprint) {
                return (later.is_to_run() || later.is_never_needed).then_some(other);
            }
        }
        None
    }

    fn omission_by_statement(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        if step.footprint.operation == Operation::Passing {
            return Some(if step.statement.has_words(&["RESTORE"]) {
                Omission::new(OmissionKind::Dangerous, "a restore on one host, and later, would not be the same")
            } else {
                Omission::new(OmissionKind::Pointless, "it acted on what was running then, and changed no definition")
            });
        }
        if step.creates_replicated_table() && step.statement.fills_what_it_creates() {
            return Some(Omission::new(
                OmissionKind::Dangerous,
                "it would insert rows that its shard may have; create the table empty",
            ));
        }
        None
    }

    /// Some failures mean that the host lacks nothing, unless an earlier lack is the reason for them.
    fn omission_by_failure(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        let outcome = &step.own.failure()?.outcome;
        let has_reason = self.earlier(at).any(|earlier| {
            (earlier.is_to_run() || earlier.was_replayed) && earlier.footprint.clashes_with(&step.footprint)
        });
        if has_reason {
            None
        } else if outcome.found_nothing_to_drop(&step.statement) {
            Some(Omission::new(OmissionKind::Pointless, "what it was to drop is not there"))
        } else if outcome.is_about_what_exists() && outcome.code != codes::REPLICA_ALREADY_EXISTS {
            Some(Omission::new(OmissionKind::InDoubt, "what it was to make is already there, and may differ"))
        } else {
            None
        }
    }

    fn omission_by_later_runs(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        let pointless = |why| Some(Omission::new(OmissionKind::Pointless, why));
        if let Some(later) = self.later_run_that_undoes(at) {
            return pointless(format!("the host has since run {}, which leaves nothing of it", later.name()));
        }
        let later_runs: Vec<_> = self.later(at).filter(|later| has_overtaken(later, step)).collect();
        if let Some(later) = later_runs.iter().find(|later| proves_that_object_exists(later, step))
            && self.omission_by_earlier_steps(at).is_none()
        {
            return pointless(format!("the host has since run {}, so it has that object", later.name()));
        }
        self.omission_by_second_submission(at).or_else(|| {
            let later = later_runs.iter().find(|later| order_matters(step, later))?;
            let why = format!("the host has since run {}, and their order matters", later.name());
            Some(Omission::new(OmissionKind::Dangerous, why))
        })
    }

    /// Such as a `DROP TABLE t` after a lost `ALTER TABLE t`, unless the table was renamed or copied from between the two.
    fn later_run_that_undoes(&self, at: usize) -> Option<&Step<'_>> {
        let step = &self.all[at];
        let own = &step.footprint;
        if own.operation == Operation::Rename || self.later(at).any(|later| later.footprint.is_undrop) {
            return None;
        }
        self.later(at).take_while(|later| !later.footprint.passes_on(own)).find(|later| {
            has_overtaken(later, step) && (later.footprint.removes_all_of(own) || later.footprint.overwrites(own))
        })
    }

    /// Someone who sees a failure often submits the statement again.
    fn omission_by_second_submission(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        let gist = step.statement.gist();
        let again =
            self.later(at).find(|later| matches!(later.standing, Standing::Ran) && later.statement.gist() == gist)?;
        if !step.statement.changes_more_when_repeated()
            && !matches!(step.footprint.operation, Operation::Drop | Operation::Rename)
        {
            return Some(Omission::new(
                OmissionKind::Pointless,
                format!("the host has since run it as {}", again.name()),
            ));
        }
        let why = format!("the host has since run it as {}, and a second run would change more", again.name());
        step.own.failure().map(|_| Omission::new(OmissionKind::Dangerous, why))
    }

    fn omission_by_earlier_steps(&self, at: usize) -> Option<Omission> {
        let footprint = &self.all[at].footprint;
        let is_missing = |earlier: &&Step| match &earlier.standing {
            Standing::Lacks(_, Some(omission)) => {
                omission.kind != OmissionKind::Pointless && earlier.footprint.clashes_with(footprint)
            }
            _ => false,
        };
        let missing = self.earlier(at).find(is_missing)?;
        Some(Omission::new(
            OmissionKind::Dangerous,
            format!("it must come after {}, which is not safe to run as it stands", missing.name()),
        ))
    }
}

/// Whether `later` has taken effect on the host, and has to do with `step`, which has not.
fn has_overtaken(later: &Step, step: &Step) -> bool {
    let has_run = match later.standing {
        Standing::Ran => true,
        // That change belongs to the table in ZooKeeper, whatever the host has under the name.
        Standing::RanOnPeer(..) => step.statement.runs_once_per_shard(),
        Standing::Acknowledged => !step.footprint.creates() || later.footprint.operation == Operation::Drop,
        Standing::Queued | Standing::Lacks(..) => false,
    };
    has_run && (later.footprint.clashes_with(&step.footprint) || later.footprint.overwrites(&step.footprint))
}

/// As an `ALTER TABLE t` that has succeeded does for a lost `CREATE TABLE t`.
fn proves_that_object_exists(later: &Step, step: &Step) -> bool {
    // The longest start is such as `ALTER ROW POLICY IF EXISTS`.
    let start = &later.statement.tokens()[..later.statement.tokens().len().min(5)];
    let succeeds_without_it = start.windows(2).any(|words| words[0].is("IF") && words[1].is("EXISTS"));
    step.footprint.creates()
        && later.footprint.operation != Operation::Drop
        && later.footprint.objects.starts_with(&step.footprint.objects)
        && !succeeds_without_it
}

fn order_matters(step: &Step, later: &Step) -> bool {
    if !step.footprint.shares_object_with(&later.footprint) {
        return true;
    }
    // The table was made as it first was, and its changes are still to come.
    let is_late_create =
        step.footprint.operation == Operation::Change && later.footprint.operation == Operation::CreateIfMissing;
    let found_nothing_to_change = step.footprint.creates() && later.footprint.operation == Operation::Change;
    !is_late_create && !found_nothing_to_change
}

/// An entry that no one has seen may have put a name back in use, or refilled a table.
fn omission_by_gaps(step: &Step, gaps: &[&RecordingGap]) -> Option<Omission> {
    let comes_later = |gap: &&RecordingGap| match &gap.cause {
        GapCause::Unseen { first, .. } => step.name() < first.as_str(),
        GapCause::Damaged(_) => step.entry.state.submission.created_at() <= gap.until,
        _ => false,
    };
    let is_dangerous = step.footprint.is_destructive && gaps.iter().any(comes_later);
    is_dangerous.then(|| Omission::new(OmissionKind::Dangerous, "entries that came after it were not recorded"))
}
