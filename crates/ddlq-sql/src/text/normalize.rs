//! Rewrites ClickHouse's tokens as text that the parser reads, line for line.

use ddlq_protocol::lexer::{self, Token, TokenKind};

use crate::hidden::{self, LIMIT_BY};
use crate::{Error, Result, functions};

/// Ordinary names in ClickHouse that the parser takes for keywords.
const NAMES: &[&str] = &["cluster", "settings", "format", "database", "user", "top", "sort", "view", "start", "sample"];
/// The same, but only where the query declares them with AS.
const ALIASES: &[&str] = &["current_time", "current_date", "current_timestamp", "localtime", "localtimestamp"];
const UNITS: &[&str] = &["Millisecond", "Second", "Minute", "Hour", "Day", "Week", "Month", "Quarter", "Year"];

pub(super) fn normalize(sql: &str, tokens: &[Token]) -> Result<String> {
    let declared: Vec<_> =
        tokens.windows(2).filter(|pair| pair[0].is("AS") && pair[1].is_any(ALIASES)).map(|pair| pair[1].text).collect();
    let mut parameters = 0;
    // The text that takes each token's place.
    let mut pieces = Vec::with_capacity(tokens.len());
    for (at, token) in tokens.iter().enumerate() {
        if token.is("?") {
            parameters += 1;
            pieces.push(format!("${parameters} "));
        } else if declared.contains(&token.text) {
            pieces.push(quoted('"', token.text));
        } else {
            pieces.push(piece(tokens, at));
        }
    }
    for (at, token) in tokens.iter().enumerate() {
        if token.is("INTERVAL") {
            interval(tokens, at, &mut pieces);
        } else if token.is("IN") && tokens.get(at + 1).is_some_and(|next| next.is("[")) {
            pieces[at + 1] = "(".into();
            if let Some(closing) = pieces.get_mut(lexer::closing_bracket(tokens, at + 1)) {
                *closing = ")".into();
            }
        }
    }
    // These add to pieces, so they come after all that replaces one.
    for (at, token) in tokens.iter().enumerate() {
        if token.is("LIMIT") {
            limit_by(tokens, at, &mut pieces)?;
        } else if token.is("WITH") {
            with_constants(tokens, at, &mut pieces);
        }
    }
    let mut text = String::with_capacity(sql.len());
    let mut copied = 0;
    for (token, piece) in tokens.iter().zip(pieces) {
        let gap = &sql[copied..token.start];
        if !gap.is_empty() {
            text.push(' ');
        }
        text.extend(gap.matches('\n'));
        text.push_str(&piece);
        copied = token.end();
    }
    Ok(text)
}

fn quoted(quote: char, text: &str) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
}

fn piece(tokens: &[Token], at: usize) -> String {
    let token = &tokens[at];
    let next_is = |words: &[&str]| tokens.get(at + 1).is_some_and(|next| next.is_any(words));
    let previous_is = |words: &[&str]| at > 0 && tokens[at - 1].is_any(words);
    let follows_operand = at > 0 && (tokens[at - 1].kind != TokenKind::Symbol || tokens[at - 1].nesting() < 0);
    match token.kind {
        TokenKind::String => quoted('\'', &token.value()),
        TokenKind::QuotedName => quoted('"', &token.value()),
        TokenKind::Number => {
            let digits = token.text.replace('_', "");
            let in_base = |prefix, base| u64::from_str_radix(digits.strip_prefix(prefix)?, base).ok();
            in_base("0x", 16).or(in_base("0b", 2)).map_or(digits.clone(), |number| number.to_string())
        }
        _ if token.is("−") => "-".into(),
        _ if token.is(",") && next_is(&["FROM", ")", "]"]) => " ".into(),
        _ if token.is("GLOBAL")
            && next_is(&["IN", "NOT", "JOIN", "LEFT", "RIGHT", "INNER", "FULL", "CROSS", "ALL"]) =>
        {
            " ".into()
        }
        _ if token.is("ALL") && next_is(&["JOIN", "LEFT", "RIGHT", "INNER", "FULL"]) && !previous_is(&["SELECT"]) => {
            " ".into()
        }
        // These tables hold no versions of a row, so FINAL has nothing to do.
        _ if token.text == "FINAL"
            && follows_operand
            && !previous_is(&["AS", "SELECT", "BY"])
            && !next_is(&["FROM"]) =>
        {
            " ".into()
        }
        _ if token.is("MOD")
            && follows_operand
            && !next_is(&["(", ",", "FROM"])
            && !previous_is(&["AS", "SELECT", "BY"]) =>
        {
            "%".into()
        }
        _ if token.is("TABLE") && at == 1 && previous_is(&["DESCRIBE", "DESC"]) => " ".into(),
        // The parser knows DateTime only with a precision. Quoted, it is a custom type, which takes a zone too.
        _ if token.is("DateTime") && next_is(&["("]) => quoted('"', token.text),
        TokenKind::Word if next_is(&["("]) && is_plain_call(tokens, at) => quoted('"', token.text),
        _ if token.is("TOP") && tokens.get(at + 1).is_some_and(|next| next.kind == TokenKind::Number) => {
            token.text.into()
        }
        _ if token.is("FORMAT") && previous_is(&["EXPLAIN", "ANALYZE", "VERBOSE"]) => token.text.into(),
        _ if token.is_any(NAMES) || token.is("TABLE") && at > 0 => quoted('"', token.text),
        _ => token.text.into(),
    }
}

/// Whether this is a call of one of our functions. Quoting its name keeps the parser's special forms away from it.
fn is_plain_call(tokens: &[Token], at: usize) -> bool {
    if functions::lookup(tokens[at].text).is_none() {
        return false;
    }
    let name = &tokens[at];
    let previous = at.checked_sub(1).map(|before| &tokens[before]);
    let previous_is = |words: &[&str]| previous.is_some_and(|previous| previous.is_any(words));
    let inside = &tokens[at + 2..lexer::closing_bracket(tokens, at + 1)];
    let has = |words: &[&str]| outer(inside).any(|at| inside[at].is_any(words));
    let is_special = match name.text.to_ascii_lowercase().as_str() {
        "extract" | "substring" | "substr" | "ceil" | "floor" => has(&["FROM", "FOR", "TO"]),
        "position" => has(&["IN"]),
        "any" => has(&["SELECT"]) || previous_is(&["=", "<", ">"]),
        "replace" => previous_is(&["*"]),
        "cast" => has(&["AS"]),
        "and" | "or" | "not" | "like" | "ilike" | "in" => {
            !previous_is(&["(", ",", "SELECT", "WHERE", "HAVING"]) || name.is("NOT")
        }
        _ => previous_is(&[":"]) || previous_is(&["AS"]),
    };
    !is_special
}

/// The indexes of the tokens outside brackets, up to the bracket that closes the surrounding one.
fn outer<'t>(tokens: &'t [Token]) -> impl Iterator<Item = usize> + 't {
    let depths = tokens.iter().scan(0, |depth, token| {
        *depth += token.nesting();
        Some(*depth)
    });
    depths.enumerate().take_while(|(_, depth)| *depth >= 0).filter(|(_, depth)| *depth == 0).map(|(at, _)| at)
}

/// `INTERVAL expr UNIT` becomes `toIntervalUnit(expr)`. The stock `INTERVAL '1 hour'` stays.
fn interval(tokens: &[Token], at: usize, pieces: &mut [String]) {
    let rest = &tokens[at + 1..];
    let unit_of = |token: &Token| UNITS.iter().find(|unit| token.is(unit) || token.is(&format!("{unit}s")));
    let mut before_end = outer(rest).take_while(|&at| !rest[at].is_any(&[",", "AS", "FROM", "AND", "OR"]));
    let Some((end, unit)) = before_end.find_map(|at| Some((at, unit_of(&rest[at]).filter(|_| at > 0)?))) else {
        return;
    };
    if rest[0].kind != TokenKind::String || end == 1 {
        pieces[at] = format!("\"toInterval{unit}\"(");
        pieces[at + 1 + end] = ")".into();
    }
}

fn limit_by(tokens: &[Token], at: usize, pieces: &mut [String]) -> Result<()> {
    let (count, offset, by) = match &tokens[at + 1..] {
        [_, by, ..] if by.is("BY") => (at + 1, None, at + 2),
        [_, comma, _, by, ..] if comma.is(",") && by.is("BY") => (at + 3, Some(at + 1), at + 4),
        [_, word, _, by, ..] if word.is("OFFSET") && by.is("BY") => (at + 1, Some(at + 3), at + 4),
        _ => return Ok(()),
    };
    let keys = &tokens[by + 1..];
    let ends = ["LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT"];
    let last = outer(keys).take_while(|&at| !keys[at].is_any(&ends)).last();
    let last = last.ok_or_else(|| Error::syntax("LIMIT BY needs an expression after BY"))?;
    let mut depth = 0;
    let same_level = tokens[..at].iter().rev().filter(|token| {
        depth += token.nesting();
        depth == 0
    });
    let is_ordered = same_level.take_while(|token| !token.is("SELECT")).any(|token| token.is("ORDER"));
    let offset = offset.map_or("0", |at| &pieces[at]);
    let call = format!("{} \"{LIMIT_BY}\"({}, {offset},", if is_ordered { "," } else { "ORDER BY" }, pieces[count]);
    pieces[at..=by].fill(String::new());
    pieces[at] = call;
    pieces[by + 1 + last].push(')');
    Ok(())
}

/// `WITH expr AS name` travels through the parser as a marked subquery.
fn with_constants(tokens: &[Token], at: usize, pieces: &mut [String]) {
    let rest = &tokens[at + 1..];
    let Some(end) = outer(rest).find(|&at| rest[at].is("SELECT")) else { return };
    let mut start = at + 1;
    for item in lexer::split_commas(&rest[..end]) {
        if let [_, .., keyword, name] = item
            && keyword.is("AS")
            && name.is_name()
        {
            let marked = quoted('"', &hidden::hide(&name.value()));
            pieces[start].insert_str(0, &format!(" {marked} AS (SELECT "));
            pieces[start + item.len() - 2] = ")".into();
            pieces[start + item.len() - 1].clear();
        }
        start += item.len() + 1;
    }
}
