//! Window functions whose memory or time can grow with the square of a partition's rows.
//!
//! Nothing can stop one within a partition. So each is given whole partitions, and each partition is estimated first.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{LimitEffect, PartitionEvaluator, WindowFrame, WindowFrameBound, WindowFrameUnits};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::window::{
    PlainAggregateWindowExpr, SlidingAggregateWindowExpr, StandardWindowExpr, StandardWindowFunctionExpr,
};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, WindowUDFExpr};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode, WindowExpr};
use parking_lot::Mutex;

use super::guard::MAX_STEPS;
use super::{Budget, Hold, sizes};
use crate::Error;
use crate::limits::fixed_width;

/// The aggregates that take in or give back a row in constant time, by the start of their names.
const INCREMENTAL: &[&str] = &[
    "any_value",
    "avg",
    "bit_",
    "bool_",
    "corr",
    "count",
    "covar",
    "first_value",
    "last_value",
    "max",
    "min",
    "regr_",
    "stddev",
    "sum",
    "var",
];
/// About what reading a sketch takes.
const STEPS_PER_SKETCH: usize = 16 << 10;

/// `operator` with its costly window functions guarded, if it has any.
pub(super) fn guarded(operator: Arc<dyn ExecutionPlan>, budget: &Budget) -> Result<Arc<dyn ExecutionPlan>> {
    let (functions, input) = if let Some(whole) = operator.downcast_ref::<WindowAggExec>() {
        (whole.window_expr(), whole.input())
    } else if let Some(running) = operator.downcast_ref::<BoundedWindowAggExec>()
        && running.input_order_mode == InputOrderMode::Sorted
    {
        (running.window_expr(), running.input())
    } else {
        return Ok(operator);
    };
    let mut guarded = Vec::<Arc<dyn WindowExpr>>::new();
    let mut has_costly = false;
    for function in functions {
        let cost = WindowCost::of(&**function)?;
        has_costly |= cost != WindowCost::default();
        let kept = Arc::new(Mutex::new(budget.empty_hold()));
        let guard =
            GuardedWindow { function: Arc::clone(function), input: input.schema(), cost, budget: budget.clone(), kept };
        let frame = Arc::clone(function.get_window_frame());
        guarded.push(Arc::new(StandardWindowExpr::new(
            Arc::new(guard),
            function.partition_by(),
            function.order_by(),
            frame,
        )));
    }
    if !has_costly && operator.is::<BoundedWindowAggExec>() {
        return Ok(operator);
    }
    Ok(Arc::new(WindowAggExec::try_new(guarded, Arc::clone(input), true)?))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct WindowCost {
    /// Each result can be a copy of any one value.
    repeats_values: bool,
    /// Each result can hold all the values of its frame.
    collects_values: bool,
    /// Each result can take a pass over its frame.
    rereads_frame: bool,
    has_sketch: bool,
}

impl WindowCost {
    fn of(function: &dyn WindowExpr) -> Result<Self> {
        let has_long_results = fixed_width(function.field()?.data_type()).is_none();
        let skips_nulls = function.name().contains("IGNORE NULLS");
        let Some(aggregate) = aggregate_in(function) else {
            let standard = function.as_any().downcast_ref::<StandardWindowExpr>();
            let call = standard
                .and_then(|standard| standard.get_standard_func_expr().as_any().downcast_ref::<WindowUDFExpr>());
            let only_shifts = call.is_some_and(|call| ["lag", "lead"].contains(&call.fun().name())) && !skips_nulls;
            return Ok(Self {
                repeats_values: has_long_results && !only_shifts,
                rereads_frame: skips_nulls,
                ..Self::default()
            });
        };
        let name = aggregate.fun().name();
        let is_incremental = INCREMENTAL.iter().any(|start| name.starts_with(start));
        Ok(Self {
            repeats_values: has_long_results,
            collects_values: has_long_results && !is_incremental,
            rereads_frame: !is_incremental || (aggregate.is_distinct() && name != "count"),
            has_sketch: name.starts_with("approx_"),
        })
    }
}

fn aggregate_in(function: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let plain = function.as_any().downcast_ref::<PlainAggregateWindowExpr>().map(|plain| plain.get_aggregate_expr());
    plain.or_else(|| Some(function.as_any().downcast_ref::<SlidingAggregateWindowExpr>()?.get_aggregate_expr()))
}

#[derive(Clone, Debug)]
struct GuardedWindow {
    function: Arc<dyn WindowExpr>,
    input: SchemaRef,
    cost: WindowCost,
    budget: Budget,
    /// For the results so far.
    kept: Arc<Mutex<Hold>>,
}

impl GuardedWindow {
    /// The memory that it can take on `partition`. It fails if it could take too long.
    fn estimate_bytes(&self, partition: &RecordBatch) -> Result<usize> {
        let WindowCost { repeats_values, collects_values, rereads_frame, has_sketch } = self.cost;
        let rows = partition.num_rows();
        let frame = self.function.get_window_frame();
        let frame_rows = longest_frame(frame).unwrap_or(rows).min(rows);
        let is_unordered_range = frame.units == WindowFrameUnits::Range && self.function.order_by().is_empty();
        let is_whole_partition =
            is_unordered_range || (frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded());
        let is_worked_out_once = is_whole_partition && aggregate_in(&*self.function).is_some();
        let steps_per_row = if has_sketch { STEPS_PER_SKETCH } else { frame_rows };
        if rereads_frame && !is_worked_out_once && rows.saturating_mul(steps_per_row) > MAX_STEPS {
            let advice = "add PARTITION BY, or give it a shorter frame of ROWS";
            return Err(Error::Limit(format!("a window function could take too long on {rows} rows; {advice}")).into());
        }
        if !repeats_values {
            return Ok(0);
        }
        let arguments = self.function.evaluate_args(partition)?;
        let mut widest_result = sizes::of_widest_row(&arguments);
        if collects_values {
            widest_result = widest_result.saturating_mul(frame_rows).min(sizes::of_columns(&arguments, 0..rows));
        }
        // The results are gathered one by one, and then copied into an array.
        Ok(widest_result.saturating_mul(2 * rows))
    }
}

/// In rows, if the frame itself says.
fn longest_frame(frame: &WindowFrame) -> Option<usize> {
    let distance = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::CurrentRow => Some(0),
        WindowFrameBound::Preceding(ScalarValue::UInt64(rows))
        | WindowFrameBound::Following(ScalarValue::UInt64(rows)) => usize::try_from((*rows)?).ok(),
        _ => None,
    };
    let rows = distance(&frame.start_bound)?.saturating_add(distance(&frame.end_bound)?).saturating_add(1);
    (frame.units == WindowFrameUnits::Rows).then_some(rows)
}

/// DataFusion lets no one else implement `WindowExpr`. So this is a window function of every column of its input, which
/// puts the partition together again for the real one.
impl StandardWindowFunctionExpr for GuardedWindow {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn field(&self) -> Result<FieldRef> {
        self.function.field()
    }

    fn name(&self) -> &str {
        self.function.name()
    }

    fn expressions(&self) -> Vec<Arc<dyn PhysicalExpr>> {
        let column = |(at, field): (usize, &FieldRef)| Arc::new(Column::new(field.name(), at)) as Arc<dyn PhysicalExpr>;
        self.input.fields().iter().enumerate().map(column).collect()
    }

    fn limit_effect(&self) -> LimitEffect {
        LimitEffect::Unknown
    }

    fn create_evaluator(&self) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }
}

impl PartitionEvaluator for GuardedWindow {
    fn evaluate_all(&mut self, columns: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let partition = RecordBatch::try_new_with_options(Arc::clone(&self.input), columns.to_vec(), &options)?;
        let room = self.budget.hold(self.estimate_bytes(&partition)?)?;
        let results = self.function.evaluate(&partition)?;
        drop(room);
        if self.cost.repeats_values {
            // The partitions' results are copied into one array at the end.
            self.kept.lock().grow(2 * sizes::of_array(&results))?;
        }
        Ok(results)
    }
}
