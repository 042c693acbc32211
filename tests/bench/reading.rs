//! Reading one queue in every way.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use ddlq_tests::{Flavour, Proxy, Scene, Served, ZooKeeper, ddlq_command};

use crate::measure::{self, megabytes, quantile, repeated};
use crate::setup::{BEHIND, fill};

const ROUND_TRIP: Duration = Duration::from_millis(2);
const UNFINISHED_SQL: &str = "SELECT entry, host, status FROM system.distributed_ddl_queue WHERE status != 'Finished'";

pub const REPLAY: &str = "Replay, multi-reads";
pub const SINGLES: &str = "Replay, single requests";
pub const FLOOR: &str = "Floor, everything";
pub const ALL_COLUMNS: &str = "ddlq, all columns";
pub const UNFINISHED: &str = "ddlq, unfinished";
pub const ONE_ENTRY: &str = "ddlq, one entry";
pub const NEWEST: &str = "ddlq, newest ten";
pub const SERVED: &str = "ddlq serve, unfinished again";

pub struct Figures {
    pub milliseconds: f64,
    pub requests: usize,
    pub peak_megabytes: f64,
}

pub type Table = HashMap<&'static str, Figures>;

enum Work {
    Baseline(&'static str),
    /// With the number of rows that it must print.
    Query(&'static str, usize),
}

impl Work {
    fn command(&self, address: &str) -> Command {
        match self {
            Self::Query(sql, _) => ddlq_command(&["query", "--zookeeper", address, sql]),
            Self::Baseline(pattern) => {
                let mut command = Command::new(std::env::current_exe().unwrap());
                command.args(["baseline", pattern, address]);
                command
            }
        }
    }
}

/// Rounds rather than runs in a row, so that the JVM's warming and the machine's moods touch all alike.
fn medians(work: &[(&str, Work)], address: &str, is_large: bool) -> Vec<f64> {
    let (warm_up, rounds, singles_every) = if is_large { (1, 5, 5) } else { (3, 21, 7) };
    let mut times = vec![Vec::new(); work.len()];
    for round in 1 - warm_up..=rounds {
        for ((name, work), times) in work.iter().zip(&mut times) {
            if *name != SINGLES || round > 0 && round % singles_every == 0 {
                times.extend(Some(measure::time(work.command(address))).filter(|_| round > 0));
            }
        }
    }
    times.into_iter().map(|times| quantile(times, 0.5)).collect()
}

pub async fn run(zookeeper: &ZooKeeper, entries: usize, hosts: usize) -> Table {
    let (root, proxy) = (zookeeper.new_root().await, Proxy::start(zookeeper, Flavour::ZooKeeper).await);
    let (direct, distant) = (zookeeper.address() + &root, proxy.address(&root));
    proxy.set_round_trip(ROUND_TRIP);
    fill(&direct, entries, hosts).await;
    let work = [
        (REPLAY, Work::Baseline("multi")),
        (SINGLES, Work::Baseline("singles")),
        (FLOOR, Work::Baseline("floor")),
        ("Floor, statuses", Work::Baseline("statuses")),
        (ALL_COLUMNS, Work::Query("SELECT * FROM system.distributed_ddl_queue", entries * hosts)),
        (UNFINISHED, Work::Query(UNFINISHED_SQL, BEHIND)),
        (ONE_ENTRY, Work::Query("SELECT * FROM system.distributed_ddl_queue WHERE entry = 'query-0000000007'", hosts)),
        (NEWEST, Work::Query("SELECT * FROM system.ddl_entries ORDER BY entry DESC LIMIT 10", 10)),
    ];
    let times = medians(&work, &direct, entries > 1000);
    println!("\n### {entries} entries on {hosts} hosts\n");
    println!(
        "| Work | ms | Times faster | ms at 2 ms | Requests | MB moved | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let (mut table, traffic) = (Table::new(), || (proxy.requests(), proxy.bytes()));
    let mut record = |name, near: f64, far: f64, (requests, bytes): (usize, usize), peak: f64| {
        let (requests, moved, ratio) =
            (proxy.requests() - requests, (proxy.bytes() - bytes) as f64 / 1e6, times[0] / near);
        println!("| {name} | {near:.1} | {ratio:.2} | {far:.1} | {requests} | {moved:.2} | {peak:.0} |");
        table.insert(name, Figures { milliseconds: near, requests, peak_megabytes: peak });
    };
    for ((name, work), near) in work.iter().zip(&times) {
        let (lines, peak) = measure::lines_and_peak(work.command(&direct));
        assert_eq!(lines, if let Work::Query(_, rows) = work { *rows } else { 0 }, "{name}");
        let before = traffic();
        record(*name, *near, measure::time(work.command(&distant)), before, peak);
    }
    let (near_server, far_server) =
        (Served::start(&["--zookeeper", &direct]).await, Served::start(&["--zookeeper", &distant]).await);
    let ask = async |server: &Served| {
        assert_eq!(Scene::lines(&server.over_flight(UNFINISHED_SQL).await.unwrap()).len(), BEHIND)
    };
    ask(&near_server).await;
    ask(&far_server).await;
    let (near, before) = (repeated(21, async || ask(&near_server).await).await, traffic());
    let far = repeated(1, async || ask(&far_server).await).await;
    record(SERVED, near, far, before, megabytes(near_server.process.id(), "VmHWM:").unwrap());
    table
}
