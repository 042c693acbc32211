//! Small pieces of text for findings.

use std::time::Duration;

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::replication::TableName;

use crate::EntryState;
use crate::surroundings::tables::Target;

/// Leads to a step that acknowledges.
pub(super) const ONCE_DEALT_WITH: &str = "Once it is dealt with, say so, and it stops alerting:";

/// A length of time, roughly.
pub(super) fn roughly(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// A length of time in milliseconds, roughly.
pub fn duration(milliseconds: i64) -> String {
    roughly(Duration::from_millis(milliseconds.try_into().unwrap_or(0)))
}

/// `text` as one word of a shell command. Names come from znodes, and the command is meant to be pasted.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/,@%+=".contains(c));
    if is_plain {
        return text.into();
    }
    let text = text.replace(char::is_control, "?");
    // SQL is full of single quotes, and reads better between double ones where a shell takes those literally.
    if text.contains('\'') && !text.contains(['"', '$', '`', '\\', '!']) {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Ends a server's message, so that a sentence can follow it.
pub(super) fn with_full_stop(text: &str) -> String {
    if text.ends_with(['.', '…']) { text.into() } else { format!("{text}.") }
}

pub(super) fn entries(count: usize) -> String {
    format!("{count} {}", if count == 1 { "entry" } else { "entries" })
}

/// Such as `1 part` or `3 parts`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The condition that picks a table from ClickHouse's system tables, and from ours.
pub(super) fn where_table(name: &TableName) -> String {
    format!("WHERE database = {} AND table = {}", quote_string(&name.database), quote_string(&name.table))
}

/// The same for a table whose database may be unknown.
pub(super) fn where_target(target: &Target) -> String {
    match &target.database {
        Some(database) => where_table(&TableName { database: database.clone(), table: target.table.clone() }),
        None => format!("WHERE table = {}", quote_string(&target.table)),
    }
}

pub(super) fn described(entry: &EntryState) -> String {
    format!("{} ({})", entry.name(), entry.submission.summary(70))
}

/// The sentence with which the findings on an idle host begin.
pub(super) fn has_not_started(entry: &EntryState, idle_for: Duration) -> String {
    format!("It has not started {} in {}.", described(entry), roughly(idle_for))
}
