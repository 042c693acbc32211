//! datafusion-cli prints text as it is, and a znode may hold escape sequences. On a terminal, this escapes them in the
//! rows that a query returns. What `COPY` writes stays exact.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{Array, StringArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::common::Result;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Expr, LogicalPlan, Volatility, create_udf};
use datafusion::object_store::ObjectStore;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion_cli::cli_context::CliSessionContext;
use ddlq_format::printable_lines;
use url::Url;

pub struct TerminalSafe(pub SessionContext);

#[async_trait]
impl CliSessionContext for TerminalSafe {
    fn task_ctx(&self) -> Arc<TaskContext> {
        self.0.task_ctx()
    }

    fn session_state(&self) -> SessionState {
        self.0.state()
    }

    fn register_object_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_object_store(url, store)
    }

    fn register_table_options_extension_from_scheme(&self, scheme: &str) {
        self.0.register_table_options_extension_from_scheme(scheme);
    }

    async fn execute_logical_plan(&self, plan: LogicalPlan) -> Result<DataFrame> {
        let rows = self.0.execute_logical_plan(plan).await?;
        // These must stay at the top of their plan, and show no rows of a table.
        let is_about_a_plan = matches!(rows.logical_plan(), LogicalPlan::Explain(_) | LogicalPlan::Analyze(_));
        if is_about_a_plan || !rows.schema().fields().iter().any(|field| may_hold_text(field.data_type())) {
            return Ok(rows);
        }
        let mut columns = Vec::new();
        for (qualifier, field) in rows.schema().iter() {
            let column = Expr::Column((qualifier, field).into());
            if may_hold_text(field.data_type()) {
                columns.push(escaped(column, field.data_type()).alias_qualified(qualifier.cloned(), field.name()));
            } else {
                columns.push(column);
            }
        }
        rows.select(columns)
    }
}

fn may_hold_text(data_type: &DataType) -> bool {
    data_type.is_string() || data_type.is_nested() || matches!(data_type, DataType::Dictionary(..))
}

fn escaped(column: Expr, data_type: &DataType) -> Expr {
    let function =
        create_udf("printable", vec![data_type.clone()], DataType::Utf8, Volatility::Immutable, Arc::new(escape));
    function.call(vec![column])
}

fn escape(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let array = ColumnarValue::values_to_arrays(arguments)?.remove(0);
    let formatter = ArrayFormatter::try_new(&array, &FormatOptions::new().with_null("NULL"))?;
    let text = |row| array.is_valid(row).then(|| printable_lines(&formatter.value(row).to_string()).into_owned());
    Ok(ColumnarValue::Array(Arc::new((0..array.len()).map(text).collect::<StringArray>())))
}
