//! The content of a finished mark.

use std::fmt;

use crate::escape::{escape_into, into_text, unescape};
use crate::{Statement, codes};

const IN_DOUBT: &str = "In doubt: ";
const SKIPPED: &str = "Skipped by ddlq skip: this statement was not run on this host.";

/// How a statement ended on one host. Its `Debug` output leaves out the message, which may quote secrets.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Outcome {
    /// 0, or one of ClickHouse's error codes.
    pub code: i32,
    /// Empty on success.
    pub message: String,
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome").field("code", &self.code).finish_non_exhaustive()
    }
}

/// A mark that is not a code, a newline and a message. It never means success.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unreadable finished mark: its {0} bytes do not start with an error code and a newline")]
pub struct OutcomeError(usize);

impl Outcome {
    /// The outcome of a statement that succeeded.
    pub const SUCCESS: Self = Self { code: 0, message: String::new() };

    /// A failure with one of ClickHouse's codes.
    pub fn failure(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// What `ddlq skip` writes. It is never success.
    pub fn skipped() -> Self {
        Self::failure(codes::QUERY_WAS_CANCELLED, SKIPPED)
    }

    /// Whether it is [`skipped`](Self::skipped).
    pub fn is_skip(&self) -> bool {
        self.message == SKIPPED
    }

    /// The result of a statement whose end was not seen: code 341, and `why` after the words "In doubt".
    pub fn in_doubt(why: &str) -> Self {
        Self::failure(codes::UNFINISHED, format!("{IN_DOUBT}{why}"))
    }

    /// Whether it is [`in_doubt`](Self::in_doubt). ClickHouse answers 341 too, for a statement that has ended.
    pub fn is_in_doubt(&self) -> bool {
        self.code == codes::UNFINISHED && self.message.starts_with(IN_DOUBT)
    }

    /// Whether this failure proves that `statement` had no effect, so that it can be run again. ClickHouse's own worker
    /// tries again after [more errors](crate::codes::is_retriable), some of which come after a mutation was made.
    pub fn proves_no_effect(&self, statement: &Statement) -> bool {
        // Another server that the statement reads from can give the same codes halfway through.
        if self.message.contains("Received from") {
            return false;
        }
        match self.code {
            // The server's limit applies at the start. A table's own applies whenever the statement comes to read it.
            codes::TOO_MANY_SIMULTANEOUS_QUERIES => !self.message.contains("for table") || statement.is_one_step(),
            codes::TABLE_IS_READ_ONLY | codes::CANNOT_ASSIGN_ALTER => statement.is_one_step(),
            _ => false,
        }
    }

    /// Whether the server turned `statement` down as it stands, before it changed anything.
    pub fn is_rejection(&self, statement: &Statement) -> bool {
        let came_before_it_ran = matches!(self.code, codes::SYNTAX_ERROR | codes::INCONSISTENT_CLUSTER_DEFINITION)
            || self.message.starts_with("An error occurred before execution");
        let comes_first = if statement.fills_what_it_creates() {
            // Any other error may come from a row, when the table exists and has some.
            codes::is_about_a_name(self.code)
        } else {
            codes::is_rejection(self.code) && !statement.is_list_of_changes()
        };
        came_before_it_ran || comes_first
    }

    /// Whether the error says that the table, column or the like was already there.
    pub fn is_about_what_exists(&self) -> bool {
        self.code == codes::DUPLICATE_COLUMN
            || codes::name(self.code).is_some_and(|name| name.ends_with("_ALREADY_EXISTS"))
    }

    /// Whether `statement` is a DROP that failed only because there was nothing to drop.
    pub fn found_nothing_to_drop(&self, statement: &Statement) -> bool {
        let is_missing = matches!(
            self.code,
            codes::UNKNOWN_TABLE | codes::UNKNOWN_DATABASE | codes::UNKNOWN_USER | codes::UNKNOWN_ROLE
        );
        is_missing && statement.tokens().first().is_some_and(|verb| verb.is("DROP")) && self.is_rejection(statement)
    }

    /// Reads a mark's data.
    pub fn parse(data: &[u8]) -> Result<Self, OutcomeError> {
        let read = || {
            let newline = data.iter().position(|&byte| byte == b'\n')?;
            let code = str::from_utf8(&data[..newline]).ok()?.parse().ok()?;
            let message = data[newline + 1..].split(|byte| matches!(byte, b'\t' | b'\n')).next()?;
            Some(Self { code, message: into_text(unescape(message)) })
        };
        read().ok_or(OutcomeError(data.len()))
    }

    /// The mark's data.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = format!("{}\n", self.code).into_bytes();
        escape_into(&mut out, self.message.as_bytes());
        out
    }
}
