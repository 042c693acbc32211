//! The record of what has been replayed.
//!
//! It is beside the queue even while the entry exists, because a history remembers a failure after the cleaner has taken all
//! that was under the entry. Each host has a directory. An entry is *claimed* there before its statement is sent, so that a
//! replay that dies, or a second one beside it, repeats nothing. A second znode says that it is done, and where it ran.

use std::collections::HashMap;
use std::sync::Arc;

use ddlq_protocol::{Timestamp, path};
use ddlq_store::{CreateMode, Expect, Session, StoreError, found};

use super::no_place_beside_queue;
use crate::{Host, Queue, Result, Submission};

/// For one host. Past this number the oldest go, and the directory's data says up to when.
const MAX_ZNODES: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Replayed {
    /// It was sent, and no one saw it succeed.
    Claimed,
    /// It has succeeded on this host, or on a replica of its shard.
    Done { by: Arc<Host> },
    /// It is older than the records that are kept.
    Forgotten,
    /// The records cannot be read, for this reason.
    Unknown(String),
}

#[derive(Debug, Default)]
pub(super) struct Replays {
    by_host: HashMap<String, OfHost>,
    fault: Option<String>,
}

#[derive(Debug, Default)]
struct OfHost {
    by_id: HashMap<String, Replayed>,
    forgotten_until: Option<Timestamp>,
}

impl Replays {
    pub(super) fn of(&self, entry: &Submission, host: &Host) -> Option<Replayed> {
        if let Some(fault) = &self.fault {
            return Some(Replayed::Unknown(fault.clone()));
        }
        let records = self.by_host.get(&host.id)?;
        let is_forgotten = Some(entry.created_at()) <= records.forgotten_until;
        records.by_id.get(&id_of(entry)).cloned().or(is_forgotten.then_some(Replayed::Forgotten))
    }
}

/// It leaves out the entry's name, which a history changes after a reset. Ids sort by age.
fn id_of(entry: &Submission) -> String {
    format!("{:013}-{:x}", entry.create_time, entry.czxid)
}

impl Queue {
    fn replays_of(&self, host: &Host) -> Result<String, StoreError> {
        Ok(path::join(&self.paths.replays().ok_or_else(no_place_beside_queue)?, &host.id))
    }

    /// Records that `entry` is about to be replayed for `host`. False if it has been claimed before.
    pub async fn claim_replay(&self, session: &dyn Session, entry: &Submission, host: &Host) -> Result<bool> {
        let directory = self.replays_of(host)?;
        session.create_path(&directory).await?;
        match session
            .create(&path::join(&directory, &id_of(entry)), entry.name.as_bytes(), CreateMode::Persistent)
            .await
        {
            Ok(_) => Ok(true),
            Err(StoreError::NodeExists(_)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Takes a claim back. The statement must have had no effect.
    pub async fn withdraw_replay(&self, session: &dyn Session, entry: &Submission, host: &Host) -> Result<()> {
        Ok(session.delete_if_present(&path::join(&self.replays_of(host)?, &id_of(entry))).await?)
    }

    /// Records that `host` has `entry` now, since its statement has succeeded on `ran_on`.
    pub async fn confirm_replay(
        &self,
        session: &dyn Session,
        entry: &Submission,
        host: &Host,
        ran_on: &Host,
    ) -> Result<()> {
        let directory = self.replays_of(host)?;
        session.create_if_missing(&path::join(&directory, &format!("{}@{}", id_of(entry), ran_on.id)), b"").await?;

        let names = session.list(&directory).await?.unwrap_or_default();
        let surplus = &names[..names.len().saturating_sub(MAX_ZNODES)];
        if let Some((time, _)) = surplus.last().and_then(|name| name.split_once('-')) {
            // First, so that no entry is ever without a record.
            let earlier = session.get(&directory).await?.unwrap_or_default().data;
            session.set(&directory, time.as_bytes().max(&earlier), None).await?;
            for name in surplus {
                session.delete_if_present(&path::join(&directory, name)).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn replays(&self) -> Result<Replays> {
        match self.read_replays().await {
            Ok(by_host) => Ok(Replays { by_host, fault: None }),
            Err(error) if error.is_connection_fault() => Err(error.into()),
            Err(error) => Ok(Replays { fault: Some(error.to_string()), ..Replays::default() }),
        }
    }

    async fn read_replays(&self) -> Result<HashMap<String, OfHost>, StoreError> {
        let Some(root) = self.paths.replays() else { return Ok(HashMap::new()) };
        let ids = self.reader().list(&root).await?.unwrap_or_default();
        let directories: Vec<_> = ids.iter().map(|id| path::join(&root, id)).collect();
        // The listings come first, since a record goes only after the directory's data covers it.
        let listings = self.reader().list_many(&directories, Expect::Present).await?;
        let nodes = self.reader().get_many(&directories, Expect::Present).await?;
        let mut by_host = HashMap::new();
        for ((id, names), node) in ids.into_iter().zip(listings).zip(nodes) {
            let data = found(node)?.unwrap_or_default().data;
            let forgotten_until = String::from_utf8_lossy(&data).parse().ok().map(Timestamp::from_millis);
            let mut records = OfHost { forgotten_until, ..OfHost::default() };
            for name in found(names)?.unwrap_or_default() {
                match name.split_once('@') {
                    Some((id, by)) => {
                        records.by_id.insert(id.into(), Replayed::Done { by: Arc::new(Host::from_id(by)) });
                    }
                    None => {
                        records.by_id.entry(name).or_insert(Replayed::Claimed);
                    }
                }
            }
            by_host.insert(id, records);
        }
        Ok(by_host)
    }
}
