//! The formats that are text.

use std::io::{self, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::cells::{CellStyle, Cells};
use crate::format::{Format, Header, PrintOptions};
use crate::pretty;
use crate::value::Value;

/// Pretty needs all its rows to size its columns, so a long result is a series of tables.
const ROWS_PER_TABLE: usize = 1000;
/// Text is written out, and a table is drawn, once this much waits.
const MAX_WAITING_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct TextRows {
    format: Format,
    schema: SchemaRef,
    options: PrintOptions,
    /// The columns' names as cells.
    names: Vec<String>,
    row_count: usize,
    /// Text that has yet to be written.
    pending: String,
    /// Rows that wait to be drawn as a table.
    undrawn: Vec<Vec<String>>,
    undrawn_bytes: usize,
}

impl TextRows {
    pub(crate) fn new(format: Format, schema: SchemaRef, type_names: &[String], options: PrintOptions) -> Self {
        let cell = |text: &String| CellStyle::of(format, options).cell(&text.as_str().into());
        let names = schema.fields().iter().map(|field| cell(field.name())).collect();
        let pending = String::new();
        let mut rows =
            Self { format, schema, options, names, row_count: 0, pending, undrawn: Vec::new(), undrawn_bytes: 0 };
        rows.push_header(&type_names.iter().map(cell).collect::<Vec<_>>());
        rows
    }

    pub(crate) fn batch(&mut self, batch: &RecordBatch, out: &mut impl Write) -> io::Result<()> {
        let style = CellStyle::of(self.format, self.options);
        let columns = batch.columns().iter().map(|column| Cells::new(column, style));
        let columns: Vec<_> = columns.collect::<Result<_, _>>().map_err(io::Error::other)?;
        for row in 0..batch.num_rows() {
            self.push_row(columns.iter().map(|column| column.get(row)), out)?;
        }
        Ok(())
    }

    pub(crate) fn row(&mut self, values: &[Value], out: &mut impl Write) -> io::Result<()> {
        let style = CellStyle::of(self.format, self.options);
        let cells: Vec<_> = values.iter().map(|value| style.cell(value)).collect();
        self.push_row(cells.iter().map(String::as_str), out)
    }

    pub(crate) fn flush(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.row_count > 0 { self.write_pending(out) } else { Ok(()) }
    }

    pub(crate) fn finish(mut self, out: &mut impl Write) -> io::Result<usize> {
        self.draw(out)?;
        if matches!(self.format, Format::Json | Format::JsonCompact) {
            self.pending += &format!("\n\t],\n\t\"rows\": {}\n}}\n", self.row_count);
        }
        self.write_pending(out)?;
        Ok(self.row_count)
    }

    fn write_pending(&mut self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(self.pending.as_bytes())?;
        self.pending.clear();
        out.flush()
    }

    fn write_if_much_is_pending(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.pending.len() > MAX_WAITING_BYTES { self.write_pending(out) } else { Ok(()) }
    }

    fn push_header(&mut self, types: &[String]) {
        let names = self.names.iter().map(String::as_str);
        match self.format {
            Format::Markdown => {
                push_markdown_row(names, &mut self.pending);
                for field in self.schema.fields() {
                    self.pending += if field.data_type().is_numeric() { "|-:" } else { "|:-" };
                }
                self.pending += "|\n";
            }
            Format::Json | Format::JsonCompact => {
                let mut columns = Vec::new();
                for (name, type_name) in names.zip(types) {
                    columns.push(format!("\n\t\t{{\"name\":{name},\"type\":{type_name}}}"));
                }
                self.pending += &format!("{{\n\t\"meta\": [{}\n\t],\n\t\"data\": [", columns.join(","));
            }
            format if format.header() != Header::None => {
                push_line(format, names, &mut self.pending);
                if format.header() == Header::NamesAndTypes {
                    push_line(format, types.iter().map(String::as_str), &mut self.pending);
                }
            }
            _ => {}
        }
    }

    fn push_row<'c>(&mut self, cells: impl Iterator<Item = &'c str>, out: &mut impl Write) -> io::Result<()> {
        self.row_count += 1;
        let before_json_row = if self.row_count == 1 { "\n\t\t" } else { ",\n\t\t" };
        match self.format {
            Format::Pretty | Format::PrettyOrVertical | Format::Vertical => {
                let row: Vec<_> = cells.map(String::from).collect();
                self.undrawn_bytes += row.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
                self.undrawn.push(row);
                let is_full = self.undrawn.len() == ROWS_PER_TABLE || self.undrawn_bytes > MAX_WAITING_BYTES;
                if is_full || self.format == Format::Vertical {
                    self.draw(out)?;
                }
            }
            Format::Json => {
                self.pending += before_json_row;
                push_json_object(&self.names, cells, &mut self.pending);
            }
            Format::JsonCompact => {
                self.pending += before_json_row;
                push_json_array(cells, &mut self.pending);
            }
            Format::JsonEachRow => {
                push_json_object(&self.names, cells, &mut self.pending);
                self.pending.push('\n');
            }
            Format::Markdown => push_markdown_row(cells, &mut self.pending),
            Format::Null => {}
            format => push_line(format, cells, &mut self.pending),
        }
        self.write_if_much_is_pending(out)
    }

    fn draw(&mut self, out: &mut impl Write) -> io::Result<()> {
        let rows = std::mem::take(&mut self.undrawn);
        self.undrawn_bytes = 0;
        if rows.is_empty() {
            return Ok(());
        }
        // The first rows decide for all.
        if self.format == Format::PrettyOrVertical {
            let is_too_wide =
                self.options.width.is_some_and(|width| width < pretty::least_table_width(&self.schema, &rows));
            self.format = if is_too_wide { Format::Vertical } else { Format::Pretty };
        }
        self.draw_rows(&rows, self.row_count - rows.len() + 1, out)
    }

    /// Every line of a table is as wide as its widest, so a table that would be huge is drawn in halves.
    fn draw_rows(&mut self, rows: &[Vec<String>], first_number: usize, out: &mut impl Write) -> io::Result<()> {
        if self.format == Format::Pretty && pretty::is_small_table(&self.schema, rows, self.options.width) {
            self.pending += &pretty::table(&self.schema, rows, self.options.width);
        } else if let [row] = rows {
            self.pending += &pretty::vertical_row(&self.schema, row, first_number);
        } else {
            let (first, second) = rows.split_at(rows.len() / 2);
            self.draw_rows(first, first_number, out)?;
            self.draw_rows(second, first_number + first.len(), out)?;
        }
        self.write_if_much_is_pending(out)
    }
}

/// For a format whose names and types look like its rows.
fn push_line<'c>(format: Format, cells: impl Iterator<Item = &'c str>, out: &mut String) {
    match format {
        Format::JsonCompactEachRow(_) => push_json_array(cells, out),
        Format::Csv { .. } | Format::CsvWithNamesAndTypes => push_separated(cells, ",", out),
        _ => push_separated(cells, "\t", out),
    }
    out.push('\n');
}

fn push_separated<'c>(cells: impl Iterator<Item = &'c str>, separator: &str, out: &mut String) {
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            out.push_str(separator);
        }
        out.push_str(cell);
    }
}

fn push_json_array<'c>(cells: impl Iterator<Item = &'c str>, out: &mut String) {
    out.push('[');
    push_separated(cells, ", ", out);
    out.push(']');
}

fn push_markdown_row<'c>(cells: impl Iterator<Item = &'c str>, out: &mut String) {
    for cell in cells {
        out.extend(["| ", cell, " "]);
    }
    out.push_str("|\n");
}

fn push_json_object<'c>(keys: &[String], cells: impl Iterator<Item = &'c str>, out: &mut String) {
    out.push('{');
    for (index, (key, cell)) in keys.iter().zip(cells).enumerate() {
        if index > 0 {
            out.push(',');
        }
        out.extend([key, ":", cell]);
    }
    out.push('}');
}
