//! Aliases, which in ClickHouse hold throughout their SELECT and win over columns, except in their own definition.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{Expr, Query, VisitMut, VisitorMut, visit_expressions};

use super::rewriter::{FormerNames, Rewriter, finish, flow};
use super::server_column::is_host_name;
use crate::{Error, Result};

const MAX_ALIAS_CHAIN: usize = 64;
const MAX_EXPANDED_DEPTH: usize = 400;

#[derive(Default)]
pub(super) struct Aliases {
    pub(super) definitions: HashMap<String, Rc<Expr>>,
    /// By qualifier, which is empty for none.
    pub(super) former_names: HashMap<String, FormerNames>,
    /// The column that `hostName()` stands for, if it does.
    pub(super) server_column: Option<Expr>,
}

/// Where an expression stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// WHERE, ON and GROUP BY. An aggregate cannot stand here, so a name that is both means the column.
    BeforeGrouping,
    AfterGrouping,
}

struct Expander<'r, 'a> {
    rewriter: &'r mut Rewriter<'a>,
    aliases: &'r Aliases,
    /// The aliases being expanded, and the parameters of the lambdas around.
    shadowed: Vec<String>,
    /// Above 0 where no aggregate can stand: before grouping, and inside another aggregate.
    aggregates_barred: usize,
    subqueries: usize,
    depth: usize,
}

impl Rewriter<'_> {
    /// Replaces the aliases in `node`, which is the definition of `own_alias` if that is given.
    pub(super) fn expand(
        &mut self,
        node: &mut impl VisitMut,
        aliases: &Aliases,
        place: Place,
        own_alias: Option<&str>,
    ) -> Result<()> {
        let shadowed = own_alias.map(String::from).into_iter().collect();
        let aggregates_barred = usize::from(place == Place::BeforeGrouping);
        finish(node.visit(&mut Expander {
            rewriter: self,
            aliases,
            shadowed,
            aggregates_barred,
            subqueries: 0,
            depth: 0,
        }))
    }

    pub(super) fn has_aggregate(&self, expr: &Expr) -> bool {
        let found =
            |part: &Expr| if self.is_aggregate(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        // A scalar subquery's aggregates are its own.
        let has_subquery = |part: &Expr| {
            if matches!(part, Expr::Subquery(_)) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        visit_expressions(expr, found).is_break() && visit_expressions(expr, has_subquery).is_continue()
    }
}

impl Expander<'_, '_> {
    fn replace(&mut self, expr: &mut Expr) -> Result<()> {
        if let Some(column) = self.aliases.server_column.as_ref().filter(|_| is_host_name(expr)) {
            *expr = column.clone();
            return Ok(());
        }
        let (qualifier, ident) = match expr {
            Expr::Identifier(ident) => (String::new(), ident),
            Expr::CompoundIdentifier(parts) => match &mut parts[..] {
                [.., qualifier, ident] => (qualifier.value.clone(), ident),
                _ => return Ok(()),
            },
            _ => return Ok(()),
        };
        if let Some(meant) = self
            .rewriter
            .around
            .spellings
            .get(&ident.value)
            .filter(|_| !self.aliases.definitions.contains_key(&ident.value))
        {
            ident.value = meant.clone();
        }
        let name = ident.value.clone();
        let definition = self.aliases.definitions.get(&name).filter(|definition| {
            qualifier.is_empty()
                && !self.shadowed.contains(&name)
                && !(self.aggregates_barred > 0 && self.rewriter.has_aggregate(definition))
        });
        let Some(definition) = definition else {
            if let Some(column) = self.aliases.former_names.get(&qualifier).and_then(|names| names.get(&*name)) {
                ident.value = column.clone();
            }
            return Ok(());
        };
        if self.shadowed.len() >= MAX_ALIAS_CHAIN {
            return Err(Error::Limit(format!(
                "aliases build on each other past the limit of {MAX_ALIAS_CHAIN} steps; use a subquery"
            )));
        }
        self.rewriter.charge(&**definition)?;
        *expr = Expr::clone(definition);
        self.shadowed.push(name);
        let result = finish(expr.visit(self));
        self.shadowed.pop();
        result
    }
}

impl VisitorMut for Expander<'_, '_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.rewriter.join_dotted_name(expr);
        self.depth += 1;
        if self.rewriter.is_aggregate(expr) {
            self.aggregates_barred += 1;
        }
        if let Expr::Lambda(lambda) = expr {
            self.shadowed.extend(lambda.params.iter().map(|parameter| parameter.name.value.clone()));
        }
        if self.depth > MAX_EXPANDED_DEPTH {
            let message = format!(
                "an expression is deeper than the limit of {MAX_EXPANDED_DEPTH} once its aliases are expanded; use a \
                 subquery"
            );
            return ControlFlow::Break(Error::Limit(message));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        if self.rewriter.is_aggregate(expr) {
            self.aggregates_barred -= 1;
        }
        if let Expr::Lambda(lambda) = expr {
            self.shadowed.truncate(self.shadowed.len() - lambda.params.len());
        }
        flow(if self.subqueries == 0 { self.replace(expr) } else { Ok(()) })
    }
}
