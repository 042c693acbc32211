//! Each option's `DDLQ_*` variable.

use clap::builder::{FalseyValueParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};

use crate::output;
use crate::source::{FleetArgs, SourceArgs};

/// Gives each option of `command` and its subcommands a variable.
pub fn with_variables(command: Command) -> Command {
    command.mut_args(with_variable).mut_subcommands(with_variables)
}

fn with_variable(mut option: Arg) -> Arg {
    let Some(long) = option.get_long() else { return option };
    let name: &str = format!("DDLQ_{}", long.replace('-', "_").to_uppercase()).leak();
    // Without a hint, completion would offer file names for it.
    if option.get_action().takes_values() && !takes_a_path(&option) && option.get_value_hint() == ValueHint::Unknown {
        option = option.value_hint(ValueHint::Other);
    }
    if matches!(option.get_action(), ArgAction::SetTrue) {
        option = option.value_parser(FalseyValueParser::new());
    }
    option.env(name).hide_env_values(true)
}

pub fn takes_a_path(option: &Arg) -> bool {
    option.get_value_names().is_some_and(|names| names == ["FILE"] || names == ["DIR"])
}

/// Whether a switch's variable is on, for when the arguments could not be parsed.
pub fn is_on(variable: &str) -> bool {
    let parse = |value: std::ffi::OsString| FalseyValueParser::new().parse_ref(&Command::default(), None, &value).ok();
    std::env::var_os(variable).and_then(parse) == Some(true)
}

/// A source on the command line wins over one from a variable. A history does so only for the commands that just show
/// tables, since the others use it beside the ensemble.
pub fn prefer_typed_source(source: &mut SourceArgs, matches: &ArgMatches) {
    let is_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    if ["zookeeper", "snapshot", "demo", "drill"].into_iter().any(is_typed) {
        if !is_typed("zookeeper") {
            source.zookeeper = None;
        }
        if !is_typed("snapshot") {
            source.snapshot = None;
        }
        // A history from a variable is of the usual ensemble.
        if !is_typed("history") && !is_typed("zookeeper") {
            source.history = None;
        }
        if !is_typed("drill") {
            source.drill = None;
        }
        source.demo = is_typed("demo");
        if source.is_demo() && !is_typed("config") {
            source.config = None;
        }
    } else if is_typed("history") && !is_typed("config") {
        source.snapshot = None;
        source.demo = false;
        source.drill = None;
        if matches!(matches.subcommand_name(), None | Some("query" | "shell" | "dump")) {
            source.zookeeper = None;
            source.config = None;
        }
    } else if is_typed("config") {
        let variables =
            [("ZOOKEEPER", source.zookeeper.is_some()), ("SNAPSHOT", source.snapshot.is_some()), ("DEMO", source.demo)];
        for (name, is_set) in variables {
            if is_set {
                output::say(&format!("note: the source is DDLQ_{name}, not the ensemble in --config"));
            }
        }
    }
}

/// What is typed wins over variables in the choice between a fleet and one source too. Where variables name both, neither wins.
pub fn prefer_typed_fleet(fleet: &mut FleetArgs, source: &mut SourceArgs, matches: &ArgMatches) {
    let is_typed = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let has_typed_source = ["zookeeper", "config", "snapshot", "demo", "drill", "all_queues"].into_iter().any(is_typed);
    if has_typed_source && !is_typed("fleet") {
        fleet.fleet = None;
    }
    if is_typed("fleet") && !has_typed_source {
        source.zookeeper = None;
        source.config = None;
        source.snapshot = None;
        source.demo = false;
        source.drill = None;
        fleet.all_queues = false;
    }
    // Each of these names one queue, so there is nothing to search for.
    if ["queue_path", "snapshot", "demo", "drill"].into_iter().any(is_typed) && !is_typed("all_queues") {
        fleet.all_queues = false;
    }
    if is_typed("all_queues") && !is_typed("queue_path") {
        source.queue_path = None;
    }
    // A name from a variable is of the fleet that has just given way.
    if fleet.fleet.is_none() && !fleet.all_queues && !is_typed("source") {
        fleet.source = None;
    }
}
