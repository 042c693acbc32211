//! The layouts for people: a table with borders, and one line for each value.

use arrow::datatypes::Schema;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width};
use unicode_width::UnicodeWidthStr;

use crate::escape::printable;

/// Columns up to this wide are never wrapped, and wider ones are not squeezed below it.
const NARROW_COLUMN: usize = 24;
/// A space on each side of a cell.
const PADDING: usize = 2;
/// The characters of the borders, in comfy-table's order.
const BORDERS: &str = "││──├─┼┤│    ┬┴┌┐└┘";
/// Lines times their width.
const MAX_TABLE_CHARACTERS: usize = 4 << 20;
/// comfy-table counts a column's width in 16 bits.
const MAX_COLUMN_WIDTH: usize = 60_000;
/// Vertical lines up its values, but not behind a name that is longer than this.
const MAX_NAME_WIDTH: usize = 100;
/// Nor does it indent the lines of a row that has more than these, which could make it a hundred times larger.
const MAX_INDENTED_LINES: usize = 10_000;

fn column_names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| printable(field.name()).into_owned()).collect()
}

fn least_column_widths(schema: &Schema, rows: &[Vec<String>]) -> Vec<usize> {
    let mut widths = Vec::new();
    for (column, name) in column_names(schema).iter().enumerate() {
        let lines = rows.iter().flat_map(|row| row[column].lines());
        let widest = lines.map(UnicodeWidthStr::width).fold(name.width(), usize::max);
        widths.push(widest.clamp(1, NARROW_COLUMN) + PADDING);
    }
    widths
}

/// The width that a table of these rows needs, with its long values wrapped.
pub(crate) fn least_table_width(schema: &Schema, rows: &[Vec<String>]) -> usize {
    width_with_borders(&least_column_widths(schema, rows))
}

fn width_with_borders(column_widths: &[usize]) -> usize {
    let borders = column_widths.len() + 1;
    column_widths.iter().sum::<usize>() + borders
}

/// Whether [`table`] may be asked to draw these rows.
pub(crate) fn is_small_table(schema: &Schema, rows: &[Vec<String>], width: Option<usize>) -> bool {
    let mut widths: Vec<_> = schema.fields().iter().map(|field| field.name().len() + PADDING).collect();
    let mut lines = 4;
    for row in rows {
        lines += row.iter().map(|cell| cell.lines().count()).max().unwrap_or(0).max(1);
        for (widest, cell) in widths.iter_mut().zip(row) {
            *widest = cell.lines().map(|line| line.len() + PADDING).fold(*widest, usize::max);
        }
    }
    widths.iter().all(|width| *width <= MAX_COLUMN_WIDTH)
        && lines * width_with_borders(&widths).min(width.unwrap_or(usize::MAX)) <= MAX_TABLE_CHARACTERS
}

pub(crate) fn table(schema: &Schema, rows: &[Vec<String>], width: Option<usize>) -> String {
    let mut table = Table::new();
    table.load_preset(BORDERS).set_header(column_names(schema)).add_rows(rows);
    let least_widths = least_column_widths(schema, rows);
    if let Some(width) = width {
        let width = width.max(width_with_borders(&least_widths));
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width.try_into().unwrap_or(u16::MAX));
    }
    for ((column, field), least_width) in table.column_iter_mut().zip(schema.fields()).zip(least_widths) {
        let is_number = field.data_type().is_numeric();
        column.set_cell_alignment(if is_number { CellAlignment::Right } else { CellAlignment::Left });
        column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(least_width as u16)));
    }
    format!("{table}\n")
}

/// `number` counts from 1.
pub(crate) fn vertical_row(schema: &Schema, row: &[String], number: usize) -> String {
    let title = format!("Row {number}:");
    let gap = if number == 1 { "" } else { "\n" };
    let mut text = format!("{gap}{title}\n{}\n", "─".repeat(title.len()));
    let names = column_names(schema);
    let name_width = names.iter().map(|name| name.width()).max().unwrap_or(0).min(MAX_NAME_WIDTH);
    let lines: usize = row.iter().map(|value| value.matches('\n').count()).sum();
    let indent = if lines > MAX_INDENTED_LINES { 0 } else { name_width + ": ".len() };
    for (name, value) in names.iter().zip(row) {
        let value = value.replace('\n', &format!("\n{}", " ".repeat(indent)));
        text += &format!("{name}: {}{value}\n", " ".repeat(name_width.saturating_sub(name.width())));
    }
    text
}
