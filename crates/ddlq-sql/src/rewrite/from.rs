//! The FROM clause: table names, cluster functions and joins.

use datafusion::sql::sqlparser::ast::{
    Ident, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query, SelectItem, TableAlias, TableFactor,
    TableWithJoins,
};
use ddlq_tables::SCHEMA;

use super::aliases::{Aliases, Place};
use super::build::{self, as_condition, cluster_table, last_part};
use super::rewriter::{Rewriter, Scope};
use crate::error::closest;
use crate::hidden::SUBQUERY;
use crate::text::settings_table;
use crate::{Error, Result};

impl Rewriter<'_> {
    pub(super) fn tables(&mut self, tables: &mut [TableWithJoins], aliases: &Aliases, scope: &Scope) -> Result<()> {
        for table in tables {
            self.table(&mut table.relation, aliases, scope)?;
            for join in &mut table.joins {
                use JoinOperator::{FullOuter, Left, LeftOuter, Right, RightOuter};
                self.table(&mut join.relation, aliases, scope)?;
                self.expand(&mut join.join_operator, aliases, Place::BeforeGrouping, None)?;
                self.lower(&mut join.join_operator, scope)?;
                if let JoinOperator::Join(JoinConstraint::On(on)) | JoinOperator::Inner(JoinConstraint::On(on)) =
                    &mut join.join_operator
                {
                    as_condition(on);
                }
                if matches!(join.join_operator, Left(_) | LeftOuter(_) | Right(_) | RightOuter(_) | FullOuter(_))
                    && !self.settings.expects_null_from_joins
                {
                    self.notice(
                        "an outer join fills unmatched rows with NULL here, and with '' or 0 in ClickHouse; \
                         SETTINGS join_use_nulls = 1 settles it",
                    );
                }
            }
        }
        Ok(())
    }

    fn table(&mut self, table: &mut TableFactor, aliases: &Aliases, scope: &Scope) -> Result<()> {
        if let Some(inner) = cluster_table(table)
            && let TableFactor::Table { name, args, .. } = table
        {
            *name = inner?;
            *args = None;
        }
        match table {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                Err(Error::unsupported("TABLESAMPLE", "use LIMIT"))
            }
            TableFactor::Table { with_hints, partitions, .. } if !with_hints.is_empty() || !partitions.is_empty() => {
                Err(Error::unsupported("a table hint", "remove it"))
            }
            TableFactor::Table { name, args: None, alias, .. } => {
                let Some(built_in) = self.built_in_table(name) else { return self.table_name(name, scope) };
                self.count_table_reads(1)?;
                let subquery = build::query(&built_in)?;
                let own_name =
                    TableAlias { explicit: true, name: build::name(last_part(name)), columns: Vec::new(), at: None };
                *table = TableFactor::Derived {
                    lateral: false,
                    subquery,
                    alias: alias.take().or(Some(own_name)),
                    sample: None,
                };
                Ok(())
            }
            TableFactor::Table { name, args: Some(arguments), .. } => {
                let function = last_part(name).to_ascii_lowercase();
                if !self.around.state.table_functions().contains_key(&function) {
                    return Err(Error::unsupported(
                        &format!("table function {}", last_part(name)),
                        "select from the tables that SHOW TABLES lists",
                    ));
                }
                *name = ObjectName::from(vec![Ident::new(function)]);
                self.lower(arguments, scope)
            }
            TableFactor::Derived { subquery, alias, .. } => {
                self.query(subquery, scope, false)?;
                // DataFusion drops a projection that is written the same as the one beneath it, as in
                // `x * 2 AS x` over `x * 2 AS x`. A name between the two keeps them apart.
                if alias.is_none() && computes_columns(subquery) {
                    self.named_subqueries += 1;
                    let name = build::name(format!("{SUBQUERY}{}", self.named_subqueries));
                    *alias = Some(TableAlias { explicit: true, name, columns: Vec::new(), at: None });
                }
                Ok(())
            }
            TableFactor::NestedJoin { table_with_joins, .. } => {
                self.tables(std::slice::from_mut(table_with_joins), aliases, scope)
            }
            other => self.lower(other, scope),
        }
    }

    /// The query for a table that ClickHouse's clients take for granted, where the session has none of that name.
    fn built_in_table(&self, name: &ObjectName) -> Option<String> {
        let state = self.around.state;
        let catalog = state.catalog_list().catalog(&state.config_options().catalog.default_catalog);
        let system = catalog.and_then(|catalog| catalog.schema(SCHEMA));
        if system.is_some_and(|system| system.table_exist(last_part(name))) {
            return None;
        }
        let parts: Vec<_> =
            name.0.iter().filter_map(ObjectNamePart::as_ident).map(|part| part.value.as_str()).collect();
        match parts[..] {
            [SCHEMA, "one"] => Some("SELECT \"toUInt8\"(0) AS dummy".into()),
            [SCHEMA, "settings"] => Some(settings_table()),
            _ => None,
        }
    }

    /// Checks that a table exists, and puts its letter case right.
    pub(super) fn table_name(&mut self, name: &mut ObjectName, scope: &Scope) -> Result<()> {
        let named = scope.subqueries.get(last_part(name)).filter(|_| name.0.len() == 1);
        self.count_table_reads(named.map_or(1, |named| named.table_reads))?;
        if named.is_some() {
            return Ok(());
        }
        let defaults = &self.around.state.config_options().catalog;
        let parts: Vec<_> = name.0.iter().filter_map(ObjectNamePart::as_ident).map(|part| part.value.clone()).collect();
        let (catalog, schema, table) = match &parts[..] {
            [table] => (&defaults.default_catalog, &defaults.default_schema, table),
            [schema, table] => (&defaults.default_catalog, schema, table),
            [catalog, schema, table] => (catalog, schema, table),
            _ => return Ok(()),
        };
        let Some(catalog) = self.around.state.catalog_list().catalog(catalog) else { return Ok(()) };
        let exists = |schema: &str, table: &str| catalog.schema(schema).is_some_and(|schema| schema.table_exist(table));
        if exists(schema, table) {
            return Ok(());
        }
        if schema.eq_ignore_ascii_case("information_schema") || exists(&schema.to_lowercase(), &table.to_lowercase()) {
            *name = ObjectName::from(parts.iter().map(|part| build::name(part.to_lowercase())).collect::<Vec<_>>());
            return Ok(());
        }
        let mut bare_names = Vec::new();
        let mut full_names = Vec::new();
        let mut schemas = catalog.schema_names();
        // Where several have such a table, the current one is the likeliest.
        schemas.sort_by_key(|schema| *schema != defaults.default_schema);
        for schema in schemas {
            for table in catalog.schema(&schema).map(|schema| schema.table_names()).unwrap_or_default() {
                full_names.push(format!("{schema}.{table}"));
                bare_names.push(table);
            }
        }
        let meant = closest(table, &bare_names).and_then(|meant| bare_names.iter().position(|name| name == meant));
        let hint = meant.map(|index| format!("did you mean {}? ", full_names[index])).unwrap_or_default();
        Err(Error::unknown_table(&parts.join("."), &format!("{hint}SHOW TABLES lists them")))
    }
}

/// Whether a rewritten query may do more than pass columns on under their own names.
fn computes_columns(query: &Query) -> bool {
    let passes_on = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(_) => true,
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => options.opt_replace.is_none(),
        _ => false,
    };
    !query.body.as_select().is_some_and(|select| select.projection.iter().all(passes_on))
}
