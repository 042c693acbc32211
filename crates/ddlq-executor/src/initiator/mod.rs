//! Queues statements and follows them.

mod prepare;
mod uuids;
mod wait;

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use ddlq_protocol::{ENTRY_PREFIX, Entry, HostId, Topology, Tracing, codes, settings};
use ddlq_queue::{Queue, Submission};
use ddlq_store::{CreateMode, Expect, Node, Session, Stat, StoreError, WriteOp};
use tokio::time::{Instant, sleep};

use crate::{Error, Result};
pub use wait::{HostResult, OutputMode, Submitted};

/// Every server since mid-2023 reads this format.
const NEWEST_SAFE_VERSION: u64 = 5;
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// How to submit. Start from the default and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct SubmitOptions {
    /// The session's database. `default` by default.
    pub database: String,
    /// `distributed_ddl_task_timeout` in seconds: 0 does not wait, and a negative one waits for ever. 180 by default.
    pub timeout: i64,
    /// `distributed_ddl_output_mode`.
    pub output_mode: OutputMode,
    /// The entry format. `None` means 5 if every host has announced itself in the registry. Otherwise it follows the
    /// newest entry for the hosts that have not, up to 5, and is 1 for an empty queue.
    pub format_version: Option<u64>,
    /// Settings for the workers, such as `log_comment`. They need format 2 or later.
    pub settings: Vec<(String, String)>,
    /// Allows ATTACH and FETCH PARTITION, and in format 1 a `CREATE TABLE … AS` that may split replicas.
    pub force: bool,
    /// The id that the entry is signed with. `ddlq:0` by default.
    pub initiator: HostId,
    /// How long to keep trying when the connection is lost. 10 s by default.
    pub patience: Duration,
}

impl fmt::Debug for SubmitOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The settings may hold secrets.
        f.debug_struct("SubmitOptions")
            .field("database", &self.database)
            .field("timeout", &self.timeout)
            .field("output_mode", &self.output_mode)
            .field("format_version", &self.format_version)
            .finish_non_exhaustive()
    }
}

impl Default for SubmitOptions {
    fn default() -> Self {
        Self {
            database: "default".into(),
            timeout: 180,
            output_mode: OutputMode::Throw,
            format_version: None,
            settings: Vec::new(),
            force: false,
            initiator: HostId::new("ddlq", 0),
            patience: Duration::from_secs(10),
        }
    }
}

/// Queues `ON CLUSTER` statements as a ClickHouse server would.
#[derive(Clone, Debug)]
pub struct Initiator {
    queue: Queue,
    topology: Topology,
}

impl Initiator {
    /// An initiator for the clusters of `topology`.
    pub fn new(queue: Queue, topology: Topology) -> Self {
        Self { queue: queue.uncached(), topology }
    }

    /// Checks and queues a statement. It is never queued twice: if that cannot be ruled out, this fails with code 999
    /// and says what to look for.
    pub async fn submit(&self, sql: &str, options: &SubmitOptions) -> Result<Submitted> {
        let checked = prepare::check(sql, &self.topology, options)?;
        self.queue.refuse_database_log().await?;
        let hosts: Vec<_> = checked.cluster.replicas().map(|replica| replica.host.clone()).collect();
        let version = match options.format_version {
            // ClickHouse's setting 3 writes format 2.
            Some(3) => 2,
            Some(version @ 1..=Entry::MAX_VERSION) => version,
            Some(other) => {
                return Err(Error::statement(
                    codes::UNKNOWN_FORMAT_VERSION,
                    format!("Entry format {other} is unknown; use 1 to 8."),
                ));
            }
            None => self.usual_version(&hosts, &options.initiator).await?,
        };
        if version == 1 && !options.settings.is_empty() {
            let message =
                "Entry format 1 cannot carry settings; if the servers are from 21.4 or later, add --entry-format 2.";
            return Err(Error::statement(codes::BAD_ARGUMENTS, message));
        }
        let (risk, token) = (checked.blocking_risk(), uuid::Uuid::new_v4().to_string());
        if checked.may_leave_replicas_different() {
            tracing::warn!(
                "on a replicated table, only one replica of each shard gets this ALTER's table comment or settings; \
                 submit those again as a statement of their own"
            );
        }
        let mut query = checked.text(version, &self.topology, options)?;
        if version < 5 {
            query += &format!(" /* ddlq_id={token} */");
        }
        let timeout = ("distributed_ddl_task_timeout".to_owned(), options.timeout.to_string());
        let entry = Entry {
            version,
            query: query.into(),
            hosts: hosts.iter().map(HostId::encode).collect(),
            initiator: options.initiator.encode(),
            settings: Some(settings::format(&[&options.settings[..], &[timeout]].concat()).into()),
            tracing: Some(Tracing::default()),
            initial_query_id: token.clone().into(),
            ..Entry::default()
        };
        let name = self.enqueue(&entry, &token, options.patience).await?;
        // The workers make the directories if this fails.
        if let Ok(session) = self.queue.store().session().await {
            let _ = self.queue.create_directories(&*session, &name).await;
        }
        Ok(Submitted::new(self.queue.clone(), name, token, hosts, risk, options))
    }

    /// A format that was chosen for other hosts may be too new for these.
    async fn usual_version(&self, hosts: &[HostId], own_id: &HostId) -> Result<u64> {
        let ids = self.unannounced(hosts).await?;
        if ids.is_empty() {
            return Ok(NEWEST_SAFE_VERSION);
        }
        // Beside hosts that use the registry, these are older, and entries for the others say nothing of them.
        let registry = self.queue.reader().list(self.queue.paths().replicas()).await;
        let may_be_older = registry.is_ok_and(|names| names.is_some_and(|names| !names.is_empty()));
        let names = self.queue.reader().list(self.queue.paths().queue()).await?.unwrap_or_default();
        let newest: Vec<_> = names.into_iter().rev().filter(|name| name.starts_with(ENTRY_PREFIX)).take(32).collect();
        let entries = self.queue.submissions(&newest).await?;
        let known = entries.iter().map(|entry| &entry.submission).filter(|entry| entry.version.is_some_and(|v| v != 3));
        let lists_one = |entry: &Submission| entry.hosts().iter().any(|listed| ids.contains(&listed.id));
        let model = known.filter(|entry| !may_be_older || lists_one(entry)).min_by_key(|entry| {
            let shares_a_host = lists_one(entry);
            let is_own = entry.initiator.as_ref().is_some_and(|initiator| initiator.is(own_id));
            (!shares_a_host, !shares_a_host && is_own)
        });
        Ok(model.and_then(|entry| entry.version).unwrap_or(1).min(NEWEST_SAFE_VERSION))
    }

    /// The ids of the hosts that have not announced themselves in the registry, which is newer than format 5. Anyone may
    /// have made a host's place in it, but only the host's own worker puts a marker there and sets its data.
    async fn unannounced(&self, hosts: &[HostId]) -> Result<HashSet<String>> {
        let ids: Vec<_> = hosts.iter().map(HostId::encode).collect();
        let paths: Vec<_> = ids.iter().map(|id| self.queue.paths().registration(id)).collect();
        let nodes = self.queue.reader().get_many(&paths, Expect::MaybeMissing).await?;
        let has_announced = |node: &Node| node.stat.num_children > 0 || node.stat.version > 0;
        let silent = ids.into_iter().zip(nodes).filter(|(_, node)| !node.as_ref().is_ok_and(has_announced));
        Ok(silent.map(|(id, _)| id).collect())
    }

    /// The create checks the version of the queue's node. After a lost reply, raising that version shuts out the lost
    /// write for good, so a search for the token is then conclusive. A server that cannot create inside a multi allows
    /// no such fence: there a miss proves nothing, and the statement is not sent again.
    async fn enqueue(&self, entry: &Entry, token: &str, patience: Duration) -> Result<String> {
        let (mut is_in_doubt, mut deadline, mut before) = (false, None, Stat::default());
        loop {
            let attempt = async {
                let session = self.queue.store().session().await?;
                if is_in_doubt {
                    let is_fenced = self.fence(&*session).await?;
                    match self.find(&*session, token).await? {
                        None if is_fenced && self.nothing_vanished(&*session, before).await? => is_in_doubt = false,
                        found => return Ok(found),
                    }
                }
                before = self.lay_groundwork(&*session, entry).await?;
                let created = self.create(&*session, entry, before).await;
                is_in_doubt = matches!(created, Err(StoreError::OutcomeUnknown(_)));
                created
            };
            let fault = match attempt.await {
                Ok(Some(name)) => return Ok(name),
                Ok(None) => None,
                Err(error)
                    if is_in_doubt
                        || matches!(error, StoreError::SessionLost(_) | StoreError::OutcomeUnknown(_))
                        || deadline.is_some() && error.is_connection_fault() =>
                {
                    Some(error)
                }
                Err(error) => return Err(error.into()),
            };
            if Instant::now() > *deadline.get_or_insert(Instant::now() + patience) {
                return Err(match fault.filter(|_| !is_in_doubt) {
                    Some(error) => error.into(),
                    None => Error::statement(
                        codes::KEEPER_EXCEPTION,
                        format!(
                            "The connection was lost while the statement was being queued, so it may or may not be. \
                             It was not sent again. Before you do, run: SELECT name FROM system.zookeeper \
                             WHERE path = '{}' AND value LIKE '%{token}%'",
                            self.queue.paths().queue()
                        ),
                    ),
                });
            }
            sleep(RETRY_DELAY).await;
        }
    }

    /// Creates the queue and the hosts' places in the registry, and returns the queue's stat.
    async fn lay_groundwork(&self, session: &dyn Session, entry: &Entry) -> Result<Stat, StoreError> {
        let paths = self.queue.paths();
        let needed: Vec<_> =
            entry.hosts.iter().map(|id| paths.registration(id)).chain([paths.queue().to_owned()]).collect();
        let nodes = session.get_many(&needed, Expect::MaybeMissing, self.queue.reader().meter()).await?;
        for (path, _) in needed.iter().zip(nodes).filter(|(_, node)| matches!(node, Err(StoreError::NoNode(_)))) {
            session.create_path(path).await?;
        }
        Ok(session.get(paths.queue()).await?.unwrap_or_default().stat)
    }

    /// Whether every entry made since the queue had the stat `before` is still there. One that was run and cleaned away
    /// meanwhile could have been ours.
    async fn nothing_vanished(&self, session: &dyn Session, before: Stat) -> Result<bool, StoreError> {
        // Each create and each delete raises cversion by one.
        let ever_created = |stat: Stat| (i64::from(stat.cversion) + i64::from(stat.num_children)) / 2;
        let path = self.queue.paths().queue();
        let now = session.get(path).await?.unwrap_or_default().stat;
        let names = session.list(path).await?.unwrap_or_default();
        let paths: Vec<_> = names.iter().map(|name| self.queue.paths().entry(name)).collect();
        let nodes = session.get_many(&paths, Expect::Present, self.queue.reader().meter()).await?;
        let since =
            nodes.iter().flatten().filter(|node| node.stat.czxid > before.pzxid && node.stat.czxid <= now.pzxid);
        let is_same_queue = now.czxid == before.czxid && now.ctime == before.ctime;
        Ok(is_same_queue && since.count() as i64 >= ever_created(now) - ever_created(before))
    }

    /// `None` if it has to be tried again.
    async fn create(&self, session: &dyn Session, entry: &Entry, root: Stat) -> Result<Option<String>, StoreError> {
        let paths = self.queue.paths();
        let (prefix, data) = (paths.entry(ENTRY_PREFIX), entry.to_bytes());
        if !session.can_create_in_multi() {
            return session.create(&prefix, &data, CreateMode::Sequential).await.map(Some);
        }
        let check = WriteOp::Check(paths.queue().into(), Some(root.version));
        match session.multi(&[check, WriteOp::Create(prefix, data, CreateMode::Sequential)]).await {
            Ok(mut names) => Ok(names.pop()),
            Err(StoreError::BadVersion(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn fence(&self, session: &dyn Session) -> Result<bool, StoreError> {
        let path = self.queue.paths().queue();
        if session.can_create_in_multi() {
            session.set(path, &session.get(path).await?.unwrap_or_default().data, None).await?;
        }
        session.sync().await.map(|()| session.can_create_in_multi())
    }

    async fn find(&self, session: &dyn Session, token: &str) -> Result<Option<String>, StoreError> {
        let mut names = session.list(self.queue.paths().queue()).await?.unwrap_or_default();
        names.reverse();
        for batch in ddlq_queue::batches(names) {
            let paths: Vec<_> = batch.iter().map(|name| self.queue.paths().entry(name)).collect();
            let nodes = session.get_many(&paths, Expect::Present, self.queue.reader().meter()).await?;
            if let Some(at) = nodes.iter().position(|node| node.as_ref().is_ok_and(|node| holds_token(node, token))) {
                return Ok(Some(batch[at].clone()));
            }
        }
        Ok(None)
    }
}

/// Whether this is the entry that was submitted with `token`.
fn holds_token(entry: &Node, token: &str) -> bool {
    String::from_utf8_lossy(&entry.data).contains(token)
}
