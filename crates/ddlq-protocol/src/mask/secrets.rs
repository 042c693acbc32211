//! The secrets that the rules have found in a text.

use std::borrow::Cow;
use std::ops::Range;

use crate::lexer;

/// What stands in place of a secret.
pub const HIDDEN: &str = "[HIDDEN]";

/// The spans to hide, each with what takes its place.
#[derive(Default)]
pub(super) struct Secrets(Vec<(Range<usize>, String)>);

impl Secrets {
    /// Hides whole tokens behind a string literal.
    pub(super) fn hide_tokens(&mut self, span: Range<usize>) {
        self.0.push((span, format!("'{HIDDEN}'")));
    }

    /// Hides a part of a string or of prose.
    pub(super) fn hide_text(&mut self, span: Range<usize>) {
        if !span.is_empty() {
            self.0.push((span, HIDDEN.to_owned()));
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = &Range<usize>> {
        self.0.iter().map(|(span, _)| span)
    }

    pub(super) fn apply(self, text: &str) -> Cow<'_, str> {
        if self.0.is_empty() { text.into() } else { lexer::splice(text, self.0).into() }
    }
}
