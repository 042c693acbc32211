//! From what a user typed to the text that is queued.

use std::collections::BTreeSet;

use ddlq_protocol::escape::{quote_identifier, quote_string};
use ddlq_protocol::lexer::{self, Token};
use ddlq_protocol::script::{self, MAX_STATEMENT_BYTES};
use ddlq_protocol::{Cluster, Kind, Statement, Topology, codes};

use super::options::SubmitOptions;
use super::uuids::{self, Edits};
use crate::error::option_names::FORCE;
use crate::{Error, Result};

/// What the names of output formats begin with.
const FORMATS: &[&str] = &["CSV", "JSON", "Markdown", "Null", "Pretty", "TSV", "TabSeparated", "Vertical"];

pub(super) struct Checked<'a> {
    sql: &'a str,
    statement: Statement<'a>,
    pub(super) cluster: &'a Cluster,
    edits: Edits,
}

fn syntax(message: &str) -> Error {
    Error::statement(codes::SYNTAX_ERROR, message)
}

/// `sql` without its outer comments, semicolon and FORMAT clause.
fn trim(sql: &str) -> Result<&str> {
    if sql.len() > MAX_STATEMENT_BYTES {
        return Err(syntax(&format!(
            "The statement is longer than the limit of {MAX_STATEMENT_BYTES} bytes; shorten it."
        )));
    }
    if lexer::tokens(sql).any(|token| !token.closed) {
        return Err(syntax("A quote or comment is never closed; close it."));
    }
    let mut tokens = script::statement_tokens(sql);
    script::take_format(&mut tokens, |before, name| {
        let is_column = before.is_any(&["COLUMN", "EXISTS"]);
        !is_column && FORMATS.iter().any(|known| name.text.starts_with(known))
    });
    if tokens.iter().any(|token| token.is(";")) {
        return Err(syntax("There is more than one statement; submit them one at a time."));
    }
    if !brackets_match(&tokens) {
        return Err(syntax("The brackets do not match; correct them."));
    }
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => Ok(&sql[first.start..last.end()]),
        _ => Err(syntax("The statement is empty; give one with ON CLUSTER.")),
    }
}

fn brackets_match(tokens: &[Token]) -> bool {
    let mut depth = 0;
    for token in tokens {
        depth += token.nesting();
        if depth < 0 {
            return false;
        }
    }
    depth == 0
}

pub(super) fn check<'a>(sql: &'a str, topology: &'a Topology, options: &SubmitOptions) -> Result<Checked<'a>> {
    let sql = trim(sql)?;
    let statement = Statement::new(sql);
    check_family(&statement, options)?;
    let clause = statement.on_cluster().ok_or_else(|| {
        syntax("The statement has no ON CLUSTER clause; add one, in quotes if the name holds a macro or a dash.")
    })?;
    let unknown = |what: String| {
        let known: Vec<_> = topology.clusters.keys().map(String::as_str).take(20).collect();
        Error::statement(
            codes::CLUSTER_DOESNT_EXIST,
            format!("{what} is not in the config, whose clusters are: {}.", known.join(", ")),
        )
    };
    let name = topology.expand_macros(&clause.name).map_err(|name| unknown(format!("Macro {{{name}}}")))?;
    let cluster = topology
        .clusters
        .get(&name)
        .filter(|cluster| cluster.replicas().next().is_some())
        .ok_or_else(|| unknown(format!("Cluster {name}")))?;
    if !cluster.allow_distributed_ddl {
        return Err(Error::statement(
            codes::QUERY_IS_PROHIBITED,
            format!("Cluster {name} has allow_distributed_ddl_queries switched off."),
        ));
    }
    let mut edits = vec![(clause.span.clone(), format!("ON CLUSTER {}", quote_identifier(&name)))];
    edits.extend(qualify(&statement, cluster, &options.database)?);
    Ok(Checked { sql, statement, cluster, edits })
}

fn check_family(statement: &Statement, options: &SubmitOptions) -> Result<()> {
    let refuse = |message: &str| Err(Error::statement(codes::NOT_IMPLEMENTED, message));
    let outer = statement.outer_tokens();
    let is_local = |command: &&[Token]| command[0].is_any(&["ATTACH", "FETCH"]);
    let acts_on_table = matches!(statement.object_type().as_deref(), Some("TABLE" | "VIEW" | "DICTIONARY"));
    let Some(kind) = statement.kind() else {
        return refuse("This kind of statement cannot run ON CLUSTER; send it to a server itself.");
    };
    // A grant names privileges, whose words would trip the checks below.
    if matches!(kind, Kind::Grant | Kind::Revoke) && outer.len() > 3 {
        return Ok(());
    }
    if kind == Kind::Set && !statement.has_words(&["DEFAULT", "ROLE"]) {
        return refuse("SET cannot run ON CLUSTER; give settings with the statement.");
    }
    if statement.has_modifier("TEMPORARY") {
        return refuse("A temporary table belongs to one session, so it cannot be ON CLUSTER.");
    }
    if statement.has_words(&["INTO", "OUTFILE"]) {
        return refuse("INTO OUTFILE is not supported; redirect the output instead.");
    }
    if outer.len() < 2 || acts_on_table && statement.tables().is_empty() {
        return Err(syntax("The statement names no object; complete it."));
    }
    if kind == Kind::Alter && acts_on_table && statement.alter_commands().is_empty() {
        return Err(syntax("The ALTER has no known command after ON CLUSTER; check its spelling."));
    }
    if !options.force && statement.alter_commands().iter().any(is_local) {
        return refuse(&format!(
            "ATTACH and FETCH PARTITION depend on one replica's local parts; run it on that replica, or add {FORCE}."
        ));
    }
    Ok(())
}

/// Gives unqualified names their database: the shard's `default_database`, else the session's.
fn qualify(statement: &Statement, cluster: &Cluster, session_database: &str) -> Result<Edits> {
    if let Some(name) = statement.other_unqualified_tables().first() {
        let message = format!(
            "Table {name} has no database, and where it stands ddlq would have to guess one; write database.{name}."
        );
        return Err(Error::statement(codes::BAD_ARGUMENTS, message));
    }
    let unqualified: Vec<_> = statement.tables().into_iter().filter(|table| table.database.is_none()).collect();
    let calls = statement
        .tokens()
        .windows(3)
        .filter(|call| call[0].is("currentDatabase") && call[1].is("(") && call[2].is(")"));
    let calls: Vec<_> = calls.map(|call| call[0].start..call[2].end()).collect();
    if unqualified.is_empty() && calls.is_empty() {
        return Ok(Edits::new());
    }
    let defaults: BTreeSet<_> = cluster.replicas().map(|replica| replica.default_database.as_deref()).collect();
    let database = match defaults.first() {
        Some(only) if defaults.len() == 1 => only.unwrap_or(session_database),
        // Each worker puts in its own.
        Some(Some(_)) if calls.is_empty() => return Ok(Edits::new()),
        _ => {
            let message = "The cluster's replicas differ in default_database, so there is no one database to use; \
                 write database.table.";
            return Err(Error::statement(codes::NOT_IMPLEMENTED, message));
        }
    };
    let prefixes = unqualified
        .iter()
        .map(|table| (table.span.start..table.span.start, format!("{}.", quote_identifier(database))));
    Ok(prefixes.chain(calls.into_iter().map(|span| (span, quote_string(database)))).collect())
}

impl Checked<'_> {
    pub(super) fn blocking_risk(&self) -> Option<&'static str> {
        self.statement.blocking_risk()
    }

    pub(super) fn may_leave_replicas_different(&self) -> bool {
        self.statement.mixes_local_and_replicated_commands()
            && self.cluster.shards.iter().any(|shard| shard.replicas.len() > 1)
    }

    /// The text for an entry of this format.
    pub(super) fn text(self, version: u64, topology: &Topology, options: &SubmitOptions) -> Result<String> {
        let is_wanted = version > 1 || uuids::are_needed_in_format_1(&self.statement, topology, options.force)?;
        let mut edits = if is_wanted { uuids::clauses(&self.statement) } else { Edits::new() };
        edits.extend(self.edits);
        Ok(lexer::splice(self.sql, edits))
    }
}

#[cfg(test)]
mod tests {
    use ddlq_protocol::HostId;

    use super::*;

    fn queued_text(sql: &str) -> Result<String> {
        let mut topology = Topology::default();
        topology.clusters.insert("main".into(), Cluster::of([vec![HostId::new("a", 9000)]]));
        let options = SubmitOptions::default();
        check(sql, &topology, &options)?.text(5, &topology, &options)
    }

    #[test]
    fn names_get_their_database_and_the_format_clause_goes() {
        let text = queued_text("-- note\nDROP TABLE t ON CLUSTER 'main' FORMAT JSONEachRow;").unwrap();
        assert_eq!(text, "DROP TABLE default.t ON CLUSTER main");
        let column = "ALTER TABLE d.t ON CLUSTER main ADD COLUMN format JSON";
        assert_eq!(queued_text(column).unwrap(), column);
    }

    #[test]
    fn what_no_worker_could_run_is_refused() {
        for (sql, why) in [
            ("DROP TABLE t ON CLUSTER main; SELECT 1", "more than one"),
            ("DROP TABLE t) ON CLUSTER main(", "brackets"),
            ("DROP TABLE t ON CLUSTER other", "whose clusters are: main"),
            ("ALTER TABLE t ON CLUSTER main ATTACH PARTITION 1", FORCE),
        ] {
            let error = queued_text(sql).unwrap_err().to_string();
            assert!(error.contains(why), "{sql}: {error}");
        }
    }
}
