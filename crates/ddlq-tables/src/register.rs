//! Adding the tables to a context.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::catalog::{MemorySchemaProvider, SchemaProvider};
use datafusion::common::{DataFusionError, Result, plan_datafusion_err, plan_err};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;
use ddlq_queue::{Queue, Replication};

use crate::adapter::{FleetTable, Member, Table};
use crate::enums::EnumLiterals;
use crate::options::{Options, Sources};
use crate::tables;

/// The schema that [`register`] puts the tables in.
pub const SCHEMA: &str = "system";
/// The schema in which [`register_fleet`] puts the tables over all sources.
pub const FLEET_SCHEMA: &str = "fleet";

/// Adds the tables to schema `system` of the default catalog, and the rule that checks comparisons with `status`.
/// Nothing is read until a query runs.
pub fn register(context: &SessionContext, queue: Queue, options: Options) -> Result<()> {
    register_as(context, SCHEMA, queue, options)
}

/// Like [`register`], in a schema of this name. So one context can hold several queues, each in a schema of its own.
pub fn register_as(context: &SessionContext, schema: &str, queue: Queue, options: Options) -> Result<()> {
    let schema = find_or_create_schema(context, schema)?;
    for table in tables::all(&sources_of(queue, options)) {
        add_table(&*schema, Arc::new(table))?;
    }
    add_enum_rule(context);
    Ok(())
}

/// One queue of a fleet.
#[derive(Clone, Debug)]
pub struct FleetSource {
    /// Its schema's name, and its value of `source`. See [`check_source_name`].
    pub name: String,
    /// The queue.
    pub queue: Queue,
    /// How its tables behave. The first source's time zone holds for all.
    pub options: Options,
}

/// Adds each source's tables to a schema of its name. Schema `fleet` gets every table over all sources, with a first column
/// `source`; a filter on that reads only the sources that pass it. Schema `system` gets `databases`, `tables` and `columns`,
/// and a `ddl_findings` over all sources in which one that cannot be read is a finding.
pub fn register_fleet(context: &SessionContext, sources: Vec<FleetSource>) -> Result<()> {
    let Some(timezone) = sources.first().map(|source| source.options.timezone) else {
        return plan_err!("a fleet needs at least one source");
    };
    let system = find_or_create_schema(context, SCHEMA)?;
    let mut members = BTreeMap::<&str, Vec<Member>>::new();
    let mut findings = Vec::new();
    for FleetSource { name, queue, options } in sources {
        check_source_name(&name).map_err(DataFusionError::Plan)?;
        let schema = find_or_create_schema(context, &name)?;
        let sources = sources_of(queue, Options { timezone, ..options });
        findings.push(Member {
            source: name.as_str().into(),
            table: Arc::new(tables::findings_with_unread_queue(&sources)),
        });
        for table in tables::all(&sources).into_iter().map(Arc::new) {
            if tables::CATALOG.contains(&table.info().name) {
                add_table(&*system, table)?;
            } else {
                add_table(&*schema, Arc::clone(&table))?;
                members.entry(table.info().name).or_default().push(Member { source: name.as_str().into(), table });
            }
        }
    }
    system.register_table(findings[0].table.info().name.into(), Arc::new(FleetTable::new(findings)))?;
    let fleet = find_or_create_schema(context, FLEET_SCHEMA)?;
    for (name, members) in members {
        fleet.register_table(name.into(), Arc::new(FleetTable::new(members)))?;
    }
    add_enum_rule(context);
    Ok(())
}

/// Says what is wrong with a source's name, if anything is. It must do as a schema, a label and a directory.
pub fn check_source_name(name: &str) -> Result<(), String> {
    const MAX_LENGTH: usize = 100;
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    if name.is_empty() || name.len() > MAX_LENGTH || name.starts_with('-') || !name.chars().all(is_plain) {
        return Err(format!("{name:?} cannot name a source; use up to {MAX_LENGTH} letters, digits, _ and -"));
    }
    if [SCHEMA, FLEET_SCHEMA, "information_schema"].iter().any(|taken| taken.eq_ignore_ascii_case(name)) {
        return Err(format!("{name} is the name of one of ddlq's own schemas; give the source another"));
    }
    Ok(())
}

fn sources_of(queue: Queue, options: Options) -> Sources {
    let queue = queue.with_hosts_of(&options.topology);
    let replication = Replication::new(queue.clone(), options.search.clone());
    Sources { queue, replication, options }
}

fn add_table(schema: &dyn SchemaProvider, table: Arc<Table>) -> Result<()> {
    let name = table.info().name;
    if !(table.is_optional() && schema.table_exist(name)) {
        schema.register_table(name.to_owned(), table)?;
    }
    Ok(())
}

fn add_enum_rule(context: &SessionContext) {
    let has_rule = context.state().analyzer().rules.iter().any(|rule| rule.name() == EnumLiterals.name());
    if !has_rule {
        context.add_analyzer_rule(Arc::new(EnumLiterals));
    }
}

fn find_or_create_schema(context: &SessionContext, name: &str) -> Result<Arc<dyn SchemaProvider>> {
    let catalog_name = context.copied_config().options().catalog.default_catalog.clone();
    let missing = || plan_datafusion_err!("the default catalog {catalog_name} is missing");
    let catalog = context.catalog(&catalog_name).ok_or_else(missing)?;
    if let Some(schema) = catalog.schema(name) {
        return Ok(schema);
    }
    let schema: Arc<dyn SchemaProvider> = Arc::new(MemorySchemaProvider::new());
    catalog.register_schema(name, Arc::clone(&schema))?;
    Ok(schema)
}
