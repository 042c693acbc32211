//! Failures whose entries the cleaner has taken. Only a history has them, and the hosts differ no less for that.

use ddlq_protocol::codes;

use super::MOST_AT_ONCE;
use crate::diagnosis::rules::prelude::*;
use crate::{Lack, LackCause};

/// One for each host.
pub(super) fn find(evidence: &Evidence) -> Vec<Trouble> {
    evidence.surroundings.past.failures.chunk_by(|one, next| one.host == next.host).filter_map(describe).collect()
}

/// `failures` are of one host, and the oldest comes first.
fn describe(failures: &[Lack]) -> Option<Trouble> {
    let first = failures.first()?;
    let LackCause::Failed(code) = first.cause else { return None };
    let seen = format!(
        "By the history, {} failed on this host and took effect elsewhere before being cleaned. The first is {}, with code {code} {}.",
        entries(failures.len()),
        described(&first.entry),
        codes::name(code).unwrap_or("")
    );
    let names = failures.iter().take(MOST_AT_ONCE).map(|lack| lack.entry.name().to_owned()).collect();
    let advice = "This does not block the queue, but the hosts may differ. Remove the cause. This prints all that the host lacks, \
                  and can run it there:";
    let remedy = Remedy::new(Action::Inspect, advice)
        .with_step(Step::Replay { host: first.host.clone() })
        .then(ONCE_DEALT_WITH, Step::Ack { entries: names, host: Some(first.host.clone()) });
    Some(Trouble::new(Severity::Warning, seen, remedy).on_host(&first.host).at_entry(&first.entry, 0))
}
