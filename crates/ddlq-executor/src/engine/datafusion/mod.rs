//! A DataFusion `SessionContext`, whose schemas, external tables and views are kept in the worker's journal.

mod commands;
mod objects;
mod providers;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider, TableProvider};
use datafusion::prelude::SessionContext;
use ddlq_protocol::Outcome;
use tokio::sync::Mutex;

use super::{Catalog, Engine, Executed, Task, Unavailable};
use crate::outcomes::killed;
use objects::{Command, Definition, Name, Objects};
use providers::Broken;

/// ClickHouse's database of unqualified names. It always exists.
const DEFAULT_DATABASE: &str = "default";

/// Applies DDL to a context's default catalog, in which a database is a schema. Names are case-sensitive. It never
/// drops or renames what it did not create.
pub struct DataFusionEngine {
    context: SessionContext,
    catalog: Arc<dyn CatalogProvider>,
    objects: Mutex<Objects>,
}

impl DataFusionEngine {
    /// An engine for `context`. A worker restores its catalog when it opens, so register before that any table
    /// of your own that a view may read.
    pub fn new(context: SessionContext) -> Self {
        let name = context.copied_config().options().catalog.default_catalog.clone();
        let catalog = context.catalog(&name).unwrap_or_else(|| Arc::new(MemoryCatalogProvider::new()));
        context.register_catalog(name, Arc::clone(&catalog));
        Self { context, catalog, objects: Mutex::default() }
    }

    /// Replaces a table of the context, or with `None` removes it.
    fn install(&self, name: &Name, provider: Option<Arc<dyn TableProvider>>) {
        let Some(schema) = self.catalog.schema(&name.schema) else { return };
        let mut result = schema.deregister_table(&name.table);
        if result.is_ok()
            && let Some(provider) = provider
        {
            result = schema.register_table(name.table.clone(), provider);
        }
        if let Err(error) = result {
            tracing::error!("the context refused a change to table {}: {error}", name.table);
        }
    }

    fn install_broken(&self, name: &Name, why: &str) {
        self.install(name, Some(Arc::new(Broken(format!("{name} cannot be read: {why}")))));
    }

    /// Brings the context from `before` to `after`. A view refers to its tables by name, as in ClickHouse, so views are
    /// planned again; that also makes the context the same as after a restart.
    async fn apply(&self, before: &Objects, after: &Objects) {
        for schema in after.schemas.iter().map(String::as_str).chain([DEFAULT_DATABASE]) {
            if self.catalog.schema(schema).is_none() {
                let _ = self.catalog.register_schema(schema, Arc::new(MemorySchemaProvider::new()));
            }
        }
        for schema in before.schemas.difference(&after.schemas) {
            let _ = self.catalog.deregister_schema(schema, true);
        }
        for name in before.tables.keys().filter(|name| !after.tables.contains_key(*name)) {
            self.install(name, None);
        }
        let mut unbuilt = Vec::new();
        for (name, definition) in &after.tables {
            if definition.is_view || before.tables.get(name) != Some(definition) {
                unbuilt.push(Unbuilt { name, definition, reads: providers::tables_read(&self.context, definition) });
            }
        }
        self.build_in_order(unbuilt).await;
    }

    /// What a view reads must be in place before it is planned.
    async fn build_in_order(&self, mut unbuilt: Vec<Unbuilt<'_>>) {
        loop {
            let missing: BTreeSet<_> = unbuilt.iter().map(|table| table.name).collect();
            let is_ready = |table: &Unbuilt| !table.reads.iter().any(|name| missing.contains(name));
            let (ready, waiting): (Vec<_>, Vec<_>) = unbuilt.into_iter().partition(is_ready);
            if ready.is_empty() {
                for table in waiting {
                    self.install_broken(table.name, "it is part of a cycle of views");
                }
                return;
            }
            for table in ready {
                match providers::build(&self.context, table.definition).await {
                    Ok(provider) => self.install(table.name, Some(provider)),
                    Err(error) => self.install_broken(table.name, &error.strip_backtrace()),
                }
            }
            unbuilt = waiting;
        }
    }

    async fn run(&self, task: &Task) -> Result<Executed, Outcome> {
        let mut objects = self.objects.lock().await;
        let parsed = commands::parse(task, task.database.as_deref().unwrap_or(DEFAULT_DATABASE))?;
        let after = objects.after(&parsed.command, parsed.is_lenient, &*self.catalog)?;
        // A definition that cannot be built fails the statement, before anything has changed.
        if let Command::Create { name, definition, .. } = &parsed.command
            && after.tables.get(name) == Some(definition)
        {
            let trial = task.cancelled.run_until_cancelled(providers::build(&self.context, definition)).await;
            trial.ok_or_else(killed)?.map_err(|error| providers::failure(&error))?;
        }
        self.apply(&objects, &after).await;
        let old = objects.to_catalog();
        let new = after.to_catalog();
        *objects = after;
        let changed: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
        let changes = changed.into_iter().map(|key| (key.clone(), new.get(key).cloned())).collect();
        Ok(Executed { outcome: Outcome::SUCCESS, changes })
    }
}

struct Unbuilt<'a> {
    name: &'a Name,
    definition: &'a Definition,
    reads: Vec<Name>,
}

#[async_trait]
impl Engine for DataFusionEngine {
    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        Ok(self.run(task).await.unwrap_or_else(Executed::from))
    }

    fn is_restored_from_catalog(&self) -> bool {
        true
    }

    async fn restore(&self, catalog: &Catalog) {
        let mut objects = self.objects.lock().await;
        let restored = Objects::from_catalog(catalog);
        self.apply(&objects, &restored).await;
        *objects = restored;
    }
}
