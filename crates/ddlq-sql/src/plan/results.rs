//! Where ClickHouse's results differ from standard SQL's: enums sort by number, `NOT IN` ignores NULLs, and an
//! aggregate over no rows gives its type's default.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Projection, SortExpr, lit, when,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::ident;
use ddlq_tables::enums::{Enum, rewrite_expressions};

use super::nullability::may_be_null;
use super::type_names::type_name_of;
use crate::functions::{self, EnumArgument};
use crate::hidden::TYPE_DEFAULT;
use crate::{Value, values};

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
        Expr::ScalarFunction(call) if takes_enum_as_number(call.name()) => {
            if let Some(values) = Enum::of(&call.args[0], node) {
                call.args[0] = values.number(call.args[0].clone());
            }
        }
        Expr::ScalarFunction(call) if call.name() == "toTypeName" => {
            return Ok(lit(type_name_of(&call.args[0], node)?));
        }
        Expr::ScalarFunction(call) if call.name() == TYPE_DEFAULT => {
            let data_type = call.args[0].get_type(&merge_schema(&node.inputs()))?;
            let value = if may_be_null(&call.args[0], node) { Value::Null } else { values::default_of(&data_type) };
            return default_value(value, &data_type);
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

fn takes_enum_as_number(name: &str) -> bool {
    functions::scalar(name).is_some_and(|function| function.enum_argument == EnumArgument::Number)
}

fn add_defaults(aggregate: Aggregate) -> Result<LogicalPlan> {
    let mut outputs: Vec<_> = aggregate.schema.columns().into_iter().map(Expr::Column).collect();
    let first = outputs.len() - aggregate.aggr_expr.len();
    let mut has_defaults = false;
    let mut row_counts = Vec::new();
    let plan = LogicalPlan::Aggregate(aggregate.clone());
    for (output, expr) in outputs[first..].iter_mut().zip(&aggregate.aggr_expr) {
        let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else { continue };
        let data_type = output.get_type(&aggregate.schema)?;
        let default = match call.func.name() {
            _ if !aggregate.group_expr.is_empty() && call.params.filter.is_none() => continue,
            "array_agg" => Value::List(Vec::new()),
            _ if may_be_null(expr, &plan) => continue,
            "sum" | "min" | "max" | "first_value" | "last_value" => values::default_of(&data_type),
            "avg" | "percentile_cont" if data_type == DataType::Float64 => Value::Float(f64::NAN),
            _ => continue,
        };
        let default = default_value(default, &data_type)?;
        let mut is_of_no_rows = output.clone().is_null();
        // Where every row's znode was refused, the result is NULL too, and that must not become 0.
        if call.params.args.first().is_some_and(|value| value.nullable(aggregate.input.schema()).unwrap_or(true)) {
            let count_name = format!("__rows_{}", row_counts.len());
            let filter = call.params.filter.clone();
            let count = AggregateFunction::new_udf(count_udaf(), vec![lit(1)], false, filter, Vec::new(), None);
            row_counts.push(Expr::AggregateFunction(count).alias(&count_name));
            is_of_no_rows = is_of_no_rows.and(ident(count_name).eq(lit(0_i64)));
        }
        let (qualifier, name) = output.qualified_name();
        *output = when(is_of_no_rows, default).otherwise(output.clone())?.alias_qualified(qualifier, name);
        has_defaults = true;
    }
    if !has_defaults {
        return Ok(plan);
    }
    let counted =
        Aggregate::try_new(aggregate.input, aggregate.group_expr, [aggregate.aggr_expr, row_counts].concat())?;
    Projection::try_new(outputs, Arc::new(LogicalPlan::Aggregate(counted))).map(LogicalPlan::Projection)
}

fn default_value(value: Value, data_type: &DataType) -> Result<Expr> {
    Ok(lit(ScalarValue::try_from_array(&Value::to_array(vec![value], data_type)?, 0)?))
}
