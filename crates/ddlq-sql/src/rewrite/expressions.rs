//! Operators, casts, conditions and parameters.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, CastKind, Expr, Query, UnaryOperator, VisitMut, VisitorMut,
};

use super::build::{self, as_condition, call, take};
use super::rewriter::{Rewriter, Scope, finish, flow};
use crate::budget::sizes;
use crate::hidden::{NULLABLE, NUMBER};
use crate::{Error, Result, functions};

struct Lowering<'r, 'a> {
    rewriter: &'r mut Rewriter<'a>,
    scope: &'r Scope,
    /// A subquery is rewritten whole when it is met, and its parts are then passed over.
    subqueries: usize,
    /// How many `(a, b) IN …` are open.
    tuple_tests: usize,
}

fn tests_tuple(expr: &Expr) -> bool {
    matches!(expr, Expr::InList { expr, .. } | Expr::InSubquery { expr, .. } if matches!(**expr, Expr::Tuple(_)))
}

/// Once it is written out. A list of views can be far larger then than it was when it was sent.
const MAX_PARAMETER_BYTES: usize = 16 << 20;

impl Rewriter<'_> {
    /// Rewrites the expressions and subqueries in `node`, whose aliases are expanded.
    pub(super) fn lower(&mut self, node: &mut impl VisitMut, scope: &Scope) -> Result<()> {
        finish(node.visit(&mut Lowering { rewriter: self, scope, subqueries: 0, tuple_tests: 0 }))
    }

    /// Fills a template with arguments that are rewritten already, counting those that it repeats.
    pub(super) fn fill(&mut self, template: &str, arguments: &[Expr]) -> Result<Expr> {
        for (argument, number) in arguments.iter().zip(1..) {
            for _ in template.matches(&format!("${number}")).skip(1) {
                self.charge(argument)?;
            }
        }
        build::fill(template, arguments)
    }

    /// The conversion that a cast to one of ClickHouse's types stands for.
    pub(super) fn cast(&mut self, value: &Expr, type_name: &str) -> Result<Option<Expr>> {
        let mut name = type_name.trim().replace('"', "");
        let is_nullable = name.to_lowercase().contains("nullable(");
        while let Some((wrapper, inner)) = name.split_once('(')
            && ["nullable", "lowcardinality"].contains(&&*wrapper.to_lowercase())
        {
            name = inner.strip_suffix(')').unwrap_or(inner).to_owned();
        }
        let (base, parameters) =
            name.split_once('(').map_or((&*name, ""), |(base, rest)| (base, rest.trim_end_matches(')')));
        let mut function = format!("to{}", base.to_lowercase());
        if function == "todatetime" && parameters.starts_with(|c: char| c.is_ascii_digit()) {
            function.push_str("64");
        }
        let is_ours = ["touint", "tofloat3", "tofloat6", "todatetime"].iter().any(|start| function.starts_with(start))
            || ["tostring", "todate", "toint8", "toint16", "toint32", "toint64"].contains(&&*function);
        if !is_ours || functions::lookup(&function).is_none() {
            return Ok(None);
        }
        let parameters = parameters.split(',').map(str::trim).filter(|parameter| !parameter.is_empty());
        let parameters = parameters
            .map(|text| text.parse::<u8>().map_or_else(|_| build::string(text.trim_matches('\'')), build::number));
        let converted = self.scalar_call(&function, [value.clone()].into_iter().chain(parameters).collect())?;
        Ok(converted.map(|value| if is_nullable { call(NULLABLE, [value]) } else { value }))
    }

    fn parameter(&mut self, at: usize) -> Result<Option<Expr>> {
        let Some(parameters) = self.around.parameters else { return Ok(None) };
        let missing =
            || Error::query(format!("parameter {} has no value; bind one, or write the value in its place", at + 1));
        let value = parameters.get(at).ok_or_else(missing)?;
        if sizes::of_scalar(value) > MAX_PARAMETER_BYTES {
            let limit = MAX_PARAMETER_BYTES >> 20;
            return Err(Error::Limit(format!("parameter {} is past the limit of {limit} MiB; bind less", at + 1)));
        }
        let literal = build::literal(value)?;
        self.charge(&literal)?;
        Ok(Some(literal))
    }
}

impl Lowering<'_, '_> {
    fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        self.rewriter.check_expression(expr)?;
        let negation = |negated: bool| if negated { "NOT " } else { "" };
        let replacement = match expr {
            Expr::Value(_) if let Some(at) = build::placeholder(expr) => self.rewriter.parameter(at)?,
            Expr::Function(function) => self.rewriter.call(function)?,
            Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, .. } => {
                self.rewriter.cast(expr, &data_type.to_string())?
            }
            Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right } => {
                Some(call("intDiv", [take(left), take(right)]))
            }
            Expr::BinaryOp { left, op: BinaryOperator::And | BinaryOperator::Or, right } => {
                as_condition(left);
                as_condition(right);
                None
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                as_condition(expr);
                None
            }
            // Through the operator, which widens unsigned numbers.
            Expr::UnaryOp { op: UnaryOperator::Minus, expr }
                if !matches!(**expr, Expr::Value(_) | Expr::Interval(_)) =>
            {
                Some(build::fill("-$1", &[call(NUMBER, [take(expr)])])?)
            }
            Expr::Case { operand: None, conditions, .. } => {
                for arm in conditions {
                    as_condition(&mut arm.condition);
                }
                None
            }
            // As comparisons, so that a time can stand between two numbers.
            Expr::Between { expr, negated, low, high } => {
                let template = format!("{}($1 >= $2 AND $1 <= $3)", negation(*negated));
                Some(self.rewriter.fill(&template, &[take(expr), take(low), take(high)])?)
            }
            Expr::RLike { negated, expr, pattern, .. } => {
                Some(build::fill(&format!("{}\"match\"($1, $2)", negation(*negated)), &[take(expr), take(pattern)])?)
            }
            Expr::InList { list, negated, .. } if list.is_empty() => {
                Some(build::fill(if *negated { "1 = 1" } else { "1 = 0" }, &[])?)
            }
            // ClickHouse ignores a NULL in the list, where standard SQL would make NOT IN match nothing.
            Expr::InList { list, .. } => {
                let is_null = |item: &Expr| *item == Expr::value(ast::Value::Null);
                if !list.iter().all(is_null) {
                    list.retain(|item| !is_null(item));
                }
                None
            }
            Expr::InSubquery { expr, subquery, negated } if let Expr::Tuple(items) = &**expr => {
                Some(self.tuple_in_subquery(items, subquery, *negated)?)
            }
            // `= ANY (SELECT …)` holds a set, not one value.
            Expr::AnyOp { right, .. } | Expr::AllOp { right, .. }
                if let Expr::Function(wrapped) = &**right
                    && build::function_name(wrapped) == NULLABLE =>
            {
                let set = build::arguments(&wrapped.args)[0].clone();
                **right = set;
                None
            }
            Expr::Subquery(_) => Some(call(NULLABLE, [take(expr)])),
            Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_) => {
                self.rewriter.notice("a rolled-up key is NULL here, and '' or 0 in ClickHouse");
                None
            }
            Expr::Tuple(_) if self.tuple_tests == 0 => {
                return Err(Error::unsupported("a tuple", "use separate columns"));
            }
            _ => None,
        };
        if let Some(replacement) = replacement {
            *expr = replacement;
        }
        Ok(())
    }

    /// DataFusion's IN takes a subquery of one column only, so this asks whether a row exists that equals the tuple.
    fn tuple_in_subquery(&self, items: &[Expr], subquery: &Query, negated: bool) -> Result<Expr> {
        let columns: Vec<_> = (1..=items.len()).map(|number| format!("__member_{number}")).collect();
        let tests: Vec<_> = columns.iter().zip(1..).map(|(column, number)| format!("{column} = ${number}")).collect();
        let (columns, tests) = (columns.join(", "), tests.join(" AND "));
        let template = format!(
            "{}EXISTS (SELECT 1 FROM (SELECT 1) AS __set ({columns}) WHERE {tests})",
            if negated { "NOT " } else { "" }
        );
        let mut test = build::fill(&template, items)?;
        if let Expr::Exists { subquery: outer, .. } = &mut test
            && let ast::SetExpr::Select(select) = &mut *outer.body
            && let ast::TableFactor::Derived { subquery: set, .. } = &mut select.from[0].relation
        {
            **set = subquery.clone();
        }
        Ok(test)
    }
}

impl VisitorMut for Lowering<'_, '_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.subqueries += 1;
        flow(if self.subqueries == 1 { self.rewriter.query(query, self.scope, false) } else { Ok(()) })
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if tests_tuple(expr) {
            self.tuple_tests += 1;
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if tests_tuple(expr) {
            self.tuple_tests -= 1;
        }
        flow(if self.subqueries == 0 { self.rewrite(expr) } else { Ok(()) })
    }
}
