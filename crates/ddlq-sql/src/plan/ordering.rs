//! `groupArray` and `any` over an ordered subquery. DataFusion drops a sort under an aggregate, so its keys are carried
//! up and become the aggregate's own ORDER BY.

use std::sync::Arc;

use datafusion::common::{Column, Result};
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, LogicalPlanBuilder, SortExpr};

use crate::hidden::SORT_KEY;

pub(super) fn is_carried_key(expr: &Expr) -> bool {
    matches!(expr, Expr::Column(column) if column.name.starts_with(SORT_KEY))
}

pub(super) fn follow_input_order(mut aggregate: Aggregate) -> Result<Aggregate> {
    let Some((input, keys)) = carry_keys(&aggregate.input)? else { return Ok(aggregate) };
    let input = Arc::new(input);
    for expr in &mut aggregate.aggr_expr {
        if let Expr::AggregateFunction(mut call) = expr.clone().unalias_nested().data
            && ["array_agg", "first_value", "last_value"].contains(&call.func.name())
            && call.params.order_by.is_empty()
            && !call.params.distinct
        {
            call.params.order_by = keys.clone();
            *expr = Expr::AggregateFunction(call).alias(expr.qualified_name().1);
            aggregate.input = Arc::clone(&input);
        }
    }
    Ok(aggregate)
}

/// `plan` without its sort and with the sort's keys as further columns.
fn carry_keys(plan: &LogicalPlan) -> Result<Option<(LogicalPlan, Vec<SortExpr>)>> {
    if let LogicalPlan::Sort(sort) = plan
        && sort.fetch.is_none()
    {
        let name = |at: usize| format!("{SORT_KEY}{at}");
        let carried = sort.expr.iter().enumerate().map(|(at, key)| key.expr.clone().alias(name(at)));
        let columns: Vec<_> = sort.input.schema().columns().into_iter().map(Expr::Column).chain(carried).collect();
        let keys =
            sort.expr.iter().enumerate().map(|(at, key)| key.with_expr(Expr::Column(Column::from_name(name(at)))));
        return Ok(Some((
            LogicalPlanBuilder::new_from_arc(Arc::clone(&sort.input)).project(columns)?.build()?,
            keys.collect(),
        )));
    }
    let keeps_order =
        matches!(plan, LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Filter(_));
    if !keeps_order {
        return Ok(None);
    }
    let Some((input, keys)) = carry_keys(plan.inputs()[0])? else { return Ok(None) };
    let input = LogicalPlanBuilder::new(input);
    let rebuilt = match plan {
        LogicalPlan::Projection(node) => {
            input.project(node.expr.iter().chain(keys.iter().map(|key| &key.expr)).cloned())?
        }
        LogicalPlan::SubqueryAlias(node) => input.alias(node.alias.clone())?,
        LogicalPlan::Filter(node) => input.filter(node.predicate.clone())?,
        _ => input,
    };
    Ok(Some((rebuilt.build()?, keys)))
}
