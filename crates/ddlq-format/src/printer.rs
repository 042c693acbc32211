//! Writes rows in a format, as they arrive where the format allows it.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;

use crate::column_type::ColumnType;
use crate::format::{Format, Header, PrintOptions};
use crate::text::TextRows;
use crate::types::type_name;
use crate::value::Value;
use crate::{arrow_files, binary};

/// Writes one result. Nothing is written before its first rows or its end, so a query that fails at once leaves the
/// writer untouched.
///
/// A format that states ClickHouse's types, and any binary one, is written only at the end. Each type is as the schema
/// declares it, but made wide enough for its values: a column that holds a NULL is `Nullable`.
#[derive(Debug)]
pub struct Printer<W> {
    out: W,
    format: Format,
    schema: SchemaRef,
    options: PrintOptions,
    rows: Rows,
}

#[derive(Debug)]
enum Rows {
    Streamed(Box<TextRows>),
    Kept(Vec<RecordBatch>),
}

impl<W: Write> Printer<W> {
    /// A printer for rows that have these columns.
    pub fn new(out: W, format: Format, schema: SchemaRef, options: PrintOptions) -> Self {
        let states_types = match format {
            Format::Json => options.has_full_json_types,
            Format::JsonCompact => true,
            _ => format.header() == Header::NamesAndTypes,
        };
        let rows = if states_types || format.is_binary() {
            Rows::Kept(Vec::new())
        } else {
            let type_names: Vec<_> = schema.fields().iter().map(|field| type_name(field.data_type())).collect();
            Rows::Streamed(Box::new(TextRows::new(format, Arc::clone(&schema), &type_names, options)))
        };
        Self { out, format, schema, options, rows }
    }

    /// Adds the rows of `batch`, and [flushes](Self::flush).
    pub fn batch(&mut self, batch: &RecordBatch) -> io::Result<()> {
        self.check_column_count(batch.num_columns())?;
        match &mut self.rows {
            Rows::Streamed(text) => text.batch(batch, &mut self.out)?,
            Rows::Kept(_) if batch.num_rows() == 0 => {}
            Rows::Kept(batches) => batches.push(batch.clone()),
        }
        self.flush()
    }

    /// Adds one row.
    pub fn row(&mut self, values: &[Value]) -> io::Result<()> {
        self.check_column_count(values.len())?;
        match &mut self.rows {
            Rows::Streamed(text) => text.row(values, &mut self.out),
            Rows::Kept(batches) => {
                batches.push(one_row(&self.schema, values).map_err(io::Error::other)?);
                Ok(())
            }
        }
    }

    /// Writes out the rows so far, where the format allows it.
    pub fn flush(&mut self) -> io::Result<()> {
        match &mut self.rows {
            Rows::Streamed(text) => text.flush(&mut self.out),
            Rows::Kept(_) => Ok(()),
        }
    }

    /// Writes the rest, and returns the number of rows.
    pub fn finish(self) -> io::Result<usize> {
        let Self { mut out, format, schema, options, rows } = self;
        let batches = match rows {
            Rows::Streamed(text) => return text.finish(&mut out),
            Rows::Kept(batches) => batches,
        };
        let types = || ColumnType::fitting(&schema, &batches, options.timezone).map_err(io::Error::other);
        match format {
            Format::Arrow | Format::ArrowStream | Format::Parquet => {
                arrow_files::write(&mut out, format, &schema, &batches).map_err(into_io_error)?;
            }
            Format::Native => binary::write_native(&mut out, options.protocol_revision, &schema, &types()?, &batches)?,
            Format::RowBinary(header) => {
                let types = types()?;
                if header != Header::NamesAndTypes {
                    check_types_are_as_declared(&schema, &types, options)?;
                }
                binary::write_row_binary(&mut out, header, &schema, &types, &batches)?;
            }
            _ => {
                let type_names: Vec<_> = types()?.iter().map(ColumnType::to_string).collect();
                let mut text = TextRows::new(format, Arc::clone(&schema), &type_names, options);
                for batch in &batches {
                    text.batch(batch, &mut out)?;
                }
                text.finish(&mut out)?;
            }
        }
        out.flush()?;
        Ok(batches.iter().map(RecordBatch::num_rows).sum())
    }

    fn check_column_count(&self, count: usize) -> io::Result<()> {
        let columns = self.schema.fields().len();
        if count != columns {
            let message = format!("a row has {count} values, and the printer's schema has {columns} columns");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(())
    }
}

fn one_row(schema: &SchemaRef, values: &[Value]) -> Result<RecordBatch, ArrowError> {
    let mut columns = Vec::<(&str, ArrayRef)>::new();
    for (field, value) in schema.fields().iter().zip(values) {
        columns.push((field.name(), Value::to_array(vec![value.clone()], field.data_type())?));
    }
    RecordBatch::try_from_iter(columns)
}

/// A reader that is not told the types goes by the declared ones, and would misread every byte after a wider value.
fn check_types_are_as_declared(schema: &SchemaRef, types: &[ColumnType], options: PrintOptions) -> io::Result<()> {
    for (field, needed) in schema.fields().iter().zip(types) {
        let declared = ColumnType::declared(field, options.timezone);
        if *needed != declared {
            let name = field.name();
            let message = format!(
                "column {name} is declared {declared}, but its values need {needed}; use RowBinaryWithNamesAndTypes"
            );
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
    }
    Ok(())
}

/// The writer's own error comes out as it was, so that a closed pipe is still known for one.
fn into_io_error(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, error) => error,
        other => io::Error::other(other),
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{DataType, Field, Schema};

    use super::*;

    fn schema() -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("text", DataType::Utf8, true), Field::new("n", DataType::Int64, true)]))
    }

    fn printed(format: Format, options: PrintOptions, text: &str) -> String {
        let mut out = Vec::new();
        let mut printer = Printer::new(&mut out, format, schema(), options);
        printer.row(&[text.into(), Value::Int(-1)]).unwrap();
        assert_eq!(printer.finish().unwrap(), 1);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_stays_text_in_every_format() {
        let hostile = |name: &str| printed(name.parse().unwrap(), PrintOptions::default(), "=\x1B|\t\"");
        assert_eq!(hostile("TSV"), "=\\x1B|\\t\"\t-1\n");
        assert_eq!(hostile("CSV"), "\"'=\\x1B|\t\"\"\",-1\n");
        assert_eq!(hostile("JSONEachRow"), "{\"text\":\"=\\u001b|\\t\\\"\",\"n\":-1}\n");
        assert_eq!(hostile("Markdown"), "| text | n |\n|:-|-:|\n| =\\\\x1B\\|\\\\t\" | -1 |\n");
        assert_eq!(hostile("Vertical"), "Row 1:\n──────\ntext: =\\x1B|\\t\"\nn:    -1\n");
    }

    #[test]
    fn a_program_can_have_csv_exactly() {
        let exact = PrintOptions { guards_csv: false, ..PrintOptions::default() };
        assert_eq!(printed(Format::Csv { with_names: false }, exact, "=1\r"), "\"=1\r\",-1\n");
    }

    #[test]
    fn a_table_that_cannot_fit_turns_vertical() {
        let at_width = |width| {
            printed(Format::PrettyOrVertical, PrintOptions { width: Some(width), ..PrintOptions::default() }, "a")
        };
        assert!(at_width(13).starts_with("┌──────┬────┐") && at_width(12).starts_with("Row 1:"));
    }

    #[test]
    fn nothing_is_written_before_the_first_row_and_a_short_row_is_refused() {
        let mut out = Vec::new();
        let mut printer = Printer::new(&mut out, Format::Json, schema(), PrintOptions::default());
        assert_eq!(printer.row(&[Value::Null]).unwrap_err().kind(), io::ErrorKind::InvalidInput);
        printer.flush().unwrap();
        assert_eq!(out, b"");
    }

    #[test]
    fn rows_that_are_added_one_by_one_come_out_in_a_binary_format_too() {
        let mut out = Vec::new();
        let mut printer =
            Printer::new(&mut out, "RowBinaryWithNames".parse().unwrap(), schema(), PrintOptions::default());
        printer.row(&["a".into(), Value::Null]).unwrap();
        assert_eq!(printer.finish().unwrap(), 1);
        assert_eq!(out, b"\x02\x04text\x01n\x00\x01a\x01");
    }

    #[test]
    fn a_null_that_the_reader_cannot_expect_is_refused_or_announced() {
        let never_null = Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, false)]));
        let print = |name: &str| {
            let mut out = Vec::new();
            let mut printer =
                Printer::new(&mut out, name.parse().unwrap(), Arc::clone(&never_null), PrintOptions::default());
            printer.row(&[Value::Null]).unwrap();
            printer.finish().map(|_| String::from_utf8(out).unwrap())
        };
        assert_eq!(print("TSVWithNamesAndTypes").unwrap(), "n\nNullable(Int64)\n\\N\n");
        assert!(print("RowBinary").unwrap_err().to_string().contains("use RowBinaryWithNamesAndTypes"));
    }

    #[test]
    fn one_huge_value_does_not_widen_a_thousand_rows() {
        let mut out = Vec::new();
        let mut printer = Printer::new(&mut out, Format::Pretty, schema(), PrintOptions::default());
        printer.row(&["x".repeat(60_000).into(), Value::Null]).unwrap();
        printer.row(&[("\n".repeat(20_000) + &"y".repeat(20_000)).into(), Value::Null]).unwrap();
        for _ in 0..998 {
            printer.row(&["z".into(), Value::Null]).unwrap();
        }
        printer.finish().unwrap();
        assert_eq!(out.iter().filter(|&&byte| byte == b'z').count(), 998);
        assert!(out.len() < 2 << 20, "{}", out.len());
    }
}
