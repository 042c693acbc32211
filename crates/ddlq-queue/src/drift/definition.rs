//! A table's definition, taken apart into the things that can differ.

use std::collections::BTreeMap;
use std::fmt;

use ddlq_protocol::Statement;
use ddlq_protocol::escape::unescape;
use ddlq_protocol::lexer::{self, Token, TokenKind};
use ddlq_protocol::replication::engine_name;

/// The words that begin a clause, and what it is called. A server writes them in capitals, so no name is taken for one.
type Clauses = &'static [(&'static [&'static str], &'static str)];

const OF_TABLE: Clauses = &[
    (&["ENGINE"], "engine"),
    (&["PARTITION", "BY"], "partition key"),
    (&["PRIMARY", "KEY"], "primary key"),
    (&["ORDER", "BY"], "sorting key"),
    (&["SAMPLE", "BY"], "sampling key"),
    (&["TTL"], "TTL"),
    (&["SETTINGS"], "settings"),
    (&["COMMENT"], "comment"),
    (&["SOURCE"], "source"),
    (&["LIFETIME"], "lifetime"),
    (&["LAYOUT"], "layout"),
    (&["RANGE"], "range"),
    (&["DEFINER"], "definer"),
    (&["SQL", "SECURITY"], "security"),
    (&["AS"], "query"),
];
const OF_COLUMN: Clauses = &[
    (&["DEFAULT"], "default"),
    (&["MATERIALIZED"], "default"),
    (&["ALIAS"], "default"),
    (&["EPHEMERAL"], "default"),
    (&["EXPRESSION"], "expression"),
    (&["COMMENT"], "comment"),
    (&["CODEC"], "codec"),
    (&["STATISTICS"], "statistics"),
    (&["TTL"], "TTL"),
    (&["SETTINGS"], "settings"),
];
/// The lines of a replicated table's `metadata` that every release writes alike.
const OF_METADATA: [(&str, &str); 10] = [
    ("partition key", "partition key"),
    ("primary key", "primary key"),
    ("sorting key", "sorting key"),
    ("sampling expression", "sampling key"),
    ("ttl", "TTL"),
    ("indices", "indexes"),
    ("projections", "projections"),
    ("constraints", "constraints"),
    ("sign column", "sign column"),
    ("index granularity", "setting index_granularity"),
];

#[derive(Clone, Debug, Default)]
pub(super) struct Value {
    pub(super) shown: String,
    /// Its words, without what releases write differently. Each is marked if it is a string.
    words: Vec<(String, bool)>,
}

impl Value {
    fn new(sql: &str, mut tokens: &[Token]) -> Self {
        let shown = tokens.first().zip(tokens.last()).map_or("", |(first, last)| &sql[first.start..last.end()]);
        if tokens.first().is_some_and(|first| first.is("(")) && lexer::closing_bracket(tokens, 0) + 1 == tokens.len() {
            tokens = &tokens[1..tokens.len() - 1];
        }
        let words = tokens.iter().map(|token| (token.value(), token.kind == TokenKind::String)).collect();
        Self { shown: shown.into(), words }
    }

    pub(super) fn of_text(text: &str) -> Self {
        Self::new(text, &lexer::significant(text))
    }

    /// What two values have in common if they mean the same. Any of `macros` in a string counts as any other.
    pub(super) fn key(&self, macros: &[String]) -> Vec<String> {
        let without_macros = |text: &String| macros.iter().fold(text.clone(), |text, value| text.replace(value, "\0"));
        self.words
            .iter()
            .map(|(word, is_string)| if *is_string { format!("'{}", without_macros(word)) } else { word.clone() })
            .collect()
    }
}

/// One thing in a definition. It displays as the `what` of a difference.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    /// Such as `sorting key`.
    Clause(&'static str),
    /// The type of this column.
    Column(String),
    /// Such as its `default`.
    OfColumn {
        column: String,
        clause: &'static str,
    },
    /// An index, a projection or a constraint.
    Named {
        kind: String,
        name: String,
    },
    Setting(String),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clause(clause) => f.write_str(clause),
            Self::Column(name) => write!(f, "column {name}"),
            Self::OfColumn { column, clause } => write!(f, "{clause} of {column}"),
            Self::Named { kind, name } => write!(f, "{kind} {name}"),
            Self::Setting(name) => write!(f, "setting {name}"),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Definition {
    /// In order.
    pub(super) columns: Vec<String>,
    pub(super) parts: BTreeMap<Part, Value>,
}

impl Definition {
    pub(super) fn of_database(engine: &str) -> Self {
        Self { columns: Vec::new(), parts: [(Part::Clause("engine"), Value::of_text(engine))].into() }
    }

    /// From a server's `create_table_query`.
    pub(super) fn of_statement(sql: &str) -> Self {
        let sql = &Statement::new(sql).without_uuids();
        let statement = Statement::new(sql);
        let name_end = statement.tables().first().map_or(0, |name| name.span.end);
        let tokens = &statement.tokens()[statement.tokens().partition_point(|token| token.start < name_end)..];
        let mut definition = Self::default();
        let (head, clauses) = split_clauses(tokens, OF_TABLE);
        definition.add_head(sql, head);
        for (what, clause) in clauses {
            let value = &clause.tokens[clause.keywords..];
            match what {
                "engine" => definition.add(Part::Clause(what), engine(sql, value)),
                "settings" => definition.add_settings(sql, value),
                _ => definition.add(Part::Clause(what), Value::new(sql, value)),
            }
        }
        definition
    }

    /// From the znodes `columns` and `metadata`. They have no comments that count, since a comment does not replicate.
    pub(super) fn of_znodes(columns: &str, metadata: &str) -> Self {
        let mut definition = Self::default();
        for line in columns.lines().skip(2) {
            let sql = String::from_utf8_lossy(&unescape(line.replace('\t', " ").as_bytes())).into_owned();
            definition.add_column(&sql, &lexer::significant(&sql));
        }
        definition.parts.retain(|part, _| !matches!(part, Part::OfColumn { clause: "comment", .. }));
        for (key, text) in metadata.lines().filter_map(|line| line.split_once(": ")) {
            if let Some((_, what)) = OF_METADATA.iter().find(|(known, _)| *known == key) {
                definition.add(Part::Clause(what), Value::of_text(text));
            }
        }
        definition.add(Part::Clause("engine"), Value::of_text(engine_name(metadata.as_bytes()).unwrap_or_default()));
        definition
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        self.parts.contains_key(&Part::Column(name.into()))
    }

    fn add(&mut self, part: Part, value: Value) {
        if !value.shown.is_empty() {
            self.parts.insert(part, value);
        }
    }

    /// What stands between the name and the first clause: a view's refresh and target, and the list of columns.
    fn add_head(&mut self, sql: &str, head: &[Token]) {
        let list_start = head.iter().position(|token| token.is("(")).unwrap_or(head.len());
        self.add(Part::Clause("target"), Value::new(sql, &head[..list_start]));
        if list_start == head.len() {
            return;
        }
        for item in lexer::split_commas(&head[list_start + 1..lexer::closing_bracket(head, list_start)]) {
            match item {
                [kind, name, rest @ ..]
                    if kind.kind == TokenKind::Word && ["INDEX", "PROJECTION", "CONSTRAINT"].contains(&kind.text) =>
                {
                    self.add(Part::Named { kind: kind.text.to_lowercase(), name: name.value() }, Value::new(sql, rest));
                }
                _ => self.add_column(sql, item),
            }
        }
    }

    fn add_column(&mut self, sql: &str, tokens: &[Token]) {
        let Some((name, rest)) = tokens.split_first() else { return };
        let name = name.value();
        let (data_type, clauses) = split_clauses(rest, OF_COLUMN);
        self.add(Part::Column(name.clone()), Value::new(sql, data_type));
        for (what, clause) in clauses {
            // There the keyword tells one kind from another.
            let first = if what == "default" { 0 } else { clause.keywords };
            self.add(Part::OfColumn { column: name.clone(), clause: what }, Value::new(sql, &clause.tokens[first..]));
        }
        self.columns.push(name);
    }

    fn add_settings(&mut self, sql: &str, mut tokens: &[Token]) {
        // A dictionary has them in brackets.
        if let [open, inner @ .., _close] = tokens
            && open.is("(")
        {
            tokens = inner;
        }
        for setting in lexer::split_commas(tokens) {
            if let [name, _equals, value @ ..] = setting {
                self.add(Part::Setting(name.value()), Value::new(sql, value));
            }
        }
    }
}

/// Without a replicated table's path and replica name, which differ from host to host by design.
fn engine(sql: &str, tokens: &[Token]) -> Value {
    let tokens = if tokens.first().is_some_and(|first| first.is("=")) { &tokens[1..] } else { tokens };
    let [name, _open, inner @ .., _close] = tokens else { return Value::new(sql, tokens) };
    let mut arguments: Vec<_> = lexer::split_commas(inner).filter(|argument| !argument.is_empty()).collect();
    let is_string = |argument: &&[Token]| matches!(argument, [only] if only.kind == TokenKind::String);
    if name.text.starts_with("Replicated") && arguments.len() >= 2 && arguments[..2].iter().all(is_string) {
        arguments.drain(..2);
    }
    let arguments: Vec<_> = arguments.iter().map(|argument| Value::new(sql, argument).shown).collect();
    Value::of_text(&if arguments.is_empty() {
        name.value()
    } else {
        format!("{}({})", name.value(), arguments.join(", "))
    })
}

struct Clause<'t, 'a> {
    tokens: &'t [Token<'a>],
    /// How many of them are its keywords.
    keywords: usize,
}

/// What comes before the first clause, and each clause with its name. A query takes all that is left.
fn split_clauses<'t, 'a>(
    tokens: &'t [Token<'a>],
    clauses: Clauses,
) -> (&'t [Token<'a>], Vec<(&'static str, Clause<'t, 'a>)>) {
    let mut starts = Vec::new();
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        let begins_here =
            |words: &[&str]| tokens[at..].iter().map(|token| token.text).take(words.len()).eq(words.iter().copied());
        // `RECOMPRESS CODEC(…)` and `SQL SECURITY DEFINER` go on with a keyword.
        let is_continued = at > 0 && ["RECOMPRESS", "SECURITY"].contains(&tokens[at - 1].text);
        if let Some((words, what)) = clauses.iter().find(|(words, _)| depth == 0 && !is_continued && begins_here(words))
        {
            starts.push((at, words.len(), *what));
            if *what == "query" {
                break;
            }
        }
        depth += token.nesting();
    }
    let ends = starts.iter().skip(1).map(|(at, ..)| *at).chain([tokens.len()]);
    let found = starts.iter().zip(ends).map(|(&(start, keywords, what), end)| {
        (what, Clause { tokens: &tokens[start..end], keywords: keywords.min(end - start) })
    });
    (&tokens[..starts.first().map_or(tokens.len(), |(at, ..)| *at)], found.collect())
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;

    fn listed(definition: &Definition) -> String {
        let lines =
            definition.parts.iter().map(|(part, value)| (part.to_string(), format!("{part}: {}\n", value.shown)));
        lines.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    #[test]
    fn a_statement_is_taken_apart() {
        let sql = "CREATE TABLE d.t UUID 'u' (`id` UInt64, `comment` Map(String, Int8) DEFAULT map('a', 1) COMMENT 'c' CODEC(ZSTD(1)), \
                   INDEX i id TYPE minmax GRANULARITY 1) ENGINE = ReplicatedReplacingMergeTree('/t/{shard}', 'r1', id) \
                   PARTITION BY id % 2 ORDER BY (id, comment) TTL now() TO DISK 'x' SETTINGS a = 1, b = 'x' COMMENT 'all'";
        expect![[r#"
            TTL: now() TO DISK 'x'
            codec of comment: (ZSTD(1))
            column comment: Map(String, Int8)
            column id: UInt64
            comment: 'all'
            comment of comment: 'c'
            default of comment: DEFAULT map('a', 1)
            engine: ReplicatedReplacingMergeTree(id)
            index i: id TYPE minmax GRANULARITY 1
            partition key: id % 2
            setting a: 1
            setting b: 'x'
            sorting key: (id, comment)
        "#]]
        .assert_eq(&listed(&Definition::of_statement(sql)));
        let view =
            "CREATE MATERIALIZED VIEW d.v TO d.t (`id` UInt64) AS SELECT id AS id FROM d.s ORDER BY id SETTINGS a = 1";
        expect![[r#"
            column id: UInt64
            query: SELECT id AS id FROM d.s ORDER BY id SETTINGS a = 1
            target: TO d.t
        "#]]
        .assert_eq(&listed(&Definition::of_statement(view)));
    }

    #[test]
    fn releases_and_macros_make_no_difference() {
        let key = |text: &str, value: &str| Value::of_text(text).key(&[value.to_owned()]);
        assert_eq!(key("(`id`, f('/logs/r1'))", "r1"), key("id,f('/logs/r2')", "r2"));
        assert_ne!(key("r1", "r1"), key("r2", "r2"));
        assert_ne!(key("'id'", "r"), key("id", "r"));
    }

    #[test]
    fn any_text_is_taken_without_a_panic() {
        let sql = "CREATE TABLE t (a Int8 DEFAULT (1), INDEX i (a)) ENGINE = E('a', ()) ORDER BY (a) SETTINGS (a = 1) AS SELECT 'é'";
        for (at, _) in sql.char_indices() {
            assert!(Definition::of_statement(&sql[..at]).columns.len() <= 2);
            assert!(Definition::of_znodes(&format!("\n\n{}", &sql[at..]), &sql[..at]).columns.len() <= 1);
        }
    }
}
