//! `ddlq ack`.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use ddlq_executor::repair::Acknowledgement;
use ddlq_protocol::HostId;
use ddlq_queue::EntryState;

use super::{ask_for_yes, names, show, step_for_each};
use crate::source::Source;
use crate::{output, values};

#[derive(Args)]
pub struct AckArgs {
    /// The entry, by name or number; or several, with commas between
    #[arg(long, required = true, value_delimiter = ',', value_parser = values::entry_name)]
    entry: Vec<String>,
    /// Only on this host [default: on every host that has finished it]
    #[arg(long, value_name = "HOST:PORT")]
    host: Option<HostId>,
    /// For an entry that the cleaner has taken: all before it too
    #[arg(long)]
    and_earlier: bool,
    /// Make the change; without it only the plan is printed
    #[arg(long)]
    yes: bool,
}

pub async fn run(source: &Source, arguments: AckArgs) -> Result<()> {
    let mut plans = Vec::new();
    let mut text = "Plan:".to_owned();
    for name in &arguments.entry {
        let plan = if arguments.and_earlier {
            Acknowledgement::plan_up_to(&source.queue, name, arguments.host.as_ref()).await?
        } else {
            Acknowledgement::plan(&source.queue, name, arguments.host.as_ref()).await?
        };
        let hosts = if plan.hosts().is_empty() { "every host".into() } else { names(plan.hosts()) };
        text += &match plan.entry() {
            Some(entry) => format!("\n  Record that {name} is dealt with on {hosts}: {}", entry.submission.summary(80)),
            None if !arguments.and_earlier => {
                format!("\n  Record that {name}, which the cleaner has taken, is dealt with on {hosts}.")
            }
            None if plan.hosts().is_empty() => {
                format!("\n  Record that all up to {name} is dealt with on {hosts}, except for what a history names.")
            }
            None => format!("\n  Record that all up to {name} is dealt with on {hosts}. No replay will run any of it."),
        };
        if let Some(host) = arguments.host.as_ref().filter(|_| plan.entry().is_none()) {
            let given_up = lacks_up_to(source, host, name).await?;
            if arguments.and_earlier {
                text.extend(step_for_each("Give up", &given_up).iter().map(|line| format!("\n  {line}")));
            }
        }
        plans.push(plan);
    }
    show(&text)?;
    if !arguments.yes {
        return ask_for_yes(source);
    }
    for plan in &plans {
        plan.apply().await?;
    }
    let mut outcome = "Recorded. The doctor no longer reports it.".to_owned();
    if plans.iter().any(|plan| plan.entry().is_some()) {
        outcome += " No mark was changed, so ddlq wait still goes by the failure.";
    }
    Ok(show(&outcome)?)
}

/// The cleaned entries up to `name` that `host` is known to need. It warns of a host that no entry is for.
async fn lacks_up_to(source: &Source, host: &HostId, name: &str) -> Result<Vec<Arc<EntryState>>> {
    let Some(shortfall) = source.queue.shortfall(host, &source.diagnosis_options()).await? else {
        output::warn(&format!("no known entry is for {host}; system.ddl_hosts shows how the hosts are spelled"));
        return Ok(Vec::new());
    };
    let lost = shortfall.lacks.into_iter().filter(|lack| lack.is_cleaned && lack.is_open());
    Ok(lost.map(|lack| lack.entry).filter(|entry| entry.name() <= name).collect())
}
