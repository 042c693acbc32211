//! Rewrites ClickHouse's syntax tree into one that DataFusion plans with the same meaning.

mod aggregates;
mod aliases;
mod array_joins;
mod build;
mod calls;
mod column_names;
mod expressions;
mod frames;
mod from;
mod select;
mod templates;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    Expr, NamedWindowDefinition, Query, SetExpr, SetOperator, SetQuantifier, Statement, visit_expressions,
};

use crate::text::Settings;
use crate::{Error, Options, Result};
pub(crate) use calls::{function_names, is_clickhouse_function};

/// An invisible character in the names that the rewrite makes up. It is taken out of results and messages.
pub(crate) const HIDDEN_MARK: char = '\u{2063}';
/// Nodes that aliases and rewrites may copy.
const MAX_COPIED_NODES: usize = 50_000;
/// Tables read, counting a WITH subquery each time that it is used.
const MAX_TABLE_READS: usize = 256;

pub(crate) fn visible_name(name: &str) -> String {
    name.replace(HIDDEN_MARK, "")
}

pub(crate) struct Surroundings<'a> {
    pub(crate) state: &'a SessionState,
    pub(crate) options: &'a Options,
    /// In milliseconds since 1970.
    pub(crate) now: i64,
    pub(crate) parameters: Option<&'a [ScalarValue]>,
    /// Column names as written, and as meant.
    pub(crate) spellings: &'a HashMap<String, String>,
}

/// What the WITH clauses around a query have defined.
#[derive(Clone, Default)]
struct Scope {
    constants: HashMap<String, Rc<Expr>>,
    subqueries: HashMap<String, NamedSubquery>,
}

#[derive(Clone, Copy)]
struct NamedSubquery {
    table_reads: usize,
    shows_queue: bool,
}

struct Rewriter<'a> {
    around: &'a Surroundings<'a>,
    settings: &'a Settings,
    copied_nodes: usize,
    table_reads: usize,
    /// How many subqueries it has given a name.
    named_subqueries: usize,
    /// The WINDOW clause of the SELECT whose expressions are being rewritten.
    named_windows: Vec<NamedWindowDefinition>,
    notices: Vec<&'static str>,
}

/// Rewrites `statement`, and returns what the user should be told about it.
pub(crate) fn statement(
    statement: &mut Statement,
    around: &Surroundings,
    settings: &Settings,
) -> Result<Vec<&'static str>> {
    let mut rewriter = Rewriter {
        around,
        settings,
        copied_nodes: 0,
        table_reads: 0,
        named_subqueries: 0,
        named_windows: Vec::new(),
        notices: Vec::new(),
    };
    match statement {
        Statement::Query(query) => rewriter.query(query, &Scope::default(), true)?,
        Statement::Explain { statement, .. } => match &mut **statement {
            Statement::Query(query) => rewriter.query(query, &Scope::default(), true)?,
            _ => return Err(Error::query("EXPLAIN takes a SELECT, since SQL here only reads")),
        },
        Statement::ExplainTable { table_name, .. } => rewriter.table_name(table_name, &Scope::default())?,
        Statement::ShowColumns { .. } | Statement::ShowVariable { .. } => {}
        _ => {
            return Err(Error::query(
                "this statement is refused, since SQL here only reads; use SELECT, EXPLAIN, DESCRIBE or SHOW TABLES",
            ));
        }
    }
    Ok(rewriter.notices)
}

impl Rewriter<'_> {
    fn query(&mut self, query: &mut Query, outer: &Scope, is_outermost: bool) -> Result<()> {
        if !query.locks.is_empty() || query.for_clause.is_some() {
            return Err(Error::unsupported("a FOR clause", "remove it"));
        }
        let scope = self.with_clause(query, outer)?;
        match &mut *query.body {
            SetExpr::Select(_) => return self.select(query, &scope, is_outermost),
            SetExpr::SetOperation { right, .. }
                if query.limit_clause.is_some() && matches!(**right, SetExpr::Select(_)) =>
            {
                self.notice(
                    "ORDER BY and LIMIT apply to the whole union here, and to its last SELECT in ClickHouse; \
                     parentheses settle it",
                );
            }
            _ => {}
        }
        self.set_expression(&mut query.body, &scope)?;
        self.lower(&mut query.order_by, &scope)?;
        self.lower(&mut query.limit_clause, &scope)
    }

    fn set_expression(&mut self, body: &mut SetExpr, scope: &Scope) -> Result<()> {
        match body {
            SetExpr::Select(_) => {
                let mut query = build::query("SELECT 1")?;
                std::mem::swap(&mut *query.body, body);
                self.select(&mut query, scope, false)?;
                *body = *query.body;
                Ok(())
            }
            SetExpr::Query(query) => self.query(query, scope, false),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                if *op != SetOperator::Union && *set_quantifier == SetQuantifier::None {
                    self.notice(
                        "EXCEPT and INTERSECT drop duplicates here, and keep them in ClickHouse; \
                         DISTINCT or ALL settles it",
                    );
                }
                self.set_expression(left, scope)?;
                self.set_expression(right, scope)
            }
            SetExpr::Values(values) => self.lower(values, scope),
            _ => Err(Error::query("this statement is refused, since SQL here only reads")),
        }
    }

    fn with_clause(&mut self, query: &mut Query, outer: &Scope) -> Result<Scope> {
        let mut scope = outer.clone();
        let Some(with) = &mut query.with else { return Ok(scope) };
        for cte in &with.cte_tables {
            if let Some(name) = cte.alias.name.value.strip_prefix(HIDDEN_MARK)
                && let Some(expr) =
                    cte.query.body.as_select().and_then(|select| select::expression_of(select.projection.first()?))
            {
                scope.constants.insert(name.to_owned(), Rc::new(expr.clone()));
            }
        }
        with.cte_tables.retain(|cte| !cte.alias.name.value.starts_with(HIDDEN_MARK));
        for cte in &mut with.cte_tables {
            let name = cte.alias.name.value.clone();
            if with.recursive {
                scope.subqueries.insert(name.clone(), NamedSubquery { table_reads: 1, shows_queue: false });
            }
            let before = self.table_reads;
            self.query(&mut cte.query, &scope, false)?;
            let named = NamedSubquery {
                table_reads: (self.table_reads - before).max(1),
                shows_queue: from::shows_queue(&cte.query, &scope),
            };
            scope.subqueries.insert(name, named);
        }
        query.with.take_if(|with| with.cte_tables.is_empty());
        Ok(scope)
    }

    fn notice(&mut self, text: &'static str) {
        if !self.notices.contains(&text) {
            self.notices.push(text);
        }
    }

    /// Counts a copy of `expr` against the limit, before it is made.
    fn charge(&mut self, expr: &Expr) -> Result<()> {
        let _ = visit_expressions(expr, |_| {
            self.copied_nodes += 1;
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

    fn count_table_reads(&mut self, reads: usize) -> Result<()> {
        self.table_reads += reads;
        if self.table_reads <= MAX_TABLE_READS {
            return Ok(());
        }
        Err(Error::Limit(format!("the query reads tables more than the limit of {MAX_TABLE_READS} times; split it")))
    }
}

fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

fn finish(flow: ControlFlow<Error>) -> Result<()> {
    flow.break_value().map_or(Ok(()), Err)
}
