//! Conversions between numbers and conditions, which ClickHouse does not tell apart. They stand in the tree until the
//! types are known, and then give way to a cast, a comparison or nothing.

use std::sync::Arc;

use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    self, ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use crate::hidden::{CONDITION, NULLABLE, NUMBER};

pub(super) fn udfs() -> [ScalarUDF; 3] {
    [CONDITION, NUMBER, NULLABLE].map(udf)
}

fn udf(name: &'static str) -> ScalarUDF {
    Coercion { name, signature: Signature::any(1, Volatility::Immutable) }.into()
}

pub(crate) fn is_coercion(function: &ScalarUDF) -> bool {
    function.inner().is::<Coercion>()
}

pub(crate) fn as_number(expr: Expr) -> Expr {
    match &expr {
        // These are wide already, and wrapping each step of a long sum would make planning cubic.
        Expr::Literal(value, _) if matches!(value.data_type(), DataType::Int64 | DataType::Float64) => expr,
        Expr::BinaryExpr(inner) if inner.op.is_numerical_operators() => expr,
        _ => udf(NUMBER).call(vec![expr]),
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Coercion {
    name: &'static str,
    signature: Signature,
}

impl ScalarUDFImpl for Coercion {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        let is_plain = matches!(types[0], DataType::Boolean | DataType::Null);
        match self.name {
            CONDITION if is_plain || types[0].is_numeric() => Ok(DataType::Boolean),
            CONDITION => plan_err!(
                "a value of type {} is not a condition; compare it with something",
                crate::type_name(&types[0])
            ),
            NUMBER if is_plain || types[0].is_integer() => Ok(DataType::Int64),
            _ => Ok(types[0].clone()),
        }
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let input = &arguments.arg_fields[0];
        Ok(Arc::new(Field::new(
            self.name,
            self.return_type(&[input.data_type().clone()])?,
            input.is_nullable() || self.name == NULLABLE,
        )))
    }

    fn simplify(&self, mut arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if self.name == NULLABLE {
            return Ok(ExprSimplifyResult::Original(arguments));
        }
        let input = arguments.remove(0);
        let from = context.get_data_type(&input)?;
        let to = self.return_type(std::slice::from_ref(&from))?;
        Ok(ExprSimplifyResult::Simplified(if from == to { input } else { logical_expr::cast(input, to) }))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // A constant stays one, since a subquery's value can be large.
        match &call.args[0] {
            ColumnarValue::Array(array) => Ok(cast(array, call.return_field.data_type())?.into()),
            ColumnarValue::Scalar(value) => Ok(value.cast_to(call.return_field.data_type())?.into()),
        }
    }
}
