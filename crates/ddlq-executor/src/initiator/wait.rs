//! Following a queued statement until its hosts have finished.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use ddlq_protocol::{HostId, Outcome, codes};
use ddlq_queue::{Changes, EntryState, HostProgress, Pacing, Queue, Status};
use ddlq_store::Expect;
use tokio::time::Instant;

use super::enqueue::holds_token;
use super::options::SubmitOptions;
use crate::{Error, Result};

const MAX_HOSTS_NAMED: usize = 10;

/// One host's row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostResult {
    /// The host.
    pub host: HostId,
    /// `None` if it is late or offline.
    pub outcome: Option<Outcome>,
    /// The hosts that had yet to finish.
    pub hosts_remaining: usize,
    /// Those of them that were running it.
    pub hosts_active: usize,
}

/// A statement in the queue. Dropping this withdraws nothing.
pub struct Submitted {
    queue: Queue,
    entry: String,
    /// The unique text in the entry, by which it is told from another of the same name.
    token: String,
    waiting: Vec<HostId>,
    host_count: usize,
    risk: Option<&'static str>,
    options: SubmitOptions,
    /// Of the entry's marks.
    changes: Changes,
    is_done: bool,
    /// Reported after the last row.
    error: Option<Error>,
}

impl fmt::Debug for Submitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submitted").field("entry", &self.entry).field("waiting", &self.waiting).finish_non_exhaustive()
    }
}

impl Submitted {
    pub(super) fn new(
        queue: Queue,
        entry: String,
        token: String,
        hosts: Vec<HostId>,
        risk: Option<&'static str>,
        options: &SubmitOptions,
    ) -> Self {
        let mut seen = HashSet::new();
        let waiting: Vec<_> = hosts.into_iter().filter(|host| seen.insert(host.clone())).collect();
        let changes = Changes::new(queue.store(), queue.paths().of(&entry).finished(), Pacing::INTERACTIVE);
        Self {
            queue,
            entry,
            token,
            host_count: waiting.len(),
            waiting,
            risk,
            options: options.clone(),
            changes: changes.with_timeout(options.longest_wait()),
            is_done: options.timeout == 0,
            error: None,
        }
    }

    /// The entry's name.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// Why it may hold up the queue, if it is of a kind that often does.
    pub fn blocking_risk(&self) -> Option<&'static str> {
        self.risk
    }

    /// Waits for all rows.
    pub async fn finish(mut self) -> Result<Vec<HostResult>> {
        let mut all = Vec::new();
        while let Some(rows) = self.next().await? {
            all.extend(rows);
        }
        Ok(all)
    }

    /// Waits for more hosts to finish. After the last rows comes `None`, or the error that the output mode calls for.
    pub async fn next(&mut self) -> Result<Option<Vec<HostResult>>> {
        let mut last_contact = Instant::now();
        while !self.is_done {
            match self.rows_after_next_change().await {
                Ok(rows) if !rows.is_empty() && self.options.output_mode.gives_rows() => return Ok(Some(rows)),
                Ok(_) => last_contact = Instant::now(),
                Err(error) if !error.is_connection_fault() => return Err(error),
                Err(_) if last_contact.elapsed() < self.options.patience => self.changes.back_off(),
                Err(error) => {
                    let message = format!(
                        "{} is queued and goes on in the background, so do not submit it again, but {error}.",
                        self.entry
                    );
                    return Err(Error::statement(codes::KEEPER_EXCEPTION, message));
                }
            }
        }
        match self.error.take() {
            Some(error) => Err(error),
            None => Ok(None),
        }
    }

    async fn rows_after_next_change(&mut self) -> Result<Vec<HostResult>> {
        self.changes.next().await?;
        let mode = self.options.output_mode;
        let is_late = self.changes.is_past_deadline();
        let state = self.read_own_entry().await?;
        let offline = if mode.waits_for_offline_hosts() { HashSet::new() } else { self.offline_ids(&state).await? };
        let hosts_active = state.hosts.iter().filter(|host| host.is_listed && host.status() == Status::Active).count();

        let mut rows = Vec::new();
        for host in self.waiting.clone() {
            let Some(mark) = state.host(&host.encode()).and_then(HostProgress::mark) else { continue };
            if mark.outcome.code != 0 && mode.fails_on_error() {
                let message = format!("There was an error on [{host}]: {}", mark.outcome.message);
                self.error.get_or_insert(Error::statement(mark.outcome.code, message));
            }
            self.waiting.retain(|other| *other != host);
            let outcome = Some(mark.outcome.clone());
            rows.push(HostResult { host, outcome, hosts_remaining: self.waiting.len(), hosts_active });
        }

        let has_live_hosts = self.waiting.iter().any(|host| !offline.contains(&host.encode()));
        self.is_done = is_late || !has_live_hosts;
        if is_late && has_live_hosts && mode.fails_on_timeout() {
            let error = self.timeout_error(&state).await;
            self.error.get_or_insert(error);
        } else if self.is_done {
            for host in &self.waiting {
                rows.push(HostResult {
                    host: host.clone(),
                    outcome: None,
                    hosts_remaining: self.waiting.len(),
                    hosts_active,
                });
            }
        }
        Ok(rows)
    }

    /// The entry, with the marks of the hosts that are still waited for.
    async fn read_own_entry(&self) -> Result<Arc<EntryState>> {
        let deleted = || {
            let message = format!(
                "{} was deleted before every host's result was read, perhaps in a reset of the queue; compare the \
                 hosts' schemas.",
                self.entry
            );
            Error::statement(codes::UNFINISHED, message)
        };
        let state = self.queue.states(vec![self.entry.clone()]).await?.pop().ok_or_else(deleted)?;
        let waited_for = self.waiting.iter().filter_map(|host| Some((&*state, state.host(&host.encode())?)));
        self.queue.load_marks(waited_for.collect()).await?;
        // This comes last: if the entry is still ours now, so was all that has just been read.
        match self.queue.reader().get(&self.queue.paths().entry(&self.entry)).await? {
            Some(node) if holds_token(&node, &self.token) => Ok(state),
            _ => Err(deleted()),
        }
    }

    /// If no host has a marker, the servers are too old to keep one, and none counts as offline.
    async fn offline_ids(&self, state: &EntryState) -> Result<HashSet<String>> {
        let ids: Vec<_> = state.submission.hosts().iter().map(|host| host.id.clone()).collect();
        let registrations = self.queue.registrations(&ids, Expect::MaybeMissing).await?;
        if registrations.iter().all(|registration| registration.is_offline()) {
            return Ok(HashSet::new());
        }
        let offline = ids.into_iter().zip(registrations).filter(|(_, registration)| registration.is_offline());
        Ok(offline.map(|(id, _)| id).collect())
    }

    async fn timeout_error(&self, own: &EntryState) -> Error {
        let older = async {
            let names: Vec<_> = self.queue.entry_names().await?.into_iter().filter(|name| *name < self.entry).collect();
            self.queue.states(names).await
        };
        // The timeout is the news, so it is reported even if the queue cannot be read.
        let older = older.await.unwrap_or_default();
        let named = self.waiting.iter().take(MAX_HOSTS_NAMED);
        let mut reasons: Vec<_> = named.map(|host| why_late(host, own, &older)).collect();
        if self.waiting.len() > MAX_HOSTS_NAMED {
            reasons.push(format!("and {} more", self.waiting.len() - MAX_HOSTS_NAMED));
        }
        let message = format!(
            "Distributed DDL task {} is not finished on {} of {} hosts after {} s. It goes on in the background, so \
             do not submit it again. {}.",
            self.entry,
            self.waiting.len(),
            self.host_count,
            self.options.timeout,
            reasons.join("; ")
        );
        Error::statement(codes::TIMEOUT_EXCEEDED, message)
    }
}

fn why_late(host: &HostId, own: &EntryState, older: &[Arc<EntryState>]) -> String {
    let id = host.encode();
    let oldest_with = |status| {
        let entry = older.iter().find(|entry| entry.status_of(&id) == Some(status))?;
        Some(format!("{} ({})", entry.name(), entry.submission.summary(80)))
    };
    if own.status_of(&id) == Some(Status::Active) {
        format!("{host} is running it")
    } else if let Some(entry) = oldest_with(Status::Active) {
        format!("{host} is busy with {entry}")
    } else if let Some(entry) = oldest_with(Status::Inactive) {
        format!("{host} has not started the older {entry}")
    } else {
        format!("{host} has not started it")
    }
}
