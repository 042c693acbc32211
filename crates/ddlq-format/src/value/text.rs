//! Values as ClickHouse prints them.

use std::fmt::{self, Display, Formatter};

use chrono::{Datelike, NaiveDateTime, Timelike};
use ddlq_protocol::escape::{push_json_without_controls, quote_string};

use super::Value;

impl Display for Value<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => match i64::try_from(*value) {
                Ok(faster) => faster.fmt(f),
                Err(_) => value.fmt(f),
            },
            Self::Float(value) if value.is_nan() => f.write_str("nan"),
            Self::Float(value) if *value != 0.0 && !(1e-6..1e21).contains(&value.abs()) => write!(f, "{value:e}"),
            Self::Float(value) => value.fmt(f),
            Self::Decimal(digits) if digits.contains('.') => {
                f.write_str(digits.trim_end_matches('0').trim_end_matches('.'))
            }
            Self::Decimal(digits) => f.write_str(digits),
            Self::Text(text) => f.write_str(text),
            Self::Date(day) => day.fmt(f),
            Self::Time(time, decimals) => write_time(time.naive_local(), *decimals, f),
            Self::Interval(months, days, nanoseconds) => {
                write!(f, "{months} months {days} days {} seconds", *nanoseconds as f64 / 1e9)
            }
            Self::List(items) => write!(f, "[{}]", joined(items.iter().map(Value::literal))),
            Self::Tuple(items) => write!(f, "({})", joined(items.iter().map(Value::literal))),
            Self::Map(pairs) => {
                write!(f, "{{{}}}", joined(pairs.iter().map(|(k, v)| format!("{}:{}", k.literal(), v.literal()))))
            }
        }
    }
}

fn write_time(time: NaiveDateTime, least_decimals: u8, f: &mut Formatter<'_>) -> fmt::Result {
    // A full scan prints two times in every row, and chrono's formatting is slow.
    let mut text = *b"0000-00-00 00:00:00";
    let year = time.year().clamp(0, 9999) as u32;
    let digit_pairs = [year / 100, year % 100, time.month(), time.day(), time.hour(), time.minute(), time.second()];
    for (offset, pair) in [0, 2, 5, 8, 11, 14, 17].into_iter().zip(digit_pairs) {
        text[offset] = b'0' + (pair / 10) as u8;
        text[offset + 1] = b'0' + (pair % 10) as u8;
    }
    f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)?;

    let nanoseconds_in_last_digit = |decimals: u32| 10u32.pow(9 - decimals);
    let is_enough = |decimals: &u32| time.nanosecond().is_multiple_of(nanoseconds_in_last_digit(*decimals));
    let needed = [0, 3, 6].into_iter().find(is_enough).unwrap_or(9);
    match needed.max(least_decimals.into()).min(9) {
        0 => Ok(()),
        decimals => write!(f, ".{:01$}", time.nanosecond() / nanoseconds_in_last_digit(decimals), decimals as usize),
    }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(",")
}

impl Value<'_> {
    /// Its text inside an array or map.
    fn literal(&self) -> String {
        match self {
            Self::Text(_) | Self::Date(_) | Self::Time(..) => quote_string(&self.to_string()),
            _ => self.to_string(),
        }
    }

    /// Appends it as JSON. Numbers are bare, and one that JSON cannot hold is null.
    pub fn write_json(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Float(value) if !value.is_finite() => out.push_str("null"),
            Self::Text(text) => write_json_string(text, out),
            Self::List(items) | Self::Tuple(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write_json(out);
                }
                out.push(']');
            }
            Self::Map(pairs) => {
                out.push('{');
                for (index, (key, value)) in pairs.iter().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    write_json_string(&key.to_string(), out);
                    out.push(':');
                    value.write_json(out);
                }
                out.push('}');
            }
            _ if self.is_number() => out.push_str(&self.to_string()),
            _ => write_json_string(&self.to_string(), out),
        }
    }
}

fn write_json_string(text: &str, out: &mut String) {
    push_json_without_controls(out, &serde_json::Value::from(text).to_string());
}
