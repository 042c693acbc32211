//! Times in strings, as ClickHouse's conversions read them.

use std::sync::LazyLock;

use chrono::{DateTime, TimeDelta};
use chrono_tz::Tz;
use regex::Regex;

/// The fraction after the seconds of a clock time or of a Unix time.
static FRACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?::[0-9]{2}|^[0-9]{9,10})([.,][0-9]+)").expect("the pattern is valid"));

/// Reads a time to the nanosecond. `zone` applies when the text names none.
pub(crate) fn read_time(text: &str, zone: Tz) -> Option<DateTime<Tz>> {
    let mut text = text.trim().to_owned();
    let mut nanoseconds = 0;
    if let Some(fraction) = FRACTION.captures(&text).and_then(|found| found.get(1)).map(|found| found.range()) {
        nanoseconds = format!("{:0<9.9}", &text[fraction.start + 1..fraction.end]).parse().ok()?;
        text.replace_range(fraction, "");
    }
    // What a number means depends on its length. Only 9, 10 and 13 digits are a Unix time.
    if text.parse::<f64>().is_ok() {
        let digits = Some(&*text).filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()))?;
        text = match digits.len() {
            9 | 10 | 13 => text,
            length @ (4 | 6 | 8 | 12 | 14) => {
                let full = format!("{digits}{}", &"00000101000000"[length..]);
                let part = |from: usize, to: usize| &full[from..to];
                format!(
                    "{}-{}-{} {}:{}:{}",
                    part(0, 4),
                    part(4, 6),
                    part(6, 8),
                    part(8, 10),
                    part(10, 12),
                    part(12, 14)
                )
            }
            _ => return None,
        };
    }
    let whole = DateTime::from_timestamp_millis(ddlq_store::snapshot::parse_time(&text, zone)?)?;
    Some((whole + TimeDelta::nanoseconds(nanoseconds)).with_timezone(&zone))
}
