//! Fifty people watch the shipped dashboard for ten minutes, while entries come and go.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use ddlq_tests::{Dashboard, Flavour, Proxy, Scene, Served, ZooKeeper};
use futures::future::join_all;
use tokio::time::{interval, sleep};

use crate::measure::{megabytes, milliseconds, quantile};
use crate::setup::{BEHIND, fill, host_names, statement};

const CLIENTS: u32 = 50;
const ENTRIES: usize = 1000;
const HOSTS: usize = 100;
const MINUTES: usize = 10;
const CHANGES_PER_MINUTE: usize = 12;

pub async fn run(zookeeper: &ZooKeeper) {
    let (root, counter) = (zookeeper.new_root().await, Proxy::start(zookeeper, Flavour::ZooKeeper).await);
    let address = zookeeper.address() + &root;
    fill(&address, ENTRIES, HOSTS).await;
    let (server, scene) =
        (Served::start(&["--zookeeper", &counter.address(&root)]).await, Scene::on_zookeeper(&address).await);
    let (latencies, failures) = (RefCell::new(Vec::new()), Cell::new(0));
    let ask = async |sql: &str| {
        let started = Instant::now();
        let answer = server.over_flight(sql).await.inspect_err(|error| eprintln!("{error}"));
        latencies.borrow_mut().push(milliseconds(started));
        failures.update(|count| count + usize::from(answer.is_err()));
        answer.unwrap_or_default()
    };
    let (dashboard, mut variables) = (Dashboard::shipped(), Vec::new());
    for (name, sql) in &dashboard.variables {
        variables.push((name.clone(), Scene::lines(&ask(sql).await)));
    }
    let always = ["2000-01-01T00:00:00Z", "2200-01-01T00:00:00Z"];
    let panels: Vec<_> =
        dashboard.panels.iter().chain([&dashboard.overview]).map(|panel| panel.sql(&variables, always)).collect();
    let client = async |number: u32| {
        sleep(dashboard.refresh * number / CLIENTS).await;
        loop {
            tokio::join!(join_all(panels.iter().map(|sql| ask(sql))), sleep(dashboard.refresh));
        }
    };
    let observer = async {
        println!("| Minute | Queries | Failed | Median ms | 99th percentile | ZooKeeper requests | Resident MB |");
        println!("|--:|--:|--:|--:|--:|--:|--:|");
        let (names, mut ticks) = (host_names(HOSTS), interval(Duration::from_secs(60) / CHANGES_PER_MINUTE as u32));
        let (hosts, mut requests): (Vec<_>, _) = (names.iter().map(String::as_str).collect(), counter.requests());
        ticks.tick().await;
        for change in 0..MINUTES * CHANGES_PER_MINUTE {
            ticks.tick().await;
            // The first host stays the same number of entries behind.
            scene.done_by(&statement(ENTRIES + change), &hosts, &hosts[1..]).await;
            let entries = scene.queue().entry_names().await.unwrap();
            scene.finish(&entries[ENTRIES - BEHIND], hosts[0], 0).await;
            scene.queue().remove_entry(&*scene.session, &entries[0]).await.unwrap();
            if (change + 1).is_multiple_of(CHANGES_PER_MINUTE) {
                let (minute, times, before) = ((change + 1) / CHANGES_PER_MINUTE, latencies.take(), requests);
                let (queries, median, slow) = (times.len(), quantile(times.clone(), 0.5), quantile(times, 0.99));
                requests = counter.requests();
                let (failed, resident) = (failures.take(), megabytes(server.process.id(), "VmRSS:").unwrap());
                println!(
                    "| {minute} | {queries} | {failed} | {median:.0} | {slow:.0} | {} | {resident:.0} |",
                    requests - before
                );
            }
        }
    };
    tokio::select! { _ = join_all((0..CLIENTS).map(client)) => {}, () = observer => {} }
}
