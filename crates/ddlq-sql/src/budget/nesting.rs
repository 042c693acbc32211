//! Refuses expressions that are nested too deeply to plan. Nothing can stop DataFusion while it finds an expression's type.
//!
//! It finds the type of each level anew, and inside a function it also spells out each level's name. So a term costs about the
//! square of its depth. It also visits the parts of a `CASE` or a lambda twice, once for the type and once for whether that
//! can be NULL, so each such level doubles the work. So does each subquery in an expression, which it checks twice.
//!
//! The work is counted in the syntax, and again in the plan, where the optimizer will merge subqueries.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Visit, Visitor};

use crate::rewrite::function_name;
use crate::{Error, Result};

/// For the syntax: each visit to a term, times the square of its depth. At this limit one pass takes about half a second.
const MAX_STEPS: usize = 2_000_000;
/// For the plan: the visits alone.
const MAX_VISITS: usize = 40_000;
/// A term that is visited no more often is left to the limit on a plan's size.
const USUAL_VISITS: usize = 4;

/// Each of these will become a `CASE` that has its arguments twice.
fn is_like_coalesce(function: &str) -> bool {
    ["coalesce", "nvl", "nvl2"].iter().any(|name| function.eq_ignore_ascii_case(name))
}

fn check(work: usize, limit: usize) -> Result<()> {
    if work > limit {
        let advice = "nest CASE, if, ifNull, coalesce, BETWEEN, lambdas and subqueries less deeply";
        return Err(Error::Limit(format!("planning would pass the limit on nested expressions; {advice}")));
    }
    Ok(())
}

/// What a term is, as far as it decides how often its parts are visited.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Shape {
    Case,
    Coalesce,
    Lambda,
    Subquery,
    #[default]
    Other,
}

impl Shape {
    /// How often its parts are visited for each visit to it, if it stands directly in `outer`.
    fn visits_to_parts(self, outer: Self) -> usize {
        let is_in_conditional = matches!(outer, Self::Case | Self::Coalesce);
        match self {
            Self::Case if is_in_conditional => 1,
            Self::Coalesce if is_in_conditional => 2,
            Self::Case | Self::Lambda | Self::Subquery => 2,
            Self::Coalesce => 3,
            Self::Other => 1,
        }
    }
}

/// For a statement in which `if` and the like have become `CASE`.
pub(crate) fn check_syntax(statement: &ast::Statement) -> Result<()> {
    let mut counter = SyntaxCounter::default();
    let _ = statement.visit(&mut counter);
    check(counter.steps, MAX_STEPS)
}

#[derive(Default)]
struct SyntaxCounter {
    /// The expressions around the current one, outermost first.
    around: Vec<Level>,
    steps: usize,
}

#[derive(Clone, Copy, Default)]
struct Level {
    shape: Shape,
    visits_to_parts: usize,
    /// How many levels ask for the type of their parts. A long chain of `AND` or `OR` is cheap, and does not count.
    depth: usize,
    /// How many levels there are from the outermost function, `CASE` or subquery down to this one.
    named_depth: usize,
}

impl Level {
    fn inside(outer: Self, expr: &ast::Expr) -> Self {
        let shape = match expr {
            ast::Expr::Case { .. } => Shape::Case,
            ast::Expr::Lambda(_) => Shape::Lambda,
            ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => Shape::Subquery,
            ast::Expr::Function(call) if is_like_coalesce(function_name(call)) => Shape::Coalesce,
            _ => Shape::Other,
        };
        let is_and_or = matches!(expr, ast::Expr::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. });
        let is_named = outer.named_depth > 0 || shape != Shape::Other || matches!(expr, ast::Expr::Function(_));
        Self {
            shape,
            visits_to_parts: outer.visits_to_parts.saturating_mul(shape.visits_to_parts(outer.shape)),
            depth: outer.depth + usize::from(!is_and_or),
            named_depth: outer.named_depth + usize::from(is_named),
        }
    }
}

impl Visitor for SyntaxCounter {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<()> {
        let outer = self.around.last().copied().unwrap_or(Level { visits_to_parts: 1, ..Level::default() });
        if let ast::Expr::Nested(_) = expr {
            // Brackets leave no trace in the plan.
            self.around.push(outer);
        } else {
            self.steps =
                self.steps.saturating_add(outer.visits_to_parts.saturating_mul(outer.depth * outer.named_depth));
            self.around.push(Level::inside(outer, expr));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.around.pop();
        ControlFlow::Continue(())
    }
}

pub(crate) fn check_plan(plan: &LogicalPlan) -> Result<()> {
    definitions_in(plan).map(drop)
}

/// The visits that each computed column takes, by its name.
type Definitions = HashMap<String, usize>;

fn definitions_in(node: &LogicalPlan) -> Result<Definitions> {
    let mut of_inputs = Definitions::new();
    for input in node.inputs() {
        for (name, visits) in definitions_in(input)? {
            let known = of_inputs.entry(name).or_default();
            *known = visits.max(*known);
        }
    }
    let mut subqueries = Vec::new();
    node.apply_subqueries(|subquery| {
        if let LogicalPlan::Subquery(subquery) = subquery {
            subqueries.push(Arc::clone(&subquery.subquery));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    for subquery in subqueries {
        check_plan(&subquery)?;
    }
    let mut own = Definitions::new();
    let mut total: usize = 0;
    for (at, expr) in node.expressions().iter().enumerate() {
        let mut count = Count::default();
        count.add(expr, 1, Shape::Other, &of_inputs);
        total = total.saturating_add(count.unusual);
        check(count.of_costliest_column, MAX_VISITS)?;
        if let LogicalPlan::Projection(projection) = node {
            own.insert(projection.schema.field(at).name().clone(), count.all.saturating_add(count.of_costliest_column));
        }
    }
    check(total, MAX_VISITS)?;
    Ok(if matches!(node, LogicalPlan::Projection(_)) { own } else { of_inputs })
}

/// The visits to the terms of one expression.
#[derive(Default)]
struct Count {
    all: usize,
    /// Those beyond each term's [`USUAL_VISITS`].
    unusual: usize,
    /// The optimizer puts a definition in place of a column only if that is used once. So the uses do not add up.
    of_costliest_column: usize,
}

impl Count {
    /// `expr` is itself visited `visits` times.
    fn add(&mut self, expr: &Expr, visits: usize, outer: Shape, definitions: &Definitions) {
        self.all = self.all.saturating_add(visits);
        self.unusual = self.unusual.saturating_add(visits.saturating_sub(USUAL_VISITS));
        if let Expr::Column(column) = expr
            && let Some(of_definition) = definitions.get(&column.name)
        {
            self.of_costliest_column = self.of_costliest_column.max(of_definition.saturating_mul(visits));
        }
        let shape = match expr {
            Expr::Case(_) => Shape::Case,
            Expr::Lambda(_) => Shape::Lambda,
            Expr::ScalarFunction(call) if is_like_coalesce(call.name()) => Shape::Coalesce,
            _ => Shape::Other,
        };
        // The visitor returns no error.
        let _ = expr.apply_children(|part| {
            self.add(part, visits.saturating_mul(shape.visits_to_parts(outer)), shape, definitions);
            Ok(TreeNodeRecursion::Continue)
        });
    }
}
