//! What is written to ZooKeeper around one replayed statement. All that keeps others from running it is written first, so a
//! replay that dies leaves the statement in doubt, and never to be run twice.

use std::sync::Arc;

use ddlq_protocol::{Cluster, HostId, Outcome};
use ddlq_queue::{Directories, Host, Lack, Queue};
use ddlq_store::{CreateMode, Session, StoreError, WriteOp};

use crate::{Error, Result};

pub(super) struct Claim<'a> {
    queue: &'a Queue,
    lack: &'a Lack,
    /// The host, or all of its shard if the statement replicates.
    hosts: Vec<Arc<Host>>,
    /// That shard's directory name.
    shard: Option<String>,
    /// Those of `hosts` that it has claimed the entry for.
    claimed: Vec<Arc<Host>>,
    has_made_mark: bool,
    has_made_executed: bool,
}

impl<'a> Claim<'a> {
    /// `shard` is given if the statement replicates.
    pub(super) fn new(queue: &'a Queue, lack: &'a Lack, shard: Option<Vec<HostId>>) -> Self {
        let is_in_shard = |host: &&Arc<Host>| shard.iter().flatten().any(|replica| host.is(replica));
        let mut hosts: Vec<_> = lack.entry.submission.hosts().iter().filter(is_in_shard).cloned().collect();
        hosts.push(Arc::clone(&lack.host));
        // Two replays for one shard then meet at the first claim.
        hosts.sort();
        hosts.dedup();
        let shard = shard.map(|replicas| Cluster::of([replicas]).shards[0].directory_name());
        Self { queue, lack, hosts, shard, claimed: Vec::new(), has_made_mark: false, has_made_executed: false }
    }

    /// With `force`, the claims of an earlier replay are taken over.
    pub(super) async fn take(&mut self, force: bool) -> Result<()> {
        let session = self.queue.store().session().await?;
        let entry = &self.lack.entry;
        for host in &self.hosts {
            if self.queue.claim_replay(&*session, &entry.submission, host).await? {
                self.claimed.push(Arc::clone(host));
            } else if !force {
                return Err(Error::Refused(format!("another replay has taken it up for {host}")));
            }
        }
        if self.lack.is_cleaned {
            return Ok(());
        }
        let paths = self.queue.paths().of(entry.name());
        let id = &self.lack.host.id;
        if entry.host(id).is_some_and(|own| own.mark().is_none()) {
            if self.queue.ensure_directories(&*session, entry.name(), b"ddlq replay").await? != Directories::Ready {
                return Err(Error::Refused("it is being cleaned".into()));
            }
            let mark = Outcome::in_doubt("ddlq replay has sent this statement, and has not seen its end.").to_bytes();
            self.has_made_mark = session.create_if_missing(&paths.mark(id), &mark).await?;
            if !self.has_made_mark || session.has(&paths.active_marker(id)).await? {
                return Err(Error::Refused("the host has begun it by itself".into()));
            }
        }
        if let Some(shard) = self.shard.as_deref().map(|shard| paths.shard(shard)) {
            session.create_if_missing(&paths.shards(), b"").await?;
            session.create_if_missing(&shard.directory(), b"").await?;
            self.has_made_executed = session.create_if_missing(&shard.executed(), id.as_bytes()).await?;
            let was_executed_before =
                entry.hosts.iter().any(|other| self.hosts.contains(&other.host) && other.failure().is_some());
            if !self.has_made_executed && !was_executed_before && !force || session.has(&shard.lock()).await? {
                return Err(Error::Refused("another replica has begun it for the shard".into()));
            }
        }
        Ok(())
    }

    /// For when the statement has certainly had no effect. `failure` is what the server said, if it was sent.
    pub(super) async fn withdraw(&self, failure: Option<&Outcome>) -> Result<()> {
        let session = self.queue.store().session().await?;
        let paths = self.queue.paths().of(self.lack.entry.name());
        if let Some(shard) = self.shard.as_deref().filter(|_| self.has_made_executed) {
            session.delete_if_present(&paths.shard(shard).executed()).await?;
        }
        match failure {
            Some(outcome) => self.rewrite_mark(&*session, outcome).await?,
            None if self.has_made_mark => session.delete_if_present(&paths.mark(&self.lack.host.id)).await?,
            None => {}
        }
        for host in &self.claimed {
            self.queue.withdraw_replay(&*session, &self.lack.entry.submission, host).await?;
        }
        Ok(())
    }

    pub(super) async fn confirm(&self) -> Result<()> {
        let session = self.queue.store().session().await?;
        for host in &self.hosts {
            self.queue.confirm_replay(&*session, &self.lack.entry.submission, host, &self.lack.host).await?;
        }
        Ok(self.rewrite_mark(&*session, &Outcome::SUCCESS).await?)
    }

    /// A mark that a worker wrote stays as it is.
    async fn rewrite_mark(&self, session: &dyn Session, outcome: &Outcome) -> Result<(), StoreError> {
        if !self.has_made_mark {
            return Ok(());
        }
        let path = self.queue.paths().of(self.lack.entry.name()).mark(&self.lack.host.id);
        // Caches and recorders notice a new child sooner than new data.
        let result = if session.can_create_in_multi() {
            let anew =
                [WriteOp::Delete(path.clone()), WriteOp::Create(path, outcome.to_bytes(), CreateMode::Persistent)];
            session.multi(&anew).await.map(drop)
        } else {
            session.set(&path, &outcome.to_bytes(), None).await
        };
        // The cleaner may have taken the entry meanwhile.
        ddlq_store::found(result).map(drop)
    }
}
