//! Parsers for the values of options.

use std::convert::Infallible;
use std::time::Duration;

use ddlq_protocol::ENTRY_PREFIX;

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    const TEN_YEARS: f64 = 315_360_000.0;
    match text.parse() {
        Ok(seconds @ 0.0..=TEN_YEARS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("give a number of seconds, from 0 to ten years"),
    }
}

pub fn positive_seconds(text: &str) -> Result<Duration, &'static str> {
    let time = seconds(text)?;
    if time.is_zero() { Err("give a number of seconds above 0") } else { Ok(time) }
}

pub fn days(text: &str) -> Result<Duration, &'static str> {
    match text.parse::<f64>() {
        Ok(days) if days > 0.0 && days <= 36_500.0 => Ok(Duration::from_secs_f64(days * 86_400.0)),
        _ => Err("give a number of days above 0, up to a hundred years"),
    }
}

/// An entry's name, which may be typed as its number.
pub fn entry_name(text: &str) -> Result<String, Infallible> {
    Ok(match text.trim_start_matches(ENTRY_PREFIX).parse() {
        Ok(number) => ddlq_protocol::entry_name(number),
        Err(_) => text.to_owned(),
    })
}

/// SQL that was given as an argument, unless it is the name of a file.
pub fn sql(text: String) -> anyhow::Result<String> {
    if text.ends_with(".sql") && !text.contains(char::is_whitespace) {
        anyhow::bail!("{text:?} is no SQL; to read a file of that name, put --file before it");
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_are_finite_and_not_negative() {
        assert_eq!(seconds("0.5"), Ok(Duration::from_millis(500)));
        assert!(["-1", "nan", "inf", "1e30", "1m"].iter().all(|text| seconds(text).is_err()));
        assert!(seconds("0").is_ok() && positive_seconds("0").is_err());
    }

    #[test]
    fn the_name_of_a_file_is_not_taken_for_sql() {
        assert!(sql("release-7.sql".into()).unwrap_err().to_string().contains("--file"));
        assert!(sql("SELECT * FROM logs.sql".into()).is_ok());
    }

    #[test]
    fn an_entry_may_be_typed_as_its_number() {
        let names = ["42", "query-42", "notes"].map(|text| entry_name(text).unwrap());
        assert_eq!(names, ["query-0000000042", "query-0000000042", "notes"]);
    }
}
