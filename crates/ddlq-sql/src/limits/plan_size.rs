//! How large a plan will get. The optimizer repeats the arguments of some expressions, and writes a column's definition into
//! each condition on it, so a short query can grow exponentially.

use std::collections::HashMap;

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::WindowFunctionDefinition;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::check_type;
use crate::budget::sizes;
use crate::{Error, Result};

const MAX_TERMS: usize = 100_000;
/// A long literal or name counts as one term for each so many bytes.
const TEXT_BYTES_PER_TERM: usize = 64;
/// A sketch is allocated whole for each group.
const MAX_CENTROIDS: u64 = 1000;
/// What a term's value takes for one row, if it is a number.
const NUMBER_BYTES: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct PlanSize {
    pub(crate) terms: usize,
    pub(crate) has_join: bool,
    /// The most [`row_bytes`] that any one node's expressions have together.
    pub(crate) row_bytes: usize,
    /// The same among the windows.
    pub(crate) window_row_bytes: usize,
    /// The same among the keys of the joins.
    pub(crate) join_key_bytes: usize,
    /// Whether the optimizer has yet to make its copies.
    will_grow: bool,
}

/// What a node gives to the conditions above it.
#[derive(Default)]
struct Output {
    /// The terms in the definition of each computed column, by its name.
    definitions: HashMap<String, usize>,
    /// Into how many parts of a union a condition is copied.
    branches: usize,
}

impl PlanSize {
    /// Fails if the plan is too large, or would become so.
    pub(crate) fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut size = Self { will_grow: true, ..Self::default() };
        size.add_node(plan)?;
        Ok(size)
    }

    pub(crate) fn of_optimized(plan: &LogicalPlan) -> Result<Self> {
        let mut size = Self::default();
        size.add_node(plan)?;
        Ok(size)
    }

    fn add_terms(&mut self, terms: usize) -> Result<()> {
        self.terms = self.terms.saturating_add(terms);
        if self.will_grow && self.terms > MAX_TERMS {
            return Err(Error::Limit(format!(
                "the query's plan would grow past the limit of {MAX_TERMS} terms; nest ifNull, coalesce and CASE less \
                 deeply, or split the query"
            )));
        }
        Ok(())
    }

    fn add_node(&mut self, node: &LogicalPlan) -> Result<Output> {
        self.add_terms(node.schema().fields().len())?;
        for field in node.schema().fields() {
            check_type(field.data_type())?;
        }
        let mut input = Output::default();
        let renames_by_position = matches!(node, LogicalPlan::Union(_) | LogicalPlan::SubqueryAlias(_));
        for child in node.inputs() {
            let output = self.add_node(child)?;
            let names = if renames_by_position { node.schema().fields() } else { child.schema().fields() };
            for (name, field) in names.iter().zip(child.schema().fields()) {
                if let Some(&terms) = output.definitions.get(field.name()) {
                    let known = input.definitions.entry(name.name().clone()).or_default();
                    *known = terms.max(*known);
                }
            }
            input.branches = match node {
                LogicalPlan::Union(_) => input.branches + output.branches,
                _ => input.branches.max(output.branches),
            };
        }
        input.branches = input.branches.max(1);

        let expressions = node.expressions();
        self.add_row_bytes(node, &expressions);
        let has_conditions = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
        let as_written = HashMap::new();
        for expr in &expressions {
            let terms = match has_conditions {
                true => self.terms_in(expr, &input.definitions, true)?.saturating_mul(input.branches),
                false => self.terms_in(expr, &as_written, true)?,
            };
            self.add_terms(terms)?;
        }
        let outputs = match node {
            LogicalPlan::Projection(projection) => &projection.expr,
            LogicalPlan::Aggregate(aggregate) => &aggregate.group_expr,
            _ => return Ok(input),
        };
        let mut definitions = HashMap::new();
        for (expr, field) in outputs.iter().zip(node.schema().fields()) {
            definitions.insert(field.name().clone(), self.terms_in(expr, &input.definitions, false)?);
        }
        Ok(Output { definitions, ..input })
    }

    fn add_row_bytes(&mut self, node: &LogicalPlan, expressions: &[Expr]) {
        let bytes = expressions.iter().map(row_bytes).sum();
        match node {
            // Each of its expressions is for one row.
            LogicalPlan::Values(_) => return,
            LogicalPlan::Window(_) => self.window_row_bytes = self.window_row_bytes.max(bytes),
            LogicalPlan::Join(join) => {
                self.has_join = true;
                let of_keys = join.on.iter().map(|(left, right)| row_bytes(left).max(row_bytes(right))).sum();
                self.join_key_bytes = self.join_key_bytes.max(of_keys);
            }
            _ => {}
        }
        self.row_bytes = self.row_bytes.max(bytes);
    }

    /// The terms that `expr` will have, once the columns are replaced by their `definitions`.
    fn terms_in(&mut self, expr: &Expr, definitions: &HashMap<String, usize>, adds_subqueries: bool) -> Result<usize> {
        check_sketch(expr)?;
        let mut terms = match expr {
            Expr::Column(column) => {
                definitions.get(&column.name).copied().unwrap_or(1 + column.name.len() / TEXT_BYTES_PER_TERM)
            }
            Expr::Literal(value, _) => 1 + sizes::of_scalar(value) / TEXT_BYTES_PER_TERM,
            Expr::Cast(cast) => 1 + check_type(cast.field.data_type())? / TEXT_BYTES_PER_TERM,
            Expr::TryCast(cast) => 1 + check_type(cast.field.data_type())? / TEXT_BYTES_PER_TERM,
            Expr::Alias(_) => 0,
            _ => 1,
        };
        if let Some(subquery) = subquery_of(expr).filter(|_| adds_subqueries) {
            // It becomes a join. Its terms count here, since it is copied with the expression.
            self.has_join = true;
            let before = self.terms;
            self.add_node(subquery)?;
            terms += std::mem::replace(&mut self.terms, before) - before;
        }
        let mut position = 0;
        expr.apply_children(|part| {
            let copies = if self.will_grow { copies_of_part(expr, position) } else { 1 };
            terms = terms.saturating_add(self.terms_in(part, definitions, adds_subqueries)?.saturating_mul(copies));
            position += 1;
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(if matches!(expr, Expr::SetComparison(_)) { terms.saturating_mul(3) } else { terms })
    }
}

fn subquery_of(expr: &Expr) -> Option<&LogicalPlan> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(&subquery.subquery),
        Expr::InSubquery(test) => Some(&test.subquery.subquery),
        Expr::Exists(test) => Some(&test.subquery.subquery),
        Expr::SetComparison(test) => Some(&test.subquery.subquery),
        _ => None,
    }
}

/// How often the optimizer can write out the part of `expr` at `position`.
fn copies_of_part(expr: &Expr, position: usize) -> usize {
    match expr {
        // They become `CASE WHEN a IS NOT NULL THEN a …`.
        Expr::ScalarFunction(call) if ["coalesce", "nvl"].contains(&call.name()) && position + 1 < call.args.len() => 2,
        Expr::ScalarFunction(call) if call.name() == "array_has" && position == 1 => 3,
        Expr::ScalarFunction(call) if call.name() == "date_part" && position == 1 => 2,
        Expr::Between(_) if position == 0 => 2,
        // A short list becomes comparisons.
        Expr::InList(test) if position == 0 && test.list.len() <= 3 => test.list.len().max(1),
        // One that gives a condition becomes AND and OR, in which each arm repeats the conditions before it.
        Expr::Case(case) if case.expr.is_none() && position.is_multiple_of(2) => {
            let arms = &case.when_then_expr;
            let gives_literal =
                |(_, result): &(_, Box<Expr>)| matches!(**result, Expr::Literal(ScalarValue::Boolean(_), _));
            if arms.len() < 3 || arms.iter().all(gives_literal) { arms.len() + 1 - position / 2 } else { 1 }
        }
        _ => 1,
    }
}

fn check_sketch(expr: &Expr) -> Result<()> {
    let (name, arguments) = match expr {
        Expr::AggregateFunction(call) => (call.func.name(), &call.params.args),
        Expr::WindowFunction(call) if let WindowFunctionDefinition::AggregateUDF(function) = &call.fun => {
            (function.name(), &call.params.args)
        }
        _ => return Ok(()),
    };
    let is_too_many = |argument: &Expr| {
        let number = argument.clone().unalias().as_literal().and_then(|value| value.to_string().parse::<u64>().ok());
        number.is_some_and(|number| number > MAX_CENTROIDS)
    };
    if name.starts_with("approx_percentile") && arguments.iter().skip(2).any(is_too_many) {
        return Err(Error::Limit(format!(
            "{name} takes at most {MAX_CENTROIDS} centroids; use quantile for an exact answer"
        )));
    }
    Ok(())
}

/// What `expr` can take for each row whatever the row holds: its literals, and the values that have a fixed size.
pub(crate) fn row_bytes(expr: &Expr) -> usize {
    let mut bytes = NUMBER_BYTES;
    match expr {
        Expr::Column(_) => return 0,
        // Its items are looked up, and never copied.
        Expr::InList(test) => return bytes + row_bytes(&test.expr),
        Expr::Literal(value, _) => return sizes::of_scalar(value),
        Expr::Cast(cast) => bytes += check_type(cast.field.data_type()).unwrap_or(0),
        Expr::TryCast(cast) => bytes += check_type(cast.field.data_type()).unwrap_or(0),
        _ => {}
    }
    // The visitor returns no error.
    let _ = expr.apply_children(|part| {
        bytes += row_bytes(part);
        Ok(TreeNodeRecursion::Continue)
    });
    bytes
}
