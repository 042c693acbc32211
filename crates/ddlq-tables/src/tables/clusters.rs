//! `system.clusters`.

use datafusion::arrow::datatypes::DataType;
use ddlq_protocol::Replica;

use super::prelude::*;

#[derive(Clone)]
pub(super) struct Member {
    cluster: String,
    shard_num: u32,
    shard_name: String,
    shard_weight: u32,
    internal_replication: bool,
    replica_num: u32,
    replica: Replica,
}

pub(super) struct Clusters {
    members: Vec<Member>,
}

impl Clusters {
    pub(super) fn new(sources: &Sources) -> Self {
        let mut members = Vec::new();
        for (name, cluster) in &sources.options.topology.clusters {
            for (shard, shard_num) in cluster.shards.iter().zip(1..) {
                let shard_name = sources.options.shard_names.get(&(name.clone(), shard_num as usize));
                for (replica, replica_num) in shard.replicas.iter().zip(1..) {
                    members.push(Member {
                        cluster: name.clone(),
                        shard_num,
                        shard_name: shard_name.cloned().unwrap_or_default(),
                        shard_weight: shard.weight,
                        internal_replication: shard.internal_replication,
                        replica_num,
                        replica: replica.clone(),
                    });
                }
            }
        }
        Self { members }
    }
}

type Column = adapter::Column<Member>;

impl SystemTable for Clusters {
    type Row = Member;
    type Stage = ();

    const NAME: &str = "clusters";
    const DESCRIPTION: &str = "One row for each replica of each cluster in the server's config.";
    const NOTES: &[Note] = &[Note {
        words: &["host_address", "is_local", "errors_count", "slowdowns_count", "estimated_recovery_time"],
        text: "only a server knows host_address, is_local and the counts of errors in clusters, so they are NULL here",
    }];

    fn columns() -> Vec<Column> {
        vec![
            Column::text("cluster", "The cluster's name", |row| &row.cluster),
            Column::uint32("shard_num", "The shard's number, from 1", |row| row.shard_num),
            Column::uint32("shard_weight", "Its share of writes", |row| row.shard_weight),
            Column::uint8("internal_replication", "1 if its tables replicate by themselves", |row| {
                u8::from(row.internal_replication)
            }),
            Column::uint32("replica_num", "The replica's number in the shard, from 1", |row| row.replica_num),
            Column::text("host_name", "The replica's host", |row| &row.replica.host.name),
            Column::uint16("port", "Its port", |row| row.replica.host.port),
            Column::text("user", "The user that servers connect to it as", |row| &row.replica.user),
            Column::text("default_database", "Its database of unqualified names, or empty", |row| {
                row.replica.default_database.as_deref().unwrap_or("")
            }),
            Column::text("shard_name", "The shard's name, or empty", |row| &row.shard_name),
            Column::unknown("host_address", DataType::Utf8),
            Column::unknown("is_local", DataType::UInt8),
            Column::unknown("errors_count", DataType::UInt32),
            Column::unknown("slowdowns_count", DataType::UInt32),
            Column::unknown("estimated_recovery_time", DataType::UInt32),
            // The next eight are for the clusters of Replicated databases. ClickHouse gives a configured one these values.
            Column::text("database_shard_name", "Empty", |_| ""),
            Column::text("database_replica_name", "Empty", |_| ""),
            Column::text("replica_group", "Empty", |_| ""),
            Column::uint8("is_shared_catalog_cluster", "0", |_| 0_u8),
            Column::unknown("is_active", DataType::UInt8),
            Column::unknown("unsynced_after_recovery", DataType::UInt8),
            Column::unknown("replication_lag", DataType::UInt32),
            Column::unknown("recovery_time", DataType::UInt64),
            Column::text("name", "The same as cluster", |row| &row.cluster),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok("configuration".into())
    }

    fn rows(&self, _: Arc<ScanOf<Self>>) -> Rows<Member> {
        let members = self.members.clone();
        all_at_once(async { Ok(members) })
    }
}
