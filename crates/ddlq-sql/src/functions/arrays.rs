//! Arrays and maps.

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::ReturnFieldArgs;

use super::prelude::*;
use crate::hidden::{KEEP, SPREAD, TYPE_DEFAULT};
use crate::values::default_of;

/// The most rows that the `arrayJoin`s of one row may combine into.
const MAX_COMBINATIONS: usize = 1_000_000;

pub(super) static FAMILY: Family = Family::Scalars(&[
    Function::new("length", 1..=1, Int, |call| match call.values[0] {
        Value::List(items) => Ok(Value::Int(items.len() as i128)),
        Value::Map(pairs) => Ok(Value::Int(pairs.len() as i128)),
        _ => Ok(Value::Int(call.text(0)?.len() as i128)),
    }),
    Function::new("arrayElement", 2..=2, Computed(element_type), element),
    Function::new("indexOf", 2..=2, Int, |call| {
        let position = match call.values[0] {
            Value::Map(pairs) => pairs.iter().position(|(key, _)| is_equal(key, call.values[1])),
            _ => call.list(0)?.iter().position(|item| is_equal(item, call.values[1])),
        };
        Ok(Value::Int(position.map_or(0, |at| at as i128 + 1)))
    }),
    Function::new("arrayEnumerate", 1..=1, Computed(|_| Ok(list_of(DataType::Int64))), |call| {
        Ok(Value::List((1..=call.list(0)?.len() as i128).map(Value::Int).collect()))
    }),
    Function::new("arraySlice", 2..=3, SAME_TYPE, |call| {
        let items = call.list(0)?;
        Ok(Value::List(items[call.selected_range(items.len())?].to_vec()))
    }),
    Function::new("arrayDistinct", 1..=1, SAME_TYPE, |call| {
        let mut seen = std::collections::HashSet::new();
        Ok(Value::List(
            call.list(0)?
                .iter()
                .filter(|item| **item != Value::Null && seen.insert(item.to_string()))
                .cloned()
                .collect(),
        ))
    }),
    Function::new("arraySum", 1..=1, Computed(sum_type), |call| {
        let add = |sum: Value, item: &Value| match (sum, item) {
            (Value::Int(sum), Value::Int(item)) => Ok(Value::Int(sum + item)),
            (Value::Int(sum), Value::Bool(item)) => Ok(Value::Int(sum + i128::from(*item))),
            (Value::Int(sum), Value::Float(item)) => Ok(Value::Float(sum as f64 + item)),
            (Value::Float(sum), Value::Float(item)) => Ok(Value::Float(sum + item)),
            (sum, Value::Null) => Ok(sum.into_owned()),
            _ => Err("the array must hold numbers".to_owned()),
        };
        call.list(0)?.iter().try_fold(Value::Int(0), add)
    }),
    Function::new(KEEP, 2..=2, SAME_TYPE, keep),
    Function::new(SPREAD, 3..=3, SAME_TYPE, spread),
    Function::new(TYPE_DEFAULT, 1..=1, SAME_TYPE, only_in_a_plan),
    Function::new("toTypeName", 1..=1, Returns::Text, only_in_a_plan).nulls(Nulls::Absorb),
    Function::new("assumeNotNull", 1..=1, SAME_TYPE, |call| match call.values[0] {
        Value::Null => Ok(default_of(call.result_type)),
        value => Ok(value.clone()),
    })
    .nulls(Nulls::Absorb)
    .enum_argument(EnumArgument::Kept),
]);

/// For the functions that `plan` replaces with a literal, once it knows their argument's type.
fn only_in_a_plan<'a>(_: &Call<'a>) -> Outcome<'a> {
    Err("its argument's type is not known in this place; call it in the select list".into())
}

fn keep<'a>(call: &Call<'a>) -> Outcome<'a> {
    fn flagged<T: Clone>(items: &[T], flags: &[Value]) -> Vec<T> {
        items.iter().zip(flags).filter(|(_, flag)| **flag == Value::Bool(true)).map(|(item, _)| item.clone()).collect()
    }
    let flags = call.list(1)?;
    Ok(match call.values[0] {
        Value::Map(pairs) => Value::Map(flagged(pairs, flags)),
        _ => Value::List(flagged(call.list(0)?, flags)),
    })
}

fn spread<'a>(call: &Call<'a>) -> Outcome<'a> {
    let items = call.list(0)?;
    let each = call.int(1)? as usize;
    let whole = call.int(2)? as usize;
    if items.len().saturating_mul(each).saturating_mul(whole) > MAX_COMBINATIONS {
        return Err(format!("the arrayJoins of one row combine into more than the limit of {MAX_COMBINATIONS} rows"));
    }
    let once = items.iter().flat_map(|item| std::iter::repeat_n(item, each));
    Ok(Value::List(once.cycle().take(items.len() * each * whole).cloned().collect()))
}

fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Int(a), Value::Float(b)) | (Value::Float(b), Value::Int(a)) => *a as f64 == *b,
        (Value::Time(a, _), Value::Time(b, _)) => a == b,
        _ => a == b,
    }
}

fn element_type(arguments: &ReturnFieldArgs) -> Result<DataType, &'static str> {
    match arguments.arg_fields[0].data_type() {
        DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
            Ok(item.data_type().clone())
        }
        DataType::Map(entries, _) if let DataType::Struct(fields) = entries.data_type() => {
            Ok(fields[1].data_type().clone())
        }
        // A lambda's parameter has no type until the lambda is resolved.
        DataType::Null => Ok(DataType::Null),
        _ => Err("an array or a map"),
    }
}

fn sum_type(arguments: &ReturnFieldArgs) -> Result<DataType, &'static str> {
    Ok(if element_type(arguments)?.is_floating() { DataType::Float64 } else { DataType::Int64 })
}

/// A missing key or index gives the type's default.
fn element<'a>(call: &Call<'a>) -> Outcome<'a> {
    let found = match call.values[0] {
        Value::Map(pairs) => pairs.iter().find(|(key, _)| is_equal(key, call.values[1])).map(|(_, value)| value),
        _ => {
            let items = call.list(0)?;
            // Positions count from 1, and negative ones from the end.
            let position = call.int(1)?;
            let index = if position > 0 { position - 1 } else { items.len() as i64 + position };
            usize::try_from(index).ok().and_then(|index| items.get(index))
        }
    };
    Ok(found.cloned().unwrap_or_else(|| default_of(call.result_type)))
}
