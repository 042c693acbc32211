//! Errors, sorted by whose fault they are.

use datafusion::common::{DataFusionError, SchemaError};
use ddlq_protocol::mask;
use ddlq_tables::QueueError;

use crate::rewrite::visible_name;

/// The result of planning or running a query.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query failed. Messages about the query have their secrets masked.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The query is wrong, or uses something that is not implemented.
    #[error("{0}")]
    Query(String),
    /// The query is past a limit on size or memory.
    #[error("{0}")]
    Limit(String),
    /// The queue cannot be read.
    #[error(transparent)]
    Queue(QueueError),
    /// A fault in ddlq or DataFusion.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn query(message: impl AsRef<str>) -> Self {
        Self::Query(mask::message(&visible_name(message.as_ref())).into_owned())
    }

    pub(crate) fn unsupported(feature: &str, instead: &str) -> Self {
        Self::query(format!("{feature} is not supported; {instead}"))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(cause) if let Some(cause) = cause.downcast_ref::<QueueError>() => {
                Self::Queue(cause.clone())
            }
            DataFusionError::SchemaError(cause, _)
                if let SchemaError::FieldNotFound { field, valid_fields } = &**cause =>
            {
                let mut names: Vec<_> = valid_fields.iter().map(|valid| visible_name(&valid.name)).collect();
                let mut seen = std::collections::HashSet::new();
                names.retain(|name| seen.insert(name.clone()));
                let hint = match (field.name.as_str(), closest(&field.name, &names)) {
                    ("state", _) if seen.contains("status") => "did you mean status? ".into(),
                    ("entry_time", _) if seen.contains("query_create_time") => {
                        "did you mean query_create_time? ".into()
                    }
                    ("host_address", _) if seen.contains("host") => "did you mean host? ".into(),
                    (_, Some(name)) => format!("did you mean {name}? "),
                    (_, None) => String::new(),
                };
                let known = if names.is_empty() {
                    "a string needs single quotes".into()
                } else {
                    format!("known here: {}", names.join(", "))
                };
                Self::query(format!("unknown column {}; {hint}{known}", field.flat_name()))
            }
            DataFusionError::ResourcesExhausted(_) => {
                Self::Limit("the query needs more memory than is allowed; narrow it with WHERE or LIMIT".into())
            }
            DataFusionError::Plan(message) if let Some(column) = ungrouped_column(message) => Self::query(format!(
                "column {column} stands beside an aggregate function but is not in GROUP BY; add it to GROUP BY, or \
                 wrap it in any()"
            )),
            DataFusionError::Internal(message)
            | DataFusionError::NotImplemented(message)
            | DataFusionError::Plan(message)
                if message.contains("Unnest should be rewritten") =>
            {
                Self::unsupported("arrayJoin in this place", "put it in a subquery")
            }
            DataFusionError::Internal(message) => {
                Self::Internal(format!("the query could not be planned: {}", mask::message(message)))
            }
            DataFusionError::Plan(message) | DataFusionError::Execution(message) => Self::query(message),
            DataFusionError::NotImplemented(message) => Self::query(format!("not supported: {message}")),
            other => Self::query(other.strip_backtrace()),
        }
    }
}

fn ungrouped_column(message: &str) -> Option<&str> {
    let (before, _) = message.split_once("\" must appear in the GROUP BY clause")?;
    before.rsplit(['"', '.']).next()
}

/// The candidate that `name` is most likely a slip for.
pub(crate) fn closest<'a>(name: &str, candidates: &'a [String]) -> Option<&'a String> {
    let name: String = name.to_lowercase().chars().take(100).collect();
    let likeness = |candidate: &String| {
        let candidate = candidate.to_lowercase();
        let bonus = if name.len() > 2 && candidate.contains(&name) { 0.4 } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&name, &candidate) + bonus
    };
    candidates.iter().filter(|candidate| likeness(candidate) > 0.55).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
