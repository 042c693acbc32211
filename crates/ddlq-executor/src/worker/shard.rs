//! Statements that one replica runs for its whole shard.
//!
//! ClickHouse lets the next holder of the lock try again. Here the one attempt goes to whoever raises
//! `tries_to_execute` from 0. In the same transaction that replica signs an extra node, `attempt`, so that it knows its
//! own turn after a lost reply and the others know whom to wait for. A turn that came to nothing is given back.
//!
//! Every such transaction checks the counter's version, so one that lands late has no effect after a newer one.

use ddlq_protocol::{HostId, Outcome};
use ddlq_store::{Session, StoreError, Update};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::markers::{Presence, is_there, release, try_claim};
use super::{Interrupted, killed};

const COUNTER: &str = "tries_to_execute";
const ATTEMPT: &str = "attempt";

pub(super) enum Turn {
    Ours,
    /// This host is not to run it, and reports this.
    Settled(Outcome),
}

pub(super) struct Shard<'a> {
    pub(super) presence: &'a Presence,
    pub(super) entry: &'a str,
    pub(super) name: &'a str,
}

/// What the counter and `attempt` say.
struct Tries {
    count: u32,
    version: i32,
    /// The host id and UUID of the ddlq worker that has the last try. `None` if that is a ClickHouse server's.
    signature: Option<String>,
}

impl Shard<'_> {
    pub(super) fn path(&self, child: &str) -> String {
        self.presence.queue.paths().under(self.entry, &["shards", self.name, child])
    }

    pub(super) async fn await_turn(
        &self,
        session: &dyn Session,
        stop: &CancellationToken,
    ) -> Result<Turn, Interrupted> {
        let (paths, options) = (self.presence.queue.paths(), &self.presence.options);
        let directory = paths.under(self.entry, &["shards", self.name]);
        session.create_if_missing(&paths.under(self.entry, &["shards"]), b"").await?;
        session.create_if_missing(&directory, b"").await?;
        session.create_if_missing(&self.path(ATTEMPT), b"").await?;
        session.create_if_missing(&self.path(COUNTER), b"0").await?;
        let mut holder_last_seen = Instant::now();
        loop {
            let changed = session.watch_children(&directory).await?;
            let is_done = async || is_there(session, &self.path("executed")).await;
            let has_lock = !is_done().await? && try_claim(session, &self.path("lock"), &self.presence.id).await?;
            if is_done().await? {
                return Ok(Turn::Settled(Outcome::SUCCESS));
            }
            if is_there(session, &paths.under(self.entry, &["kill", &self.presence.id])).await? {
                self.give_turn_back(session).await?;
                return Ok(Turn::Settled(killed()));
            }
            if let Some(turn) = self.decide(session, has_lock, &mut holder_last_seen).await? {
                // The holder writes `executed` before its mark, and may have done both since the look above.
                return Ok(if is_done().await? { Turn::Settled(Outcome::SUCCESS) } else { turn });
            }
            let pause = timeout(options.poll_interval.min(options.holder_grace), changed.fired());
            stop.run_until_cancelled(pause).await.ok_or(Interrupted::Stopping).map(drop)?;
        }
    }

    /// Lets any replica have the turn, if this one holds it. The statement must not have started here.
    pub(super) async fn give_turn_back(&self, session: &dyn Session) -> Result<(), StoreError> {
        while let Some(tries) = self.read_tries(session).await?
            && tries.signature == Some(self.own_signature())
        {
            self.write_tries(session, tries.version, tries.count.saturating_sub(1), "").await?;
        }
        release(session, &self.path("lock"), &self.presence.id).await
    }

    /// `None` means waiting, for the lock or for the replica that lost it.
    async fn decide(
        &self,
        session: &dyn Session,
        has_lock: bool,
        holder_last_seen: &mut Instant,
    ) -> Result<Option<Turn>, StoreError> {
        let Presence { id, queue, options, .. } = self.presence;
        let tries = loop {
            let tries = self.read_tries(session).await?.ok_or_else(|| StoreError::NoNode(self.path(COUNTER)))?;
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
            if is_there(session, &queue.paths().under(self.entry, &["active", holder])).await? {
                *holder_last_seen = Instant::now();
            }
            has_reported = is_there(session, &queue.paths().under(self.entry, &["finished", holder])).await?;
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
        let Some(counter) = session.get(&self.path(COUNTER)).await? else { return Ok(None) };
        // A counter that cannot be read must not pass for "never tried".
        let count = String::from_utf8_lossy(&counter.data).parse().unwrap_or(u32::MAX);
        let attempt = session.get(&self.path(ATTEMPT)).await?.unwrap_or_default();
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
        let (counter_path, attempt_path, count) = (self.path(COUNTER), self.path(ATTEMPT), count.to_string());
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
