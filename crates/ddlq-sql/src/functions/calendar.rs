//! Calendar arithmetic and time formatting.

use std::fmt::Write;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, TimeDelta, Timelike};
use chrono_tz::Tz;
use ddlq_format::Value;
use ddlq_protocol::time::resolve_local_time;

/// 1970 began on a Thursday.
const DAYS_TO_FIRST_MONDAY: i64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    /// A fixed length, in microseconds.
    Fixed(i64),
    Hour,
    Day,
    Week,
    Months(i64),
}

impl Unit {
    pub(super) fn parse(name: &str) -> Result<Self, String> {
        let lower = name.to_ascii_lowercase();
        Ok(match if lower.len() > 3 { lower.trim_end_matches('s') } else { &lower } {
            "microsecond" | "us" => Self::Fixed(1),
            "millisecond" | "ms" => Self::Fixed(1000),
            "second" | "ss" | "s" => Self::Fixed(1_000_000),
            "minute" | "mi" | "n" => Self::Fixed(60_000_000),
            "hour" | "hh" | "h" => Self::Hour,
            "day" | "dd" | "d" => Self::Day,
            "week" | "wk" | "ww" => Self::Week,
            "month" | "mm" | "m" => Self::Months(1),
            "quarter" | "qq" | "q" => Self::Months(3),
            "year" | "yy" | "yyyy" => Self::Months(12),
            _ => return Err(format!("{name:?} is not a unit such as 'second', 'hour' or 'day'")),
        })
    }

    /// The number of the unit that `time` is in.
    pub(super) fn index(self, time: DateTime<Tz>) -> i64 {
        let day = i64::from(time.date_naive().to_epoch_days());
        match self {
            Self::Fixed(length) => time.timestamp_micros().div_euclid(length),
            Self::Hour => (time.timestamp() - i64::from(time.minute() * 60 + time.second())).div_euclid(3600),
            Self::Day => day,
            Self::Week => (day - DAYS_TO_FIRST_MONDAY).div_euclid(7),
            Self::Months(length) => (i64::from(time.year()) * 12 + i64::from(time.month0())).div_euclid(length),
        }
    }

    /// The whole units from `start` to `end`.
    pub(super) fn whole_between(self, start: DateTime<Tz>, end: DateTime<Tz>) -> i64 {
        if end < start {
            return -self.whole_between(end, start);
        }
        let on_the_clock = end.naive_local() - start.naive_local();
        match self {
            Self::Fixed(length) => (end.timestamp_micros() - start.timestamp_micros()) / length,
            Self::Hour => (end - start).num_hours(),
            Self::Day => on_the_clock.num_days(),
            Self::Week => on_the_clock.num_weeks(),
            Self::Months(length) => {
                let is_short = (end.day(), end.time()) < (start.day(), start.time());
                (Self::Months(1).index(end) - Self::Months(1).index(start) - i64::from(is_short)) / length
            }
        }
    }

    /// The start of the period of `count` units that `time` is in. Weeks and longer give a date.
    pub(super) fn start(self, time: DateTime<Tz>, count: i64) -> Option<Value<'static>> {
        let floor = |index: i64| index - index.rem_euclid(count);
        let date = |days: i64| NaiveDate::from_epoch_days(days.try_into().ok()?);
        let zone = time.timezone();
        Some(match self {
            Self::Fixed(length) => Value::Time(
                DateTime::from_timestamp_micros(floor(self.index(time)).checked_mul(length)?)?.with_timezone(&zone),
                0,
            ),
            Self::Hour => {
                let hour = i64::from(time.hour());
                let into_period = (hour - floor(hour)) * 3600 + i64::from(time.minute() * 60 + time.second());
                Value::Time(time.with_nanosecond(0).unwrap_or(time) - TimeDelta::seconds(into_period), 0)
            }
            Self::Day => {
                Value::Time(resolve_local_time(date(floor(self.index(time)))?.and_time(NaiveTime::MIN), zone)?, 0)
            }
            Self::Week => Value::Date(date(floor(self.index(time)).checked_mul(7)? + DAYS_TO_FIRST_MONDAY)?),
            Self::Months(length) => {
                // ClickHouse counts runs of months from 1900, and runs of years from year 0.
                let origin = if length == 12 { 0 } else { 1900 * 12 / length };
                let month = (origin + floor(self.index(time) - origin)).checked_mul(length)?;
                Value::Date(NaiveDate::from_ymd_opt(
                    (month / 12).try_into().ok()?,
                    (month % 12 + 1).try_into().ok()?,
                    1,
                )?)
            }
        })
    }
}

/// Months and days move the clock's reading, and nanoseconds the moment.
pub(super) fn shift(mut time: DateTime<Tz>, months: i64, days: i64, nanoseconds: i64) -> Option<DateTime<Tz>> {
    if months != 0 || days != 0 {
        let local = time.naive_local();
        let count = chrono::Months::new(months.unsigned_abs().try_into().ok()?);
        let local = if months < 0 { local.checked_sub_months(count) } else { local.checked_add_months(count) }?;
        time = resolve_local_time(local.checked_add_signed(TimeDelta::try_days(days)?)?, time.timezone())?;
    }
    time.checked_add_signed(TimeDelta::nanoseconds(nanoseconds))
}

/// ClickHouse's `formatDateTime`, whose letters are MySQL's: `%M` is the month's name and `%i` the minute.
pub(super) fn format(time: DateTime<Tz>, pattern: &str) -> Result<String, String> {
    let mut out = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        if c != '%' {
            out.push(c);
            continue;
        }
        let letter = chars.next().ok_or("the format ends in %")?;
        let same = format!("%{letter}");
        let strftime = match letter {
            _ if "abCdDFgGHIjmnpRStTuVwyYz%".contains(letter) => &same,
            'c' => "%m",
            'e' => "%-d",
            'f' => "%6f",
            'h' | 'l' => "%I",
            'i' => "%M",
            'k' => "%H",
            'M' => "%B",
            'Q' => "%q",
            'r' => "%I:%M %p",
            's' => "%S",
            'W' => "%A",
            _ => return Err(format!("{same} is not a supported format letter")),
        };
        write!(out, "{}", time.format(strftime)).map_err(|_| format!("{same} cannot be formatted"))?;
    }
    Ok(out)
}
