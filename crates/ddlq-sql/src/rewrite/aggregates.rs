//! Calls of aggregate functions.

use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArguments};

use super::build::{self, arguments, as_condition, function_name};
use super::rewriter::Rewriter;
use crate::functions::{self, Aggregate, Definition, Parameters};
use crate::hidden::{MOST_FREQUENT, NUMBER, QUANTILES};
use crate::{Error, Result};

impl Rewriter<'_> {
    pub(super) fn is_aggregate(&self, expr: &Expr) -> bool {
        let Expr::Function(function @ Function { over: None, .. }) = expr else { return false };
        let name = function_name(function);
        matches!(functions::lookup(name), Some(Definition::Aggregate { .. }))
            || self.around.state.aggregate_functions().contains_key(&name.to_ascii_lowercase())
    }

    /// `None` if the call is one of DataFusion's after all.
    pub(super) fn aggregate_call<'f>(
        &mut self,
        function: &Function,
        mut forms: &'f [&'f Aggregate],
        has_condition: bool,
    ) -> Result<Option<Expr>> {
        let name = function_name(function);
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        let FunctionArguments::List(written) = &function.args else { return Ok(None) };
        if function.over.is_some() && (is("first_value") || is("last_value")) {
            return Ok(None);
        }
        let mut values: Vec<_> = arguments(&function.args).into_iter().cloned().collect();
        // DataFusion cannot count distinct pairs.
        if is("count")
            && written.duplicate_treatment.is_some()
            && values.len() == 2
            && let Some(Definition::Aggregate { forms: of_uniq, .. }) = functions::lookup("uniqExact")
        {
            forms = of_uniq;
        }
        let count_of = |form: &&Aggregate| if has_condition { form.argument_count + 1 } else { form.argument_count };
        let Some(form) = forms.iter().find(|form| count_of(form) == values.len()) else {
            return Err(Error::wrong_argument_count(name, forms.iter().map(count_of)));
        };
        let condition = if has_condition { values.pop() } else { None };
        if form.takes_number {
            values[0] = build::call(NUMBER, [build::take(&mut values[0])]);
        }
        let parameters = parameters_of(function, form.parameters)?;
        if let Parameters::Level = form.parameters {
            values.extend_from_slice(&parameters);
        }

        let mut result = self.fill(form.call, &values)?;
        if let Expr::Function(call) = &mut result {
            for condition in condition.into_iter().chain(function.filter.as_deref().cloned()) {
                add_filter(call, condition)?;
            }
            call.over = function.over.clone();
            call.null_treatment = function.null_treatment;
            if let FunctionArguments::List(list) = &mut call.args {
                list.duplicate_treatment = list.duplicate_treatment.or(written.duplicate_treatment);
                list.clauses.extend(written.clauses.iter().cloned());
            }
        }
        Ok(Some(match form.parameters {
            Parameters::None | Parameters::Level => result,
            Parameters::Levels => build::call(QUANTILES, [result].into_iter().chain(parameters)),
            Parameters::TopCount => build::call(MOST_FREQUENT, [result].into_iter().chain(parameters)),
        }))
    }
}

/// What the call has in its first pair of brackets, or the default.
fn parameters_of(function: &Function, taken: Parameters) -> Result<Vec<Expr>> {
    let name = function_name(function);
    let given: Vec<_> = arguments(&function.parameters).into_iter().cloned().collect();
    match (taken, given.len()) {
        (Parameters::Level, 0) => Ok(vec![build::number(0.5)]),
        (Parameters::TopCount, 0) => Ok(vec![build::number(10)]),
        (Parameters::Levels, 0) => {
            Err(Error::query(format!("function {name} needs its levels, as in {name}(0.5, 0.9)(…)")))
        }
        (Parameters::None, 0) | (Parameters::Level | Parameters::TopCount, 1) | (Parameters::Levels, _) => Ok(given),
        _ => Err(Error::unsupported(&format!("{name} with these parameters"), "call it with arguments only")),
    }
}

fn add_filter(call: &mut Function, mut condition: Expr) -> Result<()> {
    as_condition(&mut condition);
    if let Some(earlier) = call.filter.take() {
        condition = build::fill("$1 AND $2", &[*earlier, condition])?;
    }
    call.filter = Some(Box::new(condition));
    Ok(())
}
