//! What depends on types or on the plan.

mod booleans;
mod lambdas;
mod notes;
mod nullability;
mod operators;
mod ordering;
mod paths;
mod results;
mod type_names;

pub(crate) use booleans::is_declared_bool;
pub(crate) use lambdas::state_safe_for_lambdas;
pub(crate) use notes::table_notes;
pub(crate) use operators::{Operators, ZonedTimestamps};
pub(crate) use paths::resolve_path_subqueries;
pub(crate) use results::ClickHouseResults;
