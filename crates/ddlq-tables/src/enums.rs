//! Columns that ClickHouse has as enums, such as `status`. Here they are text with a known set of values.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result, ScalarValue, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr::{Between, Case, InList};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    BinaryExpr, Cast, Distinct, Expr, LogicalPlan, Operator, TryCast, binary_expr, cast, lit,
};
use datafusion::optimizer::AnalyzerRule;

use crate::adapter::Table;

/// The values of an enum column.
#[derive(Debug, PartialEq, Eq)]
pub struct Enum {
    pub(crate) column: &'static str,
    pub(crate) names: &'static [&'static str],
    /// The number of the first name.
    pub(crate) first: i8,
}

impl Enum {
    /// The enum that `expr` is, if it is such a column of one of `node`'s inputs, under any alias.
    pub fn of(expr: &Expr, node: &LogicalPlan) -> Option<&'static Self> {
        match expr {
            Expr::Alias(alias) => Self::of(&alias.expr, node),
            Expr::ScalarFunction(call) if call.name() == "assumeNotNull" => Self::of(call.args.first()?, node),
            Expr::Column(column) => node.inputs().into_iter().find_map(|input| trace(input, column)),
            Expr::AggregateFunction(call)
                if ["min", "max", "first_value", "last_value"].contains(&call.func.name()) =>
            {
                Self::of(call.params.args.first()?, node)
            }
            _ => None,
        }
    }

    /// The number of the name in `expr`.
    pub fn number(&self, expr: Expr) -> Expr {
        let arms = self.pairs().map(|(name, number)| (Box::new(lit(name)), Box::new(lit(number))));
        Expr::Case(Case::new(Some(Box::new(expr)), arms.collect(), None))
    }

    /// Its names with their numbers, in order.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, i8)> {
        self.names.iter().copied().zip(self.first..)
    }

    /// A text literal in its proper letter case. Anything else is left as it is.
    fn spell(&self, expr: Expr) -> Result<Expr> {
        let Expr::Literal(value, _) = without_text_cast(&expr) else { return Ok(expr) };
        let Some(Some(text)) = value.try_as_str() else { return Ok(expr) };
        match self.pairs().find(|(name, number)| name.eq_ignore_ascii_case(text) || number.to_string() == text) {
            Some((name, _)) => Ok(replace_under_text_cast(
                &expr,
                Expr::Literal(ScalarValue::from(name).cast_to(&value.data_type())?, None),
            )),
            None if self.column == "status" && ["failed", "error", "errored"].contains(&&*text.to_lowercase()) => {
                plan_err!("'{text}' is not a status; a failure is Finished with an error, so use exception_code != 0")
            }
            None => plan_err!("'{text}' is not a {}; use one of {}", self.column, self.names.join(", ")),
        }
    }
}

/// Follows an output column of `plan` down to the table that it comes from.
fn trace(plan: &LogicalPlan, column: &Column) -> Option<&'static Enum> {
    let at = plan.schema().maybe_index_of_column(column)?;
    let same_position = |input: &LogicalPlan| trace(input, &input.schema().qualified_field(at).into());
    match plan {
        LogicalPlan::TableScan(scan) => {
            source_as_provider(&scan.source).ok()?.downcast_ref::<Table>()?.enum_of(&column.name)
        }
        LogicalPlan::Projection(projection) => Enum::of(projection.expr.get(at)?, plan),
        LogicalPlan::Distinct(Distinct::On(distinct)) => Enum::of(distinct.select_expr.get(at)?, plan),
        LogicalPlan::Aggregate(aggregate) => {
            let mut outputs = aggregate.group_expr.iter().chain(&aggregate.aggr_expr);
            let named = outputs.find(|expr| expr.qualified_name().1 == column.name);
            Enum::of(named.unwrap_or(&Expr::Column(column.clone())), plan)
        }
        LogicalPlan::SubqueryAlias(alias) => same_position(&alias.input),
        LogicalPlan::Union(union) => {
            union.inputs.iter().map(|input| same_position(input)).reduce(|a, b| a.filter(|_| a == b))?
        }
        _ => Enum::of(&Expr::Column(column.clone()), plan),
    }
}

/// Type coercion wraps one side of a comparison when the two differ in their kind of text.
fn without_text_cast(expr: &Expr) -> &Expr {
    match expr {
        Expr::Cast(Cast { expr, field }) if field.data_type().is_string() => without_text_cast(expr),
        _ => expr,
    }
}

fn replace_under_text_cast(original: &Expr, inner: Expr) -> Expr {
    match original {
        Expr::Cast(Cast { field, .. }) => cast(inner, field.data_type().clone()),
        _ => inner,
    }
}

/// Rewrites every expression of every node of `plan`, keeping the names of output columns.
pub fn rewrite_expressions(
    plan: LogicalPlan,
    rewrite: impl Fn(Expr, &LogicalPlan) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    let rewrite_node = |node: LogicalPlan| {
        let (names, before) = (NamePreserver::new(&node), node.clone());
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
    let number = |values: &Enum, expr: &Expr| {
        Ok::<_, datafusion::common::DataFusionError>(
            values.number(cast(values.spell(expr.clone())?, datafusion::arrow::datatypes::DataType::Utf8)),
        )
    };
    Ok(Some(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if let Some(values) = enum_of(left).or(enum_of(right)) => {
            match op {
                Eq | NotEq | IsDistinctFrom | IsNotDistinctFrom => {
                    binary_expr(values.spell(*left.clone())?, *op, values.spell(*right.clone())?)
                }
                Lt | LtEq | Gt | GtEq => binary_expr(number(values, left)?, *op, number(values, right)?),
                _ => return Ok(None),
            }
        }
        Expr::InList(InList { expr, list, negated }) if let Some(values) = enum_of(expr) => {
            let list = list.iter().map(|item| values.spell(item.clone())).collect::<Result<_>>()?;
            expr.clone().in_list(list, *negated)
        }
        Expr::Between(Between { expr, negated, low, high }) if let Some(values) = enum_of(expr) => {
            let [expr, low, high] = [expr, low, high].map(|part| number(values, part).map(Box::new));
            Expr::Between(Between::new(expr?, *negated, low?, high?))
        }
        Expr::Case(case) if let Some(values) = case.expr.as_deref().and_then(enum_of) => {
            let mut case = case.clone();
            for (when, _) in &mut case.when_then_expr {
                **when = values.spell(*when.clone())?;
            }
            Expr::Case(case)
        }
        Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field })
            if let (true, Some(values)) = (field.data_type().is_numeric(), Enum::of(expr, node)) =>
        {
            cast(values.number(*expr.clone()), field.data_type().clone())
        }
        _ => return Ok(None),
    }))
}
