//! One thing that the recorder saw. `docs/history.md` describes the rows as they are stored.

use bytes::Bytes;
use ddlq_protocol::Timestamp;
use ddlq_store::{Node, Stat};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The znode is in a checkpoint.
    Present,
    Appeared,
    /// Its data or its stat is new.
    Changed,
    /// Its children have gone in the rows before.
    Gone,
    /// It is there, but cannot be read. The value says why, and is empty if access was refused.
    Unreadable,
    /// All that happened up to this time is in the rows before.
    Checked,
    /// The path is the one that the log's next entry is to have.
    NextEntry,
    /// Nothing was recorded from `since` on. The value says why.
    NotRecorded,
    /// The entries from the one at the path to the one named in the value came and went after `since`.
    Unseen,
    /// The queue was deleted, or its numbering went back, after `since`.
    Reset,
}

const NAMES: [(Event, &str); 10] = [
    (Event::Present, "present"),
    (Event::Appeared, "appeared"),
    (Event::Changed, "changed"),
    (Event::Gone, "gone"),
    (Event::Unreadable, "unreadable"),
    (Event::Checked, "checked"),
    (Event::NextEntry, "next_entry"),
    (Event::NotRecorded, "not_recorded"),
    (Event::Unseen, "unseen"),
    (Event::Reset, "reset"),
];

impl Event {
    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, known)| *known == name).map(|(event, _)| *event)
    }
}

/// It has no `Debug`, since the value may hold secrets.
#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) time: Timestamp,
    pub(crate) event: Event,
    pub(crate) path: String,
    pub(crate) value: Bytes,
    pub(crate) stat: Option<Stat>,
    pub(crate) since: Option<Timestamp>,
}

impl Row {
    pub(crate) fn new(time: Timestamp, event: Event, path: impl Into<String>) -> Self {
        Self { time, event, path: path.into(), value: Bytes::new(), stat: None, since: None }
    }

    pub(crate) fn with_node(self, node: Node) -> Self {
        Self { value: node.data, stat: Some(node.stat), ..self }
    }

    pub(crate) fn with_text(self, text: impl Into<String>) -> Self {
        Self { value: text.into().into(), ..self }
    }

    pub(crate) fn since(self, since: Timestamp) -> Self {
        Self { since: Some(since), ..self }
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.value).into()
    }

    /// Roughly the memory that it takes.
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + self.path.len() + self.value.len()
    }
}
