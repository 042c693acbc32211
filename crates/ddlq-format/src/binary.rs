//! ClickHouse's own binary formats: RowBinary, and Native.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, TimeUnit, i256};

use crate::column_type::{ColumnType, Kind};
use crate::format::Header;
use crate::value::{Value, as_float, as_ticks};

/// From this revision on, each column of a Native block says whether it is stored sparsely.
const REVISION_WITH_SERIALIZATION_KIND: u64 = 54454;
/// What begins a block for a reader that names a revision: it is no overflow row, and is in no bucket.
const BLOCK_INFO: [u8; 8] = [1, 0, 2, 0xFF, 0xFF, 0xFF, 0xFF, 0];

fn columns_of(batch: &RecordBatch) -> io::Result<Vec<Vec<Value<'_>>>> {
    batch.columns().iter().map(|column| Value::of_array(column).map_err(io::Error::other)).collect()
}

pub(crate) fn write_row_binary(
    out: &mut impl Write,
    header: Header,
    schema: &Schema,
    types: &[ColumnType],
    batches: &[RecordBatch],
) -> io::Result<()> {
    let mut bytes = Vec::new();
    if header != Header::None {
        push_length(types.len(), &mut bytes);
        for field in schema.fields() {
            push_string(field.name(), &mut bytes);
        }
    }
    if header == Header::NamesAndTypes {
        for column_type in types {
            push_string(&column_type.to_string(), &mut bytes);
        }
    }
    out.write_all(&bytes)?;
    for batch in batches {
        bytes.clear();
        let columns = columns_of(batch)?;
        for row in 0..batch.num_rows() {
            for (column_type, column) in types.iter().zip(&columns) {
                push_row_value(column_type, &column[row], &mut bytes);
            }
        }
        out.write_all(&bytes)?;
    }
    Ok(())
}

fn push_row_value(column_type: &ColumnType, value: &Value, out: &mut Vec<u8>) {
    if column_type.is_nullable {
        out.push(u8::from(*value == Value::Null));
        if *value == Value::Null {
            return;
        }
    }
    match &column_type.kind {
        Kind::Array(item_type) => {
            push_length(items_of(value).len(), out);
            for item in items_of(value) {
                push_row_value(item_type, item, out);
            }
        }
        Kind::Map(key_type, value_type) => {
            push_length(pairs_of(value).len(), out);
            for (key, value) in pairs_of(value) {
                push_row_value(key_type, key, out);
                push_row_value(value_type, value, out);
            }
        }
        Kind::Tuple(parts) => {
            for (at, part) in parts.iter().enumerate() {
                push_row_value(part, part_of(value, at), out);
            }
        }
        plain => push_plain(plain, value, out),
    }
}

/// One block for each batch. A result with no rows still has one, which names its columns.
pub(crate) fn write_native(
    out: &mut impl Write,
    revision: u64,
    schema: &Schema,
    types: &[ColumnType],
    batches: &[RecordBatch],
) -> io::Result<()> {
    let no_rows = [RecordBatch::new_empty(schema.clone().into())];
    for batch in if batches.is_empty() { &no_rows } else { batches } {
        let mut bytes = Vec::new();
        if revision > 0 {
            bytes.extend(BLOCK_INFO);
        }
        push_length(types.len(), &mut bytes);
        push_length(batch.num_rows(), &mut bytes);
        for ((field, column_type), values) in schema.fields().iter().zip(types).zip(columns_of(batch)?) {
            push_string(field.name(), &mut bytes);
            push_string(&column_type.to_string(), &mut bytes);
            if revision >= REVISION_WITH_SERIALIZATION_KIND {
                bytes.push(0);
            }
            push_column(column_type, values.iter().collect(), &mut bytes);
        }
        out.write_all(&bytes)?;
    }
    Ok(())
}

fn push_column(column_type: &ColumnType, values: Vec<&Value>, out: &mut Vec<u8>) {
    if column_type.is_nullable {
        out.extend(values.iter().map(|value| u8::from(**value == Value::Null)));
    }
    match &column_type.kind {
        Kind::Array(item_type) => {
            push_offsets(values.iter().map(|value| items_of(value).len()), out);
            push_column(item_type, values.into_iter().flat_map(items_of).collect(), out);
        }
        Kind::Map(key_type, value_type) => {
            push_offsets(values.iter().map(|value| pairs_of(value).len()), out);
            let (keys, values) = values.into_iter().flat_map(pairs_of).map(|(key, value)| (key, value)).unzip();
            push_column(key_type, keys, out);
            push_column(value_type, values, out);
        }
        // A tuple of nothing still takes a byte.
        Kind::Tuple(parts) if !parts.is_empty() => {
            for (at, part) in parts.iter().enumerate() {
                push_column(part, values.iter().map(|value| part_of(value, at)).collect(), out);
            }
        }
        plain => {
            for value in values {
                push_plain(plain, value, out);
            }
        }
    }
}

/// Where each row's items end.
fn push_offsets(lengths: impl Iterator<Item = usize>, out: &mut Vec<u8>) {
    let mut end = 0_u64;
    for length in lengths {
        end += length as u64;
        out.extend(end.to_le_bytes());
    }
}

fn items_of<'v, 'a>(value: &'v Value<'a>) -> &'v [Value<'a>] {
    if let Value::List(items) = value { items } else { &[] }
}

fn pairs_of<'v, 'a>(value: &'v Value<'a>) -> &'v [(Value<'a>, Value<'a>)] {
    if let Value::Map(pairs) = value { pairs } else { &[] }
}

fn part_of<'v, 'a>(value: &'v Value<'a>, at: usize) -> &'v Value<'a> {
    if let Value::Tuple(parts) = value { &parts[at] } else { &Value::Null }
}

/// A value that holds no others. NULL is written as the type's default, since Native keeps room for it.
fn push_plain(kind: &Kind, value: &Value, out: &mut Vec<u8>) {
    let mut push_integer = |number: i128, bytes: usize| out.extend(&number.to_le_bytes()[..bytes]);
    let integer = match value {
        Value::Bool(value) => i128::from(*value),
        Value::Int(value) => *value,
        Value::Date(day) => day.to_epoch_days().into(),
        _ => 0,
    };
    let ticks = |unit| i128::from(as_ticks(value, unit).unwrap_or(0));
    match kind {
        Kind::Bool => push_integer(integer, 1),
        Kind::Integer { bytes, .. } => push_integer(integer, *bytes),
        Kind::Date => push_integer(integer, 2),
        Kind::Date32 => push_integer(integer, 4),
        Kind::DateTime { .. } => push_integer(ticks(TimeUnit::Second), 4),
        Kind::DateTime64 { unit, .. } => push_integer(ticks(*unit), 8),
        Kind::Enum(pairs) => {
            let pair = pairs.iter().find(|(name, _)| *value == name.as_str().into()).or(pairs.first());
            push_integer(pair.map_or(0, |(_, number)| *number).into(), 1);
        }
        Kind::Float32 => out.extend((as_float(value).unwrap_or(0.0) as f32).to_le_bytes()),
        Kind::Float64 => out.extend(as_float(value).unwrap_or(0.0).to_le_bytes()),
        Kind::Decimal { precision, scale } => {
            out.extend(&unscaled(value, *scale).to_le_bytes()[..decimal_bytes(*precision)])
        }
        Kind::String => match value {
            Value::Null => push_string("", out),
            Value::Text(text) => push_string(text, out),
            other => push_string(&other.to_string(), out),
        },
        Kind::Nothing | Kind::Array(_) | Kind::Map(..) | Kind::Tuple(_) => out.push(b'0'),
    }
}

/// A decimal's digits as one integer.
fn unscaled(value: &Value, scale: u8) -> i256 {
    let Value::Decimal(digits) = value else { return i256::ZERO };
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    i256::from_string(&format!("{whole}{fraction:0<0$}", scale.into())).unwrap_or(i256::ZERO)
}

fn decimal_bytes(precision: u8) -> usize {
    match precision {
        ..=9 => 4,
        10..=18 => 8,
        19..=38 => 16,
        _ => 32,
    }
}

fn push_string(text: &str, out: &mut Vec<u8>) {
    push_length(text.len(), out);
    out.extend(text.as_bytes());
}

/// Seven bits to a byte, the lowest first.
fn push_length(mut length: usize, out: &mut Vec<u8>) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}
