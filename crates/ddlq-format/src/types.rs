//! ClickHouse's names for Arrow's types.

use arrow::datatypes::{DataType, TimeUnit};

/// ClickHouse's name for the type nearest to an Arrow type.
pub fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Null => "Nothing".into(),
        DataType::Boolean => "Bool".into(),
        DataType::Date32 => "Date".into(),
        DataType::Timestamp(TimeUnit::Second, _) => "DateTime".into(),
        DataType::Timestamp(TimeUnit::Millisecond, _) => "DateTime64(3)".into(),
        DataType::Timestamp(TimeUnit::Microsecond, _) => "DateTime64(6)".into(),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => "DateTime64(9)".into(),
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            format!("Decimal({precision}, {scale})")
        }
        DataType::Dictionary(_, values) => type_name(values),
        DataType::List(item) | DataType::LargeList(item) => format!("Array({})", type_name(item.data_type())),
        DataType::Map(entries, _) => type_name(entries.data_type()).replacen("Tuple", "Map", 1),
        DataType::Struct(fields) => {
            format!("Tuple({})", fields.iter().map(|field| type_name(field.data_type())).collect::<Vec<_>>().join(", "))
        }
        number if number.is_numeric() => number.to_string(),
        _ => "String".into(),
    }
}
