//! Statements, set operations and WITH clauses.

use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{Query, SetExpr, SetOperator, SetQuantifier, Statement};

use super::build::{self, expression_of};
use super::rewriter::{FormerNames, NamedSubquery, Rewriter, Scope, Surroundings};
use crate::text::Settings;
use crate::{Error, Result, hidden};

/// Rewrites `statement`, and returns what the user should be told about it.
pub(crate) fn statement(
    statement: &mut Statement,
    around: &Surroundings,
    settings: &Settings,
) -> Result<Vec<&'static str>> {
    let mut rewriter = Rewriter::new(around, settings);
    match statement {
        Statement::Query(query) => rewriter.query(query, &Scope::default(), true)?,
        Statement::Explain { statement, .. } => match &mut **statement {
            Statement::Query(query) => rewriter.query(query, &Scope::default(), true)?,
            _ => return Err(Error::only_reads("EXPLAIN takes a SELECT", "")),
        },
        Statement::ExplainTable { table_name, .. } => rewriter.table_name(table_name, &Scope::default())?,
        Statement::ShowColumns { .. } | Statement::ShowVariable { .. } => {}
        _ => {
            return Err(Error::only_reads(
                "this statement is refused",
                "; use SELECT, EXPLAIN, DESCRIBE or SHOW TABLES",
            ));
        }
    }
    Ok(rewriter.notices)
}

impl Rewriter<'_> {
    pub(super) fn query(&mut self, query: &mut Query, outer: &Scope, is_outermost: bool) -> Result<()> {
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
            _ => Err(Error::only_reads("this statement is refused", "")),
        }
    }

    fn with_clause(&mut self, query: &mut Query, outer: &Scope) -> Result<Scope> {
        let mut scope = outer.clone();
        let Some(with) = &mut query.with else { return Ok(scope) };
        for cte in &with.cte_tables {
            if let Some(name) = hidden::unhide(&cte.alias.name.value)
                && let Some(expr) =
                    cte.query.body.as_select().and_then(|select| expression_of(select.projection.first()?))
            {
                scope.constants.insert(name.to_owned(), Rc::new(expr.clone()));
            }
        }
        with.cte_tables.retain(|cte| !hidden::is_hidden(&cte.alias.name.value));
        for cte in &mut with.cte_tables {
            let name = cte.alias.name.value.clone();
            if with.recursive {
                scope
                    .subqueries
                    .insert(name.clone(), NamedSubquery { table_reads: 1, former_names: FormerNames::new() });
            }
            let before = self.table_reads;
            self.query(&mut cte.query, &scope, false)?;
            let named = NamedSubquery {
                table_reads: (self.table_reads - before).max(1),
                former_names: self.former_names_through(&cte.query, &scope),
            };
            scope.subqueries.insert(name, named);
        }
        query.with.take_if(|with| with.cte_tables.is_empty());
        Ok(scope)
    }
}
