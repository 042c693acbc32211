//! Making syntax trees, and taking them apart.

use std::ops::ControlFlow;

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    ObjectName, ObjectNamePart, Query, SelectItem, TableFactor, UnaryOperator, visit_expressions_mut,
};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};

use crate::hidden::CONDITION;
use crate::text::Dialect;
use crate::{Error, Result, Value};

pub(super) fn name(text: impl Into<String>) -> Ident {
    Ident::with_quote('"', text)
}

pub(super) fn string(text: impl Into<String>) -> Expr {
    Expr::value(ast::Value::SingleQuotedString(text.into()))
}

pub(super) fn number(value: impl ToString) -> Expr {
    Expr::value(ast::Value::Number(value.to_string(), false))
}

pub(super) fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(ast::Value::Null))
}

pub(super) fn call(function: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![name(function)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// The name of a function, if it has one part.
pub(crate) fn function_name(function: &Function) -> &str {
    if let [part] = &function.name.0[..] { part.as_ident().map_or("", |ident| &ident.value) } else { "" }
}

/// The expressions among a call's arguments.
pub(super) fn arguments(arguments: &FunctionArguments) -> Vec<&Expr> {
    let FunctionArguments::List(list) = arguments else { return Vec::new() };
    let expression = |argument| {
        if let &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) = argument { Some(expr) } else { None }
    };
    list.args.iter().filter_map(expression).collect()
}

pub(super) fn as_string(expr: &Expr) -> Option<&str> {
    if let Expr::Value(value) = expr
        && let ast::Value::SingleQuotedString(text) = &value.value
    {
        Some(text)
    } else {
        None
    }
}

pub(super) fn as_integer(expr: &Expr) -> Option<usize> {
    if let Expr::Value(value) = expr
        && let ast::Value::Number(digits, _) = &value.value
    {
        digits.parse().ok()
    } else {
        None
    }
}

/// The index of a `$1`-style placeholder, from 0.
pub(super) fn placeholder(expr: &Expr) -> Option<usize> {
    let Expr::Value(value) = expr else { return None };
    let ast::Value::Placeholder(text) = &value.value else { return None };
    text.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

fn parsed<T>(text: &str, parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let result = Parser::new(&Dialect).try_with_sql(text).and_then(|mut parser| parse(&mut parser));
    result.map_err(|error| Error::Internal(format!("the built-in rewrite `{text}` does not parse: {error}")))
}

/// `template` with `$1`, `$2`… replaced by `arguments`.
pub(super) fn fill(template: &str, arguments: &[Expr]) -> Result<Expr> {
    let mut expr = parsed(template, |parser| parser.parse_expr())?;
    let _ = visit_expressions_mut(&mut expr, |part| {
        if let Some(argument) = placeholder(part).and_then(|at| arguments.get(at)) {
            *part = argument.clone();
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(expr)
}

pub(super) fn query(text: &str) -> Result<Box<Query>> {
    parsed(text, |parser| parser.parse_query())
}

/// A bound parameter as a literal. It never passes through SQL text.
pub(super) fn literal(parameter: &ScalarValue) -> Result<Expr> {
    let array = parameter.to_array()?;
    let values = Value::of_array(&array).map_err(|error| Error::query(error.to_string()))?;
    values.first().map_or(Ok(Expr::value(ast::Value::Null)), value_literal)
}

fn value_literal(value: &Value) -> Result<Expr> {
    Ok(match value {
        Value::Null => Expr::value(ast::Value::Null),
        Value::Bool(value) => Expr::value(ast::Value::Boolean(*value)),
        Value::Int(value) => number(value),
        Value::Float(_) | Value::Decimal(_) => fill("CAST($1 AS DOUBLE)", &[string(value.to_string())])?,
        Value::Text(text) => string(&**text),
        Value::Date(day) => fill("CAST($1 AS DATE)", &[string(day.to_string())])?,
        Value::Time(time, _) => fill("CAST($1 AS TIMESTAMP)", &[string(time.to_rfc3339())])?,
        Value::List(items) => {
            Expr::Array(ast::Array { elem: items.iter().map(value_literal).collect::<Result<_>>()?, named: false })
        }
        _ => return Err(Error::unsupported("a parameter of this type", "bind a number, string or time")),
    })
}

/// Makes a number usable as a condition.
pub(super) fn as_condition(expr: &mut Expr) {
    use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    match expr {
        Expr::Nested(inner) => as_condition(inner),
        Expr::BinaryOp { op: And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq, .. }
        | Expr::UnaryOp { op: UnaryOperator::Not, .. }
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::InList { .. }
        | Expr::InSubquery { .. }
        | Expr::Exists { .. }
        | Expr::AnyOp { .. }
        | Expr::AllOp { .. }
        | Expr::Like { .. }
        | Expr::ILike { .. } => {}
        _ => *expr = call(CONDITION, [take(expr)]),
    }
}

pub(super) fn expression_of(item: &SelectItem) -> Option<&Expr> {
    if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item { Some(expr) } else { None }
}

pub(super) fn last_part(name: &ObjectName) -> &str {
    name.0.last().and_then(ObjectNamePart::as_ident).map_or("", |ident| &ident.value)
}

/// The table inside `cluster(…)` or `clusterAllReplicas(…)`. Every replica would return the same rows, so it
/// is read once.
pub(super) fn cluster_table(table: &TableFactor) -> Option<Result<ObjectName>> {
    let TableFactor::Table { name, args: Some(arguments), .. } = table else { return None };
    ["cluster", "clusterAllReplicas"].iter().find(|known| known.eq_ignore_ascii_case(last_part(name)))?;
    let parts = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::CompoundIdentifier(parts))) => Some(parts.clone()),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Identifier(part))) => Some(vec![part.clone()]),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(text)) => {
            Some(as_string(text)?.split('.').map(self::name).collect())
        }
        _ => None,
    };
    let parts: Vec<_> = arguments.args.iter().skip(1).map_while(parts).flatten().take(2).collect();
    let help = "write it as clusterAllReplicas('name', system.distributed_ddl_queue)";
    Some(if parts.is_empty() {
        Err(Error::unsupported("this form of cluster function", help))
    } else {
        Ok(parts.into())
    })
}
