//! What is known and counted while one statement is rewritten. The other files here each add one job to [`Rewriter`].

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{Expr, NamedWindowDefinition, Visit, visit_expressions};
use ddlq_protocol::Timestamp;

use super::build::as_string;
use crate::text::Settings;
use crate::{Client, Error, Options, Result};

/// Nodes that aliases and rewrites may copy.
const MAX_COPIED_NODES: usize = 50_000;
/// A long string or name counts as more than one.
const TEXT_BYTES_PER_NODE: usize = 256;
/// Tables read, counting a WITH subquery each time that it is used.
const MAX_TABLE_READS: usize = 256;

pub(crate) struct Surroundings<'a> {
    pub(crate) state: &'a SessionState,
    pub(crate) options: &'a Options,
    pub(crate) client: Option<&'a Client>,
    pub(crate) now: Timestamp,
    pub(crate) parameters: Option<&'a [ScalarValue]>,
    /// Column names as written, and as meant.
    pub(crate) spellings: &'a HashMap<String, String>,
}

/// Today's column names, by the names that older ClickHouse releases had for them.
pub(super) type FormerNames = HashMap<&'static str, String>;

/// What the WITH clauses around a query have defined.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub(super) constants: HashMap<String, Rc<Expr>>,
    pub(super) subqueries: HashMap<String, NamedSubquery>,
}

#[derive(Clone)]
pub(super) struct NamedSubquery {
    pub(super) table_reads: usize,
    /// Those of the table whose columns it passes on.
    pub(super) former_names: FormerNames,
}

pub(super) struct Rewriter<'a> {
    pub(super) around: &'a Surroundings<'a>,
    pub(super) settings: &'a Settings,
    copied_nodes: usize,
    pub(super) table_reads: usize,
    /// How many subqueries it has given a name.
    pub(super) named_subqueries: usize,
    /// The WINDOW clause of the SELECT whose expressions are being rewritten.
    pub(super) named_windows: Vec<NamedWindowDefinition>,
    pub(super) notices: Vec<&'static str>,
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(around: &'a Surroundings<'a>, settings: &'a Settings) -> Self {
        Self {
            around,
            settings,
            copied_nodes: 0,
            table_reads: 0,
            named_subqueries: 0,
            named_windows: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub(super) fn notice(&mut self, text: &'static str) {
        if !self.notices.contains(&text) {
            self.notices.push(text);
        }
    }

    /// Counts a copy of `expr` against the limit, before it is made.
    pub(super) fn charge(&mut self, expr: &impl Visit) -> Result<()> {
        let _ = visit_expressions(expr, |part| {
            let text = if let Expr::Identifier(name) = part { Some(&*name.value) } else { as_string(part) };
            self.copied_nodes += 1 + text.map_or(0, str::len) / TEXT_BYTES_PER_NODE;
            ControlFlow::<()>::Continue(())
        });
        if self.copied_nodes <= MAX_COPIED_NODES {
            return Ok(());
        }
        Err(Error::Limit(format!(
            "the query's aliases and functions expand past the limit of {MAX_COPIED_NODES} terms; compute repeated \
             parts in a subquery"
        )))
    }

    pub(super) fn count_table_reads(&mut self, reads: usize) -> Result<()> {
        self.table_reads += reads;
        if self.table_reads <= MAX_TABLE_READS {
            return Ok(());
        }
        Err(Error::Limit(format!("the query reads tables more than the limit of {MAX_TABLE_READS} times; split it")))
    }
}

/// For a visitor of the syntax tree, which stops at the first error.
pub(super) fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

/// Undoes [`flow`].
pub(super) fn finish(flow: ControlFlow<Error>) -> Result<()> {
    flow.break_value().map_or(Ok(()), Err)
}
