//! Values as the text of a format's cells.

use std::fmt::Write;
use std::ops::Range;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::compute::{partition, take};
use arrow::error::ArrowError;

use crate::escape::{printable, printable_lines, push_csv, push_guarded_csv, push_markdown, push_tab_separated};
use crate::format::{Format, PrintOptions};
use crate::value::Value;

/// How a value is written. Several formats share one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CellStyle {
    Nothing,
    Json,
    ForPeople,
    TabSeparated,
    Raw,
    Csv,
    GuardedCsv,
    Markdown,
}

impl CellStyle {
    pub(crate) fn of(format: Format, options: PrintOptions) -> Self {
        match format {
            Format::Null
            | Format::RowBinary(_)
            | Format::Native
            | Format::Arrow
            | Format::ArrowStream
            | Format::Parquet => Self::Nothing,
            Format::Json | Format::JsonEachRow | Format::JsonCompact | Format::JsonCompactEachRow(_) => Self::Json,
            Format::Pretty | Format::PrettyOrVertical | Format::Vertical => Self::ForPeople,
            Format::TabSeparated { .. } | Format::TabSeparatedWithNamesAndTypes => Self::TabSeparated,
            Format::TabSeparatedRaw => Self::Raw,
            Format::Csv { .. } | Format::CsvWithNamesAndTypes if options.guards_csv => Self::GuardedCsv,
            Format::Csv { .. } | Format::CsvWithNamesAndTypes => Self::Csv,
            Format::Markdown => Self::Markdown,
        }
    }

    pub(crate) fn cell(self, value: &Value) -> String {
        let mut text = String::new();
        self.push(value, &mut text);
        text
    }

    fn push(self, value: &Value, out: &mut String) {
        match self {
            Self::Nothing => {}
            Self::Json => value.write_json(out),
            Self::ForPeople if *value == Value::Null => out.push_str("ᴺᵁᴸᴸ"),
            Self::ForPeople => out.push_str(&printable_lines(&value.to_string())),
            Self::TabSeparated => push_unquoted(value, out),
            Self::Raw => push_as_text(value, |text, out| out.push_str(&printable_lines(text)), out),
            Self::Csv => push_as_text(value, push_csv, out),
            Self::GuardedCsv => push_as_text(value, push_guarded_csv, out),
            Self::Markdown => push_as_text(value, push_markdown, out),
        }
    }
}

fn push_unquoted(value: &Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("\\N"),
        Value::Text(text) => push_tab_separated(text, out),
        // The strings inside are escaped already.
        Value::List(_) | Value::Map(_) | Value::Tuple(_) => out.push_str(&printable(&value.to_string())),
        _ => {
            let _ = write!(out, "{value}");
        }
    }
}

/// All but NULL and numbers goes through `push_text`.
fn push_as_text(value: &Value, push_text: fn(&str, &mut String), out: &mut String) {
    match value {
        Value::Text(text) => push_text(text, out),
        _ if *value == Value::Null || value.is_number() => push_unquoted(value, out),
        _ => push_text(&value.to_string(), out),
    }
}

/// One column. An entry's values repeat for each of its hosts, so a run of equal values is written only once.
pub(crate) struct Cells {
    text: String,
    /// For each row, where in `text` its cell is.
    spans: Vec<Range<usize>>,
}

impl Cells {
    pub(crate) fn new(column: &ArrayRef, style: CellStyle) -> Result<Self, ArrowError> {
        let runs = match partition(std::slice::from_ref(column)) {
            Ok(runs) => runs.ranges(),
            // The type cannot be compared.
            Err(_) => (0..column.len()).map(|row| row..row + 1).collect(),
        };
        let first_of_each_run = if runs.len() == column.len() {
            ArrayRef::clone(column)
        } else {
            take(column, &UInt64Array::from_iter_values(runs.iter().map(|run| run.start as u64)), None)?
        };
        let mut text = String::new();
        let mut spans = Vec::with_capacity(column.len());
        for (run, value) in runs.iter().zip(Value::of_array(&first_of_each_run)?) {
            let start = text.len();
            style.push(&value, &mut text);
            spans.resize(run.end, start..text.len());
        }
        Ok(Self { text, spans })
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &str {
        &self.text[self.spans[row].clone()]
    }
}
