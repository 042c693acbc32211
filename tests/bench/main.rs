//! The benchmark. `scripts/bench` runs it, and it prints Markdown tables.

mod baselines;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use arrow_flight::sql::client::FlightSqlServiceClient;
use ddlq_tests::{ClickHouse, Flavour, Proxy, Running, Scene, ZooKeeper, ddlq, ddlq_command, free_port};
use futures::TryStreamExt;
use zookeeper_client::{Acls, Client, CreateMode};

const QUEUE: &str = "/clickhouse/task_queue/ddl";
const ROUND_TRIP: Duration = Duration::from_millis(2);
const UNFINISHED: &str = "SELECT entry, host, status FROM system.distributed_ddl_queue WHERE status != 'Finished'";
const QUERIES: [(&str, &str); 4] = [
    ("ddlq, all columns", "SELECT * FROM system.distributed_ddl_queue"),
    ("ddlq, unfinished", UNFINISHED),
    ("ddlq, one entry", "SELECT * FROM system.distributed_ddl_queue WHERE entry = 'query-0000000500'"),
    ("ddlq, newest ten", "SELECT * FROM system.ddl_entries ORDER BY entry DESC LIMIT 10"),
];
const BASELINES: [(&str, &str); 3] =
    [("Replay, multi-reads", "multi"), ("Replay, single requests", "singles"), ("Floor, everything", "floor")];

/// Every host has finished every entry, but one host has not finished the last five.
async fn fill(address: &str, entries: usize, hosts: usize) {
    Scene::on_zookeeper(address).await;
    let (client, options) =
        (Client::connect(address).await.unwrap(), CreateMode::Persistent.with_acls(Acls::anyone_all()));
    let names: Vec<_> = (0..hosts).map(|number| format!("ch-{number}.example.com")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for number in 0..entries {
        let sql = format!("ALTER TABLE shop.orders ON CLUSTER main (ADD COLUMN IF NOT EXISTS c{number} String)");
        let (path, mut writer) = (format!("{QUEUE}/query-{number:010}"), client.new_multi_writer());
        writer.add_create(&path, &Scene::entry(&sql, &names).to_bytes(), &options).unwrap();
        ["active", "finished"]
            .iter()
            .for_each(|name| writer.add_create(&format!("{path}/{name}"), b"", &options).unwrap());
        for host in &names[usize::from(number + 5 >= entries)..] {
            writer.add_create(&format!("{path}/finished/{}", Scene::id(host)), b"0\n", &options).unwrap();
        }
        writer.commit().await.unwrap();
    }
}

fn peak_megabytes(process: u32) -> Option<f64> {
    megabytes(process, "VmHWM:")
}

fn megabytes(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once(field)?.1.split_whitespace().next()?.parse::<f64>().ok()? * 1.024e-3)
}

/// The seconds of a whole process, unless it reports its own, and its peak memory if `watches_memory`.
fn run(mut command: Command, watches_memory: bool) -> (f64, f64) {
    let started = Instant::now();
    let (mut child, mut peak) = (command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(), 0.0);
    while let Some(so_far) =
        peak_megabytes(child.id()).filter(|_| watches_memory && child.try_wait().unwrap().is_none())
    {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(2));
    }
    let output = child.wait_with_output().unwrap();
    let (elapsed, report) = (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{report}");
    (report.trim().parse().unwrap_or(elapsed), peak)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

async fn flight_query(port: u16) -> f64 {
    let started = Instant::now();
    assert_eq!(flight_rows(port, UNFINISHED).await, 5);
    started.elapsed().as_secs_f64()
}

async fn flight_rows(port: u16, sql: &str) -> usize {
    let channel =
        tonic::transport::Endpoint::from_shared(format!("http://127.0.0.1:{port}")).unwrap().connect().await.unwrap();
    let mut client = FlightSqlServiceClient::new(channel);
    let ticket = client.execute(sql.into(), None).await.unwrap().endpoint.remove(0).ticket.unwrap();
    let batches: Vec<_> = client.do_get(ticket).await.unwrap().try_collect().await.unwrap();
    Scene::lines(&batches).len()
}

async fn serve(address: &str) -> (Running, u16) {
    let port = free_port();
    let mut server =
        Running::start(&mut ddlq_command(&["serve", "--zookeeper", address, "--listen", &format!("127.0.0.1:{port}")]));
    server.logged("Flight SQL on").await;
    flight_query(port).await;
    (server, port)
}

async fn repeated(times: usize, mut once: impl AsyncFnMut() -> f64) -> f64 {
    let mut all = Vec::new();
    for _ in 0..times {
        all.push(once().await);
    }
    median(all)
}

async fn reading(zookeeper: &ZooKeeper, entries: usize, hosts: usize) {
    let (root, proxy) = (zookeeper.new_root().await, Proxy::start(zookeeper, Flavour::ZooKeeper).await);
    let (direct, distant, is_large) = (zookeeper.address() + &root, proxy.address(&root), entries > 1000);
    proxy.set_round_trip(ROUND_TRIP);
    fill(&direct, entries, hosts).await;
    let work = BASELINES.iter().chain(&QUERIES).filter(|(_, what)| !is_large || *what != "singles").collect::<Vec<_>>();
    let command = |what: &str, address: &str| {
        let mut own = Command::new(std::env::current_exe().unwrap());
        own.args(["baseline", what, address]);
        if what.starts_with("SELECT") { ddlq_command(&["query", "--zookeeper", address, what]) } else { own }
    };
    // Rounds rather than runs in a row, so that the JVM's warming and the machine's moods touch all alike.
    let mut times = vec![Vec::new(); work.len()];
    for round in 0..if is_large { 4 } else { 12 } {
        for ((_, what), times) in
            work.iter().zip(&mut times).filter(|((_, what), _)| *what != "singles" || round % 4 == 3)
        {
            times.extend(Some(run(command(what, &direct), false).0).filter(|_| round > 0));
        }
    }
    let times: Vec<_> = times.into_iter().map(median).collect();
    println!(
        "\n### {entries} entries on {hosts} hosts\n\n| Work | ms | Times faster | ms at 2 ms | Requests | MB moved | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let print = |name: &str, near: f64, far: f64, (requests, bytes): (usize, usize), peak: f64| {
        let (requests, moved) = (proxy.requests() - requests, (proxy.bytes() - bytes) as f64 / 1e6);
        println!(
            "| {name} | {:.1} | {:.2} | {:.1} | {requests} | {moved:.2} | {peak:.0} |",
            near * 1e3,
            times[0] / near,
            far * 1e3
        );
    };
    for ((name, what), near) in work.iter().zip(&times) {
        let before = (proxy.requests(), proxy.bytes());
        let (far, peak) = run(command(what, &distant), true);
        print(name, *near, far, before, peak);
    }
    let ((server, near_port), (_distant_server, far_port)) = (serve(&direct).await, serve(&distant).await);
    let near = repeated(21, async || flight_query(near_port).await).await;
    let before = (proxy.requests(), proxy.bytes());
    print(
        "ddlq serve, unfinished again",
        near,
        flight_query(far_port).await,
        before,
        peak_megabytes(server.id()).unwrap(),
    );
}

async fn submitting(zookeeper: &ZooKeeper) {
    const SQL: &str = "CREATE DATABASE IF NOT EXISTS bench ON CLUSTER trio";
    let (ports, directory) = ([(); 3].map(|()| free_port()), tempfile::tempdir().unwrap());
    let shards: String =
        ports.iter().map(|port| format!("<node><host>127.0.0.1</host><port>{port}</port></node>")).collect();
    let servers =
        ClickHouse::start_all(ports, &format!("<trio>{shards}</trio>"), zookeeper, &zookeeper.new_root().await).await;
    let theirs = repeated(41, async || {
        let started = Instant::now();
        servers[0].sql(SQL).await;
        started.elapsed().as_secs_f64()
    });
    let theirs = theirs.await;
    // The same host ids, on a queue of their own.
    let source = ["--config", &servers[0].config(), "--zookeeper", &zookeeper.new_address().await];
    let _workers = ports.map(|port| {
        let mut command = ddlq_command(&["worker", "--engine", "datafusion", "--host", &format!("127.0.0.1:{port}")]);
        Running::start(command.args(source).arg("--data-dir").arg(directory.path().join(port.to_string())))
    });
    let ours = repeated(41, async || {
        let started = Instant::now();
        ddlq(&[&["submit", SQL], &source[..]].concat()).success();
        started.elapsed().as_secs_f64()
    });
    println!("\n### Submit to finished on three idle workers\n\n| Who | Median ms |\n|---|--:|");
    println!(
        "| ClickHouse 18.16, over HTTP | {:.1} |\n| ddlq, the whole `submit` process | {:.1} |",
        theirs * 1e3,
        ours.await * 1e3
    );
}

/// Fifty clients that each run a dashboard's kinds of query every ten seconds, while entries come and go.
async fn soak(zookeeper: &ZooKeeper) {
    const MINUTES: usize = 10;
    let address = zookeeper.new_address().await;
    fill(&address, 1000, 100).await;
    let ((server, port), scene, answers) =
        (serve(&address).await, Scene::on_zookeeper(&address).await, std::cell::Cell::new(0));
    let queries = [UNFINISHED, "SELECT * FROM ddl_findings", "SELECT * FROM ddl_hosts", "SELECT * FROM errors"];
    let client = async |number: usize| {
        tokio::time::sleep(Duration::from_millis(200) * number as u32).await;
        for sql in queries.iter().cycle().skip(number) {
            tokio::join!(flight_rows(port, sql), tokio::time::sleep(Duration::from_secs(10)));
            answers.set(answers.get() + 1);
        }
    };
    let observer = async {
        println!("| Minute | Answers | Resident MB |\n|--:|--:|--:|");
        for tick in 1..=MINUTES * 12 {
            tokio::time::sleep(Duration::from_secs(5)).await;
            scene.done_by("DROP TABLE t ON CLUSTER other", &["a"], &["a"]).await;
            scene.queue().remove_entry(&*scene.session, &format!("query-{tick:010}")).await.unwrap();
            if tick % 12 == 0 {
                println!("| {} | {} | {:.0} |", tick / 12, answers.get(), megabytes(server.id(), "VmRSS:").unwrap());
            }
        }
    };
    tokio::select! { _ = futures::future::join_all((0..50).map(client)) => {}, () = observer => {} }
}

#[tokio::main]
async fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [command, pattern, address] = &arguments[..]
        && command == "baseline"
    {
        return baselines::run(pattern, address).await;
    }
    let zookeeper = ZooKeeper::start();
    if arguments == ["soak"] {
        return soak(&zookeeper).await;
    }
    for (entries, hosts) in [(1000, 6), (1000, 100), (10_000, 100)] {
        reading(&zookeeper, entries, hosts).await;
    }
    submitting(&zookeeper).await;
}
