//! `system.clusters` and `system.macros`: what the server's configuration says.

use std::sync::Arc;

use datafusion::common::Result;
use ddlq_protocol::Replica;
use futures::{StreamExt, stream};

use crate::adapter::{Column, Note, Rows, Scan, SystemTable, Type};

pub(super) struct Clusters;

pub(super) struct Member {
    cluster: String,
    shard_num: usize,
    shard_name: String,
    shard_weight: u32,
    internal_replication: bool,
    replica_num: usize,
    replica: Replica,
}

impl SystemTable for Clusters {
    type Row = Member;
    const NAME: &'static str = "clusters";
    const NOTES: &'static [Note] = &[Note {
        words: &["host_address", "is_local", "errors_count", "slowdowns_count", "estimated_recovery_time"],
        text: "only a server knows host_address, is_local and the counts of errors in clusters, so they are NULL here",
    }];
    const COLUMNS: &'static [Column<Member>] = &[
        Column::new("cluster", Type::Text, |member: &Member| (&member.cluster).into()),
        Column::new("shard_num", Type::UInt32, |member: &Member| member.shard_num.into()),
        Column::new("shard_weight", Type::UInt32, |member: &Member| member.shard_weight.into()),
        Column::new("internal_replication", Type::UInt8, |member: &Member| member.internal_replication.into()),
        Column::new("replica_num", Type::UInt32, |member: &Member| member.replica_num.into()),
        Column::new("host_name", Type::Text, |member: &Member| (&member.replica.host.name).into()),
        Column::new("port", Type::UInt16, |member: &Member| member.replica.host.port.into()),
        Column::new("user", Type::Text, |member: &Member| (&member.replica.user).into()),
        Column::new("default_database", Type::Text, |member: &Member| {
            member.replica.default_database.as_deref().unwrap_or("").into()
        }),
        Column::new("shard_name", Type::Text, |member: &Member| (&member.shard_name).into()),
        Column::unknown("host_address", Type::Text),
        Column::unknown("is_local", Type::UInt8),
        Column::unknown("errors_count", Type::UInt32),
        Column::unknown("slowdowns_count", Type::UInt32),
        Column::unknown("estimated_recovery_time", Type::UInt32),
        // The next eight are for the clusters of Replicated databases. ClickHouse gives a configured one these values.
        Column::new("database_shard_name", Type::Text, |_| "".into()),
        Column::new("database_replica_name", Type::Text, |_| "".into()),
        Column::new("replica_group", Type::Text, |_| "".into()),
        Column::new("is_shared_catalog_cluster", Type::UInt8, |_| false.into()),
        Column::unknown("is_active", Type::UInt8),
        Column::unknown("unsynced_after_recovery", Type::UInt8),
        Column::unknown("replication_lag", Type::UInt32),
        Column::unknown("recovery_time", Type::UInt64),
        Column::new("name", Type::Text, |member: &Member| (&member.cluster).into()),
    ];

    fn plan(_: &Scan) -> Result<String> {
        Ok("configuration".into())
    }

    fn rows(scan: Arc<Scan>) -> Rows<Member> {
        let mut members = Vec::new();
        for (name, cluster) in &scan.options.topology.clusters {
            for (shard, shard_num) in cluster.shards.iter().zip(1..) {
                let shard_name = scan.options.shard_names.get(&(name.clone(), shard_num));
                members.extend(shard.replicas.iter().zip(1..).map(|(replica, replica_num)| Member {
                    cluster: name.clone(),
                    shard_num,
                    shard_name: shard_name.cloned().unwrap_or_default(),
                    shard_weight: shard.weight,
                    internal_replication: shard.internal_replication,
                    replica_num,
                    replica: replica.clone(),
                }));
            }
        }
        stream::iter([Ok(members)]).boxed()
    }
}

pub(super) struct Macros;

type Macro = (String, String);

impl SystemTable for Macros {
    type Row = Macro;
    const NAME: &'static str = "macros";
    const COLUMNS: &'static [Column<Macro>] = &[
        Column::new("macro", Type::Text, |(name, _): &Macro| name.into()),
        Column::new("substitution", Type::Text, |(_, value): &Macro| value.into()),
    ];

    fn plan(scan: &Scan) -> Result<String> {
        Clusters::plan(scan)
    }

    fn rows(scan: Arc<Scan>) -> Rows<Macro> {
        let secrets = scan.queue.secrets();
        let shown = |(name, value): (&String, &String)| (name.clone(), secrets.setting(name, value));
        stream::iter([Ok(scan.options.topology.macros.iter().map(shown).collect())]).boxed()
    }
}
