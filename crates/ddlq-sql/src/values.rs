//! What only functions need of a [`Value`]: its size, and each type's default.

use chrono::DateTime;
use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType;
use ddlq_format::Value;

/// Roughly the memory that a value takes.
pub(crate) fn size(value: &Value) -> usize {
    let content = match value {
        Value::Text(text) => text.len(),
        Value::List(items) | Value::Tuple(items) => items.iter().map(size).sum(),
        Value::Map(pairs) => pairs.iter().map(|(key, value)| size(key) + size(value)).sum(),
        _ => 0,
    };
    size_of::<Value>() + content
}

/// What ClickHouse gives in place of a missing value of this type.
pub(crate) fn default_of(data_type: &DataType) -> Value<'static> {
    match data_type {
        DataType::Boolean => Value::Bool(false),
        DataType::Date32 => Value::Date(DateTime::UNIX_EPOCH.date_naive()),
        DataType::Timestamp(..) => Value::Time(DateTime::UNIX_EPOCH.with_timezone(&Tz::UTC), 0),
        DataType::List(_) => Value::List(Vec::new()),
        DataType::Map(..) => Value::Map(Vec::new()),
        _ if data_type.is_numeric() => Value::Int(0),
        _ if data_type.is_string() => "".into(),
        _ => Value::Null,
    }
}
