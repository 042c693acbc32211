//! Where an entry counts on being run by a server's own worker, which may do what a client may not.

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::lexer::{self, TokenKind};
use ddlq_protocol::{Kind, ObjectName, Outcome, Statement, codes};

use super::http::{Failure, Server};
use crate::Task;
use crate::outcomes::before_execution;

/// Why the statement cannot be sent over HTTP with the effect that a server's worker gives it.
pub(super) async fn refusal(server: &Server, task: &Task) -> Result<Option<Outcome>, Failure> {
    let statement = Statement::new(&task.statement);
    if matches!(statement.kind(), Some(Kind::Backup | Kind::Restore)) {
        let why =
            "BACKUP and RESTORE ON CLUSTER need each server's own worker; run it on each server without ON CLUSTER";
        return Ok(Some(before_execution(codes::NOT_IMPLEMENTED, why)));
    }
    if let Some(user) = &task.user
        && !is_logged_in_as(server, user, &task.roles).await?
    {
        let why = format!(
            "the entry is to run as user {user} with roles [{}], and this worker's login is another or lacks one of them; \
             submit it as the worker's user",
            task.roles.join(", ")
        );
        return Ok(Some(before_execution(codes::ACCESS_DENIED, &why)));
    }
    for table in changed_tables(&statement) {
        let sql = format!(
            "SELECT engine FROM system.databases WHERE name = {}",
            database_of(&table, task.database.as_deref())
        );
        if server.select(&sql).await?.trim() == "Replicated" {
            let why = format!(
                "{table} is in a Replicated database, which would run the statement on every replica once for each host; \
                 run it on one server without ON CLUSTER"
            );
            return Ok(Some(before_execution(codes::INCORRECT_QUERY, &why)));
        }
    }
    Ok(None)
}

/// A table's database, as a SQL expression.
pub(crate) fn database_of(table: &ObjectName, default: Option<&str>) -> String {
    table.database.as_deref().or(default).map_or("currentDatabase()".into(), quote_string)
}

async fn is_logged_in_as(server: &Server, user: &str, roles: &[String]) -> Result<bool, Failure> {
    let mut sql = format!("SELECT currentUser() = {}", quote_string(user));
    for role in roles {
        sql += &format!(" AND has(enabledRoles(), {})", quote_string(role));
    }
    match server.select(&sql).await {
        Ok(answer) => Ok(answer.trim() == "1"),
        // A server from before roles.
        Err(Failure::Answered(outcome)) if outcome.message.contains("Unknown function") => Ok(false),
        Err(failure) => Err(failure),
    }
}

/// The tables whose change a Replicated database would pass on to its other replicas.
fn changed_tables(statement: &Statement) -> Vec<ObjectName> {
    if statement.object_type().as_deref() == Some("POLICY") {
        return Vec::new();
    }
    let mut tables = statement.tables();
    match statement.kind() {
        Some(Kind::Drop | Kind::Rename) => {}
        // The others are only read.
        Some(Kind::Create | Kind::Alter | Kind::Undrop | Kind::Delete | Kind::Update) => tables.truncate(1),
        _ => tables.clear(),
    }
    tables
}

/// The statement without its UUID clauses, if `failure` is the server turning them down.
///
/// An initiator gives every CREATE a UUID. A server's worker drops it where the database has none, and a server from
/// before Atomic databases cannot parse it. Anywhere else it must stay, since replication paths hold it.
pub(super) fn without_refused_uuids(sql: &str, failure: &Outcome) -> Option<String> {
    let is_refused = match failure.code {
        codes::INCORRECT_QUERY => {
            ["UUID specified", "not support UUID"].iter().any(|text| failure.message.contains(text))
        }
        codes::SYNTAX_ERROR => failure.message.contains("UUID"),
        _ => false,
    };
    let statement = Statement::new(sql);
    if !is_refused || statement.kind() != Some(Kind::Create) {
        return None;
    }
    let tokens = statement.outer_tokens();
    let mut edits = Vec::new();
    for (index, value) in tokens.iter().enumerate().filter(|(_, token)| token.kind == TokenKind::String) {
        let clause_start = match &tokens[..index] {
            [.., to, inner, uuid] if to.is("TO") && inner.is("INNER") && uuid.is("UUID") => to.start,
            [.., uuid] if uuid.is("UUID") => uuid.start,
            _ => continue,
        };
        edits.push((clause_start..value.end(), String::new()));
    }
    if edits.is_empty() { None } else { Some(lexer::splice(sql, edits)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uuids_go_only_if_the_server_turned_them_down() {
        let sql = "CREATE MATERIALIZED VIEW v UUID 'a' TO INNER UUID 'b' AS SELECT 'c'";
        let after = |message| without_refused_uuids(sql, &Outcome::failure(codes::SYNTAX_ERROR, message));
        assert_eq!(after("failed at UUID").unwrap(), "CREATE MATERIALIZED VIEW v   AS SELECT 'c'");
        assert_eq!(after("failed at SELECT"), None);
    }
}
