//! The outcomes that come from ddlq itself, not from running a statement.

use ddlq_protocol::{Outcome, codes};
use ddlq_store::Node;

pub(crate) fn killed() -> Outcome {
    Outcome::failure(codes::QUERY_WAS_CANCELLED, "The statement was cancelled by ddlq kill.")
}

/// A failure in ClickHouse's words for one that came before the statement ran.
pub(crate) fn before_execution(code: i32, why: &str) -> Outcome {
    Outcome::failure(code, format!("An error occurred before execution: {why}"))
}

/// Whether this mark was written by a skip.
pub(crate) fn is_skip_mark(mark: &Node) -> bool {
    Outcome::parse(&mark.data).is_ok_and(|outcome| outcome.is_skip())
}
