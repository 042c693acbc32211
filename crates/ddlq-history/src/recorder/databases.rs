//! Finding the Replicated databases. A search is dear on a large ensemble, so it is made again only on a sign of a new one.

use std::convert::Infallible;
use std::time::Duration;

use ddlq_protocol::replication::{DATABASES_PLACE, Location};
use ddlq_protocol::znode_names::FINISHED;
use ddlq_protocol::{Entry, Statement};
use ddlq_queue::{Changes, Pacing, QueueError, Replication};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use crate::tree::Znode;

/// A database that is made on each server by itself, outside the usual place, gives no sign.
const PACING: Pacing = Pacing::new(Duration::from_secs(3600), Duration::from_millis(200));
/// A server makes a database's root in more than one step.
const TIME_TO_MAKE_ROOT: Duration = Duration::from_secs(1);

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Found {
    pub(super) roots: Vec<String>,
    /// What the search could not reach.
    pub(super) gaps: Vec<String>,
}

pub(super) struct DatabaseSearch {
    replication: Replication,
    is_wanted: Notify,
    /// `None` until a search has succeeded.
    found: watch::Sender<Option<Found>>,
}

impl DatabaseSearch {
    pub(super) fn new(replication: Replication) -> Self {
        Self { replication, is_wanted: Notify::new(), found: watch::Sender::new(None) }
    }

    pub(super) fn results(&self) -> watch::Receiver<Option<Found>> {
        self.found.subscribe()
    }

    /// Searches again if `entry`, which has just changed, has made a database.
    pub(super) fn consider(&self, entry: &Znode) {
        let entry_text = Entry::salvage(&entry.data).0;
        let sql = entry_text.query_text();
        let statement = Statement::new(&sql);
        let has_run = entry.child(FINISHED).is_some_and(|marks| !marks.children.is_empty());
        if has_run && statement.database().is_some() && Location::of(&statement, &Default::default()).is_some() {
            self.is_wanted.notify_one();
        }
    }

    pub(super) async fn run(&self) -> Infallible {
        let mut changes = Changes::new(self.replication.queue().store(), DATABASES_PLACE.into(), PACING);
        loop {
            let sign = tokio::select! {
                sign = changes.next() => sign,
                () = self.is_wanted.notified() => Ok(()),
            };
            if self.found.borrow().is_some() {
                sleep(TIME_TO_MAKE_ROOT).await;
            }
            let result = match sign {
                Ok(()) => self.search().await,
                Err(error) => Err(error.into()),
            };
            if let Err(error) = result {
                if changes.failures_in_a_row() == 0 {
                    tracing::warn!("the search for Replicated databases will be tried again: {error}");
                }
                changes.back_off();
            }
        }
    }

    async fn search(&self) -> Result<(), QueueError> {
        let roots = self.replication.find_databases().await;
        let gaps = self.replication.gaps().take_messages();
        let found = Some(Found { roots: roots?.paths, gaps });
        self.found.send_if_modified(|last| std::mem::replace(last, found.clone()) != found);
        Ok(())
    }
}
