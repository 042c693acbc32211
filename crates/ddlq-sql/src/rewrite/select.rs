//! One SELECT, with its ORDER BY and LIMIT.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::rc::Rc;

use datafusion::sql::sqlparser::ast::{
    Expr, GroupByExpr, OrderByExpr, OrderByKind, Query, Select, SelectItem, SetExpr, TableFactor, WindowType,
    visit_expressions,
};

use super::aliases::{Aliases, Place};
use super::build::{self, arguments, as_condition, as_integer, expression_of, function_name};
use super::column_names;
use super::rewriter::{Rewriter, Scope};
use crate::hidden::{self, LIMIT_BY};
use crate::{Error, Result};

impl Rewriter<'_> {
    /// Rewrites a query whose body is a SELECT.
    pub(super) fn select(&mut self, query: &mut Query, scope: &Scope, is_outermost: bool) -> Result<()> {
        let SetExpr::Select(select) = &mut *query.body else { return Ok(()) };
        if select.into.is_some() || !select.connect_by.is_empty() {
            return Err(Error::unsupported("INTO or CONNECT BY", "remove it"));
        }
        let aliases = Aliases {
            definitions: alias_definitions(select, scope)?,
            former_names: self.former_names_by_qualifier(&select.from, scope),
            server_column: self.server_column(&select.from),
        };
        self.tables(&mut select.from, &aliases, scope)?;
        let names = self.expand_projection(select, &aliases)?;
        if let Some(order) = &mut query.order_by
            && let OrderByKind::All(options) = &order.kind
            && !names.contains(&None)
        {
            let key = |position| OrderByExpr { expr: build::number(position), options: *options, with_fill: None };
            order.kind = OrderByKind::Expressions((1..=names.len()).map(key).collect());
        }
        let mut no_keys = Vec::new();
        let order = match query.order_by.as_mut().map(|order| &mut order.kind) {
            Some(OrderByKind::Expressions(keys)) => keys,
            _ => &mut no_keys,
        };
        self.expand_clauses(select, order, &aliases)?;
        self.check_select(select, order)?;
        limit_by(select, order)?;
        // The tables are done, and a second visit would rewrite their subqueries twice.
        let tables = std::mem::take(&mut select.from);
        self.combine_array_joins(select, order)?;
        let needs_restoring = name_columns(select, order, &names, is_outermost);
        let outer_windows = std::mem::replace(&mut self.named_windows, select.named_window.clone());
        self.lower(select, scope)?;
        self.lower(order, scope)?;
        self.named_windows = outer_windows;
        select.from = tables;
        for condition in [&mut select.selection, &mut select.having].into_iter().flatten() {
            as_condition(condition);
        }
        query.order_by.take_if(|order| order.kind == OrderByKind::Expressions(Vec::new()));
        self.expand(&mut query.limit_clause, &aliases, Place::AfterGrouping, None)?;
        self.lower(&mut query.limit_clause, scope)?;
        if needs_restoring { restore_names(query) } else { Ok(()) }
    }

    /// Returns each item's name, or `None` for a star.
    fn expand_projection(&mut self, select: &mut Select, aliases: &Aliases) -> Result<Vec<Option<String>>> {
        let mut names = Vec::new();
        for item in &mut select.projection {
            let (name, expr, own_alias) = match item {
                SelectItem::ExprWithAlias { expr, alias } => (alias.value.clone(), expr, Some(&*alias.value)),
                SelectItem::UnnamedExpr(expr) => {
                    self.join_dotted_name(expr);
                    let name = match &*expr {
                        Expr::CompoundIdentifier(parts) if let Some(last) = parts.last() => {
                            let is_taken = names.contains(&Some(last.value.clone()));
                            if is_taken { column_names::of(expr) } else { last.value.clone() }
                        }
                        other => column_names::of(other),
                    };
                    (self.around.spellings.get(&name).cloned().unwrap_or(name), expr, None)
                }
                _ => {
                    names.push(None);
                    continue;
                }
            };
            self.expand(expr, aliases, Place::AfterGrouping, own_alias)?;
            names.push(Some(name));
        }
        Ok(names)
    }

    fn expand_clauses(&mut self, select: &mut Select, order: &mut [OrderByExpr], aliases: &Aliases) -> Result<()> {
        if let Some(mut condition) = select.prewhere.take() {
            if let Some(second) = select.selection.take() {
                condition = build::fill("$1 AND $2", &[condition, second])?;
            }
            select.selection = Some(condition);
        }
        self.expand(&mut select.selection, aliases, Place::BeforeGrouping, None)?;
        self.expand(&mut select.having, aliases, Place::AfterGrouping, None)?;
        self.expand(&mut select.qualify, aliases, Place::AfterGrouping, None)?;
        self.expand(&mut select.named_window, aliases, Place::AfterGrouping, None)?;
        self.expand(&mut select.distinct, aliases, Place::AfterGrouping, None)?;
        let groups = if let GroupByExpr::Expressions(keys, _) = &mut select.group_by { &mut keys[..] } else { &mut [] };
        let keys = groups.iter_mut().map(|key| (key, Place::BeforeGrouping));
        for (key, place) in keys.chain(order.iter_mut().map(|key| (&mut key.expr, Place::AfterGrouping))) {
            let is_position = as_integer(key).is_some();
            self.expand(key, aliases, place, None)?;
            // An alias of a number must not turn into a position.
            if !is_position && as_integer(key).is_some() {
                *key = build::string("");
            }
        }
        Ok(())
    }
}

fn alias_definitions(select: &Select, scope: &Scope) -> Result<HashMap<String, Rc<Expr>>> {
    let mut definitions = scope.constants.clone();
    let mut own = HashSet::new();
    for item in &select.projection {
        let SelectItem::ExprWithAlias { expr, alias } = item else { continue };
        let earlier = definitions.get(&alias.value);
        if !own.insert(&alias.value) && earlier.is_some_and(|earlier| **earlier != *expr) {
            return Err(Error::query(format!(
                "alias {} is given to two different expressions; rename one",
                alias.value
            )));
        }
        definitions.insert(alias.value.clone(), Rc::new(expr.clone()));
    }
    Ok(definitions)
}

pub(super) fn is_limit_by(key: &OrderByExpr) -> bool {
    matches!(&key.expr, Expr::Function(call) if function_name(call) == LIMIT_BY)
}

/// Turns `LIMIT n BY keys`, which arrives as the last ORDER BY key, into a condition on `row_number()`.
fn limit_by(select: &mut Select, order: &mut Vec<OrderByExpr>) -> Result<()> {
    let Some(OrderByExpr { expr: Expr::Function(marker), .. }) = order.pop_if(|key| is_limit_by(key)) else {
        return Ok(());
    };
    let [count, offset, keys @ ..] = &arguments(&marker.args)[..] else { return Ok(()) };
    if select.distinct.is_some() && (as_integer(count), as_integer(offset)) != (Some(1), Some(0)) {
        return Err(Error::unsupported("DISTINCT together with LIMIT n BY", "put the DISTINCT in a subquery"));
    }
    let resolve = |key: &Expr| resolve_position(key, &select.projection);
    let mut rank = build::fill("row_number() OVER ()", &[])?;
    if let Expr::Function(call) = &mut rank
        && let Some(WindowType::WindowSpec(window)) = &mut call.over
    {
        window.partition_by = keys.iter().map(|key| resolve(key)).collect::<Result<_>>()?;
        let sort_key = |key: &OrderByExpr| Ok(OrderByExpr { expr: resolve(&key.expr)?, ..key.clone() });
        window.order_by = order.iter().map(sort_key).collect::<Result<_>>()?;
    }
    if select.qualify.is_some() {
        return Err(Error::unsupported("QUALIFY together with LIMIT BY", "put one of them in a subquery"));
    }
    select.qualify = Some(build::fill("$1 > $3 AND $1 <= $2 + $3", &[rank, (*count).clone(), (*offset).clone()])?);
    Ok(())
}

/// The expression that `key` means: itself, or if it is a number, the item of the select list at that position.
fn resolve_position(key: &Expr, items: &[SelectItem]) -> Result<Expr> {
    let Some(position) = as_integer(key) else { return Ok(key.clone()) };
    // A star stands for an unknown number of columns, so only the items before the first star can be counted.
    let countable: Vec<_> = items.iter().map_while(expression_of).collect();
    match position.checked_sub(1).and_then(|index| countable.get(index)) {
        Some(&expr) => Ok(expr.clone()),
        None => Err(Error::unsupported("this column position together with LIMIT BY", "name the column")),
    }
}

/// Gives each item an alias. One that DataFusion would take for a duplicate, or would resolve a second time in a later
/// clause, is marked. Returns whether a marked name has to be restored for an outer query to use it.
fn name_columns(select: &mut Select, order: &mut [OrderByExpr], names: &[Option<String>], is_outermost: bool) -> bool {
    let has_star = names.contains(&None);
    let mut used_later = HashSet::new();
    let mut note = |expr: &Expr| {
        if let Expr::Identifier(ident) = expr {
            used_later.insert(ident.value.clone());
        }
        ControlFlow::<()>::Continue(())
    };
    let _ = visit_expressions(&select.having, &mut note);
    let _ = visit_expressions(&select.qualify, &mut note);
    for key in order.iter() {
        let _ = visit_expressions(key, &mut note);
    }
    let mut taken = HashSet::new();
    let mut needs_restoring = false;
    let items = select.projection.iter_mut().zip(names);
    for (item, name) in items.filter_map(|(item, name)| Some((item, name.as_ref()?))) {
        let Some(expr) = expression_of(item).cloned() else { continue };
        let is_own_column = match &expr {
            Expr::Identifier(ident) => ident.value == *name,
            Expr::CompoundIdentifier(parts) => parts.last().is_some_and(|last| last.value == *name),
            _ => false,
        };
        let shadows = !is_own_column && !has_star && used_later.contains(name);
        let mut internal = name.clone();
        // A star may bring a column of this name too. An outer query needs a computed column under its plain name.
        let may_repeat_a_star = has_star && (is_outermost || is_own_column);
        if shadows || may_repeat_a_star {
            internal.push_str(hidden::MARK);
        }
        while !taken.insert(internal.clone()) {
            internal.push_str(hidden::MARK);
        }
        needs_restoring |= shadows && !is_outermost;
        if is_own_column && internal == *name {
            *item = SelectItem::UnnamedExpr(expr);
            continue;
        }
        for key in order.iter_mut().filter(|key| key.expr == expr && as_integer(&key.expr).is_none()) {
            key.expr = Expr::Identifier(build::name(&internal));
        }
        *item = SelectItem::ExprWithAlias { expr, alias: build::name(internal) };
    }
    needs_restoring
}

/// Wraps a query without a star in one that takes the marks off its column names.
fn restore_names(query: &mut Query) -> Result<()> {
    let mut wrapper = *build::query("SELECT 1 FROM (SELECT 1)")?;
    let (SetExpr::Select(outer), SetExpr::Select(inner)) = (&mut *wrapper.body, &*query.body) else { return Ok(()) };
    let mut taken = HashSet::new();
    outer.projection.clear();
    for item in &inner.projection {
        let internal = match item {
            SelectItem::ExprWithAlias { alias, .. } | SelectItem::UnnamedExpr(Expr::Identifier(alias)) => alias,
            SelectItem::UnnamedExpr(Expr::CompoundIdentifier(parts)) if let Some(last) = parts.last() => last,
            _ => continue,
        };
        // Of two columns with one name, the second keeps its mark.
        let visible = hidden::visible(&internal.value);
        let is_first = taken.insert(visible.clone());
        let alias = if is_first { build::name(visible) } else { internal.clone() };
        outer.projection.push(SelectItem::ExprWithAlias { expr: Expr::Identifier(internal.clone()), alias });
    }
    if let Some(TableFactor::Derived { subquery, .. }) = outer.from.first_mut().map(|from| &mut from.relation) {
        std::mem::swap(&mut **subquery, query);
    }
    *query = wrapper;
    Ok(())
}
