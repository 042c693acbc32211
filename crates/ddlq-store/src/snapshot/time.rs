//! Times as ClickHouse, ddlq and people write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Timelike};
use chrono_tz::Tz;

/// Reads a time as milliseconds since 1970: year first (ClickHouse's way or ISO 8601), or a Unix time in seconds or
/// milliseconds. `zone` applies when the text names none. Day-first and month-first dates are refused as ambiguous.
pub fn parse_time(text: &str, zone: Tz) -> Option<i64> {
    const YEAR_10000: i64 = 253_402_300_800_000;
    let text = text.trim();
    let time = match text.parse::<f64>() {
        _ if let Some(time) = parse_compact_time(text, zone) => Some(time),
        // As seconds, anything larger would be after the year 5000.
        Ok(number) => number.is_finite().then(|| if number < 1e11 { number * 1e3 } else { number }.round() as i64),
        Err(_) => parse_calendar_time(text, zone),
    };
    time.filter(|time| (-86_400_000..YEAR_10000).contains(time))
}

/// `20261225`, `202612251030` or `20261225T103000Z`. As Unix times these would be before 1977 or after 2600.
fn parse_compact_time(text: &str, zone: Tz) -> Option<i64> {
    let (date, rest) = text.split_at_checked(8).filter(|(date, _)| date.starts_with("20"))?;
    let rest = rest.strip_prefix(['T', 't']).unwrap_or(rest);
    let (clock, offset) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let clock = Some(format!("{clock:0<6}")).filter(|_| matches!(clock.len(), 0 | 4 | 6))?;
    let local = NaiveDateTime::parse_from_str(&format!("{date} {clock}"), "%Y%m%d %H%M%S").ok()?;
    parse_calendar_time(&format!("{local}{offset}"), zone)
}

fn parse_calendar_time(text: &str, zone: Tz) -> Option<i64> {
    let text = text.to_ascii_uppercase().replace(" UTC", "Z").replace(" GMT", "Z").replace(',', ".");
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((&text, "00:00"));
    let date = NaiveDate::parse_from_str(&date.replace(['/', '.'], "-"), "%Y-%m-%d")
        .ok()
        .filter(|_| date.bytes().take_while(u8::is_ascii_digit).count() == 4)?;
    let text = format!("{date} {}", rest.trim());
    ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"].iter().find_map(|format| {
        if let Ok(time) = DateTime::parse_from_str(&text, &format!("{format} %#z")) {
            return Some(time.timestamp_millis());
        }
        let local = NaiveDateTime::parse_from_str(&text, format).ok()?;
        Some(resolve_local_time(local, zone)?.timestamp_millis())
    })
}

/// A local time as ClickHouse takes it. An hour that the clocks repeat means the first, and one that they skip means
/// the hour before, or after if that would be another day.
pub fn resolve_local_time(local: NaiveDateTime, zone: Tz) -> Option<DateTime<Tz>> {
    let at = |local| zone.from_local_datetime(&local).earliest();
    at(local).or_else(|| at(local.checked_add_signed(TimeDelta::hours(if local.hour() == 0 { 1 } else { -1 }))?))
}
