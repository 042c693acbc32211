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
            "the search for queues left out {first} and {others} more directories, which are too large, too many or refused; \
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

/// A name for each: what its path has beyond ClickHouse's default one, such as the Altinity operator's installation.
fn names(queues: &[QueuePaths]) -> Vec<String> {
    let default = QueuePaths::default();
    let usual: Vec<_> = default.queue().split('/').collect();
    let mut names = Vec::<String>::new();
    for paths in queues {
        let own_parts: Vec<_> = paths.queue().split('/').filter(|part| !usual.contains(part)).collect();
        let mut stem =
            own_parts.join("_").replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
        stem.truncate(90);
        let stem = Some(stem.trim_start_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("clickhouse");
        let is_free = |name: &String| {
            check_source_name(name).is_ok() && !names.iter().any(|taken| taken.eq_ignore_ascii_case(name))
        };
        let numbered = (2..).map(|number| format!("{stem}_{number}"));
        let name = [stem.to_owned()].into_iter().chain(numbered).find(is_free);
        names.extend(name);
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_is_named_after_what_sets_its_path_apart() {
        let queues =
            ["/clickhouse/task_queue/ddl", "/clickhouse/shop-eu/task_queue/ddl", "/a.b/é/ddl", "/fleet/ddl", "/ddl"];
        let queues = queues.map(|path| QueuePaths::new(path, "/replicas"));
        assert_eq!(names(&queues), ["clickhouse", "shop-eu", "a_b__", "fleet_2", "clickhouse_2"]);
    }
}
