//! Repairs. Each is planned first, and [`Repair::apply`] saves what it touches, checks again and only then writes.

mod backup;
mod checks;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use checks::refuse;
use ddlq_protocol::escape::quote_string;
use ddlq_protocol::{HostId, Kind, Outcome, Statement, script};
use ddlq_queue::{Changes, Directories, EntryState, Host, HostProgress, Pacing, Queue, Removal, Status};
use ddlq_store::{CreateMode, Session};

use crate::{Cleaner, CleaningPlan, Result};

/// How long to watch for a worker that had read the entry just before it was skipped.
const SKIP_AFTERMATH: Duration = Duration::from_millis(300);

/// What to do to one entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Action {
    /// Ask the hosts that are running it, or this one, to stop.
    Kill(Option<HostId>),
    /// Mark it as not run on a host. `force` allows that for a host that shows signs of life.
    Skip {
        /// The host.
        host: HostId,
        /// Whether to skip it in spite of them.
        force: bool,
    },
    /// Delete it.
    Remove,
}

/// A repair that has been checked and not yet made.
#[derive(Debug)]
pub struct Repair {
    queue: Queue,
    action: Action,
    entry: Arc<EntryState>,
    hosts: Vec<Arc<Host>>,
}

/// A host that no longer runs a killed entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stopped {
    /// The host.
    pub host: Arc<Host>,
    /// What its mark says. Without a mark it may start the entry again.
    pub outcome: Option<Outcome>,
}

impl Repair {
    /// Reads the entry, and refuses what is not safe.
    pub async fn plan(queue: &Queue, entry: &str, action: Action) -> Result<Self> {
        let queue = queue.uncached();
        queue.refuse_database_log().await?;
        let names = queue.entry_names().await?;
        let Some(state) = queue.entries(names.into_iter().filter(|name| name == entry).collect()).await?.pop() else {
            return refuse(format!("there is no entry {entry}; system.ddl_entries lists them"));
        };
        let hosts = match &action {
            Action::Kill(host) => checks::kill(&state, host.as_ref())?,
            Action::Skip { host, force } => vec![checks::skip(&queue, &state, host, *force).await?],
            Action::Remove => checks::remove(&state)?,
        };
        Ok(Self { queue, action, entry: state, hosts })
    }

    /// The entry as it was read.
    pub fn entry(&self) -> &EntryState {
        &self.entry
    }

    /// The hosts to stop, the host to skip, or those that will never run a removed entry.
    pub fn hosts(&self) -> &[Arc<Host>] {
        &self.hosts
    }

    /// The statement that stops the entry on a ClickHouse server. It must go to that server itself: sent ON CLUSTER it
    /// would wait behind the very statement that it is to kill.
    pub fn kill_query(&self) -> String {
        let pattern = quote_string(&format!("{}%", script::entry_comment(self.entry.name())));
        format!("KILL QUERY WHERE query LIKE {pattern} ASYNC")
    }

    /// Whether the statement may go on as a mutation after it is killed.
    pub fn may_leave_mutation(&self) -> bool {
        matches!(Statement::new(&self.entry.submission.query).kind(), Some(Kind::Alter | Kind::Delete))
    }

    /// Saves the entry under `backup_dir`, checks again, and writes. Returns the backup's path.
    pub async fn apply(&self, backup_dir: &Path) -> Result<PathBuf> {
        let name = self.entry.name();
        let paths = self.queue.paths().of(name);
        let backup = backup::save(&self.queue, &[name], backup_dir).await?;
        let now = Self::plan(&self.queue, name, self.action.clone()).await?;
        if !now.entry.submission.is_same_entry(&self.entry.submission) {
            return refuse(format!("{name} is now another entry of the same name; look again"));
        }
        let session = self.queue.store().session().await?;
        match self.action {
            Action::Kill(_) => {
                session.create_if_missing(&paths.kill(), b"").await?;
                for host in now.hosts.iter().filter(|host| self.hosts.contains(host)) {
                    session.create_if_missing(&paths.kill_marker(&host.id), b"").await?;
                }
            }
            Action::Skip { .. } => self.skip(&*session).await?,
            Action::Remove => {
                if self.queue.remove_entry(&*session, name).await? == Removal::InUse {
                    return refuse(format!("a host started {name} just now, so it stays; use ddlq kill first"));
                }
            }
        }
        Ok(backup)
    }

    /// After a kill, waits until none of its [`hosts`](Self::hosts) is active on the entry. `None` if one still is when
    /// `patience` has run out.
    pub async fn wait_until_stopped(&self, patience: Duration) -> Result<Option<Vec<Stopped>>> {
        let name = self.entry.name();
        let changes = Changes::new(self.queue.store(), self.queue.paths().of(name).active(), Pacing::INTERACTIVE);
        let mut changes = changes.with_timeout(Some(patience));
        loop {
            changes.next().await?;
            let is_last_look = changes.is_past_deadline();
            let entry = self.queue.entries(vec![name.to_owned()]).await?.pop();
            let progress = |host: &Host| entry.as_ref()?.host(&host.id);
            if !self.hosts.iter().any(|host| progress(host).is_some_and(|host| host.status() == Status::Active)) {
                let stopped = |host: &Arc<Host>| {
                    let mark = progress(host).and_then(HostProgress::mark);
                    Stopped { host: Arc::clone(host), outcome: mark.map(|mark| mark.outcome.clone()) }
                };
                return Ok(Some(self.hosts.iter().map(stopped).collect()));
            }
            if is_last_look {
                return Ok(None);
            }
        }
    }

    async fn skip(&self, session: &dyn Session) -> Result<()> {
        let name = self.entry.name();
        let host = &self.hosts[0];
        let paths = self.queue.paths().of(name);
        if self.queue.ensure_directories(session, name, b"ddlq skip").await? != Directories::Ready {
            return refuse(format!("{name} is being deleted; use ddlq remove to complete that"));
        }
        let mark = paths.mark(&host.id);
        let data = Outcome::skipped().to_bytes();
        session.create(&mark, &data, CreateMode::Persistent).await?;
        for pause in [Duration::ZERO, SKIP_AFTERMATH] {
            tokio::time::sleep(pause).await;
            let is_active = session.get(&paths.active_marker(&host.id)).await?.is_some();
            if is_active || session.get(&mark).await?.is_some_and(|node| node.data != data) {
                return refuse(format!(
                    "the mark is written, but {host} started {name} anyway; check that host, and use ddlq kill if it \
                     is still running"
                ));
            }
        }
        Ok(())
    }
}

/// Runs a cleaner's plan once, after saving its entries under `backup_dir`. Returns the backup's path and the number of
/// entries removed.
pub async fn clean(
    queue: &Queue,
    cleaner: &Cleaner,
    plan: &CleaningPlan,
    backup_dir: &Path,
) -> Result<(PathBuf, usize)> {
    let names: Vec<_> = plan.remove.iter().map(|entry| entry.name()).collect();
    let backup = backup::save(queue, &names, backup_dir).await?;
    let saved: HashSet<_> = plan.remove.iter().map(|entry| entry.submission.id()).collect();
    let mut still_due = cleaner.plan().await?;
    still_due.remove.retain(|entry| saved.contains(&entry.submission.id()));
    Ok((backup, cleaner.remove(&still_due).await?))
}
