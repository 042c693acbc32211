//! `--all-queues`.

use anyhow::{Result, bail};
use ddlq_protocol::{QueuePaths, Topology};
use ddlq_tables::check_source_name;

use super::{Listing, Member};
use crate::output;
use crate::source::{HistoryUse, Source, SourceArgs, load_config};

pub(super) async fn listing(arguments: &SourceArgs) -> Result<Listing> {
    if arguments.zookeeper.is_none() && arguments.config.is_none() {
        bail!("--all-queues searches a live ensemble; give --zookeeper HOST:PORT or --config FILE");
    }
    if arguments.queue_path.is_some() {
        bail!("--all-queues finds the queues by itself; leave out --queue-path, or list them in a --fleet FILE");
    }
    let config = load_config(arguments)?;
    let live = SourceArgs { history: None, now: None, since: None, ..arguments.clone() };
    let ensemble = Source::open(live, config.clone(), HistoryUse::OnlyAsSource, None).await?.queue;
    let found = ensemble.all_queues().await;
    ensemble.store().close().await;
    let found = found?;
    if let Some(first) = found.unsearched.first() {
        let others = found.unsearched.len() - 1;
        output::warn(&format!(
            "the search for queues left out {first} and {others} more directories, which are too large, too deep or refused; \
             to be sure of all queues, list them in a --fleet FILE"
        ));
    }
    if found.queues.is_empty() {
        bail!("a search found no queue in {}; check the chroot and the login", ensemble.store().describe());
    }
    let mut members = Vec::new();
    for (paths, name) in found.queues.iter().zip(names(&found.queues)) {
        let mut config = config.clone();
        if paths.queue() != config.paths.queue() {
            // The config's clusters are those of its own queue.
            config.topology = Topology::default();
            config.shard_names.clear();
        }
        let arguments = SourceArgs {
            queue_path: Some(paths.queue().into()),
            replicas_path: Some(paths.replicas()).filter(|path| *path != config.paths.replicas()).map(String::from),
            history: arguments.history.as_ref().map(|directory| directory.join(&name)),
            name: Some(name.clone()),
            ..arguments.clone()
        };
        members.push(Member { arguments, config: Some(config), origin: format!("source {name}") });
    }
    Ok(Listing { members, is_incomplete: !found.unsearched.is_empty() })
}

/// A name for each. Where two would have the same, a checksum of the path tells them apart, so that a new queue never takes
/// over the name, and with it the history, of another.
fn names(queues: &[QueuePaths]) -> Vec<String> {
    let stems: Vec<_> = queues.iter().map(|paths| stem(paths.queue())).collect();
    let mut names = Vec::new();
    for (paths, stem) in queues.iter().zip(&stems) {
        let is_shared = stems.iter().filter(|other| other.eq_ignore_ascii_case(stem)).count() > 1;
        let is_default = paths.queue() == QueuePaths::default().queue();
        if (is_shared && !is_default) || check_source_name(stem).is_err() {
            names.push(format!("{stem}_{:08x}", crc32fast::hash(paths.queue().as_bytes())));
        } else {
            names.push(stem.clone());
        }
    }
    names
}

/// What a queue's path has beyond ClickHouse's default one, such as the Altinity operator's installation.
fn stem(queue: &str) -> String {
    const MAX_LENGTH: usize = 90;
    let default = QueuePaths::default();
    let usual: Vec<_> = default.queue().split('/').collect();
    let own_parts: Vec<_> = queue.split('/').filter(|part| !usual.contains(part)).collect();
    let plain =
        own_parts.join("_").replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    match plain[..plain.len().min(MAX_LENGTH)].trim_start_matches('-') {
        "" => "clickhouse".into(),
        stem => stem.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names_of(queues: &[&str]) -> Vec<String> {
        names(&queues.iter().map(|path| QueuePaths::new(path, "/replicas")).collect::<Vec<_>>())
    }

    #[test]
    fn a_queue_is_named_after_what_sets_its_path_apart() {
        let queues = ["/clickhouse/task_queue/ddl", "/clickhouse/shop-eu/task_queue/ddl", "/a.b/é/ddl"];
        assert_eq!(names_of(&queues), ["clickhouse", "shop-eu", "a_b__"]);
        assert!(names_of(&["/fleet/ddl"])[0].starts_with("fleet_"));
    }

    #[test]
    fn a_new_queue_takes_no_name_that_another_had() {
        let before = names_of(&["/a/ddl", "/clickhouse/a/ddl", "/clickhouse/task_queue/ddl"]);
        let after = names_of(&["/A/ddl", "/ddl", "/a/ddl", "/clickhouse/a/ddl", "/clickhouse/task_queue/ddl"]);
        assert_eq!(after[2..], before);
        assert!(!before.contains(&after[0]) && !before.contains(&after[1]));
    }
}
