//! A planned query.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::ident;
use ddlq_format::column_type_name;
use ddlq_tables::Gaps;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use crate::{Error, Result, hidden, plan, stack};

/// A query that is ready to run.
#[derive(Debug)]
pub struct Query {
    plan: LogicalPlan,
    state: SessionState,
    schema: SchemaRef,
    declared_schema: SchemaRef,
    format: Option<String>,
    notices: Vec<&'static str>,
}

impl Query {
    pub(crate) fn new(
        plan: LogicalPlan,
        state: SessionState,
        format: Option<String>,
        notices: Vec<&'static str>,
    ) -> Result<Self> {
        let analyzed = state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {})?;
        let field = |(at, field): (usize, &Arc<Field>)| {
            let is_condition = field.data_type() == &DataType::Boolean && !plan::is_declared_bool(&plan, at);
            let data_type = if is_condition { DataType::UInt8 } else { field.data_type().clone() };
            Field::new(hidden::visible(field.name()), data_type, true)
        };
        let fields: Vec<_> = analyzed.schema().fields().iter().enumerate().map(field).collect();
        let declared_schema = Arc::new(Schema::new(plan::declared_fields(&plan, &fields)));
        Ok(Self { plan, state, schema: Arc::new(Schema::new(fields)), declared_schema, format, notices })
    }

    /// The query that lists this one's columns, as ClickHouse's `DESCRIBE` does.
    pub(crate) fn described(self, zone: Tz) -> Result<Self> {
        const NAMES: [&str; 7] =
            ["name", "type", "default_type", "default_expression", "comment", "codec_expression", "ttl_expression"];
        let mut rows = Vec::new();
        for field in self.declared_schema.fields() {
            let mut row = vec![lit(field.name()), lit(column_type_name(field, zone))];
            row.resize(NAMES.len(), lit(""));
            rows.push(row);
        }
        let columns = NAMES.iter().zip(1..).map(|(name, number)| ident(format!("column{number}")).alias(*name));
        let plan = LogicalPlanBuilder::values(rows)?.project(columns)?.build()?;
        let fields: Vec<_> = NAMES.iter().map(|name| Field::new(*name, DataType::Utf8, false)).collect();
        Ok(Self {
            declared_schema: Arc::new(Schema::new(fields)),
            ..Self::new(plan, self.state, self.format, Vec::new())?
        })
    }

    /// The columns of its result, all nullable. Names may repeat, and a condition is 0 or 1, as in ClickHouse.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The same columns as ClickHouse would declare them, for a [`Printer`](ddlq_format::Printer): only some are nullable,
    /// and some are enums. One that is not nullable can still be NULL for a znode that may not be read.
    pub fn declared_schema(&self) -> &SchemaRef {
        &self.declared_schema
    }

    /// The name in its `FORMAT` clause.
    pub fn format(&self) -> Option<&str> {
        self.format.as_deref()
    }

    /// Where it follows standard SQL and ClickHouse would not, for the user to be told.
    pub fn notices(&self) -> &[&'static str] {
        &self.notices
    }

    /// What its tables could not see. Take this before running it, and look into it afterwards. What no one looks at is
    /// logged.
    pub fn gaps(&self) -> Gaps {
        self.state.config().get_extension::<Gaps>().map_or_else(Gaps::default, Arc::unwrap_or_clone)
    }

    /// The types of its open parameters, in order, where they can be inferred.
    pub fn parameter_types(&self) -> Result<Vec<Option<DataType>>> {
        let mut types: Vec<_> = stack::with_room(|| self.plan.get_parameter_types())?.into_iter().collect();
        types.sort_by_key(|(name, _)| name.trim_start_matches('$').parse::<usize>().ok());
        Ok(types.into_iter().map(|(_, data_type)| data_type).collect())
    }

    /// Runs it. Dropping the stream cancels it.
    pub async fn execute(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let start = async {
            let plan = plan::resolve_key_subqueries(self.plan, &self.state).await?;
            Ok::<_, Error>(execute_stream(self.state.create_physical_plan(&plan).await?, self.state.task_ctx())?)
        };
        let mut batches = stack::poll_with_room(start).await?;
        let batches = futures::stream::poll_fn(move |context| stack::with_room(|| batches.poll_next_unpin(context)));
        let conform = move |batch: Result<RecordBatch, DataFusionError>| {
            let batch = batch?;
            let columns =
                batch.columns().iter().zip(self.schema.fields()).map(|(column, field)| cast(column, field.data_type()));
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok::<_, DataFusionError>(RecordBatch::try_new_with_options(
                Arc::clone(&self.schema),
                columns.collect::<Result<_, _>>()?,
                &options,
            )?)
        };
        Ok(batches.map(conform).map_err(Error::from).boxed())
    }

    /// Runs it and gathers the result.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.execute().await?.try_collect().await
    }
}
