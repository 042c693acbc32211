//! Following a queued statement until its hosts have finished.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::{HostId, Outcome, codes};
use ddlq_queue::{EntryState, Queue, Status};
use ddlq_store::{Expect, StoreError};
use tokio::time::{Instant, sleep};

use super::{SubmitOptions, holds_token};
use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const MAX_HOSTS_NAMED: usize = 10;

/// ClickHouse's `distributed_ddl_output_mode`. The `OnlyActive` modes do not wait for hosts that are offline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputMode {
    /// Rows; a failure or a timeout is an error.
    Throw,
    /// The same without rows.
    None,
    /// Rows, with NULL for late hosts; a failure is an error.
    NullStatusOnTimeout,
    /// Rows only, never an error.
    NeverThrow,
    /// As `Throw`.
    ThrowOnlyActive,
    /// As `NullStatusOnTimeout`.
    NullStatusOnTimeoutOnlyActive,
    /// As `None`.
    NoneOnlyActive,
}

impl FromStr for OutputMode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let modes = [
            ("throw", Self::Throw),
            ("none", Self::None),
            ("null_status_on_timeout", Self::NullStatusOnTimeout),
            ("never_throw", Self::NeverThrow),
            ("throw_only_active", Self::ThrowOnlyActive),
            ("null_status_on_timeout_only_active", Self::NullStatusOnTimeoutOnlyActive),
            ("none_only_active", Self::NoneOnlyActive),
        ];
        let found = modes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, mode)| *mode).ok_or_else(|| format!("use one of {}", modes.map(|(name, _)| name).join(", ")))
    }
}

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
    started: Instant,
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
        let mut seen = std::collections::HashSet::new();
        let waiting: Vec<_> = hosts.into_iter().filter(|host| seen.insert(host.clone())).collect();
        let (host_count, is_done) = (waiting.len(), options.timeout == 0);
        Self {
            queue,
            entry,
            token,
            waiting,
            host_count,
            risk,
            options: options.clone(),
            started: Instant::now(),
            is_done,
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
        let (mut last_contact, mut short_pause) = (Instant::now(), Duration::from_millis(1));
        while !self.is_done {
            let finished = self.queue.paths().under(&self.entry, &["finished"]);
            let watch = async { self.queue.store().session().await?.watch_children(&finished).await }.await;
            match self.poll().await {
                Ok(rows)
                    if !rows.is_empty()
                        && !matches!(self.options.output_mode, OutputMode::None | OutputMode::NoneOnlyActive) =>
                {
                    return Ok(Some(rows));
                }
                Ok(_) => last_contact = Instant::now(),
                Err(error) if error.is_connection_fault() && last_contact.elapsed() < self.options.patience => {}
                Err(error) if error.is_connection_fault() => {
                    let message = format!(
                        "{} is queued and goes on in the background, so do not submit it again, but {error}.",
                        self.entry
                    );
                    return Err(Error::statement(codes::KEEPER_EXCEPTION, message));
                }
                Err(error) => return Err(error),
            }
            short_pause = POLL_INTERVAL.min(short_pause * 2);
            match watch {
                _ if self.is_done => {}
                Ok(watch) => drop(tokio::time::timeout(POLL_INTERVAL.min(self.time_left()), watch.fired()).await),
                Err(_) => sleep(short_pause).await,
            }
        }
        self.error.take().map_or(Ok(None), Err)
    }

    fn time_left(&self) -> Duration {
        u64::try_from(self.options.timeout)
            .map_or(Duration::MAX, |seconds| Duration::from_secs(seconds).saturating_sub(self.started.elapsed()))
    }

    async fn poll(&mut self) -> Result<Vec<HostResult>> {
        use OutputMode::{
            NeverThrow, NoneOnlyActive, NullStatusOnTimeout, NullStatusOnTimeoutOnlyActive, ThrowOnlyActive,
        };
        let (mode, is_late) = (self.options.output_mode, self.time_left().is_zero());
        let state = self.read_own_entry().await?;
        let progress = |host: &HostId| state.host(&host.encode());
        let offline = if matches!(mode, ThrowOnlyActive | NullStatusOnTimeoutOnlyActive | NoneOnlyActive) {
            self.offline(&state).await?
        } else {
            Vec::new()
        };
        let hosts_active = state.hosts.iter().filter(|host| host.is_listed && host.status() == Status::Active).count();
        let mut rows = Vec::new();
        for host in self.waiting.clone() {
            let Some(mark) = progress(&host).and_then(|progress| progress.mark()) else { continue };
            if mark.outcome.code != 0 && mode != NeverThrow {
                self.error.get_or_insert(Error::statement(
                    mark.outcome.code,
                    format!("There was an error on [{host}]: {}", mark.outcome.message),
                ));
            }
            self.waiting.retain(|other| *other != host);
            rows.push(HostResult {
                host,
                outcome: Some(mark.outcome.clone()),
                hosts_remaining: self.waiting.len(),
                hosts_active,
            });
        }
        let has_live_hosts = self.waiting.iter().any(|host| !offline.contains(&host.encode()));
        self.is_done = is_late || !has_live_hosts;
        if is_late
            && has_live_hosts
            && !matches!(mode, NullStatusOnTimeout | NullStatusOnTimeoutOnlyActive | NeverThrow)
        {
            let error = self.timeout_error(&state).await;
            self.error.get_or_insert(error);
        } else if self.is_done {
            let unfinished = |host: &HostId| HostResult {
                host: host.clone(),
                outcome: None,
                hosts_remaining: self.waiting.len(),
                hosts_active,
            };
            rows.extend(self.waiting.iter().map(unfinished));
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
    async fn offline(&self, state: &EntryState) -> Result<Vec<String>> {
        let hosts = state.submission.hosts();
        let markers: Vec<_> = hosts.iter().map(|host| self.queue.paths().liveness_marker(&host.id)).collect();
        let nodes = self.queue.reader().get_many(&markers, Expect::MaybeMissing).await?;
        let offline = hosts.iter().zip(nodes).filter(|(_, node)| matches!(node, Err(StoreError::NoNode(_))));
        let offline: Vec<_> = offline.map(|(host, _)| host.id.clone()).collect();
        Ok(if offline.len() == hosts.len() { Vec::new() } else { offline })
    }

    async fn timeout_error(&self, own: &EntryState) -> Error {
        let older = async {
            let names: Vec<_> = self.queue.entry_names().await?.into_iter().filter(|name| *name < self.entry).collect();
            self.queue.states(names).await
        };
        // The timeout is the news, so it is reported even if the queue cannot be read.
        let older = older.await.unwrap_or_default();
        let explain = |host: &HostId| {
            let has = |entry: &EntryState, status| {
                entry.host(&host.encode()).is_some_and(|progress| progress.status() == status)
            };
            let first = |status| older.iter().find(|entry| has(entry, status));
            let summary = |entry: &EntryState| format!("{} ({})", entry.name(), entry.submission.summary(80));
            match (first(Status::Active), first(Status::Inactive)) {
                _ if has(own, Status::Active) => format!("{host} is running it"),
                (Some(entry), _) => format!("{host} is busy with {}", summary(entry)),
                (_, Some(entry)) => format!("{host} has not started the older {}", summary(entry)),
                _ => format!("{host} has not started it"),
            }
        };
        let mut reasons: Vec<_> = self.waiting.iter().take(MAX_HOSTS_NAMED).map(explain).collect();
        reasons.extend(
            (self.waiting.len() > MAX_HOSTS_NAMED)
                .then(|| format!("and {} more", self.waiting.len() - MAX_HOSTS_NAMED)),
        );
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
