//! Prints rows in a format as they arrive.

use std::fmt::Write as _;
use std::io::{self, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use ddlq_sql::Value;
use unicode_width::UnicodeWidthStr;

use super::text::{printable, printable_lines, push_csv, push_markdown, push_tab_separated};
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
        let keys = schema.fields().iter().map(|field| json(&field.name().as_str().into())).collect();
        let mut printer =
            Self { format, schema, keys, rows: 0, pending: String::new(), table: Vec::new(), rows_shown: 0 };
        printer.header();
        printer
    }

    fn header(&mut self) {
        let schema = SchemaRef::clone(&self.schema);
        let names: Vec<Value> = schema.fields().iter().map(|field| field.name().as_str().into()).collect();
        match self.format {
            Format::TabSeparated { with_names: true } | Format::Csv { with_names: true } => {
                self.delimited(names.iter())
            }
            Format::Markdown => {
                self.delimited(names.iter());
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
        let columns = batch.columns().iter().map(|column| Value::of_array(column)).collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            self.row(columns.iter().map(|column| &column[row]));
        }
        Ok(self.flush()?)
    }

    pub fn row<'v>(&mut self, values: impl Iterator<Item = &'v Value<'v>>) {
        self.rows += 1;
        match self.format {
            Format::Pretty | Format::PrettyOrVertical | Format::Vertical => {
                let shown = |value: &Value| {
                    if *value == Value::Null {
                        "ᴺᵁᴸᴸ".into()
                    } else {
                        printable_lines(&value.to_string()).into()
                    }
                };
                self.table.push(values.map(shown).collect());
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
                for (at, (key, value)) in self.keys.iter().zip(values).enumerate() {
                    self.pending.extend([if at == 0 { "" } else { "," }, key, ":"]);
                    value.write_json(&mut self.pending);
                }
                self.pending.push_str(if is_document { "}" } else { "}\n" });
            }
            Format::Null => {}
            _ => self.delimited(values),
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

    fn delimited<'v>(&mut self, values: impl Iterator<Item = &'v Value<'v>>) {
        let (start, separator, end, push_text): (_, _, _, fn(&str, &mut String)) = match self.format {
            Format::Csv { .. } => ("", ",", "\n", push_csv),
            Format::Markdown => ("| ", " | ", " |\n", push_markdown),
            _ => ("", "\t", "\n", push_tab_separated),
        };
        let (out, is_tabbed) = (&mut self.pending, separator == "\t");
        for (at, value) in values.enumerate() {
            out.push_str(if at == 0 { start } else { separator });
            match value {
                Value::Null => out.push_str("\\N"),
                Value::Text(text) => push_text(text, out),
                // The strings inside are escaped already.
                Value::List(_) | Value::Map(_) | Value::Tuple(_) if is_tabbed => {
                    out.push_str(&printable(&value.to_string()))
                }
                _ if is_tabbed || value.is_number() => drop(write!(out, "{value}")),
                _ => push_text(&value.to_string(), out),
            }
        }
        out.push_str(end);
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

fn json(value: &Value) -> String {
    let mut text = String::new();
    value.write_json(&mut text);
    text
}
