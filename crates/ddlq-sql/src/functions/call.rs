//! One row's arguments.

use std::cell::RefCell;
use std::rc::Rc;

use chrono::{DateTime, NaiveTime};
use chrono_tz::Tz;
use datafusion::arrow::datatypes::DataType;
use regex::{Regex, RegexBuilder};

use super::{Function, calendar};
use crate::Value;

pub(super) type Outcome<'a> = Result<Value<'a>, String>;

/// The last regular expression compiled. It is nearly always the same for every row.
#[derive(Default)]
pub(super) struct Patterns(RefCell<Option<Rc<Regex>>>);

pub(super) struct Call<'a> {
    pub(super) values: Vec<&'a Value<'a>>,
    pub(super) function: &'static Function,
    pub(super) zone: Tz,
    pub(super) result_type: &'a DataType,
    pub(super) patterns: &'a Patterns,
}

fn expected<T>(what: &str, at: usize) -> Result<T, String> {
    Err(format!("argument {} must be {what}", at + 1))
}

impl<'a> Call<'a> {
    pub(super) fn has(&self, at: usize) -> bool {
        at < self.values.len()
    }

    pub(super) fn text(&self, at: usize) -> Result<&'a str, String> {
        if let Value::Text(text) = self.values[at] { Ok(text) } else { expected("a string; wrap it in toString()", at) }
    }

    pub(super) fn list(&self, at: usize) -> Result<&'a [Value<'a>], String> {
        if let Value::List(items) = self.values[at] { Ok(items) } else { expected("an array", at) }
    }

    pub(super) fn float(&self, at: usize) -> Result<f64, String> {
        match self.values[at] {
            Value::Bool(value) => Ok(u8::from(*value).into()),
            Value::Int(value) => Ok(*value as f64),
            Value::Float(value) => Ok(*value),
            Value::Decimal(digits) => digits.parse().or_else(|_| expected("a number", at)),
            _ => expected("a number", at),
        }
    }

    pub(super) fn int(&self, at: usize) -> Result<i64, String> {
        match self.values[at] {
            Value::Int(value) => Ok((*value).clamp(i64::MIN.into(), i64::MAX.into()) as i64),
            _ => Ok(self.float(at)? as i64),
        }
    }

    pub(super) fn int_or(&self, at: usize, default: i64) -> Result<i64, String> {
        if self.has(at) { self.int(at) } else { Ok(default) }
    }

    /// Any value that can mean a time, in the zone that the call names, else in its own or the session's.
    pub(super) fn time(&self, at: usize) -> Result<DateTime<Tz>, String> {
        let named = self.has(self.function.zone_at).then(|| {
            let name = self.text(self.function.zone_at)?;
            name.parse::<Tz>().map_err(|_| format!("{name:?} is no time zone; name one such as 'Europe/Berlin'"))
        });
        let named = named.transpose()?;
        let zone = named.unwrap_or(self.zone);
        let from_microseconds = |time| DateTime::from_timestamp_micros(time).map(|time| time.with_timezone(&zone));
        let time = match self.values[at] {
            Value::Time(time, _) => Some(time.with_timezone(&named.unwrap_or(time.timezone()))),
            Value::Date(day) => calendar::resolve(day.and_time(NaiveTime::MIN), zone),
            Value::Text(text) => {
                let time = super::read_time(text, zone);
                return time.ok_or_else(|| format!("cannot read {text:?} as a time; write YYYY-MM-DD hh:mm:ss"));
            }
            _ => from_microseconds((self.float(at).or_else(|_| expected("a time", at))? * 1e6).round() as i64),
        };
        // Past these years, date arithmetic could overflow.
        time.filter(|time| time.timestamp().abs() < 300_000_000_000).ok_or_else(|| "the time is out of range".into())
    }

    /// As in ClickHouse, `.` matches a newline too.
    pub(super) fn regex(&self, at: usize) -> Result<Rc<Regex>, String> {
        let pattern = self.text(at)?;
        let mut last = self.patterns.0.borrow_mut();
        if let Some(regex) = last.as_ref().filter(|regex| regex.as_str() == pattern) {
            return Ok(Rc::clone(regex));
        }
        let regex = RegexBuilder::new(pattern).dot_matches_new_line(true).build().map_err(|error| error.to_string())?;
        Ok(Rc::clone(last.insert(Rc::new(regex))))
    }
}
