//! Trouble with the queue's size: entries about to be cleaned away, and hosts that fall behind.

use std::collections::HashMap;

use super::Severity::{Critical, Info, Warning};
use super::wording::{described, duration, entries, milliseconds};
use super::{Case, Finding, Kind};
use crate::{EntryState, Host, HostView, Status};

/// The span over which rates are compared.
const RATE_WINDOW_MS: i64 = 600_000;

impl Case<'_> {
    pub(super) fn expiring(&self, view: &HostView) -> Option<Finding> {
        let is_exposed = |entry: &&EntryState| entry.hosts.iter().all(|host| host.status() != Status::Active);
        let head = view
            .waiting
            .iter()
            .map(|&at| self.entry(at))
            .find(is_exposed)
            .filter(|head| self.is_long_ago(head.submission.create_time))?;
        let time_left = self.options.retention.expire_time(head.submission.create_time) - self.reading.now;
        let entries_left =
            self.options.retention.entries_left(head.name(), self.reading.entries.last()?.name()).unwrap_or(i64::MAX);
        let when = match (
            time_left <= milliseconds(self.options.expiry_time),
            entries_left <= self.options.expiry_entries.into(),
        ) {
            _ if time_left < 0 || entries_left < 0 => "at its next run".into(),
            (_, true) => format!("after {} more", entries(entries_left as usize + 1)),
            (true, false) => format!("in {}", duration(time_left)),
            (false, false) => return None,
        };
        let may_have_lost = view.waiting[0] == 0 && ddlq_protocol::entry_number(head.name()) != Some(0);
        let loss =
            if may_have_lost { " It lacks the oldest surviving entry, so it may have lost some already." } else { "" };
        let evidence = format!(
            "ClickHouse's cleaner may delete {} {when}, and this host would never run it.{loss}",
            described(head)
        );
        let advice = format!(
            "Pause DDL, or raise task_max_lifetime and max_tasks_in_queue on every server. Save the queue now:\n{} > \
             ddl-queue.jsonl",
            self.ddlq("dump")
        );
        Some(Finding::new(Kind::ExpiryRisk, Critical, evidence, advice).at(head, view.waiting.len()))
    }

    pub(super) fn backlog(&self, moving: &[&HostView]) -> Option<Finding> {
        let view = moving
            .iter()
            .max_by_key(|view| view.waiting.len())
            .filter(|view| view.waiting.len() >= self.options.backlog_entries)?;
        let is_recent = |time: i64| self.reading.now - time <= RATE_WINDOW_MS;
        let own = || self.reading.entries.iter().filter_map(|entry| Some((entry, entry.host(&view.host.id)?)));
        let queued = own().filter(|(entry, _)| is_recent(entry.submission.create_time)).count();
        let finished = own().filter(|(_, progress)| progress.mark().is_some_and(|mark| is_recent(mark.time))).count();
        let mut sources = HashMap::<_, usize>::new();
        for submission in view.waiting.iter().map(|&at| &self.entry(at).submission) {
            *sources
                .entry((
                    submission.kind.map_or("", |kind| kind.name()),
                    submission.initiator.as_ref().map(Host::to_string),
                ))
                .or_default() += 1;
        }
        let ((kind, initiator), count) = sources.into_iter().max_by_key(|(source, count)| (*count, source.clone()))?;
        let head = self.entry(view.next()?);
        let is_draining = finished > queued;
        let outlook = if is_draining {
            format!(
                "it drains in about {}",
                duration(RATE_WINDOW_MS * view.waiting.len() as i64 / (finished - queued) as i64)
            )
        } else {
            "it is not draining".into()
        };
        let evidence = format!(
            "It keeps moving, but {} wait. In the last 10 min {queued} came and {finished} finished, so {outlook}. \
             {count} are {kind} statements from {}.",
            entries(view.waiting.len()),
            initiator.unwrap_or_else(|| "an unnamed server".into())
        );
        let advice = format!(
            "Slow the source. Do not submit again after a timeout, since the entry still runs. To follow it:\n{} \
             --watch",
            self.ddlq("doctor")
        );
        let severity = if is_draining || !self.is_long_ago(head.submission.create_time) { Info } else { Warning };
        Some(Finding {
            host: Some(view.host.clone()),
            ..Finding::new(Kind::Backlog, severity, evidence, advice).at(head, view.waiting.len())
        })
    }
}
