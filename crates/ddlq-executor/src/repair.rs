//! Repairs. Each is planned first, and [`Repair::apply`] saves what it touches, checks again and only then writes.

use std::collections::HashMap;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::{HostId, Outcome, Statement};
use ddlq_queue::{Directories, EntryState, Host, Queue, Removal, Secrets, Status};
use ddlq_store::{CreateMode, Session};

use crate::journal::{private_file, storage_fault};
use crate::{Cleaner, CleaningPlan, Error, Result};

/// How long to watch for a worker that had read the entry just before it was skipped.
const SKIP_AFTERMATH: std::time::Duration = std::time::Duration::from_millis(300);

pub(crate) fn is_skip_mark(data: &[u8]) -> bool {
    Outcome::parse(data).is_ok_and(|outcome| outcome.is_skip())
}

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
        /// See above.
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

fn refuse<T>(message: String) -> Result<T> {
    Err(Error::Refused(message))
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
        let find = |wanted: &HostId| {
            state.hosts.iter().find(|progress| progress.host.is(wanted)).ok_or_else(|| {
                let listed: Vec<_> = state.submission.hosts().iter().take(10).map(ToString::to_string).collect();
                Error::Refused(format!("{entry} is not for {wanted}; its hosts are {}", listed.join(", ")))
            })
        };
        let active: Vec<_> = state
            .hosts
            .iter()
            .filter(|progress| progress.status() == Status::Active)
            .map(|progress| Arc::clone(&progress.host))
            .collect();
        let hosts = match &action {
            Action::Kill(None) if active.is_empty() => {
                return refuse(format!("no host is running {entry}; to keep a host from starting it, use ddlq skip"));
            }
            Action::Kill(None) => active,
            Action::Kill(Some(host)) if find(host)?.status() != Status::Active => {
                return refuse(format!("{host} is not running {entry}; to keep it from starting, use ddlq skip"));
            }
            Action::Kill(Some(host)) => vec![Arc::clone(&find(host)?.host)],
            Action::Remove if let Some(host) = active.first() => {
                return refuse(format!(
                    "{host} is running {entry}, and deleting the entry would not stop it; use ddlq kill first"
                ));
            }
            Action::Remove => state
                .hosts
                .iter()
                .filter(|progress| progress.is_waiting())
                .map(|progress| Arc::clone(&progress.host))
                .collect(),
            Action::Skip { host, force } => {
                let progress = find(host)?;
                match progress.status() {
                    Status::Inactive => {}
                    Status::Active => return refuse(format!("{host} is running {entry}; use ddlq kill to stop it")),
                    Status::Finished => {
                        return refuse(format!("{host} has already finished {entry}, so there is nothing to skip"));
                    }
                    _ => return refuse(format!("{entry} is being deleted or cannot be read; use ddlq remove")),
                }
                if let (false, Some(sign)) = (force, sign_of_life(&queue, &state, &progress.host).await?) {
                    return refuse(format!(
                        "{host} shows signs of life ({sign}) and may be about to start {entry}; add --force to skip \
                         it anyway"
                    ));
                }
                vec![Arc::clone(&progress.host)]
            }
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
        let tag = quote_string(&format!("/* ddl_entry={} */%", self.entry.name()));
        format!("KILL QUERY WHERE query LIKE {tag} ASYNC")
    }

    /// Whether the statement may go on as a mutation after it is killed.
    pub fn may_leave_mutation(&self) -> bool {
        matches!(
            Statement::new(&self.entry.submission.query).kind(),
            Some(ddlq_protocol::Kind::Alter | ddlq_protocol::Kind::Delete)
        )
    }

    /// Saves the entry under `backup_dir`, checks again, and writes. Returns the backup's path.
    pub async fn apply(&self, backup_dir: &Path) -> Result<PathBuf> {
        let (name, paths) = (self.entry.name(), self.queue.paths());
        let backup = save(&self.queue, &[name], backup_dir).await?;
        let now = Self::plan(&self.queue, name, self.action.clone()).await?;
        if !now.entry.submission.is_same_entry(&self.entry.submission) {
            return refuse(format!("{name} is now another entry of the same name; look again"));
        }
        let session = self.queue.store().session().await?;
        match self.action {
            Action::Kill(_) => {
                session.create_if_missing(&paths.under(name, &["kill"]), b"").await?;
                for host in now.hosts.iter().filter(|host| self.hosts.contains(host)) {
                    session.create_if_missing(&paths.under(name, &["kill", &host.id]), b"").await?;
                }
            }
            Action::Skip { .. } => self.skip(&*session).await?,
            Action::Remove if self.queue.remove_entry(&*session, name).await? == Removal::InUse => {
                return refuse(format!("a host started {name} just now, so it stays; use ddlq kill first"));
            }
            Action::Remove => {}
        }
        Ok(backup)
    }

    async fn skip(&self, session: &dyn Session) -> Result<()> {
        let (name, host, paths) = (self.entry.name(), &self.hosts[0], self.queue.paths());
        if self.queue.ensure_directories(session, name, b"ddlq skip").await? != Directories::Ready {
            return refuse(format!("{name} is being deleted; use ddlq remove to complete that"));
        }
        let (mark, data) = (paths.under(name, &["finished", &host.id]), Outcome::skipped().to_bytes());
        session.create(&mark, &data, CreateMode::Persistent).await?;
        for pause in [std::time::Duration::ZERO, SKIP_AFTERMATH] {
            tokio::time::sleep(pause).await;
            let is_active = session.get(&paths.under(name, &["active", &host.id])).await?.is_some();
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

async fn sign_of_life(queue: &Queue, entry: &EntryState, host: &Host) -> Result<Option<&'static str>> {
    if queue.reader().get(&queue.paths().liveness_marker(&host.id)).await?.is_some() {
        return Ok(Some("its registry marker"));
    }
    let active = queue.reader().get(&queue.paths().under(entry.name(), &["active"])).await?.unwrap_or_default();
    if entry.restarts(active.stat.cversion) > 0 {
        return Ok(Some("hosts keep coming and going under `active`"));
    }
    let all = queue.states(queue.entry_names().await?).await?;
    let is_busy =
        all.iter().any(|other| other.host(&host.id).is_some_and(|progress| progress.status() == Status::Active));
    Ok(is_busy.then_some("it is running another entry"))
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
    let backup = save(queue, &names, backup_dir).await?;
    let saved: HashMap<_, _> = plan.remove.iter().map(|entry| (entry.name(), &entry.submission)).collect();
    let mut still_due = cleaner.plan().await?;
    still_due.remove.retain(|entry| saved.get(entry.name()).is_some_and(|old| old.is_same_entry(&entry.submission)));
    Ok((backup, cleaner.remove(&still_due).await?))
}

/// Writes these entries, unmasked, to a new snapshot that only its owner can read.
async fn save(queue: &Queue, entries: &[&str], directory: &Path) -> Result<PathBuf> {
    if queue.store().frozen_at().is_some() {
        return Err(ddlq_store::StoreError::ReadOnly.into());
    }
    let unmasked = queue.clone().with_secrets(Secrets::Shown);
    let dump = unmasked.dump_subtrees(entries.iter().map(|name| queue.paths().entry(name)).collect()).await?;
    if let Some(error) = dump.unreadable.first() {
        return refuse(format!("nothing was changed, because the backup would be incomplete: {error}"));
    }
    let stamp = chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ");
    let path = directory.join(format!("ddlq-backup-{stamp}-{}.jsonl", &uuid::Uuid::new_v4().to_string()[..4]));
    let write = || {
        std::fs::create_dir_all(directory)?;
        let file = private_file().create_new(true).open(&path)?;
        dump.write(BufWriter::new(&file))?;
        file.sync_all()?;
        std::fs::File::open(directory)?.sync_all()
    };
    write().map_err(|error| storage_fault(directory, &error))?;
    Ok(path)
}
