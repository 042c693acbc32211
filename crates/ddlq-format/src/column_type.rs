//! A column's type in ClickHouse's terms, for the formats that state it.

use std::fmt::{self, Display};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use arrow::error::ArrowError;
use chrono_tz::Tz;
use ddlq_protocol::escape::quote_string;

use crate::value::Value;

/// The key of a field's metadata that holds its enum, as JSON.
const ENUM_KEY: &str = "ddlq.enum";

/// Declares a field of text as an enum of these names and numbers.
pub fn with_enum<'a>(mut field: Field, pairs: impl Iterator<Item = (&'a str, i8)>) -> Field {
    let pairs: serde_json::Value = pairs.map(|(name, number)| serde_json::json!([name, number])).collect();
    field.metadata_mut().insert(ENUM_KEY.into(), pairs.to_string());
    field
}

/// ClickHouse's full name for a field's type, with `Nullable`, its enum, and its zone unless that is `usual_zone`.
pub fn column_type_name(field: &Field, usual_zone: Tz) -> String {
    ColumnType::declared(field, usual_zone).to_string()
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ColumnType {
    pub(crate) kind: Kind,
    pub(crate) is_nullable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Nothing,
    Bool,
    Integer {
        is_signed: bool,
        bytes: usize,
    },
    Float32,
    Float64,
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// Also for what ClickHouse has no type for.
    String,
    Enum(Vec<(String, i8)>),
    Date,
    Date32,
    DateTime {
        zone: Option<Tz>,
    },
    DateTime64 {
        unit: TimeUnit,
        zone: Option<Tz>,
    },
    Array(Box<ColumnType>),
    Map(Box<ColumnType>, Box<ColumnType>),
    Tuple(Vec<ColumnType>),
}

impl ColumnType {
    pub(crate) fn declared(field: &Field, usual_zone: Tz) -> Self {
        let mut declared = Self::of(field.data_type(), usual_zone);
        if let Some(pairs) = field.metadata().get(ENUM_KEY).and_then(|json| serde_json::from_str(json).ok()) {
            declared.kind = Kind::Enum(pairs);
        }
        if field.is_nullable() {
            declared.allow_null();
        }
        declared
    }

    /// The declared types, each made just wide enough for its values in `batches`.
    pub(crate) fn fitting(schema: &Schema, batches: &[RecordBatch], usual_zone: Tz) -> Result<Vec<Self>, ArrowError> {
        let mut types: Vec<_> = schema.fields().iter().map(|field| Self::declared(field, usual_zone)).collect();
        for batch in batches {
            for (column_type, column) in types.iter_mut().zip(batch.columns()) {
                for value in Value::of_array(column)? {
                    column_type.widen_for(&value);
                }
            }
        }
        Ok(types)
    }

    /// Arrow calls nearly every item of a list nullable, so only the values decide that.
    fn of(data_type: &DataType, usual_zone: Tz) -> Self {
        let of_part = |part: &Field| Self::of(part.data_type(), usual_zone);
        let kind = match data_type {
            DataType::Null => Kind::Nothing,
            DataType::Boolean => Kind::Bool,
            DataType::Float16 | DataType::Float32 => Kind::Float32,
            DataType::Float64 => Kind::Float64,
            DataType::Decimal32(precision, scale @ 0..)
            | DataType::Decimal64(precision, scale @ 0..)
            | DataType::Decimal128(precision, scale @ 0..)
            | DataType::Decimal256(precision, scale @ 0..) => {
                Kind::Decimal { precision: *precision, scale: *scale as u8 }
            }
            DataType::Date32 => Kind::Date,
            DataType::Timestamp(unit, zone) => {
                let zone = zone.as_deref().and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC);
                let zone = Some(zone).filter(|zone| *zone != usual_zone);
                if *unit == TimeUnit::Second { Kind::DateTime { zone } } else { Kind::DateTime64 { unit: *unit, zone } }
            }
            DataType::Dictionary(_, values) => return Self::of(values, usual_zone),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::ListView(item) => Kind::Array(Box::new(of_part(item))),
            DataType::Map(entries, _) if let DataType::Struct(pair) = entries.data_type() => {
                Kind::Map(Box::new(of_part(&pair[0])), Box::new(of_part(&pair[1])))
            }
            DataType::Struct(fields) => Kind::Tuple(fields.iter().map(|field| of_part(field)).collect()),
            integer if integer.is_integer() => {
                Kind::Integer { is_signed: integer.is_signed_integer(), bytes: integer.primitive_width().unwrap_or(8) }
            }
            _ => Kind::String,
        };
        Self { kind, is_nullable: false }
    }

    /// ClickHouse's arrays, maps and tuples are never NULL. One that is NULL here is written as an empty one.
    fn allow_null(&mut self) {
        self.is_nullable = !matches!(self.kind, Kind::Array(_) | Kind::Map(..) | Kind::Tuple(_));
    }

    fn widen_for(&mut self, value: &Value) {
        match (&mut self.kind, value) {
            (Kind::Tuple(parts), Value::Null) => parts.iter_mut().for_each(Self::allow_null),
            (_, Value::Null) => self.allow_null(),
            (Kind::Enum(pairs), Value::Text(text)) if !pairs.iter().any(|(name, _)| name == text) => {
                self.kind = Kind::String
            }
            (Kind::Date, Value::Date(day)) if u16::try_from(day.to_epoch_days()).is_err() => self.kind = Kind::Date32,
            (Kind::DateTime { zone }, Value::Time(time, _)) if u32::try_from(time.timestamp()).is_err() => {
                self.kind = Kind::DateTime64 { unit: TimeUnit::Second, zone: *zone };
            }
            (Kind::Array(item_type), Value::List(items)) => {
                for item in items {
                    item_type.widen_for(item);
                }
            }
            (Kind::Map(key_type, value_type), Value::Map(pairs)) => {
                for (key, value) in pairs {
                    key_type.widen_for(key);
                    value_type.widen_for(value);
                }
            }
            (Kind::Tuple(parts), Value::Tuple(items)) => {
                for (part, item) in parts.iter_mut().zip(items) {
                    part.widen_for(item);
                }
            }
            _ => {}
        }
    }
}

impl Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_nullable { write!(f, "Nullable({})", self.kind) } else { self.kind.fmt(f) }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("Nothing"),
            Self::Bool => f.write_str("Bool"),
            Self::Integer { is_signed: true, bytes } => write!(f, "Int{}", bytes * 8),
            Self::Integer { is_signed: false, bytes } => write!(f, "UInt{}", bytes * 8),
            Self::Float32 => f.write_str("Float32"),
            Self::Float64 => f.write_str("Float64"),
            Self::Decimal { precision, scale } => write!(f, "Decimal({precision}, {scale})"),
            Self::String => f.write_str("String"),
            Self::Enum(pairs) => {
                let pairs: Vec<_> =
                    pairs.iter().map(|(name, number)| format!("{} = {number}", quote_string(name))).collect();
                write!(f, "Enum8({})", pairs.join(", "))
            }
            Self::Date => f.write_str("Date"),
            Self::Date32 => f.write_str("Date32"),
            Self::DateTime { zone: None } => f.write_str("DateTime"),
            Self::DateTime { zone: Some(zone) } => write!(f, "DateTime('{zone}')"),
            Self::DateTime64 { unit, zone: None } => write!(f, "DateTime64({})", decimals_of(*unit)),
            Self::DateTime64 { unit, zone: Some(zone) } => write!(f, "DateTime64({}, '{zone}')", decimals_of(*unit)),
            Self::Array(item) => write!(f, "Array({item})"),
            Self::Map(key, value) => write!(f, "Map({key}, {value})"),
            Self::Tuple(parts) => {
                write!(f, "Tuple({})", parts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

fn decimals_of(unit: TimeUnit) -> u8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

#[cfg(test)]
mod tests {
    use chrono::NaiveDate;

    use super::*;

    fn widened(field: &Field, value: &Value) -> String {
        let mut column_type = ColumnType::declared(field, Tz::UTC);
        column_type.widen_for(value);
        column_type.to_string()
    }

    #[test]
    fn a_type_grows_to_hold_its_values() {
        let status = with_enum(Field::new("s", DataType::Utf8, false), [("it's", 1)].into_iter());
        assert_eq!(widened(&status, &"it's".into()), r"Enum8('it\'s' = 1)");
        assert_eq!(widened(&status, &Value::Null), r"Nullable(Enum8('it\'s' = 1))");
        assert_eq!(widened(&status, &"other".into()), "String");

        let list = Field::new("l", DataType::new_list(DataType::Date32, true), true);
        let early = Value::Date(NaiveDate::from_ymd_opt(1969, 12, 31).unwrap());
        assert_eq!(widened(&list, &Value::Null), "Array(Date)");
        assert_eq!(widened(&list, &Value::List(vec![early, Value::Null])), "Array(Nullable(Date32))");
    }
}
