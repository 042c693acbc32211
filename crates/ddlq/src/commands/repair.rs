//! `ddlq kill`, `skip`, `remove` and `clean`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use ddlq_executor::Cleaner;
use ddlq_executor::repair::{self, Action, Repair, Stopped};
use ddlq_protocol::HostId;

use super::worker::ClickHouseArgs;
use crate::source::Source;
use crate::{output, values};

/// How long to watch for a ddlq worker to stop a statement.
const WORKER_PATIENCE: Duration = Duration::from_secs(3);
/// The same for a ClickHouse server, which looks for a kill only between blocks.
const SERVER_PATIENCE: Duration = Duration::from_secs(15);
const MAX_LISTED: usize = 20;

#[derive(Args)]
struct Consent {
    /// Make the change; without it only the plan is printed
    #[arg(long)]
    yes: bool,
    /// Where to save the znodes first, unmasked
    #[arg(long, value_name = "DIR", default_value = "ddlq-backups")]
    backup_dir: PathBuf,
}

#[derive(Args)]
pub struct EntryArgs {
    /// The entry, by name or number
    #[arg(long, value_parser = values::entry_name)]
    entry: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Args)]
pub struct KillArgs {
    #[command(flatten)]
    target: EntryArgs,
    /// Only on this host [default: on every host that is running it]
    #[arg(long, value_name = "HOST:PORT")]
    host: Option<HostId>,
    #[command(flatten)]
    clickhouse: ClickHouseArgs,
}

#[derive(Args)]
pub struct SkipArgs {
    #[command(flatten)]
    target: EntryArgs,
    /// The host that is not to run it
    #[arg(long, value_name = "HOST:PORT")]
    host: HostId,
    /// Skip even though the host shows signs of life
    #[arg(long)]
    force: bool,
}

#[derive(Args)]
pub struct CleanArgs {
    #[command(flatten)]
    consent: Consent,
    /// Clean as ClickHouse does, removing old entries even if a host has not run them
    #[arg(long)]
    clean_unfinished: bool,
}

/// Writes a line of the report. A reader that has left, as after `| head -1`, must not stop the repair halfway.
fn show(text: &str) -> std::io::Result<()> {
    match output::show(text) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

impl Consent {
    /// Prints the plan, and says whether to go on.
    fn is_given(&self, source: &Source, plan: &[String]) -> Result<bool> {
        show(&format!("Plan:\n  Save the znodes, unmasked, under {}.", self.backup_dir.display()))?;
        plan.iter().try_for_each(|step| show(&format!("  {step}")))?;
        if !self.yes {
            let how = if source.arguments.snapshot.is_some() { "Run it on the ensemble with" } else { "Add" };
            show(&format!("Nothing was changed. {how} --yes to do it."))?;
        }
        Ok(self.yes)
    }
}

impl EntryArgs {
    /// Whether the repair was made.
    async fn carry_out(&self, source: &Source, repair: &Repair, steps: &[String]) -> Result<bool> {
        show(&format!("{}: {}", self.entry, repair.entry().submission.summary(200)))?;
        if !self.consent.is_given(source, steps)? {
            return Ok(false);
        }
        let backup = repair.apply(&self.consent.backup_dir).await?;
        show(&format!("Saved as {}.", backup.display()))?;
        Ok(true)
    }
}

fn hosts(repair: &Repair) -> String {
    repair.hosts().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

pub async fn kill(source: &Source, arguments: KillArgs) -> Result<()> {
    let server = arguments.clickhouse.engine()?;
    let entry = &arguments.target.entry;
    let repair = Repair::plan(&source.queue, entry, Action::Kill(arguments.host)).await?;
    let how = if server.is_some() {
        "Send to the ClickHouse server at --url"
    } else {
        "For a ClickHouse host, give --url, or run this on it yourself, never ON CLUSTER"
    };
    let mut steps = vec![
        format!("Leave a kill marker for {}, on which a ddlq worker stops with code 394.", hosts(&repair)),
        format!("{how}:\n    {}", repair.kill_query()),
    ];
    if repair.may_leave_mutation() {
        steps.push("A mutation that it has started goes on; see system.mutations and KILL MUTATION.".into());
    }
    if !arguments.target.carry_out(source, &repair, &steps).await? {
        return Ok(());
    }
    if let Some(server) = &server
        && server.query(&repair.kill_query()).await?.is_empty()
    {
        bail!("the server at --url is not running {entry}; give the address of {}", hosts(&repair));
    }
    let patience = if server.is_some() { SERVER_PATIENCE } else { WORKER_PATIENCE };
    let Some(stopped) = repair.wait_until_stopped(patience).await? else {
        return Ok(show(&format!(
            "{entry} is still running. A ClickHouse server needs the KILL QUERY above, and some statements take long \
             to stop."
        ))?);
    };
    for Stopped { host, outcome, .. } in stopped {
        let how = match outcome.map(|outcome| outcome.code) {
            // ClickHouse 18 does that to a POPULATE.
            Some(0) => "and is marked as a success, but it may have been cut short. Check its result there".into(),
            Some(code) => format!("with code {code}"),
            None => "without a mark, so that host may start it again".to_owned(),
        };
        show(&format!("{entry} has stopped on {host} {how}."))?;
    }
    Ok(())
}

pub async fn skip(source: &Source, SkipArgs { target, host, force }: SkipArgs) -> Result<()> {
    let repair = Repair::plan(&source.queue, &target.entry, Action::Skip { host, force }).await?;
    let step = format!("Mark it as not run on {}, with code 394. That host will never run it.", hosts(&repair));
    if target.carry_out(source, &repair, &[step]).await? {
        show(&format!("{} is skipped on {}, which has not started it.", target.entry, hosts(&repair)))?;
    }
    Ok(())
}

pub async fn remove(source: &Source, target: EntryArgs) -> Result<()> {
    let repair = Repair::plan(&source.queue, &target.entry, Action::Remove).await?;
    let mut steps = vec!["Delete it, in the cleaner's order.".to_owned()];
    if !repair.hosts().is_empty() {
        steps.push(format!("These hosts have not run it, and never will: {}.", hosts(&repair)));
    }
    if target.carry_out(source, &repair, &steps).await? {
        show(&format!("{} is removed.", target.entry))?;
    }
    Ok(())
}

pub async fn clean(source: &Source, arguments: CleanArgs) -> Result<()> {
    let cleaner = Cleaner::new(&source.queue, source.config.retention).removing_unfinished(arguments.clean_unfinished);
    let plan = cleaner.plan().await?;
    if !plan.keep.is_empty() {
        output::warn(&format!(
            "{} entries past the limits stay because a host has not finished them; --clean-unfinished removes them too",
            plan.keep.len()
        ));
    }
    if plan.remove.is_empty() {
        return Ok(show("There is nothing to remove.")?);
    }
    let mut steps: Vec<_> = plan
        .remove
        .iter()
        .take(MAX_LISTED)
        .map(|entry| format!("Delete {}: {}", entry.name(), entry.submission.summary(80)))
        .collect();
    if plan.remove.len() > MAX_LISTED
        && let Some(last) = plan.remove.last()
    {
        steps.push(format!("And {} more, up to {}.", plan.remove.len() - MAX_LISTED, last.name()));
    }
    if arguments.consent.is_given(source, &steps)? {
        let (backup, removed) = repair::clean(&source.queue, &cleaner, &plan, &arguments.consent.backup_dir).await?;
        show(&format!("Saved as {}.\nRemoved {removed} of {} entries.", backup.display(), plan.remove.len()))?;
    }
    Ok(())
}
