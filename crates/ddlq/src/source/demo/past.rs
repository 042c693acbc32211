//! Writes a queue as if its entries had been run some time ago.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use ddlq_protocol::{Entry, HostId, Outcome, QueuePaths, Timestamp, Tracing};
use ddlq_store::{CreateMode, MemoryStore, Store};

use super::hosts;

const FAILURE: &str =
    "Code: 15. DB::Exception: Cannot add column coupon: column with this name already exists. (DUPLICATE_COLUMN)";

pub(super) struct PastEntry {
    pub(super) minutes_ago: u64,
    pub(super) statement: &'static str,
    /// What each host did: `+` finished, `x` failed, `>` is running it, `.` nothing.
    pub(super) results: &'static str,
}

impl PastEntry {
    fn created_at(&self, now: SystemTime) -> SystemTime {
        now - Duration::from_mins(self.minutes_ago)
    }
}

pub(super) fn set_clock(store: &MemoryStore, time: SystemTime) {
    store.set_time(Some(Timestamp::from(time).as_millis()));
}

pub(super) async fn write(store: &MemoryStore, entries: &[PastEntry], now: SystemTime) -> Result<()> {
    let hosts = hosts();
    let paths = QueuePaths::default();
    let session = store.session().await?;
    set_clock(store, now - Duration::from_hours(90 * 24));
    session.create_path(paths.queue()).await?;
    for host in &hosts {
        // Each announced itself when it started, also the one that is now down.
        let registration = paths.registration(&host.encode());
        session.create_path(&registration).await?;
        session.set(&registration, b"", None).await?;
    }
    for (past, number) in entries.iter().zip(1..) {
        set_clock(store, past.created_at(now));
        let entry = Entry {
            version: 5,
            query: past.statement.as_bytes().into(),
            hosts: hosts.iter().map(HostId::encode).collect(),
            initiator: hosts[0].encode(),
            settings: Some(format!("log_comment = 'migration-{number}'").into()),
            tracing: Some(Tracing::default()),
            initial_query_id: format!("demo-{number}").into(),
            ..Entry::default()
        };
        let name = session.create(&paths.new_entry(), &entry.to_bytes(), CreateMode::Sequential).await?;
        session.create_path(&paths.of(&name).active()).await?;
        session.create_path(&paths.of(&name).finished()).await?;

        let time_per_host = Duration::from_millis(if past.statement.contains("POPULATE") { 20_000 } else { 90 });
        for ((host, result), order) in hosts.iter().zip(past.results.chars()).zip(1..) {
            let outcome = match result {
                '+' => Outcome::SUCCESS,
                'x' => Outcome::failure(15, FAILURE),
                _ => continue,
            };
            set_clock(store, past.created_at(now) + time_per_host * order);
            session.create_if_missing(&paths.of(&name).mark(&host.encode()), &outcome.to_bytes()).await?;
        }
    }
    Ok(())
}
