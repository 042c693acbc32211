//! A call's arguments, sorted into named and positional ones.

use std::ops::Range;

use super::tokens::Tokens;
use crate::lexer::{Token, TokenKind};

pub(super) struct Argument<'a> {
    /// The indexes of its value's tokens.
    pub(super) value: Range<usize>,
    /// Its value, if that is one token and so not computed.
    pub(super) token: Option<Token<'a>>,
}

pub(super) struct Named<'a> {
    /// In lower case. `None` if it is computed.
    pub(super) key: Option<String>,
    pub(super) argument: Argument<'a>,
}

#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// Without `headers(…)` and `extra_credentials(…)`, which may stand anywhere.
    pub(super) positional: Vec<Argument<'a>>,
    pub(super) named: Vec<Named<'a>>,
    /// How many of the positional ones come before the first named one.
    pub(super) leading: usize,
}

impl<'a> Arguments<'a> {
    /// The arguments in the bracket that opens at `open`.
    pub(super) fn new(tokens: &Tokens<'a>, open: usize) -> Self {
        let mut arguments = Self::default();
        for range in split(tokens, tokens.inside(open)) {
            let is_call_of = |names: &[&str]| tokens.all[range.start].is_any(names) && tokens.is(range.start + 1, "(");
            if let Some((key, value)) = key_and_value(tokens, &range) {
                let key = Argument::new(tokens, key).token.map(|key| key.value().to_ascii_lowercase());
                arguments.named.push(Named { key, argument: Argument::new(tokens, value) });
            } else if !is_call_of(&["headers", "extra_credentials"]) {
                arguments.positional.push(Argument::new(tokens, range));
                if arguments.named.is_empty() {
                    arguments.leading += 1;
                }
            }
        }
        arguments
    }
}

impl<'a> Argument<'a> {
    fn new(tokens: &Tokens<'a>, value: Range<usize>) -> Self {
        Self { token: (value.len() == 1).then(|| tokens.all[value.start]), value }
    }

    /// Whether it is a format's name, or NOSIGN.
    pub(super) fn is_format(&self) -> bool {
        const FORMATS: &str = "nosign auto csv tsv tskv tabseparated tsvraw tabseparatedraw customseparated json jsonl \
            jsonlines ndjson jsoneachrow jsoncompact jsoncompacteachrow jsonstringseachrow jsoncolumns jsonasstring \
            jsonasobject parquet orc avro arrow arrowstream native values rowbinary lineasstring rawblob protobuf \
            msgpack npy regexp one";
        let Some(name) = self.token.map(|token| token.value().to_ascii_lowercase()) else { return false };
        let base = name.strip_suffix("withnames").or(name.strip_suffix("withnamesandtypes")).unwrap_or(&name);
        FORMATS.split(' ').any(|format| format == base)
    }

    /// Whether it describes a file, as a format, a compression, a way of partitioning or a list of columns does.
    pub(super) fn describes_file(&self) -> bool {
        const WORDS: &[&str] = &["none", "gzip", "gz", "br", "xz", "zstd", "zst", "lz4", "bz2", "hive", "wildcard"];
        const TYPES: &[&str] =
            &["Int", "UInt", "Float", "String", "Date", "Nullable(", "LowCardinality(", "Array(", "UUID"];
        let Some(text) = self.token.map(|token| token.value()) else { return false };
        let is_columns =
            text.split_whitespace().nth(1).is_some_and(|word| TYPES.iter().any(|name| word.starts_with(name)));
        self.is_format() || WORDS.contains(&&*text) || is_columns
    }

    /// Whether it is a bare name, as that of a named collection is.
    pub(super) fn is_name(&self) -> bool {
        self.token.is_some_and(|token| token.is_name())
    }

    pub(super) fn string(&self) -> Option<&Token<'a>> {
        self.token.as_ref().filter(|token| token.kind == TokenKind::String)
    }
}

/// The parts of `range` between its own commas. Empty ones are left out.
fn split(tokens: &Tokens, range: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = range.start;
    for end in tokens.outer(range.clone()).filter(|&at| tokens.is(at, ",")).chain([range.end]) {
        if start < end {
            parts.push(start..end);
        }
        start = end + 1;
    }
    parts
}

/// Takes `key = value`, `key == value` and `equals(key, value)`.
fn key_and_value(tokens: &Tokens, range: &Range<usize>) -> Option<(Range<usize>, Range<usize>)> {
    if tokens.is(range.start, "equals") && range.len() > 1 && tokens.is(range.start + 1, "(") {
        let [key, value] = split(tokens, tokens.inside(range.start + 1)).try_into().ok()?;
        return Some((key, value));
    }
    let sign = tokens.outer(range.clone()).find(|&at| tokens.is(at, "="))?;
    let value_start = if tokens.is(sign + 1, "=") { sign + 2 } else { sign + 1 };
    Some((range.start..sign, value_start.min(range.end)..range.end))
}
