//! One statement of a replay.

use std::fmt;
use std::sync::Arc;

use ddlq_protocol::mask::HIDDEN;
use ddlq_protocol::{Entry, Statement};
use ddlq_queue::option_names::HOST_QUERIES;
use ddlq_queue::{Host, Lack, LaterDefinition, Queue, Secrets};

use super::adapt;
use super::server::Server;
use crate::{Error, HostUrls, Result};

/// A statement to run. Its `Debug` output leaves out the text, which may hold secrets.
pub struct ReplayStep {
    pub(super) lack: Lack,
    /// As it is stored, and so masked only if a history has it so.
    pub(super) entry: Entry,
    /// Without ON CLUSTER, and adapted as far as can be done beforehand.
    pub(super) sql: String,
    definition_from: Option<Arc<Host>>,
    obstacle: Option<String>,
    secrets: Secrets,
}

impl fmt::Debug for ReplayStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReplayStep").field("lack", &self.lack).finish_non_exhaustive()
    }
}

impl ReplayStep {
    pub(super) async fn read(queue: &Queue, lack: &Lack, servers: Option<&HostUrls>) -> Result<Self> {
        let submission = &lack.entry.submission;
        let source = queue.history().filter(|_| lack.is_cleaned).unwrap_or_else(|| queue.clone());
        let node = source.reader().get(&queue.paths().entry(&submission.name)).await?;
        let Some(node) = node.filter(|node| node.stat.czxid == submission.czxid) else {
            return Err(Error::Refused(format!("{} was cleaned just now; look again", submission.name)));
        };
        let (entry, fault) = Entry::salvage(&node.data);
        let mut sql = Statement::new(&entry.query_text()).without_on_cluster();
        if let Some(name) = &lack.adaptation.table_name {
            sql = adapt::with_table_name(&sql, name);
        }
        if lack.adaptation.may_be_there {
            sql = adapt::with_conditions(&sql);
        }
        let mut step =
            Self { lack: lack.clone(), entry, sql, definition_from: None, obstacle: None, secrets: queue.secrets() };
        if let Some(fault) = fault {
            step.obstacle = Some(fault.to_string());
        } else if str::from_utf8(&step.entry.query).is_err() {
            step.obstacle = Some("its statement is not UTF-8".into());
        } else if let Some(later) = &lack.adaptation.later_definition {
            step.obstacle = step.take_definition_from(queue, later, servers).await.err();
        }
        // A server hides secrets in a definition too.
        let may_be_masked = queue.store().frozen_at().is_some() || lack.is_cleaned || step.definition_from.is_some();
        let settings = step.entry.setting_pairs();
        if may_be_masked
            && [&step.sql].into_iter().chain(settings.iter().map(|(_, value)| value)).any(|text| text.contains(HIDDEN))
        {
            step.obstacle = Some(format!("a secret in it is known only as {HIDDEN}"));
        }
        Ok(step)
    }

    /// The error says why that cannot be done.
    async fn take_definition_from(
        &mut self,
        queue: &Queue,
        later: &LaterDefinition,
        servers: Option<&HostUrls>,
    ) -> Result<(), String> {
        let peer = &later.replica;
        let needs = format!("its shard has altered the table since, so it needs the definition that {peer} has now");
        let servers = servers.filter(|_| queue.store().frozen_at().is_none());
        let servers = servers.ok_or_else(|| format!("{needs}, which takes the live ensemble and {HOST_QUERIES}"))?;
        let fetch = async {
            Server::reach(queue, servers, peer).await?.definition_of(&later.table, &Statement::new(&self.sql)).await
        };
        if let Some(definition) = fetch.await.map_err(|error| format!("{needs}, but {error}"))? {
            self.sql = adapt::with_definition(&self.sql, &definition);
            self.definition_from = Some(Arc::clone(peer));
        }
        Ok(())
    }

    /// The entry, and how the host came to lack it.
    pub fn lack(&self) -> &Lack {
        &self.lack
    }

    /// The statement without ON CLUSTER, masked unless the queue shows secrets.
    pub fn statement(&self) -> String {
        self.secrets.statement(&self.sql)
    }

    /// The settings that it runs with, masked likewise.
    pub fn settings(&self) -> Vec<(String, String)> {
        let masked = |(name, value): (String, String)| (name.clone(), self.secrets.setting(&name, &value));
        self.entry.setting_pairs().into_iter().map(masked).collect()
    }

    /// Set if the statement has this replica's present definition of the table, in place of its own.
    pub fn definition_from(&self) -> Option<&Arc<Host>> {
        self.definition_from.as_ref()
    }

    /// Why it cannot be run, if it cannot. A replay stops there.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }
}
