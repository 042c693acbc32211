//! Acknowledgements: notes in ZooKeeper that a failure has been dealt with.
//!
//! One is kept under its entry, and goes with it. For an entry that is already gone, it is kept beside the queue.

use ddlq_protocol::znode_names::ALL_HOSTS;
use ddlq_protocol::{Timestamp, late_ack_name, path, split_late_ack_name};
use ddlq_store::{Expect, Lapse, RecordingGap, Session, StoreError};

use super::no_place_beside_queue;
use crate::{Host, Queue, Result, Submission};

/// Beside the queue, the oldest make room past this number.
const MAX_LATE_ACKS: usize = 1000;

/// An acknowledgement for an entry that is gone.
#[derive(Debug)]
pub(crate) struct LateAck {
    name: String,
    pub(crate) written_at: Timestamp,
}

impl LateAck {
    pub(crate) fn covers(&self, host: &Host) -> bool {
        split_late_ack_name(&self.name).is_some_and(|(id, _)| id == ALL_HOSTS || id == host.id)
    }

    pub(crate) fn is_for_all(&self) -> bool {
        split_late_ack_name(&self.name).is_some_and(|(id, _)| id == ALL_HOSTS)
    }

    /// Whether it was given for all that a gap in a history hides.
    pub(crate) fn reaches_end_of(&self, gap: &RecordingGap) -> bool {
        match &gap.lapse {
            Lapse::Unseen { last, .. } => {
                split_late_ack_name(&self.name).is_some_and(|(_, entry)| entry >= last.as_str())
            }
            _ => self.written_at >= gap.until,
        }
    }

    /// It stands for its own entry and all before it. A name can return after a reset, so the time counts too.
    pub(super) fn reaches(&self, entry: &Submission) -> bool {
        let is_up_to_it = split_late_ack_name(&self.name).is_some_and(|(_, last)| entry.name.as_str() <= last);
        is_up_to_it && entry.created_at() <= self.written_at
    }
}

impl Queue {
    /// Records that what went wrong with `entry` has been dealt with, on `host` or else on all.
    pub async fn acknowledge(&self, session: &dyn Session, entry: &str, host: Option<&Host>) -> Result<()> {
        let id = host.map_or(ALL_HOSTS, |host| &host.id);
        let directory = self.paths.of(entry).acks();
        match session.create_if_missing(&directory, b"").await {
            Ok(_) => Ok(session.create_if_missing(&path::join(&directory, id), b"").await.map(drop)?),
            Err(StoreError::NoNode(_)) => self.acknowledge_late(session, &late_ack_name(id, entry)).await,
            Err(error) => Err(error.into()),
        }
    }

    async fn acknowledge_late(&self, session: &dyn Session, name: &str) -> Result<()> {
        let directory = self.paths.late_acks().ok_or_else(no_place_beside_queue)?;
        let path = path::join(&directory, name);
        session.create_path(&path).await?;
        // One that is given again counts from now.
        session.set(&path, b"", None).await?;
        let mut all = self.late_acks().await?;
        all.sort_by_key(|ack| ack.written_at);
        for old in &all[..all.len().saturating_sub(MAX_LATE_ACKS)] {
            session.delete_if_present(&path::join(&directory, &old.name)).await?;
        }
        Ok(())
    }

    /// Those that cannot be read are left out, so they silence nothing.
    pub(super) async fn late_acks(&self) -> Result<Vec<LateAck>> {
        let Some(directory) = self.paths.late_acks() else { return Ok(Vec::new()) };
        let names = match self.reader().list(&directory).await {
            Err(error) if error.is_connection_fault() => return Err(error.into()),
            listing => listing.ok().flatten().unwrap_or_default(),
        };
        let paths: Vec<_> = names.iter().map(|name| path::join(&directory, name)).collect();
        let nodes = self.reader().get_many(&paths, Expect::Present).await?;
        let read = names.into_iter().zip(nodes);
        Ok(read.filter_map(|(name, node)| Some(LateAck { name, written_at: node.ok()?.stat.modified_at() })).collect())
    }
}
