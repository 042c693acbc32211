//! Each host walks the queue by itself, so each is explained by itself: find its head, and say why it stays there.

use std::collections::{BTreeSet, HashMap};

use super::Confidence::{High, Low, Medium};
use super::Severity::{Critical, Info, Warning};
use super::wording::{described, entries, some_of};
use super::{Case, Finding, Kind};
use crate::{EntryState, Host, HostView, ShardState, Status};

/// One or two attempts are lost to any hiccup of the connection.
const RESTARTS_IN_A_LOOP: usize = 3;
/// ClickHouse gives up on a shard above this count.
const MAX_SHARD_TRIES: u32 = 3;

/// For each damaged entry, by index, the most entries that wait behind it on one host.
pub(super) type Blocked = HashMap<usize, usize>;

pub(super) fn findings(case: &Case) -> (Vec<Finding>, Blocked) {
    let (mut findings, mut blocked, mut moving) = (Vec::new(), Blocked::new(), Vec::new());
    for view in case.reading.hosts.iter().filter(|view| !view.waiting.is_empty()) {
        let own = match case.removed(view) {
            Some(finding) => vec![Some(finding)],
            None => {
                let cause = match (view.running, view.next()) {
                    (Some((at, since)), _) => case.busy(view, at, since),
                    (None, Some(at)) => case.idle(view, at, &mut blocked),
                    (None, None) => None,
                };
                moving.extend((cause.is_none() && case.is_moving(view)).then_some(view));
                vec![cause, case.skipped(view), case.expiring(view)]
            }
        };
        findings.extend(own.into_iter().flatten().map(|finding| Finding { host: Some(view.host.clone()), ..finding }));
    }
    findings.extend(case.backlog(&moving));
    case.merge_into_split_or_reset(&mut findings);
    (findings, blocked)
}

/// Whether two ids may name one server, as `ch-1` and `CH-1.example.com` do.
fn is_similar(a: &Host, b: &Host) -> bool {
    let label = |host: &Host| {
        host.name.split('.').next().filter(|label| label.parse::<u8>().is_err()).unwrap_or(&host.name).to_lowercase()
    };
    a.port == b.port && label(a) == label(b)
}

impl Case<'_> {
    pub(super) fn entry(&self, at: usize) -> &EntryState {
        &self.reading.entries[at]
    }

    fn open_shard(&self, entry: &EntryState, host: &Host) -> Option<&ShardState> {
        self.reading
            .shards
            .iter()
            .find(|shard| shard.entry == entry.name() && shard.executed_by.is_none() && shard.has(host))
    }

    /// The newest entry that this host, or one of a like name, submitted.
    pub(super) fn last_submission(&self, host: &Host) -> Option<&EntryState> {
        let is_own = |entry: &&EntryState| {
            entry.submission.initiator.as_ref().is_some_and(|initiator| is_similar(initiator, host))
        };
        self.reading.entries.iter().map(|entry| &**entry).rfind(is_own)
    }

    fn is_moving(&self, view: &HostView) -> bool {
        view.running.or(view.last_finished).is_some_and(|(_, time)| !self.is_long_ago(time))
    }

    fn removed(&self, view: &HostView) -> Option<Finding> {
        let newest_of = |cluster: &str| {
            self.reading
                .entries
                .iter()
                .rfind(|entry| entry.submission.cluster == cluster && entry.submission.fault.is_none())
        };
        let clusters: BTreeSet<_> = view.waiting.iter().map(|&at| &*self.entry(at).submission.cluster).collect();
        let has_dropped_it = |cluster: &&str| {
            !cluster.is_empty() && newest_of(cluster).is_some_and(|newest| newest.host(&view.host.id).is_none())
        };
        if view.online == Some(true)
            || view.running.is_some()
            || self.is_moving(view)
            || !clusters.iter().all(has_dropped_it)
        {
            return None;
        }
        let head = self.entry(view.waiting[0]);
        let arrivals: Vec<_> = newest_of(&head.submission.cluster)?
            .submission
            .hosts()
            .iter()
            .filter(|host| head.host(&host.id).is_none())
            .collect();
        let rename = if arrivals.is_empty() {
            String::new()
        } else {
            format!(" They list {} instead, so it may have been renamed.", some_of(arrivals))
        };
        let evidence = format!(
            "It is listed in {} that it never ran, but newer entries for cluster {} no longer list it.{rename}",
            entries(view.waiting.len()),
            head.submission.cluster
        );
        let advice = format!(
            "Usually nothing: they age out. If a tool waits for them, skip each, and drop the host's table replicas:{}",
            self.command("skip", head, Some(&view.host))
        );
        Some(Finding::new(Kind::HostRemoved, Info, evidence, advice).at(head, view.waiting.len()))
    }

    /// The causes that show on the entry itself, whether or not the host is active at this instant.
    fn looping(&self, view: &HostView, at: usize) -> Option<Finding> {
        let (entry, waiting) = (self.entry(at), view.waiting.len());
        if let Some(shard) = self
            .open_shard(entry, &view.host)
            .filter(|shard| shard.tries > Some(MAX_SHARD_TRIES) && shard.lock_holder.is_none())
        {
            let evidence = format!(
                "Shard {} has used up its tries on {}, and no replica will try again.",
                shard.shard,
                described(entry)
            );
            let advice = format!(
                "Repair the read-only or stale replica, remove the entry, and submit it again for the shards that \
                 system.ddl_shards shows as not executed:{}",
                self.command("remove", entry, None)
            );
            return Some(Finding::new(Kind::ShardWait, Critical, evidence, advice).at(entry, waiting));
        }
        let restarts = self
            .reading
            .restarts
            .get(&at)
            .copied()
            .filter(|restarts| *restarts >= RESTARTS_IN_A_LOOP && view.online != Some(false))?;
        let evidence = format!(
            "{} was started and given up {restarts} times in {} without a mark. The error is not stored in ZooKeeper.",
            described(entry),
            self.since(entry.submission.create_time)
        );
        let advice = format!(
            "Find the error in the host's log and remove its cause (a read-only table, a memory limit); the entry \
             then completes:\ngrep {} /var/log/clickhouse-server/clickhouse-server.log",
            super::shell_word(entry.name())
        );
        // The count is the entry's, so it may be another host's doing.
        let is_present = view.running.is_some() || view.online == Some(true);
        let (doubt, confidence) = match (is_present, entry.hosts.len()) {
            (_, 1) => ("", High),
            (true, _) => ("", Medium),
            (false, _) => (" The attempts may be another host's; then this one is host-down.", Low),
        };
        Some(Finding::new(Kind::RetryLoop, Critical, evidence + doubt, advice).at(entry, waiting).with(confidence))
    }

    fn busy(&self, view: &HostView, at: usize, since: i64) -> Option<Finding> {
        let (entry, waiting) = (self.entry(at), view.waiting.len());
        if !self.is_long_ago(since) {
            let is_stuck =
                self.is_long_ago(entry.submission.create_time.max(view.last_finished.map_or(0, |(_, time)| time)));
            return self.looping(view, at).filter(|_| is_stuck && entry.has_finished);
        }
        let shard = self.open_shard(entry, &view.host);
        match shard.map(|shard| (shard, &shard.lock_holder)) {
            // It only looks busy; the holder is reported.
            Some((_, Some(holder))) if holder.id != view.host.id => return None,
            Some((shard, None)) => {
                let evidence = format!(
                    "It has waited {} on {}, but no replica of shard {} takes the lock.",
                    self.since(since),
                    described(entry),
                    shard.shard
                );
                let advice = "Repair the read-only or stale replica. On each host of the shard, run:\nSELECT table, \
                     is_readonly, absolute_delay FROM system.replicas"
                    .into();
                return self
                    .looping(view, at)
                    .or(Some(Finding::new(Kind::ShardWait, Critical, evidence, advice).at(entry, waiting)));
            }
            _ => {}
        }
        let peers: Vec<_> = self
            .reading
            .hosts
            .iter()
            .filter(|peer| peer.host != view.host && shard.is_some_and(|shard| shard.has(&peer.host)))
            .collect();
        let behind = |view: &HostView| {
            view.waiting
                .iter()
                .filter(|&&later| {
                    later > at
                        && self.entry(later).host(&view.host.id).is_some_and(|host| host.status() == Status::Inactive)
                })
                .count()
        };
        let behind = peers.iter().copied().chain([view]).map(behind).max().unwrap_or(0);
        let mut evidence = format!(
            "It has been running {} for {}, with {} behind it.",
            described(entry),
            self.since(since),
            entries(behind)
        );
        evidence.extend(
            ddlq_protocol::Statement::new(&entry.submission.query).blocking_risk().map(|risk| format!(" {risk}.")),
        );
        evidence.extend((!peers.is_empty()).then(|| {
            format!(" It holds the shard's lock, for which {} wait.", some_of(peers.iter().map(|peer| &peer.host)))
        }));
        let advice = format!(
            "Wait, or stop it on that host. Closing the client or deleting the entry stops nothing, and a restart \
             runs it again:{}",
            self.command("kill", entry, Some(&view.host))
        );
        Some(
            Finding::new(Kind::LongRunningHead, if behind == 0 { Info } else { Critical }, evidence, advice)
                .at(entry, waiting),
        )
    }

    fn idle(&self, view: &HostView, at: usize, blocked: &mut Blocked) -> Option<Finding> {
        let (entry, waiting, host) = (self.entry(at), view.waiting.len(), &view.host);
        let still_since = entry.submission.create_time.max(view.last_finished.map_or(0, |(_, time)| time));
        // A worker that has just started may still be scanning the queue.
        if !self.is_long_ago(still_since.max(view.online_since.unwrap_or(0))) {
            return None;
        }
        let is_in_the_way = |&earlier: &usize| {
            let earlier = self.entry(earlier);
            let is_damaged = earlier.has_active != earlier.has_finished
                || earlier.submission.fault.is_some() && !earlier.submission.is_newer_format;
            is_damaged && earlier.host(&host.id).is_some_and(|progress| progress.status() != Status::Finished)
        };
        if let Some(damaged) = (0..=at).rfind(is_in_the_way).filter(|_| view.online != Some(false)) {
            blocked.entry(damaged).and_modify(|most| *most = waiting.max(*most)).or_insert(waiting);
            return None;
        }
        if let Some(finding) = self.looping(view, at) {
            return Some(finding);
        }
        let stands = format!("It has not started {} in {}.", described(entry), self.since(still_since));
        let submission = self.last_submission(host);
        let has_just_submitted = submission.is_some_and(|own| {
            !self.is_long_ago(own.submission.create_time)
                || self.is_long_ago(self.reading.now - (own.submission.create_time - still_since))
        });
        let skip = self.command("skip", entry, Some(host));
        let finding = match (view.online, view.has_ever_answered()) {
            (Some(true), _) | (None, true) if view.online == Some(true) || has_just_submitted => {
                let alive = if view.online == Some(true) {
                    "its registry marker is live"
                } else {
                    "it has submitted entries since"
                };
                let advice = "Its DDL worker has stopped. Keep the server's log, which has the reason, and restart \
                     that server:\nsystemctl restart clickhouse-server"
                    .into();
                Finding::new(
                    Kind::WorkerStalled,
                    Critical,
                    format!("{stands} Yet {alive}, and it is running nothing."),
                    advice,
                )
                .with(if view.online.is_some() { High } else { Medium })
            }
            (_, false) => {
                let (severity, confidence, hint) = match submission {
                    Some(own) => (
                        Critical,
                        High,
                        format!(
                            "It submitted {}, so it is alive \
                                 and does not recognise this name as its own.",
                            own.name()
                        ),
                    ),
                    None => (
                        Warning,
                        Medium,
                        "The znodes cannot tell a server that does not recognise this name \
                         from one that never started."
                            .into(),
                    ),
                };
                let advice = "Make the listed name and port resolve to that server itself. A restart then runs all \
                     its old entries, DROPs included. On it, run:\nSELECT cluster, host_name, port, is_local FROM \
                     system.clusters"
                    .into();
                Finding::new(
                    Kind::HostNotSelf,
                    severity,
                    format!("It has never answered any entry. {stands} {hint}"),
                    advice,
                )
                .with(confidence)
            }
            (online, true) => {
                let why = if online.is_some() {
                    "It has no live marker in the registry."
                } else {
                    "It does not use the registry, so host-down and worker-stalled look the same."
                };
                let advice = format!(
                    "Bring back the server or its ZooKeeper connection, and it catches up by itself. If it is gone \
                     for good, skip each of its entries, starting with:{skip}"
                );
                Finding::new(Kind::HostDown, Critical, format!("{stands} {why}"), advice).with(if online.is_some() {
                    High
                } else {
                    Medium
                })
            }
        };
        Some(finding.at(entry, waiting))
    }

    fn skipped(&self, view: &HostView) -> Option<Finding> {
        let (last, _) = view.last_finished?;
        let was_passed = |entry: &&EntryState| {
            let has_other_spelling =
                entry.hosts.iter().any(|other| !other.is_listed && is_similar(&other.host, &view.host));
            let is_inactive = entry.host(&view.host.id).is_some_and(|host| host.status() == Status::Inactive);
            is_inactive
                && !has_other_spelling
                && entry.submission.fault.is_none()
                && self.is_long_ago(entry.submission.create_time)
        };
        let passed: Vec<_> =
            view.waiting.iter().take_while(|&&at| at < last).map(|&at| self.entry(at)).filter(was_passed).collect();
        let first = passed.first()?;
        let evidence = format!(
            "It has finished later entries but has no mark on {}: {}.",
            entries(passed.len()),
            some_of(passed.iter().map(|entry| described(entry)))
        );
        let advice = format!(
            "Compare the schema and apply the statement by hand if it is still wanted. A restart would run it late \
             and out of order, unless you skip it:{}",
            self.command("skip", first, Some(&view.host))
        );
        Some(
            Finding::new(Kind::SkippedEntry, if self.options.pool_size > 1 { Info } else { Warning }, evidence, advice)
                .at(first, passed.len()),
        )
    }
}
