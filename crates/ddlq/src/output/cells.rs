//! Values as the text of a format's cells.

use std::fmt::Write;
use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, UInt64Array};
use datafusion::arrow::compute::{partition, take};
use datafusion::arrow::error::ArrowError;
use ddlq_sql::Value;

use super::Format;
use super::text::{printable, printable_lines, push_csv, push_markdown, push_tab_separated};

/// One column. An entry's values repeat for each of its hosts, so a run of equal values is written only once.
pub(super) struct Cells {
    text: String,
    spans: Vec<Range<usize>>,
}

impl Cells {
    pub(super) fn new(column: &ArrayRef, format: Format) -> Result<Self, ArrowError> {
        let runs = match partition(std::slice::from_ref(column)) {
            Ok(runs) => runs.ranges(),
            // The type cannot be compared.
            Err(_) => (0..column.len()).map(|row| row..row + 1).collect(),
        };
        let firsts = match runs.len() == column.len() {
            true => ArrayRef::clone(column),
            false => take(column, &UInt64Array::from_iter_values(runs.iter().map(|run| run.start as u64)), None)?,
        };
        let (mut text, mut spans) = (String::new(), Vec::with_capacity(column.len()));
        for (run, value) in runs.iter().zip(Value::of_array(&firsts)?) {
            let start = text.len();
            push_cell(&value, format, &mut text);
            spans.resize(run.end, start..text.len());
        }
        Ok(Self { text, spans })
    }

    pub(super) fn get(&self, row: usize) -> &str {
        &self.text[self.spans[row].clone()]
    }
}

pub(super) fn cell(value: &Value, format: Format) -> String {
    let mut text = String::new();
    push_cell(value, format, &mut text);
    text
}

fn push_cell(value: &Value, format: Format, out: &mut String) {
    let push_text = match format {
        Format::Null => return,
        Format::Json | Format::JsonEachRow => return value.write_json(out),
        Format::Pretty | Format::PrettyOrVertical | Format::Vertical => {
            return match value {
                Value::Null => out.push_str("ᴺᵁᴸᴸ"),
                _ => out.push_str(&printable_lines(&value.to_string())),
            };
        }
        Format::TabSeparated { .. } => push_tab_separated,
        Format::Csv { .. } => push_csv,
        Format::Markdown => push_markdown,
    };
    let is_tabbed = matches!(format, Format::TabSeparated { .. });
    match value {
        Value::Null => out.push_str("\\N"),
        Value::Text(text) => push_text(text, out),
        // The strings inside are escaped already.
        Value::List(_) | Value::Map(_) | Value::Tuple(_) if is_tabbed => out.push_str(&printable(&value.to_string())),
        _ if is_tabbed || value.is_number() => drop(write!(out, "{value}")),
        _ => push_text(&value.to_string(), out),
    }
}
