//! Reading values from Arrow arrays.

use arrow::array::{Array, ArrayRef, AsArray, downcast_integer_array};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int64Type, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use arrow::error::ArrowError;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, NaiveDate};
use chrono_tz::Tz;

use super::Value;

impl<'a> Value<'a> {
    /// The values of an Arrow array.
    pub fn of_array(array: &'a dyn Array) -> Result<Vec<Self>, ArrowError> {
        fn each<'a, T>(items: impl IntoIterator<Item = Option<T>>, value: impl Fn(T) -> Value<'a>) -> Vec<Value<'a>> {
            items.into_iter().map(|item| item.map_or(Value::Null, &value)).collect()
        }
        let valid = |row: usize| array.is_valid(row).then_some(row);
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
                rows().map(|row| row.map_or(Self::Null, |row| Self::List(items.take(row)))).collect()
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let mut keys = Children::new(maps.keys(), maps.value_offsets())?;
                let mut values = Children::new(maps.values(), maps.value_offsets())?;
                let mut map = |row| Self::Map(keys.take(row).into_iter().zip(values.take(row)).collect());
                rows().map(|row| row.map_or(Self::Null, &mut map)).collect()
            }
            DataType::Struct(_) => {
                let fields = array.as_struct().columns().iter().map(|field| Self::of_array(field));
                let fields = fields.collect::<Result<Vec<_>, _>>()?;
                each(rows(), |row| Self::Tuple(fields.iter().map(|field| field[row].clone()).collect()))
            }
            other => {
                let formatter = ArrayFormatter::try_new(array, &FormatOptions::new())?;
                let text = |row| formatter.value(row).to_string();
                each(rows(), |row| if other.is_numeric() { Self::Decimal(text(row)) } else { text(row).into() })
            }
        })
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
        let first = offsets[0] as usize;
        let last = offsets[offsets.len() - 1] as usize;
        let values = Value::of_array(&values.slice(first, last - first))?.into_iter().map(Value::into_owned).collect();
        Ok(Self { values, offsets })
    }

    fn take(&mut self, row: usize) -> Vec<Value<'static>> {
        let start = (self.offsets[row] - self.offsets[0]) as usize;
        let end = (self.offsets[row + 1] - self.offsets[0]) as usize;
        self.values[start..end].iter_mut().map(|value| std::mem::replace(value, Value::Null)).collect()
    }
}
