//! What a file of `rules` provides.

use std::sync::Arc;

use ddlq_protocol::replication::TableName;

use super::evidence::{Evidence, Standstill};
use super::levels::{Confidence, Severity};
use super::remedy::Remedy;
use crate::{EntryState, Host};

/// How the findings of one kind are found.
pub(super) struct Rule {
    pub(super) find: Find,
    /// Whether it says that something stays as it is, which one reading cannot show.
    pub(super) needs_second_reading: bool,
}

/// What a rule looks at.
pub(super) enum Find {
    /// The ON CLUSTER queue.
    InQueue(fn(&Evidence) -> Vec<Trouble>),
    /// That queue, and each Replicated database's log in turn.
    InEachLog(fn(&Evidence) -> Vec<Trouble>),
    /// All of them at once, since one table or server can hold up several. There is at least one.
    Overall(fn(&[Evidence]) -> Vec<Trouble>),
}

/// What a rule found. [`Finding`](super::Finding) explains the fields, and adds the kind and the advice.
pub(super) struct Trouble {
    pub(super) severity: Severity,
    pub(super) host: Option<Arc<Host>>,
    pub(super) entry: Option<String>,
    pub(super) waiting: usize,
    /// What a client saw.
    pub(super) symptom: Option<String>,
    /// The evidence, from the entry down to the cause.
    pub(super) links: Vec<String>,
    pub(super) remedy: Remedy,
    pub(super) confidence: Confidence,
    pub(super) place: Place,
}

/// What is left out is taken from the log that the rule looked at.
#[derive(Default)]
pub(super) struct Place {
    pub(super) queue: Option<String>,
    pub(super) database: Option<String>,
    pub(super) table: Option<String>,
}

impl Trouble {
    /// With high confidence, and about no host or entry.
    pub(super) fn new(severity: Severity, evidence: String, remedy: Remedy) -> Self {
        Self {
            severity,
            host: None,
            entry: None,
            waiting: 0,
            symptom: None,
            links: vec![evidence],
            remedy,
            confidence: Confidence::High,
            place: Place::default(),
        }
    }

    /// `waiting` counts the unfinished entries that it holds up, this one included.
    pub(super) fn at_entry(self, entry: &EntryState, waiting: usize) -> Self {
        Self { entry: Some(entry.name().into()), waiting, ..self }
    }

    pub(super) fn on_host(self, host: &Arc<Host>) -> Self {
        Self { host: Some(Arc::clone(host)), ..self }
    }

    /// Takes the host, the entry, the number waiting and the symptom from `standstill`. If its table was not found, says so,
    /// and lowers the confidence that has been set so far.
    pub(super) fn at(self, standstill: &Standstill) -> Self {
        let mut trouble = Self { symptom: standstill.symptom.clone(), ..self };
        if let Some(table) = &standstill.unfound_table {
            trouble.links.push(table.message.clone());
            trouble.confidence = trouble.confidence.lowered();
        }
        trouble.on_host(&standstill.view.host).at_entry(standstill.entry, standstill.view.waiting.len())
    }

    pub(super) fn in_log(mut self, log: &Evidence) -> Self {
        self.place.queue = Some(log.reading.paths.queue().into());
        self.place.database = self.place.database.or(log.reading.database_name().map(String::from));
        self
    }

    pub(super) fn on_table(mut self, name: &TableName) -> Self {
        self.place.database = Some(name.database.clone());
        self.place.table = Some(name.table.clone());
        self
    }

    /// Puts a link before the others.
    pub(super) fn preceded_by(mut self, link: String) -> Self {
        self.links.insert(0, link);
        self
    }

    /// Puts a link after the others, if there is one.
    pub(super) fn because(mut self, link: Option<String>) -> Self {
        self.links.extend(link);
        self
    }

    pub(super) fn with_confidence(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }
}
