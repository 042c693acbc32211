//! The writes whose order matters: an entry's directories, and its removal.
//!
//! `finished` without `active` tells every worker that the entry is being deleted. `active` without `finished` makes
//! ClickHouse run the statement, fail to mark it, and run it again for ever. No step here can leave the second state.

use ddlq_protocol::znode_names::{ACTIVE, FINISHED};
use ddlq_store::{CreateMode, Expect, Meter, Result, Session, StoreError, WriteOp, found};

use crate::{Queue, QueueError};

/// The state of an entry's `active` and `finished`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directories {
    /// Both exist.
    Ready,
    /// Another worker has made `finished` and has yet to make `active`.
    Pending,
    /// The entry is gone or being deleted.
    Gone,
}

/// What came of removing an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// It is gone, by this hand or another's.
    Removed,
    /// A host is active on it, so it stays.
    InUse,
}

impl Queue {
    /// Fails if the path is a Replicated database's log, whose entries look much like the queue's. Whatever writes
    /// calls this first.
    pub async fn refuse_database_log(&self) -> crate::Result<()> {
        const ENTRIES_CHECKED: usize = 32;
        let queue = self.paths.queue();
        let signs: Vec<_> = if queue == "/" {
            // A chroot hides the name and the parent, so only the entries can tell.
            let names = self.newest_entry_names(ENTRIES_CHECKED).await?;
            names.iter().map(|name| self.paths.of(name).committed()).collect()
        } else {
            self.paths.database_log_pointer().into_iter().collect()
        };
        let nodes = self.reader().get_many(&signs, Expect::MaybeMissing).await?;
        if nodes.iter().all(|node| matches!(node, Err(StoreError::NoNode(_)))) {
            Ok(())
        } else {
            Err(QueueError::DatabaseLog { path: queue.to_owned() })
        }
    }

    /// Creates both directories in one step, if the server can. Otherwise that is left to the workers.
    pub async fn create_directories(&self, session: &dyn Session, entry: &str) -> Result<()> {
        let paths = self.paths.of(entry);
        let create = |path| WriteOp::Create(path, Vec::new(), CreateMode::Persistent);
        if session.can_create_in_multi() {
            match session.multi(&[create(paths.active()), create(paths.finished())]).await {
                Ok(_) | Err(StoreError::NodeExists(_) | StoreError::NoNode(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Makes the directories that a worker needs, where that is safe. Where it takes two steps, `finished` comes first
    /// and holds `signature`, so that its maker, and no one else, can take the second step after a crash.
    pub async fn ensure_directories(
        &self,
        session: &dyn Session,
        entry: &str,
        signature: &[u8],
    ) -> Result<Directories> {
        loop {
            match self.step_towards_directories(session, entry, signature).await {
                Ok(Some(state)) => return Ok(state),
                // If the entry went during a create, the next step sees that.
                Ok(None) | Err(StoreError::NoNode(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Either says how things stand, or creates something and returns `None`.
    async fn step_towards_directories(
        &self,
        session: &dyn Session,
        entry: &str,
        signature: &[u8],
    ) -> Result<Option<Directories>> {
        let paths = self.paths.of(entry);
        let wanted = [paths.finished(), paths.active(), paths.node()];
        let mut nodes = session.get_many(&wanted, Expect::MaybeMissing, &Meter::default()).await?;
        let finished = found(nodes.remove(0));
        let active = found(nodes.remove(0));
        let entry_node = found(nodes.remove(0));
        if let Ok(None) = entry_node {
            return Ok(Some(Directories::Gone));
        }
        let Some(finished) = finished? else {
            if session.can_create_in_multi() && matches!(active, Ok(None)) && entry_node.is_ok() {
                self.create_directories(session, entry).await?;
            } else {
                session.create_if_missing(&paths.finished(), signature).await?;
            }
            return Ok(None);
        };
        if active?.is_some() {
            return Ok(Some(Directories::Ready));
        }
        // If the entry's children have changed only once, no cleaner has removed an `active`.
        let never_had_active = entry_node?.is_some_and(|node| node.stat.cversion <= 1);
        if !never_had_active {
            // `active` may have been made between the reads.
            let has_active = session.get(&paths.active()).await?.is_some();
            return Ok(Some(if has_active { Directories::Ready } else { Directories::Gone }));
        }
        if finished.data != signature {
            return Ok(Some(Directories::Pending));
        }
        session.create_if_missing(&paths.active(), b"").await?;
        Ok(None)
    }

    /// Deletes an entry in ClickHouse's order, or completes a deletion. Other cleaners may be doing the same.
    pub async fn remove_entry(&self, session: &dyn Session, entry: &str) -> Result<Removal> {
        const ATTEMPTS: usize = 5;
        for _ in 0..ATTEMPTS {
            match self.try_removing(session, entry).await {
                Ok(()) => return Ok(Removal::Removed),
                Err(StoreError::NotEmpty(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Removal::InUse)
    }

    /// Fails with [`StoreError::NotEmpty`] if a host is at work on the entry.
    async fn try_removing(&self, session: &dyn Session, entry: &str) -> Result<()> {
        let paths = self.paths.of(entry);
        session.delete_if_present(&paths.active()).await?;
        let children = session.list(&paths.node()).await?.unwrap_or_default();
        // An `active` here was made just now, and marks must not be erased while it stands.
        if children.iter().any(|name| name == ACTIVE) {
            return Err(StoreError::NotEmpty(paths.node()));
        }
        for name in &children {
            let child = self.paths.under(entry, &[name]);
            session.delete_children(&child).await?;
            if name != FINISHED {
                session.delete_if_present(&child).await?;
            }
        }
        // `finished` goes with the entry. An entry without it would look new, and be run again.
        let both =
            [WriteOp::Check(paths.node(), None), WriteOp::Delete(paths.finished()), WriteOp::Delete(paths.node())];
        match session.multi(&both).await {
            Ok(_) => Ok(()),
            Err(StoreError::NoNode(_)) => session.delete_if_present(&paths.node()).await,
            Err(error) => Err(error),
        }
    }
}
