//! `ddlq serve`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use datafusion::prelude::SessionContext;
use ddlq_flight::FlightSqlServer;
use ddlq_history::HistoryStore;
use ddlq_queue::{CacheOptions, Queue};
use ddlq_serve::{Limits, Options, ServeError, metrics};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::record::RecordArgs;
use crate::signals::on_shutdown_signal;
use crate::source::Source;
use crate::values::{positive_seconds, seconds};
use crate::{output, secrets};
use ddlq_config::text_file;

#[derive(Args)]
pub struct ServeArgs {
    /// The address for Flight SQL
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:50051")]
    listen: String,
    /// Also serve Prometheus metrics at this address, under /metrics
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<String>,
    /// Also record a history in this directory, as ddlq record does
    #[arg(long, value_name = "DIR")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    recording: RecordArgs,
    #[command(flatten)]
    flight: FlightArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Flight SQL")]
pub struct FlightArgs {
    /// A file with the token that clients must send, as Bearer or as a password; or set DDLQ_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Listen beyond loopback even without a token
    #[arg(long)]
    allow_unauthenticated: bool,
    /// Use TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let system.zookeeper show this subtree too, beside the queue and the registry; may be repeated
    #[arg(long, value_name = "PATH")]
    allow_path: Vec<String>,
    /// How long a query may take, its wait for a turn included
    #[arg(long, value_name = "SECONDS", value_parser = positive_seconds)]
    #[arg(default_value = in_seconds(Limits::default().query_timeout))]
    query_timeout: Duration,
    /// The memory that all queries share for sorting, joining and grouping
    #[arg(long, value_name = "MIB", default_value_t = in_mebibytes(Limits::default().memory_bytes))]
    max_memory: u32,
    /// The most rows in a result
    #[arg(long, value_name = "N", default_value_t = Limits::default().result_rows)]
    max_result_rows: usize,
    /// The largest result
    #[arg(long, value_name = "MIB", default_value_t = in_mebibytes(Limits::default().result_bytes))]
    max_result_size: u32,
    /// How many queries run at once; 32 times as many may wait
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(default_value_t = Limits::default().concurrent_queries as u16)]
    max_concurrent_queries: u16,
    /// The memory for entries kept between queries; 0 keeps none
    #[arg(long, value_name = "MIB", default_value_t = in_mebibytes(CacheOptions::default().max_bytes as usize))]
    cache_size: u32,
    /// How long an entry is kept, and so how long an edit by hand can go unseen
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[arg(default_value = in_seconds(CacheOptions::default().max_age))]
    cache_age: Duration,
}

pub async fn run(source: &Source, arguments: ServeArgs) -> Result<()> {
    let stop = on_shutdown_signal()?;
    let flight = &arguments.flight;
    let context = SessionContext::new_with_config(Source::session_config());
    let mut queue = flight.cached(source.queue.clone());
    if arguments.record.is_none() && arguments.recording.keep.is_some() {
        crate::output::warn("--keep does nothing without --record DIR");
    }
    let recorder =
        arguments.record.as_ref().map(|directory| arguments.recording.recorder(source, directory)).transpose()?;
    if let Some(directory) = source.arguments.history.as_ref().filter(|_| recorder.is_some()) {
        queue = queue.with_history(Arc::new(HistoryStore::open_later(directory, source.history_span()?)));
    }
    flight.register_tables(source, queue.clone(), &context)?;
    let metrics = async {
        let Some(address) = &arguments.metrics_listen else { return Ok(()) };
        let listener = bind(address).await?;
        Ok(metrics::serve(listener, queue.clone(), source.diagnosis_options(), stop.clone().cancelled_owned()).await?)
    };
    let record = async {
        let Some(recorder) = recorder else { return Ok(()) };
        Ok(recorder.run(stop.clone()).await?)
    };
    tokio::try_join!(flight.serve(source, &context, &arguments.listen, stop.clone()), metrics, record).map(drop)
}

async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|error| anyhow!("cannot listen on {address}: {error}; give a free HOST:PORT of this machine"))
}

fn mebibytes(count: u32) -> usize {
    (count as usize) << 20
}

fn in_mebibytes(bytes: usize) -> u32 {
    (bytes >> 20) as u32
}

/// clap keeps a default for as long as the program runs.
fn in_seconds(time: Duration) -> &'static str {
    time.as_secs().to_string().leak()
}

impl FlightArgs {
    /// `queue` with the cache that the options ask for.
    pub fn cached(&self, queue: Queue) -> Queue {
        let cache = CacheOptions { max_bytes: mebibytes(self.cache_size) as u64, max_age: self.cache_age };
        if self.cache_size == 0 { queue } else { queue.with_cache(cache) }
    }

    /// Adds the queue's tables to `context`, confined to what a client may read.
    pub fn register_tables(&self, source: &Source, queue: Queue, context: &SessionContext) -> Result<()> {
        let mut tables = source.table_options();
        tables.confine_to_queue(queue.paths(), &self.allow_path);
        Ok(ddlq_tables::register(context, queue, tables)?)
    }

    /// Serves `context` until `stop`.
    pub async fn serve(
        &self,
        source: &Source,
        context: &SessionContext,
        address: &str,
        stop: CancellationToken,
    ) -> Result<()> {
        let mut options = Options::default();
        options.reword_error = Some(output::name_flags);
        options.sql = source.sql_options();
        options.token = secrets::secret(self.token_file.as_deref(), "DDLQ_TOKEN")?;
        options.allow_unauthenticated = self.allow_unauthenticated;
        if let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) {
            options.tls = Some((text_file::read(certificate, "PEM file")?, text_file::read(key, "PEM file")?));
        }
        options.limits = Limits {
            query_timeout: self.query_timeout,
            memory_bytes: mebibytes(self.max_memory),
            result_rows: self.max_result_rows,
            result_bytes: mebibytes(self.max_result_size),
            concurrent_queries: self.max_concurrent_queries.into(),
        };
        match FlightSqlServer::new(context, options)?.serve(bind(address).await?, stop.cancelled_owned()).await {
            Err(error @ ServeError::Unprotected(_)) => {
                bail!("{error}; set DDLQ_TOKEN, or add --allow-unauthenticated")
            }
            other => Ok(other?),
        }
    }
}
