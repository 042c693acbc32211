//! What depends on types or on the plan.

mod booleans;
mod lambdas;
mod lookup_keys;
mod notes;
mod nullability;
mod operators;
mod ordering;
mod results;
mod tables;
mod type_names;

pub(crate) use booleans::is_declared_bool;
pub(crate) use lambdas::state_safe_for_lambdas;
pub(crate) use lookup_keys::{lookup_keys, resolve_key_subqueries};
pub use notes::table_notes;
pub(crate) use operators::{Operators, ZonedTimestamps};
pub(crate) use results::ClickHouseResults;
pub(crate) use type_names::declared_fields;
