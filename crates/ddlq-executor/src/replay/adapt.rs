//! Changing a statement so that, run late, it leaves what it left on the other hosts.

use ddlq_protocol::escape::quote_identifier;
use ddlq_protocol::lexer::{self, Token};
use ddlq_protocol::{Statement, appends_column};

/// The CREATE `sql` with its own name and UUID, and all else from the CREATE `definition`.
pub(super) fn with_definition(sql: &str, definition: &str) -> String {
    let body_start = |sql: &str| {
        let statement = Statement::new(sql);
        let name_end = statement.tables().first().map_or(0, |name| name.span.end);
        let mut after_name = statement.tokens().iter().filter(|token| token.start >= name_end);
        after_name.find(|token| token.is_any(&["(", "AS", "ENGINE"])).map_or(sql.len(), |token| token.start)
    };
    format!("{}{}", &sql[..body_start(sql)], &definition[body_start(definition)..])
}

/// The same change, of the table `name`.
pub(super) fn with_table_name(sql: &str, name: &str) -> String {
    let own_name = Statement::new(sql).tables().into_iter().next();
    lexer::splice(sql, own_name.map(|table| (table.span, name.to_owned())).into_iter().collect())
}

/// An ALTER whose commands pass if the table has their change already.
pub(super) fn with_conditions(sql: &str) -> String {
    let statement = Statement::new(sql);
    let mut edits = Vec::new();
    for command in statement.alter_commands() {
        if let [verb, what, next, ..] = command
            && what.is_any(&["COLUMN", "INDEX", "PROJECTION", "CONSTRAINT"])
            && verb.is_any(&["ADD", "DROP", "RENAME", "COMMENT", "MODIFY"])
            && !next.is("IF")
        {
            let condition = if verb.is("ADD") { " IF NOT EXISTS" } else { " IF EXISTS" };
            edits.push((what.end()..what.end(), condition.to_owned()));
        }
    }
    lexer::splice(sql, edits)
}

/// An ALTER that puts the columns it appends before the first of `later`. `columns` are the table's now, in order.
pub(super) fn with_columns_before(sql: &str, later: &[String], columns: &[String]) -> String {
    // A nested column is listed as its parts.
    let is_later = |column: &String| later.iter().any(|name| name == column || column.split('.').next() == Some(name));
    let Some(at) = columns.iter().position(is_later) else { return sql.into() };
    let mut place =
        columns[..at].last().map_or(" FIRST".into(), |previous| format!(" AFTER {}", quote_identifier(previous)));
    let statement = Statement::new(sql);
    let mut edits = Vec::new();
    for command in statement.alter_commands().into_iter().filter(|command| appends_column(command)) {
        let end = without_settings(command).last().map_or(0, Token::end);
        let name =
            command.iter().skip(2).find(|token| !token.is_any(&["IF", "NOT", "EXISTS"])).map_or("", |name| name.text);
        edits.push((end..end, std::mem::replace(&mut place, format!(" AFTER {name}"))));
    }
    lexer::splice(sql, edits)
}

/// The statement's own SETTINGS clause may follow its last command. A column's settings have brackets.
fn without_settings<'t, 'a>(command: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let clause = command.windows(3).skip(3).position(|words| words[0].is("SETTINGS") && words[2].is("="));
    &command[..clause.map_or(command.len(), |at| at + 3)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_keeps_its_name_and_takes_the_later_definition() {
        let sql = with_definition(
            "CREATE TABLE d.t UUID 'u' AS d.model ENGINE = E",
            "CREATE TABLE d.renamed (`a` Int8) ENGINE = E('p')",
        );
        assert_eq!(sql, "CREATE TABLE d.t UUID 'u' (`a` Int8) ENGINE = E('p')");
    }

    #[test]
    fn each_command_gets_one_condition() {
        let sql = with_conditions(
            "ALTER TABLE t (ADD COLUMN a Int8), (DROP COLUMN IF EXISTS b), (COMMENT COLUMN c 'x'), (MODIFY TTL d)",
        );
        let expected = "(ADD COLUMN IF NOT EXISTS a Int8), (DROP COLUMN IF EXISTS b), (COMMENT COLUMN IF EXISTS c 'x'), (MODIFY TTL d)";
        assert_eq!(sql, format!("ALTER TABLE t {expected}"));
    }

    #[test]
    fn late_columns_go_before_those_that_were_added_after_them() {
        let placed = |sql: &str, columns: &str| {
            with_columns_before(sql, &["later".into()], &columns.split(' ').map(String::from).collect::<Vec<_>>())
        };
        assert_eq!(
            placed("ALTER TABLE t (ADD COLUMN `a` Int8), (ADD COLUMN z Int8 FIRST), (ADD COLUMN b Int8)", "id later.x"),
            "ALTER TABLE t (ADD COLUMN `a` Int8 AFTER id), (ADD COLUMN z Int8 FIRST), (ADD COLUMN b Int8 AFTER `a`)"
        );
        assert_eq!(
            placed("ALTER TABLE t ADD COLUMN a Int8 SETTINGS s = 1", "later"),
            "ALTER TABLE t ADD COLUMN a Int8 FIRST SETTINGS s = 1"
        );
        assert_eq!(placed("ALTER TABLE t ADD COLUMN a Int8", "id"), "ALTER TABLE t ADD COLUMN a Int8");
    }
}
