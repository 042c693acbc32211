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
    /// What comes after that, or instead of it. Each says when it applies.
    pub follow_ups: Vec<FollowUp>,
}

/// A later part of a [`Remedy`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FollowUp {
    /// When to take the step, and why.
    pub explanation: String,
    /// Something to run.
    pub step: Step,
}

impl Remedy {
    pub(super) fn new(action: Action, explanation: impl Into<String>) -> Self {
        Self { action, explanation: explanation.into(), step: None, follow_ups: Vec::new() }
    }

    pub(super) fn with_step(self, step: Step) -> Self {
        Self { step: Some(step), ..self }
    }

    pub(super) fn then(mut self, explanation: impl Into<String>, step: Step) -> Self {
        self.follow_ups.push(FollowUp { explanation: explanation.into(), step });
        self
    }

    /// Each of its explanations in order, with the step that it leads up to.
    pub fn parts(&self) -> impl Iterator<Item = (&str, Option<&Step>)> {
        let later = self.follow_ups.iter().map(|part| (part.explanation.as_str(), Some(&part.step)));
        [(self.explanation.as_str(), self.step.as_ref())].into_iter().chain(later)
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
    /// Give up a mutation that a server says is failing.
    KillMutation,
    /// Take a replica whose server is gone out of its table.
    DropReplica,
    /// Submit again a statement that is proven to have had no effect.
    Resubmit,
    /// Run on one host the statements that it is proven to lack.
    Replay,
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
            Self::KillMutation => "kill-mutation",
            Self::DropReplica => "drop-replica",
            Self::Resubmit => "resubmit",
            Self::Replay => "replay",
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
    /// SQL to run directly on a ClickHouse server. Several statements are separated by a semicolon and a newline.
    ServerSql(String),
    /// A shell command, to run on a server's machine.
    Shell(String),
    /// Mark an entry as not run on a host, though that host is alive.
    ForcedSkip {
        /// The entry's name.
        entry: String,
        /// The host.
        host: Arc<Host>,
    },
    /// Mark all that waits for a host as not run there.
    SkipAll {
        /// The host.
        host: Arc<Host>,
    },
    /// The same, though that host is alive.
    ForcedSkipAll {
        /// The host.
        host: Arc<Host>,
    },
    /// Record that what went wrong has been dealt with.
    Ack {
        /// The entries' names.
        entries: Vec<String>,
        /// The host, unless it holds for all.
        host: Option<Arc<Host>>,
    },
    /// Record that all that the cleaner has taken, up to an entry, has been dealt with.
    AckUpTo {
        /// That entry's name.
        entry: String,
        /// The host. Without one it holds for all, but not for the entries that a history names.
        host: Option<Arc<Host>>,
    },
    /// Run on a host what it lacks.
    Replay {
        /// The host.
        host: Arc<Host>,
    },
    /// Print what a host lacks, where none of it is to be run.
    ShowReplay {
        /// The host.
        host: Arc<Host>,
    },
    /// List how the hosts' schemas differ.
    ListDrift,
}

impl Step {
    pub(super) fn kill(entry: &EntryState, host: &Arc<Host>) -> Self {
        Self::Kill { entry: entry.name().into(), host: Arc::clone(host) }
    }

    /// `ddlq skip` refuses a host that shows signs of life, so for one that may, the step is a forced one.
    pub(super) fn skip(entry: &EntryState, host: &Arc<Host>, may_live: bool) -> Self {
        let (entry, host) = (entry.name().into(), Arc::clone(host));
        if may_live { Self::ForcedSkip { entry, host } } else { Self::Skip { entry, host } }
    }

    pub(super) fn skip_all(host: &Arc<Host>, may_live: bool) -> Self {
        let host = Arc::clone(host);
        if may_live { Self::ForcedSkipAll { host } } else { Self::SkipAll { host } }
    }

    pub(super) fn statements(statements: &[String]) -> Self {
        Self::ServerSql(statements.join(";\n"))
    }

    /// Whether it is a ddlq command that changes the queue, given `--yes`.
    pub fn needs_consent(&self) -> bool {
        !matches!(
            self,
            Self::SaveSnapshot
                | Self::Watch
                | Self::ShowReplay { .. }
                | Self::ListDrift
                | Self::Query(_)
                | Self::ServerSql(_)
                | Self::Shell(_)
        )
    }

    pub(super) fn remove(entry: &EntryState) -> Self {
        Self::Remove { entry: entry.name().into() }
    }
}
