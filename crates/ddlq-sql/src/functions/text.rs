//! Text. As in ClickHouse, positions count bytes unless the name ends in UTF8.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Captures;

use super::prelude::*;

/// The longest text that replacing and formatting may build.
const MAX_TEXT_BYTES: usize = 64 << 20;

pub(super) static FAMILY: Family = Family::Scalars(&[
    Function::new("toString", 1..=2, Text, |call| match call.values[0] {
        Value::Time(_, decimals) => Ok(Value::Time(call.time(0)?, *decimals).to_string().into()),
        value => Ok(plain(value).into()),
    })
    .zoned(),
    Function::new("concat", 1..=1000, Text, |call| joined(call.values.iter().map(|value| plain(value)))),
    Function::new("concatWithSeparator concat_ws", 2..=1000, Text, |call| {
        let separator = call.text(0)?;
        joined(call.values[1..].iter().flat_map(|value| [separator.to_owned(), plain(value)]).skip(1))
    }),
    Function::new("format", 1..=1000, Text, format),
    Function::new("lower lcase", 1..=1, Text, |call| Ok(call.text(0)?.to_ascii_lowercase().into())),
    Function::new("upper ucase", 1..=1, Text, |call| Ok(call.text(0)?.to_ascii_uppercase().into())),
    Function::new("lowerUTF8", 1..=1, Text, |call| Ok(call.text(0)?.to_lowercase().into())),
    Function::new("upperUTF8", 1..=1, Text, |call| Ok(call.text(0)?.to_uppercase().into())),
    Function::new("substring substr mid", 2..=3, Text, |call| {
        let bytes = call.text(0)?.as_bytes();
        Ok(Value::Text(String::from_utf8_lossy(&bytes[call.selected_range(bytes.len())?])))
    }),
    Function::new("substringUTF8", 2..=3, Text, |call| {
        let chars: Vec<_> = call.text(0)?.chars().collect();
        Ok(String::from_iter(&chars[call.selected_range(chars.len())?]).into())
    }),
    Function::new("right", 2..=2, Text, |call| {
        let bytes = call.text(0)?.as_bytes();
        let count = call.int(1)?;
        let some = bytes.len().min(count.unsigned_abs() as usize);
        Ok(Value::Text(String::from_utf8_lossy(&bytes[if count < 0 { some } else { bytes.len() - some }..])))
    }),
    Function::new("position", 2..=3, Int, |call| {
        let text = call.text(0)?;
        let needle = call.text(1)?;
        let from = call.int_or(2, 1)?.max(1) as usize - 1;
        let start = text.ceil_char_boundary(from);
        Ok(Value::Int(text[start..].find(needle).filter(|_| from <= text.len()).map_or(0, |at| start + at + 1) as i128))
    }),
    Function::new("replaceAll replace", 3..=3, Text, |call| replace(call, usize::MAX)),
    Function::new("replaceOne", 3..=3, Text, |call| replace(call, 1)),
    Function::new("replaceRegexpAll", 3..=3, Text, |call| replace_matches(call, usize::MAX)),
    Function::new("replaceRegexpOne", 3..=3, Text, |call| replace_matches(call, 1)),
    Function::new("match", 2..=2, Bool, |call| Ok(Value::Bool(call.regex(1)?.is_match(call.text(0)?)))),
    Function::new("extract", 2..=2, Text, |call| {
        Ok(call.regex(1)?.captures(call.text(0)?).map_or("".into(), first_group))
    }),
    Function::new("extractAll", 2..=2, Texts, |call| {
        Ok(Value::List(call.regex(1)?.captures_iter(call.text(0)?).map(first_group).collect()))
    }),
    Function::new("extractGroups", 2..=2, Texts, |call| {
        Ok(call.regex(1)?.captures(call.text(0)?).map_or(Value::List(Vec::new()), groups))
    }),
    Function::new(
        "extractAllGroups extractAllGroupsVertical",
        2..=2,
        Computed(|_| Ok(list_of(list_of(datafusion::arrow::datatypes::DataType::Utf8)))),
        |call| Ok(Value::List(call.regex(1)?.captures_iter(call.text(0)?).map(groups).collect())),
    ),
    Function::new("splitByChar splitByString", 2..=2, Texts, |call| {
        let separator = call.text(0)?;
        let text = call.text(1)?;
        let parts = text.split(separator).filter(|part| !(separator.is_empty() && part.is_empty()));
        Ok(Value::List(parts.map(Value::from).collect()))
    }),
    Function::new("arrayStringConcat", 1..=2, Text, |call| {
        let separator = if call.has(1) { call.text(1)? } else { "" };
        let items = call.list(0)?.iter().filter(|item| **item != Value::Null).enumerate();
        joined(items.map(|(at, item)| if at == 0 { plain(item) } else { format!("{separator}{}", plain(item)) }))
    }),
    Function::new("decodeURLComponent", 1..=1, Text, |call| {
        Ok(Value::Text(percent_decode_str(call.text(0)?).decode_utf8_lossy()))
    }),
    Function::new("encodeURLComponent", 1..=1, Text, |call| {
        const ESCAPED: percent_encoding::AsciiSet =
            NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
        Ok(utf8_percent_encode(call.text(0)?, &ESCAPED).to_string().into())
    }),
    Function::new("hex", 1..=1, Text, hex),
    Function::new("errorCodeToName", 1..=1, Text, |call| {
        Ok(i32::try_from(call.int(0)?).ok().and_then(ddlq_protocol::codes::name).unwrap_or("").into())
    }),
]);

/// A number has no leading zero bytes, and a negative one is 64 bits wide.
fn hex<'a>(call: &Call<'a>) -> Outcome<'a> {
    let number = match call.values[0] {
        Value::Text(text) => return joined(text.bytes().map(|byte| format!("{byte:02X}"))),
        Value::Bool(value) => u64::from(*value),
        Value::Int(value) => *value as u64,
        Value::Date(day) => day.to_epoch_days() as u64,
        Value::Time(time, 0) => time.timestamp() as u64,
        _ => return Err("the argument must be a string, an integer, a Date or a DateTime".into()),
    };
    let digits = format!("{number:X}");
    Ok(if digits.len() % 2 == 0 { digits } else { format!("0{digits}") }.into())
}

/// A condition is a number to ClickHouse.
fn plain(value: &Value) -> String {
    if let Value::Bool(value) = value { u8::from(*value).to_string() } else { value.to_string() }
}

fn joined<'a>(parts: impl Iterator<Item = impl AsRef<str>>) -> Outcome<'a> {
    let mut text = String::new();
    for part in parts {
        text.push_str(part.as_ref());
        check_length(&text)?;
    }
    Ok(text.into())
}

fn check_length(text: &str) -> Result<(), String> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("the result is longer than the limit of {MAX_TEXT_BYTES} bytes"));
    }
    Ok(())
}

fn first_group(captures: Captures<'_>) -> Value<'_> {
    captures.get(usize::from(captures.len() > 1)).map_or("", |group| group.as_str()).into()
}

fn groups(captures: Captures<'_>) -> Value<'_> {
    Value::List(captures.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()).into()).collect())
}

fn replace<'a>(call: &Call<'a>, limit: usize) -> Outcome<'a> {
    let text = call.text(0)?;
    let from = call.text(1)?;
    let to = call.text(2)?;
    let parts = text.splitn(if from.is_empty() { 1 } else { limit.saturating_add(1) }, from);
    joined(parts.flat_map(|part| [to, part]).skip(1))
}

fn replace_matches<'a>(call: &Call<'a>, limit: usize) -> Outcome<'a> {
    let text = call.text(0)?;
    let regex = call.regex(1)?;
    let replacement = call.text(2)?;
    // ClickHouse writes a group as \1, and the regex crate as ${1}.
    let mut template = String::new();
    let mut chars = replacement.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, chars.next_if(|next| c == '\\' && (next.is_ascii_digit() || *next == '\\'))) {
            (_, Some(digit @ '0'..='9')) => template.push_str(&format!("${{{digit}}}")),
            ('$', _) => template.push_str("$$"),
            _ => template.push(c),
        }
    }
    let mut result = String::new();
    let mut copied = 0;
    for captures in regex.captures_iter(text).take(limit) {
        let whole = captures.get_match();
        result.push_str(&text[copied..whole.start()]);
        captures.expand(&template, &mut result);
        check_length(&result)?;
        copied = whole.end();
    }
    joined([&result, &text[copied..]].into_iter())
}

enum Part<'a> {
    Text(&'a str),
    Argument(&'a Value<'a>),
}

/// `{}` is the next argument and `{0}` the first. A doubled brace is one brace.
fn format<'a>(call: &Call<'a>) -> Outcome<'a> {
    let mut rest = call.text(0)?;
    let arguments = &call.values[1..];
    let mut parts = Vec::new();
    let mut placeholders = 0;
    while let Some(brace) = rest.find(['{', '}']) {
        parts.push(Part::Text(&rest[..brace]));
        rest = &rest[brace..];
        if rest.starts_with("{{") || rest.starts_with("}}") {
            parts.push(Part::Text(&rest[..1]));
            rest = &rest[2..];
            continue;
        }
        let placeholder = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let (inside, after) = placeholder.ok_or("a brace is not matched; double it")?;
        let index = if inside.is_empty() { Some(placeholders) } else { inside.parse::<usize>().ok() };
        let argument = index.and_then(|index| arguments.get(index)).ok_or("a placeholder has no argument")?;
        parts.push(Part::Argument(argument));
        placeholders += 1;
        rest = after;
    }
    parts.push(Part::Text(rest));
    joined(parts.into_iter().map(|part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Argument(value) => plain(value),
    }))
}
