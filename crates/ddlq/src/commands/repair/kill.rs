//! `ddlq kill`.

use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use ddlq_executor::repair::{Action, Repair, Stopped};
use ddlq_protocol::HostId;

use super::{EntryArgs, names, show};
use crate::source::Source;

/// How long to watch for a ddlq worker to stop a statement.
const WORKER_PATIENCE: Duration = Duration::from_secs(3);
/// The same for a ClickHouse server, which looks for a kill only between blocks.
const SERVER_PATIENCE: Duration = Duration::from_secs(15);

#[derive(Args)]
pub struct KillArgs {
    #[command(flatten)]
    target: EntryArgs,
    /// Only on this host [default: on every host that is running it]
    #[arg(long, value_name = "HOST:PORT")]
    host: Option<HostId>,
    /// The HTTP or HTTPS address of that host's server, instead of --host-url
    #[arg(long)]
    url: Option<String>,
}

pub async fn run(source: &Source, arguments: KillArgs) -> Result<()> {
    let one_server = source.arguments.servers.engine(arguments.url.as_deref())?;
    let host_queries = source.host_queries();
    let urls = host_queries.as_deref().filter(|_| one_server.is_none());
    let can_reach = one_server.is_some() || urls.is_some();
    let entry = &arguments.target.entry;
    let repair = Repair::plan(&source.queue, entry, Action::Kill(arguments.host)).await?;
    if let Some(urls) = urls {
        repair.verify_servers(urls).await?;
    }
    if !arguments.target.carry_out(source, &repair, &plan(&repair, can_reach)).await? {
        return Ok(());
    }
    if repair.needs_kill_query() {
        let was_found = match (&one_server, urls) {
            (Some(server), _) => Some(!server.query(&repair.kill_query()).await?.is_empty()),
            (None, Some(urls)) => Some(repair.kill_on_servers(urls).await?),
            (None, None) => None,
        };
        if was_found == Some(false) && repair.wait_until_stopped(WORKER_PATIENCE).await?.is_none() {
            bail!(
                "the server is not running {entry}, so nothing was stopped. Either the address is not that of {}, or the host \
                 only waits for its shard's lock; ddlq doctor names the holder",
                names(repair.hosts())
            );
        }
    }
    let patience = if can_reach { SERVER_PATIENCE } else { WORKER_PATIENCE };
    match repair.wait_until_stopped(patience).await? {
        Some(stopped) => stopped.iter().try_for_each(|stopped| Ok(show(&describe(entry, stopped))?)),
        None if repair.needs_kill_query() && !can_reach => {
            bail!(
                "{entry} is still running. A ClickHouse server needs the KILL QUERY above; run it there, or add --host-url"
            )
        }
        None => bail!(
            "{entry} is still running, though it has been told to stop. Some statements take long; follow it with ddlq doctor --watch"
        ),
    }
}

fn plan(repair: &Repair, can_reach: bool) -> Vec<String> {
    let mut steps =
        vec![format!("Leave a kill marker for {}, on which a ddlq worker stops with code 394.", names(repair.hosts()))];
    if repair.needs_kill_query() {
        let how = if can_reach {
            "Send to the ClickHouse server"
        } else {
            "For a ClickHouse host, give --host-url, or run this on it yourself, never ON CLUSTER"
        };
        steps.push(format!("{how}:\n    {}", repair.kill_query()));
    }
    if repair.may_leave_mutation() {
        steps.push("A mutation that it has started goes on; see system.mutations and KILL MUTATION.".into());
    }
    steps
}

fn describe(entry: &str, stopped: &Stopped) -> String {
    let how = match stopped.outcome.as_ref().map(|outcome| outcome.code) {
        // ClickHouse 18 does that to a POPULATE.
        Some(0) => "and is marked as a success, but it may have been cut short. Check its result there".into(),
        Some(code) => format!("with code {code}"),
        None => "without a mark, so that host may start it again".to_owned(),
    };
    format!("{entry} has stopped on {} {how}.", stopped.host)
}
