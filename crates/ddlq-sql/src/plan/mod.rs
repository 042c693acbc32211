//! What depends on types or on the plan.

mod booleans;
mod operators;
mod ordering;
mod paths;
mod results;

pub(crate) use booleans::is_declared_bool;
pub(crate) use operators::{Operators, ZonedTimestamps};
pub(crate) use paths::resolve_path_subqueries;
pub(crate) use results::ClickHouseResults;
