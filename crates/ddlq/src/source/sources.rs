//! All that a command reads: one source, or a fleet.

use std::sync::Arc;

use anyhow::{Result, bail};
use chrono_tz::Tz;
use datafusion::prelude::{SessionConfig, SessionContext};
use ddlq_sql::ClickHouseSql;
use ddlq_store::SharedConnections;
use ddlq_tables::FleetSource;
use futures::future::join_all;

use super::fleet::{FleetArgs, Listing};
use super::{HistoryUse, Source, SourceArgs, clock, load_config};

pub struct Sources {
    /// There is at least one.
    pub all: Vec<Arc<Source>>,
    is_fleet: bool,
    /// Whether there may be queues that are not among them.
    pub is_incomplete: bool,
}

impl Sources {
    /// `command_for_one` is the command's name, if it cannot work on a whole fleet.
    pub async fn open(
        arguments: SourceArgs,
        fleet: &FleetArgs,
        history_use: HistoryUse,
        command_for_one: Option<&str>,
    ) -> Result<Self> {
        let Some(listing) = fleet.listing(&arguments).await? else {
            let config = load_config(&arguments)?;
            return Ok(Self::of_one(Source::open(arguments, config, history_use, None).await?));
        };
        if let Some(name) = &fleet.source {
            let member = listing.member_named(name)?;
            let mut source = member.open(history_use, None).await?;
            source.arguments.name = None;
            return Ok(Self::of_one(source));
        }
        if let Some(command) = command_for_one {
            bail!("ddlq {command} works on one source; add --source with one of {}", listing.names());
        }
        let Listing { members, is_incomplete } = listing;
        let zone = arguments.timezone.unwrap_or_else(clock::local_zone);
        let mut connections = SharedConnections::default();
        let mut all = Vec::new();
        for mut member in members {
            // One column cannot have times in several zones.
            member.arguments.timezone = Some(zone);
            all.push(Arc::new(member.open(history_use, Some(&mut connections)).await?));
        }
        Ok(Self { all, is_fleet: true, is_incomplete })
    }

    fn of_one(source: Source) -> Self {
        Self { all: vec![Arc::new(source)], is_fleet: false, is_incomplete: false }
    }

    /// The source, unless it is a fleet.
    pub fn only(&self) -> Option<&Arc<Source>> {
        self.all.first().filter(|_| !self.is_fleet)
    }

    pub fn zone(&self) -> Tz {
        self.all[0].zone
    }

    /// A configuration in which the schema with the tables is the current database.
    pub fn session_config(&self) -> SessionConfig {
        session_config(if self.is_fleet { ddlq_tables::FLEET_SCHEMA } else { ddlq_tables::SCHEMA })
    }

    pub fn sql_options(&self) -> ddlq_sql::Options {
        if let Some(source) = self.only() {
            return source.sql_options();
        }
        let mut options = ddlq_sql::Options::default();
        options.timezone = self.zone();
        options
    }

    /// Each source's queue and options, for a command to adjust before it [registers](Self::register) them.
    pub fn tables(&self) -> Vec<FleetSource> {
        let of = |source: &Arc<Source>| FleetSource {
            name: source.name().into(),
            queue: source.queue.clone(),
            options: source.table_options(),
        };
        self.all.iter().map(of).collect()
    }

    pub fn register(&self, context: &SessionContext, mut tables: Vec<FleetSource>) -> Result<()> {
        if self.is_fleet {
            return Ok(ddlq_tables::register_fleet(context, tables)?);
        }
        let FleetSource { queue, options, .. } = tables.remove(0);
        Ok(ddlq_tables::register(context, queue, options)?)
    }

    pub fn sql(&self) -> Result<ClickHouseSql> {
        let context = SessionContext::new_with_config(self.session_config());
        self.register(&context, self.tables())?;
        Ok(ClickHouseSql::new(&context, self.sql_options()))
    }

    pub async fn close(&self) {
        join_all(self.all.iter().map(|source| source.queue.store().close())).await;
    }
}

/// A configuration in which `schema` is the current database.
pub fn session_config(schema: &str) -> SessionConfig {
    let mut config = SessionConfig::new().with_default_catalog_and_schema("datafusion", schema);
    // It allocates for the whole LIMIT, however few rows there are.
    config.options_mut().optimizer.enable_topk_aggregation = false;
    config
}
