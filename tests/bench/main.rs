//! The benchmark. `scripts/bench` runs it, and it prints Markdown tables.

mod baselines;
mod builds;
mod dashboards;
mod doctor;
mod fleet;
mod heavy;
mod history;
mod measure;
mod reading;
mod replicas;
mod setup;
mod side_by_side;
mod submitting;
mod targets;

use std::process::ExitCode;

use ddlq_tests::ZooKeeper;

fn size(text: &str) -> Option<(usize, usize)> {
    let (entries, hosts) = text.split_once('x')?;
    Some((entries.parse().ok().filter(|&entries| entries >= 10)?, hosts.parse().ok().filter(|&hosts| hosts > 1)?))
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => {
            let zookeeper = ZooKeeper::start();
            reading::run(&zookeeper, 1000, 6).await;
            let usual = reading::run(&zookeeper, 1000, 100).await;
            let large = reading::run(&zookeeper, 10_000, 100).await;
            targets::print_speed(&usual);
            targets::print_growth(&usual, &large);
            submitting::run(&zookeeper).await;
        }
        ["dashboards"] => dashboards::compare_builds(&ZooKeeper::start()).await,
        ["doctor"] => doctor::run(&ZooKeeper::start()).await,
        ["fleet"] => fleet::run(&ZooKeeper::start()).await,
        ["heavy"] => heavy::run().await,
        ["history"] => history::run(&ZooKeeper::start()).await,
        ["replicas"] => replicas::run(&ZooKeeper::start()).await,
        ["replicas-floor", address] => replicas::floor(address).await,
        ["soak"] => dashboards::soak(&ZooKeeper::start()).await,
        ["baseline", pattern, address] => baselines::run(pattern, address).await,
        [text] if let Some((entries, hosts)) = size(text) => {
            let table = reading::run(&ZooKeeper::start(), entries, hosts).await;
            if (entries, hosts) == (1000, 100) {
                targets::print_speed(&table);
            }
        }
        _ => {
            eprintln!(
                "usage: scripts/bench [dashboards | soak | replicas | doctor | history | fleet | heavy | ENTRIESxHOSTS]"
            );
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
