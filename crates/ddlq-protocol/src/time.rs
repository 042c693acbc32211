//! Moments, and the ways in which ClickHouse and people write them.

use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Timelike, Utc};
use chrono_tz::Tz;

/// A moment, to the millisecond, as znodes are stamped. A znode can hold any time, so no arithmetic on it overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(i64);

impl Timestamp {
    /// From milliseconds since 1970.
    pub const fn from_millis(milliseconds: i64) -> Self {
        Self(milliseconds)
    }

    /// As milliseconds since 1970.
    pub const fn as_millis(self) -> i64 {
        self.0
    }

    /// As whole seconds since 1970.
    pub const fn as_secs(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// As a date and a time of day. One that no calendar holds reads 1970.
    pub fn in_zone(self, zone: Tz) -> DateTime<Tz> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default().with_timezone(&zone)
    }

    /// For a message, such as `2026-01-31 09:30:00 UTC`.
    pub fn to_utc_text(self) -> String {
        self.in_zone(Tz::UTC).format("%Y-%m-%d %H:%M:%S UTC").to_string()
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(DateTime::<Utc>::from(time).timestamp_millis())
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// The time from `earlier` to this. It is zero if `earlier` is later, as it can be when clocks differ.
impl Sub for Timestamp {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        if self < earlier { Duration::ZERO } else { Duration::from_millis(self.0.abs_diff(earlier.0)) }
    }
}

/// The zone with this IANA name, in any letter case.
pub fn parse_zone(name: &str) -> Result<Tz, &'static str> {
    let zone = chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
    zone.ok_or("name a zone such as UTC or Europe/Berlin")
}

/// Reads a date that begins with its year, and perhaps a time and an offset: ClickHouse's way, or ISO 8601. `zone`
/// applies when the text names none. Day-first and month-first dates are refused as ambiguous.
pub fn parse_calendar_time(text: &str, zone: Tz) -> Option<Timestamp> {
    let time = parse_compact(text, zone).or_else(|| parse_with_separators(text, zone))?;
    within_calendar(Timestamp(time))
}

/// `time`, if it is from 1970 to 9999 in some zone. Any other is a mistake in what was written.
pub fn within_calendar(time: Timestamp) -> Option<Timestamp> {
    const LAST_DAY_OF_1969: Timestamp = Timestamp(-86_400_000);
    const YEAR_10000: Timestamp = Timestamp(253_402_300_800_000);
    (LAST_DAY_OF_1969..YEAR_10000).contains(&time).then_some(time)
}

/// `20261225`, `202612251030` or `20261225T103000Z`. As Unix times these would be before 1977 or after 2600.
fn parse_compact(text: &str, zone: Tz) -> Option<i64> {
    let (date, rest) = text.split_at_checked(8)?;
    let rest = rest.strip_prefix(['T', 't']).unwrap_or(rest);
    let (clock, offset) = rest.split_at(leading_digits(rest));
    if !date.starts_with("20") || !matches!(clock.len(), 0 | 4 | 6) {
        return None;
    }
    let local = NaiveDateTime::parse_from_str(&format!("{date} {clock:0<6}"), "%Y%m%d %H%M%S").ok()?;
    parse_with_separators(&format!("{local}{offset}"), zone)
}

fn parse_with_separators(text: &str, zone: Tz) -> Option<i64> {
    let text = text.to_ascii_uppercase().replace(" UTC", "Z").replace(" GMT", "Z").replace(',', ".");
    let (date, clock) = text.split_once([' ', 'T']).unwrap_or((&text, "00:00"));
    if leading_digits(date) != 4 {
        return None;
    }
    let date = NaiveDate::parse_from_str(&date.replace(['/', '.'], "-"), "%Y-%m-%d").ok()?;
    let text = format!("{date} {}", clock.trim());
    for format in ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"] {
        if let Ok(time) = DateTime::parse_from_str(&text, &format!("{format} %#z")) {
            return Some(time.timestamp_millis());
        }
        if let Ok(local) = NaiveDateTime::parse_from_str(&text, format) {
            return Some(resolve_local_time(local, zone)?.timestamp_millis());
        }
    }
    None
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// A local time as ClickHouse takes it. An hour that the clocks repeat means the first, and one that they skip means
/// the hour before, or after if that would be another day.
pub fn resolve_local_time(local: NaiveDateTime, zone: Tz) -> Option<DateTime<Tz>> {
    if let Some(time) = zone.from_local_datetime(&local).earliest() {
        return Some(time);
    }
    let shift = TimeDelta::hours(if local.hour() == 0 { 1 } else { -1 });
    zone.from_local_datetime(&local.checked_add_signed(shift)?).earliest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        let first = Timestamp(i64::MIN);
        let last = Timestamp(i64::MAX);
        assert_eq!(Timestamp(1) + Duration::MAX, last);
        assert_eq!(last - first, Duration::from_millis(u64::MAX));
        assert_eq!(first - last, Duration::ZERO);
    }

    #[test]
    fn spellings_of_one_moment_read_alike() {
        let berlin = parse_zone("europe/berlin").unwrap();
        for text in ["2026-12-25 11:30", "2026/12/25 11:30:00", "2026-12-25t10:30:00,0z", "20261225T1230+02:00"] {
            assert_eq!(parse_calendar_time(text, berlin), Some(Timestamp(1_798_194_600_000)), "{text}");
        }
        for text in ["25.12.2026", "12/11/26", "1969-01-01", "2026122510", ""] {
            assert_eq!(parse_calendar_time(text, berlin), None, "{text}");
        }
    }

    #[test]
    fn an_hour_that_the_clocks_skip_means_the_one_before() {
        let at = |text| parse_calendar_time(text, Tz::Europe__Berlin);
        assert_eq!(at("2026-03-29 02:30"), at("2026-03-29 01:30"));
    }
}
