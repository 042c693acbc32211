//! The writes whose order matters: an entry's directories, and its removal.
//!
//! `finished` without `active` tells every worker that the entry is being deleted. `active` without `finished` makes
//! ClickHouse run the statement, fail to mark it, and run it again for ever. No step here can leave the second state.

use ddlq_protocol::ENTRY_PREFIX;
use ddlq_store::{CreateMode, Expect, Meter, Result, Session, StoreError, WriteOp, path};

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
        let queue = self.paths.queue();
        let mut signs = Vec::new();
        match path::split(queue) {
            Some((database, "log")) => signs.push(path::join(database, "max_log_ptr")),
            Some(_) => {}
            // A chroot hides the name and the parent, so only the entries can tell.
            None => {
                let names = self.reader.list(queue).await?.unwrap_or_default();
                let newest = names.iter().rev().filter(|name| name.starts_with(ENTRY_PREFIX)).take(32);
                signs.extend(newest.map(|name| self.paths.under(name, &["committed"])));
            }
        }
        let nodes = self.reader.get_many(&signs, Expect::MaybeMissing).await?;
        if nodes.iter().all(|node| matches!(node, Err(StoreError::NoNode(_)))) {
            Ok(())
        } else {
            Err(QueueError::DatabaseLog { path: queue.to_owned() })
        }
    }

    /// Creates both directories in one step, if the server can. Otherwise that is left to the workers.
    pub async fn create_directories(&self, session: &dyn Session, entry: &str) -> Result<()> {
        let create = |name| WriteOp::Create(self.paths.under(entry, &[name]), Vec::new(), CreateMode::Persistent);
        if session.can_create_in_multi() {
            match session.multi(&[create("active"), create("finished")]).await {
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
        let paths = [&["finished"][..], &["active"], &[]].map(|parts| self.paths.under(entry, parts));
        loop {
            let nodes = session.get_many(&paths, Expect::MaybeMissing, &Meter::default()).await?;
            let created = match &nodes[..] {
                [.., Err(StoreError::NoNode(_))] => return Ok(Directories::Gone),
                [Ok(_), Ok(_), _] => return Ok(Directories::Ready),
                // Only one change to the entry's children, ever: no cleaner has removed an `active`.
                [Ok(finished), Err(StoreError::NoNode(_)), Ok(parent)] if parent.stat.cversion <= 1 => {
                    if finished.data != signature {
                        return Ok(Directories::Pending);
                    }
                    session.create_if_missing(&paths[1], b"").await.map(drop)
                }
                [Ok(_), Err(StoreError::NoNode(_)), Ok(_)] => {
                    // `active` may have been made between the reads.
                    return Ok(if session.get(&paths[1]).await?.is_some() {
                        Directories::Ready
                    } else {
                        Directories::Gone
                    });
                }
                [Err(StoreError::NoNode(_)), Err(StoreError::NoNode(_)), Ok(_)] if session.can_create_in_multi() => {
                    self.create_directories(session, entry).await
                }
                [Err(StoreError::NoNode(_)), ..] => session.create_if_missing(&paths[0], signature).await.map(drop),
                _ => nodes.into_iter().try_for_each(|node| node.map(drop).or_else(ignore_missing)),
            };
            created.or_else(ignore_missing)?;
        }
    }

    /// Deletes an entry in ClickHouse's order, or completes a deletion. Other cleaners may be doing the same.
    pub async fn remove_entry(&self, session: &dyn Session, entry: &str) -> Result<Removal> {
        const ATTEMPTS: usize = 5;
        let (root, finished) = (self.paths.entry(entry), self.paths.under(entry, &["finished"]));
        for _ in 0..ATTEMPTS {
            let attempt = async {
                session.delete_if_present(&self.paths.under(entry, &["active"])).await?;
                let children = session.list(&root).await?.unwrap_or_default();
                // An `active` here was made just now, and marks must not be erased while it stands.
                if children.iter().any(|name| name == "active") {
                    return Err(StoreError::NotEmpty(root.clone()));
                }
                for name in &children {
                    let child = self.paths.under(entry, &[name]);
                    session.delete_children(&child).await?;
                    if child != finished {
                        session.delete_if_present(&child).await?;
                    }
                }
                let both = [
                    WriteOp::Check(root.clone(), None),
                    WriteOp::Delete(finished.clone()),
                    WriteOp::Delete(root.clone()),
                ];
                match session.multi(&both).await {
                    Err(StoreError::NoNode(_)) => session.delete_if_present(&root).await,
                    other => other.map(drop),
                }
            };
            match attempt.await {
                Ok(()) => return Ok(Removal::Removed),
                Err(StoreError::NotEmpty(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(Removal::InUse)
    }
}

fn ignore_missing(error: StoreError) -> Result<()> {
    if matches!(error, StoreError::NoNode(_)) { Ok(()) } else { Err(error) }
}
