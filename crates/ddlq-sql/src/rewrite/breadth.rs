//! Limits on what DataFusion multiplies while it makes its first plan, before that can be measured.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Function, GroupByExpr, OrderByExpr, Select, WindowType, visit_expressions,
};

use super::build::{arguments, as_integer, as_string, expression_of, function_name};
use super::rewriter::Rewriter;
use super::select::is_limit_by;
use crate::limits::check_type;
use crate::{Error, Result};

const MAX_ITEMS: usize = 2000;
const MAX_SORT_KEYS: usize = 100;
const MAX_GROUPING_SETS: usize = 1024;
/// `= ANY` and `= ALL` are planned with several copies of their operands.
const MAX_NESTED_QUANTIFIERS: usize = 3;
const MAX_TYPE_NAME_BYTES: usize = 1000;

fn check_count(count: usize, limit: usize, what: &str) -> Result<()> {
    if count <= limit {
        Ok(())
    } else {
        Err(Error::Limit(format!("the query has more than the limit of {limit} {what}; use fewer")))
    }
}

impl Rewriter<'_> {
    /// For a SELECT whose aliases are expanded.
    pub(super) fn check_select(&mut self, select: &Select, order: &[OrderByExpr]) -> Result<()> {
        let group_keys = if let GroupByExpr::Expressions(keys, _) = &select.group_by { &keys[..] } else { &[] };
        check_count(select.projection.len().max(group_keys.len()), MAX_ITEMS, "items in a select list or GROUP BY")?;
        let mut sort_keys = Vec::new();
        for key in order {
            match &key.expr {
                Expr::Function(marker) if is_limit_by(key) => {
                    sort_keys.extend(arguments(&marker.args).into_iter().skip(2))
                }
                expr => sort_keys.push(expr),
            }
        }
        check_count(sort_keys.len(), MAX_SORT_KEYS, "keys in one ORDER BY and LIMIT BY")?;
        for key in group_keys.iter().chain(sort_keys) {
            let item = as_integer(key).and_then(|position| select.projection.get(position.checked_sub(1)?));
            if let Some(expr) = item.and_then(expression_of) {
                self.charge(expr)?;
            }
        }
        let sets = group_keys.iter().map(grouping_sets).fold(1, usize::saturating_mul);
        check_count(sets, MAX_GROUPING_SETS, "grouping sets")?;
        for _ in 1..sets {
            group_keys.iter().try_for_each(|key| self.charge(key))?;
        }
        Ok(())
    }

    /// For an expression whose parts are rewritten.
    pub(super) fn check_expression(&mut self, expr: &Expr) -> Result<()> {
        match expr {
            Expr::AnyOp { .. } | Expr::AllOp { .. } => {
                let mut count = 0;
                let _ = visit_expressions(expr, |part| {
                    count += usize::from(matches!(part, Expr::AnyOp { .. } | Expr::AllOp { .. }));
                    ControlFlow::<()>::Continue(())
                });
                check_count(count, MAX_NESTED_QUANTIFIERS, "ANY and ALL inside each other")
            }
            Expr::Function(function) => self.check_call(function),
            _ => Ok(()),
        }
    }

    fn check_call(&mut self, function: &Function) -> Result<()> {
        if let Some(window) = &function.over {
            if let WindowType::WindowSpec(window) = window {
                check_count(window.partition_by.len() + window.order_by.len(), MAX_SORT_KEYS, "keys in one window")?;
            }
            // It may name one of these, and then gets a copy.
            for definition in self.named_windows.clone() {
                self.charge(&definition)?;
            }
        }
        let is_arrow_cast = function_name(function).to_ascii_lowercase().starts_with("arrow_");
        if let Some(name) = arguments(&function.args).get(1).and_then(|name| as_string(name)).filter(|_| is_arrow_cast)
        {
            check_count(name.len(), MAX_TYPE_NAME_BYTES, "bytes in a type's name")?;
            if let Ok(data_type) = name.parse() {
                check_type(&data_type)?;
            }
        }
        Ok(())
    }
}

fn grouping_sets(key: &Expr) -> usize {
    match key {
        Expr::Cube(keys) => 2_usize.saturating_pow(keys.len().try_into().unwrap_or(u32::MAX)),
        Expr::Rollup(keys) => keys.len() + 1,
        Expr::GroupingSets(sets) => sets.len(),
        _ => 1,
    }
}
