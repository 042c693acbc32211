//! Recording that a failure has been dealt with. It only adds znodes, so it needs no backup.

use std::sync::Arc;

use ddlq_protocol::{AckScope, HostId, is_entry_name};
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
    is_for_earlier_too: bool,
}

impl Acknowledgement {
    /// For what went wrong with the entry `name`, on `host` or else on all.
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
        Ok(Self { queue, name: name.into(), entry, hosts, is_for_earlier_too: false })
    }

    /// For all that the cleaner has taken, up to the entry `name`. Without a host, it leaves the entries that a history names.
    pub async fn plan_up_to(queue: &Queue, name: &str, host: Option<&HostId>) -> Result<Self> {
        if queue.entry_names().await?.iter().any(|other| other == name) {
            return refuse(format!("{name} is still in the queue, so it cannot stand for what the cleaner has taken"));
        }
        Ok(Self { is_for_earlier_too: true, ..Self::plan(queue, name, host).await? })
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
        if self.is_for_earlier_too {
            let host = self.hosts.first().map(Arc::as_ref);
            return Ok(self.queue.acknowledge_cleaned(&*session, &self.name, host, &AckScope::AndEarlier).await?);
        }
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
