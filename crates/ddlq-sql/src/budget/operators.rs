//! Putting checkpoints into a physical plan.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::unnest::UnnestExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};

use super::checkpoint::{CheckpointExec, Consumer};
use super::{Budget, sizes, windows};
use crate::limits::PlanSize;

/// What an aggregate function keeps for a new group. The approximate ones keep a sketch.
const ACCUMULATOR_BYTES: usize = 256;
const SKETCH_BYTES: usize = 16 << 10;
/// A window function's result for one row, while it is worked out.
const WINDOW_RESULT_BYTES: usize = 64;

type Plan = Arc<dyn ExecutionPlan>;

pub(super) fn with_checkpoints(plan: Plan, size: &PlanSize, budget: &Budget) -> Result<Plan> {
    let plan = plan.transform_up(|operator| guard_operator(operator, size, budget).map(Transformed::yes)).data()?;
    Ok(Arc::new(CheckpointExec::new(plan, Consumer::Plain, budget).chaining_partitions()))
}

fn guard_operator(mut operator: Plan, size: &PlanSize, budget: &Budget) -> Result<Plan> {
    budget.check()?;
    if let Some(merge) = operator.downcast_ref::<CoalescePartitionsExec>() {
        let chain = CheckpointExec::new(Arc::clone(merge.input()), Consumer::Plain, budget).chaining_partitions();
        return Ok(match merge.fetch() {
            Some(rows) => Arc::new(GlobalLimitExec::new(Arc::new(chain), 0, Some(rows))),
            None => Arc::new(chain),
        });
    }
    if let Some(filter) = operator.downcast_ref::<FilterExec>() {
        // It would gather a full batch of rows, however wide they are.
        operator = Arc::new(filter.with_batch_size(1)?);
    }
    operator = windows::guarded(operator, budget)?;
    let left_rows = Arc::new(AtomicUsize::new(0));
    let mut inputs = Vec::<Plan>::new();
    for (side, input) in operator.children().into_iter().enumerate() {
        inputs.push(Arc::new(CheckpointExec::new(
            Arc::clone(input),
            consumer(&*operator, side, size, &left_rows),
            budget,
        )));
    }
    replace_children_if_necessary(operator, inputs)
}

/// How `operator` takes its input number `side`. If it is a join, its sides share `left_rows`.
fn consumer(operator: &dyn ExecutionPlan, side: usize, size: &PlanSize, left_rows: &Arc<AtomicUsize>) -> Consumer {
    let window = |copies, functions: usize| {
        let bytes_per_row = size.window_row_bytes + functions * WINDOW_RESULT_BYTES;
        Consumer::Window { copies, bytes_per_row }
    };
    if let Some(aggregate) = operator.downcast_ref::<AggregateExec>() {
        let sets = aggregate.group_expr().groups().len().max(1);
        let functions = aggregate.aggr_expr();
        let state_bytes = |name: &str| if name.starts_with("approx_") { SKETCH_BYTES } else { ACCUMULATOR_BYTES };
        let for_new_group: usize = functions.iter().map(|function| state_bytes(function.fun().name())).sum();
        let has_groups = !aggregate.group_expr().is_empty();
        let bytes_per_row = if has_groups { sets * for_new_group } else { 0 };
        let final_bytes_per_row = sets * functions.iter().map(|function| late_delimiter_bytes(function)).sum::<usize>();
        Consumer::Aggregate { copies: sets * (functions.len() + 1), bytes_per_row, final_bytes_per_row }
    } else if let Some(unnest) = operator.downcast_ref::<UnnestExec>() {
        let lists = unnest.list_column_indices();
        let list_columns = lists.iter().map(|list| list.index_in_input_schema).collect();
        Consumer::Unnest { list_columns, is_recursive: lists.iter().any(|list| list.depth > 1) }
    } else if let Some(whole) = operator.downcast_ref::<WindowAggExec>() {
        window(2, whole.window_expr().len())
    } else if let Some(running) = operator.downcast_ref::<BoundedWindowAggExec>() {
        window(1, running.window_expr().len())
    } else if operator.is::<SortExec>() && operator.fetch().is_none() {
        Consumer::Sort
    } else if operator.name().contains("Join") && side == 0 {
        Consumer::JoinLeft { key_bytes: size.join_key_bytes, left_rows: Arc::clone(left_rows) }
    } else if operator.name().contains("Join") {
        Consumer::JoinRight { left_rows: Arc::clone(left_rows) }
    } else {
        Consumer::Plain
    }
}

/// With `ORDER BY` or `DISTINCT`, `string_agg` keeps and counts only its values. It puts in the delimiters at its end.
fn late_delimiter_bytes(function: &AggregateFunctionExpr) -> usize {
    let joins_at_end =
        function.fun().name() == "string_agg" && (function.is_distinct() || !function.order_bys().is_empty());
    let arguments = function.expressions();
    match arguments.get(1).and_then(|delimiter| delimiter.downcast_ref::<Literal>()) {
        // Once in the text, and once in the array that it is copied to.
        Some(delimiter) if joins_at_end => 2 * sizes::of_scalar(delimiter.value()),
        _ => 0,
    }
}
