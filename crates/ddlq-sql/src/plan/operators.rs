//! Operators on times, conditions and integers, with ClickHouse's meaning.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, RawFieldAccessExpr, TypePlanner};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, Operator, binary_expr, cast, lit};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator};

use crate::functions::{self, as_number};
use crate::hidden::SHIFT;
use crate::time_text::read_time;

/// An operand's type, as far as it decides what an operator means.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TypeClass {
    Number,
    Condition,
    Time { is_whole_seconds: bool },
    Date,
    Interval,
    Other,
}

fn class_of(expr: &Expr, schema: &DFSchema) -> TypeClass {
    match expr.get_type(schema) {
        Ok(DataType::Boolean) => TypeClass::Condition,
        Ok(DataType::Timestamp(unit, _)) => TypeClass::Time { is_whole_seconds: unit == TimeUnit::Second },
        Ok(DataType::Date32) => TypeClass::Date,
        Ok(DataType::Interval(_)) => TypeClass::Interval,
        Ok(number) if number.is_numeric() => TypeClass::Number,
        _ => TypeClass::Other,
    }
}

#[derive(Debug)]
pub(crate) struct Operators {
    zone: Tz,
}

impl Operators {
    pub(crate) fn new(zone: Tz) -> Self {
        Self { zone }
    }

    fn call<const N: usize>(&self, name: &str, arguments: [Expr; N]) -> Expr {
        let function = functions::scalar(name).unwrap_or_else(|| unreachable!("{name} is one of our functions"));
        functions::udf(function, self.zone).call(arguments.into())
    }

    fn arithmetic(
        &self,
        (left, left_class): (Expr, TypeClass),
        op: Operator,
        (right, right_class): (Expr, TypeClass),
    ) -> Option<Expr> {
        use TypeClass::{Condition, Date, Interval, Number, Time};
        let is_step = matches!(op, Operator::Plus | Operator::Minus);
        let apply = |left, right| binary_expr(left, op, right);
        // Arrow's own arithmetic fails on an hour that the clocks skip or repeat.
        let shift = |time, interval| self.call(SHIFT, [time, interval, lit(if op == Operator::Plus { 1 } else { -1 })]);
        Some(match (left_class, right_class) {
            (Number | Condition, Number | Condition) if op == Operator::Divide => {
                apply(cast(left, DataType::Float64), cast(right, DataType::Float64))
            }
            (Number | Condition, Number | Condition) => apply(as_number(left), as_number(right)),
            (Time { is_whole_seconds: true }, Time { is_whole_seconds: true }) | (Date, Date)
                if op == Operator::Minus =>
            {
                apply(self.call("toInt64", [left]), self.call("toInt64", [right]))
            }
            (Time { .. }, Time { .. }) if op == Operator::Minus => {
                apply(self.call("toFloat64", [left]), self.call("toFloat64", [right]))
            }
            (Time { .. }, Number) if is_step => shift(left, self.call("toIntervalSecond", [right])),
            (Time { .. }, Interval) if is_step => shift(left, right),
            (Interval, Time { .. }) if op == Operator::Plus => shift(right, left),
            (Date, Number) if is_step => apply(left, self.call("toIntervalDay", [right])),
            (Number, Time { .. } | Date) if op == Operator::Plus => {
                return self.arithmetic((right, right_class), op, (left, left_class));
            }
            (Date, Interval) if is_step && is_shorter_than_a_day(&right) => {
                shift(self.call("toDateTime", [left]), right)
            }
            (Time { .. }, Number) => {
                return self.arithmetic((self.call("toInt64", [left]), Number), op, (right, Number));
            }
            _ => return None,
        })
    }

    /// Whether it is a time that Arrow cannot read, such as one in an hour that the clocks skip or repeat.
    fn is_unclear_time(&self, expr: &Expr) -> bool {
        let Some(text) = expr.as_literal().and_then(|value| value.try_as_str()?) else { return false };
        string_to_datetime(&self.zone, text).is_err() && read_time(text, self.zone).is_some()
    }

    /// The left side of a comparison, as what the right side can be compared with.
    fn comparable(&self, expr: Expr, own: TypeClass, other: TypeClass) -> Expr {
        match (own, other) {
            (TypeClass::Condition, TypeClass::Number) => as_number(expr),
            (TypeClass::Number, TypeClass::Time { is_whole_seconds: false }) => {
                self.call("toDateTime64", [expr, lit(6_i64)])
            }
            (TypeClass::Other, TypeClass::Time { is_whole_seconds: false }) if self.is_unclear_time(&expr) => {
                self.call("toDateTime64", [expr, lit(6_i64)])
            }
            (TypeClass::Number | TypeClass::Date, TypeClass::Time { .. }) => self.call("toDateTime", [expr]),
            (TypeClass::Other, TypeClass::Time { .. }) if self.is_unclear_time(&expr) => {
                self.call("toDateTime", [expr])
            }
            (TypeClass::Number, TypeClass::Date) => self.call("toDate", [expr]),
            _ => expr,
        }
    }
}

fn is_shorter_than_a_day(interval: &Expr) -> bool {
    match interval {
        Expr::ScalarFunction(call) => {
            ["Second", "Minute", "Hour", "second"].iter().any(|unit| call.name().ends_with(unit))
        }
        Expr::Literal(datafusion::common::ScalarValue::IntervalMonthDayNano(Some(interval)), _) => {
            interval.nanoseconds != 0
        }
        _ => false,
    }
}

impl ExprPlanner for Operators {
    fn plan_binary_op(&self, raw: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use BinaryOperator::{Divide, Eq, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, NotEq, Plus};
        let op = match raw.op {
            Plus => Operator::Plus,
            Minus => Operator::Minus,
            Multiply => Operator::Multiply,
            Divide => Operator::Divide,
            Modulo => Operator::Modulo,
            BinaryOperator::StringConcat
                if ![&raw.left, &raw.right]
                    .iter()
                    .all(|side| side.get_type(schema).is_ok_and(|kind| kind.is_nested())) =>
            {
                return Ok(PlannerResult::Planned(self.call("concat", [raw.left, raw.right])));
            }
            Eq | NotEq | Lt | LtEq | Gt | GtEq => {
                let left_class = class_of(&raw.left, schema);
                let right_class = class_of(&raw.right, schema);
                let left = self.comparable(raw.left, left_class, right_class);
                let right = self.comparable(raw.right, right_class, left_class);
                return Ok(PlannerResult::Original(RawBinaryExpr { op: raw.op, left, right }));
            }
            _ => return Ok(PlannerResult::Original(raw)),
        };
        let [left, right] = [&raw.left, &raw.right].map(|side| (side.clone(), class_of(side, schema)));
        Ok(self.arithmetic(left, op, right).map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }

    fn plan_field_access(
        &self,
        raw: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let key = match (&raw.field_access, raw.expr.get_type(schema)) {
            (GetFieldAccess::NamedStructField { name }, Ok(DataType::Map(..))) => lit(name.clone()),
            (GetFieldAccess::ListIndex { key }, Ok(DataType::Map(..) | DataType::List(_))) => (**key).clone(),
            _ => return Ok(PlannerResult::Original(raw)),
        };
        Ok(PlannerResult::Planned(self.call("arrayElement", [raw.expr, key])))
    }
}

/// Gives `TIMESTAMP` the session's zone. Without one, Grafana's `cast('…Z' as timestamp)` would be taken for local time.
#[derive(Debug)]
pub(crate) struct ZonedTimestamps(pub(crate) Tz);

impl TypePlanner for ZonedTimestamps {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        let zoned = DataType::Timestamp(TimeUnit::Nanosecond, Some(self.0.name().into()));
        Ok(matches!(sql_type, ast::DataType::Timestamp(None, _)).then(|| Arc::new(Field::new("", zoned, true))))
    }
}
