//! `ddlq record`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use ddlq_history::{Recorder, RecorderOptions};
use ddlq_store::SharedConnections;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use crate::signals::on_shutdown_signal;
use crate::source::{Source, Sources};
use crate::values::days;

#[derive(Args)]
pub struct RecordArgs {
    /// Remove what was recorded more than this long ago [default: keep everything]
    #[arg(long, value_name = "DAYS", value_parser = days)]
    pub keep: Option<Duration>,
}

/// A recorder for each source.
#[derive(Default)]
pub struct Recorders(Vec<(Recorder, Span)>);

pub async fn run(sources: &Sources, arguments: RecordArgs) -> Result<()> {
    let directory_of = |source: &Source| match &source.arguments.history {
        Some(directory) => Ok(directory.clone()),
        None => bail!("ddlq record needs a directory to write to; give --history DIR"),
    };
    arguments.recorders(sources, directory_of)?.run(on_shutdown_signal()?).await
}

impl RecordArgs {
    pub fn recorders(&self, sources: &Sources, directory_of: impl Fn(&Source) -> Result<PathBuf>) -> Result<Recorders> {
        // A heavy query must not cost the recorders their session.
        let mut connections = SharedConnections::default();
        let mut recorders = Vec::new();
        for source in &sources.all {
            let mut options = RecorderOptions::default();
            options.keep = self.keep;
            options.search = source.search_options();
            let recorder = Recorder::open(&source.queue_through(&mut connections), directory_of(source)?, options)?;
            let span = if sources.only().is_some() {
                Span::none()
            } else {
                tracing::error_span!("source", name = source.name())
            };
            recorders.push((recorder, span));
        }
        Ok(Recorders(recorders))
    }
}

impl Recorders {
    /// Records until `stop`. If one fails, the others stop too, after writing what they have.
    pub async fn run(self, stop: CancellationToken) -> Result<()> {
        let stop = stop.child_token();
        let record = async |(recorder, span): (Recorder, Span)| {
            recorder.run(stop.clone()).instrument(span).await.inspect_err(|_| stop.cancel())
        };
        for result in join_all(self.0.into_iter().map(record)).await {
            result?;
        }
        Ok(())
    }
}
