//! Recording that a failure has been dealt with. It only adds znodes, so it needs no backup.

use std::sync::Arc;

use ddlq_protocol::{HostId, is_entry_name};
use ddlq_queue::{EntryState, Host, Queue};

use super::checks::{progress_of, refuse};
use crate::Result;

/// An acknowledgement that has been checked and not yet recorded.
#[derive(Debug)]
pub struct Acknowledgement {
    queue: Queue,
    name: String,
    entry: Option<Arc<EntryState>>,
    hosts: Vec<Arc<Host>>,
}

impl Acknowledgement {
    /// For what went wrong with the entry `name`, on `host` or else on all. An entry that the cleaner has taken stands for
    /// all that a host missed until now.
    pub async fn plan(queue: &Queue, name: &str, host: Option<&HostId>) -> Result<Self> {
        let queue = queue.uncached();
        queue.refuse_database_log().await?;
        let names = queue.entry_names().await?;
        let was_cleaned = is_entry_name(name) && names.last().is_some_and(|newest| name < newest.as_str());
        let entry = queue.entries(names.into_iter().filter(|other| other == name).collect()).await?.pop();
        let hosts = match &entry {
            Some(entry) => hosts_to_settle(entry, host)?,
            None if was_cleaned => host.iter().map(|host| Arc::new(Host::from(*host))).collect(),
            None => return refuse(format!("there is no entry {name}; system.ddl_entries lists them")),
        };
        Ok(Self { queue, name: name.into(), entry, hosts })
    }

    /// The entry as it was read, unless it has been cleaned.
    pub fn entry(&self) -> Option<&EntryState> {
        self.entry.as_deref()
    }

    /// The hosts that it holds for. Empty means all.
    pub fn hosts(&self) -> &[Arc<Host>] {
        &self.hosts
    }

    /// Writes it to ZooKeeper, where everyone's doctor sees it.
    pub async fn apply(&self) -> Result<()> {
        let session = self.queue.store().session().await?;
        if self.hosts.is_empty() {
            self.queue.acknowledge(&*session, &self.name, None).await?;
        }
        for host in &self.hosts {
            self.queue.acknowledge(&*session, &self.name, Some(host)).await?;
        }
        Ok(())
    }
}

/// A host that has yet to finish is left out, since no one can have dealt with a failure that is yet to come.
fn hosts_to_settle(entry: &EntryState, host: Option<&HostId>) -> Result<Vec<Arc<Host>>> {
    let name = entry.name();
    let may_have_run_twice = entry.submission.statement().changes_more_when_repeated();
    if !may_have_run_twice && entry.hosts.iter().all(|progress| progress.failure().is_none()) {
        return refuse(format!("{name} has failed on no host, so there is nothing to acknowledge"));
    }
    let Some(host) = host else {
        let finished =
            entry.hosts.iter().filter(|progress| progress.mark().is_some() && !entry.is_finished_everywhere());
        return Ok(finished.map(|progress| Arc::clone(&progress.host)).collect());
    };
    let progress = progress_of(entry, host)?;
    if progress.mark().is_none() {
        return refuse(format!("{host} has not finished {name}; to keep it from running there, use ddlq skip"));
    }
    Ok(vec![Arc::clone(&progress.host)])
}
