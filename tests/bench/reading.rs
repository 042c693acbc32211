//! Reading one queue in every way.

use std::process::Command;
use std::time::Duration;

use ddlq_tests::{ClickHouse, Flavour, Proxy, Scene, Served, ZooKeeper};

use crate::builds::Build;
use crate::measure::{self, megabytes, quantile, repeated};
use crate::setup::{BEHIND, fill};

const ROUND_TRIP: Duration = Duration::from_millis(2);
const ALL_COLUMNS_SQL: &str = "SELECT * FROM system.distributed_ddl_queue";
const UNFINISHED_SQL: &str = "SELECT entry, host, status FROM system.distributed_ddl_queue WHERE status != 'Finished'";
const ONE_ENTRY_SQL: &str = "SELECT * FROM system.distributed_ddl_queue WHERE entry = 'query-0000000007'";
const NEWEST_SQL: &str = "SELECT * FROM system.ddl_entries ORDER BY entry DESC LIMIT 10";
/// The real server takes seconds for a query, so it joins only one round in so many.
const CLICKHOUSE_EVERY: usize = 5;

pub const CLICKHOUSE: &str = "ClickHouse";
pub const BARE_CLIENT: &str = "Bare client";

pub const REPLAY: &str = "replay";
pub const FLOOR: &str = "floor for all columns";
pub const STATUS_FLOOR: &str = "floor for statuses";
pub const ALL_COLUMNS: &str = "all columns";
pub const UNFINISHED: &str = "unfinished";
pub const ONE_ENTRY: &str = "one entry";
pub const NEWEST: &str = "newest ten";
pub const SELECT_ONE: &str = "`SELECT 1`";
pub const SERVED: &str = "unfinished again on `serve`";

#[derive(Default)]
pub struct Figures {
    pub milliseconds: f64,
    /// The rest is not measured of ClickHouse.
    pub distant: DistantRun,
    pub peak_megabytes: f64,
}

/// One run through the proxy.
#[derive(Default)]
pub struct DistantRun {
    milliseconds: f64,
    pub requests: usize,
    bytes: usize,
}

struct Row {
    who: &'static str,
    what: &'static str,
    figures: Figures,
}

pub struct Table(Vec<Row>);

impl Table {
    pub fn get(&self, who: &str, what: &str) -> Option<&Figures> {
        Some(&self.0.iter().find(|row| row.who == who && row.what == what)?.figures)
    }

    fn print(&self) {
        println!("| Work | ms | Times faster than the replay | ms at 2 ms | Requests | MB moved | Peak MB |");
        println!("|---|--:|--:|--:|--:|--:|--:|");
        let replay = self.get(BARE_CLIENT, REPLAY).unwrap().milliseconds;
        for Row { who, what, figures: Figures { milliseconds, distant, peak_megabytes } } in &self.0 {
            print!("| {who}, {what} | {milliseconds:.1} | {:.2} ", replay / milliseconds);
            if *who == CLICKHOUSE {
                println!("| | | | |");
            } else {
                let moved = distant.bytes as f64 / 1e6;
                println!("| {:.1} | {} | {moved:.2} | {peak_megabytes:.0} |", distant.milliseconds, distant.requests);
            }
        }
    }
}

struct Work {
    who: &'static str,
    what: &'static str,
    way: Way,
    /// How many it must give.
    rows: usize,
}

enum Way {
    /// A process, which is given the ensemble's address.
    Process(Box<dyn Fn(&str) -> Command>),
    /// A query over HTTP, of a server that is connected to the ensemble itself.
    Server { url: String, sql: &'static str },
    /// The unfinished rows over Flight SQL, of a server on the ensemble and of one behind the proxy.
    Flight { near: Box<Served>, distant: Box<Served> },
}

impl Work {
    fn of_bare_client(what: &'static str, pattern: &'static str) -> Self {
        let command = move |address: &str| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args(["baseline", pattern, address]);
            command
        };
        Self { who: BARE_CLIENT, what, way: Way::Process(Box::new(command)), rows: 0 }
    }

    fn query(build: &Build, what: &'static str, sql: &'static str, rows: usize) -> Self {
        let (who, build) = (build.name, build.clone());
        let command = move |address: &str| build.command(&["query", "--zookeeper", address, sql]);
        Self { who, what, way: Way::Process(Box::new(command)), rows }
    }

    async fn time(&self, address: &str) -> f64 {
        match &self.way {
            Way::Process(command) => measure::time(command(address)),
            Way::Server { url, sql } => measure::time(curl(url, sql)),
            Way::Flight { near, .. } => self.time_over_flight(near).await,
        }
    }

    async fn time_over_flight(&self, server: &Served) -> f64 {
        let ask =
            async || assert_eq!(Scene::lines(&server.over_flight(UNFINISHED_SQL).await.unwrap()).len(), self.rows);
        repeated(1, ask).await
    }

    /// Checks its number of rows, and returns its peak memory.
    fn check(&self, address: &str) -> f64 {
        let (lines, peak) = match &self.way {
            Way::Process(command) => measure::lines_and_peak(command(address)),
            Way::Server { url, sql } => measure::lines_and_peak(curl(url, sql)),
            Way::Flight { near, .. } => return megabytes(near.process.id(), "VmHWM:").unwrap(),
        };
        assert_eq!(lines, self.rows, "{}, {}", self.who, self.what);
        peak
    }

    async fn run_through(&self, proxy: &Proxy, root: &str) -> DistantRun {
        if let Way::Flight { distant, .. } = &self.way {
            // Fills its cache.
            self.time_over_flight(distant).await;
        }
        let (requests, bytes) = (proxy.requests(), proxy.bytes());
        let milliseconds = match &self.way {
            Way::Process(command) => measure::time(command(&proxy.address(root))),
            Way::Server { .. } => return DistantRun::default(),
            Way::Flight { distant, .. } => self.time_over_flight(distant).await,
        };
        DistantRun { milliseconds, requests: proxy.requests() - requests, bytes: proxy.bytes() - bytes }
    }
}

fn curl(url: &str, sql: &str) -> Command {
    let mut command = Command::new("curl");
    command.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--data-binary", sql, url]);
    command
}

/// Rounds rather than runs in a row, so that the JVM's warming and the machine's moods touch all alike.
async fn medians(work: &[Work], address: &str, rounds: usize) -> Vec<f64> {
    let mut times = vec![Vec::new(); work.len()];
    for round in 0..rounds {
        for (work, times) in work.iter().zip(&mut times) {
            if work.who != CLICKHOUSE || round.is_multiple_of(CLICKHOUSE_EVERY) {
                times.push(work.time(address).await);
            }
        }
    }
    times.into_iter().map(|times| quantile(times, 0.5)).collect()
}

async fn start_clickhouse(zookeeper: &ZooKeeper, root: &str) -> Option<ClickHouse> {
    if std::env::var_os("TEST_CLICKHOUSE").is_none() {
        eprintln!("ClickHouse is left out, since TEST_CLICKHOUSE names no current clickhouse binary");
        return None;
    }
    Some(ClickHouse::start_onlooker(zookeeper, root).await)
}

pub async fn run(zookeeper: &ZooKeeper, entries: usize, hosts: usize) -> Table {
    let root = zookeeper.new_root().await;
    let address = zookeeper.address() + &root;
    let proxy = Proxy::start(zookeeper, Flavour::ZooKeeper).await;
    proxy.set_round_trip(ROUND_TRIP);
    let clickhouse = start_clickhouse(zookeeper, &root).await;
    fill(&address, entries, hosts).await;

    let mut work = Vec::new();
    if let Some(server) = &clickhouse {
        for (what, sql, rows) in [(ALL_COLUMNS, ALL_COLUMNS_SQL, entries * hosts), (UNFINISHED, UNFINISHED_SQL, BEHIND)]
        {
            work.push(Work { who: CLICKHOUSE, what, way: Way::Server { url: server.url.clone(), sql }, rows });
        }
    }
    work.push(Work::of_bare_client(REPLAY, "replay"));
    work.push(Work::of_bare_client(FLOOR, "floor"));
    work.push(Work::of_bare_client(STATUS_FLOOR, "statuses"));
    for build in Build::all() {
        work.push(Work::query(&build, ALL_COLUMNS, ALL_COLUMNS_SQL, entries * hosts));
        work.push(Work::query(&build, UNFINISHED, UNFINISHED_SQL, BEHIND));
        work.push(Work::query(&build, ONE_ENTRY, ONE_ENTRY_SQL, hosts));
        work.push(Work::query(&build, NEWEST, NEWEST_SQL, 10));
        work.push(Work::query(&build, SELECT_ONE, "SELECT 1", 1));
        let (near, distant) = (build.serve(&address).await.into(), build.serve(&proxy.address(&root)).await.into());
        work.push(Work { who: build.name, what: SERVED, way: Way::Flight { near, distant }, rows: BEHIND });
    }

    let (warm_up, rounds) = if entries > 1000 { (1, 5) } else { (3, 21) };
    medians(&work, &address, warm_up).await;
    let mut table = Table(Vec::new());
    for (work, milliseconds) in work.iter().zip(medians(&work, &address, rounds).await) {
        let peak_megabytes = work.check(&address);
        let figures = Figures { milliseconds, peak_megabytes, distant: work.run_through(&proxy, &root).await };
        table.0.push(Row { who: work.who, what: work.what, figures });
    }
    println!("\n### {entries} entries on {hosts} hosts\n");
    table.print();
    table
}
