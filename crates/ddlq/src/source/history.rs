//! What `--history` means for each command.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use chrono_tz::Tz;
use ddlq_history::{HistoryStore, Span};
use ddlq_store::{Recording, RecordingGap};

use super::arguments::SourceArgs;
use super::clock::read_time;
use crate::output;

/// What a command does with a history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HistoryUse {
    Writes,
    /// It says by itself what the gaps mean for its answer.
    Judges,
    Queries,
    /// Beside a live source it has no use for one.
    OnlyAsSource,
}

impl HistoryUse {
    pub(super) fn needs_it_beside_live_source(&self) -> bool {
        matches!(self, Self::Judges | Self::Queries)
    }
}

pub(super) fn span(arguments: &SourceArgs, zone: Tz) -> Result<Span> {
    Ok(match (&arguments.now, &arguments.since) {
        (Some(time), _) => Span::At(read_time("--now", time, zone)?),
        (None, Some(time)) => Span::Since(read_time("--since", time, zone)?),
        (None, None) => Span::Everything,
    })
}

pub(super) async fn open(
    directory: &Path,
    arguments: &SourceArgs,
    zone: Tz,
    usage: &HistoryUse,
) -> Result<Arc<HistoryStore>> {
    let history = HistoryStore::open(directory, span(arguments, zone)?).await?;
    if arguments.is_history_alone() && *usage != HistoryUse::Judges {
        for message in RecordingGap::messages(&history.gaps()) {
            output::warn(&message);
        }
    }
    Ok(Arc::new(history))
}
