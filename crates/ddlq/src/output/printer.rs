//! Prints rows in a format as they arrive.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use ddlq_sql::Value;
use unicode_width::UnicodeWidthStr;

use super::cells::{Cells, cell};
use super::text::printable;
use super::{Format, terminal_width};

/// Pretty needs all its rows to size its columns, so a long result is a series of tables.
const ROWS_PER_TABLE: usize = 1000;
/// Columns up to this wide are never wrapped, and wider ones are not squeezed below it.
const NARROW_COLUMN: usize = 24;

pub struct Printer {
    format: Format,
    schema: SchemaRef,
    /// Each column's name as a JSON key.
    keys: Vec<String>,
    rows: usize,
    /// Nothing is written before the first rows or the end, so a query that fails at once prints nothing.
    pending: String,
    table: Vec<Vec<String>>,
    rows_shown: usize,
}

impl Printer {
    pub fn new(format: Format, schema: SchemaRef) -> Self {
        let keys = schema.fields().iter().map(|field| cell(&field.name().as_str().into(), Format::Json)).collect();
        let mut printer =
            Self { format, schema, keys, rows: 0, pending: String::new(), table: Vec::new(), rows_shown: 0 };
        printer.header();
        printer
    }

    fn header(&mut self) {
        let schema = SchemaRef::clone(&self.schema);
        let names: Vec<_> =
            schema.fields().iter().map(|field| cell(&field.name().as_str().into(), self.format)).collect();
        match self.format {
            Format::TabSeparated { with_names: true } | Format::Csv { with_names: true } => {
                self.delimited(names.iter().map(String::as_str))
            }
            Format::Markdown => {
                self.delimited(names.iter().map(String::as_str));
                let rule: String = schema
                    .fields()
                    .iter()
                    .map(|field| if field.data_type().is_numeric() { "|-:" } else { "|:-" })
                    .collect();
                let _ = writeln!(self.pending, "{rule}|");
            }
            Format::Json => {
                let describe = |(key, field): (_, &datafusion::arrow::datatypes::FieldRef)| {
                    format!("\n\t\t{{\"name\":{key},\"type\":\"{}\"}}", ddlq_sql::type_name(field.data_type()))
                };
                let columns: Vec<_> = self.keys.iter().zip(schema.fields()).map(describe).collect();
                let _ = write!(self.pending, "{{\n\t\"meta\": [{}\n\t],\n\t\"data\": [", columns.join(","));
            }
            _ => {}
        }
    }

    pub fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns: Vec<_> =
            batch.columns().iter().map(|column| Cells::new(column, self.format)).collect::<Result<_, _>>()?;
        for row in 0..batch.num_rows() {
            self.cells(columns.iter().map(|column| column.get(row)));
        }
        Ok(self.flush()?)
    }

    pub fn row(&mut self, values: &[Value]) {
        let cells: Vec<_> = values.iter().map(|value| cell(value, self.format)).collect();
        self.cells(cells.iter().map(String::as_str));
    }

    fn cells<'c>(&mut self, cells: impl Iterator<Item = &'c str>) {
        self.rows += 1;
        match self.format {
            Format::Pretty | Format::PrettyOrVertical | Format::Vertical => {
                self.table.push(cells.map(String::from).collect());
                if self.table.len() == ROWS_PER_TABLE || self.format == Format::Vertical {
                    self.draw();
                }
            }
            Format::Json | Format::JsonEachRow => {
                let is_document = self.format == Format::Json;
                self.pending.push_str(if !is_document {
                    "{"
                } else if self.rows == 1 {
                    "\n\t\t{"
                } else {
                    ",\n\t\t{"
                });
                for (at, (key, cell)) in self.keys.iter().zip(cells).enumerate() {
                    self.pending.extend([if at == 0 { "" } else { "," }, key, ":", cell]);
                }
                self.pending.push_str(if is_document { "}" } else { "}\n" });
            }
            Format::Null => {}
            _ => self.delimited(cells),
        }
    }

    /// Writes out the rows so far, where the format allows it.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.rows > 0 { self.write() } else { Ok(()) }
    }

    /// Returns the number of rows.
    pub fn finish(mut self) -> io::Result<usize> {
        self.draw();
        if self.format == Format::Json {
            let _ = write!(self.pending, "\n\t],\n\t\"rows\": {}\n}}\n", self.rows);
        }
        self.write().map(|()| self.rows)
    }

    fn write(&mut self) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(self.pending.as_bytes())?;
        self.pending.clear();
        stdout.flush()
    }

    fn delimited<'c>(&mut self, cells: impl Iterator<Item = &'c str>) {
        let out = &mut self.pending;
        let separator = match self.format {
            Format::Markdown => {
                cells.for_each(|cell| out.extend(["| ", cell, " "]));
                return out.push_str("|\n");
            }
            Format::Csv { .. } => ',',
            _ => '\t',
        };
        for (at, cell) in cells.enumerate() {
            if at > 0 {
                out.push(separator);
            }
            out.push_str(cell);
        }
        out.push('\n');
    }

    fn draw(&mut self) {
        let rows = std::mem::take(&mut self.table);
        if rows.is_empty() {
            return;
        }
        let names: Vec<_> = self.schema.fields().iter().map(|field| printable(field.name()).into_owned()).collect();
        let widest = |at: usize| {
            rows.iter().flat_map(|row| row[at].lines()).chain([&*names[at]]).map(UnicodeWidthStr::width).max()
        };
        let least_widths: Vec<_> = (0..names.len()).map(|at| widest(at).unwrap_or(0).clamp(1, NARROW_COLUMN)).collect();
        let least_width = least_widths.iter().map(|width| width + 3).sum::<usize>() + 1;
        if self.format == Format::PrettyOrVertical {
            self.format = if terminal_width().is_some_and(|width| width < least_width) {
                Format::Vertical
            } else {
                Format::Pretty
            };
        }
        if self.format == Format::Vertical {
            return rows.iter().for_each(|row| self.draw_vertical(&names, row));
        }
        let mut table = Table::new();
        table.load_preset("││──├─┼┤│    ┬┴┌┐└┘").set_header(names).add_rows(rows);
        if let Some(width) = terminal_width() {
            table
                .set_content_arrangement(ContentArrangement::Dynamic)
                .set_width(width.max(least_width).try_into().unwrap_or(u16::MAX));
        }
        for ((column, field), width) in table.column_iter_mut().zip(self.schema.fields()).zip(least_widths) {
            column.set_cell_alignment(if field.data_type().is_numeric() {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
            column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(width as u16 + 2)));
        }
        let _ = writeln!(self.pending, "{table}");
    }

    fn draw_vertical(&mut self, names: &[String], row: &[String]) {
        self.rows_shown += 1;
        let title = format!("Row {}:", self.rows_shown);
        let _ = writeln!(
            self.pending,
            "{}{title}\n{}",
            if self.rows_shown == 1 { "" } else { "\n" },
            "─".repeat(title.len())
        );
        let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
        for (name, value) in names.iter().zip(row) {
            let indented = value.replace('\n', &format!("\n{}", " ".repeat(width + 2)));
            let _ = writeln!(self.pending, "{name}: {}{indented}", " ".repeat(width - name.width()));
        }
    }
}
