//! Statements that one replica runs for its whole shard.
//!
//! ClickHouse lets the next holder of the lock try again. Here the one attempt goes to whoever raises
//! `tries_to_execute` from 0, and that replica signs an extra node, `attempt`, so that the others know whom to wait for.

use ddlq_protocol::{HostId, Outcome, codes};
use ddlq_store::{Session, StoreError};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::markers::{Presence, try_claim};
use super::{Interrupted, killed};

/// As in ClickHouse.
const MAX_TRIES: u32 = 4;
/// Too many queries, and a read-only table: the server turned the statement away, so another replica may try.
const NEVER_BEGAN: [i32; 2] = [202, 242];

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
        for (path, data) in
            [(paths.under(self.entry, &["shards"]), ""), (directory.clone(), ""), (self.path("tries_to_execute"), "0")]
        {
            session.create_if_missing(&path, data.as_bytes()).await?;
        }
        let mut holder_last_seen = Instant::now();
        loop {
            let changed = session.watch_children(&directory).await?;
            let is_done = async || Ok::<_, StoreError>(session.get(&self.path("executed")).await?.is_some());
            let has_lock = !is_done().await? && try_claim(session, &self.path("lock"), &self.presence.id).await?;
            if is_done().await? {
                return Ok(Turn::Settled(Outcome::SUCCESS));
            }
            if session.get(&paths.under(self.entry, &["kill", &self.presence.id])).await?.is_some() {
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

    /// `None` means waiting, for the lock or for the replica that lost it.
    async fn decide(
        &self,
        session: &dyn Session,
        has_lock: bool,
        holder_last_seen: &mut Instant,
    ) -> Result<Option<Turn>, StoreError> {
        let Presence { id, uuid, queue, options, .. } = self.presence;
        let (counter, attempt_path) = (self.path("tries_to_execute"), self.path("attempt"));
        let tries = session.get(&counter).await?.ok_or_else(|| StoreError::NoNode(counter.clone()))?;
        let count: u32 = String::from_utf8_lossy(&tries.data).parse().unwrap_or(MAX_TRIES);
        let attempt = session.get(&attempt_path).await?.map(|node| String::from_utf8_lossy(&node.data).into_owned());
        // One with an older count says nothing of the last try, which may be a ClickHouse server's.
        let attempt = attempt.as_deref().and_then(|attempt| attempt.strip_suffix(&format!(" {count}")));
        // The journal has no start of it, or this would not be asked. The lock is not needed: a peer that has taken it
        // meanwhile is waiting for this very attempt.
        if attempt == Some(&format!("{id} {uuid}")) {
            return Ok(Some(Turn::Ours));
        }
        if !has_lock {
            *holder_last_seen = Instant::now();
            return Ok(None);
        }
        let holder = attempt.and_then(|attempt| attempt.split(' ').next()).filter(|holder| holder != id);
        let mut report = None;
        if let Some(holder) = holder {
            if session.get(&queue.paths().under(self.entry, &["active", holder])).await?.is_some() {
                *holder_last_seen = Instant::now();
            }
            report = session.get(&queue.paths().under(self.entry, &["finished", holder])).await?;
        }
        let was_turned_away = report
            .as_ref()
            .is_some_and(|mark| Outcome::parse(&mark.data).is_ok_and(|outcome| NEVER_BEGAN.contains(&outcome.code)));
        if count == 0 || was_turned_away && count < MAX_TRIES {
            match session.set(&counter, (count + 1).to_string().as_bytes(), Some(tries.stat.version)).await {
                Err(StoreError::BadVersion(_)) => return Ok(None),
                other => other?,
            }
            let signature = format!("{id} {uuid} {}", count + 1);
            if !session.create_if_missing(&attempt_path, signature.as_bytes()).await? {
                session.set(&attempt_path, signature.as_bytes(), None).await?;
            }
            return Ok(Some(Turn::Ours));
        }
        let who =
            holder.and_then(|holder| HostId::decode(holder).ok()).map_or("a replica".into(), |host| host.to_string());
        let message = format!(
            "In doubt: {who} began this statement for the shard and did not report that it was done. It was not run again \
             here. Check that host's mark and the table."
        );
        let is_over = report.is_some() || holder_last_seen.elapsed() >= options.holder_grace;
        Ok(is_over.then(|| Turn::Settled(Outcome::failure(codes::UNFINISHED, message))))
    }
}
