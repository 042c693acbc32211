//! A context in which a stranger's SQL can neither name files nor use memory that nothing counts.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{FunctionRegistry, SessionStateBuilder};
use datafusion::prelude::SessionContext;

/// It shares its tables with `context`, which is not changed.
pub(crate) fn sandboxed(context: &SessionContext, memory_bytes: usize) -> Result<SessionContext> {
    let no_spilling = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = RuntimeEnvBuilder::new()
        .with_object_store_registry(Arc::clone(&context.runtime_env().object_store_registry))
        .with_memory_limit(memory_bytes, 1.0)
        .with_disk_manager_builder(no_spilling);
    let mut state =
        SessionStateBuilder::new_from_existing(context.state()).with_runtime_env(runtime.build_arc()?).build();
    state.config_mut().options_mut().execution.enable_recursive_ctes = false;
    // Table functions can make endless rows or name files.
    for name in state.table_functions().keys().cloned().collect::<Vec<_>>() {
        state.deregister_udtf(&name)?;
    }
    for function in state.scalar_functions().values().cloned().collect::<Vec<_>>() {
        if ddlq_sql::is_unbounded_function(&function) {
            state.deregister_udf(function.name())?;
        }
    }
    Ok(SessionContext::new_with_state(state))
}
