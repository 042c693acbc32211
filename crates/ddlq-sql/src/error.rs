//! Errors, sorted by whose fault they are.

use datafusion::common::{Column, DataFusionError, SchemaError};
use ddlq_protocol::{codes, mask};
use ddlq_tables::QueueError;

use crate::hidden;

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

/// [`Error::Query`] holds only a message, so the words that its constructors put in it are what tells its kinds apart.
const SYNTAX: &str = "syntax error: ";
const UNKNOWN_COLUMN: &str = "unknown column ";
const UNKNOWN_TABLE: &str = "unknown table ";
const UNKNOWN_FUNCTION: &str = "unknown function ";
const UNKNOWN_DATABASE: &str = "unknown database ";
const UNKNOWN_SETTING: &str = "unknown setting ";
const MISSING_PARAMETER: &str = "no value for parameter ";
const BAD_PARAMETER: &str = "wrong value for parameter ";
const ONLY_READS: &str = ", since SQL here only reads";
const OUT_OF_MEMORY: &str = "the query needs more memory than is allowed; narrow it with WHERE or LIMIT";
const TOO_LONG: &str = " bytes long and the limit is ";
const NOT_IMPLEMENTED: &str = "not supported: ";
const UNSUPPORTED: &str = " is not supported; ";

/// Column names that published queries get wrong, with the one that is meant.
const COMMON_MISTAKES: &[(&str, &str)] =
    &[("state", "status"), ("entry_time", "query_create_time"), ("host_address", "host")];

impl Error {
    /// The nearest of ClickHouse's error codes. A wrong query with no closer one has 36, `BAD_ARGUMENTS`.
    pub fn code(&self) -> i32 {
        match self {
            Self::Query(message) if message.starts_with(SYNTAX) => codes::SYNTAX_ERROR,
            Self::Query(message) if message.starts_with(UNKNOWN_COLUMN) => codes::UNKNOWN_IDENTIFIER,
            Self::Query(message) if message.starts_with(UNKNOWN_TABLE) => codes::UNKNOWN_TABLE,
            Self::Query(message) if message.starts_with(UNKNOWN_FUNCTION) => codes::UNKNOWN_FUNCTION,
            Self::Query(message) if message.starts_with(UNKNOWN_DATABASE) => codes::UNKNOWN_DATABASE,
            Self::Query(message) if message.starts_with(UNKNOWN_SETTING) => codes::UNKNOWN_SETTING,
            Self::Query(message) if message.starts_with(MISSING_PARAMETER) => codes::UNKNOWN_QUERY_PARAMETER,
            Self::Query(message) if message.starts_with(BAD_PARAMETER) => codes::BAD_QUERY_PARAMETER,
            Self::Query(message) if message.contains(ONLY_READS) => codes::READONLY,
            Self::Query(message) if message.starts_with(NOT_IMPLEMENTED) || message.contains(UNSUPPORTED) => {
                codes::NOT_IMPLEMENTED
            }
            Self::Query(_) => codes::BAD_ARGUMENTS,
            Self::Limit(message) if message == OUT_OF_MEMORY => codes::MEMORY_LIMIT_EXCEEDED,
            Self::Limit(message) if message.contains(TOO_LONG) => codes::QUERY_IS_TOO_LARGE,
            Self::Limit(_) => codes::LIMIT_EXCEEDED,
            Self::Queue(_) => codes::KEEPER_EXCEPTION,
            Self::Internal(_) => codes::LOGICAL_ERROR,
        }
    }

    pub(crate) fn query(message: impl AsRef<str>) -> Self {
        Self::Query(mask::message(&hidden::visible(message.as_ref())).into_owned())
    }

    pub(crate) fn unsupported(feature: &str, instead: &str) -> Self {
        Self::query(format!("{feature}{UNSUPPORTED}{instead}"))
    }

    pub(crate) fn too_long(bytes: usize) -> Self {
        Self::Limit(format!("the query is {bytes}{TOO_LONG}{}; shorten it", crate::MAX_QUERY_BYTES))
    }

    pub(crate) fn syntax(problem: &str) -> Self {
        Self::query(format!("{SYNTAX}{problem}"))
    }

    pub(crate) fn unknown_table(name: &str, hint: &str) -> Self {
        Self::query(format!("{UNKNOWN_TABLE}{name}; {hint}"))
    }

    pub(crate) fn unknown_database(name: &str) -> Self {
        Self::query(format!("{UNKNOWN_DATABASE}{name}; leave it out, or name one that SHOW DATABASES lists"))
    }

    pub(crate) fn unknown_setting(name: &str) -> Self {
        Self::query(format!("{UNKNOWN_SETTING}{name}; leave it out, or name one that system.settings lists"))
    }

    pub(crate) fn missing_parameter(name: &str) -> Self {
        Self::query(format!("{MISSING_PARAMETER}{name}; send it as param_{name}"))
    }

    /// The value is not quoted, since it may be a secret.
    pub(crate) fn bad_parameter(name: &str, type_name: &str) -> Self {
        Self::query(format!("{BAD_PARAMETER}{name}; write it as TabSeparated has a value of type {type_name}"))
    }

    /// `what` is such as `DROP is refused`, and `advice` begins with a semicolon if there is any.
    pub(crate) fn only_reads(what: &str, advice: &str) -> Self {
        Self::query(format!("{what}{ONLY_READS}{advice}"))
    }

    pub(crate) fn unknown_function(name: &str, hint: &str) -> Self {
        Self::query(format!("{UNKNOWN_FUNCTION}{name}; {hint}"))
    }

    /// `counts` are the numbers of arguments that the function does take.
    pub(crate) fn wrong_argument_count(function: &str, counts: impl Iterator<Item = usize>) -> Self {
        let counts: Vec<_> = counts.take(4).map(|count| count.to_string()).collect();
        let more = if counts.len() == 4 { " or more" } else { "" };
        Self::query(format!("function {function} takes {}{more} arguments here", counts.join(" or ")))
    }

    fn unknown_column(column: &Column, known: &[Column]) -> Self {
        let mut names = Vec::new();
        for name in known.iter().map(|known| hidden::visible(&known.name)) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let mistake = COMMON_MISTAKES
            .iter()
            .find(|(written, meant)| *written == column.name && names.iter().any(|name| name == meant));
        let meant = mistake.map(|(_, meant)| *meant).or_else(|| closest(&column.name, &names).map(String::as_str));
        let hint = meant.map(|meant| format!("did you mean {meant}? ")).unwrap_or_default();
        let known = if names.is_empty() {
            "a string needs single quotes".into()
        } else {
            format!("known here: {}", names.join(", "))
        };
        Self::query(format!("{UNKNOWN_COLUMN}{}; {hint}{known}", column.flat_name()))
    }
}

/// DataFusion has no variants for some faults, so those are known by its words.
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(cause) if let Some(cause) = cause.downcast_ref::<QueueError>() => {
                Self::Queue(cause.clone())
            }
            DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Self>() => own.clone(),
            DataFusionError::SchemaError(cause, _)
                if let SchemaError::FieldNotFound { field, valid_fields } = &**cause =>
            {
                Self::unknown_column(field, valid_fields)
            }
            DataFusionError::ResourcesExhausted(_) => Self::Limit(OUT_OF_MEMORY.into()),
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
            DataFusionError::NotImplemented(message) => Self::query(format!("{NOT_IMPLEMENTED}{message}")),
            other => Self::query(other.strip_backtrace()),
        }
    }
}

/// For an error that has to pass through DataFusion. It comes out as it went in.
impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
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
