//! The times in a snapshot, however they were exported.

use chrono_tz::Tz;
use ddlq_protocol::Timestamp;
use ddlq_protocol::time::{parse_calendar_time, within_calendar};

/// As seconds, a larger number would be after the year 5000, so it must be milliseconds.
const MAX_UNIX_SECONDS: f64 = 1e11;

/// Reads a time as milliseconds since 1970: year first (ClickHouse's way or ISO 8601), or a Unix time in seconds or
/// milliseconds. `zone` applies when the text names none. Day-first and month-first dates are refused as ambiguous.
pub fn parse_time(text: &str, zone: Tz) -> Option<i64> {
    let text = text.trim();
    let time = parse_calendar_time(text, zone).or_else(|| parse_unix_time(text))?;
    Some(time.as_millis())
}

fn parse_unix_time(text: &str) -> Option<Timestamp> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let milliseconds = if number < MAX_UNIX_SECONDS { number * 1e3 } else { number };
    within_calendar(Timestamp::from_millis(milliseconds.round() as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_a_compact_date_or_else_a_unix_time() {
        for text in ["1798194600", " 1798194600000 ", "1798194600.0", "202612251030"] {
            assert_eq!(parse_time(text, Tz::UTC), Some(1_798_194_600_000), "{text}");
        }
        for text in ["1e30", "-1e9", "nan"] {
            assert_eq!(parse_time(text, Tz::UTC), None, "{text}");
        }
    }
}
