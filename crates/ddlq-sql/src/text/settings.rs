//! The `FORMAT` and `SETTINGS` clauses.

use ddlq_protocol::lexer::{Token, TokenKind};

use crate::{Error, Result};

/// Settings that tune how a server works and cannot change an answer here.
const WITHOUT_EFFECT: &[&str] = &[
    "allow_experimental_analyzer",
    "enable_analyzer",
    "log_comment",
    "log_queries",
    "max_block_size",
    "max_execution_time",
    "max_memory_usage",
    "max_threads",
    "prefer_localhost_replica",
    "priority",
    "readonly",
    "skip_unavailable_shards",
    "use_hedged_requests",
    "use_query_cache",
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) unrestricted_reads: Option<bool>,
    pub(crate) expects_null_from_joins: bool,
}

impl Settings {
    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let switch = || match value.to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(Error::query(format!("setting {name} takes 0 or 1"))),
        };
        match name {
            "allow_unrestricted_reads_from_keeper" => self.unrestricted_reads = Some(switch()?),
            "join_use_nulls" if switch()? => self.expects_null_from_joins = true,
            "output_format_json_quote_64bit_integers" if !switch()? => {}
            _ if WITHOUT_EFFECT.contains(&name) => {}
            _ => return Err(Error::unsupported(&format!("setting {name} = {value}"), "remove it from SETTINGS")),
        }
        Ok(())
    }
}

pub(super) fn ends_in_vertical(tokens: &[Token]) -> bool {
    matches!(tokens, [.., backslash, letter] if backslash.is("\\") && letter.text == "G")
}

/// Removes both clauses from `tokens`.
pub(super) fn take(tokens: &mut Vec<Token>) -> Result<(Option<String>, Settings)> {
    let mut settings = Settings::default();
    let mut kept = Vec::with_capacity(tokens.len());
    let mut rest = &tokens[..];
    while let Some((first, after)) = rest.split_first() {
        rest = after;
        // `settings` is a column too, but is then never followed by `name =`.
        if !(first.is("SETTINGS") && matches!(rest, [name, sign, ..] if name.is_name() && sign.is("="))) {
            kept.push(*first);
            continue;
        }
        loop {
            let value_at = if rest.get(2).is_some_and(|sign| sign.is("-")) { 3 } else { 2 };
            let (Some([name, sign, .., value]), Some(after)) = (rest.get(..=value_at), rest.get(value_at + 1..)) else {
                return Err(Error::query("syntax error: SETTINGS takes name = value pairs"));
            };
            if !sign.is("=") || value.kind == TokenKind::Symbol {
                return Err(Error::query("syntax error: SETTINGS takes name = value pairs"));
            }
            settings.set(&name.value(), &value.value())?;
            rest = after;
            let Some(after) = rest.split_first().filter(|(comma, _)| comma.is(",")) else { break };
            rest = after.1;
        }
    }
    // Before a column that is called `format` comes an operator or one of these words.
    const BEFORE_A_NAME: &[&str] = &["SELECT", "DISTINCT", "BY", "AS", "FROM", "JOIN", "WHERE", "AND", "OR", "NOT"];
    let format = match &kept[..] {
        _ if ends_in_vertical(&kept) => Some("Vertical".to_owned()),
        [.., before, keyword, name] if keyword.is("FORMAT") && name.is_name() && !before.is_any(BEFORE_A_NAME) => {
            (before.kind != TokenKind::Symbol || before.nesting() < 0 || before.is("*")).then(|| name.value())
        }
        _ => None,
    };
    kept.truncate(kept.len() - if format.is_some() { 2 } else { 0 });
    *tokens = kept;
    Ok((format, settings))
}
