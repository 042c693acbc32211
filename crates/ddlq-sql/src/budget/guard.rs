//! A function that first finds out what a call can cost. It works through a costly batch in pieces, and refuses a value that
//! is too costly by itself.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::costs::{Argument, Cost, Estimate, Growth};
use super::meters::Meter;
use super::{Budget, sizes};
use crate::{Error, hidden};

/// The most that one value, or one piece of a batch, may take. At worst that is about a second.
pub(super) const MAX_STEPS: usize = 200_000_000;
const MAX_CALL_BYTES: usize = 32 << 20;
/// How much larger than its arguments a constant may be, if it is to become part of the plan.
const FOLDING_SLACK_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Phase {
    /// The optimizer evaluates constants, and then copies them freely. If one fails, it is left for when the query runs.
    Planning,
    Running,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Guard {
    function: Arc<ScalarUDF>,
    growth: Growth,
    phase: Phase,
    meter: Meter,
}

impl Guard {
    /// `function` may have a guard of another phase, which then goes.
    pub(super) fn around(function: &Arc<ScalarUDF>, phase: Phase, budget: &Budget) -> Arc<ScalarUDF> {
        match function.inner().downcast_ref::<Self>() {
            Some(earlier) => Self::with_growth(&earlier.function, earlier.growth, phase, budget),
            None => Self::with_growth(function, Growth::of(function.name()), phase, budget),
        }
    }

    pub(super) fn with_growth(
        function: &Arc<ScalarUDF>,
        growth: Growth,
        phase: Phase,
        budget: &Budget,
    ) -> Arc<ScalarUDF> {
        Arc::new(Self { function: Arc::clone(function), growth, phase, meter: Meter::new(budget) }.into())
    }

    /// Those at the start of `rows` that make one piece, and their cost.
    fn next_piece(&self, estimate: &Estimate, rows: Range<usize>) -> Result<(Range<usize>, Cost)> {
        let mut total = Cost::default();
        for row in rows.clone() {
            self.meter.budget().check()?;
            let cost = estimate.of_row(row)?;
            if cost.steps > MAX_STEPS {
                let name = hidden::visible(self.name());
                let advice = "shorten the text with substring(), or simplify the other argument";
                return Err(Error::Limit(format!("{name} could take too long on one value; {advice}")).into());
            }
            let with_it = total.plus(cost);
            if row > rows.start && (with_it.bytes > MAX_CALL_BYTES || with_it.steps > MAX_STEPS) {
                return Ok((rows.start..row, total));
            }
            total = with_it;
        }
        Ok((rows, total))
    }

    fn invoke_at(&self, cost: Cost, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let _room = self.meter.budget().hold(cost.bytes)?;
        self.function.invoke_with_args(call)
    }

    fn invoke_in_pieces(&self, estimate: &Estimate, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut results = Vec::<ArrayRef>::new();
        let mut room = self.meter.budget().empty_hold();
        let mut start = 0;
        while start < call.number_rows {
            let (rows, cost) = self.next_piece(estimate, start..call.number_rows)?;
            if rows.len() == call.number_rows {
                return self.invoke_at(cost, call);
            }
            let of_rows = |argument: &ColumnarValue| match argument {
                ColumnarValue::Array(array) => ColumnarValue::Array(array.slice(rows.start, rows.len())),
                constant => constant.clone(),
            };
            let args = call.args.iter().map(of_rows).collect();
            let piece = ScalarFunctionArgs { args, number_rows: rows.len(), ..call.clone() };
            let result = self.invoke_at(cost, piece)?.into_array(rows.len())?;
            // Once for the piece, and once for its place in the whole.
            room.grow(2 * sizes::of_array(&result))?;
            results.push(result);
            start = rows.end;
        }
        Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?.into())
    }

    fn check_is_worth_folding(&self, result: &ColumnarValue, arguments: &[Argument]) -> Result<()> {
        let of_arguments: usize = arguments.iter().map(|argument| argument.bytes(0) + sizes::VALUE_BYTES).sum();
        if sizes::of_array(&result.to_array(1)?) > of_arguments + FOLDING_SLACK_BYTES {
            return exec_err!("{} gives too large a constant for this place", self.name());
        }
        Ok(())
    }
}

impl ScalarUDFImpl for Guard {
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut arguments = Vec::new();
        for argument in &call.args {
            arguments.push(match argument {
                ColumnarValue::Array(array) => Argument { values: Arc::clone(array), is_constant: false },
                ColumnarValue::Scalar(value) => Argument { values: value.to_array()?, is_constant: true },
            });
        }
        let estimate = Estimate::new(self.growth, &arguments)?;
        let rows = call.number_rows;
        let result = if arguments.iter().all(|argument| argument.is_constant) {
            // Some functions would work out the same value for each row.
            let is_same_for_all = self.signature().volatility != Volatility::Volatile;
            let number_rows = if is_same_for_all { 1 } else { rows };
            let (_, cost) = self.next_piece(&estimate, 0..1)?;
            match self.invoke_at(cost, ScalarFunctionArgs { number_rows, ..call })? {
                ColumnarValue::Array(one) if is_same_for_all => ScalarValue::try_from_array(&one, 0)?.into(),
                other => other,
            }
        } else {
            match estimate.of_batch(rows).filter(|cost| cost.bytes <= MAX_CALL_BYTES) {
                Some(cost) => self.invoke_at(cost, call)?,
                None if rows == 0 => self.function.invoke_with_args(call)?,
                None => self.invoke_in_pieces(&estimate, call)?,
            }
        };
        if self.phase == Phase::Planning {
            self.check_is_worth_folding(&result, &arguments)?;
        }
        self.meter.count(result)
    }

    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        match self.growth {
            // It could turn into an operator, which has no guard.
            Growth::Matches(..) => Ok(ExprSimplifyResult::Original(arguments)),
            _ => self.function.simplify(arguments, context),
        }
    }

    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        self.function.schema_name(arguments)
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        // One rule of the optimizer can ask this millions of times for a nested expression, and this is the only way out.
        self.meter.budget().check()?;
        self.function.return_field_from_args(arguments)
    }

    fn short_circuits(&self) -> bool {
        self.function.short_circuits()
    }

    fn conditional_arguments<'a>(&self, arguments: &'a [Expr]) -> Option<(Vec<&'a Expr>, Vec<&'a Expr>)> {
        self.function.conditional_arguments(arguments)
    }
}
