//! Putting guards and meters into a logical plan: once before the optimizer, which evaluates constants, and once after.

use std::collections::HashSet;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::Budget;
use super::guard::{Guard, Phase};
use super::matching::{self, Match};
use super::meters::{Purpose, is_meter, metered};
use crate::functions::is_coercion;
use crate::limits::{fixed_width, row_bytes};
use crate::plan::lookup_keys;

/// A longer pattern for a lookup key is no path that anyone would type.
const LONGEST_KEY_PATTERN_BYTES: usize = 2048;

pub(super) fn with_guards(plan: LogicalPlan, phase: Phase, budget: &Budget) -> Result<LogicalPlan> {
    let guard_node = |node: LogicalPlan| {
        budget.check()?;
        let place = Place::of(&node, phase)?;
        let guards = Guards { place, phase, budget };
        let names = NamePreserver::new(&node);
        let node = node.map_expressions(|expr| guards.root(expr, &names).map(Transformed::yes))?;
        node.map_data(|node| Ok(guards.with_stoppable_join(node)))
    };
    plan.transform_up_with_subqueries(guard_node).data()
}

/// What the node that has an expression does with it.
struct Place {
    /// The columns on which a table must be able to read a pattern, to know what to look up.
    lookup_keys: Vec<String>,
    /// Someone else's table has agreed to the expression as it is.
    is_foreign_scan: bool,
    /// Its value is copied for each row, if it is a constant.
    spreads_constants: bool,
}

impl Place {
    fn of(node: &LogicalPlan, phase: Phase) -> Result<Self> {
        let may_be_lookup = match phase {
            Phase::Planning => matches!(node, LogicalPlan::Filter(_)),
            Phase::Running => matches!(node, LogicalPlan::TableScan(_)),
        };
        let is_foreign_scan = match node {
            LogicalPlan::TableScan(scan) => {
                !source_as_provider(&scan.source).is_ok_and(|table| ddlq_tables::table_info(&*table).is_some())
            }
            _ => false,
        };
        let spreads_constants = matches!(
            node,
            LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Sort(_) | LogicalPlan::Join(_)
        );
        let lookup_keys = if may_be_lookup { lookup_keys(node)? } else { Vec::new() };
        Ok(Self { lookup_keys, is_foreign_scan, spreads_constants })
    }
}

struct Guards<'a> {
    place: Place,
    phase: Phase,
    budget: &'a Budget,
}

impl Guards<'_> {
    /// For one of the node's own expressions, which keeps its name.
    fn root(&self, expr: Expr, names: &NamePreserver) -> Result<Expr> {
        if let Expr::GroupingSet(_) = expr {
            return expr.map_children(|key| self.root(key, names).map(Transformed::yes)).data();
        }
        let name = names.save(&expr);
        let mut expr = expr.transform_up(|part| self.part(part).map(Transformed::yes)).data()?;
        if self.phase == Phase::Running && self.place.spreads_constants {
            expr = self.spread_if_constant(expr)?;
        }
        Ok(name.restore(expr))
    }

    /// For an expression whose own parts are done.
    fn part(&self, mut expr: Expr) -> Result<Expr> {
        if let Expr::ScalarFunction(call) = &mut expr {
            let needs_no_guard = is_meter(&call.func) || is_coercion(&call.func) || call.func.as_async().is_some();
            if !needs_no_guard {
                call.func = Guard::around(&call.func, self.phase, self.budget);
            }
            return Ok(expr);
        }
        if self.place.is_foreign_scan {
            return Ok(expr);
        }
        if let Some(operator) = Match::of(&expr) {
            return if self.is_lookup(&operator) { Ok(expr) } else { matching::guarded(expr, self.phase, self.budget) };
        }
        match (self.phase, expr) {
            (Phase::Planning, Expr::Lambda(mut lambda)) => {
                *lambda.body = metered(vec![*lambda.body], Purpose::LambdaBody, self.budget);
                Ok(Expr::Lambda(lambda))
            }
            (Phase::Planning, other) => Ok(other),
            (Phase::Running, other) => self.with_meters(other),
        }
    }

    fn is_lookup(&self, operator: &Match) -> bool {
        matches!(operator.text, Expr::Column(column) if self.place.lookup_keys.contains(&column.name))
            && is_constant(operator.pattern)
            && row_bytes(operator.pattern) <= LONGEST_KEY_PATTERN_BYTES
    }

    fn with_meters(&self, expr: Expr) -> Result<Expr> {
        let counted = |expr| metered(vec![expr], Purpose::Count, self.budget);
        let with_parts_spread =
            |expr: Expr| expr.map_children(|part| self.spread_if_constant(part).map(Transformed::yes));
        Ok(match expr {
            Expr::Case(_) => counted(with_parts_spread(expr)?.data),
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) => with_parts_spread(expr)?.data,
            Expr::InList(mut test) => {
                *test.expr = self.spread_if_constant(*test.expr)?;
                Expr::InList(test)
            }
            Expr::Cast(ref cast) if fixed_width(cast.field.data_type()).is_none() => counted(expr),
            Expr::TryCast(ref cast) if fixed_width(cast.field.data_type()).is_none() => counted(expr),
            Expr::ScalarSubquery(_) => counted(expr),
            Expr::HigherOrderFunction(mut call) => {
                if let [list, Expr::Lambda(lambda)] = &mut call.args[..] {
                    let purpose = Purpose::LambdaList { body_bytes: row_bytes(&lambda.body) };
                    let mut arguments = vec![std::mem::take(list)];
                    arguments.extend(used_from_outside(&lambda.body, &lambda.params)?);
                    *list = metered(arguments, purpose, self.budget);
                }
                counted(Expr::HigherOrderFunction(call))
            }
            other => other,
        })
    }

    /// A literal needs no meter, since the number of rows in a batch allows for it.
    fn spread_if_constant(&self, expr: Expr) -> Result<Expr> {
        Ok(match expr {
            Expr::Alias(_) => expr.map_children(|part| self.spread_if_constant(part).map(Transformed::yes))?.data,
            Expr::Literal(..) | Expr::AggregateFunction(_) | Expr::WindowFunction(_) => expr,
            _ if is_constant(&expr) => metered(vec![expr], Purpose::Spread, self.budget),
            _ => expr,
        })
    }

    /// A join can try pairs of rows for long without giving or taking a batch, and only its filter sees that.
    fn with_stoppable_join(&self, mut node: LogicalPlan) -> LogicalPlan {
        if let (LogicalPlan::Join(join), Phase::Running) = (&mut node, self.phase) {
            join.filter = join.filter.take().map(|filter| metered(vec![filter], Purpose::Count, self.budget));
        }
        node
    }
}

fn is_constant(expr: &Expr) -> bool {
    !expr.any_column_refs()
}

/// The columns, and the variables of outer lambdas, that the body of a lambda with these `parameters` uses.
fn used_from_outside(body: &Expr, parameters: &[String]) -> Result<Vec<Expr>> {
    let mut used = Vec::new();
    body.apply(|part| {
        match part {
            Expr::Column(_) | Expr::LambdaVariable(_) => used.push(part.clone()),
            Expr::Lambda(inner) => {
                used.extend(used_from_outside(&inner.body, &inner.params)?);
                return Ok(TreeNodeRecursion::Jump);
            }
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    used.retain(|part| !matches!(part, Expr::LambdaVariable(variable) if parameters.contains(&variable.name)));
    let mut seen = HashSet::new();
    used.retain(|part| seen.insert(part.to_string()));
    Ok(used)
}
