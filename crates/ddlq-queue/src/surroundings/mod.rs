//! What a verdict on a queue needs beside the queue: the Replicated databases and replicated tables on its hosts.
//!
//! Installations may share an ensemble, so `servers` decides which replicas are this queue's.

mod renames;
pub(crate) mod servers;
mod survey;
pub(crate) mod tables;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::path;
use ddlq_protocol::replication::{TableName, names};
use futures::{StreamExt, TryStreamExt, stream};

use crate::drift::Drift;
use crate::host_queries::{Answer, Question};
use crate::replication::gaps::messages;
use crate::shortfall::Past;
use crate::text::some_of;
use crate::{Database, Gap, Gaps, Reading, Replication, Result};
use servers::KnownHosts;
use tables::Tables;

const DATABASES_AT_ONCE: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Surroundings {
    pub(crate) known_hosts: KnownHosts,
    pub(crate) databases: Vec<Reading>,
    pub(crate) tables: Tables,
    /// What the servers themselves have said.
    pub(crate) answers: HashMap<Question, Answer>,
    pub(crate) notes: Vec<String>,
    /// Only a whole diagnosis reads these two.
    pub(crate) past: Past,
    pub(crate) drift: Drift,
}

impl Replication {
    /// A reading of the queue with its surroundings, or of one database alone if the queue's path is its log. A mutation
    /// that is younger than `stuck_after` is looked at closely only if an entry depends on its table.
    pub(crate) async fn read_with_surroundings(&self, stuck_after: Duration) -> Result<Reading> {
        let own = self.clone().with_gaps(Gaps::default());
        let result = own.read_noting_gaps(stuck_after).await;
        // After an error they would only be noise in the log.
        own.gaps().take();
        result
    }

    async fn read_noting_gaps(&self, stuck_after: Duration) -> Result<Reading> {
        let (mut reading, (roots, databases)) = match self.database_at_queue_path().await? {
            Some(database) => {
                (self.read_logs(vec![database]).await?.remove(0), self.find_tables_and_databases().await?)
            }
            None => {
                let reading = self.queue.read_all().await?;
                let found = self.with_entries_of(&reading).find_tables_and_databases().await?;
                (reading, found)
            }
        };
        let (survey, mut databases) =
            futures::try_join!(self.survey_tables(&roots), self.databases(&roots, &databases))?;

        let known_hosts = self.known_hosts(&reading).await?;
        let mut notes = Vec::new();
        if reading.database.is_some() {
            databases.clear();
        }
        // A history shows the databases that have been dropped, too.
        let recording = self.queue.store().recording();
        databases.retain(|database| recording.is_none_or(|history| history.cleaning(&database.path).is_none()));
        let found = databases.len();
        databases = self.databases_on(&known_hosts, databases).await?;
        if databases.len() < found {
            let others = found - databases.len();
            notes.push(format!(
                "{others} of {found} Replicated databases are on none of this queue's hosts, and were not judged"
            ));
        }
        reading.surroundings.databases = self.read_logs(databases).await?;
        let mut tables = self.examine_tables(survey, &known_hosts, &reading, stuck_after).await?;

        for log in reading.logs() {
            tables.learn_names_from_running_alters(log);
        }
        if !tables.unplaced.is_empty() {
            notes.push(format!(
                "the replicas of {} cannot be tied to this queue's hosts, and were not judged",
                some_of(tables.unplaced.iter().map(TableName::quoted))
            ));
        }

        let gaps = self.gaps().take();
        tables.take_in(&gaps, reading.paths.queue());
        add_gaps_of_database(&mut reading, &gaps);
        for log in &mut reading.surroundings.databases {
            add_gaps_of_database(log, &gaps);
        }
        notes.extend(messages(&gaps));
        let databases = std::mem::take(&mut reading.surroundings.databases);
        reading.surroundings = Surroundings { known_hosts, databases, tables, notes, ..Surroundings::default() };
        Ok(reading)
    }

    /// Those of `databases` that have a replica on one of `known_hosts`, or whose replicas cannot be read.
    pub(crate) async fn databases_on(
        &self,
        known_hosts: &KnownHosts,
        databases: Vec<Database>,
    ) -> Result<Vec<Database>> {
        let mut ours = Vec::new();
        for database in databases {
            let is_hidden = self.gaps().has_unreadable_in(&database.paths().child(names::REPLICAS));
            if is_hidden || self.has_replica_on(known_hosts, &database).await? {
                ours.push(database);
            }
        }
        Ok(ours)
    }

    async fn has_replica_on(&self, known_hosts: &KnownHosts, database: &Database) -> Result<bool> {
        let hosts = database.host_list();
        if hosts.hosts().iter().any(|host| known_hosts.server(host, None).is_ours) {
            return Ok(true);
        }
        // A cluster may list an alias, which only the server's UUID ties to the replica's own name.
        for host in hosts.hosts() {
            let uuid = match self.log_of(database).server_uuid(&host.id).await {
                Err(error) if error.is_connection_fault() => return Err(error.into()),
                uuid => uuid.ok().flatten(),
            };
            if known_hosts.server(host, uuid.as_deref()).is_ours {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn read_logs(&self, mut databases: Vec<Database>) -> Result<Vec<Reading>> {
        self.load_database_states(&mut databases).await?;
        let names = self.database_entry_names(&databases).await?;
        let logs: Vec<_> = databases.into_iter().zip(names).collect();
        let read = |(database, names)| self.read_log(Arc::new(database), names);
        stream::iter(logs).map(read).buffered(DATABASES_AT_ONCE).try_collect().await
    }
}

/// A database's definitions are left out, since no verdict on its log needs them.
fn add_gaps_of_database(log: &mut Reading, gaps: &[Gap]) {
    let Some(database) = log.database.as_ref().map(|log| Arc::clone(&log.database)) else { return };
    let definitions = database.paths().child(names::METADATA);
    for gap in gaps {
        if let Gap::Unreadable { path, problem } = gap
            && path::is_within(path, &database.path)
            && !path::is_within(path, &definitions)
        {
            log.gaps.push(problem.clone());
        }
    }
}
