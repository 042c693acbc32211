//! A [`Function`] as one of DataFusion's.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, TimeUnit};
use datafusion::common::{Result, ScalarValue, exec_datafusion_err, internal_err, plan_datafusion_err, resources_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use ddlq_format::Value;
use ddlq_tables::enums::KEEPS_ENUM;

use super::call::{Call, LastRegex};
use super::definition::{EnumArgument, Function, Nulls, Returns, list_of, literal_text};
use crate::values;

/// DataFusion's memory pool does not count what a function returns.
const MAX_BATCH_BYTES: usize = 256 << 20;

pub(crate) fn udf(function: &'static Function, zone: Tz) -> ScalarUDF {
    let aliases = if function.enum_argument == EnumArgument::Kept { vec![KEEPS_ENUM.to_owned()] } else { Vec::new() };
    Udf { function, zone, aliases, signature: Signature::variadic_any(Volatility::Immutable) }.into()
}

#[derive(Debug)]
struct Udf {
    function: &'static Function,
    zone: Tz,
    aliases: Vec<String>,
    signature: Signature,
}

impl PartialEq for Udf {
    fn eq(&self, other: &Self) -> bool {
        self.function.names == other.function.names && self.zone == other.zone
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
        if let Some(index) = self.function.zone_argument.filter(|index| *index < arguments.arg_fields.len()) {
            let name = literal_text(arguments, index).filter(|name| name.parse::<Tz>().is_ok());
            let unknown = || plan_datafusion_err!("{}: name a time zone such as 'Europe/Berlin'", self.name());
            return name.map(Arc::from).ok_or_else(unknown);
        }
        match arguments.arg_fields.first().map(|field| field.data_type()) {
            Some(DataType::Timestamp(_, Some(zone))) => Ok(Arc::clone(zone)),
            _ => Ok(self.zone.name().into()),
        }
    }
}

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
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
        let is_constant = call.args.iter().all(is_scalar);
        let rows = if is_constant { 1 } else { call.number_rows };
        let arrays = call.args.iter().map(|argument| argument.to_array(if is_scalar(argument) { 1 } else { rows }));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let columns = arrays.iter().map(|array| Value::of_array(array)).collect::<Result<Vec<_>, _>>()?;
        let result_type = call.return_field.data_type();
        let last_regex = LastRegex::default();
        let mut results = Vec::with_capacity(rows);
        let mut bytes = 0;
        let mut call = Call {
            values: Vec::new(),
            zone_argument: self.function.zone_argument,
            session_zone: self.zone,
            result_type,
            last_regex: &last_regex,
        };
        for row in 0..rows {
            call.values.clear();
            // A constant argument has one value for all rows.
            call.values.extend(columns.iter().map(|column| &column[row.min(column.len() - 1)]));
            if self.function.nulls != Nulls::Absorb && call.values.contains(&&Value::Null) {
                results.push(Value::Null);
                continue;
            }
            let result = (self.function.evaluate)(&call)
                .map_err(|problem| exec_datafusion_err!("{}: {problem}", self.name()))?;
            bytes += values::size(&result);
            if bytes > MAX_BATCH_BYTES {
                return resources_err!("{} returned too much", self.name());
            }
            results.push(result);
        }
        let array = Value::to_array(results, result_type)?;
        Ok(if is_constant { ScalarValue::try_from_array(&array, 0)?.into() } else { array.into() })
    }
}
