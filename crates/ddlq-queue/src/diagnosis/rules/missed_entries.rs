//! `missed-entries`: the cleaner has removed entries before a host ran them. A history names them. Without one they leave no
//! trace, so this goes by how late the host came to the oldest one that is left.

use ddlq_protocol::{AckScope, Timestamp, entry_name, entry_number};

use super::prelude::*;
use crate::{EntryState, HostProgress, HostView, Lack, LackCause, Mark, OmissionKind, Shortfall};

pub(super) const RULE: Rule = Rule { find: Find::InEachLog(find), needs_second_reading: false };

/// A host may well be one or two entries behind its peers.
const SHORTEST_WINDOW: u64 = 3;
const RUNS_TO_NAME: usize = 3;

fn find(evidence: &Evidence) -> Vec<Trouble> {
    if evidence.is_database() {
        return evidence.reading.hosts.iter().filter_map(|view| out_of_the_log(evidence, view)).collect();
    }
    let members = evidence.reading.hosts.iter().filter(|view| !evidence.has_left_its_clusters(view));
    let past = &evidence.surroundings.past;
    let unrecorded = members.filter(|view| !past.known_hosts.contains(&view.host.id));
    let mut found: Vec<_> = past.shortfalls.iter().filter_map(|shortfall| recorded(evidence, shortfall)).collect();
    if let Some(oldest) = evidence.entries().next() {
        let window = Window::of(evidence, oldest);
        found.extend(unrecorded.filter_map(|view| overtaken(evidence, view, oldest, &window)));
    }
    found
}

fn recorded(evidence: &Evidence, shortfall: &Shortfall) -> Option<Trouble> {
    let host = &shortfall.host;
    let lost: Vec<_> = shortfall.lacks.iter().filter(|lack| lack.cause == LackCause::Lost).collect();
    let open: Vec<_> = lost.iter().filter(|lack| lack.is_open()).collect();
    let (first, last) = (open.first()?, open.last()?);
    let is_in_doubt =
        |lack: &Lack| lack.omission.as_ref().is_some_and(|omission| omission.kind == OmissionKind::InDoubt);
    let is_certain = !lost.iter().any(|lack| is_in_doubt(lack));
    let how = match (is_certain, lost.len()) {
        (true, 1) => "before this host ran it",
        (true, _) => "before this host ran them",
        (false, _) => "with no mark of this host's on record",
    };
    let mut seen = format!("The cleaner took {} {how}: {}.", entries(lost.len()), runs_of(&lost));
    seen += &format!(" The first that it still needs is {}.", described(&first.entry));
    let to_check = open.iter().filter(|lack| lack.omission.is_some()).count();
    if to_check > 0 {
        seen += &format!(" {to_check} of them cannot be replayed without a check.");
    }
    for spot in shortfall.blind_spots.iter().take(1) {
        seen += &format!(" There may be more, since {spot}.");
    }

    let to_run: Vec<_> = shortfall.lacks.iter().filter(|lack| lack.omission.is_none()).collect();
    let replay = Step::Replay { host: host.clone() };
    let is_offline = evidence.reading.hosts.iter().any(|view| view.host == *host && view.online == Some(false));
    let remedy = if to_run.is_empty() {
        let advice = "None of them is safe to run as it stands. This says why. Compare the host with a peer, and mend it by hand:";
        let ack = Step::AckUpTo { entry: last.entry.name().into(), host: Some(host.clone()) };
        Remedy::new(Action::Inspect, advice)
            .with_step(Step::ShowReplay { host: host.clone() })
            .then(ONCE_DEALT_WITH, ack)
    } else if is_offline {
        Remedy::new(Action::StartHost, "Keep the history, and bring the server back.")
            .then("Once it has caught up, give it what it lacks:", replay)
    } else {
        Remedy::new(Action::Replay, replay_advice(evidence, &to_run)).with_step(replay)
    };
    let confidence = if is_certain { Confidence::High } else { Confidence::Medium };
    Some(
        Trouble::new(Severity::Warning, seen, remedy)
            .on_host(host)
            .at_entry(&first.entry, 0)
            .with_confidence(confidence),
    )
}

fn replay_advice(evidence: &Evidence, to_run: &[&Lack]) -> String {
    let mut needs = vec!["--yes"];
    if evidence.options.host_queries.is_none() {
        needs.push("--host-url");
    }
    if to_run.iter().any(|lack| lack.is_destructive) {
        needs.push("--allow-destructive");
    }
    format!(
        "This prints the {} that it lacks, and with {} runs them there:",
        counted(to_run.len(), "statement"),
        needs.join(" and ")
    )
}

/// Such as `query-0000000003 to query-0000000007, query-0000000009`.
fn runs_of(lacks: &[&Lack]) -> String {
    let number = |lack: &Lack| entry_number(lack.entry.name());
    let runs = lacks.chunk_by(|one, next| number(one).is_some_and(|own| number(next) == Some(own + 1)));
    let named: Vec<_> = runs.take(RUNS_TO_NAME).collect();
    let name = |run: &&[&Lack]| match run {
        [first, .., last] => format!("{} to {}", first.entry.name(), last.entry.name()),
        _ => run[0].entry.name().to_owned(),
    };
    let names = named.iter().map(name).collect::<Vec<_>>().join(", ");
    match lacks.len() - named.iter().map(|run| run.len()).sum::<usize>() {
        0 => names,
        more => format!("{names} and {more} more"),
    }
}

fn overtaken(evidence: &Evidence, view: &HostView, oldest: &EntryState, window: &Window) -> Option<Trouble> {
    let newest_cleaned = entry_name(entry_number(oldest.name())?.checked_sub(1)?);
    let (first, progress) = evidence.entries().find_map(|entry| Some((entry, entry.host(&view.host.id)?)))?;
    // While it is still away, `host-down` and `expiry-risk` say as much.
    let came_at = progress.mark().filter(|mark| !mark.outcome.is_skip() && !mark.is_unreadable)?.written_at();
    let mut earlier = evidence.entries().take_while(|entry| entry.name() < first.name());
    let is_new_in_cluster = earlier.any(|entry| entry.submission.cluster == first.submission.cluster);
    let mut acks_of_many = evidence.reading.records.late_acks.iter().filter(|ack| ack.scope != AckScope::Only);
    let is_acked = acks_of_many.any(|ack| ack.covers(&view.host) && ack.written_at >= came_at);
    if is_new_in_cluster || is_acked {
        return None;
    }

    let was_reached_before = window.reached_at.is_some_and(|time| time < came_at);
    // An entry near the window's end shows nothing, since any host is an instant behind the fastest.
    let was_lapped = was_reached_before && 2 * distance(oldest, first) <= window.length;
    let is_late = is_far_behind_peers(evidence, first, came_at);
    let (why, confidence) = if window.is_full && (was_lapped || was_reached_before && is_late) {
        ("By then the cleaner could take every earlier entry", Confidence::High)
    } else if !window.is_full && (was_lapped || is_late) {
        ("Every earlier entry has been cleaned, and nothing shows whether that was before", Confidence::Medium)
    } else {
        return None;
    };
    let lateness = came_at - first.submission.created_at();
    let seen = format!(
        "It may never have run {newest_cleaned} and those before it. It came to {}, the oldest that is left for it, {} late. {why}.",
        first.name(),
        roughly(lateness)
    );
    let tables = "SELECT database, name, create_table_query FROM system.tables WHERE database NOT IN ('system', 'INFORMATION_SCHEMA', 'information_schema') ORDER BY database, name";
    let remedy = Remedy::new(
        Action::Inspect,
        "A history of that time would name them, with --history. Without one, compare the result of this on that host and on a \
         peer, and create or alter there what it lacks:",
    )
    .with_step(Step::ServerSql(tables.into()))
    .then(ONCE_DEALT_WITH, Step::AckUpTo { entry: newest_cleaned.clone(), host: Some(view.host.clone()) });
    let trouble = Trouble::new(evidence.severity_by_age(came_at), seen, remedy).on_host(&view.host);
    Some(Trouble { entry: Some(newest_cleaned), ..trouble }.with_confidence(confidence))
}

/// A mark is written at the end, so a slow statement makes any host look late.
fn is_far_behind_peers(evidence: &Evidence, entry: &EntryState, came_at: Timestamp) -> bool {
    let has_peers = entry.hosts.len() > 1;
    let due_at = first_mark(entry).filter(|_| has_peers).unwrap_or(entry.submission.created_at());
    came_at - due_at > evidence.options.stuck_after && entry.submission.statement().blocking_risk().is_none()
}

/// The span of entries that pushed the one before the oldest out of the queue.
struct Window {
    /// Whether it has the length that the servers keep. If not, entries went by age, or the servers keep fewer than ddlq
    /// was told, and it ends at the newest entry.
    is_full: bool,
    length: u64,
    /// When a worker first finished the entry at its end, if that is well past the oldest.
    reached_at: Option<Timestamp>,
}

impl Window {
    fn of(evidence: &Evidence, oldest: &EntryState) -> Self {
        let kept = evidence.options.retention.max_tasks_in_queue;
        if let Some(end) = evidence.entries().find(|entry| distance(oldest, entry) >= kept) {
            let reached_at = first_mark(end).or(Some(end.submission.created_at()));
            return Self { is_full: true, length: distance(oldest, end), reached_at };
        }
        let newest = evidence.entries().next_back().unwrap_or(oldest);
        let length = distance(oldest, newest);
        Self { is_full: false, length, reached_at: first_mark(newest).filter(|_| length >= SHORTEST_WINDOW) }
    }
}

fn distance(oldest: &EntryState, entry: &EntryState) -> u64 {
    entry_number(entry.name()).zip(entry_number(oldest.name())).map_or(0, |(own, first)| own.saturating_sub(first))
}

fn first_mark(entry: &EntryState) -> Option<Timestamp> {
    entry.hosts.iter().filter_map(HostProgress::mark).map(Mark::written_at).min()
}

/// A database's replica that is too far behind takes the definitions as they are now, and so misses nothing for good.
fn out_of_the_log(evidence: &Evidence, view: &HostView) -> Option<Trouble> {
    let room = evidence.reading.database.as_ref()?.room_for(&view.host.id).filter(|room| *room < 0)?;
    let seen = format!(
        "It is {} further behind than the database's log reaches.",
        counted(room.unsigned_abs() as usize, "statement")
    );
    let advice = "When it returns it rebuilds the database from the current definitions. It moves tables that no longer fit to a \
                  database whose name ends in _broken_tables or _broken_replicated_tables, so look there for its rows.";
    Some(Trouble::new(Severity::Warning, seen, Remedy::new(Action::StartHost, advice)).on_host(&view.host))
}

#[cfg(test)]
mod tests {
    use crate::testing::{BOTH, HOUR, SQL, Scene};

    async fn after_a_cleaning() -> Scene {
        let scene = Scene::in_memory().await;
        scene.remove(&scene.done_by(SQL, BOTH, BOTH).await, &[]).await;
        scene
    }

    #[tokio::test]
    async fn a_host_is_late_only_beside_its_peers() {
        for (marked_by_a_at, expected) in [(HOUR - 1, ""), (1, "missed-entries warning b 0 0")] {
            let scene = after_a_cleaning().await;
            let oldest = scene.submit(SQL, BOTH).await;
            scene.at(marked_by_a_at).finish(&oldest, "a", 0).await;
            scene.at(HOUR).finish(&oldest, "b", 0).await;
            assert_eq!(scene.findings_at(HOUR).await, expected);
        }
    }

    #[tokio::test]
    async fn the_first_entry_of_another_cluster_accuses_no_one() {
        let scene = after_a_cleaning().await;
        for _ in 0..5 {
            scene.done_by(SQL, BOTH, BOTH).await;
        }
        let newest = scene.done_by("DROP TABLE t ON CLUSTER other", &["x", "y"], &["x"]).await;
        scene.at(1).finish(&newest, "y", 0).await;
        assert_eq!(scene.findings_at(HOUR).await, "");
    }
}
