//! Dates, times and intervals.

use chrono::{DateTime, Datelike, NaiveDate, SubsecRound, Timelike};
use chrono_tz::Tz;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ReturnFieldArgs;

use super::calendar::{self, Unit};
use super::definition::literal_text;
use super::prelude::*;
use crate::hidden::SHIFT;

const SECOND: i64 = 1_000_000_000;

pub(super) static FAMILY: Family = Family::Scalars(&[
    Function::new("toDateTime parseDateTimeBestEffort", 1..=2, Time, |call| Ok(Value::Time(call.time(0)?, 0))).zoned(),
    Function::new("toDateTime64", 2..=3, Computed(precise_time), |call| {
        Ok(Value::Time(call.time(0)?.trunc_subsecs(call.int(1)? as u16), 0))
    })
    .zoned(),
    Function::new("toDate date", 1..=2, Date, |call| match call.values[0] {
        // A small number counts days, and a large one seconds.
        Value::Int(days @ 0..65_536) => Ok(NaiveDate::from_epoch_days(*days as i32).map_or(Value::Null, Value::Date)),
        Value::Float(days @ 0.0..65_536.0) => {
            Ok(NaiveDate::from_epoch_days(*days as i32).map_or(Value::Null, Value::Date))
        }
        Value::Text(text) if text.trim().len() < "YYYYMMDD".len() => {
            Err(format!("cannot read {text:?} as a date; write YYYY-MM-DD"))
        }
        _ => Ok(Value::Date(call.time(0)?.date_naive())),
    })
    .zoned(),
    Function::new("toUnixTimestamp64Milli", 1..=1, Int, |call| part(call, |time| time.timestamp_millis())),
    Function::new("toYear year", 1..=2, Int, |call| part(call, |time| time.year().into())).zoned(),
    Function::new("toMonth month", 1..=2, Int, |call| part(call, |time| time.month().into())).zoned(),
    Function::new("toQuarter", 1..=2, Int, |call| part(call, |time| time.quarter().into())).zoned(),
    Function::new("toDayOfYear", 1..=2, Int, |call| part(call, |time| time.ordinal().into())).zoned(),
    Function::new("toDayOfMonth day", 1..=2, Int, |call| part(call, |time| time.day().into())).zoned(),
    Function::new("toDayOfWeek", 1..=1, Int, |call| part(call, |time| time.weekday().number_from_monday().into())),
    Function::new("toHour hour", 1..=2, Int, |call| part(call, |time| time.hour().into())).zoned(),
    Function::new("toMinute minute", 1..=2, Int, |call| part(call, |time| time.minute().into())).zoned(),
    Function::new("toSecond second", 1..=2, Int, |call| part(call, |time| time.second().into())).zoned(),
    Function::new("toYYYYMM", 1..=2, Int, |call| part(call, |time| day_digits(time) / 100)).zoned(),
    Function::new("toYYYYMMDD", 1..=2, Int, |call| part(call, day_digits)).zoned(),
    Function::new("formatDateTime", 2..=3, Text, |call| Ok(calendar::format(call.time(0)?, call.text(1)?)?.into()))
        .zoned(),
    Function::new("dateDiff date_diff timestampDiff", 3..=4, Int, |call| {
        let unit = Unit::parse(call.text(0)?)?;
        Ok(Value::Int((unit.index(call.time(2)?) - unit.index(call.time(1)?)).into()))
    })
    .zoned(),
    Function::new("age", 3..=4, Int, |call| {
        Ok(Value::Int(Unit::parse(call.text(0)?)?.whole_between(call.time(1)?, call.time(2)?).into()))
    })
    .zoned(),
    // The rewrite splits the interval into a count and a unit.
    Function::new("toStartOfInterval", 3..=4, Computed(period_start), |call| {
        let count = Some(call.int(1)?).filter(|count| *count > 0).ok_or("the interval must be positive")?;
        Unit::parse(call.text(2)?)?.start(call.time(0)?, count).ok_or_else(|| "the interval is too long".into())
    })
    .zoned(),
    Function::new(SHIFT, 3..=3, SAME_TYPE, shift),
    Function::new("toUnixTimestamp", 1..=2, Int, |call| match call.values[0] {
        Value::Date(day) => Ok(Value::Int(i128::from(day.to_epoch_days()) * 86_400)),
        _ => part(call, |time| time.timestamp()),
    })
    .zoned(),
    Function::new("toIntervalMillisecond", 1..=1, Interval, |call| interval(call, 0, 0, SECOND / 1000)),
    Function::new("toIntervalSecond", 1..=1, Interval, |call| interval(call, 0, 0, SECOND)),
    Function::new("toIntervalMinute", 1..=1, Interval, |call| interval(call, 0, 0, 60 * SECOND)),
    Function::new("toIntervalHour", 1..=1, Interval, |call| interval(call, 0, 0, 3600 * SECOND)),
    Function::new("toIntervalDay", 1..=1, Interval, |call| interval(call, 0, 1, 0)),
    Function::new("toIntervalWeek", 1..=1, Interval, |call| interval(call, 0, 7, 0)),
    Function::new("toIntervalMonth", 1..=1, Interval, |call| interval(call, 1, 0, 0)),
    Function::new("toIntervalQuarter", 1..=1, Interval, |call| interval(call, 3, 0, 0)),
    Function::new("toIntervalYear", 1..=1, Interval, |call| interval(call, 12, 0, 0)),
]);

fn part<'a>(call: &Call<'a>, of: fn(DateTime<Tz>) -> i64) -> Outcome<'a> {
    Ok(Value::Int(of(call.time(0)?).into()))
}

fn shift<'a>(call: &Call<'a>) -> Outcome<'a> {
    let Value::Interval(months, days, nanoseconds) = *call.values[1] else {
        return Err("argument 2 must be an interval".into());
    };
    let sign = call.int(2)?;
    let signed = |part: i64| part.saturating_mul(sign);
    let shifted = calendar::shift(call.time(0)?, signed(months.into()), signed(days.into()), signed(nanoseconds));
    Ok(Value::Time(shifted.ok_or("the time is out of range")?, 0))
}

fn day_digits(time: DateTime<Tz>) -> i64 {
    i64::from(time.year()) * 10_000 + i64::from(time.month() * 100 + time.day())
}

fn interval<'a>(call: &Call<'a>, months: i64, days: i64, nanoseconds: i64) -> Outcome<'a> {
    let count = match call.values[0] {
        Value::Text(text) => text.trim().parse().map_err(|_| format!("{text:?} is no whole number"))?,
        _ => call.int(0)?,
    };
    let scaled = |unit: i64| i32::try_from(count.checked_mul(unit)?).ok();
    let interval = || Some(Value::Interval(scaled(months)?, scaled(days)?, count.checked_mul(nanoseconds)?));
    interval().ok_or_else(|| "the interval is too long".into())
}

fn precise_time(arguments: &ReturnFieldArgs) -> Result<DataType, &'static str> {
    let unit = match arguments.scalar_arguments[1] {
        Some(ScalarValue::Int64(Some(0))) => TimeUnit::Second,
        Some(ScalarValue::Int64(Some(3))) => TimeUnit::Millisecond,
        Some(ScalarValue::Int64(Some(6))) => TimeUnit::Microsecond,
        Some(ScalarValue::Int64(Some(9))) => TimeUnit::Nanosecond,
        _ => return Err("a precision of 0, 3, 6 or 9 here"),
    };
    Ok(DataType::Timestamp(unit, None))
}

fn period_start(arguments: &ReturnFieldArgs) -> Result<DataType, &'static str> {
    Ok(match literal_text(arguments, 2).and_then(|unit| Unit::parse(unit).ok()).ok_or("a unit such as 'hour'")? {
        Unit::Week | Unit::Months(_) => DataType::Date32,
        Unit::Fixed(..1_000_000) => DataType::Timestamp(TimeUnit::Microsecond, None),
        _ => DataType::Timestamp(TimeUnit::Second, None),
    })
}
