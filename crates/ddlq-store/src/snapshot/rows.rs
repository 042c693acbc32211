//! The JSON objects of a file, however it was saved.

use std::io::{self, BufRead, BufReader, Read};

use serde_json::{Map, Value};

/// A znode holds about 1 MB, and JSON can spell a byte in six.
const MAX_LINE_BYTES: u64 = 16 << 20;
/// JSON that is not a row to a line is parsed whole.
const MAX_DOCUMENT_BYTES: u64 = 256 << 20;
pub(super) const HOW_TO_MAKE_ONE: &str =
    "make one with `ddlq dump`, or export system.zookeeper with FORMAT JSONEachRow";
const TRUNCATED: &str = "truncated in the middle of a row; copy or dump it again";

/// The line, if it is known, and what is wrong.
type Fault = (Option<usize>, String);

fn unreadable(error: io::Error) -> Fault {
    (None, format!("cannot be read: {error}"))
}

/// A BOM picks the encoding: PowerShell's `>` writes UTF-16. Without one, the first character shows it.
fn decode(mut input: impl Read) -> Result<impl BufRead, Fault> {
    let mut head = Vec::new();
    input.by_ref().take(2).read_to_end(&mut head).map_err(unreadable)?;
    let bom: &[u8] = match head[..] {
        [0x1F, 0x8B] => return Err((None, "compressed; unpack it, or pipe it through zcat to --snapshot -".into())),
        [1..=0x7F, 0] => b"\xFF\xFE",
        [0, 1..=0x7F] => b"\xFE\xFF",
        _ => b"",
    };
    let whole = bom.chain(io::Cursor::new(head)).chain(input);
    Ok(BufReader::new(encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(whole)))
}

/// Joined files have a BOM in the middle, and old DOS tools end a file with Ctrl-Z.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{FEFF}' || c == '\u{1A}')
}

pub(super) fn for_each(
    input: impl Read,
    mut add: impl FnMut(Map<String, Value>) -> Result<(), String>,
) -> Result<(), Fault> {
    let (mut input, mut line, mut is_first) = (decode(input)?, Vec::new(), true);
    for number in 1.. {
        line.clear();
        match input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).map_err(unreadable)? as u64 {
            0 => break,
            MAX_LINE_BYTES => return Err((Some(number), format!("longer than 16 MiB; {HOW_TO_MAKE_ONE}"))),
            _ => {}
        }
        // ClickHouse exports a value that is not UTF-8 as it is.
        let text = String::from_utf8_lossy(&line);
        for row in text.split('\r').map(trim).filter(|row| !row.is_empty()) {
            if std::mem::take(&mut is_first) && (row == "{" || row == "[") {
                return document(text.as_bytes().chain(input), number, &mut add);
            }
            let added = match serde_json::from_str(row) {
                Ok(value) => unpack(value, &mut add),
                Err(error) if error.is_eof() && row.len() > 1 => Err(TRUNCATED.into()),
                Err(_) => Err(format!("not JSON; {HOW_TO_MAKE_ONE}")),
            };
            added.map_err(|problem| (Some(number), problem))?;
        }
    }
    Ok(())
}

/// What `jq` and ClickHouse's other JSON formats spread over many lines.
fn document(
    input: impl Read,
    first_line: usize,
    add: &mut impl FnMut(Map<String, Value>) -> Result<(), String>,
) -> Result<(), Fault> {
    let mut bytes = Vec::new();
    if input.take(MAX_DOCUMENT_BYTES).read_to_end(&mut bytes).map_err(unreadable)? as u64 == MAX_DOCUMENT_BYTES {
        return Err((None, "past the limit of 256 MiB for indented JSON; put one row on each line with jq -c".into()));
    }
    let (text, mut rows) = (String::from_utf8_lossy(&bytes), 0);
    let mut add = |row| {
        rows += 1;
        add(row).map_err(|problem| format!("row {rows}: {problem}"))
    };
    for value in serde_json::Deserializer::from_str(trim(&text)).into_iter() {
        let value = value.map_err(|error| {
            let problem = if error.is_eof() { TRUNCATED.into() } else { format!("not JSON; {HOW_TO_MAKE_ONE}") };
            (Some(first_line + error.line() - 1), problem)
        })?;
        unpack(value, &mut add).map_err(|problem| (None, problem))?;
    }
    Ok(())
}

/// A row, an array of rows, or the document of `FORMAT JSON`.
fn unpack(value: Value, add: &mut impl FnMut(Map<String, Value>) -> Result<(), String>) -> Result<(), String> {
    let rows = match value {
        Value::Object(mut document) if document.contains_key("meta") && document.contains_key("data") => {
            return unpack(document["data"].take(), add);
        }
        Value::Array(rows) => rows,
        row => vec![row],
    };
    rows.into_iter().try_for_each(|row| match row {
        Value::Object(fields) => add(fields),
        _ => Err(format!("a row is not a JSON object; {HOW_TO_MAKE_ONE}")),
    })
}
