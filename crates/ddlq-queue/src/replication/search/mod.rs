//! Finding the roots of replicated tables and Replicated databases. Nothing in ZooKeeper lists them.

mod definitions;
mod names;
mod statements;
mod walk;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use ddlq_protocol::replication::{CLICKHOUSE_PLACE, DATABASES_PLACE, Location, RootKind, TABLES_PLACE};
use ddlq_store::{Coverage, RecordedSearch, path};
use tokio::time::Instant;

use super::gaps::Gap;
use super::handle::Replication;
use crate::{QueueError, Result};
use definitions::Definitions;
pub(crate) use names::{Names, Server};
use walk::{Directory, Walk};

/// A search takes a root that it has seen before on trust, unless the directory above has changed. That would miss a
/// table that is made inside another's root, so it forgets everything this often.
const MEMORY_AGE: Duration = Duration::from_secs(60);

/// Where to look, besides under `/clickhouse` and where the queue's statements point. Start from the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SearchOptions {
    /// Roots, or directories above them.
    pub paths: Vec<String>,
    /// A server's `default_replica_path` for tables, macros and all.
    pub default_table_path: Option<String>,
    /// The same for databases.
    pub default_database_path: Option<String>,
    /// A server's macros, for a path that starts with one.
    pub macros: BTreeMap<String, String>,
    /// The most znodes that one search looks at.
    pub max_znodes: usize,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            default_table_path: None,
            default_database_path: None,
            macros: BTreeMap::new(),
            max_znodes: 300_000,
        }
    }
}

/// The tables or the databases that a search found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Roots {
    /// In order.
    pub paths: Vec<String>,
    pub(crate) names: Names,
}

/// What the next search need not read again, if it finds it unchanged.
#[derive(Debug, Default)]
pub(crate) struct LastSearch {
    /// When the oldest of this was read.
    since: Option<Instant>,
    directories: HashMap<String, Arc<Directory>>,
    /// By the root of their database.
    definitions: HashMap<String, Arc<Definitions>>,
}

/// All that one search found.
pub(super) struct Search {
    pub(super) tables: Vec<String>,
    pub(super) databases: Vec<String>,
    /// Where it started from.
    pub(super) places: Vec<String>,
    names: Names,
}

/// Where a statement or a config puts something.
#[derive(Clone, Debug)]
struct Hint {
    kind: RootKind,
    /// As a message would name it.
    object: String,
    location: Location,
}

impl Replication {
    /// Searches for the roots of replicated tables. It fails on a copy that has not recorded any.
    pub async fn find_tables(&self) -> Result<Roots> {
        let search = self.search(RootKind::Table).await?;
        self.check_recorded(&search.tables, RootKind::Table)?;
        Ok(Roots { paths: search.tables, names: search.names })
    }

    /// Searches for the roots of Replicated databases. It fails on a copy that has not recorded any.
    pub async fn find_databases(&self) -> Result<Roots> {
        let search = self.search(RootKind::Database).await?;
        self.check_recorded(&search.databases, RootKind::Database)?;
        Ok(Roots { paths: search.databases, names: search.names })
    }

    /// Searches for both at once. A copy that has recorded neither is only a gap.
    pub(crate) async fn find_tables_and_databases(&self) -> Result<(Roots, Vec<String>)> {
        let search = self.search(RootKind::Table).await?;
        let any_roots = if search.tables.is_empty() { &search.databases } else { &search.tables };
        let store = self.queue.store();
        if self.check_recorded(any_roots, RootKind::Database).is_err() {
            self.gaps().add(Gap::NotRecorded(store.describe()));
        } else if matches!(store.coverage(), Coverage::Logs(_)) {
            self.gaps().add(Gap::TablesNotRecorded(store.describe()));
        }
        Ok((Roots { paths: search.tables, names: search.names }, search.databases))
    }

    fn check_recorded(&self, roots: &[String], kind: RootKind) -> Result<()> {
        let store = self.queue.store();
        let what = if kind == RootKind::Table { "replicated tables" } else { "Replicated databases" };
        match store.coverage() {
            Coverage::Whole => {}
            Coverage::Logs(_) if kind == RootKind::Table => {
                return Err(QueueError::NotRecorded { what, store: store.describe() });
            }
            Coverage::Searched(search) | Coverage::Logs(search) => {
                for message in search.gaps {
                    self.gaps().add(Gap::Recorded(message));
                }
            }
            _ if roots.is_empty() => return Err(QueueError::NotRecorded { what, store: store.describe() }),
            _ => self.gaps().add(Gap::PartialCopy(store.describe())),
        }
        Ok(())
    }

    /// A search for tables finds all databases too, since their definitions say where tables are.
    pub(super) async fn search(&self, wanted: RootKind) -> Result<Search> {
        if let Coverage::Logs(RecordedSearch { places, .. }) = self.queue.store().coverage() {
            let names = if places.is_empty() {
                Names::default()
            } else {
                self.read_statements(RootKind::Database).await?.names
            };
            return Ok(Search { tables: Vec::new(), databases: places.clone(), places, names });
        }
        let earlier = self.recall();
        let mut walk = Walk::new(self, &earlier.directories);

        // The likeliest places come first, so that a huge directory of something else cannot use up the limit.
        let given: Vec<_> = self.options.paths.iter().map(|place| path::normalize(place)).collect();
        let first_places =
            [given.clone(), vec![DATABASES_PLACE.into(), TABLES_PLACE.into()], self.recorded_places()].concat();
        let (statements, ()) = futures::try_join!(self.read_statements(wanted), walk.search(first_places))?;
        for place in given.into_iter().filter(|place| walk.is_absent(place)) {
            self.gaps().add(match self.queue.store().coverage() {
                Coverage::Whole => Gap::EmptyPlace(place),
                _ => Gap::Recorded(format!("nothing at {place} is recorded in {}", self.queue.store().describe())),
            });
        }
        let hints = [self.config_hints(), statements.hints].concat();
        let mut places = self.reachable_places(&hints, wanted);
        let whole_tree = places.take("/");
        places.remove(CLICKHOUSE_PLACE);
        walk.search(places).await?;
        walk.search([CLICKHOUSE_PLACE.to_owned()]).await?;
        walk.search(whole_tree).await?;

        let mut names = statements.names;
        let mut definitions = earlier.definitions.clone();
        if wanted == RootKind::Table {
            definitions = self.read_definitions(&walk.roots(RootKind::Database), &earlier.definitions).await?;
            for of_database in definitions.values() {
                names.add_tables_of_database(&of_database.names_by_uuid);
            }
            let hints: Vec<_> = definitions.values().flat_map(|of_database| of_database.hints.clone()).collect();
            walk.search(self.reachable_places(&hints, wanted)).await?;
        }

        let tables = walk.roots(RootKind::Table);
        let databases = walk.roots(RootKind::Database);
        let is_bare = tables.is_empty() && databases.is_empty() && walk.is_absent(CLICKHOUSE_PLACE);
        if is_bare && matches!(self.queue.reader().get(self.queue.paths().queue()).await, Ok(None)) {
            self.gaps().add(Gap::NoInstallation(self.queue.store().describe()));
        }
        let search = Search { tables, databases, places: walk.places(), names };
        let since = earlier.since.or(Some(Instant::now()));
        self.remember(LastSearch { since, directories: walk.into_directories(), definitions });
        Ok(search)
    }

    fn recall(&self) -> Arc<LastSearch> {
        let last = Arc::clone(&self.last_search.lock().unwrap_or_else(PoisonError::into_inner));
        if last.since.is_some_and(|since| since.elapsed() < MEMORY_AGE) { last } else { Arc::default() }
    }

    fn remember(&self, search: LastSearch) {
        *self.last_search.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(search);
    }

    fn recorded_places(&self) -> Vec<String> {
        match self.queue.store().coverage() {
            Coverage::Searched(search) => search.places,
            _ => Vec::new(),
        }
    }

    fn config_hints(&self) -> Vec<Hint> {
        let options = &self.options;
        let defaults = [
            (RootKind::Table, "any table with the config's default path", &options.default_table_path),
            (RootKind::Database, "any database with the config's default path", &options.default_database_path),
        ];
        let mut hints = Vec::new();
        for (kind, object, path) in defaults {
            if let Some(path) = path {
                hints.push(Hint { kind, object: object.into(), location: Location::parse(path, &options.macros) });
            }
        }
        hints
    }

    /// The directories that `hints` point to in this ensemble. Those that point to another are gaps.
    fn reachable_places(&self, hints: &[Hint], wanted: RootKind) -> BTreeSet<String> {
        let mut places = BTreeSet::new();
        // A database that is out of reach may hold tables, but not the other way round.
        for hint in hints.iter().filter(|hint| wanted == RootKind::Table || hint.kind == wanted) {
            match &hint.location.ensemble {
                Some(ensemble) => {
                    self.gaps().add(Gap::OutOfReach { object: hint.object.clone(), ensemble: ensemble.clone() })
                }
                None => {
                    places.insert(hint.location.fixed_directory());
                }
            }
        }
        places
    }
}
