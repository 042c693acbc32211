//! Values back into Arrow arrays.

use std::sync::Arc;

use chrono::DateTime;
use chrono_tz::Tz;
use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, IntervalMonthDayNanoArray,
    ListArray, MapArray, StringArray, StructArray, new_null_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano, TimeUnit};
use datafusion::arrow::error::ArrowError;

use super::Value;

impl Value<'_> {
    /// An array of `data_type`. A value of another kind becomes NULL.
    pub(crate) fn to_array(values: Vec<Self>, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        macro_rules! collect {
            ($array:ty, $($pattern:pat => $native:expr),+) => {
                Arc::new(<$array>::from_iter(
                    values.iter().map(|value| match value { $($pattern => Some($native),)+ _ => None })
                ))
            };
        }
        let nulls = Some(values.iter().map(|value| *value != Self::Null).collect::<NullBuffer>());
        let offsets = || OffsetBuffer::from_lengths(values.iter().map(Self::item_count));
        let array: ArrayRef = match data_type {
            DataType::Null => new_null_array(data_type, values.len()),
            DataType::Boolean => collect!(BooleanArray, Self::Bool(value) => *value),
            DataType::Date32 => collect!(Date32Array, Self::Date(day) => day.to_epoch_days()),
            DataType::Timestamp(unit, _) => collect!(Int64Array, Self::Time(time, _) => ticks(time, *unit)),
            DataType::Interval(_) => {
                collect!(IntervalMonthDayNanoArray, Self::Interval(m, d, n) => IntervalMonthDayNano::new(*m, *d, *n))
            }
            DataType::Int64 => collect!(Int64Array, Self::Int(value) => *value as i64),
            _ if data_type.is_integer() => {
                let wide: Arc<Decimal128Array> = collect!(Decimal128Array, Self::Int(value) => *value);
                Arc::new(Decimal128Array::clone(&wide).with_precision_and_scale(38, 0)?)
            }
            _ if data_type.is_floating() => {
                collect!(Float64Array, Self::Float(value) => *value, Self::Int(value) => *value as f64)
            }
            DataType::List(item) => {
                let offsets = offsets();
                let items =
                    values.into_iter().flat_map(|value| if let Self::List(items) = value { items } else { Vec::new() });
                Arc::new(ListArray::try_new(
                    item.clone(),
                    offsets,
                    Self::to_array(items.collect(), item.data_type())?,
                    nulls,
                )?)
            }
            DataType::Map(entries, is_sorted) if let DataType::Struct(fields) = entries.data_type() => {
                let offsets = offsets();
                let pairs =
                    values.into_iter().flat_map(|value| if let Self::Map(pairs) = value { pairs } else { Vec::new() });
                let (keys, values) = pairs.unzip();
                let columns =
                    vec![Self::to_array(keys, fields[0].data_type())?, Self::to_array(values, fields[1].data_type())?];
                let pairs = StructArray::try_new(fields.clone(), columns, None)?;
                Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, *is_sorted)?)
            }
            _ => collect!(StringArray, Self::Text(text) => &**text, Self::Decimal(digits) => &**digits),
        };
        cast(&array, data_type)
    }

    fn item_count(&self) -> usize {
        match self {
            Self::List(items) => items.len(),
            Self::Map(pairs) => pairs.len(),
            _ => 0,
        }
    }

    /// Roughly the memory that it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::List(items) | Self::Tuple(items) => items.iter().map(Self::size).sum(),
                Self::Map(pairs) => pairs.iter().map(|(key, value)| key.size() + value.size()).sum(),
                _ => 0,
            }
    }

    /// What ClickHouse gives in place of a missing value of this type.
    pub(crate) fn default_of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Boolean => Self::Bool(false),
            DataType::Date32 => Self::Date(DateTime::UNIX_EPOCH.date_naive()),
            DataType::Timestamp(..) => Self::Time(DateTime::UNIX_EPOCH.with_timezone(&Tz::UTC), 0),
            DataType::List(_) => Self::List(Vec::new()),
            DataType::Map(..) => Self::Map(Vec::new()),
            _ if data_type.is_numeric() => Self::Int(0),
            _ if data_type.is_string() => "".into(),
            _ => Self::Null,
        }
    }
}

fn ticks(time: &DateTime<Tz>, unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => time.timestamp(),
        TimeUnit::Millisecond => time.timestamp_millis(),
        TimeUnit::Microsecond => time.timestamp_micros(),
        TimeUnit::Nanosecond => {
            time.timestamp_nanos_opt().unwrap_or(if time.timestamp() < 0 { i64::MIN } else { i64::MAX })
        }
    }
}
