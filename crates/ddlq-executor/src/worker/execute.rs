//! Running a statement on the engine, and running it again only if the last try provably did nothing.

use std::convert::Infallible;

use ddlq_protocol::{Statement, codes};
use ddlq_queue::Changes;
use ddlq_store::Session;
use tokio_util::sync::CancellationToken;

use super::Worker;
use super::interrupted::Interrupted;
use super::job::loggable;
use super::markers::Presence;
use super::memory::Retrying;
use super::shard::{Shard, Turn};
use crate::journal::{Finished, Key, Record};
use crate::{Error, Task};

/// With the default pauses, these take two minutes, which is within a submitter's default wait.
const MAX_TRIES: u32 = 40;

impl Worker {
    pub(super) async fn execute(
        &mut self,
        session: &dyn Session,
        key: &Key,
        task: &Task,
        shard_name: Option<&str>,
        stop: &CancellationToken,
    ) -> Result<Finished, Interrupted> {
        let shard = shard_name.map(|name| Shard::new(&self.presence, &key.entry, name));
        if let Some(shard) = &shard
            && let Turn::Settled(outcome) = shard.await_turn(session, stop).await?
        {
            return Ok(self.record(key, outcome.into(), None).await?);
        }
        if !self.engine.is_restored_from_catalog() {
            self.journal.append(Record::Started(key.clone())).await?;
        }
        let earlier_tries = self.retrying.as_ref().filter(|retrying| retrying.key == *key).map_or(0, |same| same.tries);
        if earlier_tries == 0 {
            tracing::info!("running {}: {}", key.entry, loggable(&task.statement));
        }
        let executed = tokio::select! {
            biased;
            executed = self.engine.execute(task) => executed,
            never = keep_markers_and_watch_for_kill(&self.presence, session.id(), key, task, shard.as_ref()) => match never {},
        };
        let executed = match executed {
            Ok(executed) => executed,
            Err(unavailable) => {
                self.journal.append(Record::NotStarted(key.clone())).await?;
                return Err(unavailable.into());
            }
        };
        if !executed.changes.is_empty() || !executed.outcome.proves_no_effect(&Statement::new(&task.statement)) {
            return Ok(self.record(key, executed, shard_name).await?);
        }

        self.journal.append(Record::NotStarted(key.clone())).await?;
        let tries = earlier_tries + 1;
        self.retrying = Some(Retrying { key: key.clone(), tries });
        if let Some(shard) = &shard {
            // Another replica may be fit to run it.
            shard.give_turn_back(session).await?;
        }
        if tries >= MAX_TRIES {
            return Ok(self.record(key, executed, None).await?);
        }
        let code = executed.outcome.code;
        let name = codes::name(code).unwrap_or_default();
        Err(Interrupted::NotYet(format!("{} was turned away with code {code} ({name}), and is tried again", key.entry)))
    }
}

/// While a statement runs: puts the markers back after a lost session, and watches for a kill. It never returns.
async fn keep_markers_and_watch_for_kill(
    presence: &Presence,
    mut marked_in_session: i64,
    key: &Key,
    task: &Task,
    shard: Option<&Shard<'_>>,
) -> Infallible {
    let paths = presence.paths_of(&key.entry);
    let mut changes = Changes::new(presence.queue.store(), paths.kill(), presence.options.pacing());
    loop {
        let round = async {
            changes.next().await?;
            let session = presence.session().await?;
            // After a reset of the queue, another entry may have the name.
            if !presence.entry_exists(&*session, key).await? {
                return Ok(());
            }
            if marked_in_session != session.id() {
                presence.mark_active(&*session, &key.entry).await?;
                if let Some(shard) = shard {
                    shard.try_lock(&*session).await?;
                }
                marked_in_session = session.id();
            }
            if session.has(&paths.kill_marker(&presence.id)).await? {
                task.cancelled.cancel();
            }
            Ok::<_, Error>(())
        };
        if round.await.is_err() {
            // The pause must not grow, since a peer waits only so long for the markers to come back.
            tokio::time::sleep(presence.options.retry_delay).await;
            changes.repeat_now();
        }
    }
}
