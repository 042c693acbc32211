//! Putting values into Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, IntervalMonthDayNanoArray,
    ListArray, MapArray, StringArray, StructArray, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, FieldRef, Fields, IntervalMonthDayNano, TimeUnit};
use arrow::error::ArrowError;

use super::Value;

type Result<T> = std::result::Result<T, ArrowError>;

impl Value<'_> {
    /// An array of `data_type`. A value of another kind, or one that the type cannot hold, is an error. Only an Int64
    /// wraps round, as in ClickHouse.
    pub fn to_array(values: Vec<Self>, data_type: &DataType) -> Result<ArrayRef> {
        to_array(values, data_type)
    }
}

fn to_array(values: Vec<Value>, data_type: &DataType) -> Result<ArrayRef> {
    let cells = Cells { values: &values, data_type };
    let array: ArrayRef = match data_type {
        DataType::Null => new_null_array(data_type, values.len()),
        DataType::Boolean => Arc::new(BooleanArray::from(cells.each(as_bool)?)),
        DataType::Date32 => Arc::new(Date32Array::from(cells.each(as_days)?)),
        DataType::Timestamp(unit, _) => Arc::new(Int64Array::from(cells.each(|value| as_ticks(value, *unit))?)),
        DataType::Interval(_) => Arc::new(IntervalMonthDayNanoArray::from(cells.each(as_interval)?)),
        DataType::Int64 => Arc::new(Int64Array::from(cells.each(|value| Some(as_integer(value)? as i64))?)),
        _ if data_type.is_integer() => {
            Arc::new(Decimal128Array::from(cells.each(as_integer)?).with_precision_and_scale(38, 0)?)
        }
        _ if data_type.is_floating() => Arc::new(Float64Array::from(cells.each(as_float)?)),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::FixedSizeList(item, _) => Arc::new(lists(values, item, data_type)?),
        DataType::Map(entries, is_sorted) => Arc::new(maps(values, entries, *is_sorted, data_type)?),
        DataType::Struct(fields) => Arc::new(tuples(values, fields, data_type)?),
        // Any other type is read from its text.
        _ => Arc::new(StringArray::from_iter(cells.each(as_text)?)),
    };
    cast_with_options(&array, data_type, &CastOptions { safe: false, ..CastOptions::default() })
}

struct Cells<'a> {
    values: &'a [Value<'a>],
    data_type: &'a DataType,
}

impl<'a> Cells<'a> {
    /// `convert` gives `None` for a value of the wrong kind.
    fn each<T>(&self, convert: impl Fn(&'a Value<'a>) -> Option<T>) -> Result<Vec<Option<T>>> {
        let cell = |value| match value {
            &Value::Null => Ok(None),
            _ => convert(value).map(Some).ok_or_else(|| wrong_kind(self.data_type)),
        };
        self.values.iter().map(cell).collect()
    }
}

fn wrong_kind(data_type: &DataType) -> ArrowError {
    ArrowError::CastError(format!("this function cannot return a value of type {data_type}"))
}

fn as_bool(value: &Value) -> Option<bool> {
    if let Value::Bool(value) = value { Some(*value) } else { None }
}

fn as_days(value: &Value) -> Option<i32> {
    if let Value::Date(day) = value { Some(day.to_epoch_days()) } else { None }
}

fn as_integer(value: &Value) -> Option<i128> {
    if let Value::Int(value) = value { Some(*value) } else { None }
}

pub(crate) fn as_float(value: &Value) -> Option<f64> {
    match value {
        Value::Float(value) => Some(*value),
        Value::Int(value) => Some(*value as f64),
        // A Float16 is read as its digits.
        Value::Decimal(digits) => digits.parse().ok(),
        _ => None,
    }
}

fn as_interval(value: &Value) -> Option<IntervalMonthDayNano> {
    let Value::Interval(months, days, nanoseconds) = *value else { return None };
    Some(IntervalMonthDayNano::new(months, days, nanoseconds))
}

pub(crate) fn as_ticks(value: &Value, unit: TimeUnit) -> Option<i64> {
    let Value::Time(time, _) = value else { return None };
    Some(match unit {
        TimeUnit::Second => time.timestamp(),
        TimeUnit::Millisecond => time.timestamp_millis(),
        TimeUnit::Microsecond => time.timestamp_micros(),
        TimeUnit::Nanosecond => {
            time.timestamp_nanos_opt().unwrap_or(if time.timestamp() < 0 { i64::MIN } else { i64::MAX })
        }
    })
}

fn as_text<'a>(value: &'a Value) -> Option<std::borrow::Cow<'a, str>> {
    match value {
        Value::Text(text) => Some(text.as_ref().into()),
        Value::Decimal(digits) => Some(digits.into()),
        _ if value.is_number() => Some(value.to_string().into()),
        _ => None,
    }
}

fn nulls_of(values: &[Value]) -> NullBuffer {
    values.iter().map(|value| *value != Value::Null).collect()
}

fn lists(values: Vec<Value>, item: &FieldRef, data_type: &DataType) -> Result<ListArray> {
    let nulls = nulls_of(&values);
    let mut lengths = Vec::new();
    let mut all_items = Vec::new();
    for value in values {
        let items = match value {
            Value::List(items) => items,
            Value::Null => Vec::new(),
            _ => return Err(wrong_kind(data_type)),
        };
        lengths.push(items.len());
        all_items.extend(items);
    }
    ListArray::try_new(
        item.clone(),
        OffsetBuffer::from_lengths(lengths),
        to_array(all_items, item.data_type())?,
        Some(nulls),
    )
}

fn maps(values: Vec<Value>, entries: &FieldRef, is_sorted: bool, data_type: &DataType) -> Result<MapArray> {
    let DataType::Struct(fields) = entries.data_type() else { return Err(wrong_kind(data_type)) };
    let nulls = nulls_of(&values);
    let mut lengths = Vec::new();
    let mut all_pairs = Vec::new();
    for value in values {
        let pairs = match value {
            Value::Map(pairs) => pairs,
            Value::Null => Vec::new(),
            _ => return Err(wrong_kind(data_type)),
        };
        lengths.push(pairs.len());
        all_pairs.extend(pairs);
    }
    let (keys, values) = all_pairs.into_iter().unzip();
    let columns = vec![to_array(keys, fields[0].data_type())?, to_array(values, fields[1].data_type())?];
    let pairs = StructArray::try_new(fields.clone(), columns, None)?;
    MapArray::try_new(entries.clone(), OffsetBuffer::from_lengths(lengths), pairs, Some(nulls), is_sorted)
}

fn tuples(values: Vec<Value>, fields: &Fields, data_type: &DataType) -> Result<StructArray> {
    let cells = Cells { values: &values, data_type };
    let rows = cells.each(|value| if let Value::Tuple(items) = value { Some(items) } else { None })?;
    let mut columns = Vec::new();
    for (index, field) in fields.iter().enumerate() {
        let column = rows.iter().map(|row| row.and_then(|items| items.get(index)).cloned().unwrap_or(Value::Null));
        columns.push(to_array(column.collect(), field.data_type())?);
    }
    StructArray::try_new(fields.clone(), columns, Some(nulls_of(&values)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_type_cannot_hold_never_turns_into_null() {
        assert!(to_array(vec!["1".into()], &DataType::Int64).is_err());
        assert!(to_array(vec![Value::Int(256)], &DataType::UInt8).is_err());
        let array = to_array(vec![Value::Int(255), Value::Null], &DataType::UInt8).unwrap();
        assert_eq!(Value::of_array(&array).unwrap(), [Value::Int(255), Value::Null]);
    }
}
