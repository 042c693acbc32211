//! Limits on the size of a plan. DataFusion cannot be stopped in the middle of planning a node, so a query that would make
//! that take long is refused beforehand. `text` and `rewrite` have the limits that need no plan.

mod plan_size;
mod relations;
mod types;

pub(crate) use plan_size::{PlanSize, row_bytes};
pub(crate) use relations::RelationLimits;
pub(crate) use types::{check_type, fixed_width};
