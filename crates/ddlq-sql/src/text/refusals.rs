//! Syntax that is refused by name. Left to the parser, it would be ignored or get a misleading error.

use ddlq_protocol::Statement;
use ddlq_protocol::lexer::{Token, TokenKind};

use crate::{Error, Result};

const PHRASES: &[(&[&str], &str)] = &[
    (&["ARRAY", "JOIN"], "use arrayJoin() in the select list"),
    (&["WITH", "TOTALS"], "run a second query for the totals"),
    (&["WITH", "ROLLUP"], "use GROUP BY ROLLUP (…), which gives NULL for the rolled-up keys"),
    (&["WITH", "CUBE"], "use GROUP BY CUBE (…), which gives NULL for the rolled-up keys"),
    (&["WITH", "FILL"], "fill the gaps in the client"),
    (&["WITH", "TIES"], "use rank() OVER (…) with QUALIFY"),
    (&["INTO", "OUTFILE"], "redirect the output instead"),
    (&["ASOF", "JOIN"], "use argMax with GROUP BY"),
    (&["ASOF", "LEFT"], "use argMax with GROUP BY"),
    (&["PASTE", "JOIN"], "join on row_number() OVER ()"),
    (&["ANY", "JOIN"], "use LIMIT 1 BY in a subquery"),
    (&["ANY", "LEFT"], "use LIMIT 1 BY in a subquery"),
    (&["ANY", "RIGHT"], "use LIMIT 1 BY in a subquery"),
    (&["ANY", "INNER"], "use LIMIT 1 BY in a subquery"),
    (&["SEMI", "LEFT"], "write LEFT SEMI JOIN"),
    (&["ANTI", "LEFT"], "write LEFT ANTI JOIN"),
    (&["SEMI", "RIGHT"], "write RIGHT SEMI JOIN"),
    (&["ANTI", "RIGHT"], "write RIGHT ANTI JOIN"),
    (&["SHOW", "CREATE"], "use DESCRIBE"),
    (&["APPLY", "("], "name the columns"),
];

/// A `?` before this token is the conditional operator, not a parameter.
pub(super) fn last_lone_colon(tokens: &[Token]) -> Option<usize> {
    let is_colon = |at: usize| tokens.get(at).is_some_and(|token| token.is(":"));
    (1..tokens.len()).rfind(|&at| is_colon(at) && !is_colon(at - 1) && !is_colon(at + 1))
}

pub(super) fn check(tokens: &[Token]) -> Result<()> {
    if let Some(first) = tokens.first() {
        if Statement::new(first.text).kind().is_some() && !first.is("SET") || first.is_any(&["INSERT", "COPY"]) {
            let verb = first.text.to_ascii_uppercase();
            return Err(Error::only_reads(
                &format!("{verb} is refused"),
                "; ON CLUSTER statements go to `ddlq submit`",
            ));
        }
        if first.is("SET") {
            return Err(Error::unsupported("SET", "put SETTINGS name = value at the end of the query"));
        }
    }
    let last_colon = last_lone_colon(tokens);
    for (at, token) in tokens.iter().enumerate() {
        let rest = &tokens[at + 1..];
        for (words, instead) in PHRASES {
            if token.is(words[0]) && rest.first().is_some_and(|next| next.is(words[1])) {
                return Err(Error::unsupported(words.join(" ").trim_end_matches(" ("), instead));
            }
        }
        let (feature, instead) = match rest {
            _ if token.is(";") => ("more than one statement", "send them one at a time"),
            _ if token.is("#") => ("# without a space after it", "start a comment with `# `, `--` or `//`"),
            _ if token.is("?") && last_colon > Some(at) => ("the conditional operator ? :", "use if(condition, a, b)"),
            [name, colon, ..] if token.is("{") && name.is_name() && colon.is(":") => {
                ("a {name:Type} query parameter", "write the value in its place, or send both over HTTP")
            }
            [_, union, ..] if token.is("LIMIT") && union.is("UNION") => {
                ("LIMIT before UNION", "put each SELECT in parentheses")
            }
            [next, ..] if token.is("SAMPLE") && next.kind == TokenKind::Number => ("SAMPLE", "use LIMIT"),
            [dot, index, ..]
                if dot.is(".")
                    && index.kind == TokenKind::Number
                    && dot.start == token.end()
                    && (token.is_name() || token.is(")")) =>
            {
                ("access to a tuple's elements", "select the values as separate columns")
            }
            _ => continue,
        };
        return Err(Error::unsupported(feature, instead));
    }
    Ok(())
}
