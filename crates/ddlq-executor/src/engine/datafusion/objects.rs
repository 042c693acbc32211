//! What the queue has created, and how a command changes that. Nothing here touches the context.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use datafusion::catalog::CatalogProvider;
use ddlq_protocol::{Outcome, codes};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::engine::Catalog;

/// A table or view.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub(super) schema: String,
    pub(super) table: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// How to build a table or view. It is stored in the journal, and does not hold the object's own name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Definition {
    pub(super) is_view: bool,
    /// DataFusion's SQL from after the name.
    pub(super) body: String,
    /// The schema of unqualified names in the body.
    pub(super) database: String,
    pub(super) settings: Vec<(String, String)>,
}

pub(super) enum Command {
    CreateSchema(String),
    DropSchema(String),
    RenameSchema(Renaming<String>),
    Create { name: Name, definition: Definition, replaces: bool },
    Drop(Vec<Name>),
    Rename(Vec<Renaming<Name>>),
}

pub(super) struct Renaming<T> {
    pub(super) from: T,
    pub(super) to: T,
}

/// What the queue has created.
#[derive(Clone, Default)]
pub(super) struct Objects {
    pub(super) schemas: BTreeSet<String>,
    pub(super) tables: BTreeMap<Name, Definition>,
}

impl Objects {
    /// A key is `[schema]` or `[schema, table]` as JSON.
    pub(super) fn to_catalog(&self) -> Catalog {
        let mut catalog = Catalog::new();
        for schema in &self.schemas {
            catalog.insert(json!([schema]).to_string(), String::new());
        }
        for (name, definition) in &self.tables {
            catalog.insert(json!([name.schema, name.table]).to_string(), json!(definition).to_string());
        }
        catalog
    }

    pub(super) fn from_catalog(catalog: &Catalog) -> Self {
        let mut objects = Self::default();
        for (key, value) in catalog {
            if let Ok([schema]) = serde_json::from_str::<[String; 1]>(key) {
                objects.schemas.insert(schema);
            } else if let Ok([schema, table]) = serde_json::from_str::<[String; 2]>(key)
                && let Ok(definition) = serde_json::from_str(value)
            {
                objects.tables.insert(Name { schema, table }, definition);
            }
        }
        objects
    }

    /// The objects after `command`, which is checked against these and against the embedder's own in `catalog`.
    /// `is_lenient` says that it has IF EXISTS or IF NOT EXISTS.
    pub(super) fn after(
        &self,
        command: &Command,
        is_lenient: bool,
        catalog: &dyn CatalogProvider,
    ) -> Result<Self, Outcome> {
        let mut draft = Draft { catalog, before: self, after: self.clone() };
        let tolerate = |result: Result<(), Outcome>, codes: &[i32]| match result {
            Err(failure) if is_lenient && codes.contains(&failure.code) => Ok(()),
            other => other,
        };
        match command {
            Command::CreateSchema(schema) => tolerate(draft.add_schema(schema), &[codes::DATABASE_ALREADY_EXISTS])?,
            Command::DropSchema(schema) => {
                tolerate(draft.check_schema_is_ours(schema), &[codes::UNKNOWN_DATABASE])?;
                draft.after.schemas.remove(schema);
                draft.after.tables.retain(|name, _| name.schema != *schema);
            }
            Command::RenameSchema(Renaming { from, to }) => draft.rename_schema(from, to)?,
            Command::Create { name, definition, replaces } => {
                if *replaces {
                    draft.after.tables.remove(name);
                }
                tolerate(draft.add_table(name, definition.clone()), &[codes::TABLE_ALREADY_EXISTS])?;
            }
            Command::Drop(names) => {
                for name in names {
                    tolerate(draft.take_table(name).map(drop), &[codes::UNKNOWN_TABLE, codes::UNKNOWN_DATABASE])?;
                }
            }
            Command::Rename(renamings) => {
                for Renaming { from, to } in renamings {
                    let definition = draft.take_table(from)?;
                    draft.add_table(to, definition)?;
                }
            }
        }
        Ok(draft.after)
    }
}

/// A command on its way. If any step fails, the draft is thrown away.
struct Draft<'a> {
    catalog: &'a dyn CatalogProvider,
    before: &'a Objects,
    after: Objects,
}

impl Draft<'_> {
    fn is_embedders(&self, name: &Name) -> bool {
        let exists = self.catalog.schema(&name.schema).is_some_and(|schema| schema.table_exist(&name.table));
        exists && !self.before.tables.contains_key(name)
    }

    fn check_schema_exists(&self, schema: &str) -> Result<(), Outcome> {
        if self.catalog.schema(schema).is_none() {
            return Err(Outcome::failure(codes::UNKNOWN_DATABASE, format!("Database {schema} does not exist.")));
        }
        Ok(())
    }

    fn check_schema_is_ours(&self, schema: &str) -> Result<(), Outcome> {
        self.check_schema_exists(schema)?;
        if !self.before.schemas.contains(schema) {
            return Err(not_ours(schema));
        }
        // Dropping or renaming the schema would take the embedder's own tables with it.
        for table in self.catalog.schema(schema).map(|provider| provider.table_names()).unwrap_or_default() {
            let name = Name { schema: schema.into(), table };
            if self.is_embedders(&name) {
                return Err(not_ours(name));
            }
        }
        Ok(())
    }

    fn add_schema(&mut self, schema: &str) -> Result<(), Outcome> {
        if self.catalog.schema(schema).is_some() {
            return Err(Outcome::failure(codes::DATABASE_ALREADY_EXISTS, format!("Database {schema} already exists.")));
        }
        self.after.schemas.insert(schema.into());
        Ok(())
    }

    fn rename_schema(&mut self, from: &str, to: &str) -> Result<(), Outcome> {
        self.check_schema_is_ours(from)?;
        self.add_schema(to)?;
        self.after.schemas.remove(from);
        for (mut name, mut definition) in std::mem::take(&mut self.after.tables) {
            if name.schema == from {
                name.schema = to.into();
            }
            if definition.database == from {
                definition.database = to.into();
            }
            self.after.tables.insert(name, definition);
        }
        Ok(())
    }

    fn add_table(&mut self, name: &Name, definition: Definition) -> Result<(), Outcome> {
        self.check_schema_exists(&name.schema)?;
        if self.is_embedders(name) || self.after.tables.contains_key(name) {
            return Err(Outcome::failure(codes::TABLE_ALREADY_EXISTS, format!("Table {name} already exists.")));
        }
        self.after.tables.insert(name.clone(), definition);
        Ok(())
    }

    fn take_table(&mut self, name: &Name) -> Result<Definition, Outcome> {
        self.check_schema_exists(&name.schema)?;
        if let Some(definition) = self.after.tables.remove(name) {
            Ok(definition)
        } else if self.is_embedders(name) {
            Err(not_ours(&name.table))
        } else {
            Err(Outcome::failure(codes::UNKNOWN_TABLE, format!("Table {name} does not exist.")))
        }
    }
}

fn not_ours(name: impl fmt::Display) -> Outcome {
    Outcome::failure(codes::NOT_IMPLEMENTED, format!("{name} was not created through the queue, so it stays."))
}
