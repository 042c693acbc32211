//! The journal's lines. This is a released format: what an earlier ddlq wrote must keep its meaning.
//!
//! A line is a CRC-32 in eight hex digits, a space and JSON. The first is a [`Header`], and the others are [`Record`]s.

use std::io;

use ddlq_protocol::Outcome;
use ddlq_queue::Submission;
use ddlq_store::Node;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::Catalog;

/// An entry's identity. Names return after a queue is reset, and transaction ids after an ensemble is rebuilt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) czxid: i64,
    pub(crate) entry: String,
    /// The entry's creation time. Missing from what the first release wrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) ctime: Option<i64>,
    /// For a key without a `ctime`: when its journal had last been written, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) recorded_before: Option<i64>,
}

impl Key {
    /// The entry's data is no part of it, since people edit entries, as to take a password out.
    pub(crate) fn new(entry: &str, node: &Node) -> Self {
        Self { czxid: node.stat.czxid, entry: entry.into(), ctime: Some(node.stat.ctime), recorded_before: None }
    }

    pub(crate) fn of_submission(entry: &Submission) -> Self {
        Self { czxid: entry.czxid, entry: entry.name.clone(), ctime: Some(entry.create_time), recorded_before: None }
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Finished {
    pub(crate) code: i32,
    pub(crate) message: String,
    /// The shard that this host ran it for, and must tell.
    pub(crate) executed_for: Option<String>,
}

impl Finished {
    pub(crate) fn outcome(&self) -> Outcome {
        Outcome { code: self.code, message: self.message.clone() }
    }
}

impl From<Outcome> for Finished {
    fn from(Outcome { code, message }: Outcome) -> Self {
        Self { code, message, executed_for: None }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) ddlq_journal: u64,
    #[serde(default)]
    /// The UUID by which this worker knows its own markers after a restart.
    pub(super) worker: String,
    #[serde(default)]
    pub(super) host: String,
    /// The statement that the engine may still be running. It is kept here because its entry may be gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) in_doubt: Option<Key>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Started(Key),
    /// The engine never got the statement.
    NotStarted(Key),
    Finished {
        key: Key,
        result: Finished,
        changes: Vec<(String, Option<String>)>,
    },
    Catalog(Catalog),
}

pub(super) fn encode(record: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_string(record)?;
    Ok(format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes())).into_bytes())
}

/// `None` if the line is damaged.
pub(super) fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let (checksum, json) = str::from_utf8(line).ok()?.trim_end().split_once(' ')?;
    if u32::from_str_radix(checksum, 16) != Ok(crc32fast::hash(json.as_bytes())) {
        return None;
    }
    serde_json::from_str(json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_changed_byte_reads_as_another_record() {
        let key = Key::new("query-0000000007", &Node::default());
        let line = encode(&key).unwrap();
        assert_eq!(decode(&line), Some(key));
        for position in 0..line.len() {
            let mut damaged = line.clone();
            damaged[position] = b'~';
            assert_eq!(decode::<Key>(&damaged), None, "byte {position}");
        }
    }
}
