//! The client's background task, run so that it ends with its connection.
//!
//! Left alone, the task reconnects whenever the server hangs up, even after its last handle is gone. Keeper hangs up on
//! Close and gives each reconnect a new session, so the two would go on for ever. The client has no way to be stopped,
//! but it does let its caller choose who spawns the task.

use std::pin::pin;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};
use zookeeper_client as zk;

/// How long a retired client may take to close its session.
pub(super) const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping it gives the task [`CLOSE_TIMEOUT`] to close the session, and then ends it.
#[derive(Debug)]
pub(super) struct ClientTask {
    pub(super) watchers: Watchers,
    _retire: DropGuard,
}

/// Runs the futures that wait for a watch, on the client's own task.
///
/// A watcher panics if it is polled after that task is gone. Dropped before, it sends RemoveWatches, which older
/// Keepers hang up on. On one task, both stop at the same instant.
#[derive(Clone, Debug)]
pub(super) struct Watchers(mpsc::UnboundedSender<BoxFuture<'static, ()>>);

impl Watchers {
    pub(super) fn run(&self, watcher: impl Future<Output = ()> + Send + 'static) {
        // If the task has ended, dropping the future tells whoever waits for it.
        let _ = self.0.send(Box::pin(watcher));
    }
}

/// Takes the task that the client spawns, instead of starting it.
#[derive(Default)]
struct Catcher(Mutex<Option<spawns_core::Task>>);

impl spawns_core::Spawn for Catcher {
    fn spawn(&self, task: spawns_core::Task) {
        *self.0.lock() = Some(task);
    }
}

/// Completes `connecting`, and runs the client's task until the connection's first change of state.
pub(super) async fn start(
    connecting: impl Future<Output = Result<zk::Client, zk::Error>>,
) -> Result<(zk::Client, ClientTask), zk::Error> {
    let catcher = Catcher::default();
    let mut connecting = pin!(connecting);
    let client = std::future::poll_fn(|context| {
        let _scope = spawns_core::enter(&catcher);
        connecting.as_mut().poll(context)
    })
    .await?;
    let task = catcher.0.into_inner().ok_or(zk::Error::ClientClosed)?;

    let mut states = client.state_watcher();
    let retired = CancellationToken::new();
    let (sender, mut receiver) = mpsc::unbounded_channel::<BoxFuture<'static, ()>>();
    let handle = ClientTask { watchers: Watchers(sender), _retire: retired.clone().drop_guard() };
    tokio::spawn(async move {
        let watching = async {
            let watchers = stream::poll_fn(|context| receiver.poll_recv(context));
            watchers.for_each_concurrent(None, |watcher| watcher).await;
            std::future::pending().await
        };
        let closing_is_late = async {
            retired.cancelled().await;
            tokio::time::sleep(CLOSE_TIMEOUT).await;
        };
        tokio::select! {
            // The state comes first, so that the client is not polled again once it has lost its connection.
            biased;
            _ = states.changed() => {}
            () = closing_is_late => {}
            () = Box::into_pin(task.future) => {}
            () = watching => {}
        }
    });
    Ok((client, handle))
}
