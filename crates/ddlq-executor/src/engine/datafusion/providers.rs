//! From definitions to table providers.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result, exec_err, not_impl_datafusion_err, not_impl_err, plan_err};
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{DdlStatement, Expr, LogicalPlan, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use ddlq_protocol::{Outcome, codes, lexer};

use super::objects::{Definition, Name};

/// The parser builds a chain of operators as deep as it is long, and a deep tree overflows the stack.
const MAX_OPERATORS: usize = 1000;

pub(super) async fn build(context: &SessionContext, definition: &Definition) -> Result<Arc<dyn TableProvider>> {
    let is_operator = |token: &lexer::Token| {
        token.kind == lexer::TokenKind::Symbol && !token.is_any(&[",", ".", "(", ")"])
            || token.is_any(&["AND", "OR", "IS", "UNION", "JOIN"])
    };
    if lexer::tokens(&definition.body).filter(is_operator).count() > MAX_OPERATORS {
        return plan_err!("the definition has more than the limit of {MAX_OPERATORS} operators");
    }
    let mut state = context.state();
    let options = state.config_mut().options_mut();
    options.sql_parser.enable_ident_normalization = false;
    definition.settings.iter().try_for_each(|(name, value)| options.set(name, value))?;
    options.catalog.default_schema = definition.database.clone();
    let sql =
        format!("CREATE {} draft {}", if definition.is_view { "VIEW" } else { "EXTERNAL TABLE" }, definition.body);
    match state.create_logical_plan(&sql).await? {
        LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
            let plan = state.analyzer().execute_and_check(
                Arc::unwrap_or_clone(view.input),
                state.config_options(),
                |_, _| {},
            )?;
            Ok(Arc::new(ViewTable::new(plan, None)))
        }
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
            let factory = state.table_factories().get(&table.file_type.to_uppercase());
            factory
                .ok_or_else(|| not_impl_datafusion_err!("file type {}", table.file_type))?
                .create(&state, &table)
                .await
        }
        _ => not_impl_err!("this statement"),
    }
}

/// The tables that a view names. It was built once, so its text is within the limit.
pub(super) fn tables_read(context: &SessionContext, definition: &Definition) -> Vec<Name> {
    let mut state = context.state();
    state.config_mut().options_mut().sql_parser.enable_ident_normalization = false;
    let statement = state.sql_to_statement(
        &format!("CREATE VIEW information_schema.draft {}", definition.body),
        &state.config_options().sql_parser.dialect,
    );
    let tables = statement.and_then(|statement| state.resolve_table_references(&statement)).unwrap_or_default();
    tables
        .iter()
        .map(|table| Name {
            schema: table.schema().unwrap_or(&definition.database).to_owned(),
            table: table.table().to_owned(),
        })
        .collect()
}

pub(super) fn failure(error: &DataFusionError) -> Outcome {
    let code = match error.find_root() {
        DataFusionError::SQL(..) => codes::SYNTAX_ERROR,
        DataFusionError::NotImplemented(_) => codes::NOT_IMPLEMENTED,
        DataFusionError::Plan(message) if message.starts_with("table '") && message.contains("not found") => {
            codes::UNKNOWN_TABLE
        }
        DataFusionError::Plan(message) if message.starts_with("Invalid function") => codes::NOT_IMPLEMENTED,
        _ => codes::BAD_ARGUMENTS,
    };
    Outcome::failure(code, error.strip_backtrace())
}

/// Stands in for a table whose files, or a view whose tables, are gone. It can still be listed, renamed and dropped.
#[derive(Debug)]
pub(super) struct Broken(pub(super) String);

#[async_trait]
impl TableProvider for Broken {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        exec_err!("{}", self.0)
    }
}
