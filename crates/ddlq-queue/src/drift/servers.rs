//! Comparing what the servers themselves say. Each gives a hash of every definition, and only those that differ are fetched.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use futures::{StreamExt, stream};

use super::clusters::{Clusters, Members};
use super::compare::{HostCopy, SchemaObject};
use super::definition::Definition;
use super::{Difference, Drift, Thoroughness, UNKNOWN};
use crate::host_queries::{MAX_QUESTIONS, PATIENCE};
use crate::text::some_of;
use crate::{HostQueries, Secrets};

const LONG_PATIENCE: Duration = Duration::from_secs(30);
const HASHES_PER_QUERY: usize = 2000;

const OWN_DATABASES: &str =
    "FROM system.databases WHERE name NOT IN ('system', 'INFORMATION_SCHEMA', 'information_schema')";
/// The tables of any other kind of database are another system's, and listing them would ask that system.
const ENGINES_WITH_OWN_TABLES: [&str; 7] = ["Atomic", "Ordinary", "Replicated", "Shared", "Memory", "Lazy", "Overlay"];

/// A view's inner table is named by its UUID, and its definition is part of the view's. A `CREATE OR REPLACE` that is on
/// its way has a table with a random name.
fn own_tables() -> String {
    format!(
        "FROM system.tables WHERE database IN (SELECT name {OWN_DATABASES} AND engine IN ('{}')) \
         AND NOT match(name, '^([.]inner|[.]tmp|_tmp_replace_)')",
        ENGINES_WITH_OWN_TABLES.join("', '")
    )
}

/// One object on one host.
struct Listed {
    engine: String,
    /// Of its definition. For a database, its engine.
    hash: String,
}

#[derive(Default)]
struct Catalog {
    /// For each object, what each host that has it says.
    objects: BTreeMap<SchemaObject, BTreeMap<usize, Listed>>,
    /// For each host that has answered, its macros' values, longest first.
    macros: BTreeMap<usize, Vec<String>>,
    definitions: HashMap<String, Definition>,
}

/// Adds the differences to `drift`. Returns the ids of the hosts that answered.
pub(super) async fn compare(
    servers: &dyn HostQueries,
    clusters: &Clusters,
    secrets: Secrets,
    thoroughness: Thoroughness,
    drift: &mut Drift,
) -> HashSet<String> {
    let patience = if thoroughness == Thoroughness::Quick { PATIENCE } else { LONG_PATIENCE };
    let ask_all = async |questions: Vec<(usize, String)>| {
        let ask = |(at, sql): (usize, String)| async move {
            (at, clusters.servers[at].select(servers, &sql, patience).await)
        };
        stream::iter(questions).map(ask).buffered(MAX_QUESTIONS).collect::<Vec<_>>().await
    };

    let mut catalog = Catalog::default();
    for (at, answer) in ask_all((0..clusters.servers.len()).map(|at| (at, listing_query())).collect()).await {
        match answer {
            Ok(rows) => catalog.add_listing(at, rows),
            Err(why) => drift.differences.push(Difference::unknown(&clusters.servers[at].host, why)),
        }
    }
    for (_, answer) in ask_all(catalog.definition_queries()).await {
        for row in answer.unwrap_or_default() {
            if let [hash, sql] = &row[..] {
                catalog.definitions.insert(hash.clone(), Definition::of_statement(&secrets.statement(sql)));
            }
        }
    }
    if !catalog.macros.is_empty() && catalog.objects.keys().all(|object| object.table.is_none()) {
        drift.limits.push("no server lists a table; if they have some, grant SHOW ON *.* to the login".into());
    }
    let mut placed_by_guess = Vec::new();
    for (object, listed) in &catalog.objects {
        let is_foreign = |listed: &&Listed| !ENGINES_WITH_OWN_TABLES.contains(&listed.engine.as_str());
        if let Some(Listed { engine, .. }) = listed.values().find(is_foreign).filter(|_| object.table.is_none()) {
            drift.limits.push(format!(
                "the tables of database {} were not compared, since its engine is {engine}",
                object.database
            ));
        }
        let differences = catalog.compare(object, listed, clusters);
        let is_on_some_hosts = listed.len() < catalog.macros.len();
        if differences.is_empty()
            && is_on_some_hosts
            && clusters.are_ambiguous()
            && clusters.own_cluster(object).is_none()
        {
            placed_by_guess.push(object);
        }
        drift.differences.extend(differences);
    }
    if !placed_by_guess.is_empty() {
        drift.limits.push(format!(
            "only some hosts have {}; no entry says which cluster that is for, so it is taken to be theirs",
            some_of(placed_by_guess)
        ));
    }
    catalog.macros.keys().map(|&at| clusters.servers[at].host.id.clone()).collect()
}

fn listing_query() -> String {
    format!(
        "SELECT 'database' AS kind, name AS first, '' AS second, engine AS third, engine AS fourth {OWN_DATABASES} \
         UNION ALL SELECT 'table', database, name, engine, toString(cityHash64(create_table_query)) {} \
         UNION ALL SELECT 'macro', substitution, '', '', '' FROM system.macros \
         UNION ALL SELECT 'end', '', '', '', ''",
        own_tables()
    )
}

impl Catalog {
    fn add_listing(&mut self, host: usize, rows: Vec<Vec<String>>) {
        let mut macros = Vec::new();
        for row in rows {
            let Ok([kind, first, name, engine, hash]) = <[String; 5]>::try_from(row) else { continue };
            let table = match kind.as_str() {
                "table" => Some(name),
                "database" => {
                    self.definitions.entry(hash.clone()).or_insert_with(|| Definition::of_database(&engine));
                    None
                }
                _ => {
                    if !first.is_empty() {
                        macros.push(first);
                    }
                    continue;
                }
            };
            self.objects
                .entry(SchemaObject { database: first, table })
                .or_default()
                .insert(host, Listed { engine, hash });
        }
        macros.sort_by_key(|value| std::cmp::Reverse(value.len()));
        self.macros.insert(host, macros);
    }

    /// Each with the host to ask. Every text that differs from another of its object is asked for once.
    fn definition_queries(&self) -> Vec<(usize, String)> {
        let mut hashes_by_host = BTreeMap::<usize, Vec<u64>>::new();
        for listed in self.objects.values() {
            let hosts_by_hash: BTreeMap<_, _> = listed.iter().map(|(host, listed)| (&listed.hash, *host)).collect();
            for (hash, host) in hosts_by_hash.iter().filter(|_| hosts_by_hash.len() > 1) {
                hashes_by_host.entry(*host).or_default().extend(hash.parse::<u64>());
            }
        }
        let mut queries = Vec::new();
        for (host, hashes) in &hashes_by_host {
            for hashes in hashes.chunks(HASHES_PER_QUERY) {
                let list = hashes.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
                let hash = "cityHash64(create_table_query)";
                queries.push((
                    *host,
                    format!("SELECT toString({hash}), create_table_query {} AND {hash} IN ({list})", own_tables()),
                ));
            }
        }
        queries
    }

    fn compare(&self, object: &SchemaObject, listed: &BTreeMap<usize, Listed>, clusters: &Clusters) -> Vec<Difference> {
        let hashes: BTreeSet<_> = listed.values().map(|listed| &listed.hash).collect();
        if hashes.len() == 1 && listed.len() == self.macros.len() {
            return Vec::new();
        }
        let host = |at: &usize| &clusters.servers[*at].host;
        let holders: Members = listed.keys().copied().collect();
        let mut differences = Vec::new();
        for group in clusters.groups_for(object, &holders, &self.macros.keys().copied().collect()) {
            let holding = &group & &holders;
            let Some(first) = holding.first().map(|at| &listed[at]) else { continue };
            // It only leads to other tables, so it is made wherever clients connect.
            if first.engine != "Distributed" {
                let others: Vec<_> = group.difference(&holders).map(host).collect();
                differences.extend(object.compare_presence(
                    kind_of(object, first),
                    &holding.iter().map(host).collect::<Vec<_>>(),
                    &others,
                ));
            }
            let mut copies = Vec::new();
            for at in holding.iter().filter(|_| hashes.len() > 1) {
                match self.definitions.get(&listed[at].hash) {
                    Some(definition) => copies.push(HostCopy { host: host(at), definition, macros: &self.macros[at] }),
                    None => differences.push(object.differs(
                        host(at),
                        UNKNOWN,
                        "its definition",
                        "it differs somewhere, and could not be fetched",
                    )),
                }
            }
            differences.extend(object.compare(&copies));
        }
        // The server that takes a CREATE there may write settings into its own copy alone. A user's reach every replica.
        if self.is_replicated_database(&object.database) {
            differences.retain(|difference| !difference.is_about_unset_setting());
        }
        differences
    }

    fn is_replicated_database(&self, name: &str) -> bool {
        let copies = self.objects.get(&SchemaObject { database: name.into(), table: None });
        copies.is_some_and(|copies| copies.values().all(|listed| listed.engine == "Replicated"))
    }
}

fn kind_of(object: &SchemaObject, listed: &Listed) -> &'static str {
    match listed.engine.as_str() {
        _ if object.table.is_none() => "database",
        "Dictionary" => "dictionary",
        engine if engine.ends_with("View") => "view",
        _ => "table",
    }
}
