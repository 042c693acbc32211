//! Numbers: conversions and rounding.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ReturnFieldArgs;

use super::prelude::*;

const UNSIGNED: Returns = Computed(|_| Ok(DataType::UInt64));

/// Each conversion in the list also gets its `OrZero` and `OrNull` forms.
macro_rules! with_conversions {
    ($($name:literal $returns:expr, $convert:expr, $enum_argument:ident;)*) => {Family::Scalars(&[
        $(
            Function::new($name, 1..=1, $returns, $convert).enum_argument(EnumArgument::$enum_argument),
            Function::new(concat!($name, "OrZero"), 1..=1, $returns, |call| $convert(call).or(Ok(Value::Int(0))))
                .enum_argument(EnumArgument::$enum_argument),
            Function::new(concat!($name, "OrNull"), 1..=1, $returns, |call| $convert(call).or(Ok(Value::Null)))
                .enum_argument(EnumArgument::$enum_argument)
                .nulls(Nulls::Produce),
        )*
        Function::new("intDiv", 2..=2, Int, divide),
        Function::new("abs", 1..=1, Computed(same_kind), |call| match call.values[0] {
            Value::Int(value) => Ok(Value::Int(value.abs())),
            _ => Ok(Value::Float(call.float(0)?.abs())),
        }),
        // Floats round half to even, and integers half away from zero.
        Function::new("round", 1..=2, Computed(same_kind), |call| rounded(call, f64::round_ties_even, f64::round)),
        Function::new("floor", 1..=2, Computed(same_kind), |call| rounded(call, f64::floor, f64::floor)),
        Function::new("ceil ceiling", 1..=2, Computed(same_kind), |call| rounded(call, f64::ceil, f64::ceil)),
    ])};
}

pub(super) static FAMILY: Family = with_conversions! {
    "toInt8" Int, integer::<8, true>, Number;
    "toInt16" Int, integer::<16, true>, Number;
    "toInt32" Int, integer::<32, true>, Number;
    "toInt64" Int, integer::<64, true>, Number;
    "toUInt8" Int, integer::<8, false>, Number;
    "toUInt16" Int, integer::<16, false>, Number;
    "toUInt32" Int, integer::<32, false>, Number;
    "toUInt64" UNSIGNED, integer::<64, false>, Number;
    "toFloat32" Computed(|_| Ok(DataType::Float32)), float, Name;
    "toFloat64" Float, float, Name;
};

fn same_kind(arguments: &ReturnFieldArgs) -> Result<DataType, &'static str> {
    Ok(match arguments.arg_fields[0].data_type() {
        DataType::UInt64 => DataType::UInt64,
        integer if integer.is_integer() => DataType::Int64,
        _ => DataType::Float64,
    })
}

fn not_a_number(text: &str) -> String {
    format!("cannot read {text:?} as a number; the OrNull and OrZero forms pass over such values")
}

/// A value too large for the type wraps round, as in ClickHouse.
fn integer<'a, const BITS: u32, const SIGNED: bool>(call: &Call<'a>) -> Outcome<'a> {
    let value = match call.values[0] {
        Value::Int(value) => *value,
        Value::Text(text) => {
            text.parse().ok().filter(|value| SIGNED || *value >= 0).ok_or_else(|| not_a_number(text))?
        }
        Value::Time(time, _) => time.timestamp().into(),
        Value::Date(day) => day.to_epoch_days().into(),
        _ => match call.float(0)? {
            value if value.is_finite() => value as i128,
            _ => return Err("inf and nan are no integers".into()),
        },
    };
    let shifted = value << (128 - BITS);
    Ok(Value::Int(if SIGNED { shifted >> (128 - BITS) } else { (shifted as u128 >> (128 - BITS)) as i128 }))
}

fn float<'a>(call: &Call<'a>) -> Outcome<'a> {
    Ok(Value::Float(match call.values[0] {
        Value::Text(text) => text.parse().map_err(|_| not_a_number(text))?,
        Value::Time(time, _) => time.timestamp_micros() as f64 / 1e6,
        _ => call.float(0)?,
    }))
}

fn divide<'a>(call: &Call<'a>) -> Outcome<'a> {
    let quotient = match (call.values[0], call.values[1]) {
        (Value::Int(a), Value::Int(b)) => a.checked_div(*b),
        (Value::Time(time, _), Value::Int(b)) => i128::from(time.timestamp()).checked_div(*b),
        _ => Some(call.float(0)? / call.float(1)?)
            .filter(|quotient| quotient.is_finite())
            .map(|quotient| quotient as i128),
    };
    quotient.map(Value::Int).ok_or_else(|| "division by zero".into())
}

fn rounded<'a>(call: &Call<'a>, floats: fn(f64) -> f64, integers: fn(f64) -> f64) -> Outcome<'a> {
    let decimals = call.int_or(1, 0)?.clamp(-18, 18) as i32;
    let scale = 10f64.powi(decimals.abs());
    Ok(match call.values[0] {
        Value::Int(value) if decimals >= 0 => Value::Int(*value),
        Value::Int(value) => {
            let step = scale as i128;
            Value::Int((value / step + integers((value % step) as f64 / scale) as i128) * step)
        }
        _ if decimals >= 0 => Value::Float(floats(call.float(0)? * scale) / scale),
        _ => Value::Float(floats(call.float(0)? / scale) * scale),
    })
}
