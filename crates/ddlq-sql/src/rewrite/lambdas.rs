//! Functions that take a lambda, such as `arrayMap`.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    Expr, Ident, LambdaFunction, LambdaFunctionParameter, OneOrManyWithParens, visit_expressions_mut,
};

use super::build::{self, as_condition, call};
use super::rewriter::{Rewriter, finish, flow};
use crate::functions::LambdaUse;
use crate::{Error, Result, hidden};

impl Rewriter<'_> {
    /// `lambda` has one parameter for each of `arrays`. `whole` is the array or map that a filter keeps items of.
    pub(super) fn lambda_call(
        &mut self,
        usage: LambdaUse,
        lambda: &LambdaFunction,
        arrays: &[Expr],
        whole: &Expr,
    ) -> Result<Expr> {
        if arrays.len() != lambda.params.len() {
            return Err(Error::query(format!("the lambda here needs {} parameters, one for each array", arrays.len())));
        }
        let mut body = (*lambda.body).clone();
        if usage != LambdaUse::Map {
            as_condition(&mut body);
        }
        let transform = |array: Expr, parameter: Ident, body: Expr| {
            let params = OneOrManyWithParens::One(LambdaFunctionParameter { name: parameter, data_type: None });
            let lambda = LambdaFunction { params, body: Box::new(body), syntax: lambda.syntax };
            call("array_transform", [array, Expr::Lambda(lambda)])
        };
        let first_parameter = &lambda.params[0].name;
        let results = if let [array] = arrays {
            transform(array.clone(), first_parameter.clone(), body)
        } else {
            // DataFusion's lambdas take one array, so several are walked together by position.
            let position = build::name(hidden::hide(&first_parameter.value));
            self.index_parameters(&mut body, lambda, arrays, &position)?;
            transform(call("arrayEnumerate", [arrays[0].clone()]), position, body)
        };
        self.charge(whole)?;
        match usage {
            LambdaUse::Map => Ok(results),
            LambdaUse::Filter => Ok(call(hidden::KEEP, [whole.clone(), results])),
            LambdaUse::Exists => build::fill("\"indexOf\"($1, true) != 0", &[results]),
            LambdaUse::All => build::fill("\"indexOf\"($1, false) = 0", &[results]),
            LambdaUse::Count => Ok(call("arraySum", [results])),
        }
    }

    /// Replaces each of the lambda's parameters in `body` with its array's item at `position`.
    fn index_parameters(
        &mut self,
        body: &mut Expr,
        lambda: &LambdaFunction,
        arrays: &[Expr],
        position: &Ident,
    ) -> Result<()> {
        finish(visit_expressions_mut(body, |part| {
            if let Expr::Identifier(ident) = part
                && let Some(index) = lambda.params.iter().position(|parameter| parameter.name.value == ident.value)
            {
                flow(self.charge(&arrays[index]))?;
                *part = call("arrayElement", [arrays[index].clone(), Expr::Identifier(position.clone())]);
            }
            ControlFlow::Continue(())
        }))
    }
}
