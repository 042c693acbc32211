//! Fifty queues in one ensemble: the doctor on all of them, and then an hour of the dashboard and of Prometheus.

use std::time::{Duration, Instant};

use ddlq_protocol::entry_name;
use ddlq_tests::{Dashboard, Scene, Served, ZooKeeper, ddlq_command};
use futures::future::join_all;
use tokio::time::interval;
use zookeeper_client::Client;

use crate::measure::{megabytes, milliseconds, quantile, time};
use crate::setup::{add_entry, fill_leaving, host_names, remove_entry};
use crate::targets;

const QUEUES: usize = 50;
const ENTRIES: usize = 1000;
const HOSTS: usize = 10;
const DOCTOR_ROUNDS: usize = 5;
const HOUR: Duration = Duration::from_secs(3600);
const REFRESHES_IN_A_ROW: usize = 20;

struct Source {
    name: String,
    address: String,
}

pub async fn run(zookeeper: &ZooKeeper) {
    let mut sources = Vec::new();
    for number in 0..QUEUES {
        let address = zookeeper.new_address().await;
        fill_leaving(&address, ENTRIES, HOSTS, 0).await;
        sources.push(Source { name: format!("shop-{number}"), address });
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = sources.iter().map(|Source { name, address }| format!("{name}: {{zookeeper: '{address}'}}\n"));
    std::fs::write(&file, lines.collect::<String>()).unwrap();
    let file = file.path().to_str().unwrap();
    doctor(file, &sources);
    watch(file, &sources).await;
}

fn doctor(file: &str, sources: &[Source]) {
    let (mut together, mut apart) = (Vec::new(), Vec::new());
    for _ in 0..DOCTOR_ROUNDS {
        together.push(time(ddlq_command(&["doctor", "--fleet", file])));
        apart.push(sources.iter().map(|source| time(ddlq_command(&["doctor", "--zookeeper", &source.address]))).sum());
    }
    let (together, apart) = (quantile(together, 0.5), quantile(apart, 0.5));
    targets::print_heading();
    let measured = format!("{:.2}: {together:.0} ms against {apart:.0}", together / apart);
    targets::row("doctor", "At most half of 50 separate runs", measured, together <= apart / 2.0);
}

async fn watch(file: &str, sources: &[Source]) {
    let server = Served::start(&["--fleet", file]).await;
    let writers = join_all(sources.iter().map(|source| Client::connect(&source.address))).await;
    let names = host_names(HOSTS);
    let hosts: Vec<_> = names.iter().map(String::as_str).collect();
    let period = Dashboard::shipped().refresh;
    let mut ticks = interval(period);
    let (mut failures, mut times, mut resident) = (0, Vec::new(), Vec::new());
    println!("\n| Minute | Failed | Median ms of a refresh | Most resident MB |\n|--:|--:|--:|--:|");
    for round in 0..(HOUR.as_secs() / period.as_secs()) as usize {
        ticks.tick().await;
        for writer in writers.iter().map(|writer| writer.as_ref().unwrap()) {
            add_entry(writer, ENTRIES + round, &hosts, &hosts).await;
            remove_entry(writer, round, &hosts).await;
        }
        let started = Instant::now();
        failures += refresh(&server, sources, &sources[round % QUEUES], ENTRIES + round).await;
        times.push(milliseconds(started));
        failures +=
            server.metrics().await.lines().filter(|line| line.starts_with("ddlq_up") && line.ends_with(" 0")).count();
        resident.push(megabytes(server.process.id(), "VmRSS:").unwrap());
        if (round + 1).is_multiple_of(REFRESHES_IN_A_ROW) {
            let minute = (period * (round as u32 + 1)).as_secs() / 60;
            let (median, most) = (quantile(times.split_off(0), 0.5), resident.drain(..).fold(0.0, f64::max));
            println!("| {minute} | {} | {median:.0} | {most:.0} |", std::mem::take(&mut failures));
        }
    }
    targets::print_heading();
    let peak = megabytes(server.process.id(), "VmHWM:").unwrap();
    targets::row("Peak memory of the hour", "Under 500 MB", format!("{peak:.0}"), peak < 500.0);
}

/// Sends the overview's query for every source and all the queries about `chosen`, at once. Returns how many failed.
async fn refresh(server: &Served, sources: &[Source], chosen: &Source, newest_entry: usize) -> usize {
    let dashboard = Dashboard::of_source(&chosen.name);
    let ask = async |sql: &str| server.over_flight(sql).await.inspect_err(|error| eprintln!("{error}"));
    let mut variables = Vec::new();
    for (name, sql) in &dashboard.variables {
        variables.push((name.clone(), Scene::lines(&ask(sql).await.unwrap_or_default())));
    }
    let always = ["2000-01-01T00:00:00Z", "2200-01-01T00:00:00Z"];
    let mut queries: Vec<_> =
        sources.iter().map(|source| Dashboard::of_source(&source.name).overview.sql(&[], always)).collect();
    queries.extend(dashboard.panels.iter().map(|panel| panel.sql(&variables, always)));
    let answers = join_all(queries.iter().map(|sql| ask(sql))).await;

    let newest = server.rows(&format!("SELECT max(entry) FROM \"{}\".ddl_entries", chosen.name)).await;
    assert_eq!(newest, [entry_name(newest_entry as u64)]);
    answers.iter().filter(|answer| answer.is_err()).count()
}
