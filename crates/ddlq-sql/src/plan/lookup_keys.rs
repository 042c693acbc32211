//! `key IN (subquery)` on a table that can only be read by its key, as with a znode's path. DataFusion would make it a
//! join and leave the scan without a key, so the subquery is run first and its values are put in its place.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use super::tables::columns_where;
use crate::budget::sizes;

const MAX_KEYS: usize = 100_000;
const MAX_KEY_BYTES: usize = 16 << 20;

pub(crate) async fn resolve_key_subqueries(mut plan: LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let mut copied_keys = 0;
    while let Some(KeySubquery { key, test, subquery }) = innermost(&plan)? {
        let mut batches = execute_stream(state.create_physical_plan(&subquery).await?, state.task_ctx())?;
        let mut values = Vec::new();
        let mut bytes = 0;
        while let Some(batch) = batches.try_next().await? {
            for row in 0..batch.num_rows() {
                let value = ScalarValue::try_from_array(batch.column(0), row)?;
                bytes += sizes::of_scalar(&value);
                values.push(lit(value));
            }
            if values.len() > MAX_KEYS || bytes > MAX_KEY_BYTES {
                return exec_err!("the subquery gives more than the limit of {MAX_KEYS} {key}s or 16 MiB; narrow it");
            }
        }
        // A long key counts as several.
        let key_count = values.len().max(bytes / (MAX_KEY_BYTES / MAX_KEYS));
        let replacement = match &test {
            Expr::InSubquery(_) if values.is_empty() => lit(false),
            Expr::InSubquery(test) => test.expr.clone().in_list(values, false),
            _ if values.len() > 1 => {
                return exec_err!("a subquery used as one value gave {} rows; use IN", values.len());
            }
            _ => values.pop().unwrap_or(lit(ScalarValue::Utf8(None))),
        };
        let mut substitute = |expr: Expr| {
            if expr != test {
                return Ok(Transformed::no(expr));
            }
            copied_keys += key_count;
            if copied_keys > 2 * MAX_KEYS {
                return exec_err!("the subqueries give more than the limit of {MAX_KEYS} {key}s; narrow them");
            }
            Ok(Transformed::yes(replacement.clone()))
        };
        let in_filters = |node: LogicalPlan| match node {
            LogicalPlan::Filter(_) => node.map_expressions(|expr| expr.transform_down(&mut substitute)),
            other => Ok(Transformed::no(other)),
        };
        plan = plan.transform_down_with_subqueries(in_filters).data()?;
    }
    Ok(plan)
}

struct KeySubquery {
    /// The key column's name.
    key: String,
    /// The expression that holds it.
    test: Expr,
    subquery: Arc<LogicalPlan>,
}

/// The names of the lookup keys of the tables under `plan`.
pub(crate) fn lookup_keys(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    plan.apply(|node| {
        keys.extend(columns_where(node, |column| column.is_lookup_key));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(keys)
}

/// A subquery that a condition on a lookup key depends on, and that holds no such subquery itself.
fn innermost(plan: &LogicalPlan) -> Result<Option<KeySubquery>> {
    let mut last = None;
    // Parents are visited first, so the last one found has none inside it.
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::Filter(filter) = node {
            let keys = lookup_keys(&filter.input)?;
            for condition in split_conjunction(&filter.predicate) {
                let columns = condition.column_refs();
                let Some(key) = keys.iter().find(|key| columns.iter().any(|column| column.name == **key)) else {
                    continue;
                };
                condition.apply(|expr| {
                    let subquery = match expr {
                        Expr::InSubquery(test) if !test.negated => Some(&test.subquery),
                        Expr::ScalarSubquery(subquery) => Some(subquery),
                        _ => None,
                    };
                    if let Some(subquery) = subquery.filter(|subquery| subquery.outer_ref_columns.is_empty()) {
                        last = Some(KeySubquery {
                            key: key.clone(),
                            test: expr.clone(),
                            subquery: Arc::clone(&subquery.subquery),
                        });
                    }
                    Ok(TreeNodeRecursion::Continue)
                })?;
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(last)
}
