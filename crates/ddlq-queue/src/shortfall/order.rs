//! Which of a host's lacks can still be made up for, given all that came after them.

use ddlq_protocol::codes;

use super::footprint::Deed;
use super::standing::Standing;
use super::steps::{Step, Steps};
use super::{Omission, OmissionKind};

impl Steps<'_> {
    /// Leaves out each step that must not be run.
    pub(super) fn judge(&mut self) {
        for at in 0..self.all.len() {
            if self.all[at].is_to_run() {
                self.leave_out_if_dropped_later(at);
            }
            if self.all[at].is_to_run()
                && let Some(omission) =
                    self.by_itself(at).or_else(|| self.by_later_runs(at)).or_else(|| self.by_earlier_steps(at))
            {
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
        let was_never_there =
            own.deed == Deed::Create && drop.deed == Deed::Drop && own.objects == drop.objects && !waits_for_earlier;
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
        if !footprint.creates() && footprint.deed != Deed::Change
            || self.later(at).any(|later| later.footprint.is_undrop)
        {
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

    fn by_itself(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        if step.footprint.deed == Deed::Passing {
            let kind =
                if step.statement.has_words(&["RESTORE"]) { OmissionKind::Dangerous } else { OmissionKind::Pointless };
            return Some(Omission::new(kind, "it was about what went on at its time"));
        }
        if step.creates_replicated_table() && step.statement.fills_what_it_creates() {
            return Some(Omission::new(
                OmissionKind::Dangerous,
                "it would insert rows that its shard may have; create the table empty",
            ));
        }
        // Such a failure means that the host lacks nothing, unless an earlier lack is the reason for it.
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

    fn by_later_runs(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        let own = &step.footprint;
        let pointless = |why| Some(Omission::new(OmissionKind::Pointless, why));
        let mut danger = None;
        let mut is_passed_on = own.deed == Deed::Rename || self.later(at).any(|later| later.footprint.is_undrop);
        for later in self.later(at) {
            let (name, theirs) = (later.name(), &later.footprint);
            is_passed_on |= theirs.passes_on(own);
            let has_run = match later.standing {
                Standing::Ran => true,
                // That change belongs to the table in ZooKeeper, whatever the host has under the name.
                Standing::RanOnPeer(..) => step.statement.runs_once_per_shard(),
                Standing::Acknowledged => !own.creates() || theirs.deed == Deed::Drop,
                Standing::Queued | Standing::Lacks(..) => false,
            };
            if !has_run || !theirs.clashes_with(own) && !theirs.overwrites(own) {
                continue;
            }
            if !is_passed_on && (theirs.removes_all_of(own) || theirs.overwrites(own)) {
                return pointless(format!("the host has since run {name}, which leaves nothing of it"));
            }
            if own.creates()
                && theirs.deed != Deed::Drop
                && theirs.objects.starts_with(&own.objects)
                && !later.statement.has_words(&["TABLE", "IF", "EXISTS"])
                && self.by_earlier_steps(at).is_none()
            {
                return pointless(format!("the host has since run {name}, so it has that object"));
            }
            // The table was made as it first was, and its changes are still to come.
            let is_late_create = own.deed == Deed::Change && theirs.deed == Deed::CreateIfMissing;
            if !is_late_create && !(own.creates() && theirs.deed == Deed::Change) {
                danger = danger.or(Some(format!("the host has since run {name}, and their order matters")));
            }
        }
        self.by_second_submission(at).or(danger.map(|why| Omission::new(OmissionKind::Dangerous, why)))
    }

    /// Someone who sees a failure often submits the statement again.
    fn by_second_submission(&self, at: usize) -> Option<Omission> {
        let step = &self.all[at];
        let gist = step.statement.gist();
        let again =
            self.later(at).find(|later| matches!(later.standing, Standing::Ran) && later.statement.gist() == gist)?;
        if !step.statement.changes_more_when_repeated() && !matches!(step.footprint.deed, Deed::Drop | Deed::Rename) {
            return Some(Omission::new(
                OmissionKind::Pointless,
                format!("the host has since run it as {}", again.name()),
            ));
        }
        let why = format!("the host has since run it as {}, and a second run would change more", again.name());
        step.own.failure().map(|_| Omission::new(OmissionKind::Dangerous, why))
    }

    fn by_earlier_steps(&self, at: usize) -> Option<Omission> {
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
            format!("it must come after {}, which is left out", missing.name()),
        ))
    }
}
