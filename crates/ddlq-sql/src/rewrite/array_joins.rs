//! Several `arrayJoin`s in one SELECT. ClickHouse gives every combination of their items, where DataFusion walks the
//! arrays side by side. So each array is first spread to the length of the whole product.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, OrderByExpr, Query, Select, Visit, VisitMut, Visitor, VisitorMut,
    visit_expressions_mut,
};

use super::build::{self, arguments, as_integer, call, expression_of, function_name};
use super::rewriter::Rewriter;
use crate::hidden::SPREAD;
use crate::{Error, Result};

impl Rewriter<'_> {
    /// Takes a SELECT without its FROM clause, and with its aliases expanded.
    pub(super) fn combine_array_joins(&mut self, select: &mut Select, order: &mut Vec<OrderByExpr>) -> Result<()> {
        let mut arrays = joined_arrays(&*select);
        for array in joined_arrays(&*order) {
            if !has_array(&arrays, &array) {
                arrays.push(array);
            }
        }
        if arrays.len() < 2 {
            return Ok(());
        }
        if arrays.iter().any(|array| !joined_arrays(array).is_empty()) {
            return Err(Error::unsupported("a nested arrayJoin beside another", "put the inner one in a subquery"));
        }
        // Those in the keys multiply the rows before they are grouped, and the rest after.
        let in_keys = joined_arrays(&self.group_keys(select));
        let (before_grouping, after_grouping): (Vec<_>, Vec<_>) =
            arrays.into_iter().partition(|array| has_array(&in_keys, array));
        let mut replacer = Replacer { replacements: Vec::new(), subqueries: 0 };
        for side_by_side in [before_grouping, after_grouping] {
            for (at, array) in side_by_side.iter().enumerate() {
                let each = product_of_lengths(&side_by_side[at + 1..]);
                let whole = product_of_lengths(&side_by_side[..at]);
                let spread = call(SPREAD, [array.clone(), each, whole]);
                self.charge(&spread)?;
                replacer.replacements.push((array.clone(), spread));
            }
        }
        let _ = VisitMut::visit(select, &mut replacer);
        let _ = VisitMut::visit(order, &mut replacer);
        Ok(())
    }

    fn group_keys(&self, select: &Select) -> Vec<Expr> {
        let items = select.projection.iter().filter_map(expression_of);
        match &select.group_by {
            GroupByExpr::All(_) => items.filter(|item| !self.has_aggregate(item)).cloned().collect(),
            GroupByExpr::Expressions(keys, _) => {
                let by_position = |key| items.clone().nth(as_integer(key)?.checked_sub(1)?);
                keys.iter().map(|key| by_position(key).unwrap_or(key).clone()).collect()
            }
        }
    }
}

fn product_of_lengths(arrays: &[Expr]) -> Expr {
    let times =
        |left, right| Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::Multiply, right: Box::new(right) };
    arrays.iter().map(|array| call("length", [array.clone()])).fold(build::number(1), times)
}

/// The argument, if `expr` is an `arrayJoin`.
fn joined_array(expr: &Expr) -> Option<&Expr> {
    let Expr::Function(function) = expr else { return None };
    match arguments(&function.args)[..] {
        [array] if function_name(function).eq_ignore_ascii_case("arrayJoin") => Some(array),
        _ => None,
    }
}

fn has_array(arrays: &[Expr], wanted: &Expr) -> bool {
    arrays.iter().any(|array| is_same_array(array, wanted))
}

/// Brackets make no difference, and neither does a table's name, unless the two name different tables.
fn is_same_array(left: &Expr, right: &Expr) -> bool {
    if left == right {
        return true;
    }
    let mut tables = HashSet::new();
    let [left, right] = [left, right].map(|array| {
        let mut plain = array.clone();
        let _ = visit_expressions_mut(&mut plain, |expr| {
            match expr {
                Expr::Nested(inner) => *expr = (**inner).clone(),
                Expr::CompoundIdentifier(parts) if let [.., table, column] = &parts[..] => {
                    tables.insert(table.value.clone());
                    *expr = Expr::Identifier(column.clone());
                }
                _ => {}
            }
            ControlFlow::<()>::Continue(())
        });
        plain
    });
    left == right && tables.len() <= 1
}

/// The arguments of the outermost `arrayJoin`s in `node`, outside subqueries. ClickHouse joins equal ones only once.
fn joined_arrays(node: &impl Visit) -> Vec<Expr> {
    let mut finder = Finder { arrays: Vec::new(), enclosures: 0 };
    let _ = node.visit(&mut finder);
    finder.arrays
}

struct Finder {
    arrays: Vec<Expr>,
    /// The subqueries and `arrayJoin`s around the current node.
    enclosures: usize,
}

impl Visitor for Finder {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.enclosures += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.enclosures -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if let Some(array) = joined_array(expr) {
            if self.enclosures == 0 && !has_array(&self.arrays, array) {
                self.arrays.push(array.clone());
            }
            self.enclosures += 1;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        if joined_array(expr).is_some() {
            self.enclosures -= 1;
        }
        ControlFlow::Continue(())
    }
}

struct Replacer {
    /// Each array, and the same spread.
    replacements: Vec<(Expr, Expr)>,
    subqueries: usize,
}

impl VisitorMut for Replacer {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.subqueries == 0
            && let Some(array) = joined_array(expr)
            && let Some((_, spread)) = self.replacements.iter().find(|(original, _)| is_same_array(original, array))
        {
            *expr = call("arrayJoin", [spread.clone()]);
        }
        ControlFlow::Continue(())
    }
}
