//! What `ddlq ack` and `ddlq replay` keep in ZooKeeper, so that everyone's doctor sees it.

mod acks;
mod replays;

use ddlq_protocol::AckScope;
use ddlq_store::StoreError;

use crate::{Host, Queue, Result, Submission};
use acks::LateAck;
pub(crate) use replays::Replayed;
use replays::Replays;

/// All that is kept beside the queue.
#[derive(Debug, Default)]
pub(crate) struct Records {
    pub(crate) late_acks: Vec<LateAck>,
    replays: Replays,
}

impl Records {
    /// Whether an entry that is gone has been dealt with on `host`.
    pub(crate) fn acks_cleaned(&self, entry: &Submission, host: &Host) -> bool {
        self.late_acks.iter().any(|ack| ack.covers(host) && ack.reaches(entry))
    }

    /// Whether a person has said so, and not only a replay that left it out.
    pub(crate) fn acks_cleaned_by_hand(&self, entry: &Submission, host: &Host) -> bool {
        let mut by_hand = self.late_acks.iter().filter(|ack| !matches!(ack.scope, AckScope::JudgedFrom(_)));
        by_hand.any(|ack| ack.covers(host) && ack.reaches(entry))
    }

    pub(crate) fn replay_of(&self, entry: &Submission, host: &Host) -> Option<Replayed> {
        self.replays.of(entry, host)
    }
}

impl Queue {
    pub(crate) async fn records(&self) -> Result<Records> {
        let (late_acks, replays) = futures::try_join!(self.late_acks(), self.replays())?;
        Ok(Records { late_acks, replays })
    }
}

fn no_place_beside_queue() -> StoreError {
    let reason = "a queue at the root of a chroot has no place beside it; name the chroot one level higher";
    StoreError::Invalid { path: "/".into(), reason: reason.into() }
}
