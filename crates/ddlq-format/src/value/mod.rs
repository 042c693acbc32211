//! Single values, for functions and output formats to work on whatever their Arrow type.

mod from_arrow;
mod text;
mod to_arrow;

use std::borrow::Cow;

use chrono::{DateTime, NaiveDate};
use chrono_tz::Tz;
pub(crate) use to_arrow::{as_float, as_ticks};

/// One value. It displays as ClickHouse's `toString` prints it.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
#[non_exhaustive]
pub enum Value<'a> {
    /// SQL's NULL.
    Null,
    /// A Boolean.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// A floating-point number.
    Float(f64),
    /// A decimal number, as its digits.
    Decimal(String),
    /// A string, or the text of a type that has no variant here.
    Text(Cow<'a, str>),
    /// A day.
    Date(NaiveDate),
    /// A moment, and the least number of decimals to print its seconds with.
    Time(DateTime<Tz>, u8),
    /// Months, days and nanoseconds.
    Interval(i32, i32, i64),
    /// An array.
    List(Vec<Value<'a>>),
    /// A map, in its own order.
    Map(Vec<(Value<'a>, Value<'a>)>),
    /// The fields of a struct.
    Tuple(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Value<'static> {
        let all = |items: Vec<Value>| items.into_iter().map(Value::into_owned).collect();
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Int(value) => Value::Int(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal(digits) => Value::Decimal(digits),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Date(day) => Value::Date(day),
            Self::Time(time, decimals) => Value::Time(time, decimals),
            Self::Interval(months, days, nanoseconds) => Value::Interval(months, days, nanoseconds),
            Self::List(items) => Value::List(all(items)),
            Self::Tuple(items) => Value::Tuple(all(items)),
            Self::Map(pairs) => Value::Map(pairs.into_iter().map(|(k, v)| (k.into_owned(), v.into_owned())).collect()),
        }
    }

    /// Whether it is written without quotes.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Bool(_) | Self::Int(_) | Self::Float(_) | Self::Decimal(_))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}
