//! The options that make a fleet, and the sources that they list.

mod file;
mod found;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgMatches, Args};
use ddlq_config::ServerConfig;
use ddlq_store::SharedConnections;

use super::{HistoryUse, Source, SourceArgs, load_config};
use file::Defaults;

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetArgs {
    /// YAML that maps the name of each source to its options; those on the command line hold for all
    #[arg(long, global = true, value_name = "FILE")]
    pub fleet: Option<PathBuf>,
    /// Make a fleet of every ON CLUSTER queue in the ensemble
    #[arg(long, global = true)]
    pub all_queues: bool,
    /// Use only this source of the fleet; whatever writes needs it
    #[arg(long, global = true, value_name = "NAME")]
    pub source: Option<String>,
    #[arg(skip)]
    defaults: Defaults,
}

/// A fleet's sources, before any is opened.
pub(super) struct Listing {
    pub(super) members: Vec<Member>,
    /// Whether a search may have missed some.
    pub(super) is_incomplete: bool,
}

pub(super) struct Member {
    /// They have its name.
    pub(super) arguments: SourceArgs,
    /// Set if it has been read already.
    config: Option<ServerConfig>,
    /// What an error about it begins with.
    origin: String,
}

impl FleetArgs {
    /// Notes which source options were given, since a fleet file's sources have those too.
    pub fn take_defaults_from(&mut self, matches: &ArgMatches) {
        if self.fleet.is_some() {
            self.defaults = Defaults::of(matches);
        }
    }

    /// `None` if they ask for no fleet.
    pub(super) async fn listing(&self, arguments: &SourceArgs) -> Result<Option<Listing>> {
        match &self.fleet {
            Some(_) if self.all_queues || arguments.names_a_source() => {
                bail!("more than one source given; with --fleet, each source says in the file where it is")
            }
            Some(path) => Ok(Some(Listing { members: file::members(path, &self.defaults)?, is_incomplete: false })),
            None if self.all_queues => found::listing(arguments).await.map(Some),
            None if self.source.is_some() => {
                bail!("--source picks one source of a fleet; add --fleet FILE or --all-queues")
            }
            None => Ok(None),
        }
    }
}

impl Listing {
    pub(super) fn names(&self) -> String {
        self.members.iter().filter_map(|member| member.arguments.name.as_deref()).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn member_named(self, name: &str) -> Result<Member> {
        let unknown = anyhow!("the fleet has no source {name}; give one of {}", self.names());
        self.members.into_iter().find(|member| member.arguments.name.as_deref() == Some(name)).ok_or(unknown)
    }
}

impl Member {
    pub(super) async fn open(self, history_use: HistoryUse, shared: Option<&mut SharedConnections>) -> Result<Source> {
        let Self { arguments, config, origin } = self;
        let open = async {
            let config = config.map_or_else(|| load_config(&arguments), Ok)?;
            Source::open(arguments, config, history_use, shared).await
        };
        open.await.context(origin)
    }
}
