//! Which Boolean results ClickHouse prints as `true` and `false`. It prints a condition as 1 or 0.

use datafusion::logical_expr::{Expr, LogicalPlan, Operator};

/// Whether output column `at` comes from a Boolean literal, cast or table column.
pub(crate) fn is_declared_bool(plan: &LogicalPlan, at: usize) -> bool {
    let computed = match plan {
        LogicalPlan::Projection(projection) => projection.expr.get(at),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.iter().chain(&aggregate.aggr_expr).nth(at),
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => return is_declared_bool(plan.inputs()[0], at),
        _ if plan.inputs().is_empty() => return true,
        _ => return is_declared(&Expr::Column(plan.schema().qualified_field(at).into()), plan),
    };
    computed.is_some_and(|expr| is_declared(expr, plan))
}

pub(super) fn is_declared(expr: &Expr, node: &LogicalPlan) -> bool {
    match expr {
        Expr::Literal(..) | Expr::Cast(_) | Expr::TryCast(_) => true,
        Expr::Alias(alias) => is_declared(&alias.expr, node),
        Expr::Not(inner) => is_declared(inner, node),
        Expr::Column(column) => node
            .inputs()
            .iter()
            .any(|input| input.schema().maybe_index_of_column(column).is_some_and(|at| is_declared_bool(input, at))),
        Expr::BinaryExpr(both) if matches!(both.op, Operator::And | Operator::Or) => {
            is_declared(&both.left, node) || is_declared(&both.right, node)
        }
        Expr::Case(case) => case.when_then_expr.iter().any(|(_, then)| is_declared(then, node)),
        Expr::ScalarFunction(call) if [crate::hidden::CONDITION, "coalesce"].contains(&call.name()) => {
            let is_bool = |argument: &Expr| {
                node.inputs().first().is_some_and(|input| {
                    datafusion::logical_expr::ExprSchemable::get_type(argument, input.schema())
                        .is_ok_and(|found| found == datafusion::arrow::datatypes::DataType::Boolean)
                })
            };
            call.args.iter().any(|argument| is_bool(argument) && is_declared(argument, node))
        }
        Expr::AggregateFunction(call) => call.params.args.iter().any(|argument| is_declared(argument, node)),
        _ => false,
    }
}
