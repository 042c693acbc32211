//! A long history. A real recorder follows a queue that is filled and cleaned as fast as it can follow.

use std::time::{Duration, SystemTime};

use ddlq_protocol::Timestamp;
use ddlq_tests::{Flavour, Output, Proxy, Running, Scene, ZooKeeper, ddlq_command, rows};
use tempfile::TempDir;
use tokio::time::sleep;
use zookeeper_client::Client;

use crate::measure::{lines_and_peak, megabytes, quantile, time};
use crate::setup::{add_entry, host_names, remove_entry};
use crate::targets;

const ENTRIES: usize = 100_000;
const HOSTS: usize = 10;
/// As many as a server's cleaner leaves.
const KEPT: usize = 1000;
const MOMENTS: usize = 5;
const ROUNDS: usize = 11;
const ALL: &str = "SELECT * FROM distributed_ddl_queue";

pub async fn run(zookeeper: &ZooKeeper) {
    let root = zookeeper.new_root().await;
    let address = zookeeper.address() + &root;
    Scene::on_zookeeper(&address).await;
    let folder = TempDir::new().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    let history = path("history");
    let record =
        |address: &str| Running::start(&mut ddlq_command(&["record", "--zookeeper", address, "--history", &history]));
    let mut recorder = record(&address);
    recorder.logged("recording").await;

    let client = Client::connect(&address).await.unwrap();
    let names = host_names(HOSTS);
    let hosts: Vec<_> = names.iter().map(String::as_str).collect();
    let mut moments = Vec::new();
    let mut resident = Vec::new();
    for number in 0..ENTRIES {
        add_entry(&client, number, &hosts, &hosts).await;
        if let Some(old) = number.checked_sub(KEPT) {
            remove_entry(&client, old, &hosts).await;
        }
        if (number + 1).is_multiple_of(ENTRIES / MOMENTS) {
            sleep(Duration::from_secs(3)).await;
            let snapshot = path(&format!("{number}.jsonl"));
            std::fs::write(&snapshot, Output::of(&mut ddlq_command(&["dump", "--zookeeper", &address])).success())
                .unwrap();
            moments.push((Timestamp::from(SystemTime::now()).to_utc_text(), snapshot));
            resident.push(megabytes(recorder.id(), "VmRSS:").unwrap());
        }
    }
    recorder.terminate().await;
    let files: Vec<_> =
        std::fs::read_dir(&history).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).collect();
    let bytes_per_mark = files.iter().sum::<u64>() as f64 / (ENTRIES * HOSTS) as f64;

    targets::print_heading();
    let measured = format!("{bytes_per_mark:.1}, in {} files", files.len());
    targets::row("Bytes a mark", "Under 100", measured, bytes_per_mark < 100.0);
    let ratios: Vec<_> = moments.iter().map(|(now, snapshot)| over_snapshot(&history, now, snapshot)).collect();
    let is_quick = ratios.iter().all(|ratio| *ratio <= 2.0);
    targets::row("One point in time", "Within 2 times its snapshot", format!("{ratios:.2?}"), is_quick);
    for sql in [ALL, "SELECT host, count(), max(query_duration_ms) FROM distributed_ddl_queue GROUP BY host"] {
        let (lines, peak) = lines_and_peak(ddlq_command(&["query", "--history", &history, sql]));
        assert_eq!(lines, if sql == ALL { ENTRIES * HOSTS } else { HOSTS });
        targets::row(&format!("`{sql}`"), "Under 500 MB", format!("{peak:.0}"), peak < 500.0);
    }
    let (_, peak) = lines_and_peak(ddlq_command(&["doctor", "--history", &history]));
    targets::row("doctor", "Under 500 MB", format!("{peak:.0}"), peak < 500.0);
    let is_flat = resident[MOMENTS - 1] < 1.2 * resident[0];
    targets::row("The recorder's MB, after each fifth", "Flat", format!("{resident:.0?}"), is_flat);

    let counter = Proxy::start(zookeeper, Flavour::ZooKeeper).await;
    let _recorder = record(&counter.address(&root));
    sleep(Duration::from_secs(10)).await;
    let before = counter.requests();
    sleep(Duration::from_secs(60)).await;
    let requests = counter.requests() - before;
    targets::row("Requests in an idle minute", "A few", requests.to_string(), requests <= 20);
}

/// How many times as long a history takes to open at `now`, and to count its rows.
fn over_snapshot(history: &str, now: &str, snapshot: &str) -> f64 {
    let sources = [&["--history", history, "--now", now][..], &["--snapshot", snapshot]];
    assert!(rows(sources[0], ALL) == rows(sources[1], ALL));
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (source, times) in sources.iter().zip(&mut times) {
            times
                .push(time(ddlq_command(&[&["query", "SELECT count() FROM distributed_ddl_queue"], *source].concat())));
        }
    }
    let [of_history, of_snapshot] = times.map(|times| quantile(times, 0.5));
    of_history / of_snapshot
}
