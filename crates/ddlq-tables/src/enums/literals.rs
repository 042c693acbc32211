//! Comparing an enum column with a literal, as ClickHouse does.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::{Between, InList};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{BinaryExpr, Cast, Expr, LogicalPlan, Operator, TryCast, binary_expr, cast};
use datafusion::optimizer::AnalyzerRule;

use crate::adapter::Enum;

/// Rewrites every expression of every node of `plan`, keeping the names of output columns.
pub fn rewrite_expressions(
    plan: LogicalPlan,
    rewrite: impl Fn(Expr, &LogicalPlan) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    let rewrite_node = |node: LogicalPlan| {
        let names = NamePreserver::new(&node);
        let before = node.clone();
        node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(|expr| rewrite(expr, &before))?.update_data(|expr| name.restore(expr)))
        })
    };
    plan.transform_down_with_subqueries(rewrite_node).data()
}

/// Makes `status = 'active'` match `Active`, `status < 'Finished'` and `status = 2` go by number, and a literal that
/// is no status an error.
#[derive(Debug)]
pub(crate) struct EnumLiterals;

impl AnalyzerRule for EnumLiterals {
    fn name(&self) -> &str {
        "ddlq_enum_literals"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_expressions(plan, |expr, node| {
            Ok(rewrite_comparison(&expr, node)?.map_or(Transformed::no(expr), Transformed::yes))
        })
    }
}

fn rewrite_comparison(expr: &Expr, node: &LogicalPlan) -> Result<Option<Expr>> {
    use Operator::{Eq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom, Lt, LtEq, NotEq};
    let enum_of = |expr: &Expr| Enum::of(without_text_cast(expr), node);
    Ok(Some(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if let Some(values) = enum_of(left).or(enum_of(right)) => {
            match op {
                Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom => {
                    binary_expr(respelled(values, left)?, *op, respelled(values, right)?)
                }
                Lt | LtEq | Gt | GtEq => binary_expr(as_number(values, left)?, *op, as_number(values, right)?),
                _ => return Ok(None),
            }
        }
        Expr::InList(InList { expr, list, negated }) if let Some(values) = enum_of(expr) => {
            let list = list.iter().map(|item| respelled(values, item)).collect::<Result<_>>()?;
            expr.clone().in_list(list, *negated)
        }
        Expr::Between(Between { expr, negated, low, high }) if let Some(values) = enum_of(expr) => {
            let number = |part| as_number(values, part).map(Box::new);
            Expr::Between(Between::new(number(expr)?, *negated, number(low)?, number(high)?))
        }
        Expr::Case(case) if let Some(values) = case.expr.as_deref().and_then(enum_of) => {
            let mut case = case.clone();
            for (when, _) in &mut case.when_then_expr {
                **when = respelled(values, when)?;
            }
            Expr::Case(case)
        }
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if field.data_type().is_numeric()
                && let Some(values) = Enum::of(expr, node) =>
        {
            cast(values.number(*expr.clone()), field.data_type().clone())
        }
        _ => return Ok(None),
    }))
}

/// A text literal in its proper letter case. Anything else is left as it is.
fn respelled(values: &Enum, expr: &Expr) -> Result<Expr> {
    let Expr::Literal(value, _) = without_text_cast(expr) else { return Ok(expr.clone()) };
    let Some(Some(text)) = value.try_as_str() else { return Ok(expr.clone()) };
    let name = Expr::Literal(ScalarValue::from(values.name_meant_by(text)?).cast_to(&value.data_type())?, None);
    Ok(match expr {
        Expr::Cast(Cast { field, .. }) => cast(name, field.data_type().clone()),
        _ => name,
    })
}

fn as_number(values: &Enum, expr: &Expr) -> Result<Expr> {
    Ok(values.number(cast(respelled(values, expr)?, DataType::Utf8)))
}

/// Type coercion wraps one side of a comparison when the two differ in their kind of text.
fn without_text_cast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(Cast { expr, field }) if field.data_type().is_string() => without_text_cast(expr),
        _ => expr,
    }
}
