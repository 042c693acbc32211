//! What a statement changes, and what tells one run of it from another.

use super::alter::{after_modify_column, changes_definition, is_local};
use super::{Kind, Statement, starts_with};
use crate::lexer::{self, Token, TokenKind};

impl Statement<'_> {
    /// The text without the `UUID '…'` clauses that an initiator adds.
    pub fn without_uuids(&self) -> String {
        let mut edits = Vec::new();
        for (at, pair) in self.outer.windows(2).enumerate().skip(1) {
            if pair[0].is("UUID") && pair[1].kind == TokenKind::String {
                let is_of_inner_table = at > 2 && starts_with(&self.outer[at - 2..], &["TO", "INNER"]);
                let first = if is_of_inner_table { &self.outer[at - 2] } else { &pair[0] };
                edits.push((self.sql[..first.start].trim_end().len()..pair[1].end(), String::new()));
            }
        }
        lexer::splice(self.sql, edits)
    }

    /// Its words, less what differs when it is submitted again: `ON CLUSTER`, `IF [NOT] EXISTS` and `UUID '…'`. A server
    /// adds back quotes, and brackets around each command of an ALTER, so those go too.
    pub fn gist(&self) -> String {
        const CONDITIONS: [&[&str]; 2] = [&["IF", "EXISTS"], &["IF", "NOT", "EXISTS"]];
        let text = Statement::new(&self.without_uuids()).without_on_cluster();
        let plain = Statement::new(&text);
        let command_starts: Vec<_> = plain.alter_commands().iter().map(|command| command[0].start).collect();
        let mut left_out = vec![false; plain.tokens.len()];
        for (at, token) in plain.tokens.iter().enumerate() {
            let rest = &plain.tokens[at..];
            if let Some(condition) = CONDITIONS.iter().find(|condition| starts_with(rest, condition)) {
                left_out[at..at + condition.len()].fill(true);
            } else if token.is("(") && rest.get(1).is_some_and(|next| command_starts.contains(&next.start)) {
                left_out[at] = true;
                if let Some(closing) = left_out.get_mut(lexer::closing_bracket(&plain.tokens, at)) {
                    *closing = true;
                }
            }
        }
        let kept = plain.tokens.iter().zip(left_out).filter(|(_, is_left_out)| !is_left_out);
        let word = |token: &Token| if token.is_name() { token.value() } else { token.text.to_owned() };
        kept.map(|(token, _)| word(token)).collect::<Vec<_>>().join(" ")
    }

    /// Whether it gives a replicated table a new schema version.
    pub fn changes_schema(&self) -> bool {
        let is_index = self.object_type().as_deref() == Some("INDEX");
        is_index || self.alter_commands().into_iter().any(|command| changes_definition(command) && !is_local(command))
    }

    /// Whether it does nothing else. Then an unchanged schema version proves that it had no effect.
    pub fn changes_only_schema(&self) -> bool {
        self.changes_schema() && self.alter_commands().into_iter().all(changes_definition)
    }

    /// Whether a replica that is stale, or has a mutation to do first, holds it up.
    pub fn needs_current_replica(&self) -> bool {
        self.changes_schema() || self.may_mutate()
    }

    /// Whether it may start a mutation, which goes on whatever becomes of the statement.
    pub fn may_mutate(&self) -> bool {
        let mutates = |command: &[Token]| {
            command[0].is_any(&["UPDATE", "DELETE", "MATERIALIZE", "CLEAR", "RENAME", "APPLY"])
                || command[0].is_any(&["MODIFY", "ALTER", "DROP"]) && changes_definition(command) && !is_local(command)
        };
        matches!(self.kind(), Some(Kind::Delete | Kind::Update)) || self.alter_commands().into_iter().any(mutates)
    }

    /// Whether a second successful run changes more, as with an EXCHANGE or with `UPDATE n = n + 1`.
    pub fn changes_more_when_repeated(&self) -> bool {
        let adds_up = |command: &[Token]| {
            let copies_rows = command[0].is("ATTACH") && command.iter().any(|token| token.is("FROM"));
            copies_rows || command[0].is("UPDATE") && reads_what_it_assigns(&command[1..])
        };
        match self.kind() {
            Some(Kind::Rename) => true,
            Some(Kind::Update) => {
                self.tokens.splitn(2, |token| token.is("SET")).nth(1).is_some_and(reads_what_it_assigns)
            }
            // The commas between assignments also end a command, so each command is followed to the statement's end.
            _ => self.alter_commands().into_iter().any(|command| {
                adds_up(&self.tokens[self.tokens.partition_point(|token| token.start < command[0].start)..])
            }),
        }
    }

    /// Whether it creates a table and then writes rows to it.
    pub fn fills_what_it_creates(&self) -> bool {
        match (self.kind(), self.object_type().as_deref()) {
            (Some(Kind::Create), Some("TABLE")) => {
                // A projection has a SELECT too, but before the AS.
                let Some(keyword) = self.outer.iter().find(|token| token.is("AS")) else { return false };
                let has_query = self.tokens.iter().any(|token| token.start > keyword.start && token.is("SELECT"));
                (has_query && !self.has_words(&["EMPTY", "AS"])) || self.has_words(&["CLONE", "AS"])
            }
            (Some(Kind::Create), _) => self.has_words(&["POPULATE"]),
            _ => false,
        }
    }

    /// Whether it is a list of changes, of which a later one can be turned down after the first has been made.
    pub(crate) fn is_list_of_changes(&self) -> bool {
        match self.kind() {
            Some(Kind::Alter | Kind::Rename) => !self.is_one_step(),
            Some(Kind::Drop) => self.tables().len() > 1 || self.outer.iter().any(|token| token.is(",")),
            Some(Kind::Backup | Kind::Restore) => true,
            _ => false,
        }
    }
}

/// Whether a value in `a = …, b = … WHERE …` names one of the columns that are assigned.
fn reads_what_it_assigns(tokens: &[Token]) -> bool {
    let end = tokens.iter().position(|token| token.is("WHERE")).unwrap_or(tokens.len());
    let assignments: Vec<_> = lexer::split_commas(&tokens[..end]).filter_map(<[Token]>::split_first).collect();
    let columns: Vec<_> = assignments.iter().map(|(column, _)| column.value()).collect();
    let mut values = assignments.iter().flat_map(|(_, value)| *value);
    values.any(|token| token.is_name() && columns.contains(&token.value()))
}

/// Whether this command of an ALTER adds a column without saying where, and so at the end.
pub fn appends_column(command: &[Token]) -> bool {
    starts_with(command, &["ADD", "COLUMN"]) && !command.iter().skip(3).any(|token| token.is_any(&["AFTER", "FIRST"]))
}

/// The column to which this command of an ALTER gives a type, if it does.
pub fn retyped_column(command: &[Token]) -> Option<String> {
    const NOT_TYPES: &[&str] = &[
        "ALIAS",
        "AFTER",
        "CODEC",
        "COMMENT",
        "DEFAULT",
        "EPHEMERAL",
        "FIRST",
        "MATERIALIZED",
        "MODIFY",
        "REMOVE",
        "RESET",
        "SETTINGS",
        "STATISTICS",
        "TTL",
    ];
    match after_modify_column(command)? {
        [name, next, ..] if name.is_name() && next.is_name() && !next.is_any(NOT_TYPES) => Some(name.value()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_initiators_uuids_go() {
        let view = "CREATE MATERIALIZED VIEW v UUID 'a' ON CLUSTER c TO INNER UUID 'b' (id UUID) AS SELECT 'UUID'";
        let expected = "CREATE MATERIALIZED VIEW v ON CLUSTER c (id UUID) AS SELECT 'UUID'";
        assert_eq!(Statement::new(view).without_uuids(), expected);
    }

    #[test]
    fn a_second_run_has_the_same_gist() {
        let gist = |sql| Statement::new(sql).gist();
        let first = gist("ALTER TABLE d.t ON CLUSTER a (ADD COLUMN `x` UInt8)");
        assert_eq!(first, gist("ALTER TABLE d.t ON CLUSTER b ADD COLUMN IF NOT EXISTS x UInt8"));
        assert_ne!(gist("ALTER TABLE t DELETE WHERE NOT a"), gist("ALTER TABLE t DELETE WHERE a"));
        assert_ne!(gist("ALTER TABLE t DELETE WHERE (a OR b) AND c"), gist("ALTER TABLE t DELETE WHERE a OR b AND c"));
    }

    #[test]
    fn some_statements_add_up_when_repeated() {
        let cases = [
            ("EXCHANGE TABLES a AND b", true),
            ("ALTER TABLE t (UPDATE x = 1, `n` = n + 1 WHERE 1)", true),
            ("ALTER TABLE t UPDATE x = 1, n = x WHERE 1", true),
            ("UPDATE t SET n = n * 2 WHERE 1", true),
            ("ALTER TABLE t ATTACH PARTITION 1 FROM u", true),
            ("ALTER TABLE t UPDATE n = 0, s = 'n' WHERE n < 0", false),
            ("ALTER TABLE t ADD COLUMN n UInt8", false),
        ];
        for (sql, expected) in cases {
            assert_eq!(Statement::new(sql).changes_more_when_repeated(), expected, "{sql}");
        }
    }

    #[test]
    fn commands_differ_in_what_they_change() {
        let cases = [
            ("ADD COLUMN x UInt8", [true, false, false]),
            ("MODIFY COLUMN x String", [true, true, true]),
            ("MODIFY COLUMN x CODEC(ZSTD)", [true, true, false]),
            ("MODIFY COLUMN x COMMENT 'a'", [false, false, false]),
            ("UPDATE x = 1 WHERE 1", [false, true, false]),
            ("DROP PARTITION 1", [false, false, false]),
        ];
        for (command, expected) in cases {
            let sql = format!("ALTER TABLE t {command}");
            let statement = Statement::new(&sql);
            let found = [statement.changes_schema(), statement.may_mutate(), statement.blocking_risk().is_some()];
            assert_eq!(found, expected, "{command}");
        }
    }
}
