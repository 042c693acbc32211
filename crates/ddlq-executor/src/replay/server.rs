//! What a replay asks a server. Every answer is checked to come from that very server.

use std::sync::Arc;
use std::time::Duration;

use ddlq_protocol::escape::quote_string;
use ddlq_protocol::replication::declared_uuid;
use ddlq_protocol::{HostId, ObjectName, Statement};
use ddlq_queue::{Host, Queue, ServerIdentity, Submission};

use crate::engine::clickhouse::database_of;
use crate::{ClickHouseEngine, Error, HostUrls, Result};

const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Server<'a> {
    identity: ServerIdentity,
    urls: &'a HostUrls,
}

/// Where a host stands in an entry's cluster, by its own config.
#[derive(Default)]
pub(super) struct Place {
    /// The replicas of its shard, itself among them. Empty if its config does not have it in exactly one shard.
    pub(super) shard: Vec<HostId>,
    pub(super) database: Option<String>,
}

impl<'a> Server<'a> {
    pub(super) async fn reach(queue: &Queue, urls: &'a HostUrls, host: &Arc<Host>) -> Result<Self> {
        let identity = queue.server_identities(std::slice::from_ref(host)).await?.remove(0);
        let server = Self { identity, urls };
        server.identity.select(urls, "SELECT 1", PATIENCE).await.map_err(|why| server.unreachable(&why))?;
        Ok(server)
    }

    pub(super) fn engine(&self) -> Result<ClickHouseEngine> {
        let address = self.identity.host.address().ok_or_else(|| self.unreachable("its id is malformed"))?;
        self.urls.engine(&address).map_err(|why| self.unreachable(&why.0))
    }

    fn unreachable(&self, why: &str) -> Error {
        Error::Refused(format!("{} cannot be reached safely: {why}", self.identity.host))
    }

    /// The rows of `sql`, which has this many columns.
    async fn rows(&self, sql: &str, columns: usize) -> Result<Vec<Vec<String>>> {
        // The server's UUID comes with each row, so there is always one more, which is marked.
        let texts = vec!["''"; columns].join(", ");
        let sql = format!("SELECT 1 AS is_row, * FROM ({sql}) UNION ALL SELECT 0, {texts}");
        let rows = self.identity.select(self.urls, &sql, PATIENCE).await.map_err(|why| self.unreachable(&why))?;
        Ok(rows
            .into_iter()
            .filter(|row| row.len() == columns + 1 && row[0] == "1")
            .map(|row| row[1..].to_vec())
            .collect())
    }

    pub(super) async fn place_for(&self, entry: &Submission) -> Result<Place> {
        let sql = format!(
            "SELECT toString(shard_num), host_name, toString(port), default_database FROM system.clusters WHERE cluster = {}",
            quote_string(&entry.cluster)
        );
        let rows = self.rows(&sql, 4).await?;
        let address = |row: &Vec<String>| HostId::new(&row[1], row[2].parse().unwrap_or(0));
        let own: Vec<_> = rows.iter().filter(|row| self.identity.host.is(&address(row))).collect();
        let [own] = own[..] else { return Ok(Place::default()) };
        let shard = rows.iter().filter(|row| row[0] == own[0]).map(address).collect();
        Ok(Place { shard, database: Some(own[3].clone()).filter(|database| !database.is_empty()) })
    }

    /// The present definition of `table`, unless that is gone or is not the one that `create` made.
    pub(super) async fn definition_of(&self, table: &ObjectName, create: &Statement<'_>) -> Result<Option<String>> {
        let mut condition = format!("database = {} AND name = {}", database_of(table, None), quote_string(&table.name));
        if let Some(uuid) = declared_uuid(create) {
            // Not every kind of database shows its tables' UUIDs.
            condition = format!("toString(uuid) = {} OR (empty(uuid) AND {condition})", quote_string(&uuid));
        }
        let mut rows = self.rows(&format!("SELECT create_table_query FROM system.tables WHERE {condition}"), 1).await?;
        Ok(rows.pop().and_then(|mut row| row.pop()))
    }

    /// In order.
    pub(super) async fn columns_of(&self, table: &ObjectName, place: &Place) -> Result<Vec<String>> {
        let database = database_of(table, place.database.as_deref());
        let sql = format!(
            "SELECT name FROM system.columns WHERE database = {database} AND table = {}",
            quote_string(&table.name)
        );
        Ok(self.rows(&sql, 1).await?.concat())
    }
}
