//! Running on one host the statements that it lacks. [`Queue::shortfall`] says which those are.
//!
//! [`Replay::plan`] only reads. [`Replay::run`] sends each statement straight to the host's server, and keeps a record in
//! ZooKeeper, so that neither a second replay nor a restart of that server repeats one.

mod adapt;
mod claim;
mod run;
mod server;
mod step;

use std::sync::Arc;

use ddlq_protocol::HostId;
use ddlq_queue::{Host, Lack, OmissionKind, Queue, Shortfall, diagnosis};

use crate::error::option_names::{ENTRIES, FORCE};
use crate::{Error, HostUrls, Result};
pub use step::ReplayStep;

/// What to replay. Start from the default and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReplayOptions {
    /// Only the entries of these names. Empty means all.
    pub entries: Vec<String>,
    /// Runs `entries` even if they are skipped, pointless, dangerous or in doubt, or need earlier ones first.
    pub force: bool,
    /// Allows more than a plain `CREATE`, an `ADD` and a comment.
    pub allow_destructive: bool,
    /// Where the servers are. Without it there can only be a plan.
    pub servers: Option<Arc<HostUrls>>,
    /// The servers' pool size, and how long an entry may take.
    pub diagnosis: diagnosis::Options,
}

/// A replay that has been planned and not yet run.
#[derive(Debug)]
pub struct Replay {
    queue: Queue,
    options: ReplayOptions,
    shortfall: Shortfall,
    steps: Vec<ReplayStep>,
    left_out: Vec<Lack>,
}

impl Replay {
    /// Reads the queue and its [history](Queue::with_history).
    pub async fn plan(queue: &Queue, host: &HostId, options: ReplayOptions) -> Result<Self> {
        let queue = queue.uncached();
        if options.force && options.entries.is_empty() {
            return Err(Error::Refused(format!("{FORCE} holds only for entries that are named; add {ENTRIES}")));
        }
        let Some(shortfall) = queue.shortfall(host, &options.diagnosis).await? else {
            return Err(Error::Refused(format!("no entry is for {host}; system.ddl_hosts lists the hosts")));
        };
        let mut steps = Vec::new();
        let mut left_out = Vec::new();
        for lack in shortfall.lacks.iter().filter(|lack| options.selects(lack.entry.name())) {
            if options.would_run(lack)? {
                steps.push(ReplayStep::read(&queue, lack, options.servers.as_deref()).await?);
            } else {
                left_out.push(lack.clone());
            }
        }
        Ok(Self { queue, options, shortfall, steps, left_out })
    }

    /// The host.
    pub fn host(&self) -> &Arc<Host> {
        &self.shortfall.host
    }

    /// What is to be run, in order.
    pub fn steps(&self) -> &[ReplayStep] {
        &self.steps
    }

    /// What is not, in order. Each has an omission that says why.
    pub fn left_out(&self) -> &[Lack] {
        &self.left_out
    }

    /// Why the host may lack more than this.
    pub fn blind_spots(&self) -> &[String] {
        &self.shortfall.blind_spots
    }

    /// The entries that were named, and that the host is not known to lack.
    pub fn not_lacking(&self) -> Vec<&str> {
        let is_lacking = |name: &&str| self.shortfall.lacks.iter().any(|lack| lack.entry.name() == *name);
        self.options.entries.iter().map(String::as_str).filter(|name| !is_lacking(name)).collect()
    }
}

impl ReplayOptions {
    fn selects(&self, entry: &str) -> bool {
        self.entries.is_empty() || self.entries.iter().any(|name| name == entry)
    }

    fn would_run(&self, lack: &Lack) -> Result<bool> {
        match &lack.omission {
            // Not even by force, since these would then run twice for certain.
            Some(omission) => {
                Ok(self.force && !matches!(omission.kind, OmissionKind::RunByShard | OmissionKind::StillQueued))
            }
            None => match lack.follows.iter().find(|earlier| !self.force && !self.selects(earlier)) {
                Some(earlier) => Err(Error::Refused(format!(
                    "{} must come after {earlier}, which the host lacks too; name both, or leave out {ENTRIES}",
                    lack.entry.name()
                ))),
                None => Ok(true),
            },
        }
    }
}
