//! What to do about a finding, as data.

use std::sync::Arc;

use crate::{EntryState, Host};

/// What to do about a finding.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remedy {
    /// The kind of thing to do.
    pub action: Action,
    /// What to do and what to beware of, in sentences. If there is a step, they lead up to it.
    pub explanation: String,
    /// Something to run.
    pub step: Option<Step>,
}

impl Remedy {
    pub(super) fn new(action: Action, explanation: impl Into<String>) -> Self {
        Self { action, explanation: explanation.into(), step: None }
    }

    pub(super) fn with_step(self, step: Step) -> Self {
        Self { step: Some(step), ..self }
    }
}

/// The kind of a remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Nothing needs doing.
    Nothing,
    /// It passes by itself.
    Wait,
    /// Someone has to look at a server first.
    Inspect,
    /// Bring the server back.
    StartHost,
    /// Restart the server.
    RestartHost,
    /// Change the servers' config.
    FixConfig,
    /// Correct the statement.
    FixStatement,
    /// Stop the running statement.
    Kill,
    /// Mend a table's replica.
    RepairReplica,
    /// Mark the entry as not run on the host.
    Skip,
    /// Delete the entry.
    Remove,
}

impl Action {
    /// Its name for programs, such as `restart-host`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nothing => "none",
            Self::Wait => "wait",
            Self::Inspect => "inspect",
            Self::StartHost => "start-host",
            Self::RestartHost => "restart-host",
            Self::FixConfig => "fix-config",
            Self::FixStatement => "fix-statement",
            Self::Kill => "kill",
            Self::RepairReplica => "repair-replica",
            Self::Skip => "skip",
            Self::Remove => "remove",
        }
    }
}

/// Something to run. [`Step::to_text`] spells it for a person.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Stop an entry on a host.
    Kill {
        /// The entry's name.
        entry: String,
        /// The host.
        host: Arc<Host>,
    },
    /// Mark an entry as not run on a host.
    Skip {
        /// The entry's name.
        entry: String,
        /// The host.
        host: Arc<Host>,
    },
    /// Delete an entry.
    Remove {
        /// The entry's name.
        entry: String,
    },
    /// Save the queue as a snapshot.
    SaveSnapshot,
    /// Repeat the diagnosis as time passes.
    Watch,
    /// A query of ddlq's tables.
    Query(String),
    /// SQL to run directly on a ClickHouse server.
    ServerSql(String),
    /// A shell command, to run on a server's machine.
    Shell(String),
}

impl Step {
    pub(super) fn kill(entry: &EntryState, host: &Arc<Host>) -> Self {
        Self::Kill { entry: entry.name().into(), host: Arc::clone(host) }
    }

    pub(super) fn skip(entry: &EntryState, host: &Arc<Host>) -> Self {
        Self::Skip { entry: entry.name().into(), host: Arc::clone(host) }
    }

    pub(super) fn remove(entry: &EntryState) -> Self {
        Self::Remove { entry: entry.name().into() }
    }
}
