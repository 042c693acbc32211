//! How much of an ensemble a store holds.

/// Whether a store that lacks a znode shows that the ensemble lacked it too.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// It is the ensemble itself.
    Whole,
    /// It is a copy that holds the replicated tables and databases that this search found.
    Searched(RecordedSearch),
    /// It is a copy that does not say what it holds beside the queue.
    Unstated,
    /// It is a copy that holds the logs of the Replicated databases at this search's places, and no replicated table.
    Logs(RecordedSearch),
}

/// The search for replicated tables and databases by which a copy was made.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct RecordedSearch {
    /// The directories that it started from.
    pub places: Vec<String>,
    /// What it could not reach, in words for the user.
    pub gaps: Vec<String>,
}

impl RecordedSearch {
    /// A search from `places` that left these `gaps`.
    pub fn new(places: Vec<String>, gaps: Vec<String>) -> Self {
        Self { places, gaps }
    }
}
