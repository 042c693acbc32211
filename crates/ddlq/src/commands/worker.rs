//! `ddlq worker`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use datafusion::prelude::SessionContext;
use ddlq_executor::{DataFusionEngine, Engine, Error, Worker, WorkerOptions};
use ddlq_protocol::HostId;
use ddlq_queue::QueueError;

use super::serve::ServingArgs;
use crate::output;
use crate::signals::on_shutdown_signal;
use crate::source::{Sources, session_config};
use crate::values::seconds;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum EngineName {
    Datafusion,
    Clickhouse,
}

#[derive(Args)]
pub struct WorkerArgs {
    /// The host id to serve, spelled as in the config's clusters
    #[arg(long, value_name = "HOST:PORT")]
    host: HostId,
    /// What runs the statements
    #[arg(long, required_unless_present = "dry_run")]
    engine: Option<EngineName>,
    /// Where the journal is kept; one for each host id [default with ClickHouse: under ~/.local/state/ddlq]
    #[arg(long, value_name = "DIR", required_if_eq("engine", "datafusion"))]
    data_dir: Option<PathBuf>,
    /// List the entries that it would run now, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Clean as ClickHouse does, removing old entries even if a host has not run them
    #[arg(long)]
    clean_unfinished: bool,
    /// How long a running statement may go on after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    stop_timeout: Duration,
    /// Serve the DataFusion engine's tables over Flight SQL at this address
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The ClickHouse engine's HTTP or HTTPS address, such as http://localhost:8123
    #[arg(long)]
    url: Option<String>,
    #[command(flatten)]
    serving: ServingArgs,
}

pub async fn run(sources: &Sources, arguments: WorkerArgs) -> Result<()> {
    let source = &sources.all[0];
    let topology = source.topology("worker")?;
    let replicas = topology.clusters.values().flat_map(|cluster| cluster.replicas());
    let Some(host) = replicas.map(|replica| replica.host.clone()).find(|host| host.is_same_as(&arguments.host)) else {
        bail!(
            "no cluster in the config lists {}, so no entry would be for it; system.clusters shows the spelling",
            arguments.host
        );
    };
    let default_dir = || crate::state::state_directory().map(|state| state.join(format!("worker-{}", host.encode())));
    let Some(data_dir) = arguments.data_dir.clone().or_else(default_dir) else {
        bail!("there is no home for the journal; give --data-dir DIR")
    };
    let mut options = WorkerOptions::new(host, topology, Some(data_dir));
    options.retention = Some(source.config.retention);
    options.cleans_unfinished = arguments.clean_unfinished;
    if arguments.dry_run {
        let entries = match Worker::pending(&source.queue, &options).await {
            Err(Error::Queue(QueueError::NoQueue { path, .. })) => {
                bail!("there is no DDL queue at {path}, so a worker would make one there; start it if that is meant")
            }
            entries => entries?,
        };
        for entry in &entries {
            output::show(&format!("{}  {}", entry.name(), ddlq_format::printable(&entry.submission.query)))?;
        }
        output::say(&format!("{} would run {} entries, in this order.", options.host, entries.len()));
        return Ok(());
    }
    let stop = on_shutdown_signal()?;
    let context = SessionContext::new_with_config(session_config("default"));
    let engine: Arc<dyn Engine> = match (arguments.engine, source.arguments.servers.engine(arguments.url.as_deref())?) {
        (Some(EngineName::Clickhouse), None) => {
            bail!("--engine clickhouse needs the server's address; give --url http://HOST:8123")
        }
        (Some(EngineName::Clickhouse), Some(_)) if arguments.listen.is_some() => {
            bail!("--listen serves the DataFusion engine's tables; leave it out")
        }
        (Some(EngineName::Clickhouse), Some(_)) if arguments.serving.http_listen.is_some() => {
            bail!("--http-listen serves the DataFusion engine's tables; leave it out")
        }
        (Some(EngineName::Clickhouse), Some(engine)) => Arc::new(engine),
        _ => {
            // Before the worker restores its views, which may read these tables.
            let mut tables = sources.tables();
            tables[0].queue = source.queue_with_own_session();
            sources.register(&context, arguments.serving.for_clients(tables))?;
            Arc::new(DataFusionEngine::new(context.clone()))
        }
    };
    let worker = Worker::open(source.queue.clone(), engine, options).await?;
    let serving = arguments.serving.serve(sources, &context, arguments.listen.as_deref(), stop.clone());
    let patience = async {
        stop.cancelled().await;
        tokio::time::timeout(arguments.stop_timeout, on_shutdown_signal()?.cancelled()).await.ok();
        bail!("stopped while a statement was running; the next start reports it as in doubt, and does not run it again")
    };
    tokio::select! {
        result = async { tokio::try_join!(async { Ok(worker.run(stop.clone()).await?) }, serving) } => result.map(drop),
        result = patience => result,
    }
}
