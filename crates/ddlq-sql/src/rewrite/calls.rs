//! A function call, by what the catalog says that its name means.

use datafusion::sql::sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName,
};

use super::build::{self, arguments, as_string, call, function_name, number, string};
use super::rewriter::Rewriter;
use crate::budget::UNBOUNDED;
use crate::error::closest;
use crate::functions::{self, Definition, Special, Template};
use crate::{Error, Result, hidden};

/// Functions that only ClickHouse's drivers need. An embedder's own of the same name takes their place.
const FOR_DRIVERS: [&str; 4] = ["currentUser", "displayName", "revision", "serverTimezone"];

impl Rewriter<'_> {
    /// The expression for a call whose arguments are rewritten, or `None` if it stays.
    pub(super) fn call(&mut self, function: &mut Function) -> Result<Option<Expr>> {
        let name = function_name(function).to_owned();
        if name == hidden::LIMIT_BY {
            return Err(Error::unsupported("LIMIT BY after a union or parentheses", "put it in the SELECT itself"));
        }
        if let Some(definition) = functions::lookup(&name).filter(|_| !self.session_replaces(&name)) {
            refuse_unused_parts(function, definition)?;
            if let Definition::Aggregate { forms, has_condition } = definition
                && let Some(aggregate) = self.aggregate_call(function, forms, *has_condition)?
            {
                return Ok(Some(aggregate));
            }
            if function.parameters != FunctionArguments::None {
                return Err(Error::query(format!("function {name} takes one list of arguments")));
            }
            let rewritten = match definition {
                Definition::Special(Special::InFrame(direction)) => Some(self.in_frame_call(function, *direction)?),
                _ => self.scalar_call(&name, arguments(&function.args).into_iter().cloned().collect())?,
            };
            if rewritten.is_some() {
                return Ok(rewritten);
            }
        }
        self.leave_to_datafusion(function)?;
        Ok(None)
    }

    fn session_replaces(&self, name: &str) -> bool {
        FOR_DRIVERS.iter().any(|known| known.eq_ignore_ascii_case(name))
            && functions::stock_names(self.around.state).any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The expression for one of ClickHouse's scalar functions. `None` if the call is not one.
    pub(super) fn scalar_call(&mut self, name: &str, values: Vec<Expr>) -> Result<Option<Expr>> {
        // With flags, regexp_replace is DataFusion's.
        if name.eq_ignore_ascii_case("regexp_replace") && values.len() > 3 {
            return Ok(None);
        }
        Ok(match functions::lookup(name) {
            Some(Definition::Scalar(function)) => Some(own_function_call(name, function, values)?),
            Some(Definition::Templates(templates)) => Some(self.template_call(name, templates, &values)?),
            Some(Definition::Special(special)) => Some(self.special_call(name, *special, values)?),
            Some(Definition::Aggregate { .. }) | None => None,
        })
    }

    fn template_call(&mut self, name: &str, templates: &[&Template], values: &[Expr]) -> Result<Expr> {
        match templates.iter().find(|template| template.argument_count() == values.len()) {
            Some(template) => self.fill(template.expression, values),
            None => Err(Error::wrong_argument_count(name, templates.iter().map(|template| template.argument_count()))),
        }
    }

    /// Spells the function's name as DataFusion has it, or says that there is none.
    fn leave_to_datafusion(&mut self, function: &mut Function) -> Result<()> {
        let name = function_name(function).to_owned();
        let lower = name.to_ascii_lowercase();
        if ["lag", "lead"].contains(&&*lower) && arguments(&function.args).len() < 3 {
            self.notice(
                "lag and lead give NULL past the edge here, and '' or 0 in ClickHouse; a third argument settles it",
            );
        }
        if let Some(known) = functions::stock_names(self.around.state).find(|known| **known == name || **known == lower)
        {
            function.name = ObjectName::from(vec![build::name(known)]);
        } else if lower == "unnest" {
            function.name = ObjectName::from(vec![Ident::new(lower)]);
        } else if UNBOUNDED.contains(&&*lower) {
            return Err(Error::unknown_function(
                &name,
                "a server switches it off, since its result can be of any size",
            ));
        } else {
            let hint = match closest(&name, &functions::known_names(self.around.state)) {
                Some(meant) => format!("did you mean {meant}?"),
                None => "docs/sql.md lists the known ones".into(),
            };
            return Err(Error::unknown_function(&function.name.to_string().replace('"', ""), &hint));
        }
        Ok(())
    }
}

fn own_function_call(name: &str, function: &functions::Function, mut values: Vec<Expr>) -> Result<Expr> {
    // These take a unit or an interval, which is syntax and not a value.
    match (function.name(), &values[..]) {
        ("dateDiff" | "age", [Expr::Identifier(unit), ..]) => values[0] = string(&unit.value),
        ("toStartOfInterval", [_, interval, ..]) => {
            let parts = interval_parts(interval)
                .ok_or_else(|| Error::query("toStartOfInterval takes an interval such as INTERVAL 5 MINUTE"))?;
            values.splice(1..2, parts);
        }
        _ => {}
    }
    if !function.argument_counts.contains(&values.len()) {
        return Err(Error::wrong_argument_count(name, function.argument_counts.clone()));
    }
    Ok(call(function.name(), values))
}

/// Refuses the parts of a call that the rewrite of one of ClickHouse's functions would otherwise drop.
fn refuse_unused_parts(function: &Function, definition: &Definition) -> Result<()> {
    let name = function_name(function);
    let takes_star = name.eq_ignore_ascii_case("count") || name.eq_ignore_ascii_case("countIf");
    let FunctionArguments::List(list) = &function.args else { return Ok(()) };
    for argument in &list.args {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(_)) => {}
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if takes_star => {}
            FunctionArg::Unnamed(_) => return Err(Error::unsupported(&format!("* in {name}"), "name the columns")),
            _ => {
                let feature = format!("a named argument of {name}");
                return Err(Error::unsupported(&feature, "give the arguments in order"));
            }
        }
    }
    let is_aggregate = matches!(definition, Definition::Aggregate { .. });
    let is_window_function = matches!(definition, Definition::Special(Special::InFrame(_)));
    let parts = [
        ("WITHIN GROUP", !function.within_group.is_empty()),
        ("OVER", function.over.is_some() && !is_aggregate && !is_window_function),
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
