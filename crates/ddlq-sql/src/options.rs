//! What the SQL needs to know of its surroundings.

use std::collections::BTreeMap;

use chrono_tz::Tz;

/// What the SQL needs to know of its surroundings. Start from the default and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The zone of `now()` and of times written without one. UTC by default.
    pub timezone: Tz,
    /// Stops `now()` at this time, in milliseconds since 1970.
    pub now: Option<i64>,
    /// What `hostName()` and `FQDN()` return.
    pub host_name: String,
    /// What `getMacro()` returns, by name.
    pub macros: BTreeMap<String, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { timezone: Tz::UTC, now: None, host_name: "ddlq".into(), macros: BTreeMap::new() }
    }
}
