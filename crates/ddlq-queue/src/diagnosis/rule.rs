//! What a file of `rules` provides.

use std::sync::Arc;

use super::evidence::{Evidence, Standstill};
use super::levels::{Confidence, Severity};
use super::remedy::Remedy;
use crate::{EntryState, Host};

/// How the findings of one kind are found.
pub(super) struct Rule {
    pub(super) find: fn(&Evidence) -> Vec<Trouble>,
    /// Whether it says that something stays as it is, which one reading cannot show.
    pub(super) needs_second_reading: bool,
}

/// What a rule found. The fields are those of [`Finding`](super::Finding), which adds the kind and the advice.
pub(super) struct Trouble {
    pub(super) severity: Severity,
    pub(super) host: Option<Arc<Host>>,
    pub(super) entry: Option<String>,
    pub(super) waiting: usize,
    pub(super) evidence: String,
    pub(super) remedy: Remedy,
    pub(super) confidence: Confidence,
}

impl Trouble {
    /// With high confidence, and about no host or entry.
    pub(super) fn new(severity: Severity, evidence: String, remedy: Remedy) -> Self {
        Self { severity, host: None, entry: None, waiting: 0, evidence, remedy, confidence: Confidence::High }
    }

    /// `waiting` counts the unfinished entries that it holds up, this one included.
    pub(super) fn at_entry(self, entry: &EntryState, waiting: usize) -> Self {
        Self { entry: Some(entry.name().into()), waiting, ..self }
    }

    pub(super) fn on_host(self, host: &Arc<Host>) -> Self {
        Self { host: Some(Arc::clone(host)), ..self }
    }

    /// Takes the host, the entry and the number waiting from `standstill`.
    pub(super) fn at(self, standstill: &Standstill) -> Self {
        self.on_host(&standstill.view.host).at_entry(standstill.entry, standstill.view.waiting.len())
    }

    pub(super) fn with_confidence(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }
}
