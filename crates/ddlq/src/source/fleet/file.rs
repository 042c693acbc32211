//! `--fleet`. Each source's options become a command line, so that they are read exactly as the flags are.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use ddlq_config::{FleetEntry, FleetFile, FleetOption};

use super::Member;
use crate::source::SourceArgs;
use crate::variables::takes_a_path;

/// Each source says for itself where its znodes are.
const NEVER_SHARED: [&str; 5] = ["zookeeper", "config", "snapshot", "demo", "drill"];
/// Queries and a fleet's report have one of each.
const ONLY_SHARED: [&str; 1] = ["timezone"];

/// The words of a command line, by the name of the option that they give.
type Words = BTreeMap<String, Vec<OsString>>;

/// The source options from the command line and from variables.
#[derive(Default)]
pub(super) struct Defaults(Words);

impl Defaults {
    pub(super) fn of(matches: &ArgMatches) -> Self {
        let mut words = Words::new();
        for flag in definition().get_arguments() {
            let id = flag.get_id().as_str();
            let Some(name) = flag.get_long().filter(|name| !NEVER_SHARED.contains(name)) else { continue };
            if !flag.get_action().takes_values() {
                if matches.get_flag(id) {
                    words.insert(name.into(), vec![format!("--{name}").into()]);
                }
            } else if matches.value_source(id).is_some_and(|source| source != ValueSource::DefaultValue) {
                words.insert(
                    name.into(),
                    matches.get_raw(id).into_iter().flatten().map(|value| word(name, value)).collect(),
                );
            }
        }
        Self(words)
    }
}

pub(super) fn members(path: &Path, defaults: &Defaults) -> Result<Vec<Member>> {
    let file = FleetFile::load(path)?;
    let mut members = Vec::new();
    for entry in &file.sources {
        let origin = file.error(entry.line, &format!("source {}", entry.name)).to_string();
        members.push(Member { arguments: arguments_of(entry, &file, defaults)?, config: None, origin });
    }
    Ok(members)
}

fn arguments_of(entry: &FleetEntry, file: &FleetFile, Defaults(defaults): &Defaults) -> Result<SourceArgs> {
    ddlq_tables::check_source_name(&entry.name).map_err(|problem| file.error(entry.line, &problem))?;
    let mut words = defaults.clone();
    if entry.options.iter().any(|option| ["config", "snapshot"].contains(&option.name.as_str())) {
        // It says where its queue is. A stray variable would otherwise have every source read the same other one.
        words.remove("queue-path");
        words.remove("replicas-path");
    }
    for option in &entry.options {
        let own = words_of(option, file).map_err(|problem| file.error(option.line, &problem))?;
        // By itself first, so that a wrong value is told with its own line.
        parse(own.iter()).map_err(|problem| file.error(option.line, &problem))?;
        words.insert(option.name.clone(), own);
    }
    let mut arguments = parse(words.values().flatten()).map_err(|problem| file.error(entry.line, &problem))?;
    if !entry.options.iter().any(|option| option.name == "history") {
        arguments.history = arguments.history.map(|directory| directory.join(&entry.name));
    }
    if !arguments.names_a_source() && arguments.history.is_none() {
        let problem =
            format!("source {} does not say where it is; give it zookeeper, config, snapshot or history", entry.name);
        return Err(file.error(entry.line, &problem).into());
    }
    arguments.name = Some(entry.name.clone());
    Ok(arguments)
}

fn words_of(FleetOption { name, values, .. }: &FleetOption, file: &FleetFile) -> Result<Vec<OsString>, String> {
    let definition = definition();
    let Some(flag) = definition.get_arguments().find(|flag| flag.get_long() == Some(name)) else {
        return Err(unknown_option(name, &definition));
    };
    if ONLY_SHARED.contains(&name.as_str()) {
        return Err(format!("all sources have the same {name}; give --{name} on the command line"));
    }
    if !flag.get_action().takes_values() {
        return match values.join(",").to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(vec![format!("--{name}").into()]),
            "false" | "no" | "off" | "0" => Ok(Vec::new()),
            _ => Err(format!("{name} is true or false")),
        };
    }
    if name == "zookeeper" {
        return Ok(vec![word(name, values.join(",").as_ref())]);
    }
    let directory = file.path.parent().filter(|_| takes_a_path(flag)).unwrap_or("".as_ref());
    Ok(values.iter().map(|value| word(name, directory.join(value).as_os_str())).collect())
}

fn unknown_option(name: &str, definition: &Command) -> String {
    let known = || definition.get_arguments().filter_map(Arg::get_long);
    if known().any(|known| known == format!("{name}-file")) {
        return format!("a fleet file holds no secrets; put this one in a file of its own, and give {name}-file");
    }
    match known().find(|known| strsim::jaro(known, name) > 0.9) {
        Some(meant) => format!("a source has no option {name}; did you mean {meant}?"),
        None => format!("a source has no option {name}; ddlq --help lists them"),
    }
}

fn word(name: &str, value: &OsStr) -> OsString {
    let mut word = OsString::from(format!("--{name}="));
    word.push(value);
    word
}

/// It reads no variables.
fn definition() -> Command {
    SourceArgs::augment_args(Command::new("ddlq").no_binary_name(true))
}

fn parse<'a>(words: impl Iterator<Item = &'a OsString>) -> Result<SourceArgs, String> {
    let parsed = definition().try_get_matches_from(words).and_then(|matches| SourceArgs::from_arg_matches(&matches));
    // The lines after the first are about the command line.
    parsed.map_err(|error| error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").into())
}
