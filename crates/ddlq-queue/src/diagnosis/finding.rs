//! What a diagnosis returns.

use std::sync::Arc;

use super::levels::{Confidence, Severity};
use super::options::Options;
use super::remedy::Remedy;
use super::rule::Trouble;
use super::rules::Kind;
use crate::Host;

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
    /// What the znodes show.
    pub evidence: String,
    /// The safe next step.
    pub remedy: Remedy,
    /// The remedy as text. A command to paste stands on a line of its own.
    pub advice: String,
    /// How sure it is.
    pub confidence: Confidence,
}

impl Finding {
    pub(super) fn new(kind: Kind, trouble: Trouble, options: &Options) -> Self {
        let Trouble { severity, host, entry, waiting, evidence, remedy, confidence } = trouble;
        let advice = match &remedy.step {
            Some(step) => format!("{}\n{}", remedy.explanation, step.to_text(options)),
            None => remedy.explanation.clone(),
        };
        Self { kind, severity, host, entry, waiting, evidence, remedy, advice, confidence }
    }
}
