//! Single values, for functions and output formats to work on whatever their Arrow type.

mod build;
mod text;

use std::borrow::Cow;

use chrono::{DateTime, NaiveDate};
use chrono_tz::Tz;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, downcast_integer_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int64Type, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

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
    /// The values of an Arrow array.
    pub fn of_array(array: &'a dyn Array) -> Result<Vec<Self>, ArrowError> {
        fn each<'a, T>(items: impl IntoIterator<Item = Option<T>>, value: impl Fn(T) -> Value<'a>) -> Vec<Value<'a>> {
            items.into_iter().map(|item| item.map_or(Value::Null, &value)).collect()
        }
        let valid = |at: usize| array.is_valid(at).then_some(at);
        let rows = || (0..array.len()).map(valid);
        let converted =
            |to: &DataType| Ok(Value::of_array(&cast(array, to)?)?.into_iter().map(Value::into_owned).collect());
        Ok(downcast_integer_array! {
            array => each(array, |number| Self::Int(number.into())),
            DataType::Null => vec![Self::Null; array.len()],
            DataType::Boolean => each(array.as_boolean(), Self::Bool),
            DataType::Float64 => each(array.as_primitive::<Float64Type>(), Self::Float),
            // Through its text, or 0.1 would print as 0.10000000149011612.
            DataType::Float32 => each(array.as_primitive::<Float32Type>(), |number| {
                Self::Float(number.to_string().parse().unwrap_or(number.into()))
            }),
            DataType::Utf8 => each(array.as_string::<i32>(), Self::from),
            DataType::LargeUtf8 => each(array.as_string::<i64>(), Self::from),
            DataType::Utf8View => each(array.as_string_view(), Self::from),
            DataType::Date32 => each(array.as_primitive::<Date32Type>(), |days| {
                NaiveDate::from_epoch_days(days).map_or(Self::Null, Self::Date)
            }),
            DataType::Timestamp(unit, zone) => times(&cast(array, &DataType::Int64)?, *unit, zone.as_deref()),
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                each(array.as_primitive::<IntervalMonthDayNanoType>(), |i| Self::Interval(i.months, i.days, i.nanoseconds))
            }
            DataType::Dictionary(_, values) => return converted(values),
            DataType::LargeList(item) | DataType::FixedSizeList(item, _) | DataType::ListView(item) => {
                return converted(&DataType::List(item.clone()));
            }
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                let mut items = Children::new(lists.values(), lists.value_offsets())?;
                rows().map(|at| at.map_or(Self::Null, |at| Self::List(items.take(at)))).collect()
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let mut keys = Children::new(maps.keys(), maps.value_offsets())?;
                let mut values = Children::new(maps.values(), maps.value_offsets())?;
                let mut map = |at| Self::Map(keys.take(at).into_iter().zip(values.take(at)).collect());
                rows().map(|at| at.map_or(Self::Null, &mut map)).collect()
            }
            DataType::Struct(_) => {
                let fields = array.as_struct().columns().iter().map(|field| Self::of_array(field));
                let fields = fields.collect::<Result<Vec<_>, _>>()?;
                each(rows(), |at| Self::Tuple(fields.iter().map(|field| field[at].clone()).collect()))
            }
            other => {
                let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
                let text = |at| formatter.value(at).to_string();
                each(rows(), |at| if other.is_numeric() { Self::Decimal(text(at)) } else { text(at).into() })
            }
        })
    }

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

fn times(ticks: &ArrayRef, unit: TimeUnit, zone: Option<&str>) -> Vec<Value<'static>> {
    let zone = zone.and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC);
    // DataFusion turns whole seconds into nanoseconds freely, so those print decimals only when they have some.
    let (moment, decimals): (fn(i64) -> _, _) = match unit {
        TimeUnit::Second => (|seconds| DateTime::from_timestamp(seconds, 0), 0),
        TimeUnit::Millisecond => (DateTime::from_timestamp_millis, 3),
        TimeUnit::Microsecond => (DateTime::from_timestamp_micros, 6),
        TimeUnit::Nanosecond => (|nanoseconds| Some(DateTime::from_timestamp_nanos(nanoseconds)), 0),
    };
    let time = |ticks: Option<i64>| Some(Value::Time(moment(ticks?)?.with_timezone(&zone), decimals));
    ticks.as_primitive::<Int64Type>().iter().map(|ticks| time(ticks).unwrap_or(Value::Null)).collect()
}

/// The items of a column of lists, handed out row by row.
struct Children<'a> {
    values: Vec<Value<'static>>,
    offsets: &'a [i32],
}

impl<'a> Children<'a> {
    fn new(values: &ArrayRef, offsets: &'a [i32]) -> Result<Self, ArrowError> {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        let values = Value::of_array(&values.slice(first, last - first))?.into_iter().map(Value::into_owned).collect();
        Ok(Self { values, offsets })
    }

    fn take(&mut self, row: usize) -> Vec<Value<'static>> {
        let [start, end] = [row, row + 1].map(|at| (self.offsets[at] - self.offsets[0]) as usize);
        self.values[start..end].iter_mut().map(|value| std::mem::replace(value, Value::Null)).collect()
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
