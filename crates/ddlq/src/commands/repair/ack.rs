//! `ddlq ack`.

use anyhow::Result;
use clap::Args;
use ddlq_executor::repair::Acknowledgement;
use ddlq_protocol::HostId;

use super::{ask_for_yes, names, show};
use crate::source::Source;
use crate::values;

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
        plans.push(plan);
    }
    show(&text)?;
    if !arguments.yes {
        return ask_for_yes(source);
    }
    for plan in &plans {
        plan.apply().await?;
    }
    Ok(show("Recorded. The doctor no longer reports it. No mark was changed, so ddlq wait still goes by the failure.")?)
}
