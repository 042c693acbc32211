//! Checks each table and subquery as soon as it is planned. A chain of subqueries can double its columns or a column's type
//! at each step, and the plan would then never be finished.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::sql::sqlparser::ast::TableFactor;

use super::check_type;
use crate::{Budget, Error};

/// Of all the tables and subqueries that a query names, together.
const MAX_COLUMNS: usize = 20_000;

/// It is for one statement.
#[derive(Debug)]
pub(crate) struct RelationLimits {
    budget: Option<Budget>,
    columns: AtomicUsize,
    /// Set while it hands a relation back to DataFusion, which then offers it that relation again.
    is_handing_back: AtomicBool,
}

impl RelationLimits {
    pub(crate) fn new(budget: Option<Budget>) -> Self {
        Self { budget, columns: AtomicUsize::new(0), is_handing_back: AtomicBool::new(false) }
    }

    pub(crate) fn start_anew(&self) {
        self.columns.store(0, Ordering::Relaxed);
    }

    fn check(&self, plan: &LogicalPlan) -> Result<()> {
        let fields = plan.schema().fields();
        if self.columns.fetch_add(fields.len(), Ordering::Relaxed) + fields.len() > MAX_COLUMNS {
            let problem =
                format!("the query's tables and subqueries have more than the limit of {MAX_COLUMNS} columns together");
            return Err(Error::Limit(format!("{problem}; name the columns instead of *")).into());
        }
        for field in fields {
            check_type(field.data_type())?;
        }
        self.budget.as_ref().map_or(Ok(()), Budget::check)
    }
}

impl RelationPlanner for RelationLimits {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        if self.is_handing_back.swap(false, Ordering::Relaxed) {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        self.is_handing_back.store(true, Ordering::Relaxed);
        let plan = context.plan(relation)?;
        self.check(&plan)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}
