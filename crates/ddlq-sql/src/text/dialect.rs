//! The parser's ClickHouse dialect, changed so that it also takes stock DataFusion SQL.

use std::any::TypeId;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr};
use datafusion::sql::sqlparser::dialect::{self, ClickHouseDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

/// It reads normalized text, in which strings have no backslash escapes.
#[derive(Debug)]
pub(crate) struct Dialect;

macro_rules! supports {
    ($($feature:ident)*) => {$(fn $feature(&self) -> bool { true })*};
}

impl dialect::Dialect for Dialect {
    /// The parser asks for the dialect's type in many places.
    fn dialect(&self) -> TypeId {
        TypeId::of::<ClickHouseDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    /// `||` binds less tightly than arithmetic, as in ClickHouse.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(dialect::Precedence::Pipe)))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        parser.parse_keyword(Keyword::DIV).then(|| {
            let left = Box::new(left.clone());
            let right = Box::new(parser.parse_subexpr(precedence)?);
            Ok(Expr::BinaryOp { left, op: BinaryOperator::MyIntegerDivide, right })
        })
    }

    supports! {
        supports_comma_separated_trim supports_filter_during_aggregation supports_from_first_select
        supports_group_by_expr supports_in_empty_list supports_lambda_functions supports_limit_comma supports_order_by_all
        supports_parens_around_table_factor supports_prewhere supports_select_wildcard_except
        supports_select_wildcard_exclude supports_select_wildcard_replace supports_window_function_null_treatment_arg
    }
}
