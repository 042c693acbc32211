//! Statements that one replica runs for its whole shard.
//!
//! ClickHouse lets the next holder of the lock try again. Here the one attempt goes to whoever raises
//! `tries_to_execute` from 0. In the same transaction that replica signs an extra node, `attempt`, so that it knows its
//! own turn after a lost reply and the others know whom to wait for. A turn that came to nothing is given back.
//!
//! Every such transaction checks the counter's version, so one that lands late has no effect after a newer one.

use ddlq_protocol::{EntryPaths, HostId, Outcome, ShardPaths};
use ddlq_queue::{Changes, Pacing};
use ddlq_store::{Session, StoreError, Update};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::interrupted::Interrupted;
use super::markers::{Presence, release, try_claim};
use crate::outcomes::killed;

pub(super) enum Turn {
    Ours,
    /// This host is not to run it, and reports this.
    Settled(Outcome),
}

pub(super) struct Shard<'a> {
    presence: &'a Presence,
    entry: EntryPaths<'a>,
    paths: ShardPaths<'a>,
}

/// What the counter and `attempt` say.
struct Tries {
    count: u32,
    version: i32,
    /// The host id and UUID of the ddlq worker that has the last try. `None` if that is a ClickHouse server's.
    signature: Option<String>,
}

impl<'a> Shard<'a> {
    pub(super) fn new(presence: &'a Presence, entry: &'a str, name: &'a str) -> Self {
        let entry = presence.paths_of(entry);
        Self { presence, entry, paths: entry.shard(name) }
    }

    /// False if another replica holds the lock.
    pub(super) async fn try_lock(&self, session: &dyn Session) -> Result<bool, StoreError> {
        try_claim(session, &self.paths.lock(), &self.presence.id).await
    }

    pub(super) async fn await_turn(
        &self,
        session: &dyn Session,
        stop: &CancellationToken,
    ) -> Result<Turn, Interrupted> {
        let Presence { id, queue, options, .. } = self.presence;
        session.create_if_missing(&self.entry.shards(), b"").await?;
        session.create_if_missing(&self.paths.directory(), b"").await?;
        session.create_if_missing(&self.paths.attempt(), b"").await?;
        session.create_if_missing(&self.paths.tries(), b"0").await?;
        let is_done = async || session.has(&self.paths.executed()).await;
        let pacing = Pacing::new(options.poll_interval.min(options.holder_grace), options.retry_delay);
        let mut changes = Changes::new(queue.store(), self.paths.directory(), pacing);
        let mut holder_last_seen = Instant::now();
        changes.next().await?;
        loop {
            let has_lock = !is_done().await? && self.try_lock(session).await?;
            if is_done().await? {
                return Ok(Turn::Settled(Outcome::SUCCESS));
            }
            if session.has(&self.entry.kill_marker(id)).await? {
                self.give_turn_back(session).await?;
                return Ok(Turn::Settled(killed()));
            }
            if let Some(turn) = self.decide(session, has_lock, &mut holder_last_seen).await? {
                // The holder writes `executed` before its mark, and may have done both since the look above.
                return Ok(if is_done().await? { Turn::Settled(Outcome::SUCCESS) } else { turn });
            }
            stop.run_until_cancelled(changes.next()).await.ok_or(Interrupted::Stopping)??;
        }
    }

    /// Lets any replica have the turn, if this one holds it. The statement must not have started here.
    pub(super) async fn give_turn_back(&self, session: &dyn Session) -> Result<(), StoreError> {
        while let Some(tries) = self.read_tries(session).await?
            && tries.signature == Some(self.own_signature())
        {
            self.write_tries(session, tries.version, tries.count.saturating_sub(1), "").await?;
        }
        release(session, &self.paths.lock(), &self.presence.id).await
    }

    /// `None` means waiting, for the lock or for the replica that lost it.
    async fn decide(
        &self,
        session: &dyn Session,
        has_lock: bool,
        holder_last_seen: &mut Instant,
    ) -> Result<Option<Turn>, StoreError> {
        let Presence { id, options, .. } = self.presence;
        let tries = loop {
            let tries = self.read_tries(session).await?.ok_or_else(|| StoreError::NoNode(self.paths.tries()))?;
            // The caller has checked that the journal has no start record, so an attempt of this worker's own never
            // ran. It needs no lock to go on: a peer that has taken the lock meanwhile is waiting for this attempt.
            let is_own = tries.signature == Some(self.own_signature());
            let is_free = has_lock && tries.count == 0;
            if !is_own && !is_free {
                break tries;
            }
            // An own attempt is written again, to shut out a write that gives it back and has yet to land.
            let count = tries.count.max(1);
            if self.write_tries(session, tries.version, count, &format!("{} {count}", self.own_signature())).await? {
                return Ok(Some(Turn::Ours));
            }
        };
        if !has_lock {
            *holder_last_seen = Instant::now();
            return Ok(None);
        }
        let holder = tries.signature.as_deref().and_then(|text| text.split(' ').next()).filter(|holder| holder != id);
        let mut has_reported = false;
        if let Some(holder) = holder {
            if session.has(&self.entry.active_marker(holder)).await? {
                *holder_last_seen = Instant::now();
            }
            has_reported = session.has(&self.entry.mark(holder)).await?;
        }
        if !has_reported && holder_last_seen.elapsed() < options.holder_grace {
            return Ok(None);
        }
        // The holder may have given the turn back since the look above.
        if self.read_tries(session).await?.is_some_and(|now| now.version != tries.version) {
            return Ok(None);
        }
        let who =
            holder.and_then(|holder| HostId::decode(holder).ok()).map_or("a replica".into(), |host| host.to_string());
        Ok(Some(Turn::Settled(Outcome::in_doubt(&format!(
            "{who} began this statement for the shard and did not report that it was done. It was not run again here. \
             Check that host's mark and the table."
        )))))
    }

    fn own_signature(&self) -> String {
        format!("{} {}", self.presence.id, self.presence.uuid)
    }

    async fn read_tries(&self, session: &dyn Session) -> Result<Option<Tries>, StoreError> {
        let Some(counter) = session.get(&self.paths.tries()).await? else { return Ok(None) };
        // A counter that cannot be read must not pass for "never tried".
        let count = String::from_utf8_lossy(&counter.data).parse().unwrap_or(u32::MAX);
        let attempt = session.get(&self.paths.attempt()).await?.unwrap_or_default();
        // An attempt with another count says nothing of the last try, which may be a ClickHouse server's.
        let signature = String::from_utf8_lossy(&attempt.data).strip_suffix(&format!(" {count}")).map(String::from);
        Ok(Some(Tries { count, version: counter.stat.version, signature }))
    }

    /// False if the counter no longer has this version.
    async fn write_tries(
        &self,
        session: &dyn Session,
        version: i32,
        count: u32,
        attempt: &str,
    ) -> Result<bool, StoreError> {
        let counter_path = self.paths.tries();
        let attempt_path = self.paths.attempt();
        let count = count.to_string();
        let updates = [
            Update::new(&counter_path, count.as_bytes(), Some(version)),
            Update::new(&attempt_path, attempt.as_bytes(), None),
        ];
        match session.set_together(&updates).await {
            Ok(()) => Ok(true),
            Err(StoreError::BadVersion(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
