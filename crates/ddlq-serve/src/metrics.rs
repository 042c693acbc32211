//! Prometheus gauges, read from the queue at each scrape.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use bytes::Bytes;
use ddlq_queue::diagnosis::{self, Finding, Kind, Severity};
use ddlq_queue::{Host, Queue, Reading, Replication};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::options::Options;
use crate::transport::{Protocol, Transport};

/// Below Prometheus's default scrape timeout, so that a slow ensemble shows as `ddlq_up 0`.
const READ_TIMEOUT: Duration = Duration::from_secs(8);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;

/// One queue of a fleet.
#[derive(Clone, Debug)]
pub struct Source {
    /// The value of its gauges' label `source`.
    pub name: String,
    /// The queue.
    pub queue: Queue,
    /// How to judge it.
    pub options: diagnosis::Options,
}

/// A queue that is read at each scrape.
struct Watched {
    /// Those that each of its gauges has: its `source` in a fleet, and else none.
    labels: Labels,
    /// It remembers where the tables are.
    replication: Replication,
    options: diagnosis::Options,
}

/// A queue that could be read.
struct Diagnosis {
    labels: Labels,
    reading: Reading,
    findings: Vec<Finding>,
}

struct Scrape {
    text: Bytes,
    finished: Instant,
}

/// Serves `/metrics` until `shutdown`. It takes no token.
pub async fn serve(
    listener: TcpListener,
    queue: Queue,
    options: diagnosis::Options,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> std::io::Result<()> {
    serve_watched(listener, vec![Watched::new(Vec::new(), queue, options)], shutdown).await
}

/// The same for a fleet. Its sources are read side by side, and each gauge has a label `source`.
pub async fn serve_fleet(
    listener: TcpListener,
    sources: Vec<Source>,
    shutdown: impl Future<Output = ()>,
) -> std::io::Result<()> {
    let watch = |Source { name, queue, options }| Watched::new(vec![("source", label_value(&name))], queue, options);
    serve_watched(listener, sources.into_iter().map(watch).collect(), shutdown).await
}

/// Reads the queue, and returns its gauges as OpenMetrics text.
pub async fn render(queue: &Queue, options: &diagnosis::Options) -> String {
    read_gauges(&[Watched::new(Vec::new(), queue.clone(), options.clone())]).await
}

async fn serve_watched(
    listener: TcpListener,
    queues: Vec<Arc<Watched>>,
    shutdown: impl Future<Output = ()>,
) -> std::io::Result<()> {
    tracing::info!("metrics on http://{}/metrics", listener.local_addr()?);
    let last = Arc::new(Mutex::new(None::<Scrape>));
    let scrape = async move || {
        let asked = Instant::now();
        // Scrapes that arrive during a reading share it, so a crowd of them cannot load the ensemble.
        let mut last = last.lock().await;
        let text = match &*last {
            Some(shared) if shared.finished >= asked => shared.text.clone(),
            _ => {
                let text = Bytes::from(read_gauges(&queues).await);
                *last = Some(Scrape { text: text.clone(), finished: Instant::now() });
                text
            }
        };
        ([(CONTENT_TYPE, OPEN_METRICS)], text)
    };
    let transport = Transport::new(Protocol::Http1, &Options::default()).map_err(std::io::Error::other)?;
    transport.serve(listener, Router::new().route("/metrics", get(scrape)), shutdown).await;
    Ok(())
}

impl Watched {
    fn new(labels: Labels, queue: Queue, options: diagnosis::Options) -> Arc<Self> {
        Arc::new(Self { labels, replication: Replication::new(queue, options.search.clone()), options })
    }

    async fn diagnose(self: Arc<Self>) -> Option<Diagnosis> {
        let problem = match tokio::time::timeout(READ_TIMEOUT, self.replication.diagnose(&self.options)).await {
            Ok(Ok((reading, findings))) => return Some(Diagnosis { labels: self.labels.clone(), reading, findings }),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it took too long".into(),
        };
        let of_source = self.labels.first().map(|(_, name)| format!(" of source {name}")).unwrap_or_default();
        tracing::warn!("cannot read the queue{of_source} for metrics: {problem}");
        None
    }
}

async fn read_gauges(queues: &[Arc<Watched>]) -> String {
    let tasks: JoinSet<_> = queues.iter().cloned().map(Watched::diagnose).collect();
    let diagnoses: Vec<_> = tasks.join_all().await.into_iter().flatten().collect();

    let mut registry = Registry::with_prefix("ddlq");
    let is_up = |queue: &Watched| diagnoses.iter().any(|diagnosis| diagnosis.labels == queue.labels);
    let up: Vec<_> = queues.iter().map(|queue| (&queue.labels, is_up(queue).into())).collect();
    add_for_each_queue(&mut registry, "up", "1 if the queue could be read; if not, no other gauge is given", &up);
    if !diagnoses.is_empty() {
        let entries: Vec<_> = diagnoses.iter().map(|one| (&one.labels, one.reading.entries.len() as i64)).collect();
        add_for_each_queue(&mut registry, "entries", "Entries in the queue", &entries);
        add_hosts(&mut registry, &diagnoses);
        add_findings(&mut registry, &diagnoses);
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

fn add_for_each_queue(registry: &mut Registry, name: &str, help: &str, values: &[(&Labels, i64)]) {
    // A family would write empty braces.
    if let [(labels, value)] = values
        && labels.is_empty()
    {
        registry.register(name, help, ConstGauge::new(*value));
        return;
    }
    let family = gauges(registry, name, help);
    for (labels, value) in values {
        family.get_or_create(labels).set(*value);
    }
}

fn add_hosts(registry: &mut Registry, diagnoses: &[Diagnosis]) {
    let waiting = gauges(registry, "host_waiting_entries", "Entries that the host has not finished");
    let head_age = gauges(registry, "host_head_age_seconds", "The age of the host's oldest unfinished entry, or 0");
    let failed = gauges(registry, "host_failed_entries", "Entries still in the queue that failed on the host");
    let online = gauges(registry, "host_online", "1 if the host has a live marker in the registry");
    for Diagnosis { labels, reading, .. } in diagnoses {
        for view in &reading.hosts {
            let labels = with_host(labels, &view.host);
            let age = reading.head_age(view).unwrap_or_default();
            // Two spellings of one host's id share a label, so values add up.
            waiting.get_or_create(&labels).inc_by(view.waiting.len() as i64);
            head_age.get_or_create(&labels).inc_by(age.as_secs() as i64);
            failed.get_or_create(&labels).inc_by(view.failed as i64);
            if let Some(is_online) = view.online {
                online.get_or_create(&labels).inc_by(is_online.into());
            }
        }
    }
}

fn add_findings(registry: &mut Registry, diagnoses: &[Diagnosis]) {
    let all = gauges(registry, "findings", "Findings by kind and severity");
    let on_hosts = gauges(registry, "host_findings", "Findings that are about one host");
    for Diagnosis { labels, findings, .. } in diagnoses {
        let labels_of = |kind: &str, severity: &str| {
            [&labels[..], &[("kind", kind.into()), ("severity", severity.into())]].concat()
        };
        for kind in Kind::NAMES {
            for severity in Severity::NAMES {
                all.get_or_create(&labels_of(kind, severity)).set(0);
            }
        }
        for finding in findings {
            let labels = labels_of(finding.kind.name(), finding.severity.name());
            all.get_or_create(&labels).inc();
            if let Some(host) = &finding.host {
                on_hosts.get_or_create(&with_host(&labels, host)).inc();
            }
        }
    }
}

fn with_host(labels: &Labels, host: &Host) -> Labels {
    [&labels[..], &[("host", label_value(&host.to_string()))]].concat()
}

/// The encoder writes label values as they are, so this escapes them.
fn label_value(text: &str) -> String {
    ddlq_format::printable(text).replace('\\', "\\\\").replace('"', "\\\"")
}

fn gauges(registry: &mut Registry, name: &str, help: &str) -> Gauges {
    let gauges = Gauges::default();
    registry.register(name, help, gauges.clone());
    gauges
}
