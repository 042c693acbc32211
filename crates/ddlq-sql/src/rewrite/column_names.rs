//! The names that ClickHouse gives to result columns without an alias.

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, DuplicateTreatment, Expr, FunctionArguments, Subscript, UnaryOperator,
};
use ddlq_protocol::escape::quote_string;

use super::build::{arguments, as_string, function_name};

pub(super) fn of(expr: &Expr) -> String {
    match expr {
        Expr::Identifier(ident) => ident.value.clone(),
        Expr::CompoundIdentifier(parts) => parts.iter().map(|part| &*part.value).collect::<Vec<_>>().join("."),
        Expr::Nested(inner) => of(inner),
        Expr::Value(_) if let Some(text) = as_string(expr) => quote_string(text),
        Expr::Array(array) => format!("[{}]", list(&array.elem)),
        Expr::Function(function) if function.over.is_none() && function.filter.is_none() => {
            let FunctionArguments::List(given) = &function.args else { return expr.to_string() };
            let distinct =
                if given.duplicate_treatment == Some(DuplicateTreatment::Distinct) { "Distinct" } else { "" };
            let parameters = Some(list(arguments(&function.parameters))).filter(|text| !text.is_empty());
            let parameters = parameters.map(|text| format!("({text})")).unwrap_or_default();
            call(&format!("{}{distinct}{parameters}", function_name(function)), arguments(&function.args))
        }
        Expr::BinaryOp { op, .. } if let Some(name) = operator(op) => call(name, operands(expr, op)),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => call("not", [&**expr]),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if !matches!(**expr, Expr::Value(_)) => {
            call("negate", [&**expr])
        }
        Expr::IsNull(expr) => call("isNull", [&**expr]),
        Expr::IsNotNull(expr) => call("isNotNull", [&**expr]),
        Expr::Like { negated, expr, pattern, .. } => {
            call(if *negated { "notLike" } else { "like" }, [&**expr, pattern])
        }
        Expr::InList { expr, list: items, negated } => {
            format!("{}({}, ({}))", if *negated { "notIn" } else { "in" }, of(expr), list(items))
        }
        Expr::Cast { expr, data_type, .. } => {
            format!(
                "CAST({}, {})",
                of(expr),
                quote_string(&data_type.to_string().replace("STRING", "String").replace("INT", "Int"))
            )
        }
        Expr::CompoundFieldAccess { root, access_chain }
            if let [AccessExpr::Subscript(Subscript::Index { index })] = &access_chain[..] =>
        {
            call("arrayElement", [&**root, index])
        }
        _ => expr.to_string().replace('"', ""),
    }
}

fn list<'a>(items: impl IntoIterator<Item = &'a Expr>) -> String {
    items.into_iter().map(of).collect::<Vec<_>>().join(", ")
}

fn call<'a>(name: &str, arguments: impl IntoIterator<Item = &'a Expr>) -> String {
    format!("{name}({})", list(arguments))
}

/// A run of AND, OR or `||` is one call.
fn operands<'a>(mut expr: &'a Expr, run: &BinaryOperator) -> Vec<&'a Expr> {
    let is_variadic = matches!(run, BinaryOperator::And | BinaryOperator::Or | BinaryOperator::StringConcat);
    let mut operands = Vec::new();
    while let Expr::BinaryOp { left, op, right } = expr
        && op == run
        && (is_variadic || operands.is_empty())
    {
        operands.push(&**right);
        expr = left;
    }
    operands.push(expr);
    operands.reverse();
    operands
}

fn operator(op: &BinaryOperator) -> Option<&'static str> {
    Some(match op {
        BinaryOperator::Plus => "plus",
        BinaryOperator::Minus => "minus",
        BinaryOperator::Multiply => "multiply",
        BinaryOperator::Divide => "divide",
        BinaryOperator::Modulo => "modulo",
        BinaryOperator::MyIntegerDivide => "intDiv",
        BinaryOperator::StringConcat => "concat",
        BinaryOperator::Eq => "equals",
        BinaryOperator::NotEq => "notEquals",
        BinaryOperator::Lt => "less",
        BinaryOperator::LtEq => "lessOrEquals",
        BinaryOperator::Gt => "greater",
        BinaryOperator::GtEq => "greaterOrEquals",
        BinaryOperator::And => "and",
        BinaryOperator::Or => "or",
        _ => return None,
    })
}
