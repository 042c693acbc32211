//! The plan node that reads a table.

use std::fmt;
use std::sync::Arc;
use std::task::Poll;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::limit::LimitStream;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SortOrderPushdownResult,
};
use ddlq_store::Meter;
use futures::{StreamExt, stream};

use super::request::{Order, Request};
use super::system_table::AnyTable;

#[derive(Clone)]
pub(super) struct ZnodeScanExec {
    table_name: &'static str,
    table: Arc<dyn AnyTable>,
    sort_column: Option<&'static str>,
    request: Request,
    /// What the table said that it will read.
    reads: String,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ZnodeScanExec {
    pub(super) fn new(
        table_name: &'static str,
        table: Arc<dyn AnyTable>,
        sort_column: Option<&'static str>,
        request: Request,
    ) -> Result<Self> {
        Ok(Self {
            reads: table.explain(&request)?,
            properties: properties(EquivalenceProperties::new(Arc::clone(&request.projected_schema))),
            metrics: ExecutionPlanMetricsSet::new(),
            table_name,
            table,
            sort_column,
            request,
        })
    }

    /// Passes `batches` on, and keeps the figures of `EXPLAIN ANALYZE` up to date.
    fn measured(
        &self,
        mut batches: SendableRecordBatchStream,
        meter: Arc<Meter>,
        partition: usize,
    ) -> SendableRecordBatchStream {
        let metric = || MetricBuilder::new(&self.metrics).with_type(MetricType::Summary);
        let output_rows = metric().output_rows(partition);
        let requests = metric().gauge("requests", partition);
        let znodes_read = metric().gauge("znodes_read", partition);
        let bytes_read = metric().gauge("bytes_read", partition);
        let schema = batches.schema();
        let measured = stream::poll_fn(move |context| {
            let item = batches.poll_next_unpin(context);
            if let Poll::Ready(Some(Ok(batch))) = &item {
                output_rows.add(batch.num_rows());
            }
            requests.set(meter.requests() as usize);
            znodes_read.set(meter.znodes() as usize);
            bytes_read.set(meter.bytes() as usize);
            item
        });
        Box::pin(RecordBatchStreamAdapter::new(schema, measured))
    }
}

fn properties(equivalences: EquivalenceProperties) -> Arc<PlanProperties> {
    let partitioning = Partitioning::UnknownPartitioning(1);
    Arc::new(PlanProperties::new(equivalences, partitioning, EmissionType::Incremental, Boundedness::Bounded))
}

impl fmt::Debug for ZnodeScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for ZnodeScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let mut facts = vec![format!("table={}", self.table_name), format!("reads=[{}]", self.reads)];
        let filters: Vec<_> = self.request.filters().map(|filter| filter.human_display().to_string()).collect();
        if !filters.is_empty() {
            facts.push(format!("filters=[{}]", filters.join(", ")));
        }
        if let Some(limit) = self.request.limit {
            facts.push(format!("limit={limit}"));
        }
        match self.request.order {
            Some(Order::Ascending) => facts.push("order=oldest first".into()),
            Some(Order::Descending) => facts.push("order=newest first".into()),
            None => {}
        }
        match format {
            DisplayFormatType::TreeRender => writeln!(f, "{}", facts.join("\n")),
            _ => write!(f, "{}: {}", self.name(), facts.join(", ")),
        }
    }
}

impl ExecutionPlan for ZnodeScanExec {
    fn name(&self) -> &str {
        "ZnodeScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// Lets `ORDER BY entry DESC LIMIT n` read from the newest end and stop.
    fn try_pushdown_sort(&self, order: &[PhysicalSortExpr]) -> Result<SortOrderPushdownResult<Arc<dyn ExecutionPlan>>> {
        let [key] = order else { return Ok(SortOrderPushdownResult::Unsupported) };
        let is_sort_column =
            key.expr.downcast_ref::<Column>().is_some_and(|column| Some(column.name()) == self.sort_column);
        if !is_sort_column || self.request.limit.is_some() || self.request.order.is_some() {
            return Ok(SortOrderPushdownResult::Unsupported);
        }
        let mut sorted = self.clone();
        sorted.request.order = Some(if key.options.descending { Order::Descending } else { Order::Ascending });
        let schema = Arc::clone(&self.request.projected_schema);
        sorted.properties = properties(EquivalenceProperties::new_with_orderings(schema, [[key.clone()]]));
        Ok(SortOrderPushdownResult::Exact { inner: Arc::new(sorted) })
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let meter = Arc::new(Meter::default());
        let batches = self.table.read(&self.request, Arc::clone(&meter));
        let batches = Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.request.projected_schema), batches));
        // The limit's own metrics would crowd out ours.
        let unshown_metrics = BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), partition);
        let limited = LimitStream::new(batches, 0, self.request.limit, unshown_metrics);
        Ok(self.measured(Box::pin(limited), meter, partition))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
