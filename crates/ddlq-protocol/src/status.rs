//! The content of a finished mark.

use crate::escape::{escape_into, into_text, unescape};

const SKIPPED: &str = "Skipped by ddlq skip: this statement was not run on this host.";

/// How a statement ended on one host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// 0, or one of ClickHouse's error codes.
    pub code: i32,
    /// Empty on success.
    pub message: String,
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
        Self::failure(crate::codes::QUERY_WAS_CANCELLED, SKIPPED)
    }

    /// Whether it is [`skipped`](Self::skipped).
    pub fn is_skip(&self) -> bool {
        self.message == SKIPPED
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
