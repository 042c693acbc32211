//! From a history's rows back to znodes.

mod absences;
mod load;
mod session;
mod state;
mod store;

pub(crate) use load::{Loaded, load_last_segment};
pub(crate) use state::State;
pub use store::{HistoryStore, Span};
