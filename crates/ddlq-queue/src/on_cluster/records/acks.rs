//! Acknowledgements: notes in ZooKeeper that a failure has been dealt with.
//!
//! One is kept under its entry, and goes with it. For an entry that is already gone, it is kept beside the queue.

use ddlq_protocol::znode_names::ALL_HOSTS;
use ddlq_protocol::{AckScope, Timestamp, late_ack_name, path, split_late_ack_name};
use ddlq_store::{Expect, GapCause, RecordingGap, Session, StoreError};

use super::no_place_beside_queue;
use crate::{Host, Queue, Result, Submission};

/// Beside the queue, the oldest make room past this number.
const MAX_LATE_ACKS: usize = 1000;

/// An acknowledgement for an entry that is gone.
#[derive(Debug)]
pub(crate) struct LateAck {
    /// It may be [`ALL_HOSTS`].
    host_id: String,
    entry: String,
    pub(crate) scope: AckScope,
    pub(crate) written_at: Timestamp,
}

impl LateAck {
    pub(crate) fn covers(&self, host: &Host) -> bool {
        self.is_for_all() || self.host_id == host.id
    }

    pub(crate) fn is_for_all(&self) -> bool {
        self.host_id == ALL_HOSTS
    }

    /// Whether it was given for all that a gap in a history hides.
    pub(crate) fn reaches_end_of(&self, gap: &RecordingGap) -> bool {
        let is_late_enough = match &gap.cause {
            GapCause::Unseen { last, .. } => self.entry >= *last,
            _ => self.written_at >= gap.until,
        };
        self.scope == AckScope::AndEarlier && is_late_enough
    }

    /// Whether it is for this entry, which a history has.
    pub(super) fn reaches(&self, entry: &Submission) -> bool {
        let is_in_scope = match &self.scope {
            AckScope::Only => entry.name == self.entry,
            // One for all hosts closes a gap. What a host is known to have lost before that gap, it still lacks.
            AckScope::AndEarlier => entry.name <= self.entry && !self.is_for_all(),
            AckScope::JudgedFrom(first) => *first <= entry.name && entry.name <= self.entry,
        };
        // A name can return after a reset.
        is_in_scope && entry.created_at() <= self.written_at
    }
}

impl Queue {
    /// Records that what went wrong with `entry` has been dealt with, on `host` or else on all.
    pub async fn acknowledge(&self, session: &dyn Session, entry: &str, host: Option<&Host>) -> Result<()> {
        let id = host.map_or(ALL_HOSTS, |host| &host.id);
        let directory = self.paths.of(entry).acks();
        match session.create_if_missing(&directory, b"").await {
            Ok(_) => Ok(session.create_if_missing(&path::join(&directory, id), b"").await.map(drop)?),
            Err(StoreError::NoNode(_)) => self.acknowledge_cleaned(session, entry, host, &AckScope::Only).await,
            Err(error) => Err(error.into()),
        }
    }

    /// The same for an entry that the cleaner has taken, and for the earlier ones in `scope`.
    pub async fn acknowledge_cleaned(
        &self,
        session: &dyn Session,
        entry: &str,
        host: Option<&Host>,
        scope: &AckScope,
    ) -> Result<()> {
        let directory = self.paths.late_acks().ok_or_else(no_place_beside_queue)?;
        let path = path::join(&directory, &late_ack_name(host.map_or(ALL_HOSTS, |host| &host.id), entry, scope));
        session.create_path(&path).await?;
        // One that is given again counts from now.
        session.set(&path, b"", None).await?;
        let mut all = self.late_acks().await?;
        all.sort_by_key(|ack| ack.written_at);
        for old in &all[..all.len().saturating_sub(MAX_LATE_ACKS)] {
            let name = late_ack_name(&old.host_id, &old.entry, &old.scope);
            session.delete_if_present(&path::join(&directory, &name)).await?;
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
        let mut acks = Vec::new();
        for (name, node) in names.iter().zip(nodes) {
            if let (Some((host_id, entry, scope)), Ok(node)) = (split_late_ack_name(name), node) {
                let written_at = node.stat.modified_at();
                acks.push(LateAck { host_id: host_id.into(), entry: entry.into(), scope, written_at });
            }
        }
        Ok(acks)
    }
}
