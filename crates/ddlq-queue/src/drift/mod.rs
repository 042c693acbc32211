//! Whether the hosts agree on their schemas.
//!
//! `servers` asks each host for its definitions, and `znodes` reads those of the replicated tables. `definition` takes either
//! apart, `clusters` says which hosts are meant to be alike, and `compare` finds where they are not.

mod clusters;
mod compare;
mod definition;
mod ignore;
mod servers;
mod znodes;

use std::collections::HashSet;
use std::sync::Arc;

use ddlq_protocol::escape::quote_identifier;

use crate::diagnosis::Options;
use crate::error::option_names::HOST_QUERIES;
use crate::text::some_of;
use crate::{Gap, Host, QueueError, Reading, Replication, Result, Submission};
use clusters::Clusters;

const UNKNOWN: &str = "unknown";
const PRESENT: &str = "present";
const MISSING: &str = "missing";
const NOT_SET: &str = "not set";

/// One way in which a host is not like its peers, or is not known to be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Difference {
    /// `None` if nothing of the host is known.
    pub database: Option<String>,
    /// The table, view or dictionary. `None` if it is about the database itself.
    pub table: Option<String>,
    /// The host.
    pub host: Arc<Host>,
    /// Such as `table`, `column price`, `sorting key` or `setting storage_policy`. It is `unknown` if nothing could be compared.
    pub what: String,
    /// What most of its peers have.
    pub expected: String,
    /// What it has. For `unknown`, the reason.
    pub found: String,
}

impl Difference {
    fn unknown(host: &Arc<Host>, why: String) -> Self {
        Self {
            database: None,
            table: None,
            host: Arc::clone(host),
            what: UNKNOWN.into(),
            expected: "an answer".into(),
            found: why,
        }
    }

    /// Whether it says only that the host could not be compared.
    pub fn is_unknown(&self) -> bool {
        self.what == UNKNOWN
    }

    pub(crate) fn is_about_whole_object(&self) -> bool {
        self.expected == PRESENT || self.found == PRESENT
    }

    fn is_about_unset_setting(&self) -> bool {
        self.what.starts_with("setting ") && (self.expected == NOT_SET || self.found == NOT_SET)
    }

    /// Its table or database, as SQL would name it.
    pub(crate) fn object(&self) -> String {
        self.database.iter().chain(&self.table).map(|name| quote_identifier(name)).collect::<Vec<_>>().join(".")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thoroughness {
    /// For a diagnosis. It takes a replica's schema version on trust, and does not wait long for a server.
    Quick,
    Full,
}

#[derive(Debug, Default)]
pub(crate) struct Drift {
    /// In order.
    pub(crate) differences: Vec<Difference>,
    /// The names in the entries that were queued while the hosts were compared.
    pub(crate) changed_meanwhile: HashSet<String>,
    /// What the comparison does not cover.
    limits: Vec<String>,
}

impl Drift {
    pub(crate) fn note_on_unknown_hosts(&self) -> Option<String> {
        let unknown: Vec<_> = self.differences.iter().filter(|difference| difference.is_unknown()).collect();
        let why = unknown.first()?.found.trim_end_matches('.');
        let mut hosts: Vec<_> = unknown.iter().map(|difference| &difference.host).collect();
        hosts.sort();
        hosts.dedup();
        Some(format!("the schema of {} could not be compared: {why}", some_of(hosts)))
    }
}

/// The tables and the database that an entry acts on.
pub(crate) fn names_in(entry: &Submission) -> Vec<String> {
    let statement = entry.statement();
    statement.tables().into_iter().chain(statement.database()).map(|object| object.name).collect()
}

impl Replication {
    /// How the hosts' schemas differ now. It compares everything if `options` has a way to ask the servers, and otherwise the
    /// replicated tables. [`gaps`](Self::gaps) says what it leaves out.
    pub async fn schema_drift(&self, options: &Options) -> Result<Vec<Difference>> {
        let reading = self.read_with_surroundings(options.stuck_after).await?;
        let tables = &reading.surroundings.tables;
        if !tables.are_recorded && tables.all.is_empty() {
            return Err(QueueError::NotRecorded { what: "replicated tables", store: self.queue.store().describe() });
        }
        let drift = self.drift(&reading, options, Thoroughness::Full).await?;
        for limit in drift.limits.into_iter().chain(reading.notes().iter().cloned()) {
            self.gaps().add(Gap::Recorded(limit));
        }
        Ok(drift.differences)
    }

    pub(crate) async fn drift(
        &self,
        reading: &Reading,
        options: &Options,
        thoroughness: Thoroughness,
    ) -> Result<Drift> {
        let mut clusters = Clusters::of(reading, options);
        if let Some(history) = self.queue.history().filter(|_| clusters.are_ambiguous()) {
            for entry in history.submissions(&history.entry_names().await?).await?.iter().rev() {
                clusters.take_in_older_entry(&entry.submission);
            }
        }
        let mut drift = Drift::default();
        let mut answered = HashSet::new();
        // What a server says today does not belong with a snapshot of another time.
        match options.host_queries.as_deref().filter(|_| !reading.is_snapshot) {
            Some(_) if clusters.all.is_empty() => {
                drift.limits.push("only replicated tables were compared, since no entry and no config lists a cluster of several hosts".into());
            }
            Some(servers) => {
                answered = servers::compare(servers, &clusters, self.queue.secrets(), thoroughness, &mut drift).await
            }
            None => drift.limits.push(format!(
                "only replicated tables were compared; on a live ensemble, {HOST_QUERIES} compares the rest"
            )),
        }
        if answered.is_empty() || answered.len() < clusters.servers.len() {
            let from_znodes = self.compare_replicas(reading, &clusters, options, thoroughness).await?;
            drift
                .differences
                .extend(from_znodes.into_iter().filter(|difference| !answered.contains(&difference.host.id)));
        }
        drift
            .differences
            .retain(|difference| !options.drift_ignore.iter().any(|pattern| ignore::matches(pattern, difference)));
        drift.differences.sort();
        drift.differences.dedup_by(|next, one| {
            (&one.database, &one.table, &one.host, &one.what) == (&next.database, &next.table, &next.host, &next.what)
        });

        if !drift.differences.is_empty() && reading.database.is_none() {
            let mut names = self.queue.entry_names().await?;
            names.retain(|name| reading.entries.last().is_none_or(|newest| name.as_str() > newest.name()));
            let newer = self.queue.submissions(&names).await?;
            drift.changed_meanwhile = newer.iter().flat_map(|entry| names_in(&entry.submission)).collect();
        }
        Ok(drift)
    }
}
