//! Arrow and Parquet, in the types that ClickHouse reads.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchWriter};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use arrow::error::ArrowError;
use arrow::ipc::writer::{FileWriter, StreamWriter};

use crate::format::Format;

type Result<T> = std::result::Result<T, ArrowError>;

pub(crate) fn write(out: &mut impl Write, format: Format, schema: &Schema, batches: &[RecordBatch]) -> Result<()> {
    let mut fields = Vec::new();
    for (at, field) in schema.fields().iter().enumerate() {
        let has_nulls = batches.iter().any(|batch| batch.column(at).logical_null_count() > 0);
        fields.push(Field::new(field.name(), plain_type(field.data_type(), format), field.is_nullable() || has_nulls));
    }
    let schema = Arc::new(Schema::new(fields));
    match format {
        Format::Arrow => write_with(FileWriter::try_new(out, &schema)?, &schema, batches),
        Format::Parquet => write_parquet(out, &schema, batches),
        _ => write_with(StreamWriter::try_new(out, &schema)?, &schema, batches),
    }
}

fn write_with(mut writer: impl RecordBatchWriter, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<()> {
    for batch in batches {
        writer.write(&converted(batch, schema)?)?;
    }
    writer.close()
}

#[cfg(feature = "parquet")]
fn write_parquet(out: &mut impl Write, schema: &SchemaRef, batches: &[RecordBatch]) -> Result<()> {
    use parquet::arrow::ArrowWriter;
    use parquet::basic::Compression;
    use parquet::file::properties::WriterProperties;

    /// A group of rows stays in memory until it is complete.
    const ROW_GROUP_BYTES: usize = 16 << 20;

    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(Default::default())).build();
    // It wants a writer that can move between threads, which `out` need not be.
    let mut writer = ArrowWriter::try_new(Vec::new(), Arc::clone(schema), Some(properties))?;
    for batch in batches {
        writer.write(&converted(batch, schema)?)?;
        if writer.memory_size() > ROW_GROUP_BYTES {
            writer.flush()?;
            out.write_all(&std::mem::take(writer.inner_mut()))?;
        }
    }
    Ok(out.write_all(&writer.into_inner()?)?)
}

#[cfg(not(feature = "parquet"))]
fn write_parquet(_: &mut impl Write, _: &SchemaRef, _: &[RecordBatch]) -> Result<()> {
    Err(ArrowError::NotYetImplemented("Parquet needs the parquet feature of ddlq-format".into()))
}

fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    RecordBatch::try_new(Arc::clone(schema), columns.collect::<Result<_>>()?)
}

fn plain_type(data_type: &DataType, format: Format) -> DataType {
    let plain_field =
        |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(plain_type(field.data_type(), format)));
    match data_type {
        DataType::Dictionary(_, values) => plain_type(values, format),
        DataType::Float16 => DataType::Float32,
        DataType::Decimal32(precision, scale) | DataType::Decimal64(precision, scale) => {
            DataType::Decimal128(*precision, *scale)
        }
        DataType::BinaryView => DataType::Binary,
        // Parquet has no times in seconds.
        DataType::Timestamp(TimeUnit::Second, zone) if format == Format::Parquet => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::ListView(item) => DataType::List(plain_field(item)),
        DataType::Map(entries, is_sorted) => DataType::Map(plain_field(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(plain_field).collect()),
        DataType::Utf8View
        | DataType::Date64
        | DataType::Time32(_)
        | DataType::Time64(_)
        | DataType::Duration(_)
        | DataType::Interval(_) => DataType::Utf8,
        other => other.clone(),
    }
}
