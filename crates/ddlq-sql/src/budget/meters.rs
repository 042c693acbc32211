//! Functions that return their first argument as it is, and count memory on the way.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use parking_lot::Mutex;

use super::{Budget, Hold, sizes};

/// Counts the results of one place in a query.
#[derive(Debug)]
pub(super) struct Meter {
    budget: Budget,
    /// Nothing shows when a constant is dropped, so the last one counts until the query ends.
    last_constant: Mutex<Hold>,
}

impl Meter {
    pub(super) fn new(budget: &Budget) -> Self {
        Self { budget: budget.clone(), last_constant: Mutex::new(budget.empty_hold()) }
    }

    pub(super) fn budget(&self) -> &Budget {
        &self.budget
    }

    pub(super) fn count(&self, result: ColumnarValue) -> Result<ColumnarValue> {
        self.budget.check()?;
        match &result {
            ColumnarValue::Array(array) => self.budget.track(array, sizes::of_array(array))?,
            ColumnarValue::Scalar(value) => self.last_constant.lock().resize(sizes::of_scalar(value))?,
        }
        Ok(result)
    }
}

impl PartialEq for Meter {
    fn eq(&self, other: &Self) -> bool {
        self.budget == other.budget
    }
}

impl Eq for Meter {}

impl Hash for Meter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.budget.hash(state);
    }
}

/// Why an expression is metered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    /// To count its result, and to stop there if the query is abandoned.
    Count,
    /// It may be a constant that is about to be copied for each row.
    Spread,
    /// The same for a lambda's body. It also keeps the optimizer from evaluating the lambda.
    LambdaBody,
    /// It is the list for a lambda. The other arguments are what the body uses of the row, and are copied for each item.
    LambdaList { body_bytes: usize },
}

/// `arguments` begin with the expression to meter.
pub(super) fn metered(arguments: Vec<Expr>, purpose: Purpose, budget: &Budget) -> Expr {
    let volatility = if purpose == Purpose::LambdaBody { Volatility::Volatile } else { Volatility::Immutable };
    let signature = Signature::variadic_any(volatility);
    ScalarUDF::from(Metered { purpose, signature, meter: Meter::new(budget) }).call(arguments)
}

pub(super) fn is_meter(function: &ScalarUDF) -> bool {
    function.inner().is::<Metered>()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Metered {
    purpose: Purpose,
    signature: Signature,
    meter: Meter,
}

impl Metered {
    fn spread(&self, value: &ColumnarValue, rows: usize) -> Result<ColumnarValue> {
        let ColumnarValue::Scalar(constant) = value else { return Ok(value.clone()) };
        let _room = self.meter.budget.hold(sizes::of_scalar(constant).saturating_mul(rows))?;
        Ok(constant.to_array_of_size(rows)?.into())
    }

    fn list_for_lambda(&self, call: &ScalarFunctionArgs, body_bytes: usize) -> Result<ColumnarValue> {
        let rows = call.number_rows;
        let mut arrays = Vec::new();
        for argument in &call.args {
            arrays.push(self.spread(argument, rows)?.into_array(rows)?);
        }
        let (lists, used) = (&arrays[0], &arrays[1..]);
        let of_row =
            |row| sizes::item_count(lists, row).saturating_mul(body_bytes + sizes::of_columns(used, row..row + 1));
        let bytes = (0..rows).map(of_row).fold(sizes::of_array(lists), usize::saturating_add);
        // This copy of the lists is dropped when the lambda is done.
        let lists = lists.slice(0, rows);
        self.meter.budget.track(&lists, bytes)?;
        Ok(lists.into())
    }
}

impl ScalarUDFImpl for Metered {
    fn name(&self) -> &str {
        "metered"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(types[0].clone())
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(Arc::clone(&arguments.arg_fields[0]))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let result = match self.purpose {
            Purpose::Count => call.args.swap_remove(0),
            Purpose::Spread | Purpose::LambdaBody => self.spread(&call.args[0], call.number_rows)?,
            Purpose::LambdaList { body_bytes } => self.list_for_lambda(&call, body_bytes)?,
        };
        self.meter.count(result)
    }
}
