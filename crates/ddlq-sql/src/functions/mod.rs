//! The functions that DataFusion lacks, or has with another meaning. Each works on one row's [`Value`]s.

mod arrays;
mod calendar;
mod call;
mod coercions;
mod numbers;
mod readable;
mod summaries;
mod text;
mod time;
mod time_text;

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, TimeUnit};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, internal_err, plan_datafusion_err, resources_err};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::Value;
pub(crate) use arrays::{SPREAD, TYPE_DEFAULT};
use call::{Call, Outcome};
pub(crate) use coercions::{CONDITION, NULLABLE, NUMBER, as_number};
pub(crate) use summaries::{MOST_FREQUENT, QUANTILES};
pub(crate) use time_text::read_time;

/// DataFusion's memory pool does not count what a function returns.
const MAX_BATCH_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug)]
enum Returns {
    Text,
    Int,
    Float,
    Bool,
    Date,
    Time,
    Interval,
    Texts,
    /// From the arguments' types and literal values. The error says what was expected.
    Computed(fn(&ReturnFieldArgs) -> Result<DataType, &'static str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Nulls {
    /// Any NULL argument gives NULL.
    Propagate,
    /// The same, and other arguments may give NULL too.
    Produce,
    /// The function sees NULLs and returns none.
    Absorb,
}

#[derive(Debug)]
pub(crate) struct Function {
    /// Space-separated; the first is the proper one.
    pub(crate) names: &'static str,
    pub(crate) counts: RangeInclusive<usize>,
    returns: Returns,
    nulls: Nulls,
    /// The index of the optional argument that names a time zone.
    zone_at: usize,
    evaluate: for<'c> fn(&Call<'c>) -> Outcome<'c>,
}

impl Function {
    const fn new(
        names: &'static str,
        counts: RangeInclusive<usize>,
        returns: Returns,
        evaluate: for<'c> fn(&Call<'c>) -> Outcome<'c>,
    ) -> Self {
        Self { names, counts, returns, nulls: Nulls::Propagate, zone_at: usize::MAX, evaluate }
    }

    const fn nulls(mut self, nulls: Nulls) -> Self {
        self.nulls = nulls;
        self
    }

    /// Makes the last argument that it may take a time zone.
    const fn zoned(mut self) -> Self {
        self.zone_at = *self.counts.end() - 1;
        self
    }

    pub(crate) fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }
}

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    [text::FUNCTIONS, readable::FUNCTIONS, numbers::FUNCTIONS, time::FUNCTIONS, arrays::FUNCTIONS, summaries::FUNCTIONS]
        .into_iter()
        .flatten()
}

pub(crate) fn lookup(name: &str) -> Option<&'static Function> {
    all().find(|function| function.names.split(' ').any(|known| known.eq_ignore_ascii_case(name)))
}

pub(crate) fn udf(function: &'static Function, zone: Tz) -> ScalarUDF {
    Udf { function, zone, signature: Signature::variadic_any(Volatility::Immutable) }.into()
}

pub(crate) fn register(state: &mut SessionState, zone: Tz) {
    for udf in all().map(|function| udf(function, zone)).chain(coercions::udfs()) {
        // A session's own registry does not fail.
        let _ = state.register_udf(Arc::new(udf));
    }
}

fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

fn literal_text<'a>(arguments: &'a ReturnFieldArgs, at: usize) -> Option<&'a str> {
    arguments.scalar_arguments.get(at).copied()??.try_as_str()?
}

#[derive(Debug)]
struct Udf {
    function: &'static Function,
    zone: Tz,
    signature: Signature,
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        (self.function.names, self.zone) == (other.function.names, other.zone)
    }
}

impl Eq for Udf {}

impl Hash for Udf {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.function.names.hash(state);
    }
}

impl Udf {
    /// The zone of a time result: the one named, else that of the first argument, else the session's.
    fn result_zone(&self, arguments: &ReturnFieldArgs) -> Result<Arc<str>> {
        match (
            arguments.arg_fields.get(self.function.zone_at),
            arguments.arg_fields.first().map(|field| field.data_type()),
        ) {
            (Some(_), _) => {
                let name = literal_text(arguments, self.function.zone_at).filter(|name| name.parse::<Tz>().is_ok());
                name.map(Arc::from)
                    .ok_or_else(|| plan_datafusion_err!("{}: name a time zone such as 'Europe/Berlin'", self.name()))
            }
            (None, Some(DataType::Timestamp(_, Some(zone)))) => Ok(Arc::clone(zone)),
            _ => Ok(self.zone.name().into()),
        }
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("return_field_from_args gives the type")
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let data_type = match self.function.returns {
            Returns::Text => DataType::Utf8,
            Returns::Int => DataType::Int64,
            Returns::Float => DataType::Float64,
            Returns::Bool => DataType::Boolean,
            Returns::Date => DataType::Date32,
            Returns::Time => DataType::Timestamp(TimeUnit::Second, None),
            Returns::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Returns::Texts => list_of(DataType::Utf8),
            Returns::Computed(compute) => {
                compute(&arguments).map_err(|expected| plan_datafusion_err!("{} takes {expected}", self.name()))?
            }
        };
        let data_type = match data_type {
            DataType::Timestamp(unit, None) => DataType::Timestamp(unit, Some(self.result_zone(&arguments)?)),
            other => other,
        };
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let is_scalar = |argument: &ColumnarValue| matches!(argument, ColumnarValue::Scalar(_));
        let rows = if call.args.iter().all(is_scalar) { 1 } else { call.number_rows };
        let arrays = call.args.iter().map(|argument| argument.to_array(if is_scalar(argument) { 1 } else { rows }));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let columns = arrays.iter().map(|array| Value::of_array(array)).collect::<Result<Vec<_>, _>>()?;
        let (result_type, patterns) = (call.return_field.data_type(), call::Patterns::default());
        let (mut results, mut bytes) = (Vec::with_capacity(rows), 0);
        for row in 0..rows {
            let values: Vec<_> = columns.iter().map(|column| &column[row.min(column.len() - 1)]).collect();
            if self.function.nulls != Nulls::Absorb && values.contains(&&Value::Null) {
                results.push(Value::Null);
                continue;
            }
            let call = Call { values, function: self.function, zone: self.zone, result_type, patterns: &patterns };
            let result = (self.function.evaluate)(&call)
                .map_err(|problem| exec_datafusion_err!("{}: {problem}", self.name()))?;
            bytes += result.size();
            if bytes > MAX_BATCH_BYTES {
                return resources_err!("{} returned too much", self.name());
            }
            results.push(result);
        }
        let array = Value::to_array(results, result_type)?;
        Ok(if call.args.iter().all(is_scalar) { ScalarValue::try_from_array(&array, 0)?.into() } else { array.into() })
    }
}

/// Whether the function of this name can give NULL for arguments that are not, and whether it can for those that are.
pub(crate) fn null_behaviour(name: &str) -> Option<(bool, bool)> {
    lookup(name).map(|function| (function.nulls == Nulls::Produce, function.nulls != Nulls::Absorb))
}
