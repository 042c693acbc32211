//! Where ClickHouse's results differ from standard SQL's: enums sort by number, `NOT IN` ignores NULLs, and an
//! aggregate over no rows gives its type's default.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result, ScalarValue};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Projection, SortExpr, lit, when,
};
use datafusion::optimizer::AnalyzerRule;
use ddlq_tables::enums::{Enum, rewrite_expressions};

use crate::{Value, functions};

#[derive(Debug)]
pub(crate) struct ClickHouseResults;

impl AnalyzerRule for ClickHouseResults {
    fn name(&self) -> &str {
        "ddlq_clickhouse_results"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let plan = plan.transform_down_with_subqueries(|mut node| {
            let before = node.clone();
            if let LogicalPlan::Sort(sort) = &mut node {
                order_by_number(&mut sort.expr, &before);
            }
            Ok(Transformed::yes(node))
        });
        let plan = rewrite_expressions(plan.data()?, |expr, node| rewrite(expr, node).map(Transformed::yes))?;
        let with_defaults = |node| match node {
            LogicalPlan::Aggregate(aggregate) => {
                add_defaults(super::ordering::follow_input_order(aggregate)?).map(Transformed::yes)
            }
            other => Ok(Transformed::no(other)),
        };
        plan.transform_up_with_subqueries(with_defaults).data()
    }
}

fn order_by_number(keys: &mut [SortExpr], node: &LogicalPlan) {
    for key in keys {
        if let Some(values) = Enum::of(&key.expr, node) {
            key.expr = values.number(key.expr.clone());
        }
    }
}

fn rewrite(mut expr: Expr, node: &LogicalPlan) -> Result<Expr> {
    match &mut expr {
        Expr::WindowFunction(window)
            if window.params.window_frame.units == datafusion::logical_expr::WindowFrameUnits::Rows
                || window.fun.name().ends_with("rank")
                || window.fun.name() == "row_number" =>
        {
            order_by_number(&mut window.params.order_by, node);
        }
        Expr::AggregateFunction(call) => {
            if let ("min" | "max", [value]) = (call.func.name(), &call.params.args[..])
                && Enum::of(value, node).is_some()
            {
                call.params.order_by = vec![value.clone().sort(call.func.name() == "min", false)];
                call.func = first_value_udaf();
            }
            if !call.params.distinct {
                order_by_number(&mut call.params.order_by, node);
            }
        }
        Expr::ScalarFunction(call) if call.name().starts_with("toInt") || call.name().starts_with("toUInt") => {
            if let Some(values) = Enum::of(&call.args[0], node) {
                call.args[0] = values.number(call.args[0].clone());
            }
        }
        Expr::InSubquery(test) if test.negated => {
            let subquery = &mut test.subquery.subquery;
            let first = Expr::Column(subquery.schema().qualified_field(0).into());
            *subquery =
                Arc::new(LogicalPlanBuilder::new_from_arc(Arc::clone(subquery)).filter(first.is_not_null())?.build()?);
        }
        _ => {}
    }
    Ok(expr)
}

fn add_defaults(aggregate: Aggregate) -> Result<LogicalPlan> {
    let mut outputs: Vec<_> = aggregate.schema.columns().into_iter().map(Expr::Column).collect();
    let first = outputs.len() - aggregate.aggr_expr.len();
    let mut has_defaults = false;
    for (output, expr) in outputs[first..].iter_mut().zip(&aggregate.aggr_expr) {
        let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else { continue };
        let data_type = output.get_type(&aggregate.schema)?;
        let keys = call.params.order_by.iter().map(|key| &key.expr).filter(|key| !super::ordering::is_carried_key(key));
        let is_nullable =
            call.params.args.iter().chain(keys).any(|argument| may_be_null(argument, aggregate.input.schema()));
        let default = match call.func.name() {
            _ if !aggregate.group_expr.is_empty() && call.params.filter.is_none() => continue,
            "array_agg" => Value::List(Vec::new()),
            _ if is_nullable => continue,
            "sum" | "min" | "max" | "first_value" | "last_value" => Value::default_of(&data_type),
            "avg" | "percentile_cont" if data_type == DataType::Float64 => Value::Float(f64::NAN),
            _ => continue,
        };
        let default = ScalarValue::try_from_array(&Value::to_array(vec![default], &data_type)?, 0)?;
        let (qualifier, name) = output.qualified_name();
        *output =
            when(output.clone().is_null(), lit(default)).otherwise(output.clone())?.alias_qualified(qualifier, name);
        has_defaults = true;
    }
    let plan = LogicalPlan::Aggregate(aggregate);
    if has_defaults { Projection::try_new(outputs, Arc::new(plan)).map(LogicalPlan::Projection) } else { Ok(plan) }
}

/// Whether ClickHouse would call the type nullable. DataFusion calls nearly every function's result so.
fn may_be_null(expr: &Expr, schema: &DFSchema) -> bool {
    let any_part =
        || expr.apply_children(|part| Ok(stop_if(may_be_null(part, schema)))).is_ok_and(|end| end == stop_if(true));
    match expr {
        // Ours are nullable only for znodes that may not be read.
        Expr::Column(Column { relation: Some(table), .. }) if table.table() == "zookeeper" => false,
        Expr::Column(_) => expr.nullable(schema).unwrap_or(true),
        Expr::Literal(value, _) => value.is_null(),
        Expr::IsNull(_) | Expr::IsNotNull(_) => false,
        Expr::TryCast(_) | Expr::ScalarSubquery(_) => true,
        Expr::Case(case) if case.expr.is_some() => any_part(),
        Expr::Case(case) => {
            case.else_expr.as_ref().is_none_or(|other| may_be_null(other, schema))
                || case.when_then_expr.iter().any(|(_, then)| may_be_null(then, schema))
        }
        Expr::ScalarFunction(call) => match (call.name(), functions::null_behaviour(call.name())) {
            ("coalesce", _) => call.args.iter().all(|argument| may_be_null(argument, schema)),
            ("nullif", _) | (_, Some((true, _))) => true,
            (_, Some((_, false))) => false,
            _ => any_part(),
        },
        _ => any_part(),
    }
}

fn stop_if(found: bool) -> datafusion::common::tree_node::TreeNodeRecursion {
    use datafusion::common::tree_node::TreeNodeRecursion::{Continue, Stop};
    if found { Stop } else { Continue }
}
