//! Carrying out a replay.

use ddlq_protocol::{AckScope, Outcome, Statement, mask};
use ddlq_queue::diagnosis::shell_word;
use ddlq_queue::option_names::HOST_QUERIES;
use ddlq_queue::{Lack, LackCause, OmissionKind, Status};
use tokio_util::sync::CancellationToken;

use super::claim::Claim;
use super::server::{Place, Server};
use super::{Replay, ReplayStep, adapt};
use crate::error::option_names::ALLOW_DESTRUCTIVE;
use crate::{ClickHouseEngine, Engine, Error, HostUrls, Result, Task};

/// Why a step did not succeed.
enum Stop {
    /// Nothing was sent, for this reason.
    NotSent(Error),
    /// The server turned it down.
    Rejected(Outcome),
    /// It may have taken effect.
    InDoubt(Outcome),
    /// It has succeeded, and that could not be written down.
    NotRecorded(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::NotSent(error.into())
    }
}

impl Replay {
    /// Runs the steps in order, and calls `on_success` after each. It stops at the first that fails. Then it records that the
    /// rest of what the host lacked is of no more use, so that a diagnosis is quiet.
    pub async fn run(&self, mut on_success: impl FnMut(&ReplayStep)) -> Result<()> {
        self.check().map_err(|why| Error::Refused(format!("nothing was run, because {why}")))?;
        for step in &self.steps {
            let no_address = || {
                Error::Refused(format!(
                    "nothing was run, because the server's address is not known; give {HOST_QUERIES}"
                ))
            };
            let urls = self.options.servers.as_ref().ok_or_else(no_address)?;
            self.run_step(step, urls).await.map_err(|stop| self.explain(step, stop))?;
            on_success(step);
        }
        if self.options.entries.is_empty() {
            self.settle_the_rest().await?;
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        let destructive: Vec<_> = self.steps.iter().filter(|step| step.lack.is_destructive).collect();
        if self.queue.store().frozen_at().is_some() {
            Err(format!(
                "{} is not the live ensemble, where each statement must be recorded",
                self.queue.store().describe()
            ))
        } else if let Some(first) = destructive.first().filter(|_| !self.options.allow_destructive) {
            Err(format!(
                "{} of the statements may destroy or change what the host has, the first being {}; read them, and add {ALLOW_DESTRUCTIVE}",
                destructive.len(),
                first.lack.entry.name()
            ))
        } else {
            Ok(())
        }
    }

    async fn run_step(&self, step: &ReplayStep, urls: &HostUrls) -> Result<(), Stop> {
        if let Some(obstacle) = step.obstacle() {
            return Err(Error::Refused(obstacle.into()).into());
        }
        let lack = &step.lack;
        let server = Server::reach(&self.queue, urls, &lack.host).await?;
        let engine = server.engine()?;
        let place = server.place_for(&lack.entry.submission).await?;
        let task = task_for(step, &server, &place).await?;
        let replicates = engine.prepare(&task).await.map_err(|why| Error::Refused(why.0))?;
        if let Some(refusal) = engine.refusal(&task).await.map_err(|why| Error::Refused(why.0))? {
            return Err(Error::Refused(refusal.message).into());
        }
        if replicates && place.shard.is_empty() {
            let cluster = &lack.entry.submission.cluster;
            return Err(Error::Refused(format!(
                "it runs once for a shard, and the host is not in exactly one shard of cluster {cluster}"
            ))
            .into());
        }
        self.check_is_still_in_order(lack).await?;

        let mut claim = Claim::new(&self.queue, lack, replicates.then_some(place.shard));
        let result = match claim.take(self.options.force).await {
            Ok(()) => send(&engine, &task).await,
            Err(error) => Err(error.into()),
        };
        let withdrawal = match &result {
            Ok(()) => return claim.confirm().await.map_err(Stop::NotRecorded),
            Err(Stop::NotSent(_)) => claim.withdraw(None).await,
            Err(Stop::Rejected(outcome)) => claim.withdraw(Some(outcome)).await,
            Err(Stop::InDoubt(_) | Stop::NotRecorded(_)) => Ok(()),
        };
        if let Err(error) = withdrawal {
            tracing::warn!("{} had no effect, but will count as in doubt: {error}", lack.entry.name());
        }
        result
    }

    /// The host's own worker goes on meanwhile.
    async fn check_is_still_in_order(&self, lack: &Lack) -> Result<()> {
        let later = self.queue.states(lack.precedes.clone()).await?;
        match later.iter().find(|entry| entry.status_of(&lack.host.id) != Some(Status::Inactive)) {
            Some(entry) if !self.options.force => {
                Err(Error::Refused(format!("the host has begun {}, which was to come after it", entry.name())))
            }
            _ => Ok(()),
        }
    }

    fn explain(&self, step: &ReplayStep, stop: Stop) -> Error {
        let name = step.lack.entry.name();
        let verb = if step.lack.cause == LackCause::PassedOver && matches!(stop, Stop::NotSent(_)) {
            "skip --force"
        } else {
            "ack"
        };
        let settle =
            format!("ddlq {verb} --entry {} --host {}", shell_word(name), shell_word(&step.lack.host.to_string()));
        let message = |outcome: &Outcome| mask::message(&outcome.message).trim_end_matches('.').to_owned();
        Error::Refused(match stop {
            Stop::NotSent(why) if step.obstacle().is_some() => format!(
                "stopped at {name}, which cannot be run: {why}. Run it on that host by hand, say so with {settle}, and replay again"
            ),
            Stop::NotSent(why) => {
                format!("stopped at {name}, which was not sent: {why}; replay again when that has changed")
            }
            Stop::Rejected(outcome) => format!(
                "stopped at {name}, which the server turned down: {}. Remove the cause and replay again, or if the host needs it no \
                 more, first say so with {settle}",
                message(&outcome)
            ),
            Stop::InDoubt(outcome) => format!(
                "stopped at {name}, which may have taken effect: {}. It will not be sent again. Check the host, say so with {settle}, \
                 and replay again",
                message(&outcome)
            ),
            Stop::NotRecorded(why) => {
                format!(
                    "stopped after {name}, which has succeeded but could not be recorded: {why}. Say so with {settle}, and replay again"
                )
            }
        })
    }

    /// Newest first: a DROP that counts as dealt with keeps its CREATE pointless, but not the other way round.
    async fn settle_the_rest(&self) -> Result<()> {
        let session = self.queue.store().session().await?;
        for lack in self.left_out.iter().rev().filter(|lack| !lack.is_cleaned) {
            let (name, kind) = (lack.entry.name(), lack.omission.as_ref().map(|omission| omission.kind));
            match (lack.cause, kind) {
                // A restart of the server would run it.
                (LackCause::PassedOver, Some(OmissionKind::Pointless | OmissionKind::RunByShard)) => {
                    session
                        .create_if_missing(
                            &self.queue.paths().of(name).mark(&lack.host.id),
                            &Outcome::skipped().to_bytes(),
                        )
                        .await?;
                }
                (LackCause::Failed(_), Some(OmissionKind::Pointless)) if has_succeeded_anywhere(lack) => {}
                _ => continue,
            }
            self.queue.acknowledge(&*session, name, Some(&lack.host)).await?;
        }

        // Without a history, a diagnosis can only guess at what the cleaner took. This tells it that all is made up for.
        let has_lost = self.shortfall.lacks.iter().any(|lack| lack.cause == LackCause::Lost);
        let is_whole =
            self.blind_spots().is_empty() && !self.left_out.iter().any(|lack| lack.is_cleaned && lack.is_open());
        if let Some(cleaned) = self.shortfall.cleaned.as_ref().filter(|_| has_lost && is_whole) {
            let scope = AckScope::JudgedFrom(cleaned.start().clone());
            self.queue.acknowledge_cleaned(&*session, cleaned.end(), Some(self.host()), &scope).await?;
        }
        Ok(())
    }
}

fn has_succeeded_anywhere(lack: &Lack) -> bool {
    lack.entry.hosts.iter().any(|host| host.has_succeeded())
}

async fn task_for(step: &ReplayStep, server: &Server<'_>, place: &Place) -> Result<Task> {
    let Lack { entry, host, adaptation, .. } = &step.lack;
    let mut statement = step.sql.clone();
    if let Some(table) = Statement::new(&step.sql).tables().first().filter(|_| !adaptation.later_columns.is_empty()) {
        statement =
            adapt::with_columns_before(&statement, &adaptation.later_columns, &server.columns_of(table, place).await?);
    }
    Ok(Task {
        entry: entry.name().into(),
        id: format!("ddlq-replay-{}-{:x}-{host}", entry.name(), entry.submission.czxid),
        statement,
        database: place.database.clone(),
        settings: step.entry.setting_pairs(),
        user: Some(step.entry.initiator_user.clone()).filter(|user| !user.is_empty()),
        roles: step.entry.initiator_roles.clone(),
        cancelled: CancellationToken::new(),
    })
}

async fn send(engine: &ClickHouseEngine, task: &Task) -> Result<(), Stop> {
    let outcome = engine.execute(task).await.map_err(|why| Error::Refused(why.0))?.outcome;
    let statement = Statement::new(&task.statement);
    if outcome.code == 0 {
        Ok(())
    } else if outcome.is_rejection(&statement) || outcome.proves_no_effect(&statement) {
        Err(Stop::Rejected(outcome))
    } else {
        Err(Stop::InDoubt(outcome))
    }
}
