//! `LIKE`, `SIMILAR TO` and the regular expression operators as a function, so that they can have a guard.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility, lit,
};
use datafusion::physical_expr::create_physical_expr;
use datafusion::prelude::ident;

use super::Budget;
use super::costs::{Growth, Matching};
use super::guard::{Guard, Phase};
use super::patterns::Syntax;

/// An operator that matches a pattern.
pub(super) struct Match<'a> {
    pub(super) text: &'a Expr,
    pub(super) pattern: &'a Expr,
    syntax: Syntax,
}

impl<'a> Match<'a> {
    pub(super) fn of(expr: &'a Expr) -> Option<Self> {
        use Operator::*;
        let (text, pattern, syntax) = match expr {
            Expr::Like(like) => (&like.expr, &like.pattern, Syntax::Like { ignores_case: like.case_insensitive }),
            Expr::SimilarTo(like) => (&like.expr, &like.pattern, Syntax::Regex),
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
                RegexMatch | RegexIMatch | RegexNotMatch | RegexNotIMatch => (left, right, Syntax::Regex),
                LikeMatch | NotLikeMatch => (left, right, Syntax::Like { ignores_case: false }),
                ILikeMatch | NotILikeMatch => (left, right, Syntax::Like { ignores_case: true }),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { text, pattern, syntax })
    }
}

/// `expr` as a guarded call, if it is a [`Match`].
pub(super) fn guarded(expr: Expr, phase: Phase, budget: &Budget) -> Result<Expr> {
    let Some(Match { syntax, .. }) = Match::of(&expr) else { return Ok(expr) };
    let mut operands = Vec::new();
    let take_operand = |operand| {
        operands.push(operand);
        Ok(Transformed::yes(lit("")))
    };
    let operator = expr.map_children(take_operand)?.data;
    let function =
        Arc::new(ScalarUDF::from(MatchCall { operator, signature: Signature::any(2, Volatility::Immutable) }));
    Ok(Guard::with_growth(&function, Growth::Matches(syntax, Matching::First), phase, budget).call(operands))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct MatchCall {
    /// With blanks for its operands.
    operator: Expr,
    signature: Signature,
}

impl ScalarUDFImpl for MatchCall {
    fn name(&self) -> &str {
        match &self.operator {
            Expr::Like(like) if like.negated => "notLike",
            Expr::Like(_) => "like",
            _ => "matches",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let is_nullable = arguments.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name(), DataType::Boolean, is_nullable)))
    }

    /// DataFusion's own operator does the work, so the answer cannot differ from its.
    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        let mut arguments = call.args.into_iter();
        let fill_in = |blank| {
            Ok(Transformed::yes(match arguments.next() {
                Some(ColumnarValue::Array(array)) => {
                    let name = columns.len().to_string();
                    fields.push(Field::new(&name, array.data_type().clone(), true));
                    columns.push(array);
                    ident(name)
                }
                Some(ColumnarValue::Scalar(value)) => lit(value),
                None => blank,
            }))
        };
        let expr = self.operator.clone().map_children(fill_in)?.data;
        let schema = Arc::new(Schema::new(fields));
        let logical_schema = DFSchema::try_from(Arc::clone(&schema))?;
        let physical = create_physical_expr(&expr, &logical_schema, &ExecutionProps::new(), &Default::default())?;
        let options = RecordBatchOptions::new().with_row_count(Some(call.number_rows));
        physical.evaluate(&RecordBatch::try_new_with_options(schema, columns, &options)?)
    }
}
