//! Whether ClickHouse would call a type `Nullable`. DataFusion calls nearly every function's result so.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Distinct, Expr, JoinType, LogicalPlan};

use super::tables::columns_where;
use crate::functions::{self, Nulls};
use crate::hidden;

/// Whether `expr`, which `node` computes from its inputs, is of a nullable type.
pub(super) fn may_be_null(expr: &Expr, node: &LogicalPlan) -> bool {
    Tracer { steps_left: MAX_STEPS }.expression(expr, node)
}

/// The same for each column that `plan` gives.
pub(super) fn nullable_outputs(plan: &LogicalPlan) -> Vec<bool> {
    let mut tracer = Tracer { steps_left: MAX_STEPS };
    (0..plan.schema().fields().len()).map(|at| tracer.output(plan, at)).collect()
}

/// Subqueries that each use a column twice double the work. Past this much, the answer is the safe "yes".
const MAX_STEPS: usize = 100_000;

struct Tracer {
    steps_left: usize,
}

impl Tracer {
    fn expression(&mut self, expr: &Expr, node: &LogicalPlan) -> bool {
        if self.steps_left == 0 {
            return true;
        }
        self.steps_left -= 1;
        match expr {
            Expr::Column(column) => {
                let inputs = node.inputs();
                let source =
                    inputs.iter().find_map(|input| Some((input, input.schema().maybe_index_of_column(column)?)));
                source.is_none_or(|(input, at)| self.output(input, at))
            }
            Expr::Literal(value, _) => value.is_null(),
            Expr::IsNull(_) | Expr::IsNotNull(_) => false,
            Expr::TryCast(_) | Expr::ScalarSubquery(_) | Expr::OuterReferenceColumn(..) => true,
            Expr::Case(case) if case.expr.is_none() => {
                case.else_expr.as_ref().is_none_or(|other| self.expression(other, node))
                    || case.when_then_expr.iter().any(|(_, then)| self.expression(then, node))
            }
            Expr::AggregateFunction(call) if ["count", "array_agg"].contains(&call.func.name()) => false,
            Expr::AggregateFunction(call) => {
                let keys = call.params.order_by.iter().map(|key| &key.expr);
                let keys = keys.filter(|key| !super::ordering::is_carried_key(key));
                call.params.args.iter().chain(keys).any(|argument| self.expression(argument, node))
            }
            Expr::WindowFunction(window) => {
                window.fun.name() != "count" && window.params.args.iter().any(|value| self.expression(value, node))
            }
            Expr::ScalarFunction(call) if call.name() == "coalesce" => {
                call.args.iter().all(|argument| self.expression(argument, node))
            }
            Expr::ScalarFunction(call) if ["nullif", hidden::NULLABLE].contains(&call.name()) => true,
            Expr::ScalarFunction(call) => match functions::scalar(call.name()).map(|function| function.nulls) {
                Some(Nulls::Produce) => true,
                Some(Nulls::Absorb) => false,
                Some(Nulls::Propagate) | None => self.any_part(expr, node),
            },
            _ => self.any_part(expr, node),
        }
    }

    fn any_part(&mut self, expr: &Expr, node: &LogicalPlan) -> bool {
        let mut found = false;
        let visited = expr.apply_children(|part| {
            found = found || self.expression(part, node);
            Ok(TreeNodeRecursion::Continue)
        });
        found || visited.is_err()
    }

    /// Follows output column `at` of `plan` down to where it is computed.
    fn output(&mut self, plan: &LogicalPlan, at: usize) -> bool {
        let same_column = || Expr::Column(plan.schema().qualified_field(at).into());
        match plan {
            LogicalPlan::TableScan(_) => {
                let field = plan.schema().field(at);
                field.is_nullable()
                    && !columns_where(plan, |column| column.is_null_only_if_refused).contains(field.name())
            }
            LogicalPlan::Projection(projection) => self.expression(&projection.expr[at], plan),
            LogicalPlan::Aggregate(aggregate) if !matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)]) => {
                let mut outputs = aggregate.group_expr.iter().chain(&aggregate.aggr_expr);
                outputs.nth(at).is_none_or(|expr| self.expression(expr, plan))
            }
            LogicalPlan::Window(window) => match at.checked_sub(window.input.schema().fields().len()) {
                Some(own) => self.expression(&window.window_expr[own], plan),
                None => self.output(&window.input, at),
            },
            LogicalPlan::Values(values) => values.values.iter().any(|row| self.expression(&row[at], plan)),
            LogicalPlan::Unnest(unnest) => self.output(&unnest.input, unnest.dependency_indices[at]),
            LogicalPlan::Join(join) if !matches!(join.join_type, JoinType::Left | JoinType::Right | JoinType::Full) => {
                self.expression(&same_column(), plan)
            }
            LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::Limit(_)
            | LogicalPlan::Distinct(Distinct::All(_))
            | LogicalPlan::Union(_) => plan.inputs().into_iter().any(|input| self.output(input, at)),
            _ => plan.schema().field(at).is_nullable(),
        }
    }
}
