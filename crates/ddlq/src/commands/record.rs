//! `ddlq record`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use ddlq_history::{Recorder, RecorderOptions};

use crate::signals::on_shutdown_signal;
use crate::source::Source;
use crate::values::days;

#[derive(Args)]
pub struct RecordArgs {
    /// Remove what was recorded more than this long ago [default: keep everything]
    #[arg(long, value_name = "DAYS", value_parser = days)]
    pub keep: Option<Duration>,
}

pub async fn run(source: &Source, arguments: RecordArgs) -> Result<()> {
    let Some(directory) = &source.arguments.history else {
        bail!("ddlq record needs a directory to write to; give --history DIR")
    };
    Ok(arguments.recorder(source, directory)?.run(on_shutdown_signal()?).await?)
}

impl RecordArgs {
    pub fn recorder(&self, source: &Source, directory: &Path) -> Result<Recorder> {
        let mut options = RecorderOptions::default();
        options.keep = self.keep;
        options.search = source.search_options();
        // A heavy query must not cost the recorder its session.
        Ok(Recorder::open(&source.queue_with_own_session(), directory, options)?)
    }
}
