//! `ddlq replay`. The plan is a SQL script, in which all but the statements to run is a comment.

use anstyle::AnsiColor;
use anyhow::Result;
use clap::Args;
use ddlq_executor::replay::{Replay, ReplayOptions, ReplayStep};
use ddlq_format::{printable, printable_lines};
use ddlq_protocol::escape::quote_identifier;
use ddlq_protocol::mask::HIDDEN;
use ddlq_protocol::{HostId, codes, settings};
use ddlq_queue::{Lack, LackCause};

use super::repair::request_for_yes;
use crate::output::{self, name_flags, paint, write_if_read};
use crate::source::Source;
use crate::values;

#[derive(Args)]
pub struct ReplayArgs {
    /// The host that lacks something
    #[arg(long, value_name = "HOST:PORT")]
    host: HostId,
    /// Only this entry, by name or number; or several, with commas between
    #[arg(long, value_delimiter = ',', value_parser = values::entry_name)]
    entry: Vec<String>,
    /// Run the entries of --entry even though they are left out, unless a worker has run them or will
    #[arg(long)]
    force: bool,
    /// Allow statements other than a plain CREATE, an ADD and a comment
    #[arg(long)]
    allow_destructive: bool,
    /// Run the statements through --host-url; without it only the plan is printed
    #[arg(long)]
    yes: bool,
}

pub async fn run(source: &Source, arguments: ReplayArgs) -> Result<()> {
    let mut options = ReplayOptions::default();
    options.entries = arguments.entry;
    options.force = arguments.force;
    options.allow_destructive = arguments.allow_destructive;
    options.servers = source.host_urls.clone();
    options.diagnosis = source.diagnosis_options();
    let replay = Replay::plan(&source.queue, &arguments.host, options).await?;
    write_if_read(&script(&replay, arguments.yes))?;
    for spot in replay.blind_spots() {
        output::warn(&format!("{} may lack more: {spot}", replay.host()));
    }

    let steps = replay.steps();
    if arguments.yes {
        let report =
            |step: &ReplayStep| drop(write_if_read(&comment(&format!("{} has run.", step.lack().entry.name()))));
        write_if_read("\n")?;
        replay.run(report).await?;
        let summary = format!(
            "Ran {} on {}. system.schema_drift shows whether the hosts now agree.",
            statements(steps.len()),
            replay.host()
        );
        write_if_read(&comment(&summary))?;
    } else if !steps.is_empty() {
        let mut request = request_for_yes(source);
        if !arguments.allow_destructive && steps.iter().any(|step| step.lack().is_destructive) {
            request += " What is marked DESTRUCTIVE needs --allow-destructive too.";
        }
        write_if_read(&format!("\n{}", comment(&request)))?;
    }
    if replay.left_out().iter().any(Lack::is_open) {
        output::warn(
            "what is marked CHECK needs a decision. Look at the host, and then run such an entry with --entry NAME --force, or \
             settle it with ddlq ack --entry NAME --host HOST:PORT",
        );
    }
    Ok(())
}

fn script(replay: &Replay, will_run: bool) -> String {
    let host = replay.host();
    let mut text = match replay.steps().len() {
        0 => comment(&format!("There is nothing to run on {host}.")),
        count => comment(&format!("{host} lacks {}.", statements(count))),
    };
    if !will_run && !replay.steps().is_empty() {
        text += &comment("Only --yes records what has run. If you run one by hand, say so with ddlq ack.");
    }
    let mut settings_in_force = Vec::new();
    let mut has_stopped = false;
    for step in replay.steps() {
        has_stopped |= step.obstacle().is_some();
        text += "\n";
        text += &heading(step);
        let statement = step.statement();
        // Pasted as it is, the mask would become the password.
        if has_stopped || statement.contains(HIDDEN) {
            text.extend(statement.lines().map(comment));
        } else {
            text += &change_of_settings(&mut settings_in_force, step.settings());
            text += &format!("{};\n", printable_lines(&statement));
        }
    }
    if !replay.left_out().is_empty() {
        text += &format!("\n{}", comment("Left out:"));
        text.extend(replay.left_out().iter().map(left_out));
    }
    for name in replay.not_lacking() {
        text += &comment(&format!("{name} is not among what it is known to lack."));
    }
    text
}

fn heading(step: &ReplayStep) -> String {
    let lack = step.lack();
    let mut text = comment(&format!("{}, {}", lack.entry.name(), cause(lack)));
    if lack.is_destructive {
        text += &alarm("DESTRUCTIVE: it acts on what the host has now, not on what it had then.");
    }
    if let Some(omission) = &lack.omission {
        text += &alarm(&format!("FORCED, although {}.", omission.why));
    }
    if let Some(obstacle) = step.obstacle() {
        text += &alarm(&format!(
            "STOPS HERE: {}. Run it by hand, settle it with ddlq ack, and replay again.",
            name_flags(obstacle.into())
        ));
    } else if step.statement().contains(HIDDEN) {
        text += &comment("It runs with its real secret, which --show-secrets prints.");
    } else if let Some(peer) = step.definition_from() {
        text +=
            &comment(&format!("Its shard has altered the table since, so this is the definition that {peer} has now."));
    }
    if lack.adaptation.table_name.is_some() {
        text += &comment("The host has renamed the table since, so this has the new name.");
    }
    if let Some(column) = lack.adaptation.later_columns.first() {
        text +=
            &comment(&format!("With --yes its columns go before {}, as on the other hosts.", quote_identifier(column)));
    }
    text
}

fn left_out(lack: &Lack) -> String {
    let why = lack.omission.as_ref().map_or("", |omission| &omission.why);
    let line = format!("{}, {}: {why}.", lack.entry.name(), cause(lack));
    let mut text = if lack.is_open() { alarm(&format!("CHECK {line}")) } else { comment(&line) };
    text += &comment(&format!("    {}", lack.entry.submission.summary(110)));
    if lack.is_open() && lack.cause == LackCause::PassedOver {
        let skip = format!("ddlq skip --entry {} --host {} --force", lack.entry.name(), lack.host);
        text += &alarm(&format!("    A restart of the server would run it. To prevent that and settle it: {skip}"));
    }
    text
}

fn cause(lack: &Lack) -> String {
    match lack.cause {
        LackCause::Lost => "lost to the cleaner".into(),
        LackCause::PassedOver => "passed over".into(),
        LackCause::Failed(code) => format!("ended with code {code} {}", codes::name(code).unwrap_or_default()),
        _ => "not finished".into(),
    }
}

/// A SET statement that leads from the settings `in_force` to `wanted`, if they differ.
fn change_of_settings(in_force: &mut Vec<(String, String)>, mut wanted: Vec<(String, String)>) -> String {
    wanted.retain(|(_, value)| !value.contains(HIDDEN));
    let new: Vec<_> = wanted.iter().filter(|setting| !in_force.contains(setting)).cloned().collect();
    let dropped = in_force.iter().filter(|(name, _)| wanted.iter().all(|(other, _)| other != name));
    let mut assignments: Vec<_> = dropped.map(|(name, _)| format!("{} = DEFAULT", quote_identifier(name))).collect();
    if !new.is_empty() {
        assignments.push(settings::format(&new));
    }
    *in_force = wanted;
    if assignments.is_empty() { String::new() } else { format!("SET {};\n", printable(&assignments.join(", "))) }
}

/// One line, whatever the text holds.
fn comment(text: &str) -> String {
    format!("-- {}\n", printable(text))
}

fn alarm(text: &str) -> String {
    format!("-- {}\n", paint(&printable(text), AnsiColor::Red.on_default().bold()))
}

fn statements(count: usize) -> String {
    format!("{count} statement{}", if count == 1 { "" } else { "s" })
}
