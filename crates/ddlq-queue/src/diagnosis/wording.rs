//! Small pieces of text for findings.

use std::time::Duration;

use crate::EntryState;

pub(super) fn milliseconds(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A length of time in milliseconds, roughly.
pub fn duration(milliseconds: i64) -> String {
    match milliseconds.max(0) / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// `text` as one word of a shell command. Names come from znodes, and the command is meant to be pasted.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/,@%+=".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace(char::is_control, "?").replace('\'', r"'\''")) }
}

pub(super) fn entries(count: usize) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

pub(super) fn described(entry: &EntryState) -> String {
    format!("{} ({})", entry.name(), entry.submission.summary(70))
}

/// The first few items, and how many more there are.
pub(super) fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(3).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
