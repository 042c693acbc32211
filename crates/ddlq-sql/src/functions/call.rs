//! One row's arguments.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use chrono::{DateTime, NaiveTime};
use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType;
use ddlq_format::Value;
use ddlq_protocol::time::resolve_local_time;
use regex::{Regex, RegexBuilder};

use crate::time_text::read_time;

/// A function's result for one row, or what is wrong with the arguments.
pub(super) type Outcome<'a> = Result<Value<'a>, String>;

/// The last regular expression compiled. It is nearly always the same for every row.
#[derive(Default)]
pub(super) struct LastRegex(RefCell<Option<Rc<Regex>>>);

pub(super) struct Call<'a> {
    pub(super) values: Vec<&'a Value<'a>>,
    /// The index of the optional argument that names a time zone.
    pub(super) zone_argument: Option<usize>,
    pub(super) session_zone: Tz,
    pub(super) result_type: &'a DataType,
    pub(super) last_regex: &'a LastRegex,
}

fn expected<T>(what: &str, index: usize) -> Result<T, String> {
    Err(format!("argument {} must be {what}", index + 1))
}

impl<'a> Call<'a> {
    pub(super) fn has(&self, index: usize) -> bool {
        index < self.values.len()
    }

    pub(super) fn text(&self, index: usize) -> Result<&'a str, String> {
        if let Value::Text(text) = self.values[index] {
            Ok(text)
        } else {
            expected("a string; wrap it in toString()", index)
        }
    }

    pub(super) fn list(&self, index: usize) -> Result<&'a [Value<'a>], String> {
        if let Value::List(items) = self.values[index] { Ok(items) } else { expected("an array", index) }
    }

    pub(super) fn float(&self, index: usize) -> Result<f64, String> {
        match self.values[index] {
            Value::Bool(value) => Ok(u8::from(*value).into()),
            Value::Int(value) => Ok(*value as f64),
            Value::Float(value) => Ok(*value),
            Value::Decimal(digits) => digits.parse().or_else(|_| expected("a number", index)),
            _ => expected("a number", index),
        }
    }

    pub(super) fn int(&self, index: usize) -> Result<i64, String> {
        match self.values[index] {
            Value::Int(value) => Ok((*value).clamp(i64::MIN.into(), i64::MAX.into()) as i64),
            _ => Ok(self.float(index)? as i64),
        }
    }

    pub(super) fn int_or(&self, index: usize, default: i64) -> Result<i64, String> {
        if self.has(index) { self.int(index) } else { Ok(default) }
    }

    /// Any value that can mean a time, in the zone that the call names, else in its own or the session's.
    pub(super) fn time(&self, index: usize) -> Result<DateTime<Tz>, String> {
        let named = self.named_zone()?;
        let zone = named.unwrap_or(self.session_zone);
        let from_microseconds = |time| DateTime::from_timestamp_micros(time).map(|time| time.with_timezone(&zone));
        let time = match self.values[index] {
            Value::Time(time, _) => Some(time.with_timezone(&named.unwrap_or(time.timezone()))),
            Value::Date(day) => resolve_local_time(day.and_time(NaiveTime::MIN), zone),
            Value::Text(text) => {
                let time = read_time(text, zone);
                return time.ok_or_else(|| format!("cannot read {text:?} as a time; write YYYY-MM-DD hh:mm:ss"));
            }
            _ => from_microseconds((self.float(index).or_else(|_| expected("a time", index))? * 1e6).round() as i64),
        };
        // Past these years, date arithmetic could overflow.
        time.filter(|time| time.timestamp().abs() < 300_000_000_000).ok_or_else(|| "the time is out of range".into())
    }

    fn named_zone(&self) -> Result<Option<Tz>, String> {
        let Some(index) = self.zone_argument.filter(|index| self.has(*index)) else { return Ok(None) };
        let name = self.text(index)?;
        name.parse().map(Some).map_err(|_| format!("{name:?} is no time zone; name one such as 'Europe/Berlin'"))
    }

    /// The part of something this long that the second and third arguments select, as an offset from 1 and a count.
    /// Negative ones count from the end.
    pub(super) fn selected_range(&self, length: usize) -> Result<Range<usize>, String> {
        let length = length as i64;
        let offset = self.int(1)?;
        let count = self.int_or(2, i64::MAX)?;
        let start = if offset > 0 { offset - 1 } else { length + offset };
        let end = if count < 0 { length + count } else { start.saturating_add(count) };
        let start = start.clamp(0, length);
        Ok(start as usize..end.clamp(start, length) as usize)
    }

    /// As in ClickHouse, `.` matches a newline too.
    pub(super) fn regex(&self, index: usize) -> Result<Rc<Regex>, String> {
        let pattern = self.text(index)?;
        let mut last = self.last_regex.0.borrow_mut();
        if let Some(regex) = last.as_ref().filter(|regex| regex.as_str() == pattern) {
            return Ok(Rc::clone(regex));
        }
        let regex = RegexBuilder::new(pattern).dot_matches_new_line(true).build().map_err(|error| error.to_string())?;
        Ok(Rc::clone(last.insert(Rc::new(regex))))
    }
}
