//! Keeps DataFusion's physical optimizer away from lambdas.
//!
//! A lambda's variable is numbered after the columns of its input. Two rules move expressions onto a wider input without
//! renumbering it, and it then stands for one of the columns.

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{Expr, LogicalPlan};

const RULES_THAT_MOVE_EXPRESSIONS: &[&str] = &["ProjectionPushdown", "FilterPushdown", "FilterPushdown(Post)"];

/// The state in which `plan` can safely run.
pub(crate) fn state_safe_for_lambdas(state: SessionState, plan: &LogicalPlan) -> Result<SessionState> {
    if !has_lambda(plan)? {
        return Ok(state);
    }
    let mut rules = state.physical_optimizers().to_vec();
    rules.retain(|rule| !RULES_THAT_MOVE_EXPRESSIONS.contains(&rule.name()));
    Ok(SessionStateBuilder::new_from_existing(state).with_physical_optimizer_rules(rules).build())
}

fn has_lambda(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            found |= expr.exists(|part| Ok(matches!(part, Expr::Lambda(_))))?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    Ok(found)
}
