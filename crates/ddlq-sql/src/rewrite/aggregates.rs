//! Aggregate functions and the `If` suffix.

use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArguments};

use super::Rewriter;
use super::build::{self, arguments, function_name};
use super::expressions::as_condition;
use crate::functions::{MOST_FREQUENT, NUMBER, QUANTILES};
use crate::{Error, Result};

/// Space-separated names, the number of arguments and the DataFusion call. `$3` is a quantile's level and `#` marks an
/// argument that may be a condition. ClickHouse's aggregates skip NULLs, so those that would not are filtered.
pub(super) const AGGREGATES: &[(&str, usize, &str)] = &[
    ("count", 0, "count(*)"),
    ("count", 1, "count($1)"),
    ("sum", 1, "sum(#)"),
    ("avg", 1, "avg(#)"),
    ("min", 1, "min($1)"),
    ("max", 1, "max($1)"),
    ("any any_value first_value", 1, "first_value($1) FILTER (WHERE $1 IS NOT NULL)"),
    ("anyLast last_value", 1, "last_value($1) FILTER (WHERE $1 IS NOT NULL)"),
    ("argMin", 2, "first_value($1 ORDER BY $2) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)"),
    ("argMax", 2, "first_value($1 ORDER BY $2 DESC) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)"),
    ("uniq uniqExact uniqCombined countDistinct", 1, "count(DISTINCT $1)"),
    (
        "uniq uniqExact uniqCombined countDistinct",
        2,
        "count(DISTINCT struct($1, $2)) FILTER (WHERE $1 IS NOT NULL AND $2 IS NOT NULL)",
    ),
    ("groupArray array_agg", 1, "array_agg($1) FILTER (WHERE $1 IS NOT NULL)"),
    ("groupUniqArray", 1, "array_agg(DISTINCT $1) FILTER (WHERE $1 IS NOT NULL)"),
    ("quantile median", 1, "percentile_cont(CAST($1 AS DOUBLE), $3)"),
    // These two gather the values, and a function of the array does the rest.
    ("topK", 1, "array_agg($1) FILTER (WHERE $1 IS NOT NULL)"),
    ("quantiles", 1, "array_agg(\"toFloat64\"($1)) FILTER (WHERE $1 IS NOT NULL)"),
    ("stddevPop", 1, "stddev_pop(#)"),
    ("stddevSamp", 1, "stddev_samp(#)"),
    ("varPop", 1, "var_pop(#)"),
    ("varSamp", 1, "var_samp(#)"),
];

/// The rows for an aggregate's name, and whether the name has the `If` suffix.
pub(super) fn lookup(name: &str) -> Option<(Vec<(usize, &'static str)>, bool)> {
    let lower = name.to_ascii_lowercase();
    [(Some(&*lower), false), (lower.strip_suffix("if"), true)].into_iter().find_map(|(base, has_condition)| {
        let rows = AGGREGATES.iter().filter(|(names, ..)| base.is_some_and(|base| super::calls::is_among(base, names)));
        let rows: Vec<_> = rows.map(|(_, count, template)| (*count, *template)).collect();
        (!rows.is_empty()).then_some((rows, has_condition))
    })
}

impl Rewriter<'_> {
    pub(super) fn is_aggregate(&self, expr: &Expr) -> bool {
        let Expr::Function(function @ Function { over: None, .. }) = expr else { return false };
        let name = function_name(function);
        lookup(name).is_some() || self.around.state.aggregate_functions().contains_key(&name.to_ascii_lowercase())
    }

    pub(super) fn aggregate_call(&mut self, function: &Function) -> Result<Option<Expr>> {
        let name = function_name(function);
        let is_window_function = function.over.is_some() && super::calls::is_among(name, "first_value last_value");
        let Some((mut rows, has_condition)) = lookup(name).filter(|_| !is_window_function) else { return Ok(None) };
        let FunctionArguments::List(written) = &function.args else { return Ok(None) };
        let mut values: Vec<_> = arguments(&function.args).into_iter().cloned().collect();
        let condition = if has_condition { values.pop() } else { None };
        if name.eq_ignore_ascii_case("count") && written.duplicate_treatment.is_some() && values.len() == 2 {
            rows = lookup("uniqExact").map_or(rows, |(rows, _)| rows);
        }
        let row = rows.iter().find(|(count, _)| *count == values.len() && has_condition == condition.is_some());
        let counts = rows.iter().map(|(count, _)| count + usize::from(has_condition));
        let (_, template) = row.ok_or_else(|| super::calls::wrong_count(name, counts))?;
        let mut parameters: Vec<_> = arguments(&function.parameters).into_iter().cloned().collect();
        let mut level = build::number(0.5);
        let mut last_step = None;
        match &parameters[..] {
            [] | [_] if super::calls::is_among(name, "topK topKIf") => {
                parameters.resize(1, build::number(10));
                last_step = Some(MOST_FREQUENT);
            }
            [] if super::calls::is_among(name, "quantiles quantilesIf") => {
                return Err(Error::query(format!("function {name} needs its levels, as in {name}(0.5, 0.9)(…)")));
            }
            _ if super::calls::is_among(name, "quantiles quantilesIf") => last_step = Some(QUANTILES),
            [] => {}
            [given] if template.contains("$3") => level = given.clone(),
            _ => {
                return Err(Error::unsupported(
                    &format!("{name} with these parameters"),
                    "call it with arguments only",
                ));
            }
        }
        values.resize(2, build::number(0));
        values.push(level);
        let mut result = self.fill(&template.replace('#', &format!("\"{NUMBER}\"($1)")), &values)?;
        if let Expr::Function(call) = &mut result {
            for mut condition in condition.into_iter().chain(function.filter.as_deref().cloned()) {
                as_condition(&mut condition);
                let both = |earlier: Box<Expr>| build::fill("$1 AND $2", &[*earlier, condition.clone()]);
                call.filter = Some(Box::new(call.filter.take().map_or(Ok(condition.clone()), both)?));
            }
            (call.over, call.null_treatment) = (function.over.clone(), function.null_treatment);
            if let FunctionArguments::List(list) = &mut call.args {
                list.duplicate_treatment = list.duplicate_treatment.or(written.duplicate_treatment);
                list.clauses.extend(written.clauses.iter().cloned());
            }
        }
        Ok(Some(match last_step {
            Some(function) => build::call(function, [result].into_iter().chain(parameters)),
            None => result,
        }))
    }
}
