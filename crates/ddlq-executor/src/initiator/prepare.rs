//! From what a user typed to the text that is queued.

use ddlq_protocol::escape::{quote_identifier, quote_string};
use ddlq_protocol::lexer::{self, Token};
use ddlq_protocol::{Cluster, Kind, Statement, Topology, codes};

use super::{SubmitOptions, uuids};
use crate::{Error, Result};

/// ClickHouse's default `max_query_size`. A worker refuses more.
const MAX_STATEMENT_BYTES: usize = 256 * 1024;

const FORMATS: &[&str] = &["CSV", "JSON", "Markdown", "Null", "Pretty", "TSV", "TabSeparated", "Vertical"];

pub(super) type Edits = Vec<(std::ops::Range<usize>, String)>;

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
    let mut tokens = lexer::significant(sql);
    while tokens.pop_if(|token| token.is(";")).is_some() {}
    let is_format =
        |word: &Token, name: &Token| word.is("FORMAT") && FORMATS.iter().any(|known| name.text.starts_with(known));
    let is_column = |before: &Token| before.is_any(&["COLUMN", "EXISTS"]);
    if matches!(&tokens[..], [.., before, format, name] if is_format(format, name) && !is_column(before)) {
        tokens.truncate(tokens.len() - 2);
    }
    let balance = tokens.iter().try_fold(0, |depth, token| Some(depth + token.nesting()).filter(|depth| *depth >= 0));
    match (tokens.first(), tokens.last()) {
        _ if lexer::tokens(sql).any(|token| !token.closed) => {
            Err(syntax("A quote or comment is never closed; close it."))
        }
        _ if tokens.iter().any(|token| token.is(";")) => {
            Err(syntax("There is more than one statement; submit them one at a time."))
        }
        _ if balance != Some(0) => Err(syntax("The brackets do not match; correct them.")),
        (Some(first), Some(last)) => Ok(&sql[first.start..last.end()]),
        _ => Err(syntax("The statement is empty; give one with ON CLUSTER.")),
    }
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
    match statement.kind() {
        Some(Kind::Grant | Kind::Revoke) if outer.len() > 3 => Ok(()),
        None => refuse("This kind of statement cannot run ON CLUSTER; send it to a server itself."),
        Some(Kind::Set) if !statement.has_words(&["DEFAULT", "ROLE"]) => {
            refuse("SET cannot run ON CLUSTER; give settings with the statement.")
        }
        _ if statement.has_modifier("TEMPORARY") => {
            refuse("A temporary table belongs to one session, so it cannot be ON CLUSTER.")
        }
        _ if statement.has_words(&["INTO", "OUTFILE"]) => {
            refuse("INTO OUTFILE is not supported; redirect the output instead.")
        }
        _ if outer.len() < 2 || acts_on_table && statement.tables().is_empty() => {
            Err(syntax("The statement names no object; complete it."))
        }
        Some(Kind::Alter) if acts_on_table && statement.alter_commands().is_empty() => {
            Err(syntax("The ALTER has no known command after ON CLUSTER; check its spelling."))
        }
        _ if !options.force && statement.alter_commands().iter().any(is_local) => refuse(
            "ATTACH and FETCH PARTITION depend on one replica's local parts; run it on that replica, or add --force.",
        ),
        _ => Ok(()),
    }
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
    let defaults: std::collections::BTreeSet<_> =
        cluster.replicas().map(|replica| replica.default_database.as_deref()).collect();
    let database = match defaults.first() {
        _ if unqualified.is_empty() && calls.is_empty() => return Ok(Edits::new()),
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
