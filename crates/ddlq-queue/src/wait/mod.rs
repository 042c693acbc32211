//! Waiting until a change is on every replica.
//!
//! First the entries must finish, in the ON CLUSTER queue and in databases' logs. A host marks an ALTER as soon as any
//! replica of its shard has run it, so then each replica must reach its table's schema version.

mod database;
mod on_cluster;
mod schema;
mod terms;

use std::sync::Arc;
use std::time::Duration;

use database::DatabaseWait;
use on_cluster::ClusterWait;
use schema::{MarkedEntry, SchemaWait};
pub use terms::{WaitError, WaitProgress, WaitScope};

use crate::{Changes, Gaps, Host, Pacing, Queue, QueueError, Replication, SearchOptions};

/// A look reads every entry that is still pending. The more there are, the longer the ensemble is left alone after it.
const REST_FOR_EACH_ENTRY: Duration = Duration::from_millis(10);
/// How long after the timeout the last look may take.
const LAST_LOOK: Duration = Duration::from_secs(2);

/// An entry that is still waited for.
struct Late {
    entry: String,
    hosts: Vec<Arc<Host>>,
    database: Option<String>,
    table: Option<String>,
    /// The directory whose children change when it moves on.
    directory: String,
}

struct Wait {
    replication: Replication,
    marks_only: bool,
    cluster: Option<ClusterWait>,
    databases: Vec<DatabaseWait>,
    /// The finished entries whose tables have yet to be looked at.
    marked: Vec<MarkedEntry>,
    schema: Option<SchemaWait>,
    total: usize,
}

impl Queue {
    /// [`Replication::wait`], with the default search.
    pub async fn wait(
        &self,
        scope: &WaitScope,
        timeout: Option<Duration>,
        on_progress: impl FnMut(&WaitProgress),
    ) -> Result<usize, WaitError> {
        Replication::new(self.clone(), SearchOptions::default()).wait(scope, timeout, on_progress).await
    }
}

impl Replication {
    /// Waits until the entries that `scope` covers now have taken effect on every host, and returns their number. Without
    /// a `timeout` it waits for ever. With a timeout of zero, or if the clock is stopped, it looks once.
    pub async fn wait(
        &self,
        scope: &WaitScope,
        timeout: Option<Duration>,
        on_progress: impl FnMut(&WaitProgress),
    ) -> Result<usize, WaitError> {
        let timeout = if self.queue.fixed_now().is_some() { Some(Duration::ZERO) } else { timeout };
        let waiting = self.look_until_done(scope, timeout, on_progress);
        let Some(timeout) = timeout.filter(|timeout| !timeout.is_zero()) else { return waiting.await };
        let in_time = tokio::time::timeout(timeout.saturating_add(LAST_LOOK), waiting).await;
        in_time.unwrap_or_else(|_| Err(WaitError::NoAnswer(self.queue.store().describe())))
    }

    async fn look_until_done(
        &self,
        scope: &WaitScope,
        timeout: Option<Duration>,
        mut on_progress: impl FnMut(&WaitProgress),
    ) -> Result<usize, WaitError> {
        let directory = self.queue.paths().queue().into();
        let mut changes = Changes::new(self.queue.store(), directory, Pacing::INTERACTIVE).with_timeout(timeout);
        let mut wait = Wait::start(self.clone().with_gaps(Gaps::default()), scope).await?;
        loop {
            let change = changes.next().await;
            let is_last_look = changes.is_past_deadline();
            let late = match change {
                Ok(()) => wait.look(is_last_look).await,
                Err(error) => Err(QueueError::from(error).into()),
            };
            let late = match late {
                Err(WaitError::Queue(QueueError::Store(error))) if error.is_connection_fault() && !is_last_look => {
                    changes.back_off();
                    continue;
                }
                other => other?,
            };
            let pending = late.len();
            let Some(Late { entry, hosts, database, table, directory }) = late.into_iter().next() else {
                return Ok(wait.total);
            };
            let finished = wait.total.saturating_sub(pending);
            let progress =
                WaitProgress { finished, total: wait.total, oldest: entry, late_hosts: hosts, database, table };
            if is_last_look {
                return Err(WaitError::TimedOut(progress));
            }
            on_progress(&progress);
            changes.follow(directory);
            let rest = REST_FOR_EACH_ENTRY.saturating_mul(pending.try_into().unwrap_or(u32::MAX));
            tokio::time::sleep(rest.min(Pacing::INTERACTIVE.poll_interval)).await;
        }
    }
}

impl Wait {
    async fn start(replication: Replication, scope: &WaitScope) -> Result<Self, WaitError> {
        let mut marked = Vec::new();
        let mut total = 0;
        let (cluster, databases) = match replication.database_at_queue_path().await? {
            Some(database) => (None, vec![database]),
            None => {
                let mut cluster = ClusterWait::start(replication.queue.clone(), scope).await?;
                total = cluster.len();
                // What follows takes a while, and an entry that goes meanwhile must be known to have been unfinished.
                cluster.look(false, &mut marked).await?;
                cluster.check_cleaned_entries(scope).await?;
                let is_only_this_queue =
                    scope.entry.is_some() || scope.after.is_some() || scope.cluster.is_some() && cluster.has_match;
                let databases =
                    if is_only_this_queue { Vec::new() } else { replication.databases_to_wait_for(scope).await? };
                (Some(cluster), databases)
            }
        };
        let mut logs = Vec::new();
        for database in databases {
            logs.push(DatabaseWait::start(&replication, database, scope).await?);
        }
        // Nothing new is fine, but a scope that never matched is more likely a typo.
        let has_match =
            cluster.as_ref().is_some_and(|cluster| cluster.has_match) || logs.iter().any(|log| log.has_match);
        if scope.names_something() && !has_match {
            return Err(WaitError::NothingMatches);
        }
        total += logs.iter().map(DatabaseWait::len).sum::<usize>();
        Ok(Self { replication, marks_only: scope.marks_only, cluster, databases: logs, marked, schema: None, total })
    }

    /// What is still waited for, oldest first. After a fault of the connection it can be called again.
    async fn look(&mut self, is_last_look: bool) -> Result<Vec<Late>, WaitError> {
        let mut late = Vec::new();
        if let Some(cluster) = &mut self.cluster {
            late.extend(cluster.look(is_last_look, &mut self.marked).await?);
        }
        for log in &mut self.databases {
            late.extend(log.look(&self.replication, &mut self.marked).await?);
        }
        if !late.is_empty() || self.marks_only || self.marked.is_empty() {
            return Ok(late);
        }
        let schema = match &mut self.schema {
            Some(schema) => schema,
            None => self.schema.insert(SchemaWait::start(&self.replication, &self.marked).await?),
        };
        schema.look(&self.replication).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Scene, b_is_behind};

    async fn wait_while(scene: &Scene, meanwhile: impl Future<Output = ()>) -> Result<usize, WaitError> {
        let has_looked = tokio::sync::Notify::new();
        let queue = scene.queue();
        let scope = WaitScope::default();
        let after_first_look = async {
            has_looked.notified().await;
            meanwhile.await;
        };
        tokio::join!(queue.wait(&scope, None, |_| has_looked.notify_one()), after_first_look).0
    }

    #[tokio::test]
    async fn it_ends_with_the_last_mark() {
        let (scene, head) = b_is_behind().await;
        assert_eq!(wait_while(&scene, scene.finish(&head, "b", 0)).await.unwrap(), 2);
    }

    #[tokio::test]
    async fn an_entry_that_fails_or_goes_has_not_succeeded() {
        let (scene, head) = b_is_behind().await;
        assert!(matches!(wait_while(&scene, scene.finish(&head, "b", 60)).await, Err(WaitError::Failed { .. })));
        let (scene, head) = b_is_behind().await;
        assert!(matches!(wait_while(&scene, scene.remove(&head, &["active"])).await, Err(WaitError::Deleted(_))));
    }

    #[tokio::test]
    async fn a_timeout_says_who_is_late() {
        let (scene, _) = b_is_behind().await;
        let error = scene.queue().wait(&WaitScope::default(), Some(Duration::ZERO), |_| {}).await.unwrap_err();
        assert!(error.to_string().contains("1 of 2 entries finished; query-0000000001 waits for b:9000"), "{error}");
    }
}
