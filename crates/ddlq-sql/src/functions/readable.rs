//! Durations, sizes and statements in forms for people.

use ddlq_protocol::lexer::{self, Token, TokenKind};

use super::prelude::*;

pub(super) static FAMILY: Family = Family::Scalars(&[
    Function::new("formatReadableTimeDelta", 1..=3, Text, time_delta),
    Function::new("formatReadableSize", 1..=1, Text, |call| {
        scaled(call, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"])
    }),
    Function::new("formatReadableQuantity", 1..=1, Text, |call| {
        scaled(call, 1000.0, &["", " thousand", " million", " billion", " trillion", " quadrillion"])
    }),
    Function::new("normalizeQuery", 1..=1, Text, |call| Ok(normalize_query(call.text(0)?).into())),
]);

fn scaled<'a>(call: &Call<'a>, step: f64, units: &[&str]) -> Outcome<'a> {
    let mut value = call.float(0)?;
    let mut unit = 0;
    while value.abs() >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    Ok(format!("{value:.2}{}", units[unit]).into())
}

fn time_delta<'a>(call: &Call<'a>) -> Outcome<'a> {
    // ClickHouse's month is 30.5 days.
    const UNITS: [(&str, u64); 6] =
        [("year", 31_536_000), ("month", 2_635_200), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)];
    // The index in UNITS of the unit that an optional argument names.
    let unit_in = |argument: usize| {
        if !call.has(argument) || call.text(argument)?.is_empty() {
            return Ok(None);
        }
        let name = call.text(argument)?;
        let index = UNITS.iter().position(|(unit, _)| name.strip_suffix('s') == Some(unit));
        index.map(Some).ok_or(format!("{name:?} is not a unit from seconds to years"))
    };
    let seconds = call.float(0)?;
    let largest = unit_in(1)?.unwrap_or(0);
    let smallest = unit_in(2)?.unwrap_or(UNITS.len() - 1);
    if !seconds.is_finite() {
        return Ok(Value::Float(seconds).to_string().into());
    }
    let mut rest = seconds.abs() as u64;
    let mut parts = Vec::new();
    for (name, size) in UNITS.get(largest..=smallest).ok_or("the largest unit comes first")? {
        let count = rest / size;
        rest %= size;
        match count {
            0 => {}
            1 => parts.push(format!("1 {name}")),
            _ => parts.push(format!("{count} {name}s")),
        }
    }
    let last = parts.pop().unwrap_or_else(|| format!("0 {}s", UNITS[smallest].0));
    let sign = if seconds < 0.0 { "-" } else { "" };
    Ok(if parts.is_empty() { format!("{sign}{last}") } else { format!("{sign}{} and {last}", parts.join(", ")) }.into())
}

/// Replaces literals with `?`, lists of them with `?..`, and names that look generated with `` `?` ``.
fn normalize_query(sql: &str) -> String {
    let tokens = lexer::significant(sql);
    let is_literal = |token: &Token| matches!(token.kind, TokenKind::Number | TokenKind::String);
    // The index after the literal that starts at `at`, with its sign.
    let literal_end = |at: usize| {
        let has_sign = tokens.get(at).is_some_and(|token| token.is_any(&["-", "+"]));
        let literal = if has_sign { at + 1 } else { at };
        tokens.get(literal).is_some_and(is_literal).then_some(literal + 1)
    };
    let mut out = String::new();
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        if at > 0 && tokens[at - 1].end() < token.start {
            out.push(' ');
        }
        let may_be_signed = at == 0 || tokens[at - 1].is_any(&["(", "[", ","]);
        if let Some(mut end) = literal_end(at).filter(|_| may_be_signed || is_literal(token)) {
            let first_end = end;
            while let Some(next) = tokens.get(end).filter(|comma| comma.is(",")).and_then(|_| literal_end(end + 1)) {
                end = next;
            }
            out.push_str(if end > first_end { "?.." } else { "?" });
            at = end;
            continue;
        }
        at += 1;
        let is_generated = token.text.len() >= 36
            || token.text.contains(' ')
            || token.text.bytes().filter(u8::is_ascii_digit).count() > 2;
        let is_call = token.kind == TokenKind::Word
            && tokens.get(at).is_some_and(|next| next.is("(") && next.start == token.end());
        out.push_str(if token.is_name() && is_generated && !is_call { "`?`" } else { token.text });
    }
    if tokens.last().is_some_and(|last| last.end() < sql.len()) {
        out.push(' ');
    }
    out
}
