//! A session in which DataFusion puts the guards into a plan, and can be stopped between any two of its rules.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{AnalyzerRule, ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::physical_optimizer::{PhysicalOptimizerContext, PhysicalOptimizerRule};
use datafusion::physical_plan::ExecutionPlan;

use super::guard::Phase;
use super::{Budget, Hold, expressions, operators};
use crate::limits::PlanSize;

/// What all the copies of one term take, from the syntax tree to the physical plan.
const MEMORY_PER_TERM: usize = 1024;
/// The most that the literals and the numbers of one node may take for one batch.
const BATCH_OF_CONSTANTS_BYTES: usize = 32 << 20;
/// A join can fill a batch with copies of its widest row, so its batches are short.
const ROWS_PER_JOINED_BATCH: usize = 256;

/// `state`, for a plan of this `size`.
pub(crate) fn guarded_state(mut state: SessionState, size: &PlanSize, budget: &Budget) -> Result<SessionState> {
    let options = state.config_mut().options_mut();
    // Such a filter holds copies of values, and grows with the square of the keys.
    options.optimizer.enable_dynamic_filter_pushdown = false;
    options.optimizer.enable_topk_dynamic_filter_pushdown = false;
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    let mut batch_rows = state.config().batch_size().min(BATCH_OF_CONSTANTS_BYTES / size.row_bytes.max(1)).max(1);
    if size.has_join {
        batch_rows = batch_rows.min(ROWS_PER_JOINED_BATCH);
    }
    *state.config_mut() = state.config().clone().with_batch_size(batch_rows);

    let mut logical_rules = Vec::<Arc<dyn OptimizerRule + Send + Sync>>::new();
    for rule in state.optimizers() {
        logical_rules.push(Arc::new(Stoppable { rule: Arc::clone(rule), budget: budget.clone() }));
    }
    let mut physical_rules = Vec::<Arc<dyn PhysicalOptimizerRule + Send + Sync>>::new();
    for rule in state.physical_optimizers() {
        physical_rules.push(Arc::new(Stoppable { rule: Arc::clone(rule), budget: budget.clone() }));
    }
    let planner = GuardingPlanner {
        planner: Arc::clone(state.query_planner()),
        budget: budget.clone(),
        _for_plan: budget.hold(size.terms * MEMORY_PER_TERM)?,
    };
    Ok(SessionStateBuilder::new_from_existing(state)
        .with_analyzer_rule(Arc::new(GuardsForPlanning(budget.clone())))
        .with_optimizer_rules(logical_rules)
        .with_physical_optimizer_rules(physical_rules)
        .with_query_planner(Arc::new(planner))
        .build())
}

#[derive(Debug)]
struct GuardsForPlanning(Budget);

impl AnalyzerRule for GuardsForPlanning {
    fn name(&self) -> &str {
        "ddlq_guards"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        expressions::with_guards(plan, Phase::Planning, &self.0)
    }
}

#[derive(Debug)]
struct GuardingPlanner {
    planner: Arc<dyn QueryPlanner + Send + Sync>,
    budget: Budget,
    _for_plan: Hold,
}

#[async_trait]
impl QueryPlanner for GuardingPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        // Folding has made some of its arguments known.
        let size = PlanSize::of_optimized(plan)?;
        let plan = expressions::with_guards(plan.clone(), Phase::Running, &self.budget)?;
        operators::with_checkpoints(self.planner.create_physical_plan(&plan, session).await?, &size, &self.budget)
    }
}

#[derive(Debug)]
struct Stoppable<R> {
    rule: R,
    budget: Budget,
}

impl OptimizerRule for Stoppable<Arc<dyn OptimizerRule + Send + Sync>> {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        self.budget.check()?;
        self.rule.rewrite(plan, config)
    }
}

impl PhysicalOptimizerRule for Stoppable<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }

    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        self.budget.check()?;
        self.rule.optimize(plan, config)
    }

    fn optimize_with_context(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        context: &dyn PhysicalOptimizerContext,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.budget.check()?;
        self.rule.optimize_with_context(plan, context)
    }
}
