//! Deciding where to look, and when.
//!
//! Every directory that may still change has a watch. A watch is set before its directory is read, so a change is either in
//! that reading or leads to another. Since a watch can be lost, a poll also reads a few znodes in turn.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use ddlq_protocol::path;
use ddlq_protocol::replication::{DatabasePaths, names};
use ddlq_protocol::znode_names::{ACTIVE, FINISHED, SHARDS};
use ddlq_queue::{Queue, QueueError};
use ddlq_store::StoreError;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::POLL_INTERVAL;
use super::databases::{DatabaseSearch, Found};
use super::look::look;
use super::recorded::Recorded;
use super::watches::Watches;
use super::writer::Message;
use crate::files::Directory;
use crate::layout::{Layout, is_success};
use crate::tree::Znode;
use crate::{HistoryError, Result};

/// The least time between two looks, so that a busy queue is read in batches.
const PAUSE: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_secs(1);
const TIME_FOR_FIRST_SEARCH: Duration = Duration::from_secs(3);
const TIME_FOR_LAST_LOOK: Duration = Duration::from_secs(2);
/// Few enough for one request.
const ZNODES_PER_POLL: usize = 50;

pub(super) struct Follower<'a> {
    queue: Queue,
    recorded: Recorded,
    search: &'a DatabaseSearch,
    found: watch::Receiver<Option<Found>>,
    last_found: Option<Found>,
    writer: mpsc::UnboundedSender<Message>,
    directory: &'a Directory,
    watches: Watches,
    /// Where the next look is to start from.
    due: BTreeSet<String>,
    /// What the coming polls are to read.
    to_poll: VecDeque<String>,
    /// Whether it is connected and up to date.
    is_following: bool,
}

impl<'a> Follower<'a> {
    pub(super) fn new(
        queue: Queue,
        recorded: Recorded,
        search: &'a DatabaseSearch,
        writer: mpsc::UnboundedSender<Message>,
        directory: &'a Directory,
    ) -> Self {
        Self {
            queue,
            recorded,
            search,
            found: search.results(),
            last_found: None,
            writer,
            directory,
            watches: Watches::default(),
            due: BTreeSet::new(),
            to_poll: VecDeque::new(),
            is_following: false,
        }
    }

    pub(super) async fn run(mut self, stop: &CancellationToken) -> Result<()> {
        let mut last_problem = String::new();
        while let Some(Err(error)) = stop.run_until_cancelled(self.follow()).await {
            if let QueueError::DatabaseLog { path } = error {
                return Err(HistoryError::Refused(format!(
                    "{path} is the log of a Replicated database; give the ON CLUSTER queue, and such logs are recorded with it"
                )));
            }
            if self.is_following || error.to_string() != last_problem {
                last_problem = error.to_string();
                tracing::warn!("not recording, and trying again: {error}");
            }
            if std::mem::take(&mut self.is_following) {
                self.recorded.why_not_recorded = Some("the connection to the ensemble was lost");
            }
            stop.run_until_cancelled(sleep(RETRY_DELAY)).await;
        }
        if self.is_following {
            self.due.extend(self.recorded.layout.roots());
            self.take_fired_watches();
            let _seen_or_not = timeout(TIME_FOR_LAST_LOOK, self.look()).await;
        }
        Ok(())
    }

    /// Follows the changes for as long as one session lasts.
    async fn follow(&mut self) -> Result<Infallible, QueueError> {
        let session = self.queue.store().session().await?;
        self.catch_up().await?;
        self.is_following = true;
        tracing::info!("recording {} to {}", self.queue.paths().queue(), self.directory.path.display());
        let mut next_poll = Instant::now() + POLL_INTERVAL;
        loop {
            self.take_fired_watches();
            let layout = &self.recorded.layout;
            let to_watch = self.due.iter().filter(|path| self.needs_watch(path)).cloned().collect();
            self.watches.set(&*session, to_watch).await?;
            for root in layout.roots().iter().filter(|root| self.recorded.state.tree.find(root).is_none()) {
                self.watches.set_above(&*session, root).await?;
            }
            self.look().await?;
            sleep(PAUSE).await;

            if self.due.is_empty() {
                let ended = session.ended();
                tokio::select! {
                    path = self.watches.next_fired() => self.add_fired(path),
                    _ = self.found.changed() => {}
                    () = sleep_until(next_poll) => {}
                    () = ended.cancelled() => {}
                }
            }
            if session.ended().is_cancelled() {
                return Err(StoreError::SessionLost("the session has ended".into()).into());
            }
            self.take_found_databases();
            if Instant::now() >= next_poll {
                next_poll = Instant::now() + POLL_INTERVAL;
                self.add_poll();
            }
        }
    }

    /// Reads all that may have changed while no watch was set.
    async fn catch_up(&mut self) -> Result<(), QueueError> {
        self.queue.refuse_database_log().await?;
        // Without this wait, the history would begin by saying that there is no database.
        if timeout(TIME_FOR_FIRST_SEARCH, self.found.wait_for(Option::is_some)).await.is_err() {
            let gap = "the search for Replicated databases had not ended".to_owned();
            let _ = self.writer.send(Message::SearchGaps(vec![gap]));
        }
        self.take_found_databases();
        if self.recorded.state.tree.root.children.is_empty() && self.recorded.layout.databases.is_empty() {
            // A wrong path must not become the start of a history.
            self.queue.entry_names().await?;
        }
        self.watches = Watches::default();
        self.due.extend(self.all_to_watch());
        self.look().await?;
        self.due.extend(self.all_to_watch());
        Ok(())
    }

    /// Reads what is due, and records it. What has changed is then due once more, for the watches that it may need and
    /// for what was read just before the change.
    async fn look(&mut self) -> Result<(), QueueError> {
        if self.due.is_empty() {
            return Ok(());
        }
        let Recorded { state, layout, .. } = &self.recorded;
        let changes = look(&self.queue, &state.tree, layout, &self.due).await?;
        self.due.clear();
        let changed: BTreeSet<_> =
            changes.iter().map(|row| layout.entry_of(&row.path).unwrap_or(&row.path).to_owned()).collect();
        for message in self.recorded.add(changes) {
            // If the writer has ended, so will this.
            let _ = self.writer.send(message);
        }
        let databases: BTreeSet<_> = changed.iter().filter_map(|path| self.recorded.layout.database_of(path)).collect();
        for root in databases {
            self.due.extend(self.pointers_of(root));
        }
        for path in &changed {
            self.due.extend(self.to_read_again(path));
        }
        Ok(())
    }

    /// After a change at `path`, or anywhere under it if it is an entry.
    fn to_read_again(&self, path: &str) -> Vec<String> {
        let layout = &self.recorded.layout;
        let Some(znode) = self.recorded.state.tree.find(path) else {
            // The parent of a root that has gone needs a watch.
            return layout.roots().into_iter().filter(|root| root == path).collect();
        };
        let is_entry = layout.entry_of(path).is_some();
        if is_entry {
            self.search.consider(znode);
        }
        let mut paths = Vec::new();
        znode.walk(path, &mut |path, _| {
            let is_directory = layout.is_directory(path);
            if is_directory && !self.watches.has(path) {
                paths.push(path.to_owned());
            }
            is_directory && is_entry
        });
        paths
    }

    fn take_fired_watches(&mut self) {
        for path in self.watches.take_fired() {
            self.add_fired(path);
        }
    }

    fn add_fired(&mut self, path: String) {
        let Recorded { state, layout, .. } = &self.recorded;
        if !layout.is_recorded(&path) {
            // It stands above a root that was missing.
            self.due.extend(layout.roots().into_iter().filter(|root| state.tree.find(root).is_none()));
        } else if state.tree.find(&path).is_some() {
            self.due.insert(path);
        }
    }

    fn take_found_databases(&mut self) {
        if *self.found.borrow_and_update() == self.last_found {
            return;
        }
        self.last_found = self.found.borrow().clone();
        let Some(Found { roots, gaps }) = &self.last_found else { return };
        let Recorded { state, layout, .. } = &mut self.recorded;
        // One that a search has missed stays for as long as its root does.
        layout.databases.retain(|root| state.tree.find(root).is_some());
        layout.databases.extend(roots.iter().cloned());
        self.due.extend(roots.iter().cloned());
        for gap in gaps {
            tracing::warn!("{gap}");
        }
        let _ = self.writer.send(Message::SearchGaps(gaps.clone()));
    }

    fn add_poll(&mut self) {
        if self.to_poll.is_empty() {
            let Recorded { state, layout, .. } = &self.recorded;
            state.tree.root.walk("/", &mut |path, znode| {
                if layout.is_recorded(path) && !Layout::is_mark_of_success(path, znode) {
                    self.to_poll.push_front(path.into());
                }
                true
            });
        }
        let tree = &self.recorded.state.tree;
        let turn = self.to_poll.drain(..self.to_poll.len().min(ZNODES_PER_POLL));
        self.due.extend(turn.filter(|path| tree.find(path).is_some()));
        self.due.extend([self.queue.paths().queue().to_owned()]);
        self.due.extend(self.recorded.layout.roots().into_iter().filter(|root| tree.find(root).is_none()));
    }

    /// The roots, the databases' pointers, and every directory that needs a watch.
    fn all_to_watch(&self) -> Vec<String> {
        let Recorded { state, layout, .. } = &self.recorded;
        let mut paths = layout.roots();
        for root in layout.roots() {
            let Some(znode) = state.tree.find(&root) else { continue };
            znode.walk(&root, &mut |path, _| {
                let needs_watch = self.needs_watch(path);
                if needs_watch {
                    paths.push(path.to_owned());
                }
                needs_watch
            });
        }
        paths.extend(layout.databases.iter().flat_map(|root| self.pointers_of(root)));
        paths
    }

    fn needs_watch(&self, path: &str) -> bool {
        let Recorded { state, layout, .. } = &self.recorded;
        if !layout.is_directory(path) || state.tree.find(path).is_none() {
            return false;
        }
        let Some(entry_path) = layout.entry_of(path) else { return true };
        let is_of_workers =
            [ACTIVE, FINISHED, SHARDS].iter().any(|name| path::is_within(path, &path::join(entry_path, name)));
        !is_of_workers || state.tree.find(entry_path).is_none_or(|entry| !self.is_at_rest(entry_path, entry))
    }

    /// Whether no worker will touch the entry again. Its own watch still shows a cleaner or an acknowledgement.
    fn is_at_rest(&self, path: &str, entry: &Znode) -> bool {
        let has_failure = entry.child(FINISHED).is_some_and(|marks| !marks.children.iter().all(is_success));
        !has_failure
            && !has_ephemerals(entry)
            && self.recorded.layout.is_finished(&self.recorded.state.tree, path, entry)
    }

    /// The znodes of a database whose data changes along with its log. No watch on children shows that.
    fn pointers_of(&self, root: &str) -> Vec<String> {
        let database = DatabasePaths(root);
        let replicas = self.recorded.state.tree.find(&database.child(names::REPLICAS));
        let replicas = replicas.into_iter().flat_map(|directory| &directory.children);
        let mut paths: Vec<_> =
            replicas.map(|replica| path::join(&database.replica(&replica.name), names::LOG_PTR)).collect();
        paths.extend([names::MAX_LOG_PTR, names::DATABASE_NAME].map(|name| database.child(name)));
        paths.retain(|path| self.recorded.state.tree.find(path).is_some());
        paths
    }
}

fn has_ephemerals(znode: &Znode) -> bool {
    znode.is_ephemeral() || znode.children.iter().any(has_ephemerals)
}
