//! The benchmark. `scripts/bench` runs it, and it prints Markdown tables.

mod baselines;
mod doctor;
mod fleet;
mod heavy;
mod history;
mod measure;
mod reading;
mod replicas;
mod setup;
mod side_by_side;
mod soak;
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
            let (usual, large) =
                (reading::run(&zookeeper, 1000, 100).await, reading::run(&zookeeper, 10_000, 100).await);
            targets::print(&usual, &large, submitting::run(&zookeeper).await);
        }
        ["doctor"] => doctor::run(&ZooKeeper::start()).await,
        ["fleet"] => fleet::run(&ZooKeeper::start()).await,
        ["heavy"] => heavy::run().await,
        ["history"] => history::run(&ZooKeeper::start()).await,
        ["replicas"] => replicas::run(&ZooKeeper::start()).await,
        ["replicas-floor", address] => replicas::floor(address).await,
        ["soak"] => soak::run(&ZooKeeper::start()).await,
        ["baseline", pattern, address] => baselines::run(pattern, address).await,
        [text] if let Some((entries, hosts)) = size(text) => {
            drop(reading::run(&ZooKeeper::start(), entries, hosts).await)
        }
        _ => {
            eprintln!("usage: scripts/bench [soak | replicas | doctor | history | fleet | heavy | ENTRIESxHOSTS]");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
