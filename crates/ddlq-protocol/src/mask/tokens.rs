//! Tokens with their brackets matched, so that no rule has to read a bracket's content twice.

use std::ops::Range;

use crate::lexer::{self, Token, TokenKind};

pub(super) struct Tokens<'a> {
    pub(super) all: Vec<Token<'a>>,
    /// For each token, the index after it, or after the bracket that it opens.
    next_sibling: Vec<usize>,
    /// For each index, how many literals come before it.
    literals_before: Vec<usize>,
}

impl<'a> Tokens<'a> {
    /// The tokens of `text` from an offset on. Their places are in the whole of `text`.
    pub(super) fn new(text: &'a str, from: usize) -> Self {
        let mut all = lexer::significant(&text[from..]);
        let mut next_sibling: Vec<_> = (1..=all.len()).collect();
        let mut literals_before = Vec::with_capacity(all.len() + 1);
        literals_before.push(0);
        let mut open = Vec::new();
        for (at, token) in all.iter_mut().enumerate() {
            token.start += from;
            literals_before.push(literals_before[at] + usize::from(is_literal(token)));
            match token.nesting() {
                1 => open.push(at),
                -1 if let Some(opener) = open.pop() => next_sibling[opener] = at + 1,
                _ => {}
            }
        }
        // A text that is cut off leaves brackets open. They end where the closing one would be.
        for opener in open {
            next_sibling[opener] = all.len() + 1;
        }
        Self { all, next_sibling, literals_before }
    }

    pub(super) fn is(&self, at: usize, word: &str) -> bool {
        self.all.get(at).is_some_and(|token| token.is(word))
    }

    /// Whether the token before `at` is one of `words`.
    pub(super) fn follows(&self, at: usize, words: &[&str]) -> bool {
        at > 0 && self.all[at - 1].is_any(words)
    }

    /// The indexes inside the bracket that opens at `open`.
    pub(super) fn inside(&self, open: usize) -> Range<usize> {
        open + 1..self.next_sibling[open] - 1
    }

    /// The indexes in `range` that are not inside one of its brackets.
    pub(super) fn outer(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(range.start), |&at| self.next_sibling.get(at).copied())
            .take_while(move |&at| at < range.end)
    }

    pub(super) fn has_literal(&self, range: &Range<usize>) -> bool {
        self.literals_before[range.end] > self.literals_before[range.start]
    }

    /// Where the tokens stand in the text, unless there are none.
    pub(super) fn span(&self, range: &Range<usize>) -> Option<Range<usize>> {
        let tokens = self.all.get(range.clone())?;
        Some(tokens.first()?.start..tokens.last()?.end())
    }

    /// The value that starts at `start`: a literal, name, call or bracket, and whatever `||` joins to it.
    pub(super) fn value(&self, start: usize) -> Range<usize> {
        const MAX_OPERANDS: usize = 1000;
        let mut end = self.operand_end(start);
        for _ in 0..MAX_OPERANDS {
            if !self.is(end, "|") || !self.is(end + 1, "|") {
                return start.min(end)..end;
            }
            end = self.operand_end(end + 2);
        }
        start..self.all.len()
    }

    fn operand_end(&self, start: usize) -> usize {
        let end = match self.all.get(start..).unwrap_or_default() {
            // A sign, or the letter of x'…' and b'…'.
            [prefix, value, ..] if prefix.is_any(&["-", "x", "b"]) && is_literal(value) => start + 2,
            [name, open, ..] if name.kind == TokenKind::Word && open.is("(") => self.next_sibling[start + 1],
            [first, ..] if first.kind != TokenKind::Symbol || first.nesting() == 1 => self.next_sibling[start],
            _ => start,
        };
        end.min(self.all.len())
    }
}

/// A name in double quotes counts, since people write strings so.
fn is_literal(token: &Token) -> bool {
    match token.kind {
        TokenKind::String | TokenKind::Number => true,
        TokenKind::QuotedName => !token.text.starts_with('`'),
        _ => false,
    }
}

/// The text between a string's quotes, and its offset.
pub(super) fn inside_quotes<'a>(token: &Token<'a>) -> (&'a str, usize) {
    let quote_length = match token.text.strip_prefix('$') {
        Some(rest) => rest.find('$').map_or(1, |at| at + 2),
        None => token.text.chars().next().map_or(0, char::len_utf8),
    };
    let end = if token.closed { token.text.len() - quote_length } else { token.text.len() };
    (&token.text[quote_length..end], token.start + quote_length)
}
