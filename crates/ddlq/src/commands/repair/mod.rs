//! The commands that change the queue. Each prints a plan, and acts only with `--yes`.

pub mod ack;
pub mod kill;
pub mod skip;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use ddlq_executor::Cleaner;
use ddlq_executor::repair::{self, Action, Repair};
use ddlq_queue::{EntryState, Host};

use crate::output::show_if_read as show;
use crate::source::Source;
use crate::{output, values};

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
pub struct CleanArgs {
    #[command(flatten)]
    consent: Consent,
    /// Clean as ClickHouse does, removing old entries even if a host has not run them
    #[arg(long)]
    clean_unfinished: bool,
}

impl Consent {
    /// Prints the plan, and says whether to go on.
    fn is_given(&self, source: &Source, plan: &[String]) -> Result<bool> {
        show(&format!("Plan:\n  Save the znodes, unmasked, under {}.", self.backup_dir.display()))?;
        plan.iter().try_for_each(|step| show(&format!("  {step}")))?;
        if !self.yes {
            ask_for_yes(source)?;
        }
        Ok(self.yes)
    }
}

fn ask_for_yes(source: &Source) -> Result<()> {
    Ok(show(&request_for_yes(source))?)
}

pub fn request_for_yes(source: &Source) -> String {
    let how = if source.queue.store().frozen_at().is_some() { "Run it on the ensemble with" } else { "Add" };
    format!("Nothing was changed. {how} --yes to do it.")
}

fn step_for_each(verb: &str, entries: &[Arc<EntryState>]) -> Vec<String> {
    let step = |entry: &Arc<EntryState>| format!("{verb} {}: {}", entry.name(), entry.submission.summary(80));
    let mut steps: Vec<_> = entries.iter().take(MAX_LISTED).map(step).collect();
    if entries.len() > MAX_LISTED
        && let Some(last) = entries.last()
    {
        steps.push(format!("And {} more, up to {}.", entries.len() - MAX_LISTED, last.name()));
    }
    steps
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

fn names(hosts: &[Arc<Host>]) -> String {
    hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

pub async fn remove(source: &Source, target: EntryArgs) -> Result<()> {
    let repair = Repair::plan(&source.queue, &target.entry, Action::Remove).await?;
    let mut steps = vec!["Delete it, in the cleaner's order.".to_owned()];
    if !repair.hosts().is_empty() {
        steps.push(format!("These hosts have not run it, and never will: {}.", names(repair.hosts())));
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
    if arguments.consent.is_given(source, &step_for_each("Delete", &plan.remove))? {
        let (backup, removed) = repair::clean(&source.queue, &cleaner, &plan, &arguments.consent.backup_dir).await?;
        show(&format!("Saved as {}.\nRemoved {removed} of {} entries.", backup.display(), plan.remove.len()))?;
    }
    Ok(())
}
