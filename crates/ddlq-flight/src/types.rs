//! Results in the few types that Grafana reads. It shows any other as no data, and any time as nanoseconds.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef, TimeUnit};
use datafusion::arrow::error::ArrowError;
use ddlq_serve::ResultShape;
use ddlq_sql::Value;

pub(crate) struct Portable;

impl ResultShape for Portable {
    fn schema(&self, schema: &SchemaRef) -> SchemaRef {
        portable_schema(schema)
    }

    fn batch(&self, batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
        let columns =
            batch.columns().iter().zip(schema.fields()).map(|(column, field)| convert(column, field.data_type()));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(Arc::clone(schema), columns.collect::<Result<_, _>>()?, &options)
    }
}

fn portable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => portable(values),
        DataType::Boolean | DataType::Float32 => data_type.clone(),
        DataType::Timestamp(..) | DataType::Date32 | DataType::Date64 => {
            DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into()))
        }
        DataType::Decimal32(_, 0) | DataType::Decimal64(_, 0) | DataType::Decimal128(..=18, 0) => DataType::Int64,
        DataType::Duration(_) => DataType::Float64,
        _ if data_type.is_integer() => data_type.clone(),
        _ if data_type.is_numeric() => DataType::Float64,
        _ => DataType::Utf8,
    }
}

pub(crate) fn portable_schema(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(
        schema
            .fields()
            .iter()
            .map(|field| Field::new(field.name(), portable(field.data_type()), true))
            .collect::<Vec<_>>(),
    ))
}

fn convert(column: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    match column.data_type() {
        DataType::Dictionary(_, values) => convert(&cast(column, values)?, to),
        DataType::Date32 | DataType::Date64 => {
            cast(&cast(column, &DataType::Timestamp(TimeUnit::Nanosecond, None))?, to)
        }
        DataType::Duration(_) => {
            let microseconds = cast(&cast(column, &DataType::Duration(TimeUnit::Microsecond))?, &DataType::Int64)?;
            Ok(Arc::new(
                cast(&microseconds, to)?.as_primitive::<Float64Type>().unary::<_, Float64Type>(|time| time / 1e6),
            ))
        }
        from if *to == DataType::Utf8 && !from.is_string() => {
            let text = |value: &Value| match value {
                Value::Null => None,
                _ if from.is_nested() => {
                    let mut json = String::new();
                    value.write_json(&mut json);
                    Some(json)
                }
                _ => Some(value.to_string()),
            };
            Ok(Arc::new(Value::of_array(column)?.iter().map(text).collect::<StringArray>()))
        }
        _ => cast(column, to),
    }
}
