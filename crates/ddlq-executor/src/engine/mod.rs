//! What a worker runs statements on.

#[cfg(feature = "clickhouse")]
pub(crate) mod clickhouse;
#[cfg(feature = "datafusion")]
pub(crate) mod datafusion;

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use ddlq_protocol::Outcome;
use tokio_util::sync::CancellationToken;

/// An engine's own state, as names and values that the worker keeps in its journal.
pub type Catalog = BTreeMap<String, String>;

/// One statement for one host.
#[derive(Clone)]
#[non_exhaustive]
pub struct Task {
    /// The entry's name.
    pub entry: String,
    /// An id that is the same on every attempt, and differs between hosts and between entries.
    pub id: String,
    /// The statement without its ON CLUSTER clause, secrets included.
    pub statement: String,
    /// The database of unqualified names, if the cluster's configuration gives one.
    pub database: Option<String>,
    /// The entry's settings.
    pub settings: Vec<(String, String)>,
    /// The user that it is to run as, if the entry names one. Only format 8 can.
    pub user: Option<String>,
    /// That user's active roles.
    pub roles: Vec<String>,
    /// Cancelled when an operator kills the statement. An engine that stops in time answers with code 394.
    pub cancelled: CancellationToken,
}

/// What came of a statement.
#[derive(Clone)]
pub struct Executed {
    /// What the finished mark will say.
    pub outcome: Outcome,
    /// Names to set in the [`Catalog`], or with `None` to remove. They are recorded together with the outcome.
    pub changes: Vec<(String, Option<String>)>,
}

impl fmt::Debug for Executed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The changes hold definitions, secrets included.
        f.debug_struct("Executed").field("outcome", &self.outcome).finish_non_exhaustive()
    }
}

impl From<Outcome> for Executed {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, changes: Vec::new() }
    }
}

/// The engine certainly did not start the statement, for this reason. The worker will try again.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

/// Runs statements, one at a time. Only [`execute`](Self::execute) has to be written.
#[async_trait]
pub trait Engine: Send + Sync {
    /// Runs a statement to its end. [`Outcome::in_doubt`] says that the end was not seen; see
    /// [`is_running`](Self::is_running). After a failure without changes that
    /// [proves that nothing was done](Outcome::proves_no_effect), it is called again.
    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable>;

    /// Called before each statement. Says whether it acts on a table that replicates by itself, so that one replica
    /// should run it for its shard.
    async fn prepare(&self, _task: &Task) -> Result<bool, Unavailable> {
        Ok(false)
    }

    /// Called after [`prepare`](Self::prepare). Says why this engine cannot run the statement as it was meant. Every
    /// replica then reports that, where a failure of [`execute`](Self::execute) shows on only one of a shard.
    async fn refusal(&self, _task: &Task) -> Result<Option<Outcome>, Unavailable> {
        Ok(None)
    }

    /// Whether a statement whose end was not seen is still running. The worker starts nothing else until it is not.
    /// Of `task`, only the entry, the id and the cancellation are set.
    async fn is_running(&self, _task: &Task) -> Result<bool, Unavailable> {
        Ok(false)
    }

    /// True if a statement's only lasting effect is its [`Executed::changes`]. One that a crash interrupts has then
    /// left nothing behind and is run again. Otherwise it is reported as in doubt.
    fn is_restored_from_catalog(&self) -> bool {
        false
    }

    /// Called once at start, with all changes recorded so far.
    async fn restore(&self, _catalog: &Catalog) {}
}
