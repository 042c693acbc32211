//! The last step of the aggregates that DataFusion lacks. Each takes a group's values as an array.

use std::cmp::Reverse;
use std::collections::HashMap;

use datafusion::arrow::datatypes::DataType;

use super::prelude::*;
use crate::hidden::{MOST_FREQUENT, QUANTILES};

pub(super) static FAMILY: Family = Family::Scalars(&[
    Function::new(MOST_FREQUENT, 2..=2, SAME_TYPE, most_frequent),
    Function::new(QUANTILES, 2..=1000, Computed(|_| Ok(list_of(DataType::Float64))), quantiles),
]);

/// Values that are as frequent as each other stay in the order in which they first came.
fn most_frequent<'a>(call: &Call<'a>) -> Outcome<'a> {
    let wanted = usize::try_from(call.int(1)?).ok().filter(|count| *count > 0).ok_or("the count must be positive")?;
    let mut counts = HashMap::<String, usize>::new();
    let mut distinct = Vec::new();
    for value in call.list(0)? {
        let count = counts.entry(value.to_string()).or_default();
        *count += 1;
        if *count == 1 {
            distinct.push(value.clone());
        }
    }
    distinct.sort_by_cached_key(|value| Reverse(counts[&value.to_string()]));
    distinct.truncate(wanted);
    Ok(Value::List(distinct))
}

/// A level between two values is interpolated.
fn quantiles<'a>(call: &Call<'a>) -> Outcome<'a> {
    let mut values = Vec::new();
    for value in call.list(0)? {
        if let Value::Float(number) = value
            && !number.is_nan()
        {
            values.push(*number);
        }
    }
    values.sort_by(f64::total_cmp);
    let mut results = Vec::new();
    for at in 1..call.values.len() {
        let level =
            Some(call.float(at)?).filter(|level| (0.0..=1.0).contains(level)).ok_or("a level is from 0 to 1")?;
        let position = level * values.len().saturating_sub(1) as f64;
        let below = position.floor();
        results.push(Value::Float(match (values.get(below as usize), values.get(below as usize + 1)) {
            (Some(low), Some(high)) => low * (below + 1.0 - position) + high * (position - below),
            (Some(last), None) => *last,
            (None, _) => f64::NAN,
        }));
    }
    Ok(Value::List(results))
}
