//! Finding what a function call means.

use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, LambdaFunction,
    ObjectName, visit_expressions_mut,
};

use super::build::{self, arguments, as_string, call, function_name, number, string};
use super::expressions::as_condition;
use super::frames::IN_FRAME;
use super::templates::TEMPLATES;
use super::{HIDDEN_MARK, Rewriter, aggregates};
use crate::error::closest;
use crate::{Error, Result, functions};

/// The functions that [`Rewriter::special_call`] handles.
const SPECIAL: &str = "now now64 today yesterday current_timestamp current_date hostName FQDN currentDatabase timezone \
                       getMacro if multiIf and or cast array tuple arrayMap arrayFilter arrayExists arrayAll arrayCount \
                       mapFilter mapExists";

pub(super) fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}

pub(crate) fn is_clickhouse_function(name: &str) -> bool {
    is_among(name, SPECIAL)
        || is_among(name, IN_FRAME)
        || TEMPLATES.iter().any(|(names, _)| is_among(name, names))
        || functions::lookup(name).is_some()
        || aggregates::lookup(name).is_some()
}

fn stock_names(state: &SessionState) -> impl Iterator<Item = &String> {
    let scalar = state.scalar_functions().keys().chain(state.higher_order_functions().keys());
    scalar.chain(state.aggregate_functions().keys()).chain(state.window_functions().keys())
}

pub(crate) fn function_names(state: &SessionState) -> Vec<String> {
    let aggregates = aggregates::AGGREGATES.iter().flat_map(|(names, ..)| names.split(' '));
    let scalars = TEMPLATES
        .iter()
        .map(|(names, _)| *names)
        .chain([SPECIAL, IN_FRAME])
        .chain(functions::all().map(|function| function.names));
    let mut names: Vec<_> = aggregates.flat_map(|name| [name.to_owned(), format!("{name}If")]).collect();
    names.extend(scalars.flat_map(|names| names.split(' ')).map(String::from).chain(stock_names(state).cloned()));
    names.retain(|name| !name.starts_with(HIDDEN_MARK));
    names.sort();
    names.dedup();
    names
}

pub(super) fn wrong_count(name: &str, counts: impl Iterator<Item = usize>) -> Error {
    let counts: Vec<_> = counts.take(4).map(|count| count.to_string()).collect();
    let more = if counts.len() == 4 { " or more" } else { "" };
    Error::query(format!("function {name} takes {}{more} arguments here", counts.join(" or ")))
}

/// Refuses the parts of a call that the rewrite of one of ClickHouse's functions would otherwise drop.
fn refuse_unused_parts(name: &str, function: &Function) -> Result<()> {
    let FunctionArguments::List(list) = &function.args else { return Ok(()) };
    for argument in &list.args {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(_)) => {}
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if is_among(name, "count countIf") => {}
            FunctionArg::Unnamed(_) => return Err(Error::unsupported(&format!("* in {name}"), "name the columns")),
            _ => {
                let feature = format!("a named argument of {name}");
                return Err(Error::unsupported(&feature, "give the arguments in order"));
            }
        }
    }
    let is_aggregate = aggregates::lookup(name).is_some();
    let parts = [
        ("WITHIN GROUP", !function.within_group.is_empty()),
        ("OVER", function.over.is_some() && !is_aggregate && !is_among(name, IN_FRAME)),
        ("FILTER", function.filter.is_some() && !is_aggregate),
        ("DISTINCT", list.duplicate_treatment.is_some() && !is_aggregate),
        ("IGNORE or RESPECT NULLS", function.null_treatment.is_some() && !is_aggregate),
        ("a clause among the arguments", !list.clauses.is_empty() && !is_aggregate),
    ];
    match parts.into_iter().find(|(_, is_there)| *is_there) {
        Some((part, _)) => Err(Error::unsupported(&format!("{part} with {name}"), "remove it")),
        None => Ok(()),
    }
}

impl Rewriter<'_> {
    /// The expression for a call whose arguments are rewritten, or `None` if it stays.
    pub(super) fn call(&mut self, function: &mut Function) -> Result<Option<Expr>> {
        let name = function_name(function).to_owned();
        if is_clickhouse_function(&name) {
            refuse_unused_parts(&name, function)?;
        }
        if let Some(aggregate) = self.aggregate_call(function)? {
            return Ok(Some(aggregate));
        }
        if name == crate::text::LIMIT_BY {
            return Err(Error::unsupported("LIMIT BY after a union or parentheses", "put it in the SELECT itself"));
        }
        if function.parameters != FunctionArguments::None && is_clickhouse_function(&name) {
            return Err(Error::query(format!("function {name} takes one list of arguments")));
        }
        if is_among(&name, IN_FRAME) {
            return self.in_frame_call(function).map(Some);
        }
        if let Some(expr) = self.scalar_call(&name, arguments(&function.args).into_iter().cloned().collect())? {
            return Ok(Some(expr));
        }
        let lower = name.to_ascii_lowercase();
        if ["lag", "lead"].contains(&&*lower) && arguments(&function.args).len() < 3 {
            self.notice(
                "lag and lead give NULL past the edge here, and '' or 0 in ClickHouse; a third argument settles it",
            );
        }
        match stock_names(self.around.state).find(|known| **known == name || **known == lower) {
            Some(known) => function.name = ObjectName::from(vec![build::name(known)]),
            None if lower == "unnest" => function.name = ObjectName::from(vec![Ident::new(lower)]),
            None => {
                let known = function_names(self.around.state);
                let hint = closest(&name, &known)
                    .map_or("docs/sql.md lists the known ones".into(), |meant| format!("did you mean {meant}?"));
                return Err(Error::query(format!(
                    "unknown function {}; {hint}",
                    function.name.to_string().replace('"', "")
                )));
            }
        }
        Ok(None)
    }

    /// The expression for one of ClickHouse's scalar functions.
    pub(super) fn scalar_call(&mut self, name: &str, mut values: Vec<Expr>) -> Result<Option<Expr>> {
        if is_among(name, SPECIAL) {
            return self.special_call(name, values).map(Some);
        }
        let count_of = |template: &str| (1..=3).rfind(|number| template.contains(&format!("${number}"))).unwrap_or(0);
        let templates: Vec<_> =
            TEMPLATES.iter().filter(|(names, _)| is_among(name, names)).map(|(_, template)| *template).collect();
        // With flags, regexp_replace is DataFusion's.
        let is_stock = name.eq_ignore_ascii_case("regexp_replace") && values.len() > 3;
        if !templates.is_empty() && !is_stock {
            let template = templates.iter().find(|template| count_of(template) == values.len());
            let template =
                template.ok_or_else(|| wrong_count(name, templates.iter().map(|template| count_of(template))))?;
            return self.fill(template, &values).map(Some);
        }
        let Some(function) = functions::lookup(name) else { return Ok(None) };
        match (function.name(), &values[..]) {
            ("dateDiff" | "age", [Expr::Identifier(unit), ..]) => values[0] = string(&unit.value),
            ("toStartOfInterval", [_, interval, ..]) => {
                let parts = interval_parts(interval)
                    .ok_or_else(|| Error::query("toStartOfInterval takes an interval such as INTERVAL 5 MINUTE"))?;
                values.splice(1..2, parts);
            }
            _ => {}
        }
        if !function.counts.contains(&values.len()) {
            return Err(wrong_count(name, function.counts.clone()));
        }
        Ok(Some(call(function.name(), values)))
    }

    fn special_call(&mut self, name: &str, mut values: Vec<Expr>) -> Result<Expr> {
        let around = self.around;
        let now = || number(around.now.div_euclid(1000));
        let lower = name.to_ascii_lowercase();
        Ok(match (&*lower, &values[..]) {
            ("now" | "current_timestamp", [] | [_]) => call("toDateTime", [now()].into_iter().chain(values)),
            ("now64", []) => return self.special_call(name, vec![number(3)]),
            ("now64", [_] | [_, _]) => {
                call("toDateTime64", [number(format!("{:.3}", around.now as f64 / 1e3))].into_iter().chain(values))
            }
            ("today" | "current_date", []) => build::fill("\"toDate\"(\"toDateTime\"($1))", &[now()])?,
            ("yesterday", []) => build::fill("\"toDate\"(\"toDateTime\"($1)) - 1", &[now()])?,
            ("hostname" | "fqdn", []) => string(&around.options.host_name),
            ("currentdatabase", []) => string(&around.state.config_options().catalog.default_schema),
            ("timezone", []) => string(around.options.timezone.name()),
            ("getmacro", [wanted]) if let Some(wanted) = as_string(wanted) => {
                let missing = || Error::query(format!("there is no macro {wanted}; system.macros lists the config's"));
                string(around.options.macros.get(wanted).ok_or_else(missing)?)
            }
            ("if", [_, _, _]) | ("multiif", [_, _, _, ..]) if values.len() % 2 == 1 => {
                let pairs = values.len() / 2;
                values.iter_mut().step_by(2).take(pairs).for_each(as_condition);
                let arms: String = (0..pairs).map(|at| format!("WHEN ${} THEN ${} ", 2 * at + 1, 2 * at + 2)).collect();
                build::fill(&format!("CASE {arms}ELSE ${} END", values.len()), &values)?
            }
            ("and" | "or", [_, _, ..]) if values.len() <= 64 => {
                values.iter_mut().for_each(as_condition);
                let op = if lower == "and" { BinaryOperator::And } else { BinaryOperator::Or };
                let join =
                    |left, right| Expr::BinaryOp { left: Box::new(left), op: op.clone(), right: Box::new(right) };
                values.into_iter().reduce(join).unwrap_or_else(|| number(1))
            }
            ("cast", [value, target]) if let Some(target) = as_string(target) => self
                .cast(value, target)?
                .ok_or_else(|| Error::unsupported(&format!("a cast to {target}"), "use a to… function"))?,
            ("array", _) => Expr::Array(ast::Array { elem: values, named: false }),
            ("tuple", _) => return Err(Error::unsupported("a tuple", "use separate columns")),
            (_, [Expr::Lambda(lambda), inputs @ ..]) if !inputs.is_empty() => {
                self.lambda_call(&lower, lambda, inputs)?
            }
            _ => return Err(Error::query(format!("function {name} does not take these arguments"))),
        })
    }

    /// DataFusion's lambdas take one array. Several, or a map's keys and values, are walked together by position.
    fn lambda_call(&mut self, name: &str, lambda: &LambdaFunction, inputs: &[Expr]) -> Result<Expr> {
        let arrays = match inputs {
            [map] if name.starts_with("map") => {
                vec![self.fill("map_keys($1)", inputs)?, build::fill("map_values($1)", std::slice::from_ref(map))?]
            }
            _ => inputs.to_vec(),
        };
        if arrays.len() != lambda.params.len() {
            return Err(Error::query(format!("the lambda here needs {} parameters, one for each array", arrays.len())));
        }
        let mut body = (*lambda.body).clone();
        if name != "arraymap" {
            as_condition(&mut body);
        }
        let (source, parameter) = match (&arrays[..], &lambda.params[..]) {
            ([array], [parameter]) => (array.clone(), parameter.name.clone()),
            _ => {
                let position = build::name(format!("{HIDDEN_MARK}{}", lambda.params[0].name.value));
                let copied = visit_expressions_mut(&mut body, |part| {
                    if let Expr::Identifier(ident) = part
                        && let Some(at) = lambda.params.iter().position(|parameter| parameter.name.value == ident.value)
                    {
                        super::flow(self.charge(&arrays[at]))?;
                        *part = call("arrayElement", [arrays[at].clone(), Expr::Identifier(position.clone())]);
                    }
                    ControlFlow::Continue(())
                });
                super::finish(copied)?;
                (call("arrayEnumerate", [arrays[0].clone()]), position)
            }
        };
        let params = ast::OneOrManyWithParens::One(ast::LambdaFunctionParameter { name: parameter, data_type: None });
        let results = call(
            "array_transform",
            [source, Expr::Lambda(LambdaFunction { params, body: Box::new(body), syntax: lambda.syntax })],
        );
        let template = match name {
            "arraymap" => "$1",
            "arrayfilter" | "mapfilter" => "\"\u{2063}keep\"($2, $1)",
            "arrayexists" | "mapexists" => "\"indexOf\"($1, true) != 0",
            "arrayall" => "\"indexOf\"($1, false) = 0",
            "arraycount" => "\"arraySum\"($1)",
            _ => return Err(Error::query(format!("function {name} takes no lambda"))),
        };
        self.charge(&inputs[0])?;
        build::fill(template, &[results, inputs[0].clone()])
    }
}

/// The count and unit of `INTERVAL 5 MINUTE` or `INTERVAL '5 minutes'`.
fn interval_parts(interval: &Expr) -> Option<[Expr; 2]> {
    match interval {
        Expr::Function(function) => Some([
            (*arguments(&function.args).first()?).clone(),
            string(function_name(function).strip_prefix("toInterval")?),
        ]),
        Expr::Interval(interval) => {
            let (count, unit) = as_string(&interval.value)?.trim().split_once(' ')?;
            Some([number(count.parse::<u32>().ok()?), string(unit.trim())])
        }
        _ => None,
    }
}
