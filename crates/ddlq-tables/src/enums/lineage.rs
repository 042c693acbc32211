//! Following an expression down a plan to an enum column.
//!
//! Metadata on the Arrow field cannot do this: DataFusion keeps it through a cast, and drops it in `min` and `max`.

use datafusion::common::Column;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};

use crate::adapter::{Enum, table_info};

/// A scalar function that has this among its aliases returns the same enum as its first argument.
pub const KEEPS_ENUM: &str = "ddlq_keeps_enum";

impl Enum {
    /// The enum that `expr` is, if it is such a column of one of `node`'s inputs, under any alias.
    pub fn of(expr: &Expr, node: &LogicalPlan) -> Option<&'static Self> {
        match expr {
            Expr::Alias(alias) => Self::of(&alias.expr, node),
            Expr::ScalarFunction(call) if call.func.aliases().iter().any(|alias| alias == KEEPS_ENUM) => {
                Self::of(call.args.first()?, node)
            }
            Expr::Column(column) => node.inputs().into_iter().find_map(|input| trace(input, column)),
            Expr::AggregateFunction(call)
                if ["min", "max", "first_value", "last_value"].contains(&call.func.name()) =>
            {
                Self::of(call.params.args.first()?, node)
            }
            _ => None,
        }
    }

    /// The enum that output column `at` of `plan` is.
    pub fn of_output(plan: &LogicalPlan, at: usize) -> Option<&'static Self> {
        trace(plan, &plan.schema().qualified_field(at).into())
    }
}

/// Follows an output column of `plan` down to the table that it comes from.
fn trace(plan: &LogicalPlan, column: &Column) -> Option<&'static Enum> {
    let index = plan.schema().maybe_index_of_column(column)?;
    let same_position = |input: &LogicalPlan| trace(input, &input.schema().qualified_field(index).into());
    match plan {
        LogicalPlan::TableScan(scan) => {
            table_info(&*source_as_provider(&scan.source).ok()?)?.column(&column.name)?.enum_values
        }
        LogicalPlan::Projection(projection) => Enum::of(projection.expr.get(index)?, plan),
        LogicalPlan::Distinct(Distinct::On(distinct)) => Enum::of(distinct.select_expr.get(index)?, plan),
        LogicalPlan::Aggregate(aggregate) => {
            let mut outputs = aggregate.group_expr.iter().chain(&aggregate.aggr_expr);
            let named = outputs.find(|expr| expr.qualified_name().1 == column.name);
            Enum::of(named.unwrap_or(&Expr::Column(column.clone())), plan)
        }
        LogicalPlan::SubqueryAlias(alias) => same_position(&alias.input),
        LogicalPlan::Union(union) => {
            let first = same_position(union.inputs.first()?)?;
            union.inputs[1..].iter().all(|input| same_position(input) == Some(first)).then_some(first)
        }
        _ => Enum::of(&Expr::Column(column.clone()), plan),
    }
}
