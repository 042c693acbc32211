//! Creating an entry exactly once, even if the connection is lost halfway.
//!
//! The create checks the version of the queue's node. After a lost reply, raising that version shuts out the lost write
//! for good, so a search for the entry's token is then conclusive. A server that cannot create inside a multi allows no
//! such fence: there a miss proves nothing, and the statement is not sent again.

use std::time::Duration;

use ddlq_protocol::{Entry, codes};
use ddlq_queue::Queue;
use ddlq_store::{CreateMode, Expect, Node, Session, Stat, StoreError, WriteOp};
use tokio::time::{Instant, sleep};

use crate::{Error, Result};

const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Whether this is the entry that was submitted with `token`.
pub(super) fn holds_token(entry: &Node, token: &str) -> bool {
    String::from_utf8_lossy(&entry.data).contains(token)
}

/// Returns the entry's name. `token` is a text that only this entry holds.
pub(super) async fn enqueue(queue: &Queue, entry: &Entry, token: &str, patience: Duration) -> Result<String> {
    let mut sender = Sender { queue, entry, token, unanswered: None };
    let mut first_failure = None;
    loop {
        let fault = match sender.attempt().await {
            Ok(Some(name)) => return Ok(name),
            Ok(None) => None,
            Err(error) => Some(error),
        };
        let is_in_doubt = sender.unanswered.is_some();
        // An ensemble that was never reached is reported at once.
        let is_worth_retrying = |error: &StoreError| match error {
            StoreError::Unreachable(_) => first_failure.is_some(),
            other => other.is_connection_fault(),
        };
        if !is_in_doubt
            && let Some(error) = &fault
            && !is_worth_retrying(error)
        {
            return Err(error.clone().into());
        }
        if first_failure.get_or_insert_with(Instant::now).elapsed() > patience {
            return Err(match fault {
                Some(error) if !is_in_doubt => error.into(),
                _ => sender.in_doubt_error(),
            });
        }
        sleep(RETRY_DELAY).await;
    }
}

struct Sender<'a> {
    queue: &'a Queue,
    entry: &'a Entry,
    token: &'a str,
    /// Set while a create may or may not have happened: the queue's stat from just before it.
    unanswered: Option<Stat>,
}

impl Sender<'_> {
    /// `None` if it has to be tried again.
    async fn attempt(&mut self) -> Result<Option<String>, StoreError> {
        let session = self.queue.store().session().await?;
        if let Some(before) = self.unanswered {
            let is_fenced = self.fence(&*session).await?;
            if let Some(name) = self.find_by_token(&*session).await? {
                return Ok(Some(name));
            }
            if !is_fenced || !self.nothing_vanished(&*session, before).await? {
                return Ok(None);
            }
            self.unanswered = None;
        }
        let before = self.create_queue_paths(&*session).await?;
        let created = self.create(&*session, before).await;
        if let Err(StoreError::OutcomeUnknown(_)) = created {
            self.unanswered = Some(before);
        }
        created
    }

    /// Creates the queue and the hosts' places in the registry, and returns the queue's stat.
    async fn create_queue_paths(&self, session: &dyn Session) -> Result<Stat, StoreError> {
        let paths = self.queue.paths();
        let mut needed: Vec<_> = self.entry.hosts.iter().map(|id| paths.registration(id)).collect();
        needed.push(paths.queue().to_owned());
        let nodes = session.get_many(&needed, Expect::MaybeMissing, self.queue.reader().meter()).await?;
        for (path, node) in needed.iter().zip(nodes) {
            if let Err(StoreError::NoNode(_)) = node {
                session.create_path(path).await?;
            }
        }
        Ok(session.get(paths.queue()).await?.unwrap_or_default().stat)
    }

    /// `None` if someone's fence came in between.
    async fn create(&self, session: &dyn Session, queue_stat: Stat) -> Result<Option<String>, StoreError> {
        let paths = self.queue.paths();
        let data = self.entry.to_bytes();
        if !session.can_create_in_multi() {
            return session.create(&paths.new_entry(), &data, CreateMode::Sequential).await.map(Some);
        }
        let check = WriteOp::Check(paths.queue().into(), Some(queue_stat.version));
        match session.multi(&[check, WriteOp::Create(paths.new_entry(), data, CreateMode::Sequential)]).await {
            Ok(mut names) => Ok(names.pop()),
            Err(StoreError::BadVersion(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Says whether the lost create can no longer land.
    async fn fence(&self, session: &dyn Session) -> Result<bool, StoreError> {
        let path = self.queue.paths().queue();
        if session.can_create_in_multi() {
            let same_data = session.get(path).await?.unwrap_or_default().data;
            session.set(path, &same_data, None).await?;
        }
        session.sync().await?;
        Ok(session.can_create_in_multi())
    }

    async fn find_by_token(&self, session: &dyn Session) -> Result<Option<String>, StoreError> {
        let mut names = session.list(self.queue.paths().queue()).await?.unwrap_or_default();
        names.reverse();
        for batch in ddlq_queue::batches(names) {
            let nodes = self.read_entries(session, &batch).await?;
            for (name, node) in batch.into_iter().zip(nodes) {
                if node.is_ok_and(|node| holds_token(&node, self.token)) {
                    return Ok(Some(name));
                }
            }
        }
        Ok(None)
    }

    /// Whether every entry made since the queue had the stat `before` is still there. One that was run and cleaned away
    /// meanwhile could have been ours.
    async fn nothing_vanished(&self, session: &dyn Session, before: Stat) -> Result<bool, StoreError> {
        // Each create and each delete raises cversion by one.
        let ever_created = |stat: Stat| (i64::from(stat.cversion) + i64::from(stat.num_children)) / 2;
        let path = self.queue.paths().queue();
        let now = session.get(path).await?.unwrap_or_default().stat;
        let names = session.list(path).await?.unwrap_or_default();
        let nodes = self.read_entries(session, &names).await?;
        let was_created_between = |node: &&Node| before.pzxid < node.stat.czxid && node.stat.czxid <= now.pzxid;
        let still_there = nodes.iter().flatten().filter(was_created_between).count() as i64;
        let is_same_queue = now.czxid == before.czxid && now.ctime == before.ctime;
        Ok(is_same_queue && still_there >= ever_created(now) - ever_created(before))
    }

    async fn read_entries(
        &self,
        session: &dyn Session,
        names: &[String],
    ) -> Result<Vec<Result<Node, StoreError>>, StoreError> {
        let paths: Vec<_> = names.iter().map(|name| self.queue.paths().entry(name)).collect();
        session.get_many(&paths, Expect::Present, self.queue.reader().meter()).await
    }

    fn in_doubt_error(&self) -> Error {
        let message = format!(
            "The connection was lost while the statement was being queued, so it may or may not be. It was not sent \
             again. Before you do, run: SELECT name FROM system.zookeeper WHERE path = '{}' AND value LIKE '%{}%'",
            self.queue.paths().queue(),
            self.token
        );
        Error::statement(codes::KEEPER_EXCEPTION, message)
    }
}
