//! From a statement's text to a planned query.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use datafusion::common::{DataFusionError, ScalarValue, SchemaError};
use datafusion::execution::session_state::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::sql::parser::Statement;
use ddlq_protocol::Timestamp;

use crate::budget::{guarded_state, nesting};
use crate::limits::{PlanSize, RelationLimits};
use crate::{Budget, Client, Error, Options, Query, Result, functions, plan, rewrite, stack, text};

/// Plans ClickHouse's SQL over the tables of a context. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct ClickHouseSql {
    state: Arc<SessionState>,
    options: Arc<Options>,
    budget: Option<Budget>,
}

impl ClickHouseSql {
    /// It sees the context's tables as they come and go, and its functions and settings as they are now.
    pub fn new(context: &SessionContext, options: Options) -> Self {
        let mut state = context.state();
        let config = state.config_mut().options_mut();
        config.catalog.information_schema = true;
        config.execution.time_zone = Some(options.timezone.name().into());
        config.sql_parser.enable_ident_normalization = false;
        config.sql_parser.default_null_ordering = "nulls_last".into();
        config.sql_parser.enable_subquery_sort_elimination = false;
        // ClickHouse users count on a subquery's order reaching groupArray and LIMIT, which repartitioning would undo.
        config.execution.target_partitions = 1;
        // It allocates for the whole LIMIT, however few rows there are.
        config.optimizer.enable_topk_aggregation = false;
        let ours: Arc<dyn ExprPlanner> = Arc::new(plan::Operators::new(options.timezone));
        let planners = [ours].into_iter().chain(state.expr_planners().iter().cloned()).collect();
        let mut state = SessionStateBuilder::new_from_existing(state)
            .with_expr_planners(planners)
            .with_type_planner(Arc::new(plan::ZonedTimestamps(options.timezone)))
            .with_analyzer_rule(Arc::new(plan::ClickHouseResults))
            .build();
        functions::register(&mut state, options.timezone);
        Self { state: Arc::new(state), options: Arc::new(options), budget: None }
    }

    /// The same SQL for one query, which keeps within `budget` and stops soon after that is abandoned.
    pub fn within(&self, budget: Budget) -> Self {
        Self { budget: Some(budget), ..self.clone() }
    }

    /// The state that queries run in.
    pub fn state(&self) -> &SessionState {
        &self.state
    }

    /// Its options.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The names of the functions that it knows, in order.
    pub fn function_names(&self) -> Vec<String> {
        functions::known_names(&self.state)
    }

    /// Plans one statement. Nothing is read yet.
    pub async fn plan(&self, sql: &str) -> Result<Query> {
        self.plan_with(sql, Some(&[])).await
    }

    /// Plans one statement with values for its `?` or `$1` parameters. With `None` they stay open, and the query can
    /// be described but not run.
    pub async fn plan_with(&self, sql: &str, parameters: Option<&[ScalarValue]>) -> Result<Query> {
        stack::poll_with_room(self.plan_statement(sql, parameters, None)).await
    }

    /// Plans one statement as a ClickHouse server would for `client`. `version()` and `DESCRIBE` then answer as that does.
    pub async fn plan_for(&self, sql: &str, client: &Client) -> Result<Query> {
        stack::poll_with_room(self.plan_statement(sql, Some(&[]), Some(client))).await
    }

    /// A copy of the state, for one statement.
    fn state_for(&self, client: Option<&Client>) -> Result<SessionState> {
        let mut state = SessionState::clone(&self.state);
        let Some(database) = client.and_then(|client| client.database.as_deref()) else { return Ok(state) };
        let catalog = state.catalog_list().catalog(&state.config_options().catalog.default_catalog);
        let exists =
            catalog.is_some_and(|catalog| catalog.schema(database).is_some()) || database == "information_schema";
        if exists {
            state.config_mut().options_mut().catalog.default_schema = database.into();
        } else if database != "default" {
            // Drivers name `default` when their user has named none.
            return Err(Error::unknown_database(database));
        }
        Ok(state)
    }

    async fn plan_statement(
        &self,
        sql: &str,
        parameters: Option<&[ScalarValue]>,
        client: Option<&Client>,
    ) -> Result<Query> {
        const MAX_RESPELLINGS: usize = 64;
        // Tokens and syntax trees are far larger than their text.
        const BYTES_PER_BYTE_OF_TEXT: usize = 512;
        let sql = &*text::with_parameters(sql, client)?;
        let for_syntax = sql.len() * BYTES_PER_BYTE_OF_TEXT;
        let _room = self.budget.as_ref().map(|budget| budget.hold(for_syntax)).transpose()?;
        let mut state = self.state_for(client)?;
        let parsed = text::parse(sql, &state, client)?;
        let relation_limits = Arc::new(RelationLimits::new(self.budget.clone()));
        state.register_relation_planner(relation_limits.clone())?;
        state.mark_start_execution();
        if let Some(allowed) = parsed.settings.unrestricted_reads {
            state.config_mut().set_extension(Arc::new(ddlq_tables::UnrestrictedReads(allowed)));
        }
        state.config_mut().set_extension(Arc::new(ddlq_tables::Gaps::default()));
        let now = self.options.now.map_or_else(|| SystemTime::now().into(), Timestamp::from_millis);
        let mut spellings = HashMap::new();
        loop {
            if let Some(budget) = &self.budget {
                budget.check()?;
            }
            relation_limits.start_anew();
            let mut statement = parsed.statement.clone();
            let surroundings = rewrite::Surroundings {
                state: &state,
                options: &self.options,
                client,
                now,
                parameters,
                spellings: &spellings,
            };
            let mut notices = rewrite::statement(&mut statement, &surroundings, &parsed.settings)?;
            if self.budget.is_some() {
                nesting::check_syntax(&statement)?;
            }
            match state.statement_to_plan(Statement::Statement(Box::new(statement))).await {
                Ok(plan) => {
                    let only_reads = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false);
                    only_reads.with_allow_statements(false).verify_plan(&plan)?;
                    let size = PlanSize::of(&plan)?;
                    notices.extend(plan::table_notes(&plan, sql)?);
                    let mut state = plan::state_safe_for_lambdas(state, &plan)?;
                    if let Some(budget) = &self.budget {
                        nesting::check_plan(&plan)?;
                        state = guarded_state(state, &size, budget)?;
                    }
                    let query = Query::new(plan, state, parsed.format, notices)?;
                    return if parsed.is_to_be_described { query.described(self.options.timezone) } else { Ok(query) };
                }
                Err(error) => {
                    let Some(Respelling { written, meant }) = respelling(&error) else { return Err(error.into()) };
                    if spellings.len() >= MAX_RESPELLINGS || spellings.contains_key(&written) {
                        return Err(error.into());
                    }
                    spellings.insert(written, meant);
                }
            }
        }
    }
}

struct Respelling {
    written: String,
    meant: String,
}

/// Names are case-sensitive, as in ClickHouse, but stock SQL folds them. So an unknown column that differs from a known
/// one only in letter case means that one. And `a.b` may be one column with a dot in its name.
fn respelling(error: &DataFusionError) -> Option<Respelling> {
    let DataFusionError::SchemaError(error, _) = error.find_root() else { return None };
    let SchemaError::FieldNotFound { field, valid_fields } = &**error else { return None };
    let dotted = field.relation.as_ref().map(|relation| format!("{}.{}", relation.table(), field.name));
    if let Some(dotted) = dotted.filter(|dotted| valid_fields.iter().any(|valid| valid.name == *dotted)) {
        return Some(Respelling { written: dotted.clone(), meant: dotted });
    }
    let meant = valid_fields.iter().find(|valid| valid.name.eq_ignore_ascii_case(&field.name))?;
    (meant.name != field.name).then(|| Respelling { written: field.name.clone(), meant: meant.name.clone() })
}
