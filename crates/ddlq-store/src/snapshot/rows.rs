//! The JSON objects of a file: one to a line, or spread over many lines as `jq` and `FORMAT JSON` write them.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Deserializer, Map, Value};

/// A znode holds about 1 MB, and JSON can spell a byte in six.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// JSON that is not a row to a line is parsed whole.
const MAX_DOCUMENT_BYTES: u64 = 256 << 20;
pub(super) const HOW_TO_MAKE_ONE: &str =
    "make one with `ddlq dump`, or export system.zookeeper with FORMAT JSONEachRow";

pub(super) type Row = Map<String, Value>;

/// What is wrong with a file, and on which line if that is known.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) line: Option<usize>,
    pub(super) problem: String,
}

impl Fault {
    pub(super) fn of_file(problem: impl Into<String>) -> Self {
        Self { line: None, problem: problem.into() }
    }

    fn on_line(line: usize, problem: impl Into<String>) -> Self {
        Self { line: Some(line), problem: problem.into() }
    }
}

/// Hands each row to `add`, which says what is wrong with it if anything is.
pub(super) fn for_each(input: impl Read, mut add: impl FnMut(Row) -> Result<(), String>) -> Result<(), Fault> {
    // UTF-8, unless a BOM says otherwise. ClickHouse exports a value that is not UTF-8 as it is, and that reads U+FFFD.
    let decoder = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(input);
    let mut input = BufReader::new(decoder);
    let mut line = String::new();
    let mut has_rows = false;
    for number in 1.. {
        line.clear();
        let mut limited = input.by_ref().take(MAX_LINE_BYTES);
        let length = limited.read_line(&mut line);
        if limited.limit() == 0 {
            return Err(Fault::on_line(number, format!("longer than 16 MiB; {HOW_TO_MAKE_ONE}")));
        }
        if length.map_err(unreadable)? == 0 {
            break;
        }
        match trim(&line) {
            "" => continue,
            "{" | "[" if !has_rows => return read_document(line.as_bytes().chain(input), number, add),
            text => parse(text, number, |row| add(row).map_err(|problem| Fault::on_line(number, problem)))?,
        }
        has_rows = true;
    }
    Ok(())
}

/// Reads JSON that is spread over many lines. Its rows have no line of their own, so a fault names the row.
fn read_document(
    input: impl Read,
    first_line: usize,
    mut add: impl FnMut(Row) -> Result<(), String>,
) -> Result<(), Fault> {
    let mut text = String::new();
    let mut limited = input.take(MAX_DOCUMENT_BYTES);
    let length = limited.read_to_string(&mut text);
    if limited.limit() == 0 {
        return Err(Fault::of_file("past the limit of 256 MiB for indented JSON; put one row on each line with jq -c"));
    }
    length.map_err(unreadable)?;
    let mut rows = 0;
    parse(trim(&text), first_line, |row| {
        rows += 1;
        add(row).map_err(|problem| Fault::of_file(format!("row {rows}: {problem}")))
    })
}

/// Hands on the rows of any number of JSON values.
fn parse(text: &str, first_line: usize, mut add: impl FnMut(Row) -> Result<(), Fault>) -> Result<(), Fault> {
    for value in Deserializer::from_str(text).into_iter() {
        let value = value.map_err(|error| Fault::on_line(first_line + error.line() - 1, explain(&error, text)))?;
        for row in rows_of(value) {
            let Value::Object(row) = row else {
                return Err(Fault::on_line(first_line, format!("a row is not a JSON object; {HOW_TO_MAKE_ONE}")));
            };
            add(row)?;
        }
    }
    Ok(())
}

/// A value is a row, an array of rows, or the document of `FORMAT JSON`.
fn rows_of(value: Value) -> Vec<Value> {
    match value {
        Value::Object(mut document) if document.contains_key("meta") && document.contains_key("data") => {
            rows_of(document["data"].take())
        }
        Value::Array(rows) => rows,
        row => vec![row],
    }
}

fn explain(error: &serde_json::Error, text: &str) -> String {
    if text.contains(|c: char| c.is_ascii_control() && !c.is_whitespace()) {
        "not UTF-8 text; if it is compressed, unpack it with zcat, and if it is UTF-16 without a BOM, save it as UTF-8"
            .into()
    } else if error.is_eof() && text.len() > 1 {
        "truncated in the middle of a row; copy or dump it again".into()
    } else {
        format!("not JSON; {HOW_TO_MAKE_ONE}")
    }
}

/// Files that were joined have a BOM in the middle, or a Ctrl-Z at the end if DOS's `copy` joined them.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}' || c == '\u{1A}')
}

fn unreadable(error: std::io::Error) -> Fault {
    Fault::of_file(format!("cannot be read: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_ROWS: &str = "{\"a\":\"é\"}\n{\"a\":\"b\"}\n";

    fn values(bytes: impl AsRef<[u8]>) -> Result<Vec<Value>, Fault> {
        let mut values = Vec::new();
        for_each(bytes.as_ref(), |mut row| {
            values.extend(row.remove("a"));
            Ok(())
        })?;
        Ok(values)
    }

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn every_shape_and_encoding_gives_the_same_rows() {
        let files = [
            TWO_ROWS.into(),
            TWO_ROWS.replace('\n', "\r").into_bytes(),
            TWO_ROWS.replace('{', "\u{FEFF}{").into_bytes(),
            format!("{TWO_ROWS}\u{1A}").into_bytes(),
            utf16(&format!("\u{FEFF}{TWO_ROWS}")),
            "\n[\n{\n\"a\": \"é\"\n},\n{\"a\": \"b\"}\n]".into(),
            r#"{"meta": [], "data": [{"a": "é"}, {"a": "b"}]}"#.into(),
        ];
        for file in files {
            assert_eq!(values(&file).unwrap(), ["é", "b"], "{file:?}");
        }
    }

    #[test]
    fn a_value_that_is_not_utf8_is_kept() {
        assert_eq!(values(b"{\"a\":\"x\xFF\"}").unwrap(), ["x\u{FFFD}"]);
    }

    #[test]
    fn utf16_without_a_bom_is_named() {
        let fault = values(utf16(TWO_ROWS)).unwrap_err();
        assert!(fault.line == Some(1) && fault.problem.contains("UTF-16 without a BOM"), "{fault:?}");
    }

    #[test]
    fn an_endless_line_is_refused() {
        let fault = for_each(std::io::repeat(b' '), |_| Ok(())).unwrap_err();
        assert!(fault.problem.starts_with("longer than 16 MiB"), "{fault:?}");
    }
}
