//! The types that ClickHouse would give to an expression, or to the columns of a result.

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};
use ddlq_tables::enums::Enum;
use ddlq_tables::types::declared_type_name;

use super::booleans::is_declared;
use super::nullability::{may_be_null, nullable_outputs};

/// The type of `expr`, which `node` computes from its inputs.
pub(super) fn type_name_of(expr: &Expr, node: &LogicalPlan) -> Result<String> {
    let data_type = match (expr, expr.get_type(&merge_schema(&node.inputs()))?) {
        (Expr::Literal(ScalarValue::Int64(Some(number)), _), _) => narrowest_integer(*number),
        (_, DataType::Boolean) if !is_declared(expr, node) => DataType::UInt8,
        (_, other) => other,
    };
    Ok(declared_type_name(&data_type, Enum::of(expr, node), may_be_null(expr, node)))
}

/// `fields`, which are the columns of `plan`, with their enums and nullable only where ClickHouse's would be.
pub(crate) fn declared_fields(plan: &LogicalPlan, fields: &[Field]) -> Vec<Field> {
    let mut declared = Vec::new();
    for (at, (field, is_nullable)) in fields.iter().zip(nullable_outputs(plan)).enumerate() {
        let field = field.clone().with_nullable(is_nullable);
        declared.push(match Enum::of_output(plan, at).filter(|_| field.data_type().is_string()) {
            Some(values) => ddlq_format::with_enum(field, values.pairs()),
            None => field,
        });
    }
    declared
}

/// The type that ClickHouse gives to a literal.
fn narrowest_integer(number: i64) -> DataType {
    match number {
        0..0x100 => DataType::UInt8,
        0x100..0x1_0000 => DataType::UInt16,
        0x1_0000..0x1_0000_0000 => DataType::UInt32,
        0x1_0000_0000.. => DataType::UInt64,
        -0x80..0 => DataType::Int8,
        -0x8000..-0x80 => DataType::Int16,
        -0x8000_0000..-0x8000 => DataType::Int32,
        _ => DataType::Int64,
    }
}
