//! Taking one entry from start to finished mark. Any step can be cut short and the whole begun again, because the
//! journal says how far it got.

use ddlq_protocol::{Outcome, codes};
use ddlq_queue::Directories;
use ddlq_store::{CreateMode, Expect, Session, StoreError};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::job::Job;
use super::markers::{Presence, release, try_claim};
use super::shard::{Shard, Turn};
use super::{Interrupted, Worker, killed};
use crate::journal::{Finished, Key, Record};
use crate::{Error, Executed, Task};

const IN_DOUBT: &str = "In doubt: the worker stopped while this statement was running, so it may or may not have taken \
                        effect. It was not run again. Check this host, and apply it by hand if it is missing.";

impl Worker {
    pub(super) async fn handle(&mut self, job: &Job, stop: &CancellationToken) -> Result<(), Interrupted> {
        let (presence, entry) = (&self.presence, &*job.key.entry);
        let session = presence.session().await?;
        let (active, signature) = (presence.active_path(entry), presence.signature());
        while let Err(error) = presence.claim(&*session, &active, &signature).await {
            if !matches!(error, Error::Queue(ddlq_queue::QueueError::Store(StoreError::NoNode(_)))) {
                return Err(error.into());
            }
            match presence.queue.ensure_directories(&*session, entry, presence.uuid.as_bytes()).await? {
                Directories::Ready => {}
                Directories::Pending => {
                    return Err(Interrupted::NotYet(format!(
                        "{entry} has `finished` but no `active` yet; if this lasts, run ddlq doctor"
                    )));
                }
                Directories::Gone => return Ok(()),
            }
        }
        // Only now can no cleaner take the entry away, and no `ddlq skip` pass unseen.
        let paths = [&[][..], &["finished", &presence.id], &["kill", &presence.id]]
            .map(|parts| presence.queue.paths().under(entry, parts));
        let nodes = session.get_many(&paths, Expect::MaybeMissing, presence.queue.reader().meter()).await?;
        if !nodes[0].as_ref().is_ok_and(|node| node.stat.czxid == job.key.czxid) || nodes[1].is_ok() {
            return Ok(self.tidy(&*session, entry).await?);
        }
        let result = match (self.journal.get(&job.key), &job.work) {
            (Some(Some(result)), _) => result.clone(),
            (Some(None), _) => self.record(&job.key, Outcome::failure(codes::UNFINISHED, IN_DOUBT).into(), None)?,
            (None, Err(refusal)) => self.record(&job.key, refusal.clone().into(), None)?,
            (None, Ok(_)) if nodes[2].is_ok() => self.record(&job.key, killed().into(), None)?,
            (None, Ok((task, shard))) => self.execute(&*session, &job.key, task, shard.as_deref(), stop).await?,
        };
        self.finish(entry, &result, job.work.as_ref().is_ok_and(|(_, shard)| shard.is_some())).await
    }

    async fn execute(
        &mut self,
        session: &dyn Session,
        key: &Key,
        task: &Task,
        shard: Option<&str>,
        stop: &CancellationToken,
    ) -> Result<Finished, Interrupted> {
        let is_replicated = self.engine.prepare(task).await?;
        let shard =
            shard.filter(|_| is_replicated).map(|name| Shard { presence: &self.presence, entry: &key.entry, name });
        if let Some(shard) = &shard
            && let Turn::Settled(outcome) = shard.await_turn(session, stop).await?
        {
            return Ok(self.record(key, outcome.into(), None)?);
        }
        let is_repeatable = self.engine.is_restored_from_catalog();
        if !is_repeatable {
            self.journal.append(Record::Started(key.clone()))?;
        }
        tracing::info!("running {}: {}", key.entry, super::loggable(&task.statement));
        let executed = tokio::select! {
            biased;
            executed = self.engine.execute(task) => executed,
            never = attend(&self.presence, task, shard.as_ref()) => never,
        };
        let shard = shard.map(|shard| shard.name.to_owned());
        match executed {
            Ok(executed) => Ok(self.record(key, executed, shard)?),
            Err(unavailable) => {
                self.journal.append(Record::NotStarted(key.clone()))?;
                Err(unavailable.into())
            }
        }
    }

    fn record(
        &mut self,
        key: &Key,
        Executed { outcome, changes }: Executed,
        shard: Option<String>,
    ) -> Result<Finished, Error> {
        const MAX_MESSAGE_BYTES: usize = 64 << 10;
        // The other replicas take `executed` for success, which would be wrong for work that was cut short.
        let is_final = !codes::is_retriable(outcome.code) && outcome.code != codes::QUERY_WAS_CANCELLED;
        let mut result = Finished { executed_for: shard.filter(|_| is_final), ..outcome.into() };
        result.message.truncate(result.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        self.journal.append(Record::Finished { key: key.clone(), result: result.clone(), changes })?;
        match result.code {
            0 => tracing::info!("finished {}", key.entry),
            code => tracing::warn!("{} failed with code {code}: {}", key.entry, super::loggable(&result.message)),
        }
        Ok(result)
    }

    /// Single writes, since older Keepers take no create inside a multi: `executed`, the mark, then the markers.
    async fn finish(&self, entry: &str, result: &Finished, may_hold_lock: bool) -> Result<(), Interrupted> {
        let (presence, paths) = (&self.presence, self.presence.queue.paths());
        let session = presence.session().await?;
        if let Some(shard) = &result.executed_for {
            session
                .create_if_missing(&paths.under(entry, &["shards", shard, "executed"]), presence.id.as_bytes())
                .await?;
        }
        let (mark, data) = (paths.under(entry, &["finished", &presence.id]), result.outcome().to_bytes());
        match session.create(&mark, &data, CreateMode::Persistent).await {
            Ok(_) => {}
            Err(StoreError::NodeExists(_)) => match session.get(&mark).await? {
                // A skip came too late, and its mark would say that the statement never ran.
                Some(node) if crate::repair::is_skip_mark(&node.data) => session.set(&mark, &data, None).await?,
                Some(node) if node.data != data => return Err(presence.taken(format!("it wrote {mark}")).into()),
                _ => {}
            },
            Err(error @ StoreError::NoNode(_)) => {
                presence.queue.ensure_directories(&*session, entry, presence.uuid.as_bytes()).await?;
                return Err(error.into());
            }
            Err(error) => return Err(error.into()),
        }
        if may_hold_lock {
            Ok(self.tidy(&*session, entry).await?)
        } else {
            Ok(session.delete_if_present(&presence.active_path(entry)).await?)
        }
    }

    /// Removes this worker's markers from an entry.
    pub(super) async fn tidy(&self, session: &dyn Session, entry: &str) -> Result<(), StoreError> {
        let (presence, paths) = (&self.presence, self.presence.queue.paths());
        for shard in session.list(&paths.under(entry, &["shards"])).await?.unwrap_or_default() {
            release(session, &paths.under(entry, &["shards", &shard, "lock"]), &presence.id).await?;
        }
        release(session, &presence.active_path(entry), &presence.signature()).await
    }
}

/// While a statement runs: puts the markers back after a lost session, and watches for a kill. It never returns.
async fn attend<T>(presence: &Presence, task: &Task, shard: Option<&Shard<'_>>) -> T {
    let (paths, options) = (presence.queue.paths(), &presence.options);
    let mut marked_in = presence.registered.lock().await.as_ref().map(|session| session.id());
    loop {
        let round = async {
            let session = presence.session().await?;
            if marked_in != Some(session.id()) {
                presence.claim(&*session, &presence.active_path(&task.entry), &presence.signature()).await?;
                if let Some(shard) = shard {
                    try_claim(&*session, &shard.path("lock"), &presence.id).await?;
                }
                marked_in = Some(session.id());
            }
            let changed = match session.watch_children(&paths.under(&task.entry, &["kill"])).await {
                Err(StoreError::NoNode(_)) => session.watch_children(&paths.entry(&task.entry)).await?,
                other => other?,
            };
            if session.get(&paths.under(&task.entry, &["kill", &presence.id])).await?.is_some() {
                task.cancelled.cancel();
            }
            let _ = timeout(options.poll_interval, changed.fired()).await;
            Ok::<_, Error>(())
        };
        if round.await.is_err() {
            sleep(options.retry_delay).await;
        }
    }
}
