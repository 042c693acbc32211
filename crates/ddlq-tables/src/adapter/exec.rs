//! The plan node that reads a table.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SortOrderPushdownResult,
};
use ddlq_store::Meter;
use futures::{TryStreamExt, stream};

use super::{Scan, Table};

#[derive(Clone)]
pub(super) struct ZnodeScanExec {
    table: Table,
    scan: Scan,
    reads: String,
    is_sorted: bool,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

impl ZnodeScanExec {
    pub(super) fn new(table: Table, scan: Scan) -> Result<Self> {
        let properties = properties(EquivalenceProperties::new(Arc::clone(&scan.schema)));
        Ok(Self {
            reads: (table.plan)(&scan)?,
            table,
            scan,
            is_sorted: false,
            properties,
            metrics: ExecutionPlanMetricsSet::new(),
        })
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
        let mut facts = vec![format!("table={}", self.table.name), format!("reads=[{}]", self.reads)];
        let filters: Vec<_> = self.scan.filters().map(|filter| filter.human_display().to_string()).collect();
        facts.extend((!filters.is_empty()).then(|| format!("filters=[{}]", filters.join(", "))));
        facts.extend(self.scan.limit.map(|limit| format!("limit={limit}")));
        facts.extend(
            self.is_sorted.then(|| format!("order={} first", if self.scan.newest_first { "newest" } else { "oldest" })),
        );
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
        let is_entry = |key: &PhysicalSortExpr| key.expr.downcast_ref::<Column>().is_some_and(|c| c.name() == "entry");
        match order {
            [key] if is_entry(key) && self.table.in_entry_order && self.scan.limit.is_none() && !self.is_sorted => {
                let schema = Arc::clone(&self.scan.schema);
                let sorted = Self {
                    scan: Scan { newest_first: key.options.descending, stops_early: true, ..self.scan.clone() },
                    properties: properties(EquivalenceProperties::new_with_orderings(schema, [[key.clone()]])),
                    is_sorted: true,
                    ..self.clone()
                };
                Ok(SortOrderPushdownResult::Exact { inner: Arc::new(sorted) })
            }
            _ => Ok(SortOrderPushdownResult::Unsupported),
        }
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let meter = Arc::new(Meter::default());
        let batches = (self.table.read)(Arc::new(Scan {
            queue: self.scan.queue.metered(Arc::clone(&meter)),
            ..self.scan.clone()
        }));
        let metric = || MetricBuilder::new(&self.metrics).with_type(MetricType::Summary);
        let output_rows = metric().output_rows(partition);
        let gauges = ["requests", "znodes_read", "bytes_read"].map(|name| metric().gauge(name, partition));
        let report = Arc::new(move |rows| {
            output_rows.add(rows);
            for (gauge, value) in gauges.iter().zip([meter.requests(), meter.znodes(), meter.bytes()]) {
                gauge.set(value as usize);
            }
        });
        let limited =
            stream::try_unfold((batches, self.scan.limit.unwrap_or(usize::MAX)), move |(mut batches, wanted)| {
                let report = Arc::clone(&report);
                async move {
                    let batch = if wanted == 0 { None } else { batches.try_next().await? };
                    let rows = batch.as_ref().map_or(0, |batch| batch.num_rows().min(wanted));
                    report(rows);
                    Ok(batch.map(|batch| (batch.slice(0, rows), (batches, wanted - rows))))
                }
            });
        Ok(Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.scan.schema), limited)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }
}
