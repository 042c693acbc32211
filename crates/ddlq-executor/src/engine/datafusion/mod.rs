//! A DataFusion `SessionContext`, whose schemas, external tables and views are kept in the worker's journal.

mod commands;
mod providers;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, MemorySchemaProvider, TableProvider};
use datafusion::prelude::SessionContext;
use ddlq_protocol::{Outcome, codes};
use tokio::sync::Mutex;

use super::{Catalog, Engine, Executed, Task, Unavailable};
use commands::{Command, Definition, Name};
use providers::Broken;

/// ClickHouse's database of unqualified names. It always exists.
const DEFAULT_DATABASE: &str = "default";

/// What the queue has created.
#[derive(Clone, Default)]
struct Objects {
    schemas: BTreeSet<String>,
    tables: BTreeMap<Name, Definition>,
}

impl Objects {
    /// A key is `[schema]` or `[schema, table]` as JSON.
    fn to_catalog(&self) -> Catalog {
        let schemas = self.schemas.iter().map(|schema| (serde_json::json!([schema]).to_string(), String::new()));
        let tables = self
            .tables
            .iter()
            .map(|(name, definition)| (serde_json::json!(name).to_string(), serde_json::json!(definition).to_string()));
        schemas.chain(tables).collect()
    }

    fn from_catalog(catalog: &Catalog) -> Self {
        let schemas =
            catalog.keys().filter_map(|key| serde_json::from_str::<(String,)>(key).ok()).map(|(schema,)| schema);
        let tables = catalog
            .iter()
            .filter_map(|(key, value)| Some((serde_json::from_str(key).ok()?, serde_json::from_str(value).ok()?)));
        Self { schemas: schemas.collect(), tables: tables.collect() }
    }
}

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

    /// The objects after `command`, which is checked against them and against the context's own.
    fn decide(&self, before: &Objects, command: &Command, is_lenient: bool) -> Result<Objects, Outcome> {
        let mut after = before.clone();
        let is_foreign = |name: &Name| {
            !before.tables.contains_key(name)
                && self.catalog.schema(&name.0).is_some_and(|schema| schema.table_exist(&name.1))
        };
        let not_ours = |name: &str| {
            Outcome::failure(codes::NOT_IMPLEMENTED, format!("{name} was not created through the queue, so it stays."))
        };
        let schema_exists = |schema: &str| self.catalog.schema(schema).is_some();
        let known_schema = |schema: &str| match schema_exists(schema) {
            true => Ok(()),
            false => Err(Outcome::failure(codes::UNKNOWN_DATABASE, format!("Database {schema} does not exist."))),
        };
        let own_schema = |schema: &String| {
            known_schema(schema)?;
            if !before.schemas.contains(schema) {
                return Err(not_ours(schema));
            }
            // Dropping or renaming the schema would take the embedder's own tables with it.
            let tables = self.catalog.schema(schema).map(|provider| provider.table_names()).unwrap_or_default();
            match tables.into_iter().find(|table| is_foreign(&(schema.clone(), table.clone()))) {
                Some(table) => Err(not_ours(&format!("{schema}.{table}"))),
                None => Ok(()),
            }
        };
        let new_schema = |schema: &str| match schema_exists(schema) {
            true => Err(Outcome::failure(codes::DATABASE_ALREADY_EXISTS, format!("Database {schema} already exists."))),
            false => Ok(schema.to_owned()),
        };
        let take = |after: &mut Objects, name: &Name| {
            known_schema(&name.0)?;
            let missing =
                || Outcome::failure(codes::UNKNOWN_TABLE, format!("Table {}.{} does not exist.", name.0, name.1));
            after.tables.remove(name).ok_or_else(|| if is_foreign(name) { not_ours(&name.1) } else { missing() })
        };
        let put = |after: &mut Objects, name: &Name, definition| {
            known_schema(&name.0)?;
            if is_foreign(name) || after.tables.contains_key(name) {
                return Err(Outcome::failure(
                    codes::TABLE_ALREADY_EXISTS,
                    format!("Table {}.{} already exists.", name.0, name.1),
                ));
            }
            after.tables.insert(name.clone(), definition);
            Ok(())
        };
        let tolerate = |result: Result<(), Outcome>, tolerated: &[i32]| {
            result.or_else(|fault| if is_lenient && tolerated.contains(&fault.code) { Ok(()) } else { Err(fault) })
        };
        match command {
            Command::CreateSchema(schema) => tolerate(
                new_schema(schema).map(|schema| after.schemas.extend([schema])),
                &[codes::DATABASE_ALREADY_EXISTS],
            )?,
            Command::DropSchema(schema) => {
                tolerate(own_schema(schema), &[codes::UNKNOWN_DATABASE])?;
                after.schemas.remove(schema);
                after.tables.retain(|(owner, _), _| owner != schema);
            }
            Command::RenameSchema(from, to) => {
                own_schema(from)?;
                let renamed = |schema: String| if schema == *from { to.clone() } else { schema };
                after.schemas.remove(from);
                after.schemas.insert(new_schema(to)?);
                let moved = |((schema, table), old): (Name, Definition)| {
                    ((renamed(schema), table), Definition { database: renamed(old.database.clone()), ..old })
                };
                after.tables = after.tables.into_iter().map(moved).collect();
            }
            Command::Create { name, definition, replaces } => {
                after.tables.retain(|existing, _| !(*replaces && existing == name));
                tolerate(put(&mut after, name, definition.clone()), &[codes::TABLE_ALREADY_EXISTS])?;
            }
            Command::Drop(names) => {
                for name in names {
                    tolerate(take(&mut after, name).map(drop), &[codes::UNKNOWN_TABLE, codes::UNKNOWN_DATABASE])?;
                }
            }
            Command::Rename(pairs) => {
                for (from, to) in pairs {
                    let definition = take(&mut after, from)?;
                    put(&mut after, to, definition)?;
                }
            }
        }
        Ok(after)
    }

    fn install(&self, (schema, table): &Name, provider: Option<Arc<dyn TableProvider>>) {
        let Some(schema) = self.catalog.schema(schema) else { return };
        let result = schema
            .deregister_table(table)
            .and_then(|_| provider.map(|provider| schema.register_table(table.clone(), provider)).transpose());
        if let Err(error) = result {
            tracing::error!("the context refused a change to table {table}: {error}");
        }
    }

    /// Brings the context from `before` to `after`. A view refers to its tables by name, as in ClickHouse, so views are
    /// planned again; that also makes the context the same as after a restart.
    async fn apply(&self, before: &Objects, after: &Objects) {
        for schema in after
            .schemas
            .iter()
            .map(String::as_str)
            .chain([DEFAULT_DATABASE])
            .filter(|schema| self.catalog.schema(schema).is_none())
        {
            let _ = self.catalog.register_schema(schema, Arc::new(MemorySchemaProvider::new()));
        }
        for schema in before.schemas.difference(&after.schemas) {
            let _ = self.catalog.deregister_schema(schema, true);
        }
        before.tables.keys().filter(|name| !after.tables.contains_key(*name)).for_each(|name| self.install(name, None));
        let is_due = |(name, definition): &(&Name, &Definition)| {
            definition.is_view || before.tables.get(*name) != Some(definition)
        };
        let with_inputs = |(name, definition)| (name, definition, providers::tables_read(&self.context, definition));
        let mut due: Vec<_> = after.tables.iter().filter(is_due).map(with_inputs).collect();
        // What a view reads must be in place before it is planned. Views that read each other end up broken.
        while !due.is_empty() {
            let is_ready: Vec<_> =
                due.iter().map(|(.., inputs)| !due.iter().any(|(name, ..)| inputs.contains(name))).collect();
            let is_cycle = !is_ready.contains(&true);
            let mut flags = is_ready.into_iter();
            for (name, definition, _) in
                due.extract_if(.., |_| is_cycle || flags.next() == Some(true)).collect::<Vec<_>>()
            {
                let built = if is_cycle {
                    Err("it is part of a cycle of views".into())
                } else {
                    providers::build(&self.context, definition).await.map_err(|error| error.strip_backtrace())
                };
                self.install(
                    name,
                    Some(built.unwrap_or_else(|why| {
                        Arc::new(Broken(format!("{}.{} cannot be read: {why}", name.0, name.1)))
                    })),
                );
            }
        }
    }

    async fn run(&self, task: &Task) -> Result<Vec<(String, Option<String>)>, Outcome> {
        let mut objects = self.objects.lock().await;
        let (command, is_lenient) = commands::parse(task, task.database.as_deref().unwrap_or(DEFAULT_DATABASE))?;
        let after = self.decide(&objects, &command, is_lenient)?;
        if let Command::Create { name, definition, .. } = &command
            && after.tables.get(name) == Some(definition)
        {
            let trial = task.cancelled.run_until_cancelled(providers::build(&self.context, definition)).await;
            trial.ok_or_else(crate::worker::killed)?.map_err(|error| providers::failure(&error))?;
        }
        self.apply(&objects, &after).await;
        let (old, new) = (std::mem::replace(&mut *objects, after).to_catalog(), objects.to_catalog());
        let changed: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
        Ok(changed.into_iter().map(|key| (key.clone(), new.get(key).cloned())).collect())
    }
}

#[async_trait]
impl Engine for DataFusionEngine {
    async fn execute(&self, task: &Task) -> Result<Executed, Unavailable> {
        Ok(self.run(task).await.map_or_else(Executed::from, |changes| Executed { outcome: Outcome::SUCCESS, changes }))
    }

    fn is_restored_from_catalog(&self) -> bool {
        true
    }

    async fn restore(&self, catalog: &Catalog) {
        let (mut objects, restored) = (self.objects.lock().await, Objects::from_catalog(catalog));
        self.apply(&objects, &restored).await;
        *objects = restored;
    }
}
