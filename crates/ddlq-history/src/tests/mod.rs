//! A recorder on a queue in memory, and what can then be read. `tests/suite/history` has the same on real servers.

mod files;
mod following;
#[path = "../../../ddlq-queue/src/testing/scene.rs"]
mod scene;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use ddlq_protocol::{Timestamp, path};
use ddlq_queue::Queue;
use ddlq_store::{GapCause, Node, Recording, Store};
use tempfile::TempDir;
use tokio::task::JoinHandle;

use crate::files::Directory;
use crate::{CancellationToken, HistoryStore, Recorder, RecorderOptions, Result, Span};
use scene::Scene;

const SQL: &str = "DROP TABLE t ON CLUSTER c";
const BOTH: &[&str] = &["a", "b"];

struct Studio {
    scene: Scene,
    queue: Queue,
    options: RecorderOptions,
    folder: TempDir,
}

struct Take {
    stop: CancellationToken,
    task: JoinHandle<Result<()>>,
}

impl Take {
    async fn stop(self) {
        self.stop.cancel();
        self.task.await.unwrap().unwrap();
    }
}

impl Studio {
    async fn new() -> Self {
        let scene = Scene::in_memory().await;
        let memory = scene.memory.as_ref().unwrap();
        memory.set_time(None);
        let queue = Queue::new(Arc::new(memory.new_client()));
        Self { scene, queue, options: RecorderOptions::default(), folder: TempDir::new().unwrap() }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("history")
    }

    fn files(&self) -> Vec<PathBuf> {
        let names = Directory { path: self.path() }.files().unwrap();
        names.iter().map(|name| self.path().join(name.to_string())).collect()
    }

    /// Starts a recorder, and waits for its first look to be on disk.
    async fn start(&self) -> Take {
        let started_at = now();
        let stop = CancellationToken::new();
        let recorder = Recorder::open(&self.queue, self.path(), self.options.clone()).unwrap();
        let task = tokio::spawn(recorder.run(stop.clone()));
        eventually("the first look", async || {
            let history = HistoryStore::open(self.path(), Span::Everything).await;
            history.is_ok_and(|history| history.frozen_at() > Some(started_at.as_millis()))
        })
        .await;
        Take { stop, task }
    }

    async fn record_once(&self) {
        self.start().await.stop().await;
    }

    async fn open(&self, span: Span) -> HistoryStore {
        HistoryStore::open(self.path(), span).await.unwrap()
    }

    async fn entry_names(&self, span: Span) -> Vec<String> {
        Queue::new(Arc::new(self.open(span).await)).entry_names().await.unwrap()
    }

    /// The gaps other than the times between two recorders.
    async fn losses(&self) -> Vec<GapCause> {
        let causes = self.open(Span::Everything).await.gaps().into_iter().map(|gap| gap.cause);
        causes.filter(|cause| !matches!(cause, GapCause::NotRecorded(_))).collect()
    }

    /// Waits until the history has the znodes as they are, with their stats. Returns a time at which it does.
    async fn await_agreement(&self) -> Timestamp {
        let expected = znodes(&*self.scene.store).await;
        let mut time = now();
        eventually("the history agrees", async || {
            let history = self.open(Span::At(now())).await;
            time = Timestamp::from_millis(history.frozen_at().unwrap());
            znodes(&history).await == expected
        })
        .await;
        time
    }
}

/// The present, which is then over.
fn now() -> Timestamp {
    let now = SystemTime::now().into();
    std::thread::sleep(Duration::from_millis(2));
    now
}

/// The limit is shorter than the recorder's poll, so that a lost watch shows.
async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + crate::recorder::POLL_INTERVAL - Duration::from_secs(2);
    while !check().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
}

/// The queue, the registry and ddlq's own directory.
async fn znodes(store: &dyn Store) -> BTreeMap<String, Node> {
    let session = store.session().await.unwrap();
    let mut paths = crate::layout::Layout::default().roots();
    let mut znodes = BTreeMap::new();
    while let Some(path) = paths.pop() {
        let Some(node) = session.get(&path).await.unwrap() else { continue };
        paths.extend(session.list(&path).await.unwrap().unwrap().iter().map(|name| path::join(&path, name)));
        znodes.insert(path, node);
    }
    znodes
}
