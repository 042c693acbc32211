//! The demo's replicated table and its Replicated database.
//!
//! On the first shard of `shop.payments`, a change of type has been failing for three hours. On the second, and in the
//! database `analytics`, the host that is down has fallen behind.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use chrono_tz::Tz;
use ddlq_protocol::replication::{DatabasePaths, TablePaths, names};
use ddlq_protocol::{Entry, HostId, Outcome, Timestamp, Tracing, entry_name, path};
use ddlq_store::{CreateMode, MemoryStore, Session, Store};

use super::hosts;
use super::past::set_clock;

const DOWN: &str = "ch-4";
const CREATED_MINUTES_AGO: u64 = 30 * 24 * 60;
const MUTATED_MINUTES_AGO: u64 = 180;
const TABLE_UUID: &str = "6f1c2a9e-54d0-4b7a-9c13-2e8f0a7d41b5";
const METADATA: &str = "metadata format version: 1\nmode: 0\nprimary key: id\ndata format version: 1\n";
const COLUMNS: &str = "columns format version: 1\n2 columns:\n`id` UInt64\n`reference` UInt64\n";

const DATABASE: DatabasePaths = DatabasePaths("/clickhouse/databases/analytics");
const DATABASE_UUID: &str = "b83d57c4-0e6a-4f29-8d71-95c3a1e6f024";

struct PastStatement {
    minutes_ago: u64,
    statement: &'static str,
    is_committed: bool,
}

const DATABASE_LOG: &[PastStatement] = &[
    PastStatement {
        minutes_ago: 1400,
        statement: "CREATE TABLE visits (`id` UInt64, `page` String) ENGINE = MergeTree ORDER BY id",
        is_committed: true,
    },
    PastStatement { minutes_ago: 10, statement: "ALTER TABLE visits (ADD COLUMN `page` String)", is_committed: false },
    PastStatement {
        minutes_ago: 9,
        statement: "ALTER TABLE visits (ADD COLUMN `referrer` String)",
        is_committed: true,
    },
];

/// Writes znodes with times in the past.
struct Writer<'a> {
    store: &'a MemoryStore,
    session: Arc<dyn Session>,
    now: SystemTime,
}

pub async fn write(store: &MemoryStore, now: SystemTime) -> Result<()> {
    let writer = Writer { store, session: store.session().await?, now };
    let hosts = hosts();
    let (first_shard, second_shard) = hosts.split_at(2);
    writer.shard_with_stuck_mutation(TablePaths("/clickhouse/tables/1/shop/payments"), first_shard).await?;
    writer.shard_with_a_host_down(TablePaths("/clickhouse/tables/2/shop/payments"), second_shard).await?;
    writer.database(&hosts).await
}

impl Writer<'_> {
    /// Returns that time as ClickHouse writes it in a task.
    fn go_back(&self, minutes: u64) -> String {
        let time = self.now - Duration::from_mins(minutes);
        set_clock(self.store, time);
        Timestamp::from(time).in_zone(Tz::UTC).format("%F %T").to_string()
    }

    async fn put(&self, path: &str, data: impl AsRef<[u8]>) -> Result<()> {
        if let Some((parent, _)) = path::split(path) {
            self.session.create_path(parent).await?;
        }
        if !self.session.create_if_missing(path, data.as_ref()).await? {
            self.session.set(path, data.as_ref(), None).await?;
        }
        Ok(())
    }

    async fn mark_alive(&self, path: &str, host: &HostId) -> Result<()> {
        if host.name != DOWN {
            self.session.create(path, b"", CreateMode::Ephemeral).await?;
        }
        Ok(())
    }

    async fn table(&self, table: TablePaths<'_>, hosts: &[HostId]) -> Result<()> {
        self.go_back(CREATED_MINUTES_AGO);
        for name in [names::LOG, names::MUTATIONS, names::LOST_PART_COUNT].iter().chain(&names::TABLE_SIGNS) {
            self.put(&table.child(name), "").await?;
        }
        self.put(&table.child(names::METADATA), METADATA).await?;
        self.put(&table.child(names::COLUMNS), COLUMNS).await?;
        for host in hosts {
            let node = |name| table.under_replica(&host.name, name);
            self.put(&node(names::METADATA), METADATA).await?;
            self.put(&node(names::COLUMNS), COLUMNS).await?;
            let address =
                format!("host: {}\nport: 9009\ntcp_port: {}\ndatabase: shop\ntable: payments\n", host.name, host.port);
            self.put(&node(names::HOST), address).await?;
            self.put(&node(names::CREATOR_INFO), format!("{TABLE_UUID}|{}", host.name)).await?;
            for name in
                [names::IS_LOST, names::LOG_POINTER, names::METADATA_VERSION, names::MIN_UNPROCESSED_INSERT_TIME]
            {
                self.put(&node(name), "0").await?;
            }
            for name in [names::MUTATION_POINTER, names::QUEUE, names::PARTS] {
                self.put(&node(name), "").await?;
            }
            self.mark_alive(&node(names::IS_ACTIVE), host).await?;
        }
        Ok(())
    }

    async fn shard_with_stuck_mutation(&self, table: TablePaths<'_>, hosts: &[HostId]) -> Result<()> {
        self.table(table, hosts).await?;
        let time = self.go_back(MUTATED_MINUTES_AGO);
        let mutation = format!(
            "format version: 1\ncreate time: {time}\nsource replica: ch-1\nblock numbers count: 1\nall\t8\n\
             commands: (MODIFY COLUMN `reference` UInt64)\nalter version: 1"
        );
        self.put(&path::join(&table.child(names::MUTATIONS), "0000000000"), mutation).await?;
        self.put(&table.child(names::METADATA), METADATA).await?;
        let task = task(&time, "ch-1", "mutate\nall_0_7_2\nto\nall_0_7_2_8\nalter_version\n1");
        self.put(&table.log_record(11), &task).await?;
        for host in hosts {
            let node = |name| table.under_replica(&host.name, name);
            self.put(&path::join(&node(names::PARTS), "all_0_7_2"), "").await?;
            self.put(&path::join(&node(names::QUEUE), "queue-0000000011"), &task).await?;
            self.put(&node(names::LOG_POINTER), "12").await?;
            self.put(&node(names::METADATA_VERSION), "1").await?;
        }
        Ok(())
    }

    async fn shard_with_a_host_down(&self, table: TablePaths<'_>, hosts: &[HostId]) -> Result<()> {
        const MISSED_INSERTS: u64 = 14;
        self.table(table, hosts).await?;
        for number in 0..MISSED_INSERTS {
            let time = self.go_back(MISSED_INSERTS - number);
            self.put(&table.log_record(number), task(&time, "ch-3", &format!("get\nall_{number}_{number}_0"))).await?;
        }
        self.put(&table.under_replica("ch-3", names::LOG_POINTER), MISSED_INSERTS.to_string()).await
    }

    async fn database(&self, hosts: &[HostId]) -> Result<()> {
        let full_names: Vec<_> =
            hosts.iter().zip([1, 1, 2, 2]).map(|(host, shard)| format!("{shard}|{}", host.name)).collect();
        self.go_back(CREATED_MINUTES_AGO);
        self.put(DATABASE.0, "DatabaseReplicated").await?;
        self.put(&DATABASE.child(names::DATABASE_NAME), "analytics").await?;
        self.put(&DATABASE.child(names::LOGS_TO_KEEP), "1000").await?;
        for (host, full_name) in hosts.iter().zip(&full_names) {
            let directory = DATABASE.replica(full_name);
            self.put(&directory, format!("{}:{DATABASE_UUID}", host.encode())).await?;
            self.put(&path::join(&directory, names::REPLICA_GROUP), "").await?;
            self.mark_alive(&path::join(&directory, names::ACTIVE), host).await?;
        }

        let log = DATABASE.log();
        for (past, number) in DATABASE_LOG.iter().zip(1..) {
            self.go_back(past.minutes_ago);
            let name = entry_name(number);
            let entry = Entry {
                version: 5,
                query: past.statement.as_bytes().into(),
                initiator: hosts[0].encode(),
                tracing: Some(Tracing::default()),
                ..Entry::default()
            };
            self.put(&log.entry(&name), entry.to_bytes()).await?;
            self.put(&log.of(&name).active(), "").await?;
            self.put(&log.of(&name).finished(), "").await?;
            if !past.is_committed {
                continue;
            }
            self.put(&log.of(&name).committed(), &full_names[0]).await?;
            self.put(&DATABASE.child(names::MAX_LOG_PTR), number.to_string()).await?;
            // The host that is down saw only the first.
            for (_, full_name) in hosts.iter().zip(&full_names).filter(|(host, _)| host.name != DOWN || number == 1) {
                self.put(&log.of(&name).mark(full_name), Outcome::SUCCESS.to_bytes()).await?;
                self.put(&path::join(&DATABASE.replica(full_name), names::LOG_PTR), number.to_string()).await?;
            }
        }
        let definition =
            "ATTACH TABLE _ (`id` UInt64, `page` String, `referrer` String) ENGINE = MergeTree ORDER BY id";
        self.put(&path::join(&DATABASE.child(names::METADATA), "visits"), definition).await
    }
}

fn task(time: &str, source_replica: &str, body: &str) -> String {
    format!("format version: 4\ncreate_time: {time}\nsource replica: {source_replica}\nblock_id: \n{body}\n")
}
