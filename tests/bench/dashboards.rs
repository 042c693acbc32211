//! Fifty people watch the shipped dashboard, while entries come and go.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use ddlq_tests::{Dashboard, Flavour, Proxy, Scene, Served, ZooKeeper};
use futures::future::join_all;
use tokio::time::{interval, sleep};

use crate::builds::Build;
use crate::measure::{megabytes, milliseconds, quantile};
use crate::setup::{BEHIND, fill, host_names, statement};
use crate::targets;

const CLIENTS: u32 = 50;
const ENTRIES: usize = 1000;
const HOSTS: usize = 100;
const MINUTE: Duration = Duration::from_secs(60);
const CHANGES_PER_MINUTE: usize = 12;

/// What a server did in its last minute.
#[derive(Clone, Copy, Default)]
struct Load {
    cores: f64,
    failed_queries: usize,
}

pub async fn soak(zookeeper: &ZooKeeper) {
    watch(zookeeper, &Build::ours(), &[], 10).await;
}

/// Each build gets the same queries. An earlier release lacks some tables and columns, so their panels are left out.
pub async fn compare_builds(zookeeper: &ZooKeeper) {
    let mut left_out = Vec::new();
    if let Some(other) = Build::other() {
        left_out = panels_refused_by(&other, zookeeper).await;
        println!("The other build refuses these panels, which are left out: {}", left_out.join(", "));
    }
    let mut loads = Vec::new();
    for build in Build::all() {
        // The first minute fills the cache.
        loads.push(watch(zookeeper, &build, &left_out, 2).await);
    }
    if let [ours, other] = loads[..] {
        targets::print_heading();
        let measured = format!("{:.2}: {:.2} cores against {:.2}", ours.cores / other.cores, ours.cores, other.cores);
        let is_met = ours.cores <= other.cores / 3.0 && ours.failed_queries == 0;
        targets::row("CPU for 50 dashboards", "A third of the other build's", measured, is_met);
    }
}

struct PanelQuery {
    title: String,
    sql: String,
}

/// With all hosts and all of time selected.
async fn panel_queries(server: &Served, dashboard: &Dashboard) -> Vec<PanelQuery> {
    let mut variables = Vec::new();
    for (name, sql) in &dashboard.variables {
        variables.push((name.clone(), Scene::lines(&server.over_flight(sql).await.unwrap())));
    }
    let always = ["2000-01-01T00:00:00Z", "2200-01-01T00:00:00Z"];
    let panels = dashboard.panels.iter().chain([&dashboard.overview]);
    panels.map(|panel| PanelQuery { title: panel.title.clone(), sql: panel.sql(&variables, always) }).collect()
}

async fn panels_refused_by(build: &Build, zookeeper: &ZooKeeper) -> Vec<String> {
    let address = zookeeper.new_address().await;
    fill(&address, 10, 2).await;
    let server = build.serve(&address).await;
    let mut titles = Vec::new();
    for query in panel_queries(&server, &Dashboard::shipped()).await {
        if server.over_flight(&query.sql).await.is_err() {
            titles.push(query.title);
        }
    }
    titles
}

/// Adds an entry and removes one. The first host stays the same number of entries behind.
async fn move_on(scene: &Scene, number: usize) {
    let names = host_names(HOSTS);
    let hosts: Vec<_> = names.iter().map(String::as_str).collect();
    scene.done_by(&statement(number), &hosts, &hosts[1..]).await;
    let entries = scene.queue().entry_names().await.unwrap();
    scene.finish(&entries[ENTRIES - BEHIND], hosts[0], 0).await;
    scene.queue().remove_entry(&*scene.session, &entries[0]).await.unwrap();
}

/// Prints a row for each minute.
async fn watch(zookeeper: &ZooKeeper, build: &Build, left_out: &[String], minutes: usize) -> Load {
    println!("\n### Fifty dashboards on {}\n", build.name);
    let root = zookeeper.new_root().await;
    let address = zookeeper.address() + &root;
    fill(&address, ENTRIES, HOSTS).await;
    let counter = Proxy::start(zookeeper, Flavour::ZooKeeper).await;
    let server = build.serve(&counter.address(&root)).await;
    let scene = Scene::on_zookeeper(&address).await;
    let dashboard = Dashboard::shipped();
    let mut queries = panel_queries(&server, &dashboard).await;
    queries.retain(|query| !left_out.contains(&query.title));

    let latencies = RefCell::new(Vec::new());
    let failures = Cell::new(0);
    let ask = async |sql: &str| {
        let started = Instant::now();
        let answer = server.over_flight(sql).await.inspect_err(|error| eprintln!("{error}"));
        latencies.borrow_mut().push(milliseconds(started));
        failures.update(|count| count + usize::from(answer.is_err()));
    };
    let client = async |number: u32| {
        sleep(dashboard.refresh * number / CLIENTS).await;
        loop {
            tokio::join!(join_all(queries.iter().map(|query| ask(&query.sql))), sleep(dashboard.refresh));
        }
    };
    let observer = async {
        println!(
            "| Minute | Queries | Failed | Median ms | 99th percentile | Cores | ZooKeeper requests | Resident MB |"
        );
        println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
        let mut ticks = interval(MINUTE / CHANGES_PER_MINUTE as u32);
        ticks.tick().await;
        let mut load = Load::default();
        for minute in 0..minutes {
            let (requests_before, work_before) = (counter.requests(), server.work_done());
            for change in 0..CHANGES_PER_MINUTE {
                ticks.tick().await;
                move_on(&scene, ENTRIES + minute * CHANGES_PER_MINUTE + change).await;
            }
            let cores = (server.work_done() - work_before).div_duration_f64(MINUTE);
            load = Load { cores, failed_queries: failures.take() };
            let times = latencies.take();
            println!(
                "| {} | {} | {} | {:.0} | {:.0} | {cores:.3} | {} | {:.0} |",
                minute + 1,
                times.len(),
                load.failed_queries,
                quantile(times.clone(), 0.5),
                quantile(times, 0.99),
                counter.requests() - requests_before,
                megabytes(server.process.id(), "VmRSS:").unwrap(),
            );
        }
        load
    };
    tokio::select! {
        _ = join_all((0..CLIENTS).map(client)) => unreachable!("the clients go on for ever"),
        load = observer => load,
    }
}
