//! What a diagnosis returns.

use std::sync::Arc;

use super::levels::{Confidence, Severity};
use super::options::Options;
use super::remedy::{Action, Remedy, Step};
use super::rule::Trouble;
use super::rules::Kind;
use crate::{Host, Queue, QueueError, Reading};

/// One cause of trouble.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What it is.
    pub kind: Kind,
    /// How bad it is.
    pub severity: Severity,
    /// The host, if it is about one.
    pub host: Option<Arc<Host>>,
    /// The entry that blocks, or that it is about.
    pub entry: Option<String>,
    /// The unfinished entries that it holds up, the blocking one included.
    pub waiting: usize,
    /// What the znodes show, and what a server has said.
    pub evidence: String,
    /// The safe next step.
    pub remedy: Remedy,
    /// The remedy as text. A command to paste stands on a line of its own.
    pub advice: String,
    /// How sure it is.
    pub confidence: Confidence,
    /// The path of the queue, or of the Replicated database's log, that `entry` is in.
    pub queue: String,
    /// The database that it is about.
    pub database: Option<String>,
    /// The table that it is about.
    pub table: Option<String>,
    /// The evidence link by link, from what a client saw down to the cause.
    pub chain: Vec<String>,
    /// The remedy's first step, if that is a ddlq command that needs only `--yes`. A snapshot gives none.
    pub command: Option<String>,
    /// The remedy's first step, if that is SQL to run directly on `host`.
    pub statement: Option<String>,
}

impl Finding {
    /// What stands for a whole diagnosis that failed with `error`, where other queues' findings must still be shown.
    pub fn of_unread_queue(queue: &Queue, error: &QueueError) -> Self {
        let evidence = format!("The queue could not be read: {error}.");
        let remedy = Remedy::new(Action::Inspect, "Nothing is known of this queue until that is mended.");
        let unread = Reading { paths: queue.paths().clone(), ..Reading::default() };
        Self::new(
            Kind::IncompleteReading,
            Trouble::new(Severity::Warning, evidence, remedy),
            &unread,
            &Options::default(),
        )
    }

    /// `log` is where it was found, unless the trouble names another.
    pub(super) fn new(kind: Kind, trouble: Trouble, log: &Reading, options: &Options) -> Self {
        let Trouble { severity, host, entry, waiting, links, symptom, remedy, confidence, place } = trouble;
        let mut advice = Vec::new();
        for (explanation, step) in remedy.parts() {
            advice.push(explanation.to_owned());
            advice.extend(step.map(|step| step.to_text(options)));
        }
        let is_complete = |step: &Step| !matches!(step, Step::Replay { .. }) || options.host_queries.is_some();
        let command = remedy.step.as_ref().filter(|step| step.needs_consent() && is_complete(step) && !log.is_snapshot);
        let statement = match &remedy.step {
            Some(Step::ServerSql(sql)) => Some(sql.clone()),
            _ => None,
        };
        Self {
            kind,
            severity,
            host,
            entry,
            waiting,
            evidence: links.join(" "),
            advice: advice.join("\n"),
            confidence,
            queue: place.queue.unwrap_or_else(|| log.paths.queue().into()),
            database: place.database.or_else(|| log.database_name().map(String::from)),
            table: place.table,
            chain: symptom.into_iter().chain(links).collect(),
            command: command.map(|step| step.to_text(options)),
            statement,
            remedy,
        }
    }
}
