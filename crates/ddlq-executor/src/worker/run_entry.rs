//! Taking one entry from start to finished mark. Any step can be cut short and the whole begun again, because the
//! journal says how far it got.

use ddlq_protocol::{Outcome, codes};
use ddlq_queue::{Directories, QueueError};
use ddlq_store::{CreateMode, Expect, Session, StoreError, exists, found};
use tokio_util::sync::CancellationToken;

use super::Worker;
use super::interrupted::Interrupted;
use super::job::{Job, bare_task, loggable};
use super::shard::Shard;
use crate::journal::{Finished, Key, Progress, Record};
use crate::outcomes::{is_skip_mark, killed};
use crate::{Error, Executed, Task};

const INTERRUPTED: &str = "the worker stopped while this statement was running, so it may or may not have taken effect. \
                           It was not run again. Check this host, and apply it by hand if it is missing.";
const MAYBE_NAMESAKE: &str = "an earlier ddlq recorded an entry of this name and transaction, which may be this one or one \
                              from before the ensemble was rebuilt. It was not run now. Check this host, and apply it by \
                              hand if it is missing.";

/// What is left to do for an entry.
enum Step<'a> {
    /// `shard` is set if one replica runs it for all.
    Run {
        task: &'a Task,
        shard: Option<&'a str>,
    },
    Record(Outcome),
    /// The result is in the journal already.
    Mark(Finished),
}

/// What an entry's znodes say once this worker is active on it.
enum Standing {
    /// It is gone, or has this host's mark.
    Settled,
    Due {
        is_killed: bool,
    },
}

impl Worker {
    pub(super) async fn run_entry(&mut self, job: &Job, stop: &CancellationToken) -> Result<(), Interrupted> {
        let result = self.take_to_its_mark(job, stop).await;
        if let Err(Interrupted::EngineUnavailable(_)) = result {
            // Nothing runs, so `active` would be untrue, and would keep out `ddlq skip` and the shard's other replicas.
            let session = self.presence.session().await?;
            if let Some(name) = job.shard() {
                Shard::new(&self.presence, &job.key.entry, name).give_turn_back(&*session).await?;
            }
            self.presence.remove_markers(&*session, &job.key.entry).await?;
        }
        result
    }

    async fn take_to_its_mark(&mut self, job: &Job, stop: &CancellationToken) -> Result<(), Interrupted> {
        let step = self.next_step(job).await?;
        let session = self.presence.session().await?;
        let Standing::Due { is_killed } = self.become_active(&*session, &job.key).await? else {
            return Ok(self.presence.remove_markers(&*session, &job.key.entry).await?);
        };
        let result = match step {
            Step::Mark(result) => result,
            Step::Record(outcome) => self.record(&job.key, outcome.into(), None).await?,
            Step::Run { shard, .. } if is_killed => {
                if let Some(name) = shard {
                    Shard::new(&self.presence, &job.key.entry, name).give_turn_back(&*session).await?;
                }
                self.record(&job.key, killed().into(), None).await?
            }
            Step::Run { task, shard } => self.execute(&*session, &job.key, task, shard, stop).await?,
        };
        // While the statement is seen to run, the host stays active, so that its shard waits and it can be killed. If
        // the engine cannot be asked, the mark is written, and it is the next entry that waits.
        if let Ok(Some(entry)) = self.still_running(is_killed).await
            && entry == job.key.entry
        {
            return Err(Interrupted::NotYet(format!("{entry} gave no answer, and is still running")));
        }
        self.write_mark(job, &result).await
    }

    /// Replaces a skip's mark, which says that the statement never ran, with what the journal knows.
    pub(super) async fn correct_skip(&mut self, job: &Job) -> Result<(), Interrupted> {
        let result = match self.journal.progress(&job.key) {
            Progress::Finished(result) => result.clone(),
            Progress::Started => self.record(&job.key, Outcome::in_doubt(INTERRUPTED).into(), None).await?,
            Progress::NotStarted | Progress::MaybeNamesake => return Ok(()),
        };
        tracing::warn!("{} was skipped, but had been started here; its mark now says so", job.key.entry);
        self.write_mark(job, &result).await
    }

    /// Asks the journal and the engine. It comes before the `active` marker, which an unreachable engine must not hold.
    async fn next_step<'a>(&mut self, job: &'a Job) -> Result<Step<'a>, Interrupted> {
        let in_doubt = |why| Step::Record(Outcome::in_doubt(why));
        let work = match (self.journal.progress(&job.key), &job.work) {
            (Progress::Finished(result), _) => return Ok(Step::Mark(result.clone())),
            (Progress::Started, _) => return Ok(in_doubt(INTERRUPTED)),
            (Progress::MaybeNamesake, _) => return Ok(in_doubt(MAYBE_NAMESAKE)),
            (Progress::NotStarted, Err(refusal)) => return Ok(Step::Record(refusal.clone())),
            (Progress::NotStarted, Ok(work)) => work,
        };
        if let Some(earlier) = self.still_running(false).await? {
            return Err(Interrupted::EngineUnavailable(format!("{earlier} gave no answer, and is still running")));
        }
        let is_replicated = self.engine.prepare(&work.task).await?;
        Ok(match self.engine.refusal(&work.task).await? {
            Some(refusal) => Step::Record(refusal),
            None => Step::Run { task: &work.task, shard: work.shard.as_deref().filter(|_| is_replicated) },
        })
    }

    /// The entry whose statement is in doubt, if the engine is still running it.
    async fn still_running(&mut self, is_killed: bool) -> Result<Option<String>, Interrupted> {
        let Some(key) = self.journal.in_doubt() else { return Ok(None) };
        let task = bare_task(key, &self.presence.options.host);
        if is_killed {
            task.cancelled.cancel();
        }
        if self.engine.is_running(&task).await? {
            return Ok(Some(task.entry));
        }
        self.journal.clear_doubt();
        Ok(None)
    }

    async fn become_active(&self, session: &dyn Session, key: &Key) -> Result<Standing, Interrupted> {
        let presence = &self.presence;
        let entry = &key.entry;
        let paths = presence.paths_of(entry);
        while let Err(error) = presence.mark_active(session, entry).await {
            if !matches!(error, Error::Queue(QueueError::Store(StoreError::NoNode(_)))) {
                return Err(error.into());
            }
            match presence.queue.ensure_directories(session, entry, presence.uuid.as_bytes()).await? {
                Directories::Ready => {}
                Directories::Pending => {
                    return Err(Interrupted::NotYet(format!(
                        "{entry} has `finished` but no `active` yet; if this lasts, run ddlq doctor"
                    )));
                }
                Directories::Gone => return Ok(Standing::Settled),
            }
        }
        // Only now can no cleaner take the entry away, and no `ddlq skip` pass unseen.
        let wanted = [paths.node(), paths.mark(&presence.id), paths.kill_marker(&presence.id)];
        let mut nodes = session.get_many(&wanted, Expect::MaybeMissing, presence.queue.reader().meter()).await?;
        let node = found(nodes.remove(0)).map_err(Interrupted::unreadable)?;
        let has_mark = exists(nodes.remove(0)).map_err(Interrupted::unreadable)?;
        let is_killed = exists(nodes.remove(0)).map_err(Interrupted::unreadable)?;
        let is_same_entry = node.is_some_and(|node| Key::new(entry, &node) == *key);
        Ok(if is_same_entry && !has_mark { Standing::Due { is_killed } } else { Standing::Settled })
    }

    /// Journals a result. `shard` is the one that the statement was run for.
    pub(super) async fn record(
        &mut self,
        key: &Key,
        executed: Executed,
        shard: Option<&str>,
    ) -> Result<Finished, Error> {
        const MAX_MESSAGE_BYTES: usize = 64 << 10;
        let Executed { outcome, changes } = executed;
        // The other replicas take `executed` for success, which would be wrong for work that was cut short.
        let is_final = !codes::is_retriable(outcome.code) && outcome.code != codes::QUERY_WAS_CANCELLED;
        let mut result = Finished { executed_for: shard.filter(|_| is_final).map(String::from), ..outcome.into() };
        result.message.truncate(result.message.floor_char_boundary(MAX_MESSAGE_BYTES));
        self.journal.append(Record::Finished { key: key.clone(), result: result.clone(), changes }).await?;
        match result.code {
            0 => tracing::info!("finished {}", key.entry),
            code => tracing::warn!("{} failed with code {code}: {}", key.entry, loggable(&result.message)),
        }
        Ok(result)
    }

    /// Single writes, since older Keepers take no create inside a multi: `executed`, the mark, then the markers.
    async fn write_mark(&self, job: &Job, result: &Finished) -> Result<(), Interrupted> {
        let presence = &self.presence;
        let entry = &job.key.entry;
        let paths = presence.paths_of(entry);
        let session = presence.session().await?;
        // The queue may have been reset while the statement ran.
        if !presence.entry_exists(&*session, &job.key).await? {
            return Err(Interrupted::NotYet(format!("{entry} was deleted while it ran")));
        }
        if let Some(shard) = &result.executed_for {
            session.create_if_missing(&paths.shard(shard).executed(), presence.id.as_bytes()).await?;
        }
        let mark = paths.mark(&presence.id);
        let data = result.outcome().to_bytes();
        match session.create(&mark, &data, CreateMode::Persistent).await {
            Ok(_) => {}
            Err(StoreError::NodeExists(_)) => match session.get(&mark).await? {
                // A skip came too late, and its mark would say that the statement never ran.
                Some(node) if is_skip_mark(&node) => session.set(&mark, &data, None).await?,
                Some(node) if node.data != data => return Err(presence.taken(format!("it wrote {mark}")).into()),
                _ => {}
            },
            Err(error @ StoreError::NoNode(_)) => {
                presence.queue.ensure_directories(&*session, entry, presence.uuid.as_bytes()).await?;
                return Err(error.into());
            }
            Err(error) => return Err(error.into()),
        }
        if job.shard().is_some() {
            Ok(presence.remove_markers(&*session, entry).await?)
        } else {
            Ok(session.delete_if_present(&paths.active_marker(&presence.id)).await?)
        }
    }
}
