//! The FROM clause: table names, cluster functions, joins and old column names.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query,
    SelectItem, TableAlias, TableFactor, TableWithJoins,
};

use super::aliases::{Aliases, Place};
use super::build::{self, as_string};
use super::select::expression_of;
use super::{HIDDEN_MARK, Rewriter, Scope};
use crate::error::closest;
use crate::{Error, Result};

/// The queue table's columns before ClickHouse 21.10, and today's.
const OLD_COLUMNS: [(&str, &str); 3] =
    [("host_name", "host"), ("query_start_time", "query_create_time"), ("initiator", "initiator_host")];
const QUEUE: &str = "distributed_ddl_queue";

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
                    super::expressions::as_condition(on);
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
        if let (Some(inner), TableFactor::Table { name, args, .. }) = (cluster_table(table), &mut *table) {
            (*name, *args) = (inner?, None);
        }
        match table {
            TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
                Err(Error::unsupported("TABLESAMPLE", "use LIMIT"))
            }
            TableFactor::Table { with_hints, partitions, .. } if !with_hints.is_empty() || !partitions.is_empty() => {
                Err(Error::unsupported("a table hint", "remove it"))
            }
            TableFactor::Table { name, args: None, .. } => self.table_name(name, scope),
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
                    let name = build::name(format!("{HIDDEN_MARK}subquery{}", self.named_subqueries));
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
        let tables_of = |schema: String| {
            let tables = catalog.schema(&schema).map(|schema| schema.table_names()).unwrap_or_default();
            tables.into_iter().map(move |table| (format!("{schema}.{table}"), table))
        };
        let (full, bare): (Vec<_>, Vec<_>) = catalog.schema_names().into_iter().flat_map(tables_of).unzip();
        let meant = closest(table, &bare).and_then(|meant| bare.iter().position(|name| name == meant));
        let hint = meant.map(|at| format!("did you mean {}? ", full[at])).unwrap_or_default();
        Err(Error::query(format!("unknown table {}; {hint}SHOW TABLES lists them", parts.join("."))))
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

fn last_part(name: &ObjectName) -> &str {
    name.0.last().and_then(ObjectNamePart::as_ident).map_or("", |ident| &ident.value)
}

/// The table inside `cluster(…)` or `clusterAllReplicas(…)`. Every replica would return the same rows, so it
/// is read once.
fn cluster_table(table: &TableFactor) -> Option<Result<ObjectName>> {
    let TableFactor::Table { name, args: Some(arguments), .. } = table else { return None };
    ["cluster", "clusterAllReplicas"].iter().find(|known| known.eq_ignore_ascii_case(last_part(name)))?;
    let parts = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::CompoundIdentifier(parts))) => Some(parts.clone()),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Identifier(part))) => Some(vec![part.clone()]),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(text)) => {
            Some(as_string(text)?.split('.').map(build::name).collect())
        }
        _ => None,
    };
    let parts: Vec<_> = arguments.args.iter().skip(1).map_while(parts).flatten().take(2).collect();
    let help = "write it as clusterAllReplicas('name', system.distributed_ddl_queue)";
    Some(if parts.is_empty() {
        Err(Error::unsupported("this form of cluster function", help))
    } else {
        Ok(parts.into())
    })
}

fn factors(tables: &[TableWithJoins]) -> impl Iterator<Item = &TableFactor> {
    tables.iter().flat_map(|table| [&table.relation].into_iter().chain(table.joins.iter().map(|join| &join.relation)))
}

fn table_of(factor: &TableFactor) -> Option<ObjectName> {
    let TableFactor::Table { name, .. } = factor else { return None };
    cluster_table(factor).map_or(Some(name.clone()), Result::ok)
}

fn is_queue(factor: &TableFactor, scope: &Scope) -> bool {
    match (factor, table_of(factor)) {
        (TableFactor::Derived { subquery, .. }, _) => shows_queue(subquery, scope),
        (_, Some(name)) => match scope.subqueries.get(last_part(&name)).filter(|_| name.0.len() == 1) {
            Some(named) => named.shows_queue,
            None => last_part(&name).eq_ignore_ascii_case(QUEUE),
        },
        _ => false,
    }
}

/// Whether a query passes the queue's columns on through a lone star.
pub(super) fn shows_queue(query: &Query, scope: &Scope) -> bool {
    query.body.as_select().is_some_and(|select| {
        select.projection.iter().all(|item| expression_of(item).is_none())
            && factors(&select.from).all(|factor| is_queue(factor, scope))
    })
}

/// The old names that hold in a SELECT from these tables, by qualifier. Unqualified ones hold only if no other table
/// can have a column of that name.
pub(super) fn old_columns(tables: &[TableWithJoins], scope: &Scope) -> HashMap<(String, String), &'static str> {
    let qualifier = |factor: &TableFactor| match factor {
        TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
            alias.name.value.clone()
        }
        _ => table_of(factor).map_or(QUEUE.into(), |name| last_part(&name).into()),
    };
    let mut qualifiers: Vec<_> = factors(tables).filter(|factor| is_queue(factor, scope)).map(qualifier).collect();
    if !qualifiers.is_empty() && qualifiers.len() == factors(tables).count() {
        qualifiers.push(String::new());
    }
    qualifiers
        .iter()
        .flat_map(|qualifier| OLD_COLUMNS.map(|(old, new)| ((qualifier.clone(), old.into()), new)))
        .collect()
}
