//! What to do about a failure. A second run is advised only where the znodes prove that the first had no effect.

use ddlq_protocol::codes;
use ddlq_protocol::escape::quote_string;

use super::{MOST_AT_ONCE, out_of_tries};
use crate::HostProgress;
use crate::diagnosis::evidence::{Failure, FailureCause};
use crate::diagnosis::rules::prelude::*;

pub(super) const QUEUED_AGAIN: &str =
    "It has been submitted again, and that entry has yet to finish. Do not submit it once more.";

/// `failures` have one cause and one code, and the newest comes first.
pub(super) fn remedy(evidence: &Evidence, failures: &[&Failure]) -> Remedy {
    let newest = failures[0];
    let (action, advice) = match newest.cause {
        FailureCause::OutOfTries => return out_of_tries::remedy(evidence, newest),
        FailureCause::Rejected => rejected(failures),
        FailureCause::Skipped => (
            Action::Nothing,
            "A skipped statement is never run there. If that host is used again, it lacks the change.".into(),
        ),
        FailureCause::SkippedAndBack => (
            Action::Inspect,
            "That host is online again, and never runs them. Apply there what it still lacks, in order and without ON CLUSTER.".into(),
        ),
        FailureCause::TriedTwice => {
            let advice = "Do not run it again. The earlier attempt may have been applied too, and then the change was made twice. \
                          Check the data, and system.mutations for two with the same command.";
            (Action::Inspect, advice.into())
        }
        FailureCause::Killed => {
            (Action::Nothing, "A kill undoes nothing, so the statement may be done in part there.".into())
        }
        FailureCause::Cancelled => {
            let advice = "Someone stopped it there. That undoes nothing, so it may be done in part. Compare the hosts before you run it again.";
            (Action::Inspect, advice.into())
        }
        FailureCause::Replicated => (
            Action::Nothing,
            "Do not run it again: another replica ran it for the shard, and replication brings it to this one.".into(),
        ),
        FailureCause::NoReplica => {
            let advice = "Do not run it again: another host ran it for the shard. But this host is no replica of that table. \
                          Create the table there, or if it is there and read-only, run SYSTEM RESTORE REPLICA on it.";
            (Action::RepairReplica, advice.into())
        }
        FailureCause::AlreadyGone => {
            (Action::Nothing, "What it was to drop was not there, so nothing needs doing.".into())
        }
        FailureCause::Interrupted => {
            let advice = "An earlier attempt was cut off, and this error may come from what that left behind. The object may be \
                          missing or half made, so check it on that host before you run anything again.";
            (Action::Inspect, advice.into())
        }
        FailureCause::Doubled => {
            let advice = "Do not run it again. A later run reached these hosts, but others had it already and so have applied it \
                          twice. Compare the hosts, and undo one run on those others.";
            (Action::Inspect, advice.into())
        }
        FailureCause::InDoubt => {
            let advice = "This error can come halfway, so the statement may be done in part. Do not run it again before you have \
                          checked that host, and system.mutations there.";
            (Action::Inspect, advice.into())
        }
    };
    let mut names: Vec<_> = failures.iter().map(|failure| quote_string(failure.entry.name())).collect();
    names.dedup();
    let listed = if names.len() <= MOST_AT_ONCE { "them".to_owned() } else { format!("the latest {MOST_AT_ONCE}") };
    names.truncate(MOST_AT_ONCE);
    Remedy::new(action, format!("This does not block the queue. {advice} To list {listed}:"))
        .with_step(listing(&names, newest.mark.outcome.code))
}

/// Only these entries, since another with the same code may be one that must not be run again.
fn listing(quoted_names: &[String], code: i32) -> Step {
    Step::Query(format!(
        "SELECT entry, host, port, query, exception_text FROM system.distributed_ddl_queue WHERE entry IN ({}) AND exception_code = {code}",
        quoted_names.join(", ")
    ))
}

fn rejected(failures: &[&Failure]) -> (Action, String) {
    let Failure { entry, mark, has_succeeded_elsewhere, .. } = *failures[0];
    let code = mark.outcome.code;
    let is_unfinished = |failure: &&Failure| failure.entry.hosts.iter().any(HostProgress::is_waiting);
    let may_be_run_by_peer =
        |failure: &&Failure| is_unfinished(failure) && failure.entry.submission.statement().runs_once_per_shard();
    let (action, advice) = if failures[0].is_queued_again {
        (Action::Wait, QUEUED_AGAIN)
    } else if code == codes::INCONSISTENT_CLUSTER_DEFINITION {
        match entry.submission.repeated_host() {
            Some(host) => {
                let advice = format!(
                    "The cluster lists {host} more than once. List it once, or give each of its places its own default_database."
                );
                return (Action::FixConfig, advice);
            }
            None => (
                Action::FixConfig,
                "The servers disagree on the cluster's definition, or two names in it lead to one server. Align their configs.",
            ),
        }
    } else if code == codes::REPLICA_ALREADY_EXISTS {
        let advice = "The table's path already has a replica of that name. After a DROP without SYNC it stays for 8 minutes, so \
                      wait, and drop with SYNC next time. Otherwise two hosts share one {replica} macro, or an old replica was \
                      never dropped.";
        (Action::Inspect, advice)
    } else if !has_succeeded_elsewhere && failures.iter().any(is_unfinished) {
        (Action::Wait, "Do not run it again yet: a host that has not reached it may still accept it.")
    } else if !has_succeeded_elsewhere {
        (
            Action::FixStatement,
            "No host has accepted it, and nothing was changed. If it is still wanted, correct the statement.",
        )
    } else if failures[0].is_about_what_exists() {
        (
            Action::Inspect,
            "It was already there on these hosts and not on the others, so the two may differ. Compare their definitions.",
        )
    } else if failures.iter().any(may_be_run_by_peer) {
        (Action::Wait, "Do not run it again yet: a replica that has not reached it may still run it for the shard.")
    } else if entry.submission.statement().runs_once_per_shard() {
        let advice = "It changed nothing there, but took effect elsewhere, so the hosts differ. Remove the cause. Then run it \
                      without ON CLUSTER: for a replicated table on one replica of each failed shard, else on each failed host.";
        (Action::Inspect, advice)
    } else {
        let advice = "It changed nothing there, but took effect elsewhere, so the hosts differ. Remove the cause, then run it on \
                      each failed host without ON CLUSTER.";
        (Action::Inspect, advice)
    };
    (action, advice.into())
}
