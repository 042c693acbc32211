//! The watches of one session. They are only hints of where to look.

use std::collections::HashSet;

use ddlq_store::{Result, Session, StoreError, Watch};
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt, stream};

use crate::layout::self_and_parents;

const SET_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Watches {
    watched: HashSet<String>,
    /// Each gives its path when it fires.
    waiting: FuturesUnordered<BoxFuture<'static, String>>,
}

impl Watches {
    pub(super) fn has(&self, path: &str) -> bool {
        self.watched.contains(path)
    }

    /// A znode that is missing or closed to us gets none. The look that follows finds out why.
    pub(super) async fn set(&mut self, session: &dyn Session, mut paths: Vec<String>) -> Result<()> {
        paths.retain(|path| !self.has(path));
        let set_one = |path: String| async move {
            let answer = session.watch_children(&path).await;
            (path, answer)
        };
        let mut answers = stream::iter(paths).map(set_one).buffer_unordered(SET_AT_ONCE);
        while let Some((path, answer)) = answers.next().await {
            self.take(path, answer)?;
        }
        Ok(())
    }

    /// Watches the nearest parent that exists of a znode that does not.
    pub(super) async fn set_above(&mut self, session: &dyn Session, missing: &str) -> Result<()> {
        for parent in self_and_parents(missing).skip(1) {
            if self.has(parent) || self.take(parent.into(), session.watch_children(parent).await)? {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether the watch is set.
    fn take(&mut self, path: String, answer: Result<Watch, StoreError>) -> Result<bool> {
        match answer {
            Ok(watch) => {
                self.watched.insert(path.clone());
                self.waiting.push(async move { watch.fired().map(|()| path).await }.boxed());
                Ok(true)
            }
            Err(error) if error.is_connection_fault() => Err(error),
            Err(_) => Ok(false),
        }
    }

    /// Waits for one to fire, and returns its path.
    pub(super) async fn next_fired(&mut self) -> String {
        let Some(path) = self.waiting.next().await else { return std::future::pending().await };
        self.watched.remove(&path);
        path
    }

    /// The paths of all that have fired by now.
    pub(super) fn take_fired(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.next_fired().now_or_never()).collect()
    }
}
