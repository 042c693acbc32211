//! `ddlq serve`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use datafusion::prelude::SessionContext;
use ddlq_flight::FlightSqlServer;
use ddlq_history::HistoryStore;
use ddlq_queue::{CacheOptions, SharedCache};
use ddlq_serve::{HttpServer, Limits, Options, QueryService, ServeError, metrics};
use ddlq_tables::FleetSource;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::record::{RecordArgs, Recorders};
use crate::signals::on_shutdown_signal;
use crate::source::Sources;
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
    serving: ServingArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Serving")]
pub struct ServingArgs {
    /// Also serve ClickHouse's HTTP interface at this address, read-only
    #[arg(long, value_name = "ADDR")]
    pub http_listen: Option<String>,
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
    /// The memory that all queries share for their plans, expressions, sorts, joins and groups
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

pub async fn run(sources: &Sources, arguments: ServeArgs) -> Result<()> {
    let stop = on_shutdown_signal()?;
    let serving = &arguments.serving;
    let mut tables = serving.for_clients(sources.tables());
    let mut recorders = Recorders::default();
    if let Some(directory) = &arguments.record {
        recorders = arguments.recording.recorders(sources, |source| Ok(source.directory_in(directory)))?;
        for (source, tables) in sources.all.iter().zip(&mut tables) {
            if let Some(directory) = &source.arguments.history {
                let history = HistoryStore::open_later(directory, source.history_span()?);
                tables.queue = tables.queue.clone().with_history(Arc::new(history));
            }
        }
    } else if arguments.recording.keep.is_some() {
        output::warn("--keep does nothing without --record DIR");
    }
    let context = SessionContext::new_with_config(sources.session_config());
    sources.register(&context, tables.clone())?;
    let metrics = async {
        let Some(address) = &arguments.metrics_listen else { return Ok(()) };
        serve_metrics(sources, tables, bind(address).await?, stop.clone()).await
    };
    let queries = serving.serve(sources, &context, Some(&arguments.listen), stop.clone());
    tokio::try_join!(queries, metrics, recorders.run(stop.clone())).map(drop)
}

async fn serve_metrics(
    sources: &Sources,
    tables: Vec<FleetSource>,
    listener: TcpListener,
    stop: CancellationToken,
) -> Result<()> {
    let of = |FleetSource { name, queue, options }| metrics::Source { name, queue, options: options.diagnosis };
    let mut watched: Vec<_> = tables.into_iter().map(of).collect();
    if sources.only().is_none() {
        return Ok(metrics::serve_fleet(listener, watched, stop.cancelled_owned()).await?);
    }
    let metrics::Source { queue, options, .. } = watched.remove(0);
    Ok(metrics::serve(listener, queue, options, stop.cancelled_owned()).await?)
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

impl ServingArgs {
    /// `tables` with the cache that the options ask for, and confined to what a client may read.
    pub fn for_clients(&self, mut tables: Vec<FleetSource>) -> Vec<FleetSource> {
        let cache =
            SharedCache::new(CacheOptions { max_bytes: mebibytes(self.cache_size) as u64, max_age: self.cache_age });
        for FleetSource { queue, options, .. } in &mut tables {
            options.confine_to_queue(queue.paths(), &self.allow_path);
            if self.cache_size > 0 {
                *queue = queue.clone().with_shared_cache(&cache);
            }
        }
        tables
    }

    /// Serves `context` until `stop`, at whichever of the two addresses are given.
    pub async fn serve(
        &self,
        sources: &Sources,
        context: &SessionContext,
        flight_address: Option<&str>,
        stop: CancellationToken,
    ) -> Result<()> {
        if flight_address.is_none() && self.http_listen.is_none() {
            return Ok(());
        }
        let options = self.options(sources)?;
        let queries = QueryService::new(context, &options)?;
        let flight = async {
            let Some(address) = flight_address else { return Ok(()) };
            let server = FlightSqlServer::on(queries.clone(), options.clone())?;
            server.serve(bind(address).await?, stop.cancelled()).await.map_err(with_advice)
        };
        let http = async {
            let Some(address) = &self.http_listen else { return Ok(()) };
            let server = HttpServer::on(queries.clone(), &options)?;
            server.serve(bind(address).await?, stop.cancelled()).await.map_err(with_advice)
        };
        tokio::try_join!(flight, http).map(drop)
    }

    fn options(&self, sources: &Sources) -> Result<Options> {
        let mut options = Options::default();
        options.reword_error = Some(output::name_flags);
        options.sql = sources.sql_options();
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
        Ok(options)
    }
}

fn with_advice(error: ServeError) -> anyhow::Error {
    match error {
        ServeError::Unprotected(_) => anyhow!("{error}; set DDLQ_TOKEN, or add --allow-unauthenticated"),
        other => other.into(),
    }
}
