//! What can be told of a DDL statement from its tokens, whether or not it parses.

mod alter;
mod effects;
mod names;

use std::fmt;
use std::ops::Range;

use crate::lexer::{self, Token, TokenKind};
pub use effects::{appends_column, retyped_column};
pub use names::ObjectName;

/// A statement's family, under the names of ClickHouse's `query_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are SQL's own words")]
pub enum Kind {
    /// Also ATTACH and REPLACE.
    Create,
    Alter,
    /// Also DETACH and TRUNCATE.
    Drop,
    Undrop,
    /// Also EXCHANGE.
    Rename,
    Optimize,
    Delete,
    Update,
    KillQuery,
    Grant,
    Revoke,
    Move,
    Set,
    System,
    Backup,
    Restore,
}

const KINDS: &[(Kind, &str, &[&str])] = &[
    (Kind::Create, "Create", &["CREATE", "ATTACH", "REPLACE"]),
    (Kind::Alter, "Alter", &["ALTER"]),
    (Kind::Drop, "Drop", &["DROP", "DETACH", "TRUNCATE"]),
    (Kind::Undrop, "Undrop", &["UNDROP"]),
    (Kind::Rename, "Rename", &["RENAME", "EXCHANGE"]),
    (Kind::Optimize, "Optimize", &["OPTIMIZE"]),
    (Kind::Delete, "Delete", &["DELETE"]),
    (Kind::Update, "Update", &["UPDATE"]),
    (Kind::KillQuery, "KillQuery", &["KILL"]),
    (Kind::Grant, "Grant", &["GRANT"]),
    (Kind::Revoke, "Revoke", &["REVOKE"]),
    (Kind::Move, "Move", &["MOVE"]),
    (Kind::Set, "Set", &["SET"]),
    (Kind::System, "System", &["SYSTEM"]),
    (Kind::Backup, "Backup", &["BACKUP"]),
    (Kind::Restore, "Restore", &["RESTORE"]),
];

impl Kind {
    /// The name that ClickHouse's query log uses.
    pub fn name(self) -> &'static str {
        KINDS.iter().find(|(kind, ..)| *kind == self).map_or("", |(_, name, _)| name)
    }
}

/// An `ON CLUSTER name` clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnCluster {
    /// The unquoted name, macros unexpanded.
    pub name: String,
    /// Where the whole clause stands in the text.
    pub span: Range<usize>,
}

/// A scanned statement. Its `Debug` output leaves out the text, which may hold secrets.
#[derive(Clone)]
pub struct Statement<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    /// The tokens outside brackets, with the outermost brackets themselves, less the ON CLUSTER clause.
    outer: Vec<Token<'a>>,
    on_cluster: Option<OnCluster>,
}

impl fmt::Debug for Statement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Statement").field("kind", &self.kind()).finish_non_exhaustive()
    }
}

impl<'a> Statement<'a> {
    /// Scans `sql`, which may be any text.
    pub fn new(sql: &'a str) -> Self {
        let tokens = lexer::significant(sql);
        let mut depth = 0;
        let is_outer = |token: &Token| {
            let before = depth;
            depth += token.nesting();
            before.min(depth) <= 0
        };
        let mut outer = tokens.clone();
        outer.retain(is_outer);
        let mut statement = Self { sql, tokens, outer, on_cluster: None };
        if let Some(at) = statement.find_clause() {
            let clause: Vec<_> = statement.outer.drain(at..at + 3).collect();
            statement.on_cluster = Some(OnCluster { name: clause[2].value(), span: clause[0].start..clause[2].end() });
        }
        statement
    }

    /// Its tokens, without white space and comments.
    pub fn tokens(&self) -> &[Token<'a>] {
        &self.tokens
    }

    /// Its tokens outside brackets and outside the ON CLUSTER clause. A bracketed part shows as its two brackets.
    pub fn outer_tokens(&self) -> &[Token<'a>] {
        &self.outer
    }

    /// Its family, if that is one that takes ON CLUSTER.
    pub fn kind(&self) -> Option<Kind> {
        let first = self.tokens.first()?;
        KINDS.iter().find(|(.., verbs)| first.is_any(verbs)).map(|(kind, ..)| *kind)
    }

    /// Its ON CLUSTER clause.
    pub fn on_cluster(&self) -> Option<&OnCluster> {
        self.on_cluster.as_ref()
    }

    /// The name in its ON CLUSTER clause.
    pub fn cluster(&self) -> Option<&str> {
        self.on_cluster.as_ref().map(|clause| clause.name.as_str())
    }

    /// The text that one host runs.
    pub fn without_on_cluster(&self) -> String {
        let Some(clause) = &self.on_cluster else { return self.sql.to_owned() };
        let before = self.sql[..clause.span.start].trim_end_matches(' ');
        let after = &self.sql[clause.span.end..];
        let gap = if after.is_empty() || after.starts_with(char::is_whitespace) { "" } else { " " };
        format!("{before}{gap}{after}")
    }

    /// The word that says what it acts on, in capitals: `TABLE`, `DATABASE`, `VIEW`, `INDEX`, `USER`, `POLICY`…
    pub fn object_type(&self) -> Option<String> {
        self.outer.get(self.object_type_at()).map(|token| token.text.to_ascii_uppercase())
    }

    /// Whether this keyword stands between the verb and the object type, as `MATERIALIZED` or `TEMPORARY` may. A
    /// database or table of that name does not count.
    pub fn has_modifier(&self, word: &str) -> bool {
        let at = self.object_type_at();
        let is_name = self.outer.get(at).is_some_and(|next| next.is("."));
        !is_name && self.outer.iter().take(at).skip(1).any(|token| token.is(word))
    }

    /// The name in the ENGINE clause of a CREATE, and all tokens after it. The `=` is optional.
    pub fn engine(&self) -> Option<&[Token<'a>]> {
        let own_name = self.database().or_else(|| self.head_names().into_iter().next())?;
        let after_name = &self.outer[self.outer.partition_point(|token| token.start < own_name.span.end)..];
        let clauses = after_name.split(|token| token.is("SELECT")).next()?;
        // A table that is copied or written to may be called `engine`.
        let is_keyword =
            |at: &usize| clauses[*at].is("ENGINE") && (*at == 0 || !clauses[*at - 1].is_any(&["AS", "TO", "."]));
        let keyword = (0..clauses.len()).find(is_keyword)?;
        let name = clauses[keyword + 1..].iter().find(|token| !token.is("=")).filter(|name| name.is_name())?;
        Some(&self.tokens[self.tokens.partition_point(|token| token.start < name.start)..])
    }

    /// Whether these keywords stand in a row anywhere outside quotes.
    pub fn has_words(&self, words: &[&str]) -> bool {
        !words.is_empty() && self.tokens.windows(words.len()).any(|run| starts_with(run, words))
    }

    /// Why it may hold up the queue for long, if it is of a kind that often does.
    pub fn blocking_risk(&self) -> Option<&'static str> {
        let has = |words: &[&str]| self.has_words(words);
        let is_table = self.object_type().as_deref() == Some("TABLE");
        Some(match self.kind()? {
            Kind::Optimize if has(&["FINAL"]) => "OPTIMIZE FINAL rewrites every part of the table",
            Kind::Create if has(&["POPULATE"]) => "POPULATE copies all existing rows into the view",
            Kind::Create if is_table && has(&["AS", "SELECT"]) && !has(&["EMPTY", "AS"]) => {
                "CREATE TABLE AS SELECT copies all selected rows"
            }
            Kind::Alter if has(&["MODIFY", "TTL"]) || has(&["MATERIALIZE", "TTL"]) => {
                "a TTL change can rewrite every part of the table"
            }
            Kind::Alter if self.alter_commands().into_iter().any(|command| retyped_column(command).is_some()) => {
                "a change of type rewrites that column in every part"
            }
            _ => return None,
        })
    }

    fn object_type_at(&self) -> usize {
        const MODIFIERS: &[&str] = &[
            "OR",
            "REPLACE",
            "TEMPORARY",
            "MATERIALIZED",
            "LIVE",
            "WINDOW",
            "UNIQUE",
            "ROW",
            "MASKING",
            "EXTERNAL",
            "UNBOUNDED",
        ];
        let mut at = 1 + self.outer.iter().skip(1).take_while(|token| token.is_any(MODIFIERS)).count();
        // A view's security clauses may come before the word VIEW.
        if self.outer.get(at).is_some_and(|token| token.is_any(&["DEFINER", "SQL"])) {
            at = self.outer.iter().position(|token| token.is("VIEW")).unwrap_or(at);
        }
        at
    }

    fn find_clause(&self) -> Option<usize> {
        let outer = &self.outer;
        let is_grant = matches!(self.kind(), Some(Kind::Grant | Kind::Revoke));
        let object_type = self.object_type();
        let is_policy = object_type.as_deref() == Some("POLICY");
        // In these statements `ON cluster` may name a table; the word after it tells.
        let not_names: &[&str] = if is_grant {
            &["TO", "FROM", "ON"]
        } else if is_policy {
            &["ON", "FOR", "USING", "TO", "AS", "IN", "FROM", "RENAME", "UPDATE"]
        } else {
            &[]
        };
        let first = match object_type.as_deref() {
            Some("INDEX") => outer.iter().position(|token| token.is("ON"))? + 1,
            _ => 1,
        };
        let end = outer.iter().position(|token| token.is("SELECT") && !is_grant && !is_policy);
        let candidates = (first..end.unwrap_or(outer.len()).saturating_sub(2)).filter(|&at| {
            let name = &outer[at + 2];
            starts_with(&outer[at..], &["ON", "CLUSTER"])
                && (name.is_name() || name.kind == TokenKind::String)
                && name.closed
                && !name.value().is_empty()
                && (at == 1 || !name.is_any(not_names))
                && !outer.get(at + 3).is_some_and(|next| next.is("."))
        });
        // ClickHouse writes the clause in capitals, so that spelling wins.
        candidates.min_by_key(|&at| (outer[at].text, outer[at + 1].text) != ("ON", "CLUSTER"))
    }
}

fn starts_with(tokens: &[Token], words: &[&str]) -> bool {
    tokens.len() >= words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word))
}
