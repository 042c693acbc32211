//! What a pattern can cost. A regular expression is fast on most text, but on some it takes a step for each of its states at
//! each byte, and it cannot be stopped in the middle of one value.

use datafusion::common::Result;
use regex_syntax::hir::{Hir, HirKind};

use super::costs::{Cost, Matching};
use crate::Error;

const MAX_BYTES: usize = 64 << 10;
/// A class such as `\w` takes kilobytes to read, and up to milliseconds.
const MAX_CLASSES: usize = 256;
/// The engine keeps each group's place for each state.
const MAX_STATES_TIMES_GROUPS: usize = 1 << 20;
const COMPILED_BYTES_PER_STATE: usize = 20 << 10;
/// The regex crate refuses more.
const MAX_COMPILED_BYTES: usize = 10 << 20;
/// What a match takes as a value of its own.
const MATCH_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Syntax {
    Like { ignores_case: bool },
    Regex,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pattern {
    /// 0 if a plain search does.
    states: usize,
    groups: usize,
    shortest_match: usize,
    /// Whether each match can follow a look at all the rest of the text, as with `a.*z|a`.
    looks_far_ahead: bool,
    compiled_bytes: usize,
}

impl Pattern {
    pub(super) fn read(text: &str, syntax: Syntax) -> Result<Self> {
        if let Syntax::Like { ignores_case } = syntax {
            let is_plain = !ignores_case && !text.trim_matches('%').contains(['%', '_', '\\']);
            let states = if is_plain { 0 } else { text.len() };
            return Ok(Self { states, compiled_bytes: (states << 9).min(MAX_COMPILED_BYTES), ..Self::default() });
        }
        let is_class = |pair: &&[u8]| matches!(pair, [b'[', _] | [b'\\', b'w' | b'W' | b'd' | b'D' | b'p' | b'P']);
        if text.len() > MAX_BYTES || text.as_bytes().windows(2).filter(is_class).count() > MAX_CLASSES {
            return Err(too_large());
        }
        // The function itself says what is wrong with it. With a flag that it has, it may yet be valid.
        let Ok(tree) = regex_syntax::parse(text) else {
            return Ok(Self { states: text.len(), compiled_bytes: MAX_COMPILED_BYTES, ..Self::default() });
        };
        let states = states_of(&tree);
        let groups = tree.properties().explicit_captures_len();
        if states.saturating_mul(groups + 1) > MAX_STATES_TIMES_GROUPS {
            return Err(too_large());
        }
        Ok(Self {
            states,
            groups,
            shortest_match: tree.properties().minimum_len().unwrap_or(0),
            looks_far_ahead: looks_far_ahead(&tree),
            compiled_bytes: (states * COMPILED_BYTES_PER_STATE).min(MAX_COMPILED_BYTES),
        })
    }

    pub(super) fn cost_to_compile(self) -> Cost {
        Cost { bytes: self.compiled_bytes, steps: self.compiled_bytes * 2 }
    }

    /// For one text, and one replacement if it takes that.
    pub(super) fn cost(self, matching: Matching, text_bytes: usize, replacement_bytes: usize) -> Cost {
        let matches = text_bytes / self.shortest_match.max(1) + 1;
        let bytes = match matching {
            // Groups can be nested, so each can hold all the text.
            Matching::First | Matching::Counts => text_bytes.saturating_mul(self.groups),
            Matching::Lists => (matches * MATCH_BYTES + text_bytes).saturating_mul(self.groups + 1),
            Matching::Replaces => (text_bytes + 1).saturating_mul(replacement_bytes).saturating_mul(2),
        };
        let mut steps = text_bytes.saturating_mul(self.states);
        if self.looks_far_ahead && matching != Matching::First {
            // Such a look is several times faster than a step.
            steps = steps.saturating_add(matches.saturating_mul(text_bytes) / 8);
        }
        Cost { bytes, steps }
    }
}

fn too_large() -> datafusion::common::DataFusionError {
    Error::Limit("the regular expression is past the limits on its length, classes or groups; simplify it".into())
        .into()
}

fn states_of(tree: &Hir) -> usize {
    let of_parts = tree.kind().subs().iter().map(states_of).fold(0, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repetition) => {
            of_parts.saturating_mul(repetition.max.unwrap_or(repetition.min).max(1) as usize)
        }
        _ => of_parts.saturating_add(1),
    }
}

/// Whether a part that can be of any length stands in an alternative, or in something that is optional or repeated.
fn looks_far_ahead(tree: &Hir) -> bool {
    let parts = tree.kind().subs();
    match tree.kind() {
        HirKind::Alternation(_) | HirKind::Repetition(_) => {
            parts.iter().any(|part| part.properties().maximum_len().is_none())
        }
        _ => parts.iter().any(looks_far_ahead),
    }
}
