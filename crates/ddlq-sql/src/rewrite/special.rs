//! The functions that need the query's surroundings, or that are syntax in stock SQL.

use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr};

use super::build::{self, as_condition, as_string, call, number, string};
use super::rewriter::Rewriter;
use crate::client::{CLICKHOUSE_VERSION, REVISION};
use crate::functions::Special;
use crate::{Error, Result, hidden};

/// Each operand of `and()` or `or()` makes the tree one deeper.
const MAX_OPERANDS: usize = 64;

impl Rewriter<'_> {
    pub(super) fn special_call(&mut self, name: &str, special: Special, values: Vec<Expr>) -> Result<Expr> {
        let around = self.around;
        let unix_time = number(around.now.as_secs());
        let precise_unix_time = number(format!("{:.3}", around.now.as_millis() as f64 / 1e3));
        Ok(match (special, &values[..]) {
            (Special::Now, [] | [_]) => call("toDateTime", [unix_time].into_iter().chain(values)),
            (Special::Now64, []) => call("toDateTime64", [precise_unix_time, number(3)]),
            (Special::Now64, [_] | [_, _]) => call("toDateTime64", [precise_unix_time].into_iter().chain(values)),
            (Special::Today, []) => build::fill("\"toDate\"(\"toDateTime\"($1))", &[unix_time])?,
            (Special::Yesterday, []) => build::fill("\"toDate\"(\"toDateTime\"($1)) - 1", &[unix_time])?,
            (Special::HostName, []) => string(&around.options.host_name),
            (Special::CurrentDatabase, []) => string(&around.state.config_options().catalog.default_schema),
            (Special::Timezone, []) => string(around.options.timezone.name()),
            (Special::Version, []) if around.client.is_some() => string(CLICKHOUSE_VERSION),
            // DataFusion's own.
            (Special::Version, []) => call("version", []),
            // The Go driver takes no other type.
            (Special::Revision, []) => call("arrow_cast", [number(REVISION), string("UInt32")]),
            (Special::CurrentUser, []) => {
                string(around.client.and_then(|client| client.user.as_deref()).unwrap_or("default"))
            }
            (Special::GetMacro, [wanted]) if let Some(wanted) = as_string(wanted) => {
                let missing = || Error::query(format!("there is no macro {wanted}; system.macros lists the config's"));
                string(around.options.macros.get(wanted).ok_or_else(missing)?)
            }
            (Special::If, [_, _, _]) | (Special::MultiIf, [_, _, _, ..]) if values.len() % 2 == 1 => case(values)?,
            (Special::And, [_, _, ..]) if values.len() <= MAX_OPERANDS => chain(values, &BinaryOperator::And),
            (Special::Or, [_, _, ..]) if values.len() <= MAX_OPERANDS => chain(values, &BinaryOperator::Or),
            (Special::Cast, [value, target]) if let Some(target) = as_string(target) => {
                let unknown_type = || Error::unsupported(&format!("a cast to {target}"), "use a to… function");
                self.cast(value, target)?.ok_or_else(unknown_type)?
            }
            (Special::ToNullable, [_]) => call(hidden::NULLABLE, values),
            (Special::ToNullable, _) => return Err(Error::wrong_argument_count(name, 1..=1)),
            (Special::Array, _) => Expr::Array(ast::Array { elem: values, named: false }),
            (Special::Tuple, _) => return Err(Error::unsupported("a tuple", "use separate columns")),
            (Special::OverMap(usage), [Expr::Lambda(lambda), map]) => {
                let arrays = [call("map_keys", [map.clone()]), call("map_values", [map.clone()])];
                self.lambda_call(usage, lambda, &arrays, map)?
            }
            (Special::OverArrays(usage) | Special::OverMap(usage), [Expr::Lambda(lambda), arrays @ ..])
                if let Some(first) = arrays.first() =>
            {
                self.lambda_call(usage, lambda, arrays, first)?
            }
            _ => return Err(Error::query(format!("function {name} does not take these arguments"))),
        })
    }
}

/// `values` are pairs of a condition and a result, and then the result for when none holds.
fn case(mut values: Vec<Expr>) -> Result<Expr> {
    let mut template = "CASE".to_owned();
    for pair in 0..values.len() / 2 {
        as_condition(&mut values[2 * pair]);
        template += &format!(" WHEN ${} THEN ${}", 2 * pair + 1, 2 * pair + 2);
    }
    build::fill(&format!("{template} ELSE ${} END", values.len()), &values)
}

fn chain(mut conditions: Vec<Expr>, op: &BinaryOperator) -> Expr {
    conditions.iter_mut().for_each(as_condition);
    let join = |left, right| Expr::BinaryOp { left: Box::new(left), op: op.clone(), right: Box::new(right) };
    conditions.into_iter().reduce(join).unwrap_or_else(|| number(1))
}
