//! Asking a ClickHouse server for what only it knows.
//!
//! A template or a load balancer can lead to another server than the one meant. So an answer counts only if it comes with
//! the UUID that is in the host's marker.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::escape::unescape;
use ddlq_protocol::{HostId, mask};
use futures::future::BoxFuture;

use crate::on_cluster::registry::Presence;
use crate::text::shorten;
use crate::{Host, Queue, Secrets};

/// A sick server must not hold up a diagnosis.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);
/// How many are asked at once. A bad day must not become a flood of requests.
pub(crate) const MAX_QUESTIONS: usize = 20;

/// A way to send SQL to the server behind a host id. `ddlq_executor::HostUrls` is one.
pub trait HostQueries: Debug + Send + Sync + RefUnwindSafe {
    /// Runs a short statement, and returns its result as TabSeparated. The error says why there is none.
    fn query<'a>(&'a self, host: &'a HostId, sql: &'a str) -> BoxFuture<'a, Result<String, String>>;

    /// Whether the user gave this very host's address, so that it can be trusted without a marker.
    fn is_pinned(&self, host: &HostId) -> bool;
}

/// What the registry says of the server behind a host id.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerIdentity {
    /// The host.
    pub host: Arc<Host>,
    /// The UUID in its marker, if it has one.
    pub uuid: Option<String>,
    /// Whether it has ever announced itself, which servers from before late 2024 do not.
    pub uses_registry: bool,
    /// Whether a ddlq worker serves the id. Then `uuid` is the worker's.
    pub is_ddlq_worker: bool,
}

impl ServerIdentity {
    pub(crate) fn new(host: &Arc<Host>, presence: &Presence) -> Self {
        Self {
            host: Arc::clone(host),
            uuid: presence.server_uuid.clone(),
            uses_registry: presence.announced_at.is_some(),
            is_ddlq_worker: presence.is_ddlq_worker,
        }
    }

    /// Checks that `servers` leads to this very server. The error says why it may not.
    pub async fn verify(&self, servers: &dyn HostQueries) -> Result<(), String> {
        self.select(servers, "SELECT 1", PATIENCE).await.map(drop)
    }

    /// The rows of a query on this very server, not masked. The query must give at least one row, since the server's UUID comes
    /// with it. The error says why there is no answer to believe.
    pub async fn select(
        &self,
        servers: &dyn HostQueries,
        sql: &str,
        patience: Duration,
    ) -> Result<Vec<Vec<String>>, String> {
        // A ddlq worker's marker says nothing of the server behind it.
        let server_uuid = self.uuid.clone().filter(|_| !self.is_ddlq_worker);
        let question = Question { host: Arc::clone(&self.host), server_uuid, sql: sql.into() };
        question.rows(servers, patience).await.map_err(|refusal| match refusal {
            Answer::Missing(why) => why,
            _ => "it has no marker to check the server against, so give its own address, as HOST:PORT=URL".into(),
        })
    }
}

impl Queue {
    /// One item for each of `hosts`.
    pub async fn server_identities(&self, hosts: &[Arc<Host>]) -> crate::Result<Vec<ServerIdentity>> {
        let ids: Vec<_> = hosts.iter().map(|host| host.id.clone()).collect();
        let presences = self.presences(&ids).await?;
        Ok(hosts.iter().zip(&presences).map(|(host, presence)| ServerIdentity::new(host, presence)).collect())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub(crate) host: Arc<Host>,
    /// From the host's marker.
    pub(crate) server_uuid: Option<String>,
    /// It gives exactly one row.
    pub(crate) sql: String,
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    /// The cells of that row, masked.
    Row(Vec<String>),
    /// Something answers, but nothing shows that it is that host's server.
    Unproven,
    /// Why there is no answer.
    Missing(String),
}

impl Question {
    pub(crate) async fn ask(&self, servers: &dyn HostQueries, secrets: Secrets) -> Answer {
        match self.rows(servers, PATIENCE).await {
            Ok(rows) => {
                Answer::Row(rows.iter().take(1).flatten().map(|cell| secrets.text(cell, mask::message)).collect())
            }
            Err(refusal) => refusal,
        }
    }

    /// All rows of the answer, not masked. The error is never a row.
    async fn rows(&self, servers: &dyn HostQueries, patience: Duration) -> Result<Vec<Vec<String>>, Answer> {
        let address = self.host.address().ok_or(Answer::Missing("its id is malformed".into()))?;
        // Old servers have no marker, and no such function.
        let uuid = if self.server_uuid.is_some() { "toString(serverUUID())" } else { "''" };
        let sql = format!("SELECT {uuid}, * FROM ({})", self.sql);
        let text = match tokio::time::timeout(patience, servers.query(&address, &sql)).await {
            Ok(Ok(text)) => text,
            Ok(Err(why)) => return Err(Answer::Missing(shorten(&mask::message(&why), 300))),
            Err(_) => return Err(Answer::Missing(format!("no answer came in {} s", patience.as_secs()))),
        };
        match &self.server_uuid {
            Some(expected) if !text.starts_with(&format!("{expected}\t")) => {
                Err(Answer::Missing("its address leads to a server whose UUID is not the one in its marker".into()))
            }
            None if !servers.is_pinned(&address) => Err(Answer::Unproven),
            _ => {
                let cell = |cell: &str| String::from_utf8_lossy(&unescape(cell.as_bytes())).into_owned();
                Ok(text.lines().map(|line| line.split('\t').skip(1).map(cell).collect()).collect())
            }
        }
    }
}
