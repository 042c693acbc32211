//! The `FORMAT` and `SETTINGS` clauses.

use ddlq_protocol::lexer::{Token, TokenKind};
use ddlq_protocol::script;

use crate::{Error, Result};

/// Settings that tune how a server works and cannot change an answer here.
const WITHOUT_EFFECT: &[&str] = &[
    "add_http_cors_header",
    "allow_experimental_analyzer",
    "async_insert",
    "cancel_http_readonly_queries_on_client_close",
    "cast_string_to_dynamic_use_inference",
    "date_time_input_format",
    "enable_analyzer",
    "enable_http_compression",
    "http_headers_progress_interval_ms",
    "http_response_buffer_size",
    "http_wait_end_of_query",
    "http_write_exception_in_output_format",
    "http_zlib_compression_level",
    "log_comment",
    "log_queries",
    "low_cardinality_allow_in_native_format",
    "max_block_size",
    "max_execution_time",
    "max_memory_usage",
    "max_threads",
    "network_compression_method",
    "output_format_arrow_string_as_string",
    "output_format_binary_write_json_as_string",
    "output_format_native_write_json_as_string",
    "prefer_localhost_replica",
    "priority",
    "readonly",
    "send_logs_level",
    "send_progress_in_http_headers",
    "skip_unavailable_shards",
    "use_hedged_requests",
    "use_query_cache",
    "wait_for_async_insert",
];
/// Settings that are taken at 0, which is how things are here.
const ALWAYS_OFF: &[&str] = &[
    "empty_result_for_aggregation_by_empty_set",
    "limit",
    "max_result_rows",
    "output_format_json_quote_64bit_integers",
];
const UNRESTRICTED_READS: &str = "allow_unrestricted_reads_from_keeper";
const JOIN_USE_NULLS: &str = "join_use_nulls";

/// A query for the rows of `system.settings`. Drivers read it to learn which settings they may send.
pub(crate) fn settings_table() -> String {
    let row = |name: &str, value: u8, is_fixed: bool| format!("('{name}', '{value}', {})", u8::from(is_fixed));
    let mut rows = vec![row(UNRESTRICTED_READS, 0, false), row(JOIN_USE_NULLS, 1, false)];
    rows.extend(WITHOUT_EFFECT.iter().map(|name| row(name, 0, false)));
    rows.extend(ALWAYS_OFF.iter().map(|name| row(name, 0, true)));
    rows.sort();
    let columns = "column1 AS name, column2 AS \"value\", \"toUInt8\"(0) AS changed, \"toUInt8\"(column3) AS readonly";
    format!("SELECT {columns} FROM (VALUES {})", rows.join(", "))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) unrestricted_reads: Option<bool>,
    pub(crate) expects_null_from_joins: bool,
}

impl Settings {
    pub(super) fn of_client(pairs: &[(String, String)]) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in pairs {
            let mut known = [UNRESTRICTED_READS, JOIN_USE_NULLS].iter().chain(WITHOUT_EFFECT).chain(ALWAYS_OFF);
            if !known.any(|known| known == name) {
                return Err(Error::unknown_setting(name));
            }
            settings.set(name, value)?;
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let switch = || match value.to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(Error::query(format!("setting {name} takes 0 or 1"))),
        };
        match name {
            UNRESTRICTED_READS => self.unrestricted_reads = Some(switch()?),
            JOIN_USE_NULLS if switch()? => self.expects_null_from_joins = true,
            _ if ALWAYS_OFF.contains(&name) && matches!(switch(), Ok(false)) => {}
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ => return Err(Error::unsupported(&format!("setting {name} = {value}"), "leave that setting out")),
        }
        Ok(())
    }
}

/// Removes every `SETTINGS` clause from `tokens`, and adds it to `settings`.
pub(super) fn take_settings(tokens: &mut Vec<Token>, settings: &mut Settings) -> Result<()> {
    let mut kept = Vec::with_capacity(tokens.len());
    let mut rest = &tokens[..];
    while let [first, after @ ..] = rest {
        // `settings` is a column too, but is then never followed by `name =`.
        if first.is("SETTINGS") && matches!(after, [name, sign, ..] if name.is_name() && sign.is("=")) {
            rest = read_pair(after, settings)?;
            while let [comma, after @ ..] = rest
                && comma.is(",")
            {
                rest = read_pair(after, settings)?;
            }
        } else {
            kept.push(*first);
            rest = after;
        }
    }
    *tokens = kept;
    Ok(())
}

/// Reads the `name = value` at the start of `tokens`, and returns what follows it.
fn read_pair<'t, 'a>(tokens: &'t [Token<'a>], settings: &mut Settings) -> Result<&'t [Token<'a>]> {
    let malformed = || Error::syntax("SETTINGS takes name = value pairs");
    let [name, sign, rest @ ..] = tokens else { return Err(malformed()) };
    let unsigned = if rest.first().is_some_and(|minus| minus.is("-")) { &rest[1..] } else { rest };
    let [value, rest @ ..] = unsigned else { return Err(malformed()) };
    if !sign.is("=") || value.kind == TokenKind::Symbol {
        return Err(malformed());
    }
    settings.set(&name.value(), &value.value())?;
    Ok(rest)
}

/// Removes a final `FORMAT` clause or `\G`, and returns the format's name.
pub(super) fn take_format(tokens: &mut Vec<Token>) -> Option<String> {
    // Before a column that is called `format` comes an operator or one of these words.
    const BEFORE_A_NAME: &[&str] = &["SELECT", "DISTINCT", "BY", "AS", "FROM", "JOIN", "WHERE", "AND", "OR", "NOT"];
    if script::take_vertical(tokens) {
        return Some("Vertical".into());
    }
    script::take_format(tokens, |before, _| {
        let is_operator = before.kind == TokenKind::Symbol && before.nesting() >= 0 && !before.is("*");
        !is_operator && !before.is_any(BEFORE_A_NAME)
    })
}
